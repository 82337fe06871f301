from dataclasses import replace

import numpy as np
import pytest

from lamp_mocap.core.quality.floor import estimate_floor
from support.takes import moved, walking_take


def test_a_moment_under_the_floor_does_not_lower_it():
    (track,) = moved(walking_take(seconds=8), (0, 0, -1.3)).tracks
    sunk = track.pelvis - np.outer(track.time < 0.5, (0, 0, 0.15))
    assert estimate_floor([replace(track, pelvis=sunk)]) == pytest.approx(-1.3, abs=0.002)


def test_the_floor_is_the_lower_level_even_if_more_people_are_on_a_stage():
    below, *above = walking_take(people=3, seconds=4).tracks
    on_stage = [replace(track, pelvis=track.pelvis + np.array([0, 0, 0.4])) for track in above]
    assert estimate_floor([below, *on_stage]) == pytest.approx(0, abs=0.002)
