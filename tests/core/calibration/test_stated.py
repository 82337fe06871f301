from dataclasses import replace

import numpy as np
import pytest

from lamp_mocap.core.calibration.worlds import moved
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.options import CaptureOptions
from lamp_mocap.core.geometry.rotations import invert, matrix_from_rotvec, rigid
from lamp_mocap.core.geometry.trajectory import Trajectory
from lamp_mocap.core.simulation.demo import demo_capture
from support import shared
from support.inputs import (
    AS_WRITTEN,
    filmed,
    handheld,
    poses,
    reread,
    ring,
    ring_pose,
    studio,
    walkers,
    with_cameras,
)

Y_UP, OPENGL = np.array([0, -1.0, 0]), np.diag([1.0, -1, -1, 1])


def reposed(capture, change, only=None):
    return with_cameras(capture, lambda camera: replace(camera, T_rig_cam=change(camera.T_rig_cam)), only)


def headset():
    return demo_capture(6.0)[0]


def lying():
    still = walkers()[:1, :1] - walkers()[:1, :1, 11:12]
    return filmed(ring(1), np.repeat(still[..., [0, 2, 1]] * (1, -1, 1) + (0, 0, 0.2), 300, 1))


def cycling():
    body = walkers()[:1, :1].copy()
    hips = body[:, :, 11:13].mean(2, keepdims=True)
    body[:, :, :11] = (body[:, :, :11] - hips) @ matrix_from_rotvec(np.radians([45, 0, 0])).T + hips
    return filmed(ring(), np.repeat(body, 300, 1))


def children():
    return filmed(ring(), walkers() * 0.65)


def far_away():
    return reposed(studio(), lambda T: rigid(np.eye(3), np.array([4e3, -9e3, 600])) @ T)


def two_rooms():
    shift = rigid(np.eye(3), np.array([50.0, 0, 0]))
    other = reposed(filmed(ring(), walkers()[:, ::-1]), lambda T: shift @ T)
    return replace(other, views=studio().views[:2] + other.views[2:])


@pytest.mark.parametrize("make", [studio, handheld, headset, lying, cycling, children, far_away, two_rooms])
def test_a_right_capture_is_left_exactly_as_it_is(tmp_path, make):
    settled, written = reread(make(), tmp_path, ["up"]), read_capture(tmp_path, AS_WRITTEN)
    assert settled.notes == () or (make is two_rooms and "different places" in settled.notes[0])
    np.testing.assert_array_equal(poses(settled), poses(written))
    for ours, theirs in zip(settled.views, written.views, strict=True):
        np.testing.assert_array_equal(ours.detections.time, theirs.detections.time)


def test_real_footage_on_two_floor_levels_is_not_tilted():
    capture = read_capture(shared("data/footage/single"), CaptureOptions(sync="off"))
    assert capture.notes == () and all(len(view.detections) for view in capture.views)


@pytest.mark.parametrize("make", [studio, handheld])
@pytest.mark.parametrize(
    ("spoil", "note"),
    [
        (lambda capture: moved(capture, scale=1000), "millimetres"),
        (lambda capture: moved(capture, scale=100), "centimetres"),
        (lambda capture: moved(capture, Y_UP), "along +Y"),
        (lambda capture: reposed(capture, lambda T: T @ OPENGL), "every camera was in OpenGL's"),
    ],
)
def test_units_and_axes_are_undone_exactly(tmp_path, make, spoil, note):
    settled = reread(spoil(make()), tmp_path, ["up"])
    np.testing.assert_allclose(poses(settled), poses(make()), atol=1e-4)
    assert len(settled.notes) == 1 and note in settled.notes[0]


@pytest.mark.parametrize(("make", "degrees"), [(studio, 2.5), (handheld, 5)])
def test_an_unlevelled_world_of_unknown_scale_is_settled(tmp_path, make, degrees):
    settled = reread(moved(make(), np.array([0.48, 0.6, -0.64]), 4.3), tmp_path, ["up"])
    ours, true = poses(settled), poses(make())
    assert np.degrees(np.arccos((ours[..., 2, :3] * true[..., 2, :3]).sum(-1).min())) < degrees
    assert np.linalg.norm(ours[..., :3, 3]) == pytest.approx(np.linalg.norm(true[..., :3, 3]), rel=0.1)
    assert "scaled by" in settled.notes[0] and "levelled by" in settled.notes[1]


def test_a_stated_height_sets_the_scale(tmp_path):
    short, tall = (poses(reread(studio(), tmp_path, height_m=height))[..., :3, 3] for height in (1.5, 1.8))
    np.testing.assert_allclose(tall, 1.2 * short)


