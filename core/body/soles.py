"""Points on the soles. Joints lie inside the body, so a sole can be under the floor while no joint is."""

import numpy as np

from ..arrays import Floats, like
from ..geometry.rotations import rotate
from .skeleton import LEGS, sole_level

SOLE_NAMES = ("inner_heel", "outer_heel", "inner_ball", "outer_ball", "little_toe", "toe_tip")
# [2, 6]: the joint that carries each point of the left and of the right sole.
SOLE_CARRIERS = np.array([[ankle] * 4 + [foot] * 2 for _, _, ankle, foot in LEGS])
# Where the dressed foot touches the floor: outward of the line from the ankle to the ball, and along it, in
# units of that line's level length.
_OUTLINE = np.array([[-0.07, -0.34], [0.16, -0.34], [-0.35, 1.0], [0.39, 0.95], [0.13, 1.42], [-0.25, 1.53]])


def rest_soles(rest_points: Floats, outline: Floats = _OUTLINE) -> Floats:
    """[2, 6, 3] the sole points of a skeleton [35, 3] at rest, or those of another `outline`."""
    soles = np.empty((2, len(outline), 3))
    for side, (_, _, ankle, foot) in enumerate(LEGS):
        x, _, z = forward = rest_points[foot] - rest_points[ankle]
        soles[side] = rest_points[ankle] + outline @ [np.multiply((z, 0, -x), 1 - 2 * side), forward]
    soles[..., 1] = sole_level(rest_points)
    return soles


def posed_soles(rest_points: Floats, turns: Floats, joints: Floats) -> Floats:
    """[..., 2, 6, 3] in the world, from global rotations [..., 24, 3, 3] and world joints [..., 24, 3]."""
    offsets = like(rest_soles(rest_points) - rest_points[SOLE_CARRIERS], turns)
    return joints[..., SOLE_CARRIERS, :] + rotate(turns[..., SOLE_CARRIERS, :, :], offsets)
