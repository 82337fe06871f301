"""Refinement: the network's motion is the prior of a robust fit to the rays, with planted feet and a floor.

Gauss-Newton on small changes to the pelvis and the joints. Every term is about a point's position in one
frame or its step to the next, so the normal equations are banded in time.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..arrays import Floats, cross, dot
from ..body.kinematics import local_turns, posed_points, turns_from_local
from ..body.skeleton import (
    ANCESTRY,
    CONTACT_JOINTS,
    JOINTS,
    KEYPOINT_POINTS,
    KEYPOINTS,
    POINT_PARENTS,
    sole_level,
)
from ..body.soles import SOLE_CARRIERS, posed_soles
from ..geometry.rotations import matrix_from_rotvec
from .fit import Motion
from .rays import Rays

ITERATIONS = 4
CHUNK_FRAMES, LEAD_FRAMES = 450, 30  # solved at once, and solved beyond that so that the seam is smooth

# A detector's errors last for many frames, and the network has used these rays already, so one ray counts as
# far less sure than it is. Rays win only where several cameras keep disagreeing with the network.
RAY_ERROR_M, RAY_OUTLIER_M = 0.07, 0.06
PRIOR_MEMORY_FRAMES = 4.0  # corrections change over about this many frames
PRIOR_OUTLIER = 1.5  # in the network's expected errors: beyond that, it gives way
JOINT_ERROR_RAD = 0.25
LOCK_M = 0.0002  # a planted joint's step from frame to frame
PLANTED = 0.5  # the contact probability above which a foot is locked
STANDING_ERROR_M, STANDING_REACH_M = 0.02, 0.04  # planted feet this near the floor are drawn to it
PENETRATION_M, JOINT_CLEARANCE_M = 0.0005, 0.012

# The joints that may turn, and about which of their own axes.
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
_UNKNOWNS = 3 + len(_JOINT)
_KNEES = 3 + np.flatnonzero(np.isin(_JOINT, (4, 5)))
# The points that the terms are about: the keypoints, the balls of the feet and the hands; then the soles.
_POINTS = [*KEYPOINT_POINTS, 10, 11, 22, 23]
_CARRIERS = [*(POINT_PARENTS[point] for point in _POINTS), *SOLE_CARRIERS.ravel()]
_MOVES = ANCESTRY[_CARRIERS][:, _JOINT]
_CONTACTS = [_POINTS.index(joint) for joint in CONTACT_JOINTS]
_CLEARANCE_M = np.where(np.arange(len(_CARRIERS)) < len(_POINTS), JOINT_CLEARANCE_M, 0.0)
_CLEARANCE_M[17:KEYPOINTS] = -1  # a heel or toe marker is covered by the soles
# How far each point's prior is trusted, and the keypoint whose expected error it takes.
_TRUST = np.where(np.arange(len(_CARRIERS)) < len(_POINTS), 1.0, 0.05)
_TRUST[:5], _TRUST[17:KEYPOINTS] = 0.4, 0.2
_ERROR_OF = [*range(KEYPOINTS), 19, 20, 9, 10, *np.repeat([19, 20], SOLE_CARRIERS.shape[1])]


@dataclass(frozen=True)
class Pose:
    """A skeleton's motion over some frames."""

    turns: Floats  # [T, 24, 3, 3]
    pelvis: Floats  # [T, 3]

    def __getitem__(self, rows: slice) -> "Pose":
        return Pose(self.turns[rows], self.pelvis[rows])


