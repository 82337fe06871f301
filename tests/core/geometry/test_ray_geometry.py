import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamp_mocap.core.arrays import norm, unit
from lamp_mocap.core.geometry import rays


@given(st.integers(0, 10_000), st.integers(2, 6))
def test_rays_through_a_point_meet_there(seed, count):
    rng = np.random.default_rng(seed)
    points, origins = rng.normal(size=(5, 3)), rng.normal(0, 4, (5, count, 3))
    to_point = points[:, None] - origins
    directions = unit(to_point)
    assert rays.triangulate(origins, directions) == pytest.approx(points, abs=1e-4)
    s, t, gap = rays.closest_approach(directions[:, 0], directions[:, 1], origins[:, 1] - origins[:, 0])
    assert np.column_stack([s, t]) == pytest.approx(norm(to_point[:, :2]), abs=1e-5)
    assert gap.max() < 1e-6


def test_a_ray_of_no_weight_is_left_out():
    origins, directions = np.array([[-1.0, 0, 2], [0, -1, 2], [5, 5, 5]]), np.eye(3)
    assert rays.triangulate(origins, directions, [1, 1, 0]) == pytest.approx([0, 0, 2], abs=1e-6)


def test_parallel_rays_come_closest_at_the_expected_ranges():
    ahead = np.array([0.0, 0, 1])
    found = rays.closest_approach(ahead, ahead, np.array([0.1, 0, 0]), (3.0, 3.0), 0.01)
    assert found == pytest.approx((3, 3, 0.1))


@pytest.mark.parametrize("name", ["cauchy", "geman_mcclure"])
def test_a_weight_is_the_derivative_of_its_loss(name):
    loss, weight, squared = getattr(rays, f"{name}_loss"), getattr(rays, f"{name}_weight"), np.logspace(-3, 1)
    slope = (loss(squared + 1e-6, 0.3) - loss(squared - 1e-6, 0.3)) / 2e-6
    assert weight(squared, 0.3) == pytest.approx(slope, rel=1e-4)
