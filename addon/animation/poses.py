"""Where any armature's bones are over time, read in bulk."""

from collections.abc import Iterator, Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene
from scipy.spatial.transform import Rotation

from ...core.arrays import Floats, unit
from ...core.geometry.rotations import matrix_from_quat_xyzw, matrix_from_rotvec, rigid
from .keys import fcurves_of, sample


def bone_matrices(armature: Object, names: Sequence[str], frames: Floats) -> Floats:
    """[T, B, 4, 4] the world matrices of the named bones at `frames`, as the scene plays them."""
    return (keyed_matrices if _follows_its_keys(armature) else played_matrices)(armature, names, frames)


def played_matrices(armature: Object, names: Sequence[str], frames: Floats) -> Floats:
    """As `bone_matrices`, by stepping through the scene."""
    assert bpy.context.scene and armature.pose
    bones = armature.pose.bones
    matrices = np.empty((len(frames), len(bones), 4, 4), np.float32)
    worlds = np.empty((len(frames), 1, 4, 4))
    for row, _ in enumerate(playing(bpy.context.scene, frames)):
        bones.foreach_get("matrix", matrices[row].ravel())
        worlds[row] = armature.matrix_world
    return worlds @ matrices[:, [bones.find(name) for name in names]].swapaxes(-1, -2)


def property_values(obj: Any, names: Sequence[str], frames: Floats) -> Floats | None:
    """[T, N] an object's custom properties at `frames`, as the scene plays them; None if one is missing."""
    if not all(name in obj for name in names):
        return None
    if _is_layered(obj, '["'):
        assert bpy.context.scene
        return np.array([[obj[name] for name in names] for _ in playing(bpy.context.scene, frames)], float)
    curves = {curve.data_path: curve for curve in fcurves_of(obj) if not curve.mute}
    found = [(name, curves.get(f'["{name}"]')) for name in names]
    return np.stack(
        [sample(c, frames) if c else np.full(len(frames), float(obj[name])) for name, c in found], 1
    )


def playing(scene: Scene, frames: Floats) -> Iterator[float]:
    """Step the scene through `frames`, and back to where it was."""
    current, fraction = scene.frame_current, scene.frame_subframe
    try:
        for frame in np.asarray(frames).tolist():
            scene.frame_set(int(frame // 1), subframe=frame % 1)
            yield frame
    finally:
        scene.frame_set(current, subframe=fraction)


def _is_layered(obj: Object, prefix: str = "") -> bool:
    """Whether more than its one action animates those of the object's data paths that start so."""
    if not (animation := obj.animation_data):
        return False
    is_driven = any(curve.data_path.startswith(prefix) for curve in animation.drivers)
    return is_driven or animation.action_influence < 1 or not all(t.mute for t in animation.nla_tracks)


def _follows_its_keys(armature: Any) -> bool:
    """Whether the bones' own rotation, location and scale curves are all that moves them."""
    if armature.parent or armature.constraints or armature.data.pose_position == "REST":
        return False
    if _is_layered(armature):
        return False
    return all(curve.data_path.startswith(("pose.", "[")) for curve in fcurves_of(armature)) and all(
        not bone.constraints
        and bone.bone.use_inherit_rotation
        and bone.bone.use_local_location
        and bone.bone.inherit_scale == "FULL"
        for bone in armature.pose.bones
    )


def keyed_matrices(
    armature: Any, names: Sequence[str], frames: Floats, parents: dict[str, str] | None = None
) -> Floats:
    """As `bone_matrices`, from the bones' own keys alone. `parents` overrides those of the bones it names."""
    curves = {
        (curve.data_path, curve.array_index): curve
        for curve in fcurves_of(armature)
        if not (curve.mute or (curve.group and curve.group.mute) or curve.is_empty)
    }

    def channel(bone: Any, name: str) -> Floats:
        """[T, C], or [1, C] if it has no keys."""
        path, values = bone.path_from_id(name), list(enumerate(getattr(bone, name)))
        columns = [sample(curves[path, i], frames) if (path, i) in curves else [now] for i, now in values]
        return np.stack(np.broadcast_arrays(*columns), 1)

    def rotation(bone: Any) -> Floats:
        if (mode := bone.rotation_mode) == "QUATERNION":
            quats = np.roll(channel(bone, "rotation_quaternion"), -1, 1)
            quats[~quats.any(1), 3] = 1
            return matrix_from_quat_xyzw(quats)
        if mode == "AXIS_ANGLE":
            values = channel(bone, "rotation_axis_angle")
            return matrix_from_rotvec(values[:, :1] * unit(values[:, 1:]))
        angles = channel(bone, "rotation_euler")[:, ["XYZ".index(axis) for axis in mode]]
        return Rotation.from_euler(mode.lower(), angles).as_matrix()

    assert bpy.context.view_layer
    bpy.context.view_layer.update()  # matrix_world lags behind a change made from Python
    posed: dict[str, Floats] = {}

    def world(bone: Any) -> Floats:
        if bone.name not in posed:
            rest, above = np.array(bone.bone.matrix_local), np.array(armature.matrix_world)
            parent = armature.pose.bones.get((parents or {}).get(bone.name, "")) or bone.parent
            if parent:
                rest, above = np.linalg.inv(parent.bone.matrix_local) @ rest, world(parent)
            turn = rotation(bone) * channel(bone, "scale")[:, None]
            shift = np.zeros(3) if bone.bone.use_connect else channel(bone, "location")
            posed[bone.name] = above @ (rest @ rigid(turn, shift))
        return posed[bone.name]

    matrices = (world(armature.pose.bones[name]) for name in names)
    return np.stack([np.broadcast_to(each, (len(frames), 4, 4)) for each in matrices], 1)
