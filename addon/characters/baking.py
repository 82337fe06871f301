"""Plain copies of armatures for other programs: no constraints, an identity transform, and a key a frame."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core.arrays import Floats, norm
from ...core.geometry.rotations import continuous, quat_xyzw_from_matrix, rigid
from ...core.retarget.humanoid import rotations_of
from ..animation.keys import assign_action, curves_of_slot, empty_action, new_action, write_keys
from ..animation.layers import add_strip
from ..takes.lookup import properties
from .attachments import Attachment, in_parent
from .recording import RecordedRig

# A bone that leaves its place by less than this share of the rig's size, or its scale of 1, needs no keys.
STILL = 1e-5
# The kinds of data that baking, an importer or an exporter adds to the open file.
_ADDED = (
    *("scenes", "objects", "armatures", "meshes", "actions", "materials", "images", "collections"),
    *("cameras", "lights", "node_groups"),
)


class ScratchScene:
    """Builds copies in a scene of its own, with a file's axes and units in their bones and meshes, so that no
    node is scaled or turned."""

    def __init__(self, R_file_scene: Floats, scale: float, restore: ExitStack) -> None:
        self.R_file_scene, self.scale, self._restore = R_file_scene, scale, restore
        self.T_file_scene = rigid(R_file_scene * scale, np.zeros(3))
        self._own: set[Any] = set()
        self._empties: dict[tuple[str, ...], Object] = {}

    def name(self, blocks: Any, block: Any, name: str) -> Any:
        """Give `block` just this name. Whatever of the user's has it gives it up until this scene closes."""
        holder = blocks.get((name, None))
        if holder and holder != block and holder not in self._own:
            self._restore.callback(setattr, holder, "name", name)
            holder.name = f"{name[:40]} source"
        block.name = name
        self._own.add(block)
        return block

    def bake(self, recording: RecordedRig, nodes: Sequence[str], names: dict[Object, str]) -> Object:
        """Add the recording, keyed from frame 0 on. `nodes` name the empties above the armature and then
        itself, and `names` its meshes and attachments."""
        data = self.name(bpy.data.armatures, bpy.data.armatures.new(""), nodes[-1])
        armature = self._add(bpy.data.objects.new("", data), nodes[-1])
        armature.parent = self._empty(tuple(nodes[:-1]))
        self._build_bones(recording, armature)
        self._key_bones(recording, armature)
        for source in recording.skins:
            self._copy_skin(source, names[source], recording, armature)
        copies: dict[Any, Object] = {}
        for each in recording.attachments:
            copies[each.source] = self._attach(each, names[each.source], copies.get(each.holder, armature))
        return armature

    def _add(self, obj: Any, name: str) -> Any:
        assert bpy.context.scene and bpy.context.view_layer
        bpy.context.scene.collection.objects.link(obj)
        bpy.context.view_layer.update()
        return self.name(bpy.data.objects, obj, name)

    def _empty(self, path: tuple[str, ...]) -> Object | None:
        if path and path not in self._empties:
            self._empties[path] = self._add(bpy.data.objects.new("", None), path[-1])
            self._empties[path].parent = self._empty(path[:-1])
        return self._empties.get(path)

    def _in_file(self, matrices: Floats) -> Floats:
        """World matrices [..., 4, 4] in the file's world, with the scale that they have."""
        return self.T_file_scene @ matrices / (self.scale, self.scale, self.scale, 1)

    def _build_bones(self, recording: RecordedRig, armature: Any) -> None:
        assert bpy.context.view_layer
        tree, bones = recording.clip.bones, armature.data.edit_bones
        lengths = norm(tree.tails - tree.heads) * self.scale
        bpy.context.view_layer.objects.active = armature
        bpy.ops.object.mode_set(mode="EDIT")
        rests = self._in_file(recording.clip.rests)
        for name, parent, rest, length in zip(tree.names, tree.parents, rests, lengths, strict=True):
            bone = bones.new(name)
            bone.head, bone.tail = rest[:3, 3], rest[:3, 3] + rest[:3, 1] * length
            bone.align_roll(rest[:3, 2])
            bone.parent = bones[tree.names[parent]] if parent >= 0 else None
        bpy.ops.object.mode_set(mode="OBJECT")

    def _key_bones(self, recording: RecordedRig, armature: Any) -> None:
        tree, poses = recording.clip.bones, self._in_file(recording.clip.poses)
        bones = [armature.pose.bones[name] for name in tree.names]
        size = max(bone.bone.head_local.length for bone in bones)
        actions = {name: empty_action(armature, name) for name in recording.parts or [armature.name]}
        # Stretch along one axis is dropped, since engines would shear the children with it.
        scales = np.cbrt(np.linalg.det(poses[..., :3, :3])).clip(1e-6)
        poses = rigid(rotations_of(poses) * scales[..., None, None], poses[..., :3, 3])
        for index, (bone, parent) in enumerate(zip(bones, tree.parents, strict=True)):
            unposed, scale = np.array(bone.bone.matrix_local), scales[:, index]
            if parent >= 0:
                unposed = poses[:, parent] @ np.linalg.solve(bones[parent].bone.matrix_local, unposed)
                scale = scale / scales[:, parent]
            local = np.linalg.solve(np.broadcast_to(unposed, (len(poses), 4, 4)), poses[:, index])
            channels = {"rotation_quaternion": _quats_wxyz(local)}
            if abs(local[:, :3, 3]).max() > STILL * size + 1e-6 * abs(poses[:, index, :3, 3]).max():
                channels["location"] = local[:, :3, 3]
            if abs(scale - 1).max() > 100 * STILL:
                channels["scale"] = np.tile(scale[:, None], 3)
            for (channel, values), name in itertools.product(channels.items(), actions):
                own, curves = values[recording.parts.get(name, slice(None))], curves_of_slot(actions[name])
                write_keys(
                    curves, bone.path_from_id(channel), np.arange(float(len(own))), own, group=bone.name
                )
        animation = armature.animation_data_create()
        for name, action in actions.items():
            if recording.parts:  # exporters name a clip after its action, its track or its strip
                strip = add_strip(armature, self.name(bpy.data.actions, action, name), "REPLACE")
                strip.name = animation.nla_tracks[-1].name = name
            else:
                assign_action(animation, action)

    def _copy(self, source: Any, name: str, T_file_mesh: Floats) -> Any:
        """A copy that nothing moves. Its modifiers are applied, unless that would lose its shape keys."""
        obj = source.copy()
        obj.animation_data_clear()
        obj.constraints.clear()
        obj.parent, obj.parent_type, obj.hide_viewport, obj.hide_render = None, "OBJECT", False, False
        obj.delta_location, obj.delta_scale, obj.rotation_mode = (0, 0, 0), (1, 1, 1), "QUATERNION"
        obj.delta_rotation_quaternion, obj.instance_type = (1, 0, 0, 0), "NONE"
        obj.matrix_parent_inverse = obj.matrix_basis = Matrix()
        for modifier in [each for each in obj.modifiers if each.type == "ARMATURE"]:
            obj.modifiers.remove(modifier)
        self._add(obj, name)
        if obj.type == "EMPTY":
            return obj
        if obj.modifiers and not obj.data.shape_keys:
            graph = bpy.context.evaluated_depsgraph_get()
            obj.data = bpy.data.meshes.new_from_object(
                obj.evaluated_get(graph), preserve_all_data_layers=True, depsgraph=graph
            )
            obj.modifiers.clear()
        else:
            obj.data = source.data.copy()
        self.name(bpy.data.meshes, obj.data, name)
        obj.data.transform(Matrix(T_file_mesh.tolist()), shape_keys=True)
        if np.linalg.det(T_file_mesh) < 0:
            obj.data.flip_normals()
        if obj.data.shape_keys and obj.data.shape_keys.animation_data:
            if properties(source).role:  # pose correctives, which only Blender's drivers can play
                obj.shape_key_clear()
            else:
                obj.data.shape_keys.animation_data_clear()
        return obj

    def _copy_skin(self, source: Any, name: str, recording: RecordedRig, armature: Object) -> None:
        if source.parent == recording.source and not (source.constraints or source.parent_type == "BONE"):
            T_armature_mesh = in_parent(source)  # `matrix_world` goes stale while a body is hidden
        else:
            T_armature_mesh = np.array(recording.source.matrix_world.inverted() @ source.matrix_world)
        obj = self._copy(source, name, self.T_file_scene @ recording.T_rest_armature @ T_armature_mesh)
        obj.parent = obj.modifiers.new("Armature", "ARMATURE").object = armature

    def _attach(self, attachment: Attachment, name: str, parent: Any) -> Any:
        obj = self._copy(attachment.source, name, np.diag([*attachment.size * self.scale, 1]))
        obj.parent, poses = parent, attachment.poses.copy()
        if attachment.holder is None:
            poses = self._in_file(poses)
            if len(poses) > 1 and obj.type == "MESH":  # Blender drops the keys of an FBX armature's meshes
                obj.parent = None
        else:
            poses[:, :3, 3] *= self.scale
        if isinstance(attachment.holder, str):
            obj.parent_type, obj.parent_bone = "BONE", attachment.holder
            poses[:, 1, 3] -= parent.data.bones[attachment.holder].length  # Blender hangs it from the tail
        channels = {
            "location": poses[:, :3, 3],
            "rotation_quaternion": _quats_wxyz(poses),
            "scale": norm(poses[:, :3, :3].swapaxes(1, 2)),
        }
        for channel, values in channels.items():
            setattr(obj, channel, values[0])
        if len(poses) > 1:
            curves = new_action(obj, name)
            for channel, values in channels.items():
                write_keys(curves, channel, np.arange(len(poses), dtype=float), values)
        return obj


def _quats_wxyz(matrices: Floats) -> Floats:
    return np.roll(continuous(quat_xyzw_from_matrix(rotations_of(matrices))), 1, -1)


@contextmanager
def open_scratch_scene(name: str, R_file_scene: Floats, scale: float) -> Iterator[ScratchScene]:
    """Make a new, empty scene of this name the current one. Afterwards the open file is as it was."""
    assert bpy.context.window_manager
    before = {block for kind in _ADDED for block in getattr(bpy.data, kind)}
    shown = [(window, window.scene, window.view_layer) for window in bpy.context.window_manager.windows]
    with ExitStack() as restore:
        try:
            scratch = ScratchScene(R_file_scene, scale, restore)
            scene = scratch.name(bpy.data.scenes, bpy.data.scenes.new(""), name)
            for window, _, _ in shown:
                window.scene = scene
            yield scratch
        finally:
            for window, scene, layer in shown:
                window.scene, window.view_layer = scene, layer
            bpy.data.batch_remove({block for kind in _ADDED for block in getattr(bpy.data, kind)} - before)
