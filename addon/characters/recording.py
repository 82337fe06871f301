"""Reading all that a file gets of an armature: its bones, their motion, its skin and what it carries."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.arrays import Floats
from ...core.body.skeleton import ANKLES
from ...core.errors import InputError
from ...core.geometry.rotations import rigid, transform
from ...core.geometry.timing import bracket
from ...core.quality.figure import Soles
from ...core.retarget.bones import Bones
from ...core.retarget.clips import Clip, idle_ik_bones, lowered, with_followers, with_held_feet
from ...core.retarget.humanoid import leg_length, rotations_of
from ...core.retarget.own_ground import own_ground
from ...core.retarget.slots import REQUIRED, ROOT, SIDES
from ...core.take import GAP_STEPS
from ..animation.poses import bone_matrices
from ..cleanup.flag_list import flags_in
from ..takes.armatures import read_track, tracked_frames
from ..takes.lookup import FLOOR, members, properties, takes_in
from ..takes.placement import Placement, frame_rate, units_per_metre
from . import rigify
from .attachments import Attachment, attached, is_shown, record_attachments, world_matrices
from .character import IK_CONTROL, Character, character_of, read_character_track, skinned_meshes
from .top_node import lost_root


@dataclass(frozen=True)
class RecordedRig:
    """In the scene's axes and units."""

    source: Object
    clip: Clip
    T_rest_armature: Floats  # [4, 4] how the armature's rest pose was placed
    skins: list[Object]
    attachments: list[Attachment]
    parts: dict[str, slice] = field(default_factory=dict)  # the frames of each named clip, if it has several

    def without_meshes(self) -> "RecordedRig":
        """Sockets stay, unless a mesh carries them."""
        kept: list[Attachment] = []
        for each in (each for each in self.attachments if each.source.type == "EMPTY"):
            if not isinstance(each.holder, Object) or each.holder in [own.source for own in kept]:
                kept.append(each)
        return replace(self, skins=[], attachments=kept)


def joined(recordings: dict[str, RecordedRig]) -> RecordedRig:
    """Named recordings of one armature, one after the other."""
    first = next(iter(recordings.values()))
    for own in zip(*(recording.attachments for recording in recordings.values()), strict=True):
        if any(len(each.poses) > 1 or not np.allclose(each.poses, own[0].poses, atol=1e-3) for each in own):
            cause = (
                "moves against the bone that holds it, and a file of several clips has only the bones' motion"
            )
            raise InputError(own[0].source.name, cause, "Animate it with a bone, or export a clip a file")
    poses = [recording.clip.poses for recording in recordings.values()]
    ends = itertools.pairwise(itertools.accumulate(map(len, poses), initial=0))
    parts = {name: slice(*rows) for name, rows in zip(recordings, ends, strict=True)}
    return replace(first, clip=replace(first.clip, poses=np.concatenate(poses)), parts=parts)


def record(
    armature: Any, frames: Floats, keep_world: bool, rootless: bool, taken: Sequence[Object]
) -> RecordedRig:
    """With `rootless`, one of our own people comes without their root bone, which has no keys. Objects that
    are `taken` are not recorded again."""
    try:
        character = character_of(armature, in_motion=False)
    except InputError:  # any other rig is written as it plays
        character = None
    T_rest_armature, parents = _rest_placement(armature, character), _kept_parents(armature)
    if rootless and properties(armature).role and list(parents.values()).count(ROOT) == 1:
        parents = {name: None if up == ROOT else up for name, up in parents.items() if name != ROOT}
    determinant = np.linalg.det(T_rest_armature[:3, :3])
    size = np.cbrt(abs(determinant)) * np.array([np.sign(determinant), 1, 1])
    clip = _clip(armature, parents, frames, T_rest_armature, size)
    skins = [obj for obj in skinned_meshes(armature) if is_shown(obj)]
    bones = dict(zip(clip.bones.names, clip.poses.swapaxes(0, 1), strict=True))
    attachments = record_attachments(attached(armature, skins, taken), frames, bones, size)
    if character and (slots := _slots(character, clip)):
        clip = _resampled(replace(clip, slots=slots), armature, frames, size)
        followers = idle_ik_bones(clip)
        if not keep_world:
            clip = lowered(clip, ground := _ground(character))
            drop = rigid(np.eye(3), np.array([0, 0, -ground]))
            attachments = [
                each if each.holder else replace(each, poses=drop @ each.poses) for each in attachments
            ]
        clip = with_followers(clip, followers)
    return RecordedRig(armature, clip, T_rest_armature, skins, attachments)


def _rest_placement(armature: Any, character: Character | None) -> Floats:
    """On the origin. A rig whose own origin is in its hips, as a Biped's is, is raised onto its soles."""
    assert bpy.context.view_layer
    bpy.context.view_layer.update()
    T_rest_armature = np.array(armature.matrix_world)
    T_rest_armature[:3, 3] = 0
    if character:
        ankle = transform(T_rest_armature, character.humanoid.joints[ANKLES[0]])[2]
        if ankle < 0:
            T_rest_armature[2, 3] = -ankle - _sole_level(character.soles(armature.matrix_world.median_scale))
    return T_rest_armature


