"""Captures that leave out lenses, poses or clocks."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from lamp_mocap.cli.main import main
from lamp_mocap.core.body.skeleton import KEYPOINT_POINTS, stature
from lamp_mocap.core.calibration.bodies import fit_bodies
from lamp_mocap.core.calibration.gait import measure_stretch
from lamp_mocap.core.calibration.lenses import with_focal
from lamp_mocap.core.capture import Camera, Capture, Detections, View
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.native import write_capture
from lamp_mocap.core.formats.options import CaptureOptions
from lamp_mocap.core.formats.result import read_result
from lamp_mocap.core.geometry.lens import Lens
from lamp_mocap.core.simulation.observe import observe
from lamp_mocap.core.simulation.procedural import perform, random_rests
from lamp_mocap.core.tracking.pipeline import track
from support.inputs import ring_pose

LENS_KEYS, POSE_KEYS = ("model", "focal", "center", "distortion"), ("T_rig_cam",)
FOCALS, RATES, STARTS_S = (1300.0, 1900.0, 1500.0), (30, 25, 60), (0.0, 1.37, 0.52)


@cache
def performer(seed=3, seconds=10):
    rng = np.random.default_rng(seed)
    return perform(random_rests(1, rng), np.arange(30 * seconds) / 30, rng)[0]


def statue():
    person = performer()
    return replace(person[np.zeros(len(person), int)], time=person.time)


def phone(k, person=None, drift=0.0):
    """It starts late, and its own clock is then zero."""
    person = person or performer()
    lens = Lens("pinhole", (1920, 1080), (FOCALS[k],) * 2, (959.5, 539.5))
    camera = Camera(f"phone{k}", lens, ring_pose(np.array(0.3 + 1.7 * k), 6.5, 1.3 + 0.4 * k))
    time = np.arange(STARTS_S[k], person.time[-1], 1 / RATES[k])
    seen = observe(camera, time, person.at(time).points[None, :, KEYPOINT_POINTS], np.random.default_rng(k))[
        0
    ]
    return View(camera, Detections((seen.time - STARTS_S[k]) / (1 + drift), seen.keypoints))


def written(folder, views, without=(*LENS_KEYS, *POSE_KEYS), whole=0):
    """With those keys left out of all but the first `whole` cameras."""
    write_capture(Capture("test", tuple(views)), folder)
    tables = (folder / "capture.toml").read_text().split("[[camera]]")
    for k in range(1 + whole, len(tables)):
        tables[k] = "\n".join(line for line in tables[k].split("\n") if line.split(" = ")[0] not in without)
    (folder / "capture.toml").write_text("[[camera]]".join(tables))
    return folder


def tilt_error_deg(found, true):
    return np.degrees(np.arccos(min(found.camera.T_rig_cam[2, :3] @ true.camera.T_rig_cam[2, :3], 1)))


def test_one_camera_is_levelled_and_its_person_has_the_stated_height(tmp_path):
    true, height = phone(0), stature(performer().rest_points)
    capture = read_capture(written(tmp_path, [true]), CaptureOptions(height_m=1.1 * height))
    assert tilt_error_deg(capture.views[0], true) < 3 and capture.floor_height == 0
    assert capture.views[0].camera.T_rig_cam[2, 3] == pytest.approx(1.1 * 1.3, abs=0.25)
    (person,) = track(capture).tracks
    assert stature(person.rest_points) == pytest.approx(1.1 * height, rel=0.02)
    assert "Camera phone0 is fixed" in capture.notes[-1]


@pytest.mark.parametrize("stretch", [-0.3, 0.3])
def test_steps_show_a_wrong_focal_length(stretch):
    view = phone(0, performer(seconds=16))
    view = replace(
        view, camera=replace(view.camera, lens=with_focal(view.camera.lens, FOCALS[0] * np.exp(stretch)))
    )
    found, sigma = measure_stretch(view, fit_bodies([view]))
    assert found == pytest.approx(stretch, abs=0.15) and sigma < 0.2


def test_three_phones_get_clocks_poses_and_lenses_that_calibrate_saves(tmp_path, capsys):
    true, saved = [phone(k) for k in range(3)], tmp_path / "cameras.toml"
    main(["calibrate", str(written(tmp_path / "take", true)), "-o", str(saved)])
    assert "People are taken to be 1.72 m tall" in capsys.readouterr().out
    later = written(tmp_path / "later", [phone(k, performer(5)) for k in range(3)])
    capture = read_capture(later, CaptureOptions(calibration=saved))
    for found, view, start_s in zip(capture.views, true, STARTS_S, strict=True):
        assert tilt_error_deg(found, view) < 1.5
        assert found.camera.lens.focal[0] == pytest.approx(view.camera.lens.focal[0], rel=0.07)
        assert found.camera.time_offset_s == pytest.approx(start_s, abs=1 / 120)
    assert len(capture.notes) == 1 and "Clocks were shifted" in capture.notes[0]


def test_a_clock_that_drifts_stays_within_half_a_frame(tmp_path):
    person = performer(seconds=60)
    capture = read_capture(written(tmp_path, [phone(0, person), phone(1, person, drift=1e-3)]))
    true = phone(1, person).detections.time + STARTS_S[1]
    assert abs(capture.views[1].detections.time - true).max() < 0.5 / RATES[1]


def test_stated_lenses_are_kept_and_the_command_agrees_with_python(tmp_path):
    true = [phone(0), phone(1)]
    capture = read_capture(written(tmp_path / "take", true, POSE_KEYS))
    main(["track", str(tmp_path / "take"), "-o", str(tmp_path / "take.npz")])
    take = read_result(tmp_path / "take.npz")
    assert take.notes == capture.notes
    for found, saved, view in zip(capture.views, take.views, true, strict=True):
        assert found.camera.lens.focal == view.camera.lens.focal and tilt_error_deg(found, view) < 1.5
        np.testing.assert_allclose(found.camera.T_rig_cam, saved.camera.T_rig_cam, atol=1e-5)


@pytest.mark.parametrize("count", [1, 2])
def test_stated_poses_are_kept_and_their_lenses_found(tmp_path, count):
    true = [phone(k) for k in range(count)]
    capture = read_capture(written(tmp_path, true, LENS_KEYS))
    for found, view in zip(capture.views, true, strict=True):
        np.testing.assert_allclose(found.camera.T_rig_cam, view.camera.T_rig_cam, atol=1e-6)
        assert found.camera.lens.focal[0] == pytest.approx(view.camera.lens.focal[0], rel=0.15 / count**2)


def test_a_phone_joins_calibrated_cameras_in_their_world(tmp_path):
    true = [phone(k) for k in range(3)]
    found = read_capture(written(tmp_path, true, whole=2)).views[2].camera
    assert np.linalg.norm(found.T_rig_cam[:3, 3] - true[2].camera.T_rig_cam[:3, 3]) < 0.4


def test_two_performances_are_refused(tmp_path):
    with pytest.raises(InputError, match="one performance"):
        read_capture(written(tmp_path, [phone(0), phone(1, performer(5))]))


def test_a_video_of_another_performance_is_left_out(tmp_path):
    capture = read_capture(written(tmp_path, [phone(0, performer(5)), phone(1), phone(2)]))
    assert [view.camera.name for view in capture.views] == ["phone1", "phone2"]
    assert any("phone0 is left out" in note for note in capture.notes)


def test_a_camera_that_sees_nobody_is_left_out_or_refused(tmp_path):
    blind = View(phone(1).camera)
    assert "phone1 is left out" in read_capture(written(tmp_path / "two", [phone(0), blind])).notes[-1]
    with pytest.raises(InputError, match="shows nobody"):
        read_capture(written(tmp_path / "one", [blind]))


def test_a_person_who_never_moves_is_placed_and_the_clocks_are_doubted(tmp_path):
    true = [phone(k, statue()) for k in range(2)]
    capture = read_capture(written(tmp_path, true))
    assert max(map(tilt_error_deg, capture.views, true)) < 6
    assert any("barely move" in note for note in capture.notes)
    assert any("may lean" in note for note in read_capture(written(tmp_path / "one", true[:1])).notes)
