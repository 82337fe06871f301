"""Refinement: the network's motion is the prior of a robust fit to the rays, with planted feet and a floor.

Over changes x_t to the pelvis and the joints' angles, it minimises the sum of

    rays        Geman-McClure of each keypoint's distance from its rays
    prior       Cauchy of each keypoint's distance from the network's, in the errors that the network expects
    smoothness  the squared change of that distance from one frame to the next
    lock        the squared step of each planted heel and ball
    standing    their squared height over the floor, where they are near it
    floor       the squared depth of each point under the floor
    joints      |x_t|^2, and the squared angle of a knee that bends forwards

by Gauss-Newton with IRLS and an active set for the floor. Each term is about one frame or two in a row, so
the normal equations are block-tridiagonal, and a banded Cholesky factorisation solves them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ...arrays import Bools, Floats, dot
from ...body.kinematics import local_turns
from ...body.skeleton import COCO, CONTACT_JOINTS, JOINTS, KEYPOINTS, KNEES, sole_level
from ..fit import Motion
from ..rays import Rays
from ..threads import one_blas_thread
from .linearise import (
    BODY_POINTS,
    CHANGE_PRECISION,
    KNEE_UNKNOWNS,
    POINTS,
    UNKNOWNS,
    about_hips,
    chained,
    fitted_points,
    jacobian,
    prior_precision,
    turned,
)
from .terms import RAY_OUTLIER_M, Term, gaussian_term, limit_term, prior_term, ray_term, step_term

ITERATIONS = 3
CHUNK_FRAMES, LEAD_FRAMES = 450, 30  # solved at once, and solved beyond that so that the seam is smooth

POSE_MEMORY_FRAMES, PLACE_MEMORY_FRAMES = 5.0, 10.0  # corrections change over about this many frames
SMOOTHING_FRAMES = 1.4  # the network's own flicker is smoothed by a Gaussian of this width
LOCK_M = 0.0007  # a planted joint's step from frame to frame
PLANTED = 0.25  # a foot is locked above this probability of contact: a wrong lock shows less than a slide
STANDING_ERROR_M, STANDING_REACH_M = 0.012, 0.04  # planted feet this near the floor are drawn to it
FLICKER_M, FLICKER_FRAMES = 0.006, 4.0  # what that takes out is kept where it stays above this for so long
KNEE_LIMIT_RAD = 0.01
PENETRATION_M, JOINT_CLEARANCE_M = 0.0005, 0.012
# Two things keep points from hopping in and out of the floor between iterations: one that touches it is let
# go only this far above it, and one that is this near takes steps no longer than its height.
RELEASE_M, APPROACH_M = 0.005, 0.05

_CONTACTS = [BODY_POINTS.index(joint) for joint in CONTACT_JOINTS]
_CLEARANCE_M = np.where(np.arange(POINTS) < len(BODY_POINTS), JOINT_CLEARANCE_M, 0.0)
_CLEARANCE_M[COCO:KEYPOINTS] = -1  # a heel or toe marker is covered by the soles


@dataclass(frozen=True)
class Posed:
    """A skeleton's motion over some frames."""

    turns: Floats  # [T, 24, 3, 3]
    pelvis: Floats  # [T, 3]

    def __getitem__(self, rows: slice) -> "Posed":
        return Posed(self.turns[rows], self.pelvis[rows])


def refine(
    motion: Motion,
    rays: Rays,
    ground: Floats,
    rest_points: Floats,
    before: Posed | None = None,
    pace: float = 1.0,
) -> Posed:
    """The skeleton `rest_points` posed to follow `motion` and the person's rays on frames.

    `ground` [T] is the floor's height, or -inf where the person is not on it. If the first frame has been
    settled already, `before` holds it and it does not move. There are `pace` frames to one of the network's,
    in which this file's constants are given.
    """
    count, frame = len(motion.frames), rays.frame
    pose = Posed(np.empty((count, JOINTS, 3, 3)), np.empty((count, 3)))
    for start in range(0, max(count - LEAD_FRAMES, 1), CHUNK_FRAMES):
        rows = slice(start, start + CHUNK_FRAMES + LEAD_FRAMES)
        part = motion[rows]
        near = np.arange(*np.searchsorted(frame, [part.frames[0], part.frames[-1] + 1]))
        seen = rays[near[np.isin(frame[near], part.frames)]]
        held = pose[start : start + 1] if start else before
        solved = _solve(part, seen, ground[rows], rest_points, held, pace)
        pose.turns[rows], pose.pelvis[rows] = solved.turns, solved.pelvis
    return pose


