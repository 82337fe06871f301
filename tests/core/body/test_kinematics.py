import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from lamp_mocap.core.body import kinematics as k
from lamp_mocap.core.body.skeleton import BUILD_NAMES, DEFAULT_REST, POINT_NAMES, mirrored, rest_from_build
from lamp_mocap.core.geometry.rotations import rotate

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def test_a_bent_elbow_puts_the_wrist_where_a_ruler_says():
    poses = np.zeros((24, 3))
    poses[18] = 0, -np.pi / 2, 0
    points = k.posed_points(DEFAULT_REST, k.turns_from_poses(poses), np.array([1.0, 2, 3]))
    assert_allclose(points[20], DEFAULT_REST[18] + (1, 2, 3.255), atol=1e-9)


@given(rngs)
def test_poses_and_proportions_come_back_from_the_posed_body(rng):
    poses, rest = rng.uniform(-1.5, 1.5, (3, 24, 3)), rest_from_build(rng.normal(0, 0.1, len(BUILD_NAMES)))
    turns = k.turns_from_poses(poses)
    points = k.posed_points(rest, turns, rng.normal(size=(3, 3)))
    assert_allclose(k.poses_from_turns(turns), poses, atol=1e-9)
    assert_allclose(k.rest_from_posed(points, turns)[1], rest, atol=1e-9)
    assert_allclose(rest[mirrored(POINT_NAMES)] * (-1, 1, 1), rest, atol=1e-12)


@given(rngs, st.sampled_from([0.0, 0.3, 1.5]))
def test_a_leg_reaches_its_goal_and_the_knee_stays_a_hinge(rng, bend):
    poses = rng.normal(0, 0.5, (24, 3))
    poses[4] = bend, 0, 0
    turns = k.turns_from_poses(poses)
    hip, knee, ankle = k.posed_points(DEFAULT_REST, turns, np.zeros(3))[[1, 4, 7]]
    goal = 0.85 * (ankle - hip) + rng.normal(0, 0.02, 3)
    upper, lower = k.reach(knee - hip, ankle - knee, goal, turns[1, :, 0])
    assert_allclose(rotate(upper, knee - hip) + rotate(lower, ankle - knee), goal, atol=1e-9)
    turns[1], turns[4] = upper @ turns[1], lower @ turns[4]
    angle, *sideways = k.poses_from_turns(turns)[4]
    assert angle > 0
    assert_allclose(sideways, 0, atol=1e-6)
