"""Where any armature's bones are over time, and what its channels evaluate to, read in bulk."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene

from ...core.arrays import Floats, norm, unit
from ...core.geometry.rotations import matrix_from_quat_xyzw, matrix_from_rotvec, rigid
from .keys import read_keys, sample
from .layers import layers_of

# Among the names of bones, the armature object itself.
OBJECT = ""
# A rig's own constraints are taken to do nothing unforeseen if its keys give what Blender shows this often.
PROBES = 7
TRANSFORMS = ("location", "rotation_quaternion", "rotation_euler", "rotation_axis_angle", "scale")


def bone_matrices(
    armature: Any, names: Sequence[str], frames: Floats, parents: dict[str, str] | None = None
) -> Floats:
    """[T, B, 4, 4] the world matrices of the named bones at `frames`, as the scene plays them.

    `parents` names the bones that follow another through a constraint. That spares stepping through a rig.
    """
    if not _only_bones_are_keyed(armature):
        return played_matrices(armature, names, frames)
    bones = armature.pose.bones
    if not _drivers(armature) and all(map(_is_plain, bones)):
        return keyed_matrices(armature, names, frames)
    if parents and len(frames) > PROBES and _is_self_contained(armature):
        keyed = keyed_matrices(armature, names, frames, parents)
        probes = np.linspace(0, len(frames) - 1, PROBES).astype(int)
        played = played_matrices(armature, names, frames[probes])
        scale, size = norm(played[..., :3, 0]).max(), np.ptp(played[0, :, :3, 3], axis=0).max()
        tolerance = np.array([1e-5 * scale] * 3 + [1e-5 * size + 1e-6 * abs(played[..., :3, 3]).max()])
        if (abs(keyed[probes] - played) < tolerance).all():
            return keyed
    return played_matrices(armature, names, frames)


def played_matrices(armature: Any, names: Sequence[str], frames: Floats) -> Floats:
    """As `bone_matrices`, from Blender's own evaluation of each frame."""
    bones = armature.pose.bones
    matrices = np.tile(np.eye(4, dtype=np.float32), (len(frames), len(bones) + 1, 1, 1))
    worlds = np.empty((len(frames), 1, 4, 4))
    for row, evaluated in enumerate(_evaluated(armature, frames)):
        evaluated.pose.bones.foreach_get("matrix", matrices[row, :-1].ravel())
        worlds[row] = evaluated.matrix_world
    return worlds @ matrices[:, [bones.find(name) if name else -1 for name in names]].swapaxes(-1, -2)


def channel_values(obj: Any, paths: Sequence[str], frames: Floats) -> dict[str, Floats]:
    """[T, C] for each data path: its values once layers and drivers have had their say."""
    layers, driven = layers_of(obj), {curve.data_path for curve in _drivers(obj)}
    plain = [top for top in layers if not top.track and top.replaces and top.reaches(frames).all()]
    mixed = driven.union(*(layer.paths for layer in layers if layer not in plain))
    curves = {(curve.data_path, curve.array_index): curve for top in plain for curve in top.curves}
    values = {
        path: np.broadcast_to(each := _keyed(obj, path, curves, frames), (len(frames), each.shape[1]))
        for path in paths
        if path not in mixed
    }
    if stepped := [path for path in paths if path in mixed]:
        for name in (path[2:-2] for path in stepped if path.startswith("[") and path[2:-2] not in obj):
            obj[name] = 0.0  # see `present_values`
        rows = [[present_values(each, path) for path in stepped] for each in _evaluated(obj, frames)]
        values |= {
            path: np.array(own, float) for path, own in zip(stepped, zip(*rows, strict=True), strict=True)
        }
    return values


def present_values(obj: Any, path: str) -> Sequence[float]:
    """A channel's components as they now are."""
    if not path.endswith('"]'):
        value = obj.path_resolve(path)
        return (value,) if isinstance(value, int | float) else value[:]
    # By its name a custom property gives a number even if it is a choice. An override forgets added ones.
    owner, _, name = path[:-2].rpartition('["')
    return ((obj.path_resolve(owner) if owner else obj).get(name, 0.0),)


def _keyed(obj: Any, path: str, curves: dict[tuple[str, int], Any], frames: Floats) -> Floats:
    """[T, C], or [1, C] if the channel has no keys."""
    values = enumerate(present_values(obj, path))
    columns = [sample(curves[path, i], frames) if (path, i) in curves else [now] for i, now in values]
    return np.stack(np.broadcast_arrays(*columns), 1).astype(float)


