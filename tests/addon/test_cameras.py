from dataclasses import replace

import bpy
import cv2
import numpy as np
import pytest
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from lamp_mocap.addon.animation.poses import playing
from lamp_mocap.addon.scene import build_take
from lamp_mocap.addon.takes.cameras import look_through
from lamp_mocap.addon.takes.lenses import read_lens, set_lens
from lamp_mocap.addon.takes.lookup import CAMERA, FLOOR, members, placement_of, properties
from lamp_mocap.addon.takes.materials import new_material, shader_of
from lamp_mocap.addon.takes.placement import set_frame_rate
from lamp_mocap.core.capture import View
from lamp_mocap.core.geometry.lens import Lens
from support.takes import walking_take

PORTRAIT = Lens("pinhole", (1080, 1920), (1500.0, 1480.0), (520.3, 990.7))
WIDE = Lens(
    "fisheye624", (256, 200), (110.0, 110.0), (125.0, 103.0), (0.3, -0.3, 0.1, 0, 0, 0, 0.02, -0.01, 0.01)
)


def with_lens(take, lens):
    return replace(take, views=(View(replace(take.views[0].camera, lens=lens)),))


def blender_pixels(scene, camera, points):
    size = scene.render.resolution_x, scene.render.resolution_y
    shares = np.array([world_to_camera_view(scene, camera, Vector(point)).xy for point in points])
    return (shares * (1, -1) + (0, 1)) * size - 0.5


@pytest.mark.parametrize("lens", [PORTRAIT, Lens("pinhole", (640, 480), (500.0, 530.0), (300.0, 260.0))])
def test_a_moving_pinhole_projects_as_the_capture_does(scene, lens):
    set_frame_rate(scene, 24)
    take = with_lens(walking_take(rig="phone"), lens)
    collection, track = build_take(take), take.tracks[0][::7]
    camera = members(collection, CAMERA)[0]
    assert scene.camera == camera
    expected = take.views[0].camera.project(track.time, track.joints)
    for row, _ in enumerate(playing(scene, placement_of(collection).frame(track.time))):
        assert abs(blender_pixels(scene, camera, track.joints[row]) - expected[row]).max() < 0.05


@pytest.mark.parametrize("fit", ["AUTO", "HORIZONTAL", "VERTICAL"])
@pytest.mark.parametrize("size", [(640, 480), (480, 640)])
def test_reading_a_lens_agrees_with_blender(scene, fit, size):
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    camera.data.sensor_fit, camera.data.shift_x, camera.data.shift_y = fit, 0.1, -0.05
    scene.render.resolution_x, scene.render.resolution_y, scene.render.pixel_aspect_y = *size, 1.1
    points = np.array([(0.3, 0.2, 2), (-0.4, 0.1, 3)])
    expected = blender_pixels(scene, camera, points * (1, -1, -1))
    assert abs(read_lens(camera, size, 1.1).project(points) - expected).max() < 0.01


@pytest.mark.parametrize(
    "lens",
    [
        Lens("kannala-brandt", (256, 192), (92.0, 95.0), (120.1, 101.3), (0.033, -0.03, 0.02, -0.002)),
        Lens("pinhole", (192, 256), (170.0, 166.0), (101.0, 120.0), (-0.2, 0.05)),
        pytest.param(WIDE, marks=pytest.mark.skipif(bpy.app.version < (4, 5), reason="needs custom cameras")),
    ],
)
def test_cycles_renders_distortion_within_half_a_pixel(scene, lens, tmp_path):
    take = replace(with_lens(walking_take(rig="studio"), lens), tracks=())
    collection = build_take(take)
    assert not properties(collection).notes
    members(collection, FLOOR)[0].hide_render = True
    pixels = np.array([(x, y) for x in (0.1, 0.5, 0.9) for y in (0.1, 0.55, 0.9)]) * lens.size
    (origin,), (rays,) = take.views[0].camera.rays(np.zeros(1), pixels[None])
    glow = new_material("Glow", (0, 0, 0, 1), 1)
    shader_of(glow).inputs["Emission Strength"].default_value = 1
    for ray in rays:
        bpy.ops.mesh.primitive_uv_sphere_add(radius=0.04, location=origin + 2 * ray)
        bpy.context.object.data.materials.append(glow)
    look_through(scene, members(collection, CAMERA)[0])
    scene.render.engine, scene.render.filepath = "CYCLES", str(tmp_path / "dots.png")
    scene.cycles.samples, scene.cycles.use_denoising = 4, False
    bpy.ops.render.render(write_still=True)
    lit = cv2.imread(scene.render.filepath, cv2.IMREAD_GRAYSCALE) > 100
    dots = cv2.connectedComponentsWithStats(lit.astype(np.uint8))[3][1:]
    assert len(dots) == len(pixels)
    assert np.linalg.norm(dots[:, None] - pixels, axis=-1).min(0).max() < 0.5


def test_a_lens_that_blender_cannot_follow_is_named(monkeypatch):
    monkeypatch.setattr("lamp_mocap.addon.takes.cameras.can_shade_lenses", lambda: False)
    lens = replace(PORTRAIT, distortion=(0, 0, 0.01, 0.01))
    assert set_lens(bpy.data.cameras.new("Camera"), lens) > 0.5
    take = with_lens(walking_take(rig="phone"), lens)
    assert take.views[0].camera.name in properties(build_take(take)).notes
