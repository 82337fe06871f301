"""Reading an export back with Blender's own importer."""

import bpy
import pytest

from lamp_mocap.addon.animation.keys import fcurves_of, read_keys
from lamp_mocap.addon.takes.placement import frame_rate, set_frame_rate


def read_back(path, fps=30):
    """The file's armatures by name, and the frames at which the first has keys."""
    bpy.ops.wm.read_homefile(use_empty=True)
    set_frame_rate(bpy.context.scene, fps)
    importers = {
        ".fbx": bpy.ops.import_scene.fbx,
        ".glb": lambda **file: bpy.ops.import_scene.gltf(disable_bone_shape=True, **file),
        ".bvh": lambda **file: bpy.ops.import_anim.bvh(use_fps_scale=True, **file),
        ".usd": bpy.ops.wm.usd_import,
    }
    importers[path.suffix](filepath=str(path))
    assert frame_rate(bpy.context.scene) == pytest.approx(fps, rel=1e-4)
    armatures = sorted(objects("ARMATURE"), key=lambda obj: obj.name)
    return armatures, max((read_keys(curve)[:, 0] for curve in fcurves_of(armatures[0])), key=len)


def objects(kind):
    return [obj for obj in bpy.context.scene.objects if obj.type == kind]
