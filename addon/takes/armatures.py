"""A person as an armature: building it, keying a track on it, and reading the track back.

At rest it stands on the origin in a T-pose and faces -Y. The bones are `root`, which has no keys, and SMPL's
24 joints; travel is keyed on `pelvis`. Keys sit at the track's own times, between frames if need be, so
nothing is lost to resampling. The same action keys the object's `tracked` and `contact_*` properties.
"""

import json
from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Object

from ...core.arrays import Bools, Floats, norm
from ...core.body.kinematics import posed_points, poses_from_turns
from ...core.body.skeleton import CONTACT_NAMES, JOINT_NAMES, JOINTS, PARENTS, POINT_PARENTS, sole_level
from ...core.errors import InputError
from ...core.geometry.rotations import (
    continuous,
    matrix_from_axes,
    matrix_from_rotvec,
    quat_xyzw_from_rotvec,
    rotvec_from_matrix,
    transform,
)
from ...core.quality.figure import Figure, Soles
from ...core.take import GAP_STEPS, Track
from ..animation.keys import CONSTANT, LINEAR, SAME_FRAME, new_action, snapped, write_keys
from ..animation.layers import Layer, is_correction, layers_of
from ..animation.poses import bone_matrices, channel_values
from .lookup import PERSON, new_object, properties
from .placement import Placement

ROOT_BONE = "root"
TRACKED = "tracked"
CONTACT_PROPERTIES = tuple(f"contact_{name}" for name in CONTACT_NAMES)
TRACKED_PATH = f'["{TRACKED}"]'
CONTACT_PATHS = tuple(f'["{name}"]' for name in CONTACT_PROPERTIES)
POSE_PATHS = (
    'pose.bones["pelvis"].location',
    *(f'pose.bones["{name}"].rotation_quaternion' for name in JOINT_NAMES),
)
# The channels that we key on a person. Any other is the user's.
MOTION_PATHS = frozenset((*POSE_PATHS, TRACKED_PATH, *CONTACT_PATHS))
R_ARMATURE_BODY = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
# A bone ends at its joint's last child, or its first for these, which fork.
_TAILS = {parent: child for child, parent in enumerate(PARENTS)} | {0: 3, 9: 12}


def armature_space(points_body: Floats, rest_points: Floats, units_per_m: float) -> Floats:
    """Points [..., 3] of the body frame on the armature at rest."""
    return (points_body - (0, sole_level(rest_points), 0)) @ R_ARMATURE_BODY.T * units_per_m


def build_armatures(take: Collection, tracks: Sequence[Track], placement: Placement) -> list[Object]:
    """All in one visit to edit mode, since each visit evaluates the whole scene."""
    if not tracks:
        return []
    leave_edit_modes()
    layer = bpy.context.view_layer
    assert layer
    armatures, shown = [], layer.layer_collection.collection.objects
    for track in tracks:
        data = bpy.data.armatures.new(name := f"Person {track.person}")
        data.display_type = "STICK"
        armatures.append(armature := new_object(take, name, data, PERSON, track.person))
        properties(armature).rest_points = json.dumps(track.rest_points.tolist())
        _add_factor(armature, TRACKED)
        shown.link(armature)  # the take may be hidden, and edit mode needs its armatures in view
    for obj in [*layer.objects.selected, *armatures]:
        obj.select_set(obj in armatures)
    layer.objects.active = armatures[0]
    bpy.ops.object.mode_set(mode="EDIT")
    for armature, track in zip(armatures, tracks, strict=True):
        _add_bones(armature.data, track.rest_points, placement.units_per_m)
    bpy.ops.object.mode_set(mode="OBJECT")
    for armature in armatures:
        armature.select_set(False)
        shown.unlink(armature)
    return armatures


def _add_bones(data: Any, rest: Floats, units_per_m: float) -> None:
    heads, tails = (armature_space(points, rest, units_per_m) for points in (rest[:JOINTS], _tails(rest)))
    root = data.edit_bones.new(ROOT_BONE)
    root.tail, root.use_deform = (0, 0.25 * units_per_m, 0), False
    for joint, parent in enumerate(PARENTS):
        bone = data.edit_bones.new(JOINT_NAMES[joint])
        bone.head, bone.tail = heads[joint], tails[joint]
        # X is the hinge of knees, elbows and spine, and the two sides mirror each other.
        is_arm = joint in (13, 14) or joint >= 16
        hinge = (0, 0, -np.sign(tails[joint, 0] - heads[joint, 0])) if is_arm else (1, 0, 0)
        bone.align_roll(np.cross(hinge, tails[joint] - heads[joint]))
        bone.parent = data.edit_bones[JOINT_NAMES[parent]] if joint else root
        bone.use_connect = joint > 0 and _TAILS[parent] == joint


