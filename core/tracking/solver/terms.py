"""The cost terms of the fits. Each gives its cost, its gradient and its Gauss-Newton Hessian, by the quantity
that it is about. Robust losses enter as IRLS weights."""

from typing import NamedTuple

import numpy as np

from ...arrays import AnyArray, Floats, Ints, dot
from ...body.skeleton import KEYPOINT_DIFFICULTY, KEYPOINTS
from ...geometry.rays import (
    RAY_ERROR_M,
    across,
    cauchy_loss,
    cauchy_weight,
    geman_mcclure_loss,
    geman_mcclure_weight,
)
from ..rays import Rays

RAY_OUTLIER_M = 0.11
PRIOR_OUTLIER = 2.0  # in the errors that the network expects of itself: beyond that, it gives way
_RAY_ERRORS_M = RAY_ERROR_M * np.array(KEYPOINT_DIFFICULTY, np.float32).clip(min=0.8)


class Term(NamedTuple):
    cost: float
    gradient: Floats
    hessian: Floats  # its diagonal, unless the term says otherwise


def gaussian_term(residuals: Floats, precision: AnyArray) -> Term:
    """1/2 sum of precision * residual^2."""
    gradient = precision * residuals
    return Term(float(np.vdot(gradient, residuals)) / 2, gradient, np.broadcast_to(precision, gradient.shape))


def ray_term(rays: Rays, rows: Ints, points: Floats, outlier_m: AnyArray = RAY_OUTLIER_M) -> Term:
    """1/2 sum of (score / error)^2 * GemanMcClure(miss^2), by points [T, P, 3], with Hessians [T, P, 3, 3].

    Rays belong to the sorted `rows` of `points`. A miss is an angle times the point's range. The range is
    held constant, or noisy rays would draw points towards the cameras.
    """
    cost, gradient, hessian = 0.0, np.zeros(points.shape), np.zeros((*points.shape, 3))
    if len(rays):
        sight, offset = rays.offsets(points[rows, :KEYPOINTS])
        precision, squared = (rays.scores / _RAY_ERRORS_M) ** 2, dot(offset, offset)
        weight = (precision * geman_mcclure_weight(squared, outlier_m))[..., None]
        frames, first = np.unique(rows, return_index=True)
        cost = float(np.vdot(precision, geman_mcclure_loss(squared, outlier_m))) / 2
        gradient[frames, :KEYPOINTS] = -np.add.reduceat(weight * offset, first)
        hessian[frames, :KEYPOINTS] = np.add.reduceat(weight[..., None] * across(sight), first)
    return Term(cost, gradient, hessian)


def prior_term(residuals: Floats, precision: Floats) -> Term:
    """1/2 sum of Cauchy(precision * |residual|^2), by residuals [..., 3] from the network's answer."""
    squared = precision * dot(residuals, residuals)
    weighted = gaussian_term(residuals, (precision * cauchy_weight(squared, PRIOR_OUTLIER))[..., None])
    return weighted._replace(cost=float(cauchy_loss(squared, PRIOR_OUTLIER).sum()) / 2)


def step_term(values: Floats, precision: Floats) -> Term:
    """1/2 sum of precision[t] * (values[t + 1] - values[t])^2. Off its diagonal, the Hessian is
    -precision."""
    cost, gradient, hessian = gaussian_term(np.diff(values, axis=0), precision)
    ends = [(1, 1)] + [(0, 0)] * (values.ndim - 1)
    gradient, hessian = np.pad(gradient, ends), np.pad(hessian, ends)
    return Term(cost, gradient[:-1] - gradient[1:], hessian[:-1] + hessian[1:])


def limit_term(values: Floats, error: float) -> Term:
    """1/2 sum of (min(value, 0) / error)^2: values should not be negative."""
    return gaussian_term(values.clip(max=0), (values < 0) / error**2)
