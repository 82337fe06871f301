"""Points on the soles. Joints lie inside the body, so a sole can be under the floor while no joint is."""

import numpy as np

from ..arrays import Floats, like
from ..geometry.rotations import rotate
from .skeleton import LEGS, sole_level

SOLE_NAMES = ("heel", "inner_ball", "outer_ball", "toe_tip")
# [2, 4]: the joint that carries each point of the left and of the right sole.
SOLE_CARRIERS = np.array([[ankle, ankle, ankle, foot] for _, _, ankle, foot in LEGS])
# Outward and forward of the ankle, in units of the distance from the ankle forward to the ball.
_OUTLINE = np.array([[0.0, -0.36], [-0.14, 1.0], [0.38, 0.92], [0.02, 1.5]])


def rest_soles(rest_points: Floats) -> Floats:
    """[2, 4, 3] the sole points of a skeleton [35, 3] at rest."""
    soles = np.empty((2, len(SOLE_NAMES), 3))
    for side, (_, _, ankle, foot) in enumerate(LEGS):
        length = rest_points[foot, 2] - rest_points[ankle, 2]
        soles[side][:, [0, 2]] = rest_points[ankle, [0, 2]] + _OUTLINE * length * (1 - 2 * side, 1)
    soles[..., 1] = sole_level(rest_points)
    return soles


def posed_soles(rest_points: Floats, turns: Floats, joints: Floats) -> Floats:
    """[..., 2, 4, 3] in the world, from global rotations [..., 24, 3, 3] and world joints [..., 24, 3]."""
    offsets = like(rest_soles(rest_points) - rest_points[SOLE_CARRIERS], turns)
    return joints[..., SOLE_CARRIERS, :] + rotate(turns[..., SOLE_CARRIERS, :, :], offsets)
