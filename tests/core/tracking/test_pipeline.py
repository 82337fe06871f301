import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import ThreadpoolController, threadpool_limits

from lamp_mocap.core.arrays import unit
from lamp_mocap.core.body.kinematics import poses_from_turns
from lamp_mocap.core.body.skeleton import (
    BUILD_NAMES,
    CONTACT_JOINTS,
    ELBOWS,
    WRISTS,
    rest_from_build,
    stature,
)
from lamp_mocap.core.body.soles import posed_soles
from lamp_mocap.core.capture import Capture, View
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.options import CaptureOptions
from lamp_mocap.core.geometry.rotations import look_along, matrix_from_rotvec, rigid
from lamp_mocap.core.quality.settings import Thresholds
from lamp_mocap.core.simulation.demo import demo_capture
from lamp_mocap.core.simulation.detector import DetectorFaults
from lamp_mocap.core.simulation.procedural import perform
from lamp_mocap.core.simulation.rigs import preset
from lamp_mocap.core.tracking.pipeline import track
from lamp_mocap.core.tracking.settings import TrackSettings
from lamp_mocap.core.tracking.solver import refine
from support import shared
from support.captures import error_m, film, nearest, only
from support.takes import walking_take


@pytest.fixture(scope="module")
def walker():
    return walking_take(seconds=4).tracks[0]


@pytest.fixture(scope="module")
def studio(walker):
    return film([walker])[0]


@pytest.fixture(scope="module")
def demo():
    capture, truth = demo_capture(8)
    return track(capture), truth


def test_a_headset_capture_gives_each_person_once_and_the_floor(demo):
    take, truth = demo
    assert len(take.tracks) == 3
    assert max(error_m(nearest(take, true), true) for true in truth.tracks) < 0.09
    assert abs(take.floor_height) < 0.04
    number = {true.person: nearest(take, true).person for true in truth.tracks} | {-1: -1}
    expected = [number[person] for person in np.concatenate(truth.owners)]
    assert (np.concatenate(take.owners) == expected).mean() > 0.99


def test_feet_are_planted_and_stay_out_of_the_floor(demo):
    take, _ = demo
    for found in take.tracks:
        assert (
            posed_soles(found.rest_points, found.turns(), found.joints)[..., 2].min()
            > take.floor_height - 1e-6
        )
        planted = (found.contacts[1:] > 0.5) & (found.contacts[:-1] > 0.5)
        speed = np.linalg.norm(np.diff(found.joints[:, CONTACT_JOINTS, :2], axis=0), axis=-1) * 30
        assert planted.mean() > 0.3
        assert speed[planted].mean() < Thresholds().sliding_m_s


def test_cameras_with_their_own_clocks(walker):
    (found,) = track(film([walker], rate=np.resize([60, 10, 24, 15], len(preset("studio"))))[0]).tracks
    assert error_m(found, walker) < 0.022


def test_a_gap_stays_a_gap_and_the_person_keeps_their_number():
    true = walking_take(2, 8).tracks
    take = track(only(film(true)[0], lambda time: (time < 3) | (time > 5)))
    assert len(take.tracks) == 2
    for person in true:
        found = nearest(take, person)
        assert found.covers(np.array([2.5, 3.2, 4.8, 5.5])).tolist() == [True, False, False, True]
        assert error_m(found, person) < 0.025


def test_an_hours_gap_a_unix_clock_and_a_distant_world_change_nothing(walker, studio):
    away, epoch = np.array([4e5, -3e6, 800]), 1.7e9

    def moved(view):
        camera = replace(view.camera, T_rig_cam=rigid(np.eye(3), away) @ view.camera.T_rig_cam)
        seen = view.detections
        time = np.append(seen.time, seen.time + 3600) + epoch
        return View(camera, replace(seen, time=time, keypoints=np.tile(seen.keypoints, (2, 1, 1))))

    (near,), far = track(studio).tracks, track(Capture("Far", tuple(map(moved, studio.views)))).tracks
    assert len(far) == 2
    for found, start in zip(far, (epoch, epoch + 3600), strict=True):
        assert_allclose(found.time - start, near.time, atol=1e-5)
        assert_allclose(found.keypoints - away, near.keypoints, atol=0.005)


