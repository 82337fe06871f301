from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamp_mocap.core.arrays import norm
from lamp_mocap.core.body.skeleton import DEFAULT_REST, sole_level
from lamp_mocap.core.body.soles import posed_soles
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.motions import read_motion
from lamp_mocap.core.quality.cleanup import Scope, clean_take
from lamp_mocap.core.quality.flags import find_flags
from lamp_mocap.core.quality.settings import Thresholds
from lamp_mocap.core.take import Track
from support import shared
from support.faults import knee_snap_degrees, moved, planted_speed, swell, take_of, walker, with_faults
from support.takes import walking_take


def cleaned(track, **scope):
    return clean_take(take_of(track), scope=Scope(**scope)).tracks[0]


def lowest_sole(track):
    return posed_soles(track.rest_points, track.turns(), track.joints)[..., 2].min()


def changed(before, after):
    return (before.pose_rotvecs != after.pose_rotvecs).any((1, 2)) | (before.pelvis != after.pelvis).any(1)


def assert_clean(before, after, floor=0.0):
    assert lowest_sole(after) > floor - 0.002
    assert planted_speed(after.time, after.joints, after.contacts) < 0.01
    assert knee_snap_degrees(after.joints) < knee_snap_degrees(before.joints) + 3


def posed(seconds, pelvis_height, lean=0.0, **bends):
    """Someone who keeps still: upright or leaning back, with joints bent about X."""
    count, poses = round(30 * seconds), np.zeros((24, 3))
    poses[0, 0] = np.pi / 2 - lean
    for name, angle in bends.items():
        poses[{"hips": [1, 2], "knees": [4, 5]}[name], 0] = angle
    pelvis = np.tile((0.0, 0.0, pelvis_height), (count, 1))
    return Track(0, DEFAULT_REST, np.arange(count) / 30, np.tile(poses, (count, 1, 1)), pelvis)


STANDING_M = -sole_level(DEFAULT_REST)


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([24, 30, 60]), st.booleans())
def test_every_planted_fault_is_fixed(seed, rate, judged):
    track = walker(18, seed, rate)
    faulty, _ = with_faults(track if judged else replace(track, contacts=None), np.random.default_rng(seed))
    after = cleaned(faulty)
    assert find_flags(take_of(after)) == []
    assert_clean(faulty, after)


def test_clean_motion_is_returned_exactly():
    track = walker()
    assert not changed(track, cleaned(track)).any()


@pytest.mark.parametrize("kind", ["penetration", "floating", "pop", "jitter"])
def test_frames_away_from_flags_are_unchanged_and_the_rest_come_nearer_the_truth(kind):
    truth = walker(20, seed=3)
    faulty, planted = with_faults(truth, np.random.default_rng(3), [kind], every_s=5)
    after = cleaned(faulty)
    away = np.all([(truth.time < start - 0.6) | (truth.time > end + 0.6) for _, start, end in planted], 0)
    assert not changed(faulty, after)[away].any()
    errors = [norm(each.joints - truth.joints).mean() for each in (faulty, after)]
    assert errors[1] < 0.75 * errors[0]


def test_a_slide_that_comes_back_leaves_the_rest_of_the_stance_alone():
    still = posed(6, STANDING_M)
    faulty = moved(still, np.outer(swell(still.time, 2.5, 3.5, 0.5), (0.06, 0, 0)))
    after = cleaned(faulty)
    assert np.allclose(after.joints[:, [7, 8]], still.joints[:, [7, 8]], atol=2e-4)
    assert not changed(faulty, after)[abs(still.time - 3) > 1.1].any()


def test_one_flag_a_range_a_kind_or_a_person():
    track = walker(12)
    faulty = moved(track, np.outer(swell(track.time, 1, 2) + swell(track.time, 8, 9), (0, 0, -0.04)))
    first = find_flags(take_of(faulty))[0]
    for scope in ({"flag": first}, {"start": 0.5, "end": 3}):
        after = cleaned(faulty, **scope)
        assert first not in find_flags(take_of(after))
        assert not changed(faulty, after)[track.time > 4].any()
    for scope in ({"kinds": ["sliding"]}, {"person": 9}):
        assert not changed(faulty, cleaned(faulty, **scope)).any()


def test_contacts_decide_what_is_held():
    track = walker(6)
    drifting = moved(track, np.outer(track.time, (0.1, 0, 0)))
    assert not changed(drifting, cleaned(replace(drifting, contacts=np.zeros((len(track), 4))))).any()
    assert changed(drifting, cleaned(drifting)).mean() > 0.9


def test_a_slow_rise_is_floating_and_a_long_one_is_a_slope():
    track = walker(12)
    drifting = moved(track, np.outer(swell(track.time, 0, 12, 6), (0, 0, 0.15)))
    assert abs(cleaned(drifting).pelvis - track.pelvis).max() < 0.03
    climbing = moved(track, np.outer(track.time, (0, 0, 0.04)))
    assert abs(cleaned(climbing).pelvis - climbing.pelvis)[track.time > 4].max() < 0.05


