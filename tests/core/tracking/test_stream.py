import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lamp_mocap.core.errors import InputError
from lamp_mocap.core.simulation.rigs import preset
from lamp_mocap.core.take import Track
from lamp_mocap.core.tracking.pipeline import track
from lamp_mocap.core.tracking.settings import TrackSettings
from lamp_mocap.core.tracking.solver import parallax
from lamp_mocap.core.tracking.stream import StreamingTracker
from support.captures import error_m, film, nearest, only
from support.takes import walking_take

HALF_SECOND = TrackSettings(lookahead_s=0.5)


@pytest.fixture(scope="module")
def scene():
    true = walking_take(2, 3).tracks
    capture = film(true)[0]
    return true, capture, track(capture, HALF_SECOND)


def play(tracker, capture, start_s=0.0):
    """Push each image as a live rig would; yield its time and what came out."""
    for time in np.unique(np.concatenate([view.detections.time for view in capture.views])):
        for view in capture.views:
            seen = view.detections[view.detections.time == time]
            yield time, tracker.push(view.camera, replace(seen, time=seen.time + start_s))


def test_causal_tracking_is_close_to_the_truth(scene):
    true, _, take = scene
    assert len(take.tracks) == 2
    for person in true:
        assert len(nearest(take, person)) >= len(person) - 1
        assert error_m(nearest(take, person), person) < 0.03


@pytest.mark.parametrize(("lookahead_s", "cut_s"), [(0.5, 1.71), (0.1, 0.9)])
def test_cutting_a_capture_short_changes_nothing_older_than_the_lookahead(scene, lookahead_s, cut_s):
    settings = TrackSettings(lookahead_s=lookahead_s)
    takes = (
        track(only(scene[1], lambda time, end=end: time <= end), settings) for end in (cut_s, cut_s + 0.4)
    )
    for short, long in zip(*(take.tracks for take in takes), strict=True):
        short, long = (found[found.time <= cut_s - lookahead_s] for found in (short, long))
        assert len(short) > 10
        assert_array_equal(short.points, long.points)


def test_pushing_images_gives_the_same_motion_on_time(scene):
    _, capture, take = scene
    tracker, parts = StreamingTracker(HALF_SECOND), []
    for now, final in play(tracker, capture):
        assert all(now - part.time[0] <= 0.5 + 1.01 / 30 for part in final)
        parts += final
    parts += tracker.finish()
    for whole in take.tracks:
        joined = Track.join([part for part in parts if part.person == whole.person])
        assert_allclose(joined.points, whole.points, atol=1e-4)


def test_the_stream_holds_no_more_after_a_long_time_than_after_a_short_one(scene):
    tracker, sizes = StreamingTracker(TrackSettings(lookahead_s=1.5)), []
    for visit in range(4):
        list(play(tracker, only(scene[1], lambda time: time < 2), start_s=100.0 * visit))
        state = {name: value for name, value in vars(tracker._stream).items() if name != "passes"}
        sizes.append(len(pickle.dumps(state)))
    assert sizes[3] < 1.05 * sizes[1]


def test_a_lookahead_beyond_the_window_is_refused():
    with pytest.raises(InputError, match="0 to 3 seconds"):
        StreamingTracker(TrackSettings(lookahead_s=10))


def test_a_young_stream_gives_more_weight_to_its_one_guess_of_the_floor(monkeypatch):
    one_view = film(walking_take(1, 1.5).tracks, preset("studio")[:1])[0]

    def floor_error_m():
        tracker = StreamingTracker(TrackSettings(lookahead_s=1.0))
        list(play(tracker, one_view))
        return tracker._stream.floor.error_m

    young = floor_error_m()
    monkeypatch.setattr(parallax, "SHARING", parallax.MAX_SHARING)
    assert young < 0.7 * floor_error_m()
