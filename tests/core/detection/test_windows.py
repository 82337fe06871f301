import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamp_mocap.core.arrays import unit
from lamp_mocap.core.detection.blazepose import soft_argmax
from lamp_mocap.core.detection.windows import Picture, places_of, rays_through, search_areas, upright
from lamp_mocap.core.geometry.lens import Lens

FISHEYE = Lens("kannala-brandt", (800, 600), (230, 230), (399.5, 299.5), (0.03, -0.01))
PHONE = Lens("pinhole", (1080, 1920), (1600, 1600), (539.5, 959.5), (-0.1,))
small = st.floats(-1, 1)


@given(small, small, small, small, st.floats(0.01, 1.5))
def test_places_and_rays_are_inverse_and_the_top_is_up(x, y, u, v, angle):
    window = upright(unit(np.array([x, y, 1.0])), np.array([0, -1.0, 0]), angle)
    np.testing.assert_allclose(places_of(window, rays_through(window, np.array([u, v]))), [u, v], atol=1e-6)
    np.testing.assert_allclose(rays_through(window, np.array([[0, 0], [0, -1.0]])), window, atol=1e-9)
    right, down = rays_through(window, 1e-3 * np.eye(2)) - window[0]
    assert np.cross(right, down) @ window[0] > 0 and down[1] > 0  # not mirrored


@pytest.mark.parametrize(("lens", "spot", "angle"), [(FISHEYE, (740, 330), 0.4), (PHONE, (300, 1400), 0.3)])
def test_a_spot_in_a_sideways_window_leads_back_to_its_pixel(lens, spot, angle):
    image = cv2.circle(np.full((*lens.size[::-1], 3), (0, 0, 255), np.uint8), spot, 6, (255, 255, 255), -1)
    window = upright(lens.unproject(np.add(spot, (-40.0, 25))), np.array([1.0, 0, 0]), angle)
    cut = Picture(image, lens).cut(window, 256)[..., 0].astype(float)
    place = (np.indices(cut.shape)[::-1] * cut).sum((1, 2)) / cut.sum()
    found = lens.project(rays_through(window, (place + 0.5) / 128 - 1))
    np.testing.assert_allclose(found, spot, atol=0.25)


@pytest.mark.parametrize("lens", [FISHEYE, PHONE])
def test_every_level_of_the_search_covers_the_image(lens):
    rays = lens.unproject(np.random.default_rng(0).uniform(0.1, 0.9, (300, 2)) * lens.size)
    for level in search_areas(lens, 2):
        windows = [upright(ray, np.array([0, -1.0, 0]), angle) for ray, angle in level]
        assert (np.min([abs(places_of(window, rays)).max(1) for window in windows], 0) < 1).all()


def test_soft_argmax_finds_a_peak_between_cells_and_keeps_the_guess_on_a_cold_map():
    y, x = np.indices((64, 64))
    logits = np.dstack([3 - 2 * ((x - 20.3) ** 2 + (y - 40.6) ** 2), np.full((64, 64), -9.0)])
    places, peaks = soft_argmax(logits, np.array([[21.5, 40.0], [10, 10]]) / 64)
    np.testing.assert_allclose(places * 64, [[20.3, 40.6], [10, 10]], atol=0.05)
    assert peaks[0] > 0.9 and peaks[1] < 0.01


def test_a_dim_window_is_brightened_but_a_lit_figure_on_a_dark_stage_is_not():
    window = upright(np.array([0, 0, 1.0]), np.array([0, -1.0, 0]), 0.2)
    image = np.full((1920, 1080, 3), 30, np.uint8)
    assert Picture(image, PHONE).cut(window, 64).min() == 200
    image[900:1020, 510:570] = 220
    assert np.median(Picture(image, PHONE).cut(window, 64)) == 30