def leave_edit_modes() -> None:
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")


def _tails(rest: Floats) -> Floats:
    """[24, 3]. Toes point ahead and the head up; a hand's last bone continues the one before."""
    heads = rest[:JOINTS]
    before = heads - heads[list(PARENTS)]
    tails = heads + before / 3
    tails[[10, 11]] = heads[[10, 11]] + norm(before[[10, 11]])[:, None] * (0, 0, 0.25)
    tails[15] = heads[15] + (0, 0.06 * (heads[15, 1] - sole_level(rest)), 0)
    for joint in set(PARENTS[1:]):
        tails[joint] = heads[_TAILS[joint]]
    short = norm(tails - heads) < 1e-4  # Blender deletes a bone of no length
    return tails + short[:, None] * (0, 1e-4, 0)


def rest_matrices(armature: Any) -> Floats:
    """[24, 4, 4] each joint's bone in the armature."""
    for name in JOINT_NAMES:
        if name not in armature.data.bones:
            raise InputError(armature.name, f"has no bone {name!r}", "Give the bone its name back")
    return np.array([armature.data.bones[name].matrix_local for name in JOINT_NAMES])


def key_track(armature: Any, track: Track, placement: Placement) -> None:
    """Give a new armature the action that plays `track`."""
    rest = rest_matrices(armature)
    rotvecs = track.pose_rotvecs @ R_ARMATURE_BODY.T
    rotvecs[:, 0] = rotvec_from_matrix(matrix_from_rotvec(track.pose_rotvecs[:, 0]) @ R_ARMATURE_BODY.T)
    in_bones = rotvecs.swapaxes(0, 1) @ rest[:, :3, :3]
    quats = np.roll(continuous(quat_xyzw_from_rotvec(in_bones).swapaxes(0, 1)), 1, -1)
    travel = transform(np.linalg.inv(rest[0]), placement.to_scene(track.pelvis))

    frames, ends = snapped(placement.frame(track.time)), span_ends(track)
    modes = np.where(ends, CONSTANT, LINEAR)  # hold across a gap rather than glide
    curves = new_action(armature, armature.name)
    write_keys(curves, POSE_PATHS[0], frames, travel, modes, "pelvis")
    for joint, name in enumerate(JOINT_NAMES):
        write_keys(curves, POSE_PATHS[1 + joint], frames, quats[:, joint], modes, name)
    key_contacts(armature, curves, frames, track.contacts)
    key_tracked(armature, curves, frames, ends, track.step_s * placement.fps)


def span_ends(motion: Track | Figure) -> Bools:
    """[T] the samples that have a gap after them, and the last."""
    return np.isin(np.arange(len(motion)), [span.stop - 1 for span in motion.spans()])


def tracked_switches(frames: Floats, ends: Bools, step: float) -> Floats:
    """The frames at which `tracked` goes off, on, off and so on, for samples that are `step` frames apart."""
    # A sample stands for half a step on either side. The margin stays under that, so a gap is never closed.
    on, off = frames[np.roll(ends, 1)] - 0.49 * step, frames[ends] + 0.49 * step
    return np.concatenate([on[:1] - step, np.column_stack([on, off]).ravel()])


def key_tracked(armature: Any, curves: Any, frames: Floats, ends: Bools, step: float) -> None:
    """Key when any armature's motion is known, among the curves of a new action."""
    properties(armature).step_frames = step
    _add_factor(armature, TRACKED)
    switches = tracked_switches(frames, ends, step)
    write_keys(curves, TRACKED_PATH, switches, np.arange(len(switches)) % 2.0, CONSTANT, "Tracked")
    action = curves[0].id_data  # those keys must not lengthen it for exporters and strips
    action.use_frame_range, action.frame_range = True, (frames[0], frames[-1])


def key_contacts(armature: Any, curves: Any, frames: Floats, contacts: Floats | None) -> None:
    """As `key_tracked`, for its contacts. Keys are 0 or 1, and only at changes, to be easy to correct."""
    for column, name in enumerate(CONTACT_PROPERTIES) if contacts is not None else ():
        planted = (np.asarray(contacts)[:, column] > 0.5).astype(float)
        changes = np.diff(planted, prepend=-1) != 0
        armature[name] = False
        write_keys(curves, CONTACT_PATHS[column], frames[changes], planted[changes], CONSTANT, "Contacts")


