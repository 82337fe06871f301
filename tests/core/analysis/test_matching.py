from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from lamp_mocap.core.analysis.matching import compare
from lamp_mocap.core.analysis.positions import Positions
from lamp_mocap.core.body.skeleton import DEFAULT_REST
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.simulation.procedural import perform
from lamp_mocap.core.take import Take
from support.motion_points import along_x, positions, standing


@pytest.fixture(scope="module")
def walkers():
    """A noisy result at 30 Hz, and its truth at 50 Hz."""
    rng = np.random.default_rng(1)
    tracks = perform([DEFAULT_REST] * 2, np.arange(1200) / 150, rng)
    result, truth = (Positions.of(Take("walk", tuple(t[::n] for t in tracks), 0.0)) for n in (5, 3))
    return replace(result, joints=result.joints + rng.normal(0, 0.01, result.joints.shape)), truth


def test_people_are_matched_one_to_one_by_place():
    # Both people are nearest to the first track, so one of them has to take the second.
    truth = positions(standing(3), standing(3) + along_x(0.3))
    comparison = compare(positions(standing(3) + along_x(0.8), standing(3) + along_x(0.1)), truth)
    assert comparison.track.tolist() == [1, 1, 1, 0, 0, 0]


def test_the_result_is_interpolated_but_not_across_a_gap():
    found = standing(21) + along_x(np.arange(21) / 10)
    found[10:15] = np.nan
    comparison = compare(positions(found, fps=10), positions(standing(61) + along_x(np.arange(61) / 30)))
    assert np.flatnonzero(~comparison.matched).tolist() == list(range(28, 45))
    assert np.nanmax(comparison.errors_m) < 1e-9


@pytest.mark.parametrize("offset", [0, 0.07, -0.437, 3.21])
def test_clocks_are_aligned(walkers, offset):
    result, truth = walkers
    assert compare(result, truth.shifted(-offset), offset_s="auto").offset_s == approx(offset, abs=0.004)


def test_lag_counts_as_error_unless_a_shift_is_asked_for(walkers):
    result, truth = walkers
    comparison = compare(result, truth.shifted(-0.1))
    assert (comparison.offset_s, comparison.better_offset_s) == (0, approx(0.1, abs=0.004))


def test_a_stated_offset_is_kept(walkers):
    result, truth = walkers
    assert compare(result, truth.shifted(0.2), offset_s=0).offset_s == 0


def test_being_ahead_is_not_being_early():
    true = standing(90) + along_x(np.arange(90) / 30)
    assert compare(positions(true + along_x(0.2)), positions(true), offset_s="auto").offset_s == 0


def test_no_shared_time_is_refused_with_the_offset_that_would_fit(walkers):
    result, truth = walkers
    with pytest.raises(InputError, match=r"shares no time.*--offset=-(1700000000\.00|1699999999\.99)"):
        compare(result, truth.shifted(1.7e9))
    assert compare(result, truth.shifted(1.7e9), offset_s=-1.7e9).matched.mean() > 0.99


def test_no_shared_person_is_refused(walkers):
    result, truth = walkers
    elsewhere = replace(truth, joints=truth.joints + along_x(50.0))
    with pytest.raises(InputError, match=r"shares no person.*50\.0 m apart"):
        compare(result, elsewhere)
    assert compare(result, elsewhere, within_m=100).matched.mean() > 0.99


def test_points_that_only_one_has_are_refused(walkers):
    result, truth = walkers
    with pytest.raises(InputError, match="same kind of points"):
        compare(replace(result, joints=None), replace(truth, keypoints=None))