def refine(
    motion: Motion, rays: Rays, ground: Floats, rest_points: Floats, before: Pose | None = None
) -> Pose:
    """The skeleton `rest_points` posed to follow `motion` and the person's rays on frames.

    `ground` [T] is the floor's height, or -inf where the person is not on it. If the first frame has been
    settled already, `before` holds it and it does not move.
    """
    count, frame = len(motion.frames), rays.frame
    turns, pelvis = np.empty((count, JOINTS, 3, 3)), np.empty((count, 3))
    for start in range(0, max(count - LEAD_FRAMES, 1), CHUNK_FRAMES):
        rows = slice(start, start + CHUNK_FRAMES + LEAD_FRAMES)
        part = motion[rows]
        near = np.arange(*np.searchsorted(frame, [part.frames[0], part.frames[-1] + 1]))
        seen = rays[near[np.isin(frame[near], part.frames)]]
        held = Pose(turns[start : start + 1], pelvis[start : start + 1]) if start else before
        solved = _solve(part, seen, ground[rows], rest_points, held)
        turns[rows], pelvis[rows] = solved.turns, solved.pelvis
    return Pose(turns, pelvis)


def _points(rest_points: Floats, turns: Floats, pelvis: Floats) -> tuple[Floats, Floats]:
    """The joints, and the points that the terms are about."""
    points = posed_points(rest_points, turns, pelvis)
    soles = posed_soles(rest_points, turns, points).reshape(len(turns), -1, 3)
    return points[:, :JOINTS], np.concatenate([points[:, _POINTS], soles], 1)


def _solve(motion: Motion, rays: Rays, ground: Floats, rest_points: Floats, held: Pose | None) -> Pose:
    count, turns, start = len(motion.frames), motion.turns.astype(float), motion.pelvis.copy()
    prior = _points(motion.rest_points, turns, start)[1]
    if held is not None:
        turns[:1], start[:1] = held.turns, held.pelvis
    local = local_turns(turns)
    knee_angles = np.arctan2(local[:, 4:6, 2, 1], local[:, 4:6, 1, 1])
    error_m = np.hypot(motion.keypoint_error_m[:, _ERROR_OF], 0.5 * motion.pelvis_error_m[:, None])
    joined = (np.diff(motion.frames) == 1)[:, None]
    smooth = (
        joined * _TRUST * (PRIOR_MEMORY_FRAMES / np.minimum(error_m[1:], error_m[:-1]).clip(max=0.04)) ** 2
    )
    lock = np.zeros((count - 1, len(_CARRIERS), 3))
    planted = motion.contacts > PLANTED
    lock[:, _CONTACTS] = (joined & planted[1:] & planted[:-1])[..., None] / LOCK_M**2 * np.array([1, 1, 0.01])
    stiffness = smooth[..., None] + lock
    standing = ground[:, None] + rest_points[CONTACT_JOINTS, 1] - sole_level(rest_points)
    ray_rows = np.searchsorted(motion.frames, rays.frame)

    change = np.zeros((count, _UNKNOWNS))
    joints, points = _points(rest_points, turns, start)
    for _ in range(ITERATIONS):
        off = prior - points
        trust = _TRUST / (error_m**2 + dot(off, off) / PRIOR_OUTLIER**2)
        weight, force = np.repeat(trust[..., None], 3, 2), trust[..., None] * off

        sunk = (ground[:, None] + _CLEARANCE_M - points[..., 2]).clip(min=-1)
        pressed = (sunk > -PENETRATION_M) / PENETRATION_M**2
        gap = (standing - points[:, _CONTACTS, 2]).clip(min=-1)
        drawn = planted * (abs(gap) < STANDING_REACH_M) / STANDING_ERROR_M**2
        weight[..., 2] += pressed
        force[..., 2] += pressed * sunk
        weight[:, _CONTACTS, 2] += drawn
        force[:, _CONTACTS, 2] += drawn * gap

        tension = smooth[..., None] * np.diff(off, axis=0) - lock * np.diff(points, axis=0)
        force[1:] += tension
        force[:-1] -= tension
        weight[1:] += stiffness
        weight[:-1] += stiffness
        precision = weight[..., None] * np.eye(3)
        _add_rays(precision, force, rays, ray_rows, points)

        damping = np.tile(np.where(np.arange(_UNKNOWNS) < 3, 0, JOINT_ERROR_RAD**-2), (count, 1))
        restoring = -damping * change
        overbent = (knee_angles + change[:, _KNEES]).clip(max=0)  # knees do not bend forwards
        damping[:, _KNEES] += 1e4 * (overbent < 0)
        restoring[:, _KNEES] -= 1e4 * overbent
        if held is not None:
            damping[0] = 1e16
        change += _step(_jacobian(turns, joints, points), precision, stiffness, force, damping, restoring)

        rotvecs = np.zeros((count, JOINTS, 3))
        rotvecs[:, _JOINT, _AXIS] = change[:, 3:]
        turns = turns_from_local(local @ matrix_from_rotvec(rotvecs))
        joints, points = _points(rest_points, turns, start + change[:, :3])
    return Pose(turns, start + change[:, :3] + _last_lift(joints, points, ground, held is not None))


