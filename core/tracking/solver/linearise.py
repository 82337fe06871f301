"""What the Gauss-Newton fits share: a frame's unknowns, the points that they move, and the Jacobian."""

import numpy as np

from ...arrays import Floats, cross
from ...body.kinematics import posed_points, turns_from_local
from ...body.skeleton import (
    ANCESTRY,
    ANKLES,
    BALLS,
    CHEST,
    COLLARS,
    ELBOWS,
    HANDS,
    HEAD,
    HIP_KEYPOINTS,
    HIPS,
    JOINTS,
    KEYPOINT_POINTS,
    KEYPOINTS,
    KNEES,
    PELVIS,
    POINT_PARENTS,
    SHOULDERS,
    SPINE,
)
from ...body.soles import SOLE_CARRIERS, posed_soles
from ...geometry.rotations import matrix_from_rotvec
from ..fit import Motion
from .terms import Term

JOINT_ERROR_RAD = 0.25  # keeps joints that no point pins down near the network's angles

# A frame's unknowns are a shift of the pelvis, then turns of these joints about their own axes.
_FREEDOM = {
    joint: axes
    for joints, axes in (
        ([PELVIS, SPINE[0], CHEST, HEAD, *HIPS, *ANKLES, *SHOULDERS], "xyz"),
        (KNEES + BALLS, "x"),
        (COLLARS, "yz"),
        (ELBOWS, "y"),
    )
    for joint in joints
}
_JOINT, _AXIS = np.array([(joint, "xyz".index(a)) for joint, axes in _FREEDOM.items() for a in axes]).T
UNKNOWNS = 3 + len(_JOINT)
KNEE_UNKNOWNS = 3 + np.flatnonzero(np.isin(_JOINT, KNEES))
CHANGE_PRECISION = np.where(np.arange(UNKNOWNS) < 3, 0, JOINT_ERROR_RAD**-2)

# The points that the terms are about: the keypoints, the balls of the feet and the hands; then the soles.
BODY_POINTS = [*KEYPOINT_POINTS, *BALLS, *HANDS]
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
    derivatives = np.zeros((*points.shape, UNKNOWNS))
    derivatives[..., :3] = np.eye(3)
    swing = cross(axes[:, _BY], points[:, _MOVED] - joints[:, _JOINT[_BY]])
    derivatives[:, _MOVED, :, 3 + _BY] = swing.swapaxes(0, 1)
    return derivatives


def about_hips(points: Floats) -> Floats:
    """[T, 22, ...] the keypoints relative to the middle of the hips, then that middle: the terms in which the
    network states its errors. It is linear, so it turns a Jacobian likewise."""
    hips = points[:, HIP_KEYPOINTS].mean(1, keepdims=True)
    return np.concatenate([points[:, :KEYPOINTS] - hips, hips], 1)


def prior_precision(motion: Motion) -> Floats:
    """[T, 22] the precision of the network's answer for each row of `about_hips`."""
    return np.column_stack(
        [_PRIOR_SHARE / motion.keypoint_error_m.clip(min=0.01) ** 2, motion.pelvis_error_m**-2.0]
    )


def chained(derivatives: Floats, term: Term) -> tuple[Floats, Floats]:
    """A term's gradient [T, U] and Hessian [T, U, U] by the unknowns, through its Jacobian [T, P, 3, U]."""
    count, unknowns = len(derivatives), derivatives.shape[-1]
    transposed = derivatives.reshape(count, -1, unknowns).swapaxes(1, 2)
    is_diagonal = term.hessian.ndim == term.gradient.ndim
    weighted = term.hessian[..., None] * derivatives if is_diagonal else term.hessian @ derivatives
    gradient = transposed @ term.gradient.reshape(count, -1, 1)
    return gradient[..., 0], transposed @ weighted.reshape(count, -1, unknowns)