def _solve(
    motion: Motion, rays: Rays, ground: Floats, rest_points: Floats, held: Posed | None, pace: float
) -> Posed:
    count, turns, start = len(motion.frames), motion.turns.astype(float), motion.pelvis.copy()
    joined, planted = np.diff(motion.frames) == 1, motion.contacts > PLANTED
    # The linked rows are those of the prior, then the heels and balls, which have none.
    prior = _smoothed(about_hips(fitted_points(motion.rest_points, turns, start)[1]), joined, pace)
    prior = np.pad(prior, [(0, 0), (0, len(_CONTACTS)), (0, 0)])
    precision = prior_precision(motion)
    stiffness = np.concatenate([_smoothness(precision), _lock(planted)], 1) * joined[:, None, None] * pace**2
    precision = np.pad(precision, [(0, 0), (0, len(_CONTACTS))])
    if held is not None:
        turns[:1], start[:1] = held.turns, held.pelvis
    local, ray_rows = local_turns(turns), np.searchsorted(motion.frames, rays.frame)
    knee_angles = np.arctan2(local[:, KNEES, 2, 1], local[:, KNEES, 1, 1])
    standing_height = ground[:, None] + rest_points[CONTACT_JOINTS, 1] - sole_level(rest_points)

    change = np.zeros((count, UNKNOWNS))
    joints, points = fitted_points(rest_points, turns, start)
    touching = np.zeros(points.shape[:2], bool)
    # Where the prior is far out, a ray that misses it is no outlier, and the way to it is longer.
    outlier_m = motion.keypoint_error_m[ray_rows].clip(min=RAY_OUTLIER_M)
    for _ in range(ITERATIONS * (1 + bool((outlier_m.mean(1) > 2 * RAY_OUTLIER_M).any()))):
        on_points = ray_term(rays, ray_rows, points, outlier_m)
        clearance = (points[..., 2] - ground[:, None] - _CLEARANCE_M).clip(max=1)
        touching = clearance < np.where(touching, RELEASE_M, PENETRATION_M)
        standing = standing_term((points[:, _CONTACTS, 2] - standing_height).clip(max=1), planted)
        for columns, term in ((np.s_[:], floor_term(clearance, touching)), (_CONTACTS, standing)):
            on_points.gradient[:, columns, 2] += term.gradient
            on_points.hessian[:, columns, 2, 2] += term.hessian
        residuals = _linked(points) - prior
        a, b = prior_term(residuals, precision), step_term(residuals, stiffness)
        on_linked = Term(a.cost + b.cost, a.gradient + b.gradient, a.hessian + b.hessian)
        _, gradient, damping = joint_term(change, knee_angles)
        if held is not None:
            damping[0] = 1e16

        by_change = jacobian(turns, joints, points)
        linked = _linked(by_change)
        by_terms, diagonal = map(np.add, chained(by_change, on_points), chained(linked, on_linked))
        linked = linked.reshape(count, -1, UNKNOWNS)
        coupling = -stiffness.reshape(count - 1, linked.shape[1], 1)
        off_diagonal = linked[:-1].swapaxes(1, 2) @ (coupling * linked[1:])
        change -= solve_block_tridiagonal(diagonal, off_diagonal, damping, gradient + by_terms)
        turns = turned(local, change)
        joints, points = fitted_points(rest_points, turns, start + change[:, :3])
    return Posed(turns, start + change[:, :3] + _last_lift(joints, points, ground, held is not None))


def floor_term(clearance: Floats, touching: Bools) -> Term:
    """By the points' heights. One that is near the floor is damped, so that it does not step through it."""
    term = gaussian_term(clearance, touching / PENETRATION_M**2)
    return term._replace(hessian=term.hessian + (clearance < APPROACH_M) / (clearance**2 + RELEASE_M**2))


