import bpy
import numpy as np
import pytest
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from lamp_mocap.addon.synth.rig_design import chosen_rig
from lamp_mocap.core.formats.result import read_result
from lamp_mocap.core.simulation.rigs import load_rig, preset

POINTS = np.array([[[0.3, 0, 0.2], [-1, 0.5, 1.7]]])


def pixels(cameras):
    return {camera.name: camera.project(np.zeros(1), POINTS)[0] for camera in cameras}


@pytest.mark.parametrize("name", ["aria-gen1", "studio"])
def test_a_preset_survives_the_trip_through_the_scene_and_a_file(scene, tmp_path, name):
    scene.lamp_mocap_synth.rig, scene.lamp_mocap_synth.floor = name, 2
    bpy.ops.lamp_mocap.add_rig()
    bpy.ops.lamp_mocap.save_rig(directory=str(tmp_path / "rig"))
    saved = pixels(load_rig(tmp_path / "rig"))
    for camera, expected in pixels(preset(name)).items():
        np.testing.assert_allclose(saved[camera], expected, atol=0.01)
    with pytest.raises(RuntimeError, match="not empty"):
        bpy.ops.lamp_mocap.save_rig(directory=str(tmp_path / "rig"))


def test_a_camera_placed_by_hand_has_blenders_own_lens_and_path(scene):
    bpy.ops.object.camera_add(location=(1, -5, 1.4), rotation=(1.5, 0.1, 0.2))
    camera = bpy.context.object
    camera.data.lens, camera.data.shift_x = 24, 0.05
    camera.keyframe_insert("location", frame=1)
    camera.location.x = 2
    camera.keyframe_insert("location", frame=31)
    scene.lamp_mocap_synth.rig, scene.lamp_mocap_synth.seconds = "SCENE", 2
    (ours,), mount = chosen_rig(scene)
    scene.frame_set(16)
    x, y, _ = world_to_camera_view(scene, camera, Vector(POINTS[0, 1]))
    np.testing.assert_allclose(
        ours.project(np.array([0.5]), POINTS)[0, 1], (x * 1920 - 0.5, (1 - y) * 1080 - 0.5), atol=0.01
    )
    assert mount == "fixed"


def test_coverage_is_replaced_and_removed_without_a_trace(scene):
    scene.lamp_mocap_synth.rig = "studio"
    bpy.ops.lamp_mocap.show_coverage()
    bpy.ops.lamp_mocap.show_coverage()
    (overlay,) = scene.objects
    middle = min(overlay.data.polygons, key=lambda face: face.center.length)
    assert overlay.data.materials[middle.material_index].name.startswith("4")
    bpy.ops.lamp_mocap.hide_coverage()
    assert not (bpy.data.objects or bpy.data.meshes or bpy.data.materials)


def test_the_operator_writes_what_the_command_does(scene, cli, tmp_path):
    settings = scene.lamp_mocap_synth
    settings.quality, settings.seconds, settings.seed, settings.output = "none", 1.1, 5, str(tmp_path / "a")
    assert bpy.ops.lamp_mocap.synthesize() == {"FINISHED"}
    cli("synth", "-o", tmp_path / "b", "--no-images", "--seconds", 1.1, "--seed", 5)
    a, b = (read_result(tmp_path / name / "truth.npz") for name in "ab")
    np.testing.assert_allclose(a.tracks[2].joints, b.tracks[2].joints, atol=1e-9)
    np.testing.assert_allclose(a.views[0].detections.keypoints, b.views[0].detections.keypoints, atol=1e-3)
    assert not scene.objects
