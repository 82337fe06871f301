"""Residuals, and the pictures, lines and strips that show them."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from pytest import approx

from lamp_mocap.core.analysis import sketch
from lamp_mocap.core.analysis.inspection import Inspection
from lamp_mocap.core.analysis.matching import compare
from lamp_mocap.core.analysis.overlay import Overlay
from lamp_mocap.core.analysis.positions import Positions
from lamp_mocap.core.analysis.strips import Lane, lanes_of
from lamp_mocap.core.body.skeleton import KEYPOINT_NAMES, KEYPOINT_POINTS
from lamp_mocap.core.capture import Camera, Detections, View
from lamp_mocap.core.colors import HEAT_M, REJECTED, display_color, heat
from lamp_mocap.core.geometry.lens import Lens
from lamp_mocap.core.geometry.rotations import look_along, rigid
from support.planted import observed_take
from support.takes import moved, walking_take

WRIST = KEYPOINT_NAMES.index("left_wrist")
FISHEYE = Lens("kannala-brandt", (640, 480), (200.0, 200.0), (321.0, 237.0), (0.05, -0.03, 0.02, -0.005))


@pytest.fixture(scope="module")
def exact():
    """One person, far out in a fisheye, detected exactly but for a wrist that is 20 cm too high."""
    take = walking_take(seconds=0.5)
    track = take.tracks[0]
    pose = rigid(look_along(np.array([0.0, 1, 0])), track.pelvis[0] - (1.6, 1.0, 0))
    camera, points = Camera("fisheye", FISHEYE, pose), track.points[:, KEYPOINT_POINTS]
    points[:, WRIST, 2] += 0.2
    keypoints = np.dstack([camera.project(track.time, points), np.ones((len(track), 21))])
    return replace(
        take, views=(View(camera, Detections(track.time, keypoints)),), owners=(np.zeros(15, int),)
    )


def test_residuals_by_camera_and_by_keypoint(exact):
    inspection = Inspection(exact)
    (camera,), wrist = inspection.cameras, inspection.keypoints[WRIST]
    assert (camera.rays, camera.rejected_percent) == (15 * 21, approx(100 / 21))
    assert (camera.median_px, camera.median_mm) == approx((0, 0), abs=0.01)
    assert (wrist.name, wrist.median_mm, wrist.rejected_percent) == ("left_wrist", approx(200, abs=5), 100)


def test_rays_end_at_their_keypoints_and_rejected_ones_are_crossed(exact):
    lines = sketch.rays(Inspection(exact), exact.tracks[0].time[4] + 0.01, "residual")
    assert len(lines.ends) == 2 * 21 + 3
    near, past = lines.ends[21:42].swapaxes(0, 1)
    at = near + (past - near) * sketch.NEAR_M / (sketch.NEAR_M + sketch.PAST_M)
    assert np.delete(at - exact.tracks[0].points[4, KEYPOINT_POINTS], WRIST, 0) == approx(0, abs=1e-4)
    assert np.flatnonzero(np.isclose(lines.colors[:21, 0, :3], REJECTED).all(1)).tolist() == [WRIST]
    assert not len(sketch.rays(Inspection(exact), 9.0, "camera").ends)


def test_the_picture_lines_up_with_fisheye_footage(exact, tmp_path):
    """The footage marks an elbow where OpenCV's own fisheye model puts it."""
    camera, elbow = exact.views[0].camera, exact.tracks[0].points[0, 19]
    K = np.array([[200.0, 0, 321], [0, 200, 237], [0, 0, 1]])
    in_camera = ((elbow - camera.T_rig_cam[:3, 3]) @ camera.T_rig_cam[:3, :3])[None, None]
    pixel = cv2.fisheye.projectPoints(in_camera, np.zeros(3), np.zeros(3), K, np.array(FISHEYE.distortion))[0]
    x, y = pixel.round().astype(int).ravel()
    frame = np.zeros((480, 640, 3), np.uint8)
    frame[y, x] = 255
    cv2.imwrite(str(tmp_path / "0.png"), frame)
    bare = replace(exact, views=(View(replace(camera, video=tmp_path)),), owners=())
    footage = Overlay(replace(bare, tracks=())).picture(0, 0.0, (1920, 1440))
    assert np.unravel_index(footage[100:, :, 0].argmax(), (1340, 1920)) == (3 * y + 1 - 100, 3 * x + 1)
    assert x > 500
    body = Overlay(bare).picture(0, 0.0, (1920, 1440))
    assert body[3 * y + 1, 3 * x + 1] / 255 == approx(display_color(0), abs=0.1)


def test_missing_footage_is_reported_and_the_rest_is_drawn(exact, tmp_path):
    view = exact.views[0]
    lost = replace(view, camera=replace(view.camera, video=tmp_path / "gone.mp4"))
    overlay = Overlay(replace(exact, views=(lost,)))
    assert (overlay.picture(0, 0.0, (640, 480))[50:] == Overlay(exact).picture(0, 0.0, (640, 480))[50:]).all()
    assert "gone.mp4" in overlay.problems[0]


def test_a_camera_on_its_side_is_shown_upright(exact):
    camera = exact.views[0].camera
    for sign in (1, -1):
        roll = rigid(np.array([[0.0, -sign, 0], [sign, 0, 0], [0, 0, 1]]), np.zeros(3))
        lens = replace(FISHEYE, size=(480, 640), center=(239.5, 319.5))
        rolled = replace(camera, lens=lens, T_rig_cam=camera.T_rig_cam @ roll)
        level = replace(camera, lens=replace(FISHEYE, center=(319.5, 239.5)))
        a, b = (
            Overlay(replace(exact, views=(View(c),), owners=())).picture(0, 0, (640, 480))
            for c in (rolled, level)
        )
        assert np.abs(a.astype(int) - b).mean() < 1


def test_ghost_trails_and_error_colours(exact):
    truth = replace(Positions.of(moved(exact, (0.06, 0, 0))), joints=None)
    inspection = Inspection(exact, compare(Positions.of(exact), truth))
    assert sketch.error_colors(inspection, 0.2)[0] == approx(np.tile(heat(np.array(0.06 / HEAT_M)), (24, 1)))
    assert sketch.ghost(inspection, 0.2).ends[0] == approx(truth.keypoints[6, [5, 7]])
    assert sketch.error_colors(inspection, 5.0) == {}
    assert len(sketch.trails(inspection, 0.2, 0.11).ends) == 6 * 3


def test_a_strip_keeps_a_spike_when_zoomed_out_and_shows_gaps():
    time, level = np.delete(np.arange(1000) / 10, slice(500, 800)), np.zeros(700)
    level[123] = 1
    image = Lane("error", time, 0.1, level, keeps_peaks=True).image(np.arange(0.0, 101, 10), 4)
    assert np.flatnonzero(image[-1, :, 3]).tolist() == [1]
    seen = Lane("camera", time, 0.1, np.ones(700), (1, 1, 1)).image(np.arange(1.0, 102, 10), 1)
    assert np.flatnonzero(seen[0, :, 3] == 0).tolist() == [5, 6]


def test_a_persons_lanes():
    lanes = lanes_of(Inspection(observed_take(seconds=1)), [(1, 0.2, 0.3)])
    labels = ["cam1", "cam2", "cam3", "cam4", "left foot", "right foot", "flags", "residual"]
    assert [lane.label for lane in lanes[1]] == labels
    assert [np.flatnonzero(lanes[who][-2].level).tolist() for who in (0, 1)] == [[], [6, 7, 8, 9]]
