"""Where any armature's bones are over time, read in bulk."""

from collections.abc import Iterator, Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene

from ..core.arrays import Floats
from ..core.geometry.rotations import matrix_from_quat_xyzw, rigid
from .keys import fcurves_of, sample


def bone_matrices(armature: Object, names: Sequence[str], frames: Floats) -> Floats:
    """[T, B, 4, 4] the world matrices of the named bones at `frames`, as the scene plays them."""
    if _follows_its_keys(armature):
        return _from_keys(armature, names, frames)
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
    if _is_layered(obj):
        assert bpy.context.scene
        return np.array([[obj[name] for name in names] for _ in playing(bpy.context.scene, frames)], float)
    curves = {curve.data_path: curve for curve in fcurves_of(obj) if not curve.mute}
    found = [(name, curves.get(f'["{name}"]')) for name in names]
    return np.stack([sample(c, frames) if c else np.full(len(frames), obj[name]) for name, c in found], 1)


def playing(scene: Scene, frames: Floats) -> Iterator[float]:
    """Step the scene through `frames`, and back to where it was."""
    current, fraction = scene.frame_current, scene.frame_subframe
    try:
        for frame in np.asarray(frames).tolist():
            scene.frame_set(int(frame // 1), subframe=frame % 1)
            yield frame
    finally:
        scene.frame_set(current, subframe=fraction)


def _is_layered(obj: Object) -> bool:
    """Whether more than its one action animates the object."""
    animation = obj.animation_data
    return bool(animation and (animation.nla_tracks or animation.drivers or animation.action_influence < 1))


def _follows_its_keys(armature: Any) -> bool:
    """Whether the bones' own quaternion, location and scale curves are all that moves them."""
    if armature.parent or armature.constraints or armature.data.pose_position == "REST":
        return False
    if _is_layered(armature):
        return False
    return all(curve.data_path.startswith(("pose.", "[")) for curve in fcurves_of(armature)) and all(
        bone.rotation_mode == "QUATERNION"
        and not bone.constraints
        and bone.bone.use_inherit_rotation
        and bone.bone.use_local_location
        and bone.bone.inherit_scale == "FULL"
        for bone in armature.pose.bones
    )


def _from_keys(armature: Any, names: Sequence[str], frames: Floats) -> Floats:
    curves = {
        (curve.data_path, curve.array_index): curve
        for curve in fcurves_of(armature)
        if not (curve.mute or (curve.group and curve.group.mute) or curve.is_empty)
    }

    def channel(bone: Any, name: str) -> Floats:
        values, path = np.tile(tuple(getattr(bone, name)), (len(frames), 1)), bone.path_from_id(name)
        for index in range(values.shape[1]):
            if (path, index) in curves:
                values[:, index] = sample(curves[path, index], frames)
        return values

    assert bpy.context.view_layer
    bpy.context.view_layer.update()  # matrix_world lags behind a change made from Python
    posed: dict[str, Floats] = {}

    def world(bone: Any) -> Floats:
        if bone.name not in posed:
            rest, above = np.array(bone.bone.matrix_local), np.array(armature.matrix_world)
            if bone.parent:
                rest, above = np.linalg.inv(bone.parent.bone.matrix_local) @ rest, world(bone.parent)
            quats = np.roll(channel(bone, "rotation_quaternion"), -1, 1)
            quats[~quats.any(1), 3] = 1
            turn = matrix_from_quat_xyzw(quats) * channel(bone, "scale")[:, None]
            shift = np.zeros(3) if bone.bone.use_connect else channel(bone, "location")
            posed[bone.name] = above @ (rest @ rigid(turn, shift))
        return posed[bone.name]

    return np.stack([world(armature.pose.bones[name]) for name in names], 1)
