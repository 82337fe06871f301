"""The floor as fitted bodies show it, and who is standing on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from ..arrays import Bools, Floats
from ..body.skeleton import CONTACT_JOINTS, sole_level
from ..quality.floor import LEVEL_WIDTH_M, lowest_level
from .contract import RATE_HZ, WINDOW_FRAMES
from .fit import Motion
from .rays import Rays

# Detectors' ankles and people's shoes differ by this much, however many cameras there are.
FOOT_ERROR_M = 0.012
# Someone whose feet stay further than this from the floor, beyond the error of the fit, is on something else.
OFF_FLOOR_M = 0.035
_ANKLE_KEYPOINTS = [15, 16, 15, 16]


class Footing(NamedTuple):
    """What one window says of the height of the ground under a person."""

    height: float
    error_m: float


def footing(window: Motion, rays: Rays) -> Footing:
    """From the feet that were planted and seen. A wrong size moves them along the rays, so the further they
    are below the cameras, the less sure is their height."""
    seen = np.zeros((WINDOW_FRAMES, len(CONTACT_JOINTS)))
    np.maximum.at(seen, rays.frame - window.frames[0], 0.02 + (rays.scores[:, _ANKLE_KEYPOINTS] > 0))
    weights = seen * (window.contacts**2 + 1e-3)
    heights = _ground_under_feet(window)
    height = np.average(heights, weights=weights)
    spread = np.average((heights - height) ** 2, weights=weights)
    lever_m = max(abs(rays.origins[:, 2].mean() - height), 0.5)
    scarcity = 0.03**2 * RATE_HZ / weights.sum()  # a glimpse of a foot says little
    variance = lever_m**2 / window.build.precision[0] + spread / 4 + scarcity / 4 + FOOT_ERROR_M**2
    return Footing(float(height), float(np.sqrt(variance)))


def floor_from(footings: Sequence[Footing]) -> Footing:
    """The lowest level that many windows agree on, and how sure that is."""
    heights, errors = np.transpose(footings)
    weights = errors**-2
    width_m = max(LEVEL_WIDTH_M, 1.3 * np.average(errors, weights=weights))
    return Footing(lowest_level(heights, weights, width_m), float(weights.sum() ** -0.5))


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
