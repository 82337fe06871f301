import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamp_mocap.core.geometry.lens import Lens

K = np.array([[420.0, 0, 630.5], [0, 424, 500.25], [0, 0, 1]])
PINHOLE = (-0.28, 0.09, 0.002, -0.001, -0.01, 0.02, 0.003, 0.001)
EQUIDISTANT = (0.033, -0.012, 0.002, -0.0001)
FISHEYE624 = (0.03, -0.02, 0.006, -0.001, 1e-4, -2e-6, 0.002, -0.001, -0.003, 3e-4, 0.002, -2e-4)


def lens(model, distortion):
    return Lens(model, (1280, 1024), (K[0, 0], K[1, 1]), (K[0, 2], K[1, 2]), tuple(distortion))


def rays(low_degrees, high_degrees, count=300):
    rng = np.random.default_rng(1)
    angle, around = np.radians(rng.uniform(low_degrees, high_degrees, count)), rng.uniform(0, 7, count)
    return np.stack([np.sin(angle) * np.cos(around), np.sin(angle) * np.sin(around), np.cos(angle)], -1)


@pytest.mark.parametrize("terms", [0, 4, 5, 8])
def test_pinhole_projects_as_opencv(terms):
    points, distortion = rays(0, 45) * 3, PINHOLE[:terms]
    expected = cv2.projectPoints(points, np.zeros(3), np.zeros(3), K, np.array(distortion))[0][:, 0]
    np.testing.assert_allclose(lens("pinhole", distortion).project(points), expected, atol=1e-6)
    np.testing.assert_allclose(lens("pinhole", distortion).unproject(expected), points / 3, atol=1e-6)


def test_kannala_brandt_projects_and_unprojects_as_opencv():
    points, own = rays(0, 80), lens("kannala-brandt", EQUIDISTANT)
    pixels = cv2.fisheye.projectPoints(points[:, None], np.zeros(3), np.zeros(3), K, np.array(EQUIDISTANT))[0]
    np.testing.assert_allclose(own.project(points), pixels[:, 0], atol=1e-6)
    flat, ours = (
        cv2.fisheye.undistortPoints(pixels, K, np.array(EQUIDISTANT))[:, 0],
        own.unproject(pixels[:, 0]),
    )
    np.testing.assert_allclose(ours[:, :2] / ours[:, 2:], flat, atol=1e-5)


def test_kannala_brandt_follows_its_equation_past_ninety_degrees():
    points, own = rays(88, 115), lens("kannala-brandt", EQUIDISTANT)
    angle = np.arccos(points[:, 2])
    radius = angle * (1 + sum(k * angle ** (2 * n) for n, k in enumerate(EQUIDISTANT, 1)))
    pixels = points[:, :2] / np.sin(angle)[:, None] * radius[:, None] * own.focal + own.center
    np.testing.assert_allclose(own.project(points), pixels, atol=1e-6)
    np.testing.assert_allclose(own.unproject(pixels), points, atol=1e-6)


def test_fisheye624_projects_and_unprojects_as_projectaria_tools():
    calibration = pytest.importorskip("projectaria_tools.core.calibration")
    theirs = calibration.CameraProjection(calibration.FISHEYE624, np.array([420, 630.5, 500.25, *FISHEYE624]))
    own, points = Lens("fisheye624", (1280, 1024), (420, 420), (630.5, 500.25), FISHEYE624), rays(0, 80)
    pixels = np.array([theirs.project(point) for point in points])
    np.testing.assert_allclose(own.project(points), pixels, atol=1e-6)
    back = np.array([theirs.unproject(pixel) for pixel in pixels])
    np.testing.assert_allclose(own.unproject(pixels), back / np.linalg.norm(back, axis=1)[:, None], atol=1e-6)


def test_fisheye624_is_continuous_through_ninety_degrees_and_inverts_past_it():
    own, angles = lens("fisheye624", FISHEYE624), np.radians(np.linspace(85, 105, 201))
    points = np.stack([np.sin(angles) * 0.6, np.sin(angles) * 0.8, np.cos(angles)], -1)
    steps = np.linalg.norm(np.diff(own.project(points), axis=0), axis=1)
    assert steps.max() < 1.2 * steps.min()
    np.testing.assert_allclose(own.unproject(own.project(points)), points, atol=1e-6)


@given(
    st.sampled_from([("pinhole", PINHOLE), ("kannala-brandt", EQUIDISTANT), ("fisheye624", FISHEYE624)]),
    st.lists(st.floats(-1, 1), min_size=12, max_size=12),
    st.floats(1e-3, 1e4),
)
def test_any_lens_unprojects_what_it_projects_at_any_distance(kind, factors, distance):
    model, distortion = kind
    own = lens(model, np.multiply(distortion, factors[: len(distortion)]))
    points = rays(0, min(0.8 * np.degrees(own.max_angle), 110 if own.is_fisheye else 50), 50)
    np.testing.assert_allclose(own.unproject(own.project(points * distance)), points, atol=1e-5)


def test_what_a_lens_cannot_see_is_nan_and_does_not_fold_into_the_image():
    barrel = lens("pinhole", (-0.33,))
    assert np.degrees(barrel.max_angle) == pytest.approx(np.degrees(np.arctan((1 / 0.99) ** 0.5)), abs=0.1)
    assert np.isnan(barrel.project(rays(50, 180))).all()
    assert np.isnan(barrel.unproject(np.array([[0.0, 0], [np.nan, 3]]))).all()


def test_the_axis_meets_the_principal_point_and_any_leading_axes_work():
    own = lens("fisheye624", FISHEYE624)
    np.testing.assert_allclose(own.project(np.array([0.0, 0, 2])), own.center)
    np.testing.assert_allclose(own.unproject(np.tile(own.center, (2, 3, 1))), np.tile([0, 0, 1], (2, 3, 1)))
    assert own.contains(np.array([[-0.5, 0], [1279.5, 1023], [-0.6, 0], [0, 1024]])).tolist() == [1, 1, 0, 0]
