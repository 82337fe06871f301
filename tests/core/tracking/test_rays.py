from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lamp_mocap.core.body.skeleton import KEYPOINT_POINTS
from lamp_mocap.core.capture import Detections, View
from lamp_mocap.core.simulation.detector import DetectorFaults
from lamp_mocap.core.simulation.rigs import load_rig, preset
from lamp_mocap.core.tracking.associate import associate
from lamp_mocap.core.tracking.rays import lift, on_frames
from support.captures import film
from support.takes import walking_take


def exact_view(camera, time, points):
    pixels = camera.project(time, points)
    seen = camera.lens.contains(pixels)[..., None]
    return View(camera, Detections(time, np.where(seen, np.dstack([pixels, seen]), 0).astype("f4")))


def test_rays_of_a_moving_fisheye_pass_through_their_points():
    (track,) = walking_take().tracks
    points = track.points[:, KEYPOINT_POINTS]
    rays, rows = lift([exact_view(load_rig("aria-gen2")[0], track.time, points)], 0.0)
    assert len(rays) > 30
    assert_allclose(rays.moments(points[rows]), 0, atol=1e-4)
    beside = rays.misses(points[rows] + np.array([0, 0, 0.1]))[rays.scores > 0]
    assert 0.08 < beside.mean() <= 0.1


@pytest.mark.parametrize("rate", [10, 24, 59.94, 120])
def test_rays_are_moved_to_the_instant_of_their_frame(rate):
    start = walking_take().tracks[0].points[0, KEYPOINT_POINTS]

    def running(time):
        return start + np.outer(time, (2, 0, 0))[:, None]

    time = np.arange(0.011, 0.5, 1 / rate)
    rays = on_frames(lift([exact_view(preset("studio")[0], time, running(time))], 0.0)[0])[1:-1]
    assert len(set(rays.frame)) == len(rays)
    assert rays.misses(running(rays.time))[rays.scores > 0].max() < 0.004  # unmoved, up to 33 mm


@pytest.mark.parametrize("rig", ["studio", "aria-gen2"])
def test_association_mixes_nobody_and_keeps_no_false_detection(rig):
    faults = replace(DetectorFaults(), false_share=0.03)
    capture, owners = film(walking_take(5, 6).tracks, load_rig(rig), faults=faults)
    rays, rows = lift(capture.views, 0.0)
    person, true = associate(rays), np.concatenate(owners)[rows]
    assert (true < 0).sum() > 5
    assert (person[true >= 0] >= 0).mean() > 0.99
    for number in range(person.max() + 1):
        if len(own := true[person == number]):
            assert np.bincount(own + 1).argmax() > 0
            assert np.bincount(own + 1).max() >= 0.99 * len(own)
