"""Humanoid armatures for tests: made here with any proportions and rest pose, or real ones."""

import addon_utils
import bpy
import numpy as np

from lamp_mocap.addon.animation.poses import played_matrices
from lamp_mocap.addon.character_files import import_character
from support import shared
from support.humanoids import made_up_bones

REAL = {
    "unreal": "ue_mannequin_names/human-male.glb",
    "mixamo-fbx": "mixamo_names/mixamo-original-rig.fbx",
    "mixamo-glb": "mixamo_names/mixamo-sample-rig.glb",
    "vrm": "vrm0/cryptovoxels.vrm",
}


def character(kind):
    """One of REAL, "rigify", or "odd": a made-up rig with everything unusual at once."""
    if kind == "rigify":
        return rigify_rig()
    if kind == "odd":
        armature = made_up_rig(
            spine=5, arms_down=50, rolls=True, unit=100, modes=("XYZ", "ZXY", "AXIS_ANGLE")
        )
        armature.scale, armature.rotation_euler, armature.location = [0.007] * 3, (0, 0, 2), (3, -1, 0)
        return armature
    return import_character(shared(f"data/characters/{REAL[kind]}"))


def rigify_rig():
    handlers = list(bpy.app.handlers.load_post)
    addon_utils.enable("rigify", default_set=True)
    try:
        bpy.ops.object.armature_basic_human_metarig_add()
        metarig = bpy.context.object
        bpy.ops.pose.rigify_generate()
    finally:
        addon_utils.disable("rigify", default_set=True)
        # Any class that is still registered, as those of the rig's own script are, hangs bpy at exit.
        for base in (bpy.types.Panel, bpy.types.Operator):
            for kind in base.__subclasses__():
                if kind.__module__ == "builtins" and kind.is_registered:
                    bpy.utils.unregister_class(kind)
        bpy.app.handlers.load_post[:] = handlers  # Rigify leaves one behind, which then fails
    bpy.data.objects.remove(metarig)
    return bpy.data.objects["rig"]


def made_up_rig(spine=3, arms_down=0.0, rolls=False, unit=1.0, modes=("QUATERNION",), without=()):
    rng, armature = np.random.default_rng(3), bpy.data.objects.new("Hero", bpy.data.armatures.new("Hero"))
    bpy.context.scene.collection.objects.link(armature)
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    for name, (parent, head) in made_up_bones(spine, arms_down).items():
        if name not in without and parent in (None, *armature.data.edit_bones.keys()):
            bone = armature.data.edit_bones.new(name)
            bone.head = np.multiply(head, unit)
            bone.tail = (np.array(head) + 0.05 * (rng.normal(size=3) if rolls else np.eye(3)[2])) * unit
            bone.roll, bone.parent = rng.uniform(-3, 3) * rolls, parent and armature.data.edit_bones[parent]
    bpy.ops.object.mode_set(mode="OBJECT")
    for place, bone in enumerate(armature.pose.bones):
        bone.rotation_mode = modes[place % len(modes)]
    return armature


def heads(armature, names, frames):
    """[T, B, 3] where Blender shows the bones' heads."""
    return played_matrices(armature, names, np.asarray(frames, float))[..., :3, 3]


def mesh_points(objects):
    """[V, 3] the deformed meshes in the world, at the current frame."""
    graph, parts = bpy.context.evaluated_depsgraph_get(), []
    for obj in (obj.evaluated_get(graph) for obj in objects):
        points = np.empty((len(obj.data.vertices), 3), np.float32)
        obj.data.vertices.foreach_get("co", points.ravel())
        matrix = np.array(obj.matrix_world)
        parts.append(points @ matrix[:3, :3].T + matrix[:3, 3])
    return np.concatenate(parts)
