"""Plain copies of armatures for other programs: no constraints, an identity transform, and a key a frame."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core.arrays import Floats
from ...core.geometry.rotations import continuous, quat_xyzw_from_matrix, rigid, transform
from ...core.retarget.humanoid import rotations_of
from ..animation.keys import new_action, write_keys
from ..animation.poses import bone_matrices
from ..takes.lookup import properties
from . import rigify
from .character import skinned_meshes

# A bone that leaves its place by less than this share of the rig's size, or its scale of 1, needs no keys.
STILL = 1e-5


@dataclass(frozen=True)
class Recording:
    """An armature's motion in the world of a file: with that file's axes and units, and no scale at rest."""

    source: Object
    meshes: list[Object]
    parents: dict[str, str | None]  # of the bones that are kept; parents come first
    T_file_armature: Floats  # [4, 4] how the rest pose is placed
    poses: Floats  # [T, B, 4, 4]


def record(armature: Any, frames: Floats, T_file_scene: Floats, from_hips: bool = False) -> Recording:
    """With `from_hips`, the bones above the first fork are left out, and that one carries all travel."""
    parents = _kept_parents(armature)
    while from_hips and list(parents.values()).count(None) == 1:
        top = next(iter(parents))
        if list(parents.values()).count(top) != 1:
            break
        parents = {name: None if parent == top else parent for name, parent in parents.items() if name != top}
    poses = T_file_scene @ bone_matrices(armature, list(parents), frames)
    T_scene_armature = np.array(armature.matrix_world)
    T_scene_armature[:3, 3] = 0
    T_file_armature = T_file_scene @ T_scene_armature
    poses[..., :3, :3] /= np.cbrt(np.linalg.det(T_file_armature[:3, :3]))
    carried = [obj for obj in armature.children if obj.type == "MESH" and obj.parent_bone in parents]
    meshes = [obj for obj in dict.fromkeys(skinned_meshes(armature) + carried) if _is_meant_to_show(obj)]
    return Recording(armature, meshes, parents, T_file_armature, poses)


def _is_meant_to_show(obj: Any) -> bool:
    """Our bodies are hidden by a driver while their person is untracked."""
    return not obj.hide_render or bool(obj.animation_data and obj.animation_data.drivers.find("hide_render"))


def _kept_parents(armature: Any) -> dict[str, str | None]:
    """Every bone, but of a Rigify rig only the root and those that deform, joined up as the metarig was."""
    bones, is_rigify = armature.data.bones, rigify.is_rigify(armature)
    kept = {bone.name for bone in bones if bone.use_deform or bone.name == "root" or not is_rigify}

    def parent(bone: Any) -> str | None:
        above = (up.name.replace("ORG-", "DEF-") if is_rigify else up.name for up in bone.parent_recursive)
        top = "root" if is_rigify and bone.name != "root" and "root" in kept else None
        return next((name for name in above if name in kept and name != bone.name), top)

    parents = {bone.name: parent(bone) for bone in bones if bone.name in kept}

    def below(name: str | None) -> list[str]:
        return [each for child, up in parents.items() if up == name for each in (child, *below(child))]

    return {name: parents[name] for name in below(None)}


def bake(recording: Recording, name: str) -> Object:
    """Add the recording to the current scene as an armature with its meshes, keyed from frame 0 on."""
    armature: Any = _build_armature(recording, name)
    bones, frames = armature.pose.bones, np.arange(len(recording.poses), dtype=float)
    size = max(bone.bone.head_local.length for bone in bones)
    curves = new_action(armature, name)
    posed: dict[str | None, Floats] = {None: np.eye(4)}
    scales: dict[str | None, Floats] = {None: np.ones(len(frames))}
    for (own, parent), pose in zip(recording.parents.items(), recording.poses.swapaxes(0, 1), strict=True):
        bone = bones[own]
        # Stretch along one axis is dropped, since engines would shear the children with it.
        scales[own], rotation = np.cbrt(np.linalg.det(pose[:, :3, :3])).clip(1e-6), rotations_of(pose)
        posed[own] = rigid(rotation * scales[own][:, None, None], pose[:, :3, 3])
        offset = (
            bones[parent].bone.matrix_local.inverted() @ bone.bone.matrix_local
            if parent
            else bone.bone.matrix_local
        )
        local = np.linalg.solve(posed[parent] @ np.array(offset), posed[own])
        quats = np.roll(continuous(quat_xyzw_from_matrix(rotations_of(local))), 1, -1)
        write_keys(curves, bone.path_from_id("rotation_quaternion"), frames, quats, group=own)
        if abs(local[:, :3, 3]).max() > STILL * size + 1e-6 * abs(pose[:, :3, 3]).max():
            write_keys(curves, bone.path_from_id("location"), frames, local[:, :3, 3], group=own)
        if abs((scale := scales[own] / scales[parent]) - 1).max() > 100 * STILL:
            write_keys(curves, bone.path_from_id("scale"), frames, np.tile(scale[:, None], 3), group=own)
    for mesh in recording.meshes:
        _copy_mesh(mesh, recording, armature)
    return armature


def _build_armature(recording: Recording, name: str) -> Object:
    assert bpy.context.scene and bpy.context.view_layer
    source: Any = recording.source
    data = bpy.data.armatures.new(name)
    armature = bpy.context.view_layer.objects.active = _linked(bpy.data.objects.new(name, data))
    bpy.ops.object.mode_set(mode="EDIT")
    for own, parent in recording.parents.items():
        old, bone = source.data.bones[own], data.edit_bones.new(own)
        bone.head, bone.tail = transform(
            recording.T_file_armature, np.array([old.head_local, old.tail_local])
        )
        bone.align_roll((recording.T_file_armature @ np.array(old.matrix_local))[:3, 2])
        bone.parent = data.edit_bones[parent] if parent else None
    bpy.ops.object.mode_set(mode="OBJECT")
    return armature


def _linked(obj: Object) -> Object:
    assert bpy.context.scene and bpy.context.view_layer
    bpy.context.scene.collection.objects.link(obj)
    bpy.context.view_layer.update()
    return obj


def _copy_mesh(source: Any, recording: Recording, armature: Object) -> None:
    """The copy takes over the source's name. One that hangs from a bone is skinned to it."""
    obj, old = source.copy(), recording.source
    name, source.name = source.name, f"{source.name} source"
    obj.name, obj.data = name, source.data.copy()
    T_armature_mesh = old.matrix_world.inverted() @ source.matrix_world
    if source.parent == old and source.parent_type == "BONE" and not source.find_armature():
        bone: Any = old.pose and old.pose.bones[source.parent_bone]
        T_armature_mesh = bone.bone.matrix_local @ bone.matrix.inverted() @ T_armature_mesh
        obj.vertex_groups.new(name=bone.name).add(range(len(obj.data.vertices)), 1, "REPLACE")
    obj.data.transform(Matrix(recording.T_file_armature.tolist()) @ T_armature_mesh, shape_keys=True)
    obj.animation_data_clear()
    if obj.data.shape_keys and obj.data.shape_keys.animation_data:
        if properties(source).role:  # pose correctives, which only Blender's drivers can play
            obj.shape_key_clear()
        else:
            obj.data.shape_keys.animation_data_clear()
    obj.constraints.clear()
    obj.parent, obj.parent_type, obj.hide_viewport, obj.hide_render = armature, "OBJECT", False, False
    obj.matrix_parent_inverse = obj.matrix_basis = Matrix()
    skins = [each for each in obj.modifiers if each.type == "ARMATURE"] or [
        obj.modifiers.new("Armature", "ARMATURE")
    ]
    for modifier in skins:
        modifier.object = armature
    _linked(obj)
