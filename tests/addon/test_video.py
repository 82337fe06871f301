from dataclasses import replace

import bpy
import cv2
import numpy as np
import pytest

from lamp_mocap.addon.labels import labels
from lamp_mocap.addon.scene import build_take, read_take
from lamp_mocap.addon.takes.backdrops import add_backdrops
from lamp_mocap.addon.takes.lookup import BODY, CAMERA, PERSON, members
from lamp_mocap.addon.takes.presenting import hide_startup_cube, show_over_footage
from lamp_mocap.addon.tracking import choose_videos, chosen_paths, track_arguments
from lamp_mocap.core.capture import Camera, View
from lamp_mocap.core.formats.native import write_capture
from lamp_mocap.core.simulation.demo import demo_capture
from support.rooms import aimed, pinhole
from support.takes import walking_take


def filmed_take(path, fps=60, time_offset_s=0.0, zoom=None):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), fps, (96, 64))
    for shade in range(2 * fps):
        writer.write(np.full((64, 96, 3), shade, np.uint8))
    writer.release()
    camera = Camera("phone", pinhole(80, (96, 64)), np.eye(4), video=path, time_offset_s=time_offset_s)
    return build_take(replace(walking_take(), views=(View(replace(camera, zoom=zoom)),)))


def test_footage_keeps_step_at_another_rate_and_on_another_clock(scene, tmp_path):
    scene.render.fps = 24
    take = filmed_take(tmp_path / "clip.mp4", time_offset_s=0.25)
    assert add_backdrops(take)
    user = members(take, CAMERA)[0].data.background_images[0].image_user
    for frame, shown in ((1, 0), (13, 15), (31, 60)):
        scene.frame_set(frame)
        assert user.frame_offset == shown


def test_the_users_camera_stays_the_scenes(scene, tmp_path):
    scene.camera = own = bpy.data.objects.new("Mine", bpy.data.cameras.new("Mine"))
    show_over_footage(bpy.context, filmed_take(tmp_path / "a.mp4"))
    assert scene.camera == own and scene.render.resolution_x == 1920
    bpy.ops.wm.read_homefile()
    show_over_footage(bpy.context, take := filmed_take(tmp_path / "b.mp4"))
    assert bpy.context.scene.camera == members(take, CAMERA)[0]


def test_chosen_videos_last_until_another_capture_is_typed(scene, tmp_path):
    paths, settings = [tmp_path / "A.MOV", tmp_path / "b.mp4"], scene.lamp_mocap
    for path in paths:
        path.touch()
    choose_videos(settings, paths[::-1])
    assert chosen_paths(settings) == paths
    with pytest.raises(RuntimeError, match="is not a video"):
        bpy.ops.lamp_mocap.track_video(filepath=str(tmp_path / "notes.txt"))
    assert chosen_paths(settings) == paths
    settings.capture = str(tmp_path)
    assert chosen_paths(settings) == [tmp_path]


def test_the_scenes_cameras_keep_their_world(scene, tmp_path):
    scene.lamp_mocap.has_height = True
    arguments = track_arguments(scene.lamp_mocap, [tmp_path], tmp_path / "out.npz", are_scene_cameras=True)
    assert "--no-settle" in arguments and not any(each.startswith("--height") for each in arguments)


def test_names_follow_the_people_who_are_there(scene):
    walk = walking_take(people=2)
    take = build_take(replace(walk, tracks=(walk.tracks[0], walk.tracks[1][:20])))
    members(take, PERSON)[0].name = "Dancer"
    scene.frame_set(10)
    assert [name for name, _, _ in labels(scene)] == ["Dancer", "Person 1"]
    scene.frame_set(40)
    ((_, _, place),) = labels(scene)
    assert place[:2] == pytest.approx(walk.tracks[0].joints[39, 15, :2], abs=1e-3)


@pytest.mark.parametrize("is_moved", [False, True])
def test_only_an_untouched_startup_cube_is_hidden(is_moved):
    bpy.ops.wm.read_homefile()
    cube = bpy.data.objects["Cube"]
    cube.location.x = is_moved
    bpy.context.view_layer.update()
    hide_startup_cube(bpy.context)
    assert cube.visible_get() == is_moved


def test_the_scenes_camera_changes_at_a_cut(scene, tmp_path):
    video = tmp_path / "clip.mp4"
    shots = [
        replace(aimed(np.array(span), (0, 0, 1), (0, 1, 1)), video=video) for span in ((0, 0.1), (1, 1.1))
    ]
    for _ in range(2):
        take = build_take(replace(walking_take(), views=tuple(map(View, shots))))
        show_over_footage(bpy.context, take)
    assert len(scene.timeline_markers) == 2
    for frame, shot in ((30, 0), (31, 1)):
        scene.frame_set(frame)
        assert scene.camera == members(take, CAMERA)[shot]


def test_the_lens_follows_a_zoom(scene, tmp_path):
    take = filmed_take(tmp_path / "clip.mp4", time_offset_s=0.5, zoom=np.array([[0, 1.0], [1, 2]]))
    add_backdrops(take)
    scene.frame_set(31)
    assert members(take, CAMERA)[0].data.lens == pytest.approx(1.5 * 36 * 80 / 96)


def test_only_the_selected_person_is_tracked_again(scene, tmp_path):
    write_capture(demo_capture(1.5)[0], tmp_path / "demo")
    scene.lamp_mocap.capture = str(tmp_path / "demo")
    bpy.ops.lamp_mocap.track()
    first = scene.lamp_mocap.take
    assert not bpy.ops.lamp_mocap.track_selected.poll()
    wanted = read_take(first).tracks[1]
    members(first, BODY)[wanted.person].select_set(True)
    bpy.ops.lamp_mocap.track_selected()
    (found,) = read_take(scene.lamp_mocap.take).tracks
    assert abs(found.pelvis - wanted.at(found.time).pelvis).mean() < 0.05
    assert not members(first, BODY)[wanted.person].visible_get()
