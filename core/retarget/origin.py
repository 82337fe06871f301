"""Which way a figure heads, and the move that starts it at the origin. Z is up, and ahead is -Y."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, norm
from ..body.skeleton import PELVIS
from ..geometry.rotations import matrix_from_rotvec, rigid, transform
from ..quality.figure import Figure

# Hips swing with every step, so the way that someone faces is their mean over this long.
FACING_S = 0.5
# Someone who ends up this far away, in legs, and this nearly ahead, was going straight ahead.
MIN_PATH, AHEAD_RAD = 0.5, np.radians(25)


def turned_by(angles: Floats | float) -> Floats:
    """[..., 3, 3] rotations about the vertical."""
    return matrix_from_rotvec(np.asarray(angles)[..., None] * (0, 0, 1))


def headings(figure: Figure) -> Floats:
    """[T] how far the hips are turned from facing ahead, with no jumps of a whole turn."""
    left = figure.turns[:, PELVIS, :, 0]
    return np.unwrap(np.arctan2(left[:, 1], left[:, 0]))


def start_frame(figure: Figure, path: Floats) -> Floats:
    """[4, 4] a level frame at height zero under the first pose. Its -Y lies along the whole `path` [3] if
    that goes ahead, and otherwise, as for a side-step or a curve, the way that the figure first faces."""
    heading = float(headings(figure)[: figure.frames(FACING_S)].mean())
    way = np.arctan2(path[0], -path[1])
    if norm(path[:2]) > MIN_PATH * figure.leg_length and np.cos(way - heading) > np.cos(AHEAD_RAD):
        heading = way
    return rigid(turned_by(heading), figure.joints[0, PELVIS] * (1, 1, 0))


def carried(figure: Figure, moves: Floats) -> Figure:
    """The figure after one rigid move [4, 4], or after one for each frame [T, 4, 4]."""
    moves = moves.reshape(-1, 1, 4, 4)
    return replace(figure, joints=transform(moves, figure.joints), turns=moves[..., :3, :3] @ figure.turns)
