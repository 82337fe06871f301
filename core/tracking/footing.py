"""The floor as fitted bodies show it, and who is standing on it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from ..arrays import Bools, Floats, norm
from ..body.flesh import ABOVE_FEET, skin_heights
from ..body.skeleton import (
    ANKLE_KEYPOINTS,
    ANKLES,
    BALLS,
    COCO,
    CONTACT_JOINTS,
    KEYPOINT_POINTS,
    USUAL_HEIGHT_M,
    sole_level,
    stature,
)
from ..geometry.rays import cauchy_weight
from ..geometry.timing import nearest_sample
from ..quality.floor import LEVEL_WIDTH_M, STILL_M_S, lowest_level
from .fit import Build, Motion
from .framing import triangulated_size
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
# Hands, knees and backs rest on the ground too, but how far the skin is from them is only guessed.
RESTING_WEIGHT, RESTING_ERROR_M = 0.4, 0.015
MIN_STEP_M = 0.08  # levels nearer than this are taken for one
MIN_STANCE_FRAMES = 10  # a lower level needs this much planted time in a window
MIN_LEVEL_FRAMES = 60  # and a raised one this much in a track
# Someone whom one camera sees under a level, by this many of their errors, is on a lower one if that level
# is no wider than a platform. If further under, they are a child.
LOWER_LEVEL_ERRORS, PLATFORM_M = (1.7, 4.0), 1.5
# Someone whom one camera puts further than this from where they would stand is moved there before the network
# sees them, if that leaves them within these logarithmic sizes.
MISPLACED_M, HUMAN_SIZES = 0.8, (-1.0, 0.3)
LIKELIER_HEIGHT = 0.02  # a height must come this share nearer to the usual one to count as likelier
FAR_M = 11.0  # nearer than this, someone who seems to float may as well be on something
_UNDER_ANKLES = [*BALLS, *KEYPOINT_POINTS[COCO:]]


class Footing(NamedTuple):
    """What one window says of the height of the ground under a person."""

    height: float
    error_m: float  # as one of the person's windows, which all make the same guess at their size
    own_error_m: float = math.inf  # by itself
    corners: Floats = np.zeros((0, 2))  # of the ground that they went over


def footing(window: Motion, rays: Rays, windows: float = math.inf) -> Footing:
    """A wrong size moves the feet along the rays, so the further they are below the cameras, the less sure
    is their height. A stream says how many `windows` of the person it has had so far."""
    height, error_m = _standing_height(window, rays)
    ratio, ratio_variance = distance_ratio(window, rays, windows)
    below = height - float(rays.origins[:, 2].mean())
    variances = max(below**2, 0.25) * np.minimum(ratio_variance, (math.inf, 1 / window.build.precision[0]))
    shared_m, own_m = np.sqrt(variances + error_m**2 + FOOT_ERROR_M**2).tolist()
    path = window.pelvis[np.searchsorted(window.frames, rays.frame), :2]
    return Footing(height + below * (ratio - 1), shared_m, own_m, np.stack([path.min(0), path.max(0)]))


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


def _standing_height(motion: Motion, rays: Rays) -> tuple[float, float]:
    """The height of the lowest ground that the person was seen to rest on, at the fitted distance, and its
    error."""
    row, ankle_scores = np.searchsorted(motion.frames, rays.frame), rays.scores[:, ANKLE_KEYPOINTS]
    heights, weights = _supports(motion)
    seen = np.zeros(weights.shape)
    np.maximum.at(seen, row, 0.02 + np.column_stack([ankle_scores > 0, ankle_scores > 0, np.ones(len(row))]))
    # Where fewer cameras see the person, a wrong distance would pass for another level.
    certainty = (2 * np.percentile(motion.pelvis_error_m, 25) / motion.pelvis_error_m).clip(max=1) ** 4
    weights *= seen * certainty[:, None]
    level = lowest_level(heights.ravel(), weights.ravel(), min(MIN_STANCE_FRAMES / float(weights.sum()), 1.0))
    weights *= abs(heights - level) < MIN_STEP_M + np.median(motion.pelvis_error_m) / 2
    height = np.average(heights, weights=weights)
    variance = (
        np.average((heights - height) ** 2, weights=weights) + STANCE_ERROR_M**2 * RATE_HZ / weights.sum()
    )
    # The rays say better than the fit where the ankles are across the lines of sight.
    offset = rays.offsets(motion.points[:, KEYPOINT_POINTS][row])[1][:, ANKLE_KEYPOINTS, 2]
    weight = weights[row, :2] * ankle_scores**2 * cauchy_weight(offset**2, RAY_OUTLIER_M)
    error_m = np.hypot(np.sqrt(variance) / 2, RESTING_ERROR_M * weights[:, -1].sum() / weights.sum())
    return float(height + (weight * offset).sum() / (weight.sum() + 1)), float(error_m)


def _supports(motion: Motion) -> tuple[Floats, Floats]:
    """[T, 5] where the ground would be under each heel and ball, and under a body that is down on it; and how
    likely it is that they rest there."""
    feet, skin = _ground_under_feet(motion), skin_heights(motion.rest_points, motion.points)
    is_down = skin[:, ABOVE_FEET].min(1) < feet.min(1) + OFF_FLOOR_M
    lowest = np.argpartition(skin, 2)[:, :2]  # the very lowest would be low by chance
    steps = np.diff(motion.points, axis=0, prepend=motion.points[:1])
    is_still = np.take_along_axis(norm(steps), lowest, 1).min(1) * RATE_HZ < STILL_M_S
    planted = (motion.contacts**2 * ~is_down[:, None] + 1e-3) * (1, 1, BALL_WEIGHT, BALL_WEIGHT)
    heights = np.column_stack([feet, np.take_along_axis(skin, lowest, 1).mean(1)])
    return heights, np.column_stack([planted, RESTING_WEIGHT * (is_down & is_still)])


def floor_from(footings: Sequence[Footing]) -> Footing:
    """The floor, and how sure it is: the level that most of the evidence is for, unless someone is plainly
    on a lower one."""
    heights, errors, own_errors = np.array([found[:3] for found in footings]).T
    weights, sharp = errors**-2, errors < LEVEL_WIDTH_M
    if weights[sharp].sum() > SHARP_SHARE * weights.sum():
        height = lowest_level(heights[sharp], weights[sharp])
    else:  # a Cauchy loss, by IRLS
        height = np.median(heights)
        for _ in range(5):
            height = np.average(heights, weights=1 / (errors**2 + (heights - height) ** 2 / 4))
    depths, (least, most) = height - heights, LOWER_LEVEL_ERRORS
    lower = (depths > most * errors) & (errors < 2 * LEVEL_WIDTH_M)
    on_level = [found.corners for found in compress(footings, sharp & (abs(depths) < MIN_STEP_M))]
    if on_level and norm(np.ptp(np.concatenate(on_level), axis=0)) < PLATFORM_M:
        lower |= (least * own_errors < depths) & (depths < most * own_errors)
    lower &= depths > MIN_STEP_M
    if 0 < lower.sum() < len(footings):
        return floor_from(list(compress(footings, lower)))
    return Footing(float(height), float(weights.sum() ** -0.5))


def on_floor(motion: Motion, floor_height: float) -> Bools:
    """[T] whether the person touches the floor within a second of each frame: not on stairs or a beam."""
    level = minimum_filter1d(_lowest(motion), 2 * RATE_HZ + 1, mode="nearest")
    return (level < floor_height + _tolerance_m(motion)) & ~under_floor(motion, floor_height)


def under_floor(motion: Motion, floor_height: float) -> Bools:
    """[T] whether the person is too far under the floor to be lifted onto it."""
    return _lowest(motion) < floor_height - 0.1 - _tolerance_m(motion)


def ground_heights(motion: Motion, floor_height: float) -> Floats:
    """[T] the level that the person is on: the floor, or a stage, a treadmill or a landing that they stay on.
    It is -inf where they are too far under the floor to be lifted."""
    heights, weights = (values.ravel() for values in _supports(motion))
    ground = np.where(under_floor(motion, floor_height), -np.inf, floor_height)
    lowest, tolerance = minimum_filter1d(_lowest(motion), 2 * RATE_HZ + 1), _tolerance_m(motion)
    level = floor_height
    while (above := heights > level + MIN_STEP_M).any() and weights[above].sum() > MIN_LEVEL_FRAMES:
        level = lowest_level(heights[above], weights[above])
        if weights[abs(heights - level) < LEVEL_WIDTH_M].sum() > MIN_LEVEL_FRAMES:
            ground[(abs(lowest - level) < OFF_FLOOR_M) & (level > floor_height + tolerance)] = level
    return ground


def grounded(motion: Motion, rays: Rays, floor_height: float) -> Motion:
    """A body that is seen from one side only, scaled about the cameras until it is on the floor.

    That is for children and distant people, whom the network's guess of size puts too far out for it to
    correct, and for someone who seems raised or sunk, but would then be of a likelier height.
    """
    origins = rays.origins[nearest_sample(rays.frame, motion.frames)]
    level = gaussian_filter1d(minimum_filter1d(_lowest(motion), RATE_HZ // 3), RATE_HZ / 4)
    drop, fitted_drop = origins[:, 2] - floor_height, origins[:, 2] - level
    if min(np.median(drop), np.median(fitted_drop)) < 0.5:
        return motion
    ratios = drop.clip(min=0.25) / fitted_drop.clip(min=0.25)
    ratio, reach = np.median(ratios), np.median(norm(motion.pelvis - origins))
    build = Build(motion.build.value.copy(), motion.build.precision)
    build.value[0] += np.log(ratio)
    is_misplaced = abs(ratio - 1) * reach > MISPLACED_M and (ratio < 1 or reach > FAR_M)
    oddness = abs(np.log(stature(motion.rest_points) * np.array([1, ratio]) / USUAL_HEIGHT_M))
    is_misplaced |= (
        oddness[1] + LIKELIER_HEIGHT < oddness[0] and abs(np.median(level) - floor_height) > MIN_STEP_M
    )
    if not is_misplaced or not HUMAN_SIZES[0] < build.value[0] < HUMAN_SIZES[1] or triangulated_size(rays):
        return motion
    ratios = ratios if reach > FAR_M else np.full(len(ratios), ratio)  # a near fit follows jumps better
    return replace(motion, pelvis=origins + (motion.pelvis - origins) * ratios[:, None], build=build)


def _tolerance_m(motion: Motion) -> Floats:
    return OFF_FLOOR_M + 1.5 * motion.pelvis_error_m


def _lowest(motion: Motion) -> Floats:
    """[T] the ground's height, if the person is on it."""
    skin = skin_heights(motion.rest_points, motion.points)
    return np.minimum(_ground_under_feet(motion).min(1), skin[:, ABOVE_FEET].min(1))


def _ground_under_feet(motion: Motion) -> Floats:
    """[T, 4] where the ground would be if each heel and ball stood on it."""
    rest = motion.rest_points
    return motion.points[:, CONTACT_JOINTS, 2] - (rest[CONTACT_JOINTS, 1] - sole_level(rest))