def test_someone_on_a_platform_is_not_pulled_to_the_floor():
    below, above = walking_take(2, 4).tracks
    above = replace(above, pelvis=above.pelvis + np.array([0, 0, 0.12]))
    take = track(film([below, above])[0])
    assert abs(take.floor_height) < 0.015
    found = nearest(take, above)
    assert abs(np.mean(found.joints[:, [7, 8], 2] - above.at(found.time).joints[:, [7, 8], 2])) < 0.01


def test_someone_lying_down_is_tracked_lying(walker):
    still = walker.at(np.zeros(90))
    turns = matrix_from_rotvec(np.array([np.pi / 2, 0, 0])) @ still.turns()
    pelvis = np.tile([0, 0, 0.25], (90, 1))
    lying = replace(still, time=np.arange(90) / 30, pose_rotvecs=poses_from_turns(turns), pelvis=pelvis)
    (found,) = track(film([lying])[0], TrackSettings(floor_height=0.0)).tracks
    assert len(found) >= 85
    assert error_m(found, lying) < 0.03


def test_a_child_fifteen_metres_away():
    build = np.where(np.array(BUILD_NAMES) == "size", -0.4, 0.2 * (np.array(BUILD_NAMES) == "head"))
    (child,) = perform([rest_from_build(build)], np.arange(120) / 30, np.random.default_rng(1))
    cameras = []
    for camera in preset("studio"):
        pose = camera.T_rig_cam.copy()
        pose[:3, 3] -= 10 * pose[:3, 2]
        cameras.append(replace(camera, T_rig_cam=pose))
    (found,) = track(film([child], cameras)[0]).tracks
    assert error_m(found, child) < 0.03


def sized(size, seconds=3, seed=1):
    build = np.log(size) * (np.array(BUILD_NAMES) == "size")
    return perform([rest_from_build(build)], np.arange(30 * seconds) / 30, np.random.default_rng(seed))[0]


def test_a_toddler_and_a_giant_are_one_track_each_and_the_giant_comes_first():
    toddler, giant = sized(0.41), sized(1.34, seed=2)
    take = track(film([toddler, replace(giant, pelvis=giant.pelvis + np.array([0.8, 0, 0]))])[0])
    assert len(take.tracks) == 2
    assert error_m(take.tracks[1], toddler) < 0.025
    assert np.ptp(take.tracks[0].rest_points[:, 1]) == pytest.approx(
        np.ptp(giant.rest_points[:, 1]), rel=0.03
    )


@pytest.mark.parametrize(
    ("size", "away_m", "height_m", "most_m"), [(1, 30, 7, 0.25), (1, 60, 12, 0.5), (0.5, 4, 1.7, 0.12)]
)
def test_one_camera_puts_far_and_small_people_on_a_floor_that_is_given(size, away_m, height_m, most_m):
    person, camera = sized(size), preset("studio")[0]
    centre = person.pelvis.mean(0) * (1, 1, 0) + (0, -away_m, height_m)
    camera = replace(camera, T_rig_cam=rigid(look_along(unit(person.pelvis.mean(0) - centre)), centre))
    (found,) = track(film([person], [camera])[0], TrackSettings(floor_height=0.0)).tracks
    assert error_m(found, person) < most_m
    assert abs(np.median(found.joints[..., 2].min(1))) < 0.05


def test_heels_and_toes_improve_the_feet(walker):
    def foot_error(has_feet):
        (found,) = track(film([walker], faults=DetectorFaults(has_feet=has_feet))[0]).tracks
        return np.linalg.norm(found.joints - walker.at(found.time).joints, axis=-1)[:, [10, 11]].mean()

    assert foot_error(1.0) < 0.85 * foot_error(0.0)


def test_nobody_one_frame_and_a_blind_camera(walker, studio):
    assert track(only(studio, lambda time: time < 0)).tracks == ()
    (found,) = track(only(studio, lambda time: abs(time - 1) < 0.01)).tracks
    assert len(found) == 1
    assert error_m(found, walker) < 0.06
    take = track(replace(studio, views=(View(studio.views[0].camera), *studio.views[1:])))
    assert [len(owners) for owners in take.owners] == [len(view.detections) for view in take.views]
    assert error_m(take.tracks[0], walker) < 0.025


