from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamp_mocap.core.arrays import unit
from lamp_mocap.core.quality.contacts import estimate_contacts
from lamp_mocap.core.quality.flags import find_flags
from lamp_mocap.core.quality.ground import Plane
from lamp_mocap.core.quality.settings import Thresholds
from support.faults import KINDS, hits, moved, swell, take_of, walker, with_faults


def unjudged(track):
    return replace(track, contacts=None)


@pytest.mark.parametrize("rate", [24, 30, 60])
@pytest.mark.parametrize("prepare", [replace, unjudged])
def test_clean_motion_gets_no_flag(rate, prepare):
    assert find_flags(take_of(prepare(walker(20, seed=2, rate=rate)))) == []


@pytest.mark.parametrize("prepare", [replace, unjudged])
def test_planted_faults_are_found_and_nothing_else(prepare):
    track, planted = with_faults(prepare(walker(120, seed=11)), np.random.default_rng(11))
    true, found = hits(find_flags(take_of(track)), planted)
    assert {kind for kind, *_ in planted} == set(KINDS)
    assert true.mean() >= 0.95 and found.mean() >= 0.95


def test_estimated_contacts_match_the_exact_ones():
    track = walker(30)
    guessed, exact = estimate_contacts(track, 0.0) > 0.5, track.contacts > 0.5
    assert (guessed & exact).sum() / (guessed | exact).sum() > 0.95


@pytest.mark.parametrize("rate", [15, 30, 120])
def test_peaks_are_in_metres_and_seconds_at_any_rate(rate):
    track = walker(6, rate=rate)
    sunk = find_flags(take_of(moved(track, np.outer(swell(track.time, 2, 4), (0, 0, -0.03)))))
    assert {flag.kind for flag in sunk} == {"penetration"}
    assert max(flag.peak for flag in sunk) == pytest.approx(0.03, abs=1e-3)
    slid = find_flags(take_of(moved(track, np.outer(track.time, (0.12, 0.16, 0)))))
    assert [flag.peak for flag in slid] == pytest.approx([0.2] * len(slid), abs=0.01)


def test_a_fast_slide_is_found_without_contacts():
    track = unjudged(walker(6))
    flags = find_flags(take_of(moved(track, np.outer(track.time, (1.2, 0, 0)))))
    assert sum(flag.end - flag.start for flag in flags if flag.kind == "sliding") > 4


def test_small_faults_are_slight_and_thresholds_can_hide_them():
    take = take_of(walker(4), floor=0.005)
    flags = find_flags(take)
    assert flags and all(flag.slight for flag in flags)
    assert find_flags(take, Thresholds(penetration_m=0.006)) == []


def test_a_joint_under_the_floor_is_named():
    flags = find_flags(take_of(walker(2), floor=0.7))
    assert any(flag.kind == "penetration" and flag.part.endswith("knee") for flag in flags)


def test_a_tilted_floor_is_judged_along_its_normal():
    track = walker(4)
    ground = Plane(np.zeros(3), unit(np.array([0.02, 0, 1])))
    track = moved(track, (5 - track.pelvis[:, 0].mean(), 0, 0))
    assert not find_flags(take_of(track))
    assert not any(flag.kind == "penetration" for flag in find_flags(take_of(track), ground=ground))
    assert any(f.kind == "penetration" for f in find_flags(take_of(moved(track, (-10, 0, 0))), ground=ground))


def test_root_jumps_and_close_passes():
    track = walker(4)
    jumped = moved(track, np.outer(track.time >= 2, (1.5, 0, 0)))
    [flag] = find_flags(take_of(jumped))
    assert (flag.kind, flag.end, flag.peak) == ("root_jump", 2.0, pytest.approx(1.5, abs=0.06))
    passing = replace(moved(track, np.outer(track.time - 2, (1, 0, 0))), person=5)
    [flag] = [flag for flag in find_flags(take_of(track, passing)) if flag.kind == "close_pass"]
    assert (flag.part, flag.peak_time) == ("person 5", 2.0)


def test_a_gap_is_no_slide_and_no_jump():
    track = walker(8)
    assert find_flags(take_of(track[(track.time < 3) | (track.time > 5)])) == []


@given(st.integers(1, 30), st.booleans())
def test_tracks_of_a_few_frames(frames, judged):
    track = walker(1)[:frames]
    flags = find_flags(take_of(track if judged else unjudged(track), floor=0.05))
    assert any(flag.kind == "penetration" for flag in flags)


def test_far_away_and_on_a_unix_clock():
    track = walker(6)
    far = replace(moved(track, (4e5, -3e6, 120)), time=track.time + 1.8e9)
    assert find_flags(take_of(far, floor=120)) == []