def _add_rays(precision: Floats, force: Floats, rays: Rays, rows: Floats, points: Floats) -> None:
    """Add each keypoint's pull towards its rays, weaker for those that miss it widely."""
    if not len(rays):
        return
    offset = cross(rays.directions, rays.moments(points[rows, :KEYPOINTS]))
    weight = (rays.scores**2 / RAY_ERROR_M**2 / (1 + dot(offset, offset) / RAY_OUTLIER_M**2) ** 2)[..., None]
    across = np.eye(3, dtype=np.float32) - rays.directions[..., None] * rays.directions[..., None, :]
    frames, first = np.unique(rows, return_index=True)
    precision[frames, :KEYPOINTS] += np.add.reduceat(weight[..., None] * across, first)
    force[frames, :KEYPOINTS] += np.add.reduceat(weight * offset, first)


def _jacobian(turns: Floats, joints: Floats, points: Floats) -> Floats:
    """[T, P, 3, U] how each point moves with each unknown: the pelvis's position, then the joints' angles."""
    axes = turns.swapaxes(2, 3)[:, _JOINT, _AXIS]
    jacobian = np.zeros((*points.shape, _UNKNOWNS))
    jacobian[..., :3] = np.eye(3)
    point, unknown = np.nonzero(_MOVES)
    turned = cross(axes[:, unknown], points[:, point] - joints[:, _JOINT[unknown]])
    jacobian[:, point, :, 3 + unknown] = turned.swapaxes(0, 1)
    return jacobian


def _step(
    jacobian: Floats, precision: Floats, stiffness: Floats, force: Floats, damping: Floats, restoring: Floats
) -> Floats:
    """Solve the normal equations, whose blocks couple each frame to itself and to the next."""
    count, n = damping.shape
    flat = jacobian.reshape(count, -1, n)
    across = flat.swapaxes(1, 2)
    # One spare column a row shifts each row by one when the block is read flat: LAPACK's banded layout.
    band = np.zeros((count, n * (3 * n + 1)))
    blocks = band[:, : 3 * n * n].reshape(count, n, 3 * n)
    blocks[:, :, :n] = across @ (precision @ jacobian).reshape(count, -1, n)
    blocks[:-1, :, n : 2 * n] = across[:-1] @ (flat[1:] * -stiffness.reshape(count - 1, flat.shape[1], 1))
    band = band.reshape(count * n, 3 * n + 1)[:, : 2 * n]
    band[:, 0] += damping.ravel()
    gradient = (across @ force.reshape(count, -1, 1))[..., 0] + restoring
    return solveh_banded(band.T, gradient.ravel(), lower=True, check_finite=False).reshape(count, n)


def _last_lift(joints: Floats, points: Floats, ground: Floats, first_is_held: bool) -> Floats:
    """[T, 3] an eased rise that clears whatever is still under the floor."""
    lowest = np.minimum(joints[..., 2].min(1) - 0.002, points[:, len(_POINTS) :, 2].min(1))
    depth = (ground - lowest).clip(min=0)
    rise = np.maximum(gaussian_filter1d(maximum_filter1d(depth, 5), 1.5), depth)
    rise[0] *= not first_is_held
    return rise[:, None] * (0, 0, 1)
