import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation, Slerp

from lamp_mocap.core.geometry import rotations as r
from lamp_mocap.core.geometry.trajectory import Trajectory

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@given(rngs, st.sampled_from([0, 1e-9, 1, 4]))
def test_rodrigues_matches_scipy_and_inverts(rng, size):
    rotvecs = size * rng.normal(size=(2, 5, 3))
    matrices = r.matrix_from_rotvec(rotvecs)
    assert_allclose(
        matrices.reshape(-1, 3, 3), Rotation.from_rotvec(rotvecs.reshape(-1, 3)).as_matrix(), atol=1e-11
    )
    assert_allclose(r.matrix_from_rotvec(r.rotvec_from_matrix(matrices)), matrices, atol=1e-11)


@given(rngs)
def test_the_6d_form_ignores_length_and_shear(rng):
    matrix = Rotation.random(rng=rng).as_matrix()
    x, y = matrix[:, 0], matrix[:, 1]
    assert_allclose(r.matrix_from_axes(3 * x, 0.5 * y + rng.normal() * x), matrix, atol=1e-12)


@given(rngs)
def test_a_transform_and_its_inverse_cancel(rng):
    T_a_b = r.rigid(Rotation.random(4, rng=rng).as_matrix(), rng.normal(size=(4, 3)))
    points = rng.normal(size=(4, 3))
    assert_allclose(r.transform(r.invert(T_a_b), r.transform(T_a_b, points)), points, atol=1e-12)
    assert_allclose(r.invert(T_a_b), np.linalg.inv(T_a_b), atol=1e-12)


@given(rngs)
def test_a_trajectory_interpolates_as_scipy_does_whatever_the_signs(rng):
    time, turns = np.arange(6) / 10, Rotation.random(6, rng=rng)
    path = Trajectory(time, np.outer(time, [1, 2, 3]), turns.as_quat() * rng.choice([-1, 1], (6, 1)))
    asked = (rng.integers(0, 5, 20) + rng.uniform(0.01, 0.99, 20)) / 10
    assert_allclose(
        path.at(asked), r.rigid(Slerp(time, turns)(asked).as_matrix(), np.outer(asked, [1, 2, 3])), atol=1e-9
    )


def test_a_trajectory_does_not_cover_drop_outs_or_times_past_its_ends():
    path = Trajectory(np.array([0, 0.1, 2, 2.1]), np.zeros((4, 3)), np.tile([0, 0, 0, 1.0], (4, 1)))
    assert path.covers(np.array([-1, 0, 0.05, 1, 2, 2.11, 3])).tolist() == [0, 1, 1, 0, 1, 1, 0]


@given(rngs)
def test_continuous_quaternions_never_flip_through_two_turns(rng):
    quats = r.quat_xyzw_from_rotvec(np.outer(np.linspace(0, 4 * np.pi, 50), [0, 0, 1]))
    fixed = r.continuous(quats * rng.choice([-1, 1], (50, 1)))
    assert ((fixed[1:] * fixed[:-1]).sum(1) > 0.99).all()


def test_a_level_camera_has_its_image_upright():
    assert_allclose(r.look_along(np.array([0, 2.0, 0])), [[1, 0, 0], [0, 0, 1], [0, -1, 0]], atol=1e-8)