def test_the_floor_can_be_given(studio):
    take = track(replace(studio, floor_height=-0.5), TrackSettings(floor_height=-0.01))
    assert (take.floor_height, take.floor_source) == (-0.01, "given")


def slide_m(take):
    """How far planted feet move in a frame."""
    steps = (
        np.linalg.norm(np.diff(found.joints[:, CONTACT_JOINTS, :2], axis=0), axis=-1)[
            found.contacts[1:] > 0.8
        ]
        for found in take.tracks
    )
    return np.concatenate(list(steps)).mean()


@pytest.mark.parametrize("stage", ["camera_motion", "multiview", "floor", "build"])
def test_switching_a_stage_off_takes_the_result_further_from_the_truth(demo, stage):
    on, truth = demo
    off = track(Capture("Demo", on.views), TrackSettings(skip=frozenset({stage})))
    errors = [np.mean([error_m(nearest(take, true), true) for true in truth.tracks]) for take in (on, off)]
    assert errors[1] > errors[0]


def test_without_smoothing_the_motion_jumps_between_windows(demo):
    def largest_jolt_m(skip):
        take = track(Capture("Demo", demo[0].views), TrackSettings(skip=frozenset({"refinement", *skip})))
        return max(
            abs(np.diff(found.pelvis[span], 2, axis=0)).max()
            for found in take.tracks
            for span in found.spans()
        )

    assert largest_jolt_m({"smoothing"}) > largest_jolt_m({})


def test_without_refinement_feet_slide(demo):
    off = track(Capture("Demo", demo[0].views), TrackSettings(skip=frozenset({"refinement"})))
    assert slide_m(off) > 2 * slide_m(demo[0])


def test_a_misspelt_stage_is_refused():
    with pytest.raises(InputError, match=r"no stage 'refinment'.*refinement"):
        TrackSettings(skip=frozenset({"refinment"}))


def test_without_reidentification_a_return_is_a_new_person(studio):
    broken = only(studio, lambda time: abs(time - 2) > 0.5)
    assert len(track(broken).tracks) == 1
    assert len(track(broken, TrackSettings(skip=frozenset({"reidentification"}))).tracks) == 2


def test_other_files_are_refused_as_weights(studio, tmp_path):
    (tmp_path / "notes.onnx").write_text("not a model")
    for name, cause in (("notes.onnx", "not an ONNX model"), ("absent.onnx", "is missing")):
        with pytest.raises(InputError, match=cause):
            track(studio, TrackSettings(weights=tmp_path / name))


def test_weights_of_version_1_still_run_and_those_of_a_later_release_are_refused(studio, tmp_path):
    stored = Path(__file__).parents[2] / "fixtures" / "weights-v1.onnx"  # a small, untrained network
    take = track(studio, TrackSettings(weights=stored, lookahead_s=3))
    assert np.isfinite(take.tracks[0].points).all()
    later = tmp_path / "later.onnx"
    later.write_bytes(stored.read_bytes().replace(b"version\x12\x011", b"version\x12\x019"))
    with pytest.raises(InputError, match="version 9"):
        track(studio, TrackSettings(weights=later))


def test_refinement_keeps_blas_to_one_thread(studio, monkeypatch):
    threads, solve = set(), refine.solveh_banded

    def watched(*arguments, **options):
        threads.update(pool["num_threads"] for pool in ThreadpoolController().select(user_api="blas").info())
        return solve(*arguments, **options)

    monkeypatch.setattr(refine, "solveh_banded", watched)
    with threadpool_limits(2, "blas"):
        track(studio)
    assert threads == {1}


def test_real_footage_gives_the_same_man_with_and_without_a_woman_in_the_way():
    as_stated = CaptureOptions(settle=False)  # or one take's third camera is refined, and the other's is not
    single, multi = (
        track(read_capture(shared(f"data/footage/{name}"), as_stated)) for name in ("single", "multi")
    )
    assert [len(take.tracks) for take in (single, multi)] == [2, 3]
    assert all(len(found) >= 50 for found in multi.tracks)
    man = max(single.tracks, key=lambda found: found.joints[:, [7, 8], 2].min(1).mean())  # he is on a beam
    assert error_m(nearest(multi, man), man) < 0.025


