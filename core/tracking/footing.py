"""The floor as fitted bodies show it, and who is standing on it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from ..arrays import Bools, Floats
from ..body.skeleton import ANKLE_KEYPOINTS, ANKLES, BALLS, COCO, CONTACT_JOINTS, KEYPOINT_POINTS, sole_level
from ..quality.floor import LEVEL_WIDTH_M, lowest_level
from .fit import Motion
from .network.contract import RATE_HZ
from .rays import Rays
from .solver.parallax import distance_ratio
from .solver.terms import RAY_OUTLIER_M

# Detectors' ankles and people's shoes differ by this much, however many cameras there are.
FOOT_ERROR_M = 0.012
# Someone whose feet stay further than this from the floor, beyond the error of the fit, is on something else.
OFF_FLOOR_M = 0.035
SHARP_SHARE = 0.85  # of the evidence, for levels to be told apart
STANCE_ERROR_M = 0.03  # of a foot that was seen planted for one second
BALL_WEIGHT = 0.2  # ankles are detected; the balls of the feet are mostly inferred
_UNDER_ANKLES = [*BALLS, *KEYPOINT_POINTS[COCO:]]


class Footing(NamedTuple):
    """What one window says of the height of the ground under a person."""

    height: float
    error_m: float


def footing(window: Motion, rays: Rays, windows: float = math.inf) -> Footing:
    """A wrong size moves the feet along the rays, so the further they are below the cameras, the less sure
    is their height. A stream says how many `windows` of the person it has had so far."""
    height, error_m = _standing_height(window, rays)
    ratio, ratio_variance = distance_ratio(window, rays, windows)
    below = height - float(rays.origins[:, 2].mean())
    variance = max(below**2, 0.25) * ratio_variance + error_m**2 + FOOT_ERROR_M**2
    return Footing(float(height + below * (ratio - 1)), float(np.sqrt(variance)))


def fit_sole_thickness(motion: Motion, rays: Rays, floor_height: float) -> Floats:
    """The person's rest points with soles as thick as their ankles' height over the floor suggests. Otherwise
    bare feet would lift a well-measured body, and boots would sink it."""
    height, error_m = _standing_height(motion, rays)
    rest = motion.rest_points.copy()
    if abs(height - floor_height) < OFF_FLOOR_M:
        variance = error_m**2 + np.median(motion.pelvis_error_m) ** 2 / 4
        # The floor only pushes up, so soles that fitted the mean stance would lift the body in half of them.
        thicker = (height - error_m - floor_height) * FOOT_ERROR_M**2 / (FOOT_ERROR_M**2 + variance)
        ankle = rest[ANKLES[0], 1]
        rest[_UNDER_ANKLES, 1] = ankle + (rest[_UNDER_ANKLES, 1] - ankle) * (
            1 + thicker / (ankle - sole_level(rest))
        )
    return rest


def _standing_height(motion: Motion, rays: Rays) -> Footing:
    """The height of the ground under the feet that were planted and seen, at the fitted distance."""
    row, ankle_scores = np.searchsorted(motion.frames, rays.frame), rays.scores[:, ANKLE_KEYPOINTS]
    seen = np.zeros(motion.contacts.shape)
    np.maximum.at(seen, row, 0.02 + np.tile(ankle_scores > 0, 2))
    weights = seen * (motion.contacts**2 + 1e-3) * (1, 1, BALL_WEIGHT, BALL_WEIGHT)
    heights = _ground_under_feet(motion)
    height = np.average(heights, weights=weights)
    variance = (
        np.average((heights - height) ** 2, weights=weights) + STANCE_ERROR_M**2 * RATE_HZ / weights.sum()
    )
    # The rays say better than the fit where the ankles are across the lines of sight.
    offset = rays.offsets(motion.points[:, KEYPOINT_POINTS][row])[1][:, ANKLE_KEYPOINTS, 2]
    weight = weights[row, :2] * ankle_scores**2 / (1 + (offset / RAY_OUTLIER_M) ** 2)
    return Footing(height + (weight * offset).sum() / (weight.sum() + 1), np.sqrt(variance) / 2)


def floor_from(footings: Sequence[Footing]) -> Footing:
    """The floor, and how sure it is. If the footings are sharp enough to tell levels apart it is the lowest
    that many agree on, and otherwise their robust mean."""
    heights, errors = np.transpose(footings)
    weights, sharp = errors**-2, errors < LEVEL_WIDTH_M
    if weights[sharp].sum() > SHARP_SHARE * weights.sum():
        height = lowest_level(heights[sharp], weights[sharp])
    else:
        height = np.median(heights)
        for _ in range(5):
            height = np.average(heights, weights=1 / (errors**2 + (heights - height) ** 2 / 4))
    return Footing(float(height), float(weights.sum() ** -0.5))


def on_floor(motion: Motion, floor_height: float) -> Bools:
    """[T] whether the person touches the floor within a second of each frame: not on stairs or a beam."""
    lowest = np.minimum(_ground_under_feet(motion).min(1), motion.points[..., 2].min(1))
    level = minimum_filter1d(lowest, 2 * RATE_HZ + 1, mode="nearest")
    # Too low is far more often an error of the fit than a hole in the floor.
    tolerance = OFF_FLOOR_M + 1.5 * motion.pelvis_error_m
    return (level < floor_height + tolerance) & (lowest > floor_height - 0.1 - tolerance)


def _ground_under_feet(motion: Motion) -> Floats:
    """[T, 4] where the ground would be if each heel and ball stood on it."""
    rest = motion.rest_points
    return motion.points[:, CONTACT_JOINTS, 2] - (rest[CONTACT_JOINTS, 1] - sole_level(rest))
