from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from lamp_mocap.core.arrays import norm
from lamp_mocap.core.body.skeleton import CONTACT_JOINTS, DEFAULT_REST
from lamp_mocap.core.body.soles import posed_soles
from lamp_mocap.core.simulation.procedural import perform, random_rests
from lamp_mocap.core.simulation.routes import Stage

seeds = st.integers(0, 10**6)


def people(seed, count, seconds, fps=30, size=1.0, **options):
    rng = np.random.default_rng(seed)
    return perform(random_rests(count, rng) * size, np.arange(int(seconds * fps)) / fps, rng, **options)


@settings(max_examples=12)
@given(seeds, st.sampled_from([10, 29.97, 120]), st.floats(0.6, 1.2))
def test_soles_stay_above_the_floor_and_are_still_in_contact(seed, fps, size):
    for track in people(seed, 2, 10, fps, size):
        soles = posed_soles(track.rest_points, track.turns(), track.joints)
        held = (track.contacts[1:] * track.contacts[:-1]) > 0
        moved = norm(np.diff(soles, axis=0))
        assert soles[..., 2].min() > -1e-9
        assert norm(np.diff(track.joints[:, CONTACT_JOINTS], axis=0))[held].max() < 1e-9
        assert moved[held[:, :2]].max() < 1e-9  # the whole sole
        assert soles[..., -1, 2][track.contacts[:, 2:] > 0].max() < 1e-9  # the toes
        assert soles[..., 2].min((1, 2)).max() < 1e-9  # one foot is always down


@settings(max_examples=8)
@given(seeds, st.integers(2, 8))
def test_people_keep_clear_of_each_other_and_of_obstacles(seed, count):
    obstacles = np.array([[0.5, 0.0, 0.4], [-1.5, 1.0, 0.2]])
    tracks = people(seed, count, 20, 10, stage=Stage(obstacles=obstacles), onlookers=1)
    for a, b in combinations(tracks, 2):
        assert norm(a.joints[:, :, None] - b.joints[:, None]).min() > 0.15
    for track in tracks:
        assert (norm(track.pelvis[:, None, :2] - obstacles[:, :2]) - obstacles[:, 2]).min() > 0.35


def test_everyone_walks_stands_turns_and_gestures_without_a_jolt():
    for track in people(1, 3, 60):
        speed = norm(np.diff(track.pelvis[:, :2], axis=0)) * 30
        facing = track.turns()[:, 0, :, 2]
        assert 0.2 < (speed > 0.4).mean() < 0.7
        assert (speed < 0.1).mean() > 0.25
        assert np.ptp(np.unwrap(np.arctan2(facing[:, 1], facing[:, 0]))) > np.pi
        assert (track.joints[:, 20:22, 2].max(1) > track.joints[:, 9, 2]).any()
        assert norm(np.diff(track.joints, 2, axis=0)).max() * 30**2 < 120  # m/s², as at a real heel strike


def test_a_seed_gives_one_motion_at_any_rate():
    slow, fast, other = people(4, 2, 6, 20), people(4, 2, 6, 60), people(5, 2, 6, 20)
    np.testing.assert_allclose(slow[1].joints, fast[1].joints[::3], atol=1e-4)
    assert abs(slow[1].joints - other[1].joints).max() > 0.1


def test_one_frame():
    (track,) = perform([DEFAULT_REST], np.zeros(1), np.random.default_rng(0))
    assert track.contacts.tolist() == [[1, 1, 1, 1]]
