"""Refinement: the network's motion is the prior of a robust fit to the rays, with planted feet and a floor.

Gauss-Newton on small changes to the pelvis and the joints. Every term is about a point's position in one
frame or its step to the next, so the normal equations are banded in time.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from threadpoolctl import ThreadpoolController

from ...arrays import Bools, Floats, dot
from ...body.kinematics import local_turns
from ...body.skeleton import COCO, CONTACT_JOINTS, JOINTS, KEYPOINTS, sole_level
from ..fit import Motion
from ..rays import Rays
from .linearise import (
    BODY_POINTS,
    DAMPING,
    KNEES,
    POINTS,
    UNKNOWNS,
    about_hips,
    fitted_points,
    jacobian,
    prior_precision,
    ray_terms,
    turned,
)

ITERATIONS = 3
CHUNK_FRAMES, LEAD_FRAMES = 450, 30  # solved at once, and solved beyond that so that the seam is smooth

# Against the errors that the network expects of itself. The errors of both last for many frames.
RAY_ERROR_M = 0.012
PRIOR_OUTLIER = 2.0  # in those expected errors: beyond that, the network gives way
POSE_MEMORY_FRAMES, PLACE_MEMORY_FRAMES = 5.0, 10.0  # corrections change over about this many frames
CALM_FRAMES = 1.4  # the network's own flicker is smoothed by a Gaussian of this width
LOCK_M = 0.0007  # a planted joint's step from frame to frame
PLANTED = 0.25  # a foot is locked above this probability of contact: a wrong lock shows less than a slide
STANDING_ERROR_M, STANDING_REACH_M = 0.012, 0.04  # planted feet this near the floor are drawn to it
PENETRATION_M, JOINT_CLEARANCE_M = 0.0005, 0.012
# Two things keep points from hopping in and out of the floor between iterations: one that touches it is let
# go only this far above it, and one that is this near takes steps no longer than its height.
RELEASE_M, APPROACH_M = 0.005, 0.05

_CONTACTS = [BODY_POINTS.index(joint) for joint in CONTACT_JOINTS]
_CLEARANCE_M = np.where(np.arange(POINTS) < len(BODY_POINTS), JOINT_CLEARANCE_M, 0.0)
_CLEARANCE_M[COCO:KEYPOINTS] = -1  # a heel or toe marker is covered by the soles
_LIBRARIES = ThreadpoolController()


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
    pose = Pose(np.empty((count, JOINTS, 3, 3)), np.empty((count, 3)))
    for start in range(0, max(count - LEAD_FRAMES, 1), CHUNK_FRAMES):
        rows = slice(start, start + CHUNK_FRAMES + LEAD_FRAMES)
        part = motion[rows]
        near = np.arange(*np.searchsorted(frame, [part.frames[0], part.frames[-1] + 1]))
        seen = rays[near[np.isin(frame[near], part.frames)]]
        held = pose[start : start + 1] if start else before
        solved = _solve(part, seen, ground[rows], rest_points, held)
        pose.turns[rows], pose.pelvis[rows] = solved.turns, solved.pelvis
    return pose


def _solve(motion: Motion, rays: Rays, ground: Floats, rest_points: Floats, held: Pose | None) -> Pose:
    count, turns, start = len(motion.frames), motion.turns.astype(float), motion.pelvis.copy()
    joined = np.diff(motion.frames) == 1
    prior = _calmed(about_hips(fitted_points(motion.rest_points, turns, start)[1]), joined)
    if held is not None:
        turns[:1], start[:1] = held.turns, held.pelvis
    local = local_turns(turns)
    knee_angles = np.arctan2(local[:, 4:6, 2, 1], local[:, 4:6, 1, 1])
    sureness, planted = prior_precision(motion), motion.contacts > PLANTED
    memory = np.append(np.full(KEYPOINTS, POSE_MEMORY_FRAMES), PLACE_MEMORY_FRAMES)
    smooth = (np.maximum(sureness[1:], sureness[:-1]) * memory**2)[..., None] * np.ones(3)
    lock = (planted[1:] & planted[:-1])[..., None] / LOCK_M**2 * np.array([1, 1, 0.01])
    stiffness = np.concatenate([smooth, lock], 1) * joined[:, None, None]
    springs = np.pad(stiffness, [(1, 1), (0, 0), (0, 0)])
    standing = ground[:, None] + rest_points[CONTACT_JOINTS, 1] - sole_level(rest_points)
    ray_rows = np.searchsorted(motion.frames, rays.frame)

    change = np.zeros((count, UNKNOWNS))
    joints, points = fitted_points(rest_points, turns, start)
    touching = np.zeros(points.shape[:2], bool)
    for _ in range(ITERATIONS):
        precision, pull = ray_terms(rays, ray_rows, points, RAY_ERROR_M)
        sunk = (ground[:, None] + _CLEARANCE_M - points[..., 2]).clip(min=-1)
        touching = sunk > -np.where(touching, RELEASE_M, PENETRATION_M)
        pressed = touching / PENETRATION_M**2
        gap = (standing - points[:, _CONTACTS, 2]).clip(min=-1)
        drawn = planted * (abs(gap) < STANDING_REACH_M) / STANDING_ERROR_M**2
        precision[..., 2, 2] += pressed + (sunk > -APPROACH_M) / (sunk**2 + RELEASE_M**2)
        pull[..., 2] += pressed * sunk
        precision[:, _CONTACTS, 2, 2] += drawn
        pull[:, _CONTACTS, 2] += drawn * gap

        # The terms that link frames: the prior's rows, and the planted joints, whose steps should be nil.
        off = np.concatenate([prior - about_hips(points), -points[:, _CONTACTS]], 1)
        trust = np.pad(sureness, [(0, 0), (0, len(_CONTACTS))])
        trust = (trust / (1 + trust * dot(off, off) / PRIOR_OUTLIER**2))[..., None]
        tension = np.pad(stiffness * np.diff(off, axis=0), [(1, 1), (0, 0), (0, 0)])

        slopes = jacobian(turns, joints, points)
        flat = slopes.reshape(count, -1, UNKNOWNS).swapaxes(1, 2)
        linked = np.concatenate([about_hips(slopes), slopes[:, _CONTACTS]], 1).reshape(count, -1, UNKNOWNS)
        across = linked.swapaxes(1, 2)
        same = flat @ (precision @ slopes).reshape(count, -1, UNKNOWNS)
        same += across @ (linked * (trust + springs[1:] + springs[:-1]).reshape(count, -1, 1))
        following = across[:-1] @ (linked[1:] * -stiffness.reshape(count - 1, linked.shape[1], 1))
        force = trust * off + tension[:-1] - tension[1:]
        gradient = (flat @ pull.reshape(count, -1, 1) + across @ force.reshape(count, -1, 1))[..., 0]

        damping = np.tile(DAMPING, (count, 1))
        gradient -= damping * change
        overbent = (knee_angles + change[:, KNEES]).clip(max=0)  # knees do not bend forwards
        damping[:, KNEES] += 1e4 * (overbent < 0)
        gradient[:, KNEES] -= 1e4 * overbent
        if held is not None:
            damping[0] = 1e16
        change += _solve_chain(same, following, damping, gradient)
        turns = turned(local, change)
        joints, points = fitted_points(rest_points, turns, start + change[:, :3])
    return Pose(turns, start + change[:, :3] + _last_lift(joints, points, ground, held is not None))


def _calmed(values: Floats, joined: Bools) -> Floats:
    """Smoothed twice over, so that flicker goes and the peaks of real motion stay. Ends are left alone."""
    once = gaussian_filter1d(values, CALM_FRAMES, axis=0, mode="nearest")
    calm = once + gaussian_filter1d(values - once, CALM_FRAMES, axis=0, mode="nearest")
    near_end = maximum_filter1d(~np.append(joined, False) | ~np.append(False, joined), 5)
    return np.where(near_end[:, None, None], values, calm)


def _solve_chain(same: Floats, following: Floats, damping: Floats, gradient: Floats) -> Floats:
    """Solve normal equations whose blocks couple each frame to itself and to the following one."""
    count, n = gradient.shape
    # One spare column a row shifts each row by one when the block is read flat: LAPACK's banded layout.
    band = np.zeros((count, n * (3 * n + 1)))
    blocks = band[:, : 3 * n * n].reshape(count, n, 3 * n)
    blocks[:, :, :n], blocks[:-1, :, n : 2 * n] = same, following
    band = band.reshape(count * n, 3 * n + 1)[:, : 2 * n]
    band[:, 0] += damping.ravel()
    # BLAS threads gain nothing on blocks this small, and on a busy machine they spin for minutes.
    with _LIBRARIES.limit(limits=1, user_api="blas"):
        return solveh_banded(band.T, gradient.ravel(), lower=True, check_finite=False).reshape(count, n)


def _last_lift(joints: Floats, points: Floats, ground: Floats, first_is_held: bool) -> Floats:
    """[T, 3] an eased rise that clears whatever is still under the floor."""
    lowest = np.minimum(joints[..., 2].min(1) - 0.002, points[:, len(BODY_POINTS) :, 2].min(1))
    depth = (ground - lowest).clip(min=0)
    rise = np.maximum(gaussian_filter1d(maximum_filter1d(depth, 5), 1.5), depth)
    rise[0] *= not first_is_held
    return rise[:, None] * (0, 0, 1)