def has_contacts(armature: Any) -> bool:
    """The properties outlast the action that keyed them, so only keys count."""
    return any(not layer.paths.isdisjoint(CONTACT_PATHS) for layer in layers_of(armature))


def read_contacts(armature: Any, frames: Floats) -> Floats | None:
    """[T, 4] any armature's contacts; None if it has none."""
    if not has_contacts(armature):
        return None
    values = channel_values(armature, CONTACT_PATHS, frames)
    return np.hstack([values[path] for path in CONTACT_PATHS])


def _add_factor(armature: Any, name: str) -> None:
    armature[name] = 0.0
    armature.id_properties_ui(name).update(min=0.0, max=1.0, subtype="FACTOR")


def read_track(armature: Any, placement: Placement) -> Track | None:
    """The person as they are now animated, in the capture's world; None if they are never tracked."""
    if not len(frames := tracked_frames(armature)):
        return None
    rest_points, turns, pelvis = _read_poses(armature, placement, frames)
    person, contacts = properties(armature).index, read_contacts(armature, frames)
    return Track(person, rest_points, placement.time(frames), poses_from_turns(turns), pelvis, contacts)


def read_person(armature: Any, placement: Placement, frames: Floats) -> Figure:
    """As `read_track`, as a figure at these frames."""
    rest_points, turns, pelvis = _read_poses(armature, placement, frames)
    joints, soles = posed_points(rest_points, turns, pelvis)[:, :JOINTS], Soles.of_body(rest_points)
    person, contacts = properties(armature).index, read_contacts(armature, frames)
    return Figure(person, placement.time(frames), joints, turns, soles, contacts)


def _read_poses(armature: Any, placement: Placement, frames: Floats) -> tuple[Floats, Floats, Floats]:
    """Rest points, global rotations and the pelvis's path."""
    if armature.mode == "EDIT":
        armature.update_from_editmode()
    rest, matrices = rest_matrices(armature), bone_matrices(armature, JOINT_NAMES, frames)
    turns = matrix_from_axes(matrices[..., :3, 0], matrices[..., :3, 1])
    turns = turns @ (rest[:, :3, :3].swapaxes(-1, -2) @ R_ARMATURE_BODY)
    # The joints are where the bones now are, and the markers ride on them.
    points = np.array(json.loads(properties(armature).rest_points))
    joints = (rest[:, :3, 3] - rest[0, :3, 3]) @ R_ARMATURE_BODY / placement.units_per_m
    points += (joints - points[:JOINTS])[[*range(JOINTS), *POINT_PARENTS[JOINTS:]]]
    return points * np.median(norm(matrices[:, 0, :3, 1])), turns, placement.to_world(matrices[:, 0, :3, 3])


def tracked_frames(armature: Any) -> Floats:
    """The frames at which any armature's motion is known."""
    layers = layers_of(armature)
    # A character's other actions do not key `tracked`, and leave it at whatever it last was.
    if not (motion := [layer for layer in layers if TRACKED_PATH in layer.paths]):
        return _sample_frames(layers, 1.0)
    frames = _sample_frames(motion, properties(armature).step_frames * motion[0].scale)
    return frames[channel_values(armature, [TRACKED_PATH], frames)[TRACKED_PATH][:, 0] > 0.5]


def _sample_frames(layers: list[Layer], step: float) -> Floats:
    """The frames of the densest curve, then those of others and the usual step wherever that is sparser."""
    curves = [
        (layer, curve) for layer in layers for curve in layer.curves if not curve.data_path.startswith("[")
    ]
    keyed = sorted((layer.key_frames(curve) for layer, curve in curves), key=len, reverse=True)
    frames = np.zeros(0)
    strips = [layer for layer in layers if layer.track and not is_correction(layer.holder.action)]
    for own in (*keyed, *(np.array(layer.extent) for layer in strips)):
        if not np.array_equal(own, frames):
            around = np.concatenate([[-np.inf], frames, [np.inf]])
            after = np.searchsorted(around, own)
            frames = np.union1d(
                frames, own[np.minimum(around[after] - own, own - around[after - 1]) > 0.75 * step]
            )
    frames = frames[np.diff(frames, prepend=-np.inf) > SAME_FRAME]
    fills = [
        np.linspace(frames[at], frames[at + 1], round((frames[at + 1] - frames[at]) / step) + 1)[1:-1]
        for at in np.flatnonzero(np.diff(frames) > GAP_STEPS * step)
    ]
    return snapped(np.sort(np.concatenate([frames, *fills])))
