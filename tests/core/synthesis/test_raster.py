import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamp_mocap.core.geometry.lens import Lens
from lamp_mocap.core.synthesis.raster import Raster

RASTERS = [
    Raster(Lens("pinhole", (70, 50), (45, 47), (33.2, 26), (-0.2, 0.05, 0.004, -0.003))),
    Raster(Lens("kannala-brandt", (140, 60), (33, 33), (70, 29), (0.03, -0.01))),
    Raster(
        Lens(
            "fisheye624", (50, 50), (21, 21), (24, 25), (0.03, -0.03, 0.02, -0.01, 0, 0, 0.002, 0.001, 0.003)
        )
    ),
]


def ray_cast(rays, corners):
    """The nearest hit of every ray, by solving for each triangle in turn."""
    distance = np.full((len(corners), *rays.shape[:2]), np.inf)
    for own, (a, b, c) in zip(distance, corners, strict=True):
        weights = rays @ np.linalg.inv([a, b, c])
        hit = (weights >= 0).all(-1)
        own[hit] = 1 / weights[hit].sum(-1)
    return np.where(np.isinf(distance.min(0)), -1, distance.argmin(0)), distance.min(0)


@pytest.mark.parametrize("raster", RASTERS, ids=lambda raster: raster.lens.model)
@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_drawing_equals_casting_every_ray(raster, seed):
    """Triangles from under a pixel across to ones that wrap around the camera."""
    rng = np.random.default_rng(seed)
    sizes = np.append(np.geomspace(0.01, 0.6, 147), [2, 5, 9])[:, None, None]
    corners = rng.normal(0, 2, (150, 1, 3)) + sizes * rng.normal(size=(150, 3, 3))
    longest = np.linalg.norm(corners - np.roll(corners, 1, 1), axis=-1).max(1)
    ids, distance = raster.draw(corners.reshape(-1, 3), np.arange(450).reshape(-1, 3), longest)
    expected_ids, expected_distance = ray_cast(raster.rays, corners)
    assert (expected_ids >= 0).any()
    np.testing.assert_array_equal(ids, expected_ids)
    np.testing.assert_allclose(distance, expected_distance, rtol=1e-6)


def test_nothing_to_draw():
    ids, distance = RASTERS[0].draw(np.zeros((0, 3)), np.zeros((0, 3), int), np.zeros(0))
    assert (ids == -1).all() and np.isinf(distance).all()