def standing_term(gaps: Floats, planted: Bools) -> Term:
    """By the heights [T, 4] of the heels and balls over where they would stand."""
    return gaussian_term(gaps, planted * (abs(gaps) < STANDING_REACH_M) / STANDING_ERROR_M**2)


def joint_term(change: Floats, knee_angles: Floats) -> Term:
    """By the unknowns [T, U]."""
    cost, gradient, hessian = gaussian_term(change, np.tile(CHANGE_PRECISION, (len(change), 1)))
    knees, hessian = limit_term(knee_angles + change[:, KNEE_UNKNOWNS], KNEE_LIMIT_RAD), hessian.copy()
    gradient[:, KNEE_UNKNOWNS] += knees.gradient
    hessian[:, KNEE_UNKNOWNS] += knees.hessian
    return Term(cost + knees.cost, gradient, hessian)


def _smoothness(precision: Floats) -> Floats:
    """[T - 1, 22, 3] the precision of the change in the prior's residuals."""
    memory = np.append(np.full(KEYPOINTS, POSE_MEMORY_FRAMES), PLACE_MEMORY_FRAMES)
    return (np.maximum(precision[1:], precision[:-1]) * memory**2)[..., None] * np.ones(3)


def _lock(planted: Bools) -> Floats:
    """[T - 1, 4, 3] the precision of the steps of the heels and balls. A planted one may still rise."""
    return (planted[1:] & planted[:-1])[..., None] / LOCK_M**2 * np.array([1, 1, 0.01])


def _linked(points: Floats) -> Floats:
    return np.concatenate([about_hips(points), points[:, _CONTACTS]], 1)


def _smoothed(values: Floats, joined: Bools, pace: float) -> Floats:
    """With flicker taken out by twicing a Gaussian filter. Fast motion and the ends are left alone."""
    once = gaussian_filter1d(values, SMOOTHING_FRAMES * pace, axis=0, mode="nearest")
    smooth = once + gaussian_filter1d(values - once, SMOOTHING_FRAMES * pace, axis=0, mode="nearest")
    energy = gaussian_filter1d(dot(values - smooth, values - smooth), FLICKER_FRAMES * pace, axis=0)[
        ..., None
    ]
    smooth += (values - smooth) * energy**2 / (energy**2 + FLICKER_M**4)
    near_end = maximum_filter1d(~np.append(joined, False) | ~np.append(False, joined), round(5 * pace))
    return np.where(near_end[:, None, None], values, smooth)


def solve_block_tridiagonal(
    diagonal: Floats, off_diagonal: Floats, damping: Floats, gradient: Floats
) -> Floats:
    """[T, n] from blocks [T, n, n] and those to their right [T - 1, n, n], with `damping` on the diagonal."""
    count, n = gradient.shape
    # One spare column a row shifts each row by one when the block is read flat: LAPACK's banded layout.
    band = np.zeros((count, n * (3 * n + 1)))
    blocks = band[:, : 3 * n * n].reshape(count, n, 3 * n)
    blocks[:, :, :n], blocks[:-1, :, n : 2 * n] = diagonal, off_diagonal
    band = band.reshape(count * n, 3 * n + 1)[:, : 2 * n]
    band[:, 0] += damping.ravel()
    with one_blas_thread():
        return solveh_banded(band.T, gradient.ravel(), lower=True, check_finite=False).reshape(count, n)


def _last_lift(joints: Floats, points: Floats, ground: Floats, first_is_held: bool) -> Floats:
    """[T, 3] an eased rise that clears whatever is still under the floor."""
    lowest = np.minimum(joints[..., 2].min(1) - 0.002, points[:, len(BODY_POINTS) :, 2].min(1))
    depth = (ground - lowest).clip(min=0)
    rise = np.maximum(gaussian_filter1d(maximum_filter1d(depth, 5), 1.5), depth)
    rise[0] *= not first_is_held
    return rise[:, None] * (0, 0, 1)