def _sole_level(soles: Soles) -> float:
    """Of a flat foot, from its ankle."""
    return float(soles.from_ankle[..., 1].min())


def _kept_parents(armature: Any) -> dict[str, str | None]:
    """Every bone but our IK controls, and of a Rigify rig only the root and those that deform, joined
    up as the metarig was. Parents come first."""
    bones, is_rigify = armature.data.bones, rigify.is_rigify(armature)
    kept = {bone.name for bone in bones if bone.use_deform or bone.name == "root" or not is_rigify}
    kept -= {bone.name for bone in bones if IK_CONTROL in bone}

    def parent(bone: Any) -> str | None:
        above = (up.name.replace("ORG-", "DEF-") if is_rigify else up.name for up in bone.parent_recursive)
        top = "root" if is_rigify and bone.name != "root" and "root" in kept else None
        return next((name for name in above if name in kept and name != bone.name), top)

    parents = {bone.name: parent(bone) for bone in bones if bone.name in kept}

    def below(name: str | None) -> list[str]:
        return [each for child, up in parents.items() if up == name for each in (child, *below(child))]

    return {name: parents[name] for name in below(None)}


def _clip(
    armature: Any, parents: dict[str, str | None], frames: Floats, T_rest_armature: Floats, size: Floats
) -> Clip:
    """With the armature's own `size` [3] taken out of every matrix."""
    bones = [armature.data.bones[name] for name in parents]
    rests, lengths = np.array([bone.matrix_local for bone in bones]), [bone.length for bone in bones]
    poses = bone_matrices(armature, list(parents), frames)
    if root := lost_root(armature):
        parents = {root: None} | {name: up or root for name, up in parents.items()}
        rests, lengths = np.concatenate([[np.eye(4)], rests]), [max(lengths), *lengths]
        poses = np.concatenate(
            [np.broadcast_to(world_matrices([armature], frames), poses[:, :1].shape), poses], 1
        )
    rests, names = T_rest_armature @ rests, tuple(parents)
    heads, tails = rests[:, :3, 3], rests[:, :3, 3] + rests[:, :3, 1] * np.array(lengths)[:, None]
    tree = Bones(names, tuple(names.index(up) if up else -1 for up in parents.values()), heads, tails)
    return Clip(tree, rigid(rotations_of(rests[:, :3, :3] / size), heads), poses / np.append(size, 1), {})


def _slots(character: Character, clip: Clip) -> dict[str, int]:
    """The mapping, in the bones of the clip."""
    names = clip.bones.names
    shown = {slot: character.shown_by.get(name, name) for slot, name in character.mapping.items()}
    shown = {slot: name if name in names else name.replace("ORG-", "DEF-") for slot, name in shown.items()}
    slots = {slot: names.index(name) for slot, name in shown.items() if name in names}
    if lost_root(character.armature):
        slots[ROOT] = 0
    return slots if all(slot in slots for slot in REQUIRED if slot != "pelvis") else {}


def _resampled(clip: Clip, armature: Any, frames: Floats, size: Floats) -> Clip:
    """The clip with its feet held where `frames` fall between the motion's own samples."""
    if not len(samples := tracked_frames(armature)):
        return clip
    before, after, mix, known = bracket(samples, frames, GAP_STEPS * properties(armature).step_frames)
    if not (mix := mix * known * (before != after)).any():
        return clip
    feet = [clip.bones.names[clip.leg(side)[-1]] for side in SIDES]
    matrices = bone_matrices(armature, feet, samples) / np.append(size, 1)
    for side, foot in zip(SIDES, matrices.swapaxes(0, 1), strict=True):
        clip = with_held_feet(clip, side, foot[before], foot[after], mix)
    return clip


def _ground(character: Character) -> float:
    """The height in the scene of what the character stands on, judged from all of its motion."""
    armature, scene = character.armature, bpy.context.scene
    assert scene
    if not len(frames := tracked_frames(armature)):
        return 0.0
    units = units_per_metre(scene)
    placement, sole_m = Placement(0.0, frame_rate(scene), units_per_m=units), 0.0
    if not (properties(armature).role and (track := read_track(armature, placement))):
        track = read_character_track(character, placement, frames)
        soles = character.soles(leg_length(track.rest_points) / leg_length(character.humanoid.rest_points))
        sole_m = _sole_level(Soles.of_body(track.rest_points)) - _sole_level(soles)
    floors = [members(take, FLOOR).get(0) for take in takes_in(scene) if armature.name in take.all_objects]
    floor = next(filter(None, [flags_in(armature).floor, *floors]), None)
    return units * own_ground(track, floor.matrix_world.translation.z / units if floor else 0.0, sole_m)
