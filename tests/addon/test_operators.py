import argparse
from dataclasses import replace

import bpy
import numpy as np
import pytest

from lamp_mocap.addon import preferences
from lamp_mocap.addon.scene import build_take, read_take
from lamp_mocap.addon.takes import bodies
from lamp_mocap.addon.takes.lookup import BODY, active_take, members, takes_in
from lamp_mocap.addon.tracking import track_arguments
from lamp_mocap.cli import capture_options, track, track_options
from lamp_mocap.core.body.model import default_body
from lamp_mocap.core.formats.native import write_capture
from lamp_mocap.core.formats.result import read_result, write_result
from lamp_mocap.core.simulation.demo import demo_capture
from lamp_mocap.core.tracking.settings import STAGES
from support import shared
from support.bodies import corrective_values
from support.takes import moved, walking_take

ops = bpy.ops.lamp_mocap


def test_track_gives_what_the_command_gives(scene, cli, tmp_path):
    write_capture(demo_capture(1.5)[0], tmp_path / "prise d'été")
    scene.lamp_mocap.capture = "//prise d'été/"
    with pytest.raises(RuntimeError, match="not saved yet"):
        ops.track()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    scene.lamp_mocap.has_floor_height, scene.lamp_mocap.floor_height = True, -0.0625
    assert ops.track() == {"FINISHED"}
    assert cli("track", tmp_path / "prise d'été", "-o", tmp_path / "out.npz", "--floor=-0.0625")[0] == 0
    built, written = read_take(active_take(bpy.context)), read_result(tmp_path / "out.npz")
    assert (built.name, built.floor_height, len(built.views)) == ("prise d'été", -0.0625, 4)
    assert built.tracks
    for ours, theirs in zip(built.tracks, written.tracks, strict=True):
        assert abs(ours.joints - theirs.joints).max() < 1e-3


def test_every_setting_reaches_the_command(scene, tmp_path):
    settings = scene.lamp_mocap
    for name in ("floor_height", "lookahead", "frame_rate", "height"):
        setattr(settings, f"has_{name}", True)
    for name in ("calibration", "trajectory", "weights"):
        setattr(settings, name, str(tmp_path / name))
    for stage in STAGES:
        setattr(settings, f"stage_{stage}", False)
    settings.lookahead, settings.height, settings.sync, settings.detector = 0, 1.5, "lights", "rtmpose"
    settings.redetect, settings.settle = True, False
    track.configure(parser := argparse.ArgumentParser())
    args = parser.parse_args(track_arguments(settings, [tmp_path], tmp_path / "out.npz")[1:])
    tracking, reading = track_options.settings_from(args), capture_options.options_from(args)
    assert (tracking.skip, tracking.floor_height, tracking.lookahead_s) == (set(STAGES), 0, 0)
    assert [path.name for path in (reading.calibration, reading.trajectory, tracking.weights)] == [
        *("calibration", "trajectory", "weights")
    ]
    assert (reading.frame_rate, reading.height_m, reading.sync, reading.detector) == (
        30,
        1.5,
        "lights",
        "rtmpose",
    )
    assert reading.redetect and not reading.settle
    assert reading.online == bpy.app.online_access


def test_track_without_a_capture_says_what_to_do():
    with pytest.raises(RuntimeError, match="Press Video"):
        ops.track()


def test_importing_flags_each_take_and_deleting_removes_only_its_markers(scene, tmp_path):
    scene.timeline_markers.new("Mine", frame=3)
    for name in ("a", "b"):
        write_result(
            replace(moved(walking_take(name=name), (0, 0, -0.05)), floor_height=0), tmp_path / f"{name}.npz"
        )
    ops.import_motion(directory=str(tmp_path), files=[{"name": "a.npz"}, {"name": "b.npz"}])
    assert [take.name for take in takes_in(scene)] == ["a", "b"]
    counts = [len(scene.timeline_markers)]
    for _ in range(2):
        ops.delete_take()
        counts.append(len(scene.timeline_markers))
    assert counts[0] > counts[1] > counts[2] == 1
    assert not ops.delete_take.poll() and not scene.objects


def test_one_bad_file_imports_nothing(scene, tmp_path):
    write_result(walking_take(), tmp_path / "good.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "good.npz").read_bytes()[:2000])
    with pytest.raises(RuntimeError, match=r"cut\.npz: is cut short"):
        ops.import_motion(directory=str(tmp_path), files=[{"name": "good.npz"}, {"name": "cut.npz"}])
    assert not scene.objects and not bpy.data.collections


def test_a_bvh_file_imports_upright():
    ops.import_motion(filepath=str(shared("data/bvh/accad_Male1_B3_Walk.bvh")))
    assert 1.5 < members(active_take(bpy.context), BODY)[0].dimensions.z < 2


def test_pose_correctives_follow_the_bones(scene, monkeypatch):
    directions = np.zeros((len(default_body().template), 3, 207), np.float32)
    monkeypatch.setattr(bodies, "body_model", lambda: replace(default_body(), pose_directions=directions))
    take = walking_take()
    blocks = members(build_take(take), BODY)[0].data.shape_keys.key_blocks
    scene.frame_set(31)
    expected = corrective_values(take.tracks[0].pose_rotvecs[30])
    assert abs(expected).max() > 0.5
    assert np.allclose([block.value for block in blocks[1:]], expected, atol=1e-3)
    assert all(curve.driver.is_simple_expression for curve in blocks.id_data.animation_data.drivers)


def test_a_bad_body_file_is_named_and_adds_nothing(scene, monkeypatch, tmp_path):
    monkeypatch.setattr(preferences, "preference", {"body_file": str(tmp_path / "smpl.pkl")}.get)
    write_result(walking_take(), tmp_path / "take.npz")
    with pytest.raises(RuntimeError, match=r"smpl\.pkl"):
        ops.import_motion(filepath=str(tmp_path / "take.npz"))
    with pytest.raises(RuntimeError, match=r"smpl\.pkl"):  # before the capture is even read
        ops.track(capture=str(tmp_path / "missing"))
    assert not scene.objects
