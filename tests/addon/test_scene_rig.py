import bpy
import cv2
import numpy as np
import pytest
from bpy_extras.object_utils import world_to_camera_view
from mathutils import Vector

from lamp_mocap.addon.takes.scene_rig import scene_capture
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.footage import open_footage

SIZE = (96, 64)


def filmed_camera(scene, path, fps=25):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), fps, SIZE)
    for shade in range(10):
        writer.write(np.full((*SIZE[::-1], 3), 20 * shade, np.uint8))
    writer.release()
    camera = bpy.data.objects.new("Phone", bpy.data.cameras.new("Phone"))
    scene.collection.objects.link(camera)
    background = camera.data.background_images.new()
    background.source, background.clip = "MOVIE_CLIP", bpy.data.movieclips.load(str(path))
    return camera, background.clip


def test_a_moving_camera_and_its_clip_stay_in_step(scene, tmp_path):
    obj, clip = filmed_camera(scene, tmp_path / "shot.mp4")
    clip.frame_start, clip.frame_offset, scene.unit_settings.scale_length = 20, 3, 0.5
    obj.rotation_euler, obj.scale, obj.data.shift_y = (1.5, 0.1, 0.2), (3, 3, 3), 0.1
    for frame in (10, 30):
        obj.location = (frame / 10, -8, 3)
        obj.keyframe_insert("location", frame=frame)
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    capture, placement = scene_capture(scene)
    camera = capture.views[0].camera
    # The scene's frame 21 shows the clip's fifth.
    time = open_footage(camera).times[[4]] + camera.time_offset_s
    assert placement.frame(time) == pytest.approx(21, abs=0.01)
    scene.frame_set(21)
    u, v, _ = world_to_camera_view(scene, obj, Vector((1, 2, 2)))
    pixel = camera.project(time, placement.to_world(np.array([[[1, 2, 2]]])))[0, 0]
    assert pixel == pytest.approx((u * SIZE[0] - 0.5, (1 - v) * SIZE[1] - 0.5), abs=0.01)


def test_a_tripod_has_no_trajectory_and_the_clips_distortion(scene, tmp_path):
    _, clip = filmed_camera(scene, tmp_path / "shot.mp4")
    clip.tracking.camera.k1, clip.tracking.camera.k3 = -0.125, 0.5
    camera = scene_capture(scene)[0].views[0].camera
    assert camera.trajectory is None and camera.lens.distortion == (-0.125, 0, 0, 0, 0.5)


def test_what_cannot_be_tracked_is_named(scene, tmp_path):
    scene.lamp_mocap.source = "SCENE"
    with pytest.raises(RuntimeError, match="no camera that shows a movie clip"):
        bpy.ops.lamp_mocap.track()
    obj, _ = filmed_camera(scene, tmp_path / "a.mp4")
    for frame in (1, 5):
        obj.data.keyframe_insert("lens", frame=frame)
    with pytest.raises(InputError, match="Phone: has an animated lens"):
        scene_capture(scene)
    filmed_camera(scene, tmp_path / "b.mp4", fps=30)
    with pytest.raises(InputError, match="drift apart"):
        scene_capture(scene)
