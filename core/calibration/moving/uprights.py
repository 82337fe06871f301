"""Door frames, posts and trunks: the straight edges of the background that show the vertical."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, cross, dot, norm, unit
from ...geometry.timing import nearest_sample
from ..worlds import levelling
from .bundle import Poses
from .pictures import Edges

# An edge's direction errs by its ends' error over its length, and because nothing is built quite true.
END_ERROR_PX, BUILT_ERROR = 0.4, np.radians(0.5)
SEARCHED = np.radians(np.linspace(-30, 30, 61))  # tilts from the first guess
# There is a vertical if this many more edges of a picture run along it than run a little off it.
MIN_SUPPORT = 4.0
# Pictures repeat their edges, and neighbours lean alike: this share of one picture's counts, up to so many.
INDEPENDENT_SHARE, MAX_INDEPENDENT = 0.3, 12


@dataclass(frozen=True)
class Uprights:
    up: Floats  # [3] that they point to
    normals: Floats  # [U, 3] of the plane through each edge and the camera, over its error
    weight: float  # of each one's loss


def find_uprights(edges: Edges, time: Floats, poses: Poses, guess: Floats, doubt: float) -> Uprights:
    """The edges that point to one vertical near `guess`, by voting; none if the picture shows no vertical.

    `edges` have ideal pixels, counted from the image's centre, and `poses` are the camera's at each `time`.
    """
    is_during = (time[0] <= edges.time) & (edges.time <= time[-1])
    frames, ends = nearest_sample(time, edges.time[is_during]), edges.ends[is_during]
    pictures = max(len(np.unique(frames)), 1)
    errors = np.hypot(END_ERROR_PX / norm(ends[:, 1] - ends[:, 0]), BUILT_ERROR)
    normals = unit(cross(poses.rays(frames, ends[:, 0]), poses.rays(frames, ends[:, 1]))) / errors[:, None]
    tilts = np.stack(np.meshgrid(SEARCHED, SEARCHED), -1).reshape(-1, 2)
    ups = unit(np.column_stack([np.tan(tilts), np.ones(len(tilts))])) @ levelling(guess)
    votes = np.exp(-((ups @ normals.T) ** 2) / 4).sum(1) / pictures
    up = ups[np.argmax(2 * INDEPENDENT_SHARE * votes - dot(tilts, tilts) / (2 * doubt**2))]
    off = abs(normals @ up)
    if (off < 2).sum() - ((off > 4) & (off < 12)).sum() / 4 < MIN_SUPPORT * pictures:
        return Uprights(guess, np.zeros((0, 3)), 0.0)
    return Uprights(
        up, normals[off < 4], min(INDEPENDENT_SHARE / pictures, MAX_INDEPENDENT / (off < 4).sum())
    )
