"""Cuts and dissolves: where the background's corners are lost and the picture becomes another."""

import numpy as np
from scipy.ndimage import median_filter

from ...arrays import Floats, dot, norm, runs, unit

MAX_SURVIVAL = 0.25  # the share of corners that may seem to be followed through a cut
# Thumbnails differ (one minus their correlation) by this much at a cut, and so many times more than nearby.
MIN_CHANGE, MIN_CONTRAST = 0.15, 4.0
FLASH_FRAMES = 5  # a picture that is back within this many was a flash or a passer-by
DISSOLVE_REACHES = (3, 6, 12)  # frames from its middle to its ends
# The middle of a dissolve is the mean of its ends, to within this share of the difference between them.
MAX_UNBLENDED = 0.3
MIN_DISSOLVE_CHANGE = 0.4


def find_cuts(thumbnails: Floats, survival: Floats) -> list[int]:
    """The first frame of each shot after the first. `thumbnails` [F, N] are grey, and `survival` [F] is the
    share of the corners that were followed into each frame."""
    looks = unit(thumbnails - thumbnails.mean(1, keepdims=True))  # the same when the lights change
    cuts = [0]
    for frame in sorted([*_hard_cuts(looks, survival), *_dissolves(thumbnails, looks, survival)]):
        if frame - cuts[-1] > FLASH_FRAMES:
            cuts.append(frame)
    return cuts[1:]


def _hard_cuts(looks: Floats, survival: Floats) -> list[int]:
    change = np.concatenate([[0], 1 - dot(looks[1:], looks[:-1])])
    is_abrupt = change > np.maximum(MIN_CHANGE, MIN_CONTRAST * median_filter(change, 9, mode="mirror"))
    return [
        frame
        for frame in np.flatnonzero(is_abrupt & (survival < MAX_SURVIVAL)).tolist()
        if (looks[max(frame - FLASH_FRAMES, 0) : frame] @ looks[frame : frame + FLASH_FRAMES].T).max()
        < 1 - MIN_CHANGE
    ]


def _dissolves(thumbnails: Floats, looks: Floats, survival: Floats) -> list[int]:
    is_middle, losses = np.zeros(len(looks), bool), np.cumsum(np.log(survival.clip(0.01)))
    for reach in DISSOLVE_REACHES:
        first, middle, last = slice(0, -2 * reach), slice(reach, -reach), slice(2 * reach, None)
        a, b = thumbnails[first], thumbnails[last]
        is_middle[middle] |= (
            (norm(thumbnails[middle] - (a + b) / 2) < MAX_UNBLENDED * norm(a - b))
            & (1 - dot(looks[first], looks[last]) > MIN_DISSOLVE_CHANGE)
            & (losses[last] - losses[first] < np.log(MAX_SURVIVAL))
        )
    return (runs(is_middle).sum(1) // 2).tolist()