def test_two_people_who_enter_shelf_one_behind_the_other_keep_their_ids(tmp_path):
    subprocess.run([sys.executable, "-B", shared("bench/shelf.py"), tmp_path], check=True)
    take = track(read_capture(tmp_path / "shelf"))
    assert [found.time[-1] for found in take.tracks] == pytest.approx([12.0] * 4, abs=0.1)


def clapping(walker, rate_hz):
    time = np.arange(3 * 120) / 120
    still = replace(walker.at(0 * time), time=time)
    poses, bend = still.pose_rotvecs.copy(), np.radians(80 + 25 * np.sin(2 * np.pi * rate_hz * time))
    poses[:, ELBOWS] = bend[:, None, None] * np.array([[0, -1, 0], [0, 1, 0]])
    return replace(still, pose_rotvecs=poses)


@pytest.mark.parametrize(("clap_hz", "rate_hz"), [(6, None), (6, 120), (5, 50)])
def test_several_cameras_keep_a_fast_clap_at_any_output_rate(walker, clap_hz, rate_hz):
    true = clapping(walker, clap_hz)
    (found,) = track(film([true], rate=120)[0], TrackSettings(rate_hz=rate_hz)).tracks
    assert found.step_s == pytest.approx(1 / (rate_hz or 30))
    a, b = (x.joints[:, WRISTS] - x.joints[:, WRISTS].mean(0) for x in (found, true.at(found.time)))
    assert np.vdot(a, b) / np.vdot(b, b) > 0.85
    assert error_m(found, true) < 0.02


def test_a_rate_that_no_camera_has_is_refused(studio):
    with pytest.raises(InputError, match="more than any camera took"):
        track(studio, TrackSettings(rate_hz=60))
    with pytest.raises(InputError, match="causal"):
        TrackSettings(rate_hz=24, lookahead_s=0.5)


def test_a_single_frame_has_a_pose_at_another_rate(studio):
    (found,) = track(only(studio, lambda time: abs(time - 1) < 0.01), TrackSettings(rate_hz=24)).tracks
    assert found.time == pytest.approx([1.0])


def test_a_fast_somersault_is_followed(walker):
    time = np.arange(90) / 30
    still, share = replace(walker.at(0 * time), time=time), ((time - 1.2) / 0.7).clip(0, 1)
    angles = (2 * np.pi * share - np.sin(2 * np.pi * share))[:, None] * (1, 0, 0)
    turns = matrix_from_rotvec(angles)[:, None] @ still.turns()
    path = np.column_stack([0 * share, 1.2 * share, 1.6 * share * (1 - share)])
    true = replace(still, pose_rotvecs=poses_from_turns(turns), pelvis=still.pelvis + path)
    (found,) = track(film([true])[0]).tracks
    assert error_m(found[36:57], true) < 0.04


def test_a_sprinter_before_one_camera_is_one_track(walker):
    time = np.arange(40) / 24
    runner = replace(walker.at(2.4 * time), time=time)
    runner = replace(runner, pelvis=runner.pelvis * (0, 0, 1) + (time - 0.8)[:, None] * np.array([8.0, 0, 0]))
    camera = replace(
        preset("studio")[0], T_rig_cam=rigid(look_along(np.array([0, 1.0, 0])), np.array([0, -12, 1.2]))
    )
    take = track(film([runner], [camera], 24)[0])
    assert len(take.tracks) == 1
    assert (take.owners[0] == 0).mean() > 0.9


@pytest.mark.parametrize("size", [0.84, 1.16])
def test_a_stated_height_stands_someone_on_the_floor_at_that_size(size):
    person = sized(size)
    capture = replace(
        film([person], preset("studio")[1:2])[0], floor_height=0.0, height_m=stature(person.rest_points)
    )
    (found,) = track(capture).tracks
    assert stature(found.rest_points) == pytest.approx(capture.height_m, rel=0.03)
    assert np.median(found.joints[..., 2].min(1)) < 0.05