@pytest.mark.parametrize(
    ("count", "only", "whose"), [(4, None, "every camera"), (4, 2, "'cam2'"), (2, 1, "'cam1'")]
)
def test_inverted_poses_are_named_and_corrected(tmp_path, count, only, whose):
    settled = reread(reposed(studio(count), invert, only), tmp_path)
    np.testing.assert_allclose(poses(settled), poses(studio(count)), atol=1e-6)
    assert f"{whose} was inverted" in settled.notes[0]


def test_an_inverted_trajectory_is_named_and_corrected(tmp_path):
    path = handheld().views[0].camera.trajectory
    wrong = Trajectory.from_poses(path.time, invert(path.at(path.time)))
    settled = reread(with_cameras(handheld(), lambda camera: replace(camera, trajectory=wrong)), tmp_path)
    np.testing.assert_allclose(poses(settled), poses(handheld()), atol=1e-4)
    assert "trajectory was inverted" in settled.notes[0]


def knocked(capture, degrees, only):
    turn = rigid(matrix_from_rotvec(np.radians(degrees)), np.zeros(3))
    return reposed(capture, lambda T: T @ turn, only)


def disagreement_px(capture, count):
    """How far the cameras see the walkers from where those who triangulate through them all would say."""
    true = walkers()[:, ::20, 5:17].reshape(1, -1, 3)
    pixels = [camera.project(np.zeros(1), true) for camera in ring(count)]
    rays = [view.camera.rays(np.zeros(1), seen) for view, seen in zip(capture.views, pixels, strict=True)]
    (a, u), misses = rays[0], []
    for b, v in rays[1:]:
        normal = np.cross(u[0], (b - a)[0])
        misses.append(abs((v[0] * normal).sum(1)) / np.linalg.norm(normal, axis=1))
    return 1100 * np.nanmedian(misses)


@pytest.mark.parametrize(("count", "knock"), [(4, (0, 3, 0)), (3, (4, 0, 0))])
def test_a_knocked_camera_alone_is_refined(tmp_path, count, knock):
    settled = reread(knocked(studio(count), knock, 1), tmp_path)
    errors = abs(poses(settled) - poses(studio(count)))
    assert errors[1, :, :3, :3].max() < np.radians(0.5) and np.delete(errors, 1, 0).max() < 1e-6
    assert len(settled.notes) == 1 and "cam1 did not agree" in settled.notes[0]


@pytest.mark.parametrize("count", [2, 4])
def test_a_careless_calibration_is_refined(tmp_path, count):
    wrong = studio(count)
    for k in range(count):
        wrong = knocked(wrong, np.array([(1, 0, 0), (-1, 0, 0.5), (0, 1, 0), (-0.7, -0.7, 0)][k]), k)
    settled = reread(wrong, tmp_path)
    assert disagreement_px(wrong, count) > 10 and disagreement_px(settled, count) < 1.5
    assert all("was refined" in note for note in settled.notes)


def test_a_camera_that_fits_nowhere_is_named_and_left_out(tmp_path):
    other = filmed(ring(), walkers()[:, ::-1] * (-1, -1, 1)).views[1]
    settled = reread(replace(studio(), views=(studio().views[0], other, *studio().views[2:])), tmp_path)
    assert [len(view.detections) > 0 for view in settled.views] == [True, False, True, True]
    assert len(settled.notes) == 1 and "'cam1' is left out" in settled.notes[0]


def on_their_hands():
    return filmed(ring(), walkers() * (-1, 1, -1) + (0, 0, 2))


@pytest.mark.parametrize(
    "make",
    [on_their_hands, *(lambda size=size: filmed(ring(), walkers() * size) for size in (0.3, 0.5, 1.3))],
)
def test_people_never_overrule_a_stated_vertical_or_scale(tmp_path, make):
    np.testing.assert_allclose(poses(reread(make(), tmp_path)), poses(studio()), atol=1e-6)


@pytest.mark.parametrize("count", [2, 3])
def test_a_camera_that_was_carried_off_is_found_anew(tmp_path, count):
    wrong = reposed(studio(count), lambda T: ring_pose(np.array(2.6), 4.0, 1.0), 1)
    settled = reread(wrong, tmp_path)
    assert disagreement_px(settled, count) < 2 and "cam1 does not fit" in " ".join(settled.notes)
    np.testing.assert_allclose(poses(settled)[0], poses(wrong)[0], atol=1e-6)


@pytest.mark.parametrize(("count", "degrees"), [(4, 6), (1, 15)])
def test_a_small_tilt_is_levelled_unless_the_vertical_is_stated(tmp_path, count, degrees):
    tilted = moved(studio(count), matrix_from_rotvec(np.radians([degrees, 0, 0]))[2])
    np.testing.assert_allclose(poses(reread(tilted, tmp_path / "stated")), poses(tilted), atol=1e-6)
    ours, true = poses(reread(tilted, tmp_path / "not", ["up"])), poses(studio(count))
    assert np.degrees(np.arccos((ours[..., 2, :3] * true[..., 2, :3]).sum(-1).min())) < 1.5
