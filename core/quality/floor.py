"""Finding the floor from where people stand."""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats, norm
from ..body.flesh import ABOVE_FEET, skin_heights
from ..body.soles import posed_soles
from ..take import Track

# A foot slower than this is taken to be standing on something.
STILL_M_S = 0.25
# Heights this close belong to one level: about the error of a foot seen by a single camera.
LEVEL_WIDTH_M = 0.03
# A level is a candidate for the floor if it was stood on this much, compared with the busiest level.
MIN_LEVEL_SHARE = 0.2


def estimate_floor(tracks: Iterable[Track]) -> float:
    """The height of the lowest level that feet rest on for long; 0 if there is nobody.

    It is not the lowest foot, which would hide all penetration, nor the busiest level, which may be a stage.
    """
    heights = [_standing_heights(track) for track in tracks]
    return lowest_level(np.concatenate(heights)) if heights else 0.0


def lowest_level(heights: Floats, weights: Floats | None = None, share: float = MIN_LEVEL_SHARE) -> float:
    """The centre of the lowest cluster of `heights` that has this `share` of the densest one's density: the
    mean of its middle three fifths."""
    order = np.argsort(heights)
    heights, weights = heights[order], np.ones(len(heights)) if weights is None else weights[order]
    step = LEVEL_WIDTH_M / 6
    edges = heights[len(heights) // 2] + step * np.arange(-2000, 2001)
    density = gaussian_filter1d(
        np.histogram(heights, edges, weights=weights)[0].astype(float), LEVEL_WIDTH_M / step
    )
    peaks = (density[:-1] >= share * density.max()) & (density[:-1] >= density[1:])
    near = abs(heights - edges[peaks.argmax()]) < 2 * LEVEL_WIDTH_M
    below = np.append(0, weights[near].cumsum()) / weights[near].sum()
    return float(np.average(heights[near], weights=np.diff(below.clip(0.2, 0.8))))


def _standing_heights(track: Track) -> Floats:
    """The height of the lowest point of the soles or skin, in the frames where it is still (or in all)."""
    soles = posed_soles(track.rest_points, track.turns(), track.joints).reshape(len(track), -1, 3)
    points = np.concatenate([soles, track.points[:, ABOVE_FEET]], 1)
    heights = np.column_stack([soles[..., 2], skin_heights(track.rest_points, track.points)[:, ABOVE_FEET]])
    lowest = np.arange(len(track)), heights.argmin(1)
    if len(track) < 2:
        return heights[lowest]
    still = norm(np.gradient(points, track.time, axis=0)[lowest]) < STILL_M_S
    return heights[lowest][still if still.any() else slice(None)]
