"""Following and searching, with a stand-in detector that reads drawn figures exactly."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import cv2
import numpy as np
import pytest

from lamp_mocap.core.arrays import unit
from lamp_mocap.core.body.skeleton import KEYPOINT_NAMES
from lamp_mocap.core.capture import Camera
from lamp_mocap.core.detection import follow
from lamp_mocap.core.detection.camera_run import CameraRun
from lamp_mocap.core.detection.detector import Detector, Finder, PoseEstimate, Proposal
from lamp_mocap.core.detection.sightings import Sighting, distinct
from lamp_mocap.core.footage import Footage
from lamp_mocap.core.geometry.lens import Lens

LENS = Lens("pinhole", (480, 240), (2000, 2000), (239.5, 119.5))
# A standing person's left side, in half heights from the hips.
LEFT = {
    **{"nose": (0, -0.85), "eye": (0.03, -0.9), "ear": (0.08, -0.87), "shoulder": (0.2, -0.6)},
    **{"elbow": (0.3, -0.3), "wrist": (0.3, 0), "hip": (0.1, 0), "knee": (0.12, 0.45), "ankle": (0.12, 0.9)},
    **{"heel": (0.12, 0.95), "big_toe": (0.18, 1)},
}
FIGURE = np.array(
    [
        np.multiply(LEFT[name.removeprefix("left_").removeprefix("right_")], (1 - 2 * ("right" in name), 1))
        for name in KEYPOINT_NAMES
    ]
)
HALF_PX, HIP = 40, KEYPOINT_NAMES.index("left_hip")
RED, YELLOW = (250, 0, 0), (250, 250, 0)


class Drawn(Footage):
    """`people(time)` lists the x, y and colour of upright bars. The finder sees only yellow ones."""

    def __init__(self, people, seconds, rate=30):
        super().__init__(Camera("drawn", LENS, np.eye(4)), Path(__file__))
        self.people, self._times = people, np.arange(round(seconds * rate)) / rate

    @property
    def times(self):
        return self._times

    def frame(self, index):
        image = np.zeros((*LENS.size[::-1], 3), np.uint8)
        for x, y, color in self.people(self.times[index]):
            corners = np.round([(x - 10, y - HALF_PX), (x + 10, y + HALF_PX)]).astype(int).tolist()
            cv2.rectangle(image, *corners, color, -1)
        return image


def bars(channel):
    """The centre and the half height of each that is whole, as places."""
    _, _, stats, centers = cv2.connectedComponentsWithStats((channel > 125).astype(np.uint8))
    return [
        ((center + 0.5) / len(channel) * 2 - 1, height / len(channel))
        for (_, top, width, height, _), center in zip(stats[1:], centers[1:], strict=True)
        if top > 0 and top + height < len(channel) and height > 3 * width
    ]


def framing(center, half):
    return center + np.array([(0, 0), (0, -1.25 * half)])


class Bars(Detector, Finder):
    pose_px, search_cost, side_px, halvings = 96, 0.33, 160, 0

    def __init__(self):
        self.finders, self.looks = (self,), 0

    def __call__(self, image):
        return [Proposal(framing(*bar), 0.5) for bar in bars(image[..., 1])]

    def pose(self, image):
        self.looks += 1
        center, half = min(bars(image[..., 0]), key=lambda bar: np.hypot(*bar[0]), default=(np.zeros(2), 0))
        keypoints = np.column_stack([center + half * FIGURE, np.ones(len(FIGURE))])
        return PoseEstimate(keypoints, 0.9 * (half > 0), framing(center, half))


def detect(footage, cache, detector=None, stop=None, workers=2):
    run = CameraRun(footage, np.array([0, -1.0, 0]), [], cache)
    with ThreadPoolExecutor(workers) as pool:
        run.run(detector or Bars(), pool, stop or Event())
    return run.detections()


def hips_x(found):
    return found.keypoints[:, HIP : HIP + 2, 0].mean(1)


def late_face(time):
    """One is always in view. The other walks in at 0.5 s, and can be found only from 2 s on."""
    return [(60, 120, YELLOW), *[(200 + 80 * time, 110, YELLOW if time > 2 else RED)] * (time >= 0.5).item()]


def test_someone_who_is_found_late_is_followed_back_to_where_they_came_in(tmp_path):
    found = detect(Drawn(late_face, 3), tmp_path)
    walker = found[hips_x(found) > 100]
    assert len(found) - len(walker) == 90
    np.testing.assert_allclose(walker.time, np.arange(15, 90) / 30)
    np.testing.assert_allclose(hips_x(walker), 200 + 80 * walker.time, atol=1.5)


@pytest.mark.parametrize(("hertz", "most_looks"), [(0.5, 40), (4, 120), (6, 120)])
def test_slow_motion_is_interpolated_and_fast_motion_is_looked_at(tmp_path, hertz, most_looks):
    def x(time):
        return 240 + 5 * np.sin(2 * np.pi * hertz * time)

    found = detect(Drawn(lambda time: [(x(time), 120, YELLOW)], 3), tmp_path, detector := Bars())
    assert len(found) == 90 and detector.looks <= most_looks
    assert abs(hips_x(found) - x(found.time)).mean() < 0.7


def test_two_who_cross_come_out_as_two_and_never_share_a_body(tmp_path):
    found = detect(Drawn(lambda t: [(140 + 70 * t, 120, YELLOW), (340 - 70 * t, 120, YELLOW)], 3), tmp_path)
    times, first, counts = np.unique(found.time, return_index=True, return_counts=True)
    assert counts.max() == 2 and (counts[abs(times - 10 / 7) > 0.35] == 2).all()
    assert abs(np.diff(hips_x(found)))[first[counts == 2]].min() > 10


def test_something_that_looks_like_a_person_for_an_instant_is_nobody(tmp_path):
    assert not len(detect(Drawn(lambda time: [(240, 120, YELLOW)] * (time < 0.05).item(), 1), tmp_path))


@pytest.mark.parametrize("last_step", [1, 24, 36])
def test_a_cancelled_run_goes_on_to_the_same_result_on_any_number_of_cores(tmp_path, monkeypatch, last_step):
    footage, stop, steps, step = Drawn(late_face, 3), Event(), [], follow.Follower.step
    whole = detect(footage, tmp_path / "whole", workers=1)

    def counted(self, key, direction, *more, **named):
        steps.append((key, direction))
        if len(steps) == last_step:
            stop.set()
        return step(self, key, direction, *more, **named)

    monkeypatch.setattr(follow.Follower, "step", counted)
    assert len(detect(footage, tmp_path, stop=stop)) < len(whole)
    for _ in range(2):
        np.testing.assert_array_equal(detect(footage, tmp_path, workers=4).keypoints, whole.keypoints)
    assert len(steps) == len(set(steps)) > last_step


def test_a_damaged_cache_and_that_of_other_footage_are_not_used(tmp_path):
    whole = detect(Drawn(late_face, 0.4), tmp_path)
    next((tmp_path / "detections").iterdir()).write_bytes(b"damaged")
    np.testing.assert_array_equal(detect(Drawn(late_face, 0.4), tmp_path).keypoints, whole.keypoints)
    assert len(detect(Drawn(late_face, 0.3), tmp_path)) == 9


def figure(x=0.0, scale=1.0, presence=0.8):
    def rays(places):
        return unit(np.column_stack([0.1 * (places * scale + (x, 0)), np.ones(len(places))]))

    return Sighting(rays(FIGURE), np.ones(len(FIGURE)), rays(np.array([(0, 0), (0, -1.25)])), presence)


def test_nobody_is_inside_another_whether_upside_down_or_smaller_but_a_neighbour_stays():
    person = figure()
    for ghost in (figure(scale=-1), figure(scale=-0.6), figure(x=0.03)):
        assert list(map(id, distinct([person, ghost]))) == [id(person)]
    assert list(map(id, distinct([figure(scale=-0.6), person]))) == [id(person)]
    assert len(distinct([person, figure(x=0.5), figure(x=-0.6, scale=0.5)])) == 3
