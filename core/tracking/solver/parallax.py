"""How far away a fitted body really is, from rays that cross: two cameras at once, or one moving past a foot.

The network's idea of distance leans on the usual size of people. This does not, so its errors average out
over a capture.

Crossing i measures a relative change c_i of inverse distance, with a variance v_i. The estimate minimises
sum_i share_i log(1 + (c_i - c)^2 / (6 v_i)), a Cauchy loss, by IRLS.
"""

import numpy as np

from ...arrays import Floats, Ints, dot, norm, runs, unit
from ...body.skeleton import ANKLE_KEYPOINTS, KEYPOINT_POINTS, KEYPOINTS
from ...geometry.rays import RAY_ERROR_M, cauchy_weight
from ..fit import Motion
from ..network.contract import RATE_HZ
from ..rays import Rays

CROSSING_ERROR_M = 1.5 * RAY_ERROR_M  # its weights leave out that hips and hidden keypoints are worse
WILD_RAY_M = 0.15
ERROR_FRAMES = 20  # a detector's error lasts about this long, so more rays than one in so many add nothing
POSE_ERROR_M = 0.04  # of one keypoint of the fit, along the line of sight
CREEP_M_S = 0.018  # a planted ankle is not quite still
PLANTED, MIN_STANCE_FRAMES = 0.5, 8
STANCE_ERROR = 0.02  # some stances are slides
# All of a person's windows make the same guess at their size, so each counts for less: by this much for every
# window that there is, up to a limit.
SHARING, MAX_SHARING = 2.8, 14


def distance_ratio(window: Motion, rays: Rays, windows: float) -> tuple[float, float]:
    """The true distance from the cameras over the fitted one, and its variance. The fit itself counts as one
    measurement, so with no parallax the ratio is 1. The person's track has been cut into `windows`."""
    frame = rays.frame - window.frames[0]
    keypoints = window.points[:, KEYPOINT_POINTS]
    row, keypoint = np.nonzero(rays.scores * (np.bincount(frame)[frame] > 1)[:, None])
    stereo, variance = _crossings(
        rays, row, keypoint, frame[row] * KEYPOINTS + keypoint, keypoints[frame[row], keypoint]
    )
    found = [
        (np.zeros(1), min(SHARING * windows, MAX_SHARING) / window.build.precision[:1], np.ones(1)),
        (stereo, variance, np.full(len(stereo), 1 / ERROR_FRAMES)),
    ]

    for side, ankle in enumerate(ANKLE_KEYPOINTS):
        for start, stop in runs(window.contacts[:, side] > PLANTED):
            row = np.flatnonzero((frame >= start) & (frame < stop) & (rays.scores[:, ankle] > 0))
            if len(row) < MIN_STANCE_FRAMES:
                continue
            point = np.tile(keypoints[frame[row], ankle].mean(0), (len(row), 1))
            span_s = np.ptp(frame[row]) / RATE_HZ
            creep_m = CREEP_M_S * span_s / np.sqrt(12) * np.sqrt(len(row))
            error_m = np.hypot(CROSSING_ERROR_M * np.sqrt(min(ERROR_FRAMES / 2, len(row))), creep_m)
            change, variance = _crossings(rays, row, 0 * row + ankle, 0 * row, point, error_m)
            found.append((change, variance + STANCE_ERROR**2, np.ones(len(change))))

    change, variance, share = map(np.concatenate, zip(*found, strict=True))
    mean = 0.0
    for _ in range(4):
        weight = share / variance * cauchy_weight((change - mean) ** 2 / variance, 6**0.5)
        mean = float(np.average(change, weights=weight))
    return float(1 / (1 - np.clip(mean, -0.5, 0.5))), float(1 / weight.sum())


def _crossings(
    rays: Rays, row: Ints, keypoint: Ints, group: Ints, points: Floats, error_m: float = CROSSING_ERROR_M
) -> tuple[Floats, Floats]:
    """For each group of rays that should meet at one of `points`: the share by which their crossing is
    further than it (in inverse distance, whose errors are symmetric), and the variance of that."""
    to_point, directions = points - rays.origins[row], rays.directions[row, keypoint]
    sight, reach = unit(to_point), norm(to_point)
    offset = (directions - sight * dot(directions, sight)[:, None]) * reach[:, None]
    weight = rays.scores[row, keypoint] ** 2 * (norm(offset) < WILD_RAY_M) / error_m**2
    labels, group = np.unique(group, return_inverse=True)

    def total(values: Floats) -> Floats:
        return np.bincount(group, weight * values, len(labels))

    # Moving the point along the mean line of sight shifts it across each camera's own by this much.
    count = total(np.ones(len(row))) + 1e-9
    spread = sight - np.column_stack([total(axis) / count for axis in sight.T])[group]
    information, distance = total(dot(spread, spread)), total(reach) / count
    useful = information * distance**2 > 0.1
    information, distance = information[useful], distance[useful]
    further = -total(dot(spread, offset))[useful] / information
    return further / distance, (1 / information + POSE_ERROR_M**2) / distance**2