def jump():
    still = posed(3, STANDING_M)
    return moved(still, np.outer((0.3 - 4.9 * (still.time - 1.5) ** 2).clip(min=0), (0, 0, 1)))


@pytest.mark.parametrize(
    "track",
    [
        pytest.param(moved(walker(6), (0, 0, 0.1)), id="beam"),
        pytest.param(replace(moved(walker(6), (0, 0, 0.18)), contacts=None), id="stair"),
        pytest.param(posed(3, 0.55, hips=-np.pi / 2, knees=np.pi / 2), id="chair with feet off the floor"),
        pytest.param(posed(3, 0.12, lean=np.pi / 2), id="lying"),
        pytest.param(jump(), id="jump"),
    ],
)
def test_nobody_is_pulled_to_the_floor(track):
    assert not any(flag.kind == "floating" for flag in find_flags(take_of(track)))
    after = cleaned(moved(track, np.outer(track.time, (0.03, 0, 0))))
    assert (after.joints - track.joints)[..., 2].min() > -0.012


@pytest.mark.parametrize(
    "track",
    [posed(2, -0.02, lean=np.pi / 2), posed(2, 0.45, knees=1.7), posed(2, 0.05, lean=np.pi / 2, hips=-0.5)],
    ids=["lying", "kneeling", "legs up"],
)
def test_a_body_in_the_floor_is_lifted_out(track):
    assert track.joints[..., 2].min() < -0.02 or lowest_sole(track) > 0
    after = clean_take(take_of(track), Thresholds(deepest_m=0.5)).tracks[0]
    assert min(after.joints[..., 2].min(), lowest_sole(after)) > -0.002


def test_a_hand_in_the_floor_bends_the_arm_and_leaves_the_body():
    lying = posed(2, 0.1, lean=np.pi / 2)
    lying.pose_rotvecs[:, 16, 1] = 0.3
    after = cleaned(lying)
    assert lying.joints[:, 22, 2].max() < -0.05 and after.joints[..., 2].min() > -0.002
    assert np.array_equal(after.pelvis, lying.pelvis)


def test_a_long_drift_is_given_steps():
    still = posed(20, STANDING_M - 0.001)
    faulty = moved(still, np.outer(still.time, (0.05, 0, 0)))
    after = cleaned(faulty)
    assert find_flags(take_of(after)) == []
    assert norm(after.joints - faulty.joints).max() < 0.26 and (after.contacts.max(1) == 1).all()


def test_skating_is_left_flagged_and_not_torn():
    still = posed(3, STANDING_M)
    skater = moved(still, np.outer(still.time, (0, 1.5, 0)))
    after = cleaned(skater)
    assert np.allclose(after.joints, skater.joints)
    assert {flag.kind for flag in find_flags(take_of(after))} == {"sliding"}


def test_walking_in_place_is_no_slide_but_is_lifted():
    track = walker(8)
    track = replace(track, pelvis=track.pelvis * (0, 0, 1) - (0, 0, 0.02), contacts=None)
    assert {flag.kind for flag in find_flags(take_of(track))} == {"penetration"}
    after = cleaned(track)
    assert lowest_sole(after) > -0.002
    assert np.allclose(after.joints[:, [7, 8], :2], track.joints[:, [7, 8], :2], atol=0.005)


@given(st.integers(1, 25))
def test_tracks_of_a_few_frames(frames):
    assert lowest_sole(cleaned(moved(walker(1)[:frames], (0, 0, -0.03)))) > -0.002


def test_real_monocular_motion():
    take = read_motion(shared("data/motion/gvhmr_tennis/hmr4d_results.pt"))
    after = clean_take(take)
    assert_clean(take.tracks[0], after.tracks[0], take.floor_height)
    assert len(find_flags(take)) > 10 and find_flags(after) == []


def test_clean_up_stops_and_blames_a_floor_that_is_far_too_high():
    take = walking_take(seconds=3)
    with pytest.raises(InputError, match=r"30 cm under the floor.*likely too high"):
        clean_take(replace(take, floor_height=0.3))
    lifted = clean_take(replace(take, floor_height=0.3), Thresholds(deepest_m=1.0))
    assert lifted.tracks[0].joints[..., 2].min() > 0.3


def test_a_body_that_lies_on_the_floor_does_not_sink_with_a_floating_foot():
    lying = posed(2, 0.1, lean=-np.pi / 2)
    lying = replace(lying, contacts=np.ones((len(lying), 4)))
    after = cleaned(lying)
    assert abs(after.joints - lying.joints)[:, 7].max() > 0.01
    assert abs(after.pelvis - lying.pelvis)[:, 2].max() < 0.005
