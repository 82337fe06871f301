"""What the Gauss-Newton fits share: a frame's unknowns, the points that they move, and the rays' pull."""

import numpy as np

from ...arrays import Floats, Ints, cross, dot
from ...body.kinematics import posed_points, turns_from_local
from ...body.skeleton import ANCESTRY, JOINTS, KEYPOINT_DIFFICULTY, KEYPOINT_POINTS, KEYPOINTS, POINT_PARENTS
from ...body.soles import SOLE_CARRIERS, posed_soles
from ...geometry.rotations import matrix_from_rotvec
from ..fit import Motion
from ..rays import Rays

JOINT_ERROR_RAD = 0.25  # keeps joints that no point pins down near the network's angles
RAY_OUTLIER_M = 0.11

# A frame's unknowns are a shift of the pelvis, then turns of these joints about their own axes.
_FREEDOM = {
    0: "xyz",
    1: "xyz",
    2: "xyz",
    3: "xyz",
    4: "x",
    5: "x",
    7: "xyz",
    8: "xyz",
    9: "xyz",
    10: "x",
    11: "x",
}
_FREEDOM |= {13: "yz", 14: "yz", 15: "xyz", 16: "xyz", 17: "xyz", 18: "y", 19: "y"}
_JOINT, _AXIS = np.array([(joint, "xyz".index(a)) for joint, axes in _FREEDOM.items() for a in axes]).T
UNKNOWNS = 3 + len(_JOINT)
KNEES = 3 + np.flatnonzero(np.isin(_JOINT, (4, 5)))
DAMPING = np.where(np.arange(UNKNOWNS) < 3, 0, JOINT_ERROR_RAD**-2)

# The points that the terms are about: the keypoints, the balls of the feet and the hands; then the soles.
BODY_POINTS = [*KEYPOINT_POINTS, 10, 11, 22, 23]
_CARRIERS = [*(POINT_PARENTS[point] for point in BODY_POINTS), *SOLE_CARRIERS.ravel()]
POINTS = len(_CARRIERS)
_MOVED, _BY = np.nonzero(ANCESTRY[_CARRIERS][:, _JOINT])
# The network's errors on the face, or on a foot, go together: each of those points counts for less.
_PRIOR_SHARE = np.array([0.4] * 5 + [1.0] * 12 + [0.5] * 4)


def fitted_points(rest_points: Floats, turns: Floats, pelvis: Floats) -> tuple[Floats, Floats]:
    """The joints [T, 24, 3], and the points [T, P, 3] that the terms are about."""
    points = posed_points(rest_points, turns, pelvis)
    soles = posed_soles(rest_points, turns, points).reshape(len(turns), -1, 3)
    return points[:, :JOINTS], np.concatenate([points[:, BODY_POINTS], soles], 1)


def turned(local: Floats, change: Floats) -> Floats:
    """Global rotations after the turns in `change` [T, U] are applied to local rotations."""
    rotvecs = np.zeros((len(local), JOINTS, 3))
    rotvecs[:, _JOINT, _AXIS] = change[:, 3:]
    return turns_from_local(local @ matrix_from_rotvec(rotvecs))


def jacobian(turns: Floats, joints: Floats, points: Floats) -> Floats:
    """[T, P, 3, U] how each point moves with each unknown."""
    axes = turns.swapaxes(2, 3)[:, _JOINT, _AXIS]
    slopes = np.zeros((*points.shape, UNKNOWNS))
    slopes[..., :3] = np.eye(3)
    swing = cross(axes[:, _BY], points[:, _MOVED] - joints[:, _JOINT[_BY]])
    slopes[:, _MOVED, :, 3 + _BY] = swing.swapaxes(0, 1)
    return slopes


def about_hips(points: Floats) -> Floats:
    """[T, 22, ...] the keypoints relative to the middle of the hips, then that middle: the terms in which the
    network states its errors. It is linear, so it turns a Jacobian likewise."""
    hips = (points[:, 11:12] + points[:, 12:13]) / 2
    return np.concatenate([points[:, :KEYPOINTS] - hips, hips], 1)


def prior_precision(motion: Motion) -> Floats:
    """[T, 22] how far to trust the network on each row of `about_hips`."""
    return np.column_stack(
        [_PRIOR_SHARE / motion.keypoint_error_m.clip(min=0.01) ** 2, motion.pelvis_error_m**-2.0]
    )


def ray_terms(rays: Rays, rows: Ints, points: Floats, error_m: float) -> tuple[Floats, Floats]:
    """The precision [T, P, 3, 3] and pull [T, P, 3] of rays that belong to the sorted `rows` of `points`.
    A ray that misses widely pulls less."""
    precision, pull = np.zeros((*points.shape, 3)), np.zeros(points.shape)
    if len(rays):
        sight, offset = rays.offsets(points[rows, :KEYPOINTS])
        weight = (rays.scores / (error_m * np.array(KEYPOINT_DIFFICULTY, np.float32).clip(min=0.8))) ** 2
        weight = (weight / (1 + dot(offset, offset) / RAY_OUTLIER_M**2) ** 2)[..., None]
        across = np.eye(3, dtype=np.float32) - sight[..., None] * sight[..., None, :]
        frames, first = np.unique(rows, return_index=True)
        precision[frames, :KEYPOINTS] = np.add.reduceat(weight[..., None] * across, first)
        pull[frames, :KEYPOINTS] = np.add.reduceat(weight * offset, first)
    return precision, pull