def playing(scene: Scene, frames: Floats) -> Iterator[float]:
    """Step the scene through `frames`, and back to where it was."""
    current, fraction = scene.frame_current, scene.frame_subframe
    try:
        for frame in np.asarray(frames).tolist():
            scene.frame_set(int(frame // 1), subframe=frame % 1)
            yield frame
    finally:
        scene.frame_set(current, subframe=fraction)


def _evaluated(obj: Object, frames: Floats) -> Iterator[Any]:
    """The object at each frame, hidden or not. It is evaluated in a scene of its own, with only what it
    depends on: that is quick, and leaves the user's poses and caches alone."""
    scene: Any = bpy.context.scene
    with ExitStack() as undo:
        if obj.hide_viewport:
            obj.hide_viewport = False
            undo.callback(setattr, obj, "hide_viewport", True)
        if scene.rigidbody_world:  # a constraint's target may fall, and it does so only there
            yield from (obj for _ in playing(scene, frames))
            return
        own: Any = bpy.data.scenes.new("Evaluation")
        undo.callback(bpy.data.scenes.remove, own)
        own.collection.objects.link(obj)
        for _ in playing(own, frames):
            yield obj.evaluated_get(own.view_layers[0].depsgraph)


def _drivers(obj: Any) -> list[Any]:
    return [curve for curve in getattr(obj.animation_data, "drivers", ()) if not curve.mute]


def _only_bones_are_keyed(armature: Any) -> bool:
    """Whether the object stands still, with at most one action."""
    if armature.parent or armature.constraints or armature.data.pose_position == "REST":
        return False
    layers = layers_of(armature)
    if any(layer.track or not layer.replaces or np.isfinite(layer.reach).any() for layer in layers):
        return False
    return all(path.startswith(("pose.", "[")) for layer in layers for path in layer.paths)


def _is_plain(bone: Any) -> bool:
    own = bone.bone
    return (
        not bone.constraints
        and own.use_inherit_rotation
        and own.use_local_location
        and own.inherit_scale == "FULL"
    )


def _is_self_contained(armature: Any) -> bool:
    """Whether the rig's constraints aim only at its own bones, and none of its switches ever changes."""
    targets = {getattr(each, "target", None) for bone in armature.pose.bones for each in bone.constraints}
    curves = (curve for layer in layers_of(armature) for curve in layer.curves)
    switches = (c for c in curves if c.data_path.startswith("pose.") and not c.data_path.endswith(TRANSFORMS))
    return targets <= {None, armature} and not any(np.ptp(read_keys(curve)[:, 1]) for curve in switches)


def is_pose_path(path: str) -> bool:
    """Whether a data path is that of a bone's location, rotation or scale."""
    bone, _, channel = path.rpartition('"].')
    return bone.startswith("pose.bones") and '"].' not in bone and channel in TRANSFORMS


def rotation_path(bone: Any) -> str:
    """The data path of the channel that turns a pose bone."""
    names = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
    return str(bone.path_from_id(names.get(bone.rotation_mode, "rotation_euler")))


def matrices_of_channel(mode: str, values: Floats) -> Floats:
    """[T, 3, 3] from the values of a rotation channel in that mode."""
    if mode == "QUATERNION":
        quats = np.roll(values, -1, 1)
        quats[~quats.any(1), 3] = 1
        return matrix_from_quat_xyzw(quats)
    if mode == "AXIS_ANGLE":
        return matrix_from_rotvec(values[:, :1] * unit(values[:, 1:]))
    first, second, third = (matrix_from_rotvec(values * np.eye(3)["XYZ".index(axis)]) for axis in mode)
    return third @ second @ first


def keyed_matrices(
    armature: Any, names: Sequence[str], frames: Floats, parents: dict[str, str] | None = None
) -> Floats:
    """As `bone_matrices`, from the bones' own keys alone. `parents` overrides those of the bones it names."""
    layers = layers_of(armature)
    curves = {(curve.data_path, curve.array_index): curve for layer in layers for curve in layer.curves}
    assert bpy.context.view_layer
    bpy.context.view_layer.update()  # matrix_world lags behind a change made from Python
    posed = {OBJECT: np.array(armature.matrix_world)}

    def channel(path: str) -> Floats:
        return _keyed(armature, path, curves, frames)

    def world(name: str) -> Floats:
        if name not in posed:
            bone = armature.pose.bones[name]
            rest, parent = np.array(bone.bone.matrix_local), bone.parent.name if bone.parent else OBJECT
            if parent := (parents or {}).get(name, parent):
                rest = np.linalg.inv(armature.data.bones[parent].matrix_local) @ rest
            turn = rest[:3, :3] @ matrices_of_channel(bone.rotation_mode, channel(rotation_path(bone)))
            turn = turn * channel(bone.path_from_id("scale"))[:, None]
            shift = np.zeros(3) if bone.bone.use_connect else channel(bone.path_from_id("location"))
            posed[name] = world(parent) @ rigid(turn, shift @ rest[:3, :3].T + rest[:3, 3])
        return posed[name]

    return np.stack([np.broadcast_to(world(name), (len(frames), 4, 4)) for name in names], 1)
