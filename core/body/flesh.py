"""How far the skin is from each point of the skeleton, where it can rest on the ground."""

import numpy as np

from ..arrays import Floats
from .skeleton import ANKLES, DEFAULT_REST, POINT_NAMES

_FLESH_M = {
    **{"pelvis": 0.1, "spine1": 0.08, "spine2": 0.08, "spine3": 0.1, "neck": 0.06, "head": 0.09, "ear": 0.05},
    **{"hip": 0.08, "knee": 0.05, "ankle": 0.04, "foot": 0.02, "heel": 0.027},
    **{"shoulder": 0.06, "elbow": 0.04, "wrist": 0.035},
    "hand": -1.0,  # no keypoint shows it, and it bends out of the way
}
FLESH_M = np.array([_FLESH_M.get(name.rpartition("_")[2], 0.0) for name in POINT_NAMES])
ABOVE_FEET = [p for p, name in enumerate(POINT_NAMES) if not name.endswith(("ankle", "foot", "heel", "toe"))]


def skin_heights(rest_points: Floats, points: Floats) -> Floats:
    """[..., 35] the height of the skin under each of a person's posed points [..., 35, 3]."""
    return points[..., 2] - FLESH_M * rest_points[ANKLES[0], 1] / DEFAULT_REST[ANKLES[0], 1]
