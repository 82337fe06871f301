"""Intersecting rays, and robust losses. Directions are unit vectors, with any leading axes."""

import numpy as np

from ..arrays import AnyArray, Floats, dot, like, norm

# One standard deviation of a detected limb keypoint about the true one, across its ray, at the person.
RAY_ERROR_M = 0.012


def across(directions: Floats) -> Floats:
    """[..., 3, 3] the projections onto the planes across rays."""
    return like(np.eye(3), directions) - directions[..., :, None] * directions[..., None, :]


def closest_approach(
    a: Floats,
    b: Floats,
    baseline: Floats,
    expected: tuple[AnyArray, AnyArray] = (0.0, 0.0),
    stiffness: AnyArray = 1e-12,
) -> tuple[Floats, Floats, Floats]:
    """The ranges s and t along rays `a` and `b` at which they come closest, and the gap there.

    `baseline` leads from the origin of `a` to that of `b`. It minimises

        |s a - t b - baseline|^2 + stiffness ((s - expected[0])^2 + (t - expected[1])^2),

    whose second term settles rays that are nearly parallel.
    """
    cosine, diagonal = dot(a, b), 1 + stiffness
    first, second = dot(a, baseline) + stiffness * expected[0], stiffness * expected[1] - dot(b, baseline)
    determinant = np.maximum(diagonal**2 - cosine**2, 1e-12)
    s = (diagonal * first + cosine * second) / determinant
    t = (diagonal * second + cosine * first) / determinant
    return s, t, norm(a * s[..., None] - b * t[..., None] - baseline)


def triangulate(origins: Floats, directions: Floats, weights: AnyArray = 1.0, ridge: float = 1e-9) -> Floats:
    """[..., 3] the point x nearest to K rays [..., K, 3], by linear least squares. It minimises

        sum_k weights_k (|across(directions_k) (x - origins_k)|^2 + ridge |x - origins_k|^2).

    A ray of weight zero is left out; with none left, the point is zero.
    """
    precision = (across(directions) + ridge * np.eye(3)) * np.asarray(weights)[..., None, None]
    moment = (precision @ origins[..., None]).sum(-3)
    return np.linalg.solve(precision.sum(-3) + 1e-30 * np.eye(3), moment)[..., 0]


def cauchy_loss(squared: AnyArray, scale: AnyArray) -> AnyArray:
    """Of a squared residual: itself while small, and logarithmic beyond `scale` squared."""
    return scale**2 * np.log1p(squared / scale**2)


def cauchy_weight(squared: AnyArray, scale: AnyArray) -> AnyArray:
    """The derivative of `cauchy_loss`: a residual's weight in iteratively reweighted least squares (IRLS)."""
    return 1 / (1 + squared / scale**2)


def geman_mcclure_loss(squared: AnyArray, scale: AnyArray) -> AnyArray:
    """Of a squared residual: itself while small, and never over `scale` squared."""
    return squared * cauchy_weight(squared, scale)


def geman_mcclure_weight(squared: AnyArray, scale: AnyArray) -> AnyArray:
    """The derivative of `geman_mcclure_loss`, for IRLS."""
    return cauchy_weight(squared, scale) ** 2
