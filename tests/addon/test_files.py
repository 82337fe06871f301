from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import pytest

import lamp_mocap
from lamp_mocap.addon.cleanup.flag_list import flags_in
from lamp_mocap.addon.scene import build_take, read_take
from lamp_mocap.addon.settings import user_path
from lamp_mocap.addon.takes.files import rate_of, write_blend
from lamp_mocap.addon.takes.lookup import active_take, properties
from lamp_mocap.core.capture import View
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.simulation.demo import demo_capture
from support.takes import walking_take

VERSION_1 = Path(__file__).with_name("version1.blend")


def open_take(path):
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=False)
    return read_take(active_take(bpy.context))


def test_a_blend_holds_the_whole_take_and_moves_with_its_footage(tmp_path):
    take = demo_capture(1.0)[1]
    views = tuple(
        View(replace(v.camera, video=tmp_path / "a" / "vidéos" / f"{v.camera.name}.mp4"), v.detections)
        for v in take.views
    )
    take = replace(take, views=views, point_cloud=np.eye(3), notes=("A note.",))
    write_blend(take, tmp_path / "a" / "take.blend")
    assert [path.name for path in (tmp_path / "a").iterdir()] == ["take.blend"]
    back = open_take((tmp_path / "a").rename(tmp_path / "b") / "take.blend")
    assert back.notes == take.notes and np.array_equal(back.point_cloud, take.point_cloud)
    assert back.views[1].camera.video == tmp_path / "b" / "vidéos" / views[1].camera.video.name
    for index, view in enumerate(take.views):
        assert np.array_equal(back.views[index].detections.keypoints, view.detections.keypoints)
        assert np.array_equal(back.owners[index], take.owners[index])
    assert all(abs(a.points - b.points).max() < 1e-4 for a, b in zip(back.tracks, take.tracks, strict=True))


def test_saving_names_footage_relative_to_the_file(scene, tmp_path):
    take, footage = walking_take(rig="phone"), tmp_path / "project" / "footage"
    take = replace(take, views=(View(replace(take.views[0].camera, video=footage / "clip.mp4")),))
    collection, scene.lamp_mocap.capture = build_take(take), str(footage)
    for folder in ("shots/a", "other"):
        (footage.parent / folder).mkdir(parents=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(footage.parent / "first.blend"), compress=False)
    bpy.ops.wm.save_as_mainfile(filepath=str(footage.parent / "shots/a/second.blend"), compress=False)
    bpy.ops.wm.save_as_mainfile(filepath=str(footage.parent / "other/copy.blend"), copy=True, compress=False)
    assert read_take(collection).views[0].camera.video == footage / "clip.mp4"
    moved = footage.parent.rename(tmp_path / "moved")
    for name in ("first.blend", "shots/a/second.blend", "other/copy.blend"):
        assert str(footage).encode() not in (moved / name).read_bytes()
        assert open_take(moved / name).views[0].camera.video == moved / "footage" / "clip.mp4"
        assert user_path(bpy.context.scene.lamp_mocap.capture) == moved / "footage"


def test_a_blend_plays_without_the_extension_and_without_scripts(tmp_path):
    take = walking_take()
    write_blend(replace(take, tracks=(take.tracks[0][np.r_[0:10, 40:60]],)), tmp_path / "take.blend")
    lamp_mocap.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "take.blend"), use_scripts=False)
    bpy.context.scene.frame_set(20)
    assert bpy.data.objects["Body 0"].hide_render
    bpy.context.scene.frame_set(51)
    assert not bpy.data.objects["Body 0"].hide_render and not bpy.app.autoexec_fail
    wrist = bpy.data.objects["Person 0"].pose.bones["left_wrist"].head
    assert np.allclose(wrist, take.tracks[0].joints[50, 20], atol=1e-4)
    bpy.ops.wm.save_mainfile()
    lamp_mocap.register()
    assert len(open_take(tmp_path / "take.blend").tracks[0]) == 30


@pytest.mark.parametrize("rate", [10, 12.5, 30000 / 1001, 30, 120])
def test_the_rate_is_found_from_a_rounded_clock(rate):
    take = walking_take(seconds=6, rate=rate)
    track = replace(take.tracks[0], time=take.tracks[0].time.round(3))
    assert rate_of(replace(take, tracks=(track,))) == pytest.approx(rate, rel=1e-6)


def test_an_unwritable_path_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"take\.blend: cannot be written"):
        write_blend(walking_take(), tmp_path / "file" / "take.blend")


def test_version_1_still_opens_whole():
    """The file was saved by Blender 4.2, with most of the mesh deleted. Never save it again."""
    take = open_take(VERSION_1)
    (track,), (view,) = take.tracks, take.views
    assert np.allclose(track.time * 30, [0, 1, 2, 3, 8, 9, 10, 11], atol=1e-4)
    assert np.allclose(track.joints[5, 20], (-0.91578, 0.50636, 0.87800), atol=1e-4)
    assert track.contacts.shape == (8, 4) and take.notes == ("A note.",) and len(take.point_cloud) == 3
    assert np.allclose(view.detections.keypoints[0, 0], (247.977, 141.973, 0.739), atol=1e-3)
    assert view.camera.lens.model == "fisheye624" and take.owners[0][-3:].tolist() == [1, 2, -1]
    assert len(flags_in(active_take(bpy.context)).entries) == len(bpy.context.scene.timeline_markers) == 4


def test_a_newer_take_is_refused():
    open_take(VERSION_1)
    properties(active_take(bpy.context)).version = 2
    with pytest.raises(InputError, match=r"version 2.*Update"):
        read_take(active_take(bpy.context))
