"""Points on the soles. Joints lie inside the body, so a sole can be under the floor while no joint is."""

import numpy as np

from ..arrays import Floats, like
from ..geometry.rotations import rotate
from .skeleton import LEGS, POINT_NAMES, mirrored, sole_level

# Where the dressed foot touches the floor: outward of the line from the ankle to the ball, and along it, in
# units of that line's level length. Points past the ball, at 1, bend with the toes.
_POINTS = {
    "inner_heel": (-0.07, -0.34),
    "outer_heel": (0.16, -0.34),
    "inner_ball": (-0.35, 1.0),
    "outer_ball": (0.39, 0.95),
    "inner_toes": (-0.34, 1.3),
    "outer_toes": (0.35, 1.15),
    "middle_toe": (0.13, 1.42),
    "toe_tip": (-0.22, 1.53),
}
_OUTLINE = np.array(list(_POINTS.values()))
# [2, K]: the joint that carries each point of the left and of the right sole.
SOLE_CARRIERS = np.array([np.where(_OUTLINE[:, 1] > 1, foot, ankle) for _, _, ankle, foot in LEGS])
_MIRRORED = mirrored(POINT_NAMES)


def rest_soles(rest_points: Floats, outline: Floats = _OUTLINE) -> Floats:
    """[2, K, 3] the sole points of a skeleton [35, 3] at rest, or those of another `outline`."""
    soles = np.empty((2, len(outline), 3))
    for side, (_, _, ankle, foot) in enumerate(LEGS):
        x, _, z = forward = rest_points[foot] - rest_points[ankle]
        soles[side] = rest_points[ankle] + outline @ [np.multiply((z, 0, -x), 1 - 2 * side), forward]
    # `sole_level` looks at the left foot, and a real person's legs differ.
    soles[0, :, 1], soles[1, :, 1] = sole_level(rest_points), sole_level(rest_points[_MIRRORED])
    return soles


def posed_soles(rest_points: Floats, turns: Floats, joints: Floats) -> Floats:
    """[..., 2, K, 3] in the world, from global rotations [..., 24, 3, 3] and world joints [..., 24, 3]."""
    offsets = like(rest_soles(rest_points) - rest_points[SOLE_CARRIERS], turns)
    return joints[..., SOLE_CARRIERS, :] + rotate(turns[..., SOLE_CARRIERS, :, :], offsets)
