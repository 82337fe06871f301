"""A person's build, measured on the rays of their whole track.

Over sampled frames t, with a change x_t to each pose and one build b, it minimises

    share * sum_t (rays(x_t, b) + 1/2 |keypoints(x_t, b) - keypoints(0, b)|^2_network + 1/2 |x_t|^2_joints)
        + 1/2 |b - the network's build|^2_network,

by Gauss-Newton with IRLS. The poses are eliminated with a Schur complement. `share` discounts frames that are
near enough in time to have the same errors. The network's pose is taken on the build as it now is, so it has
no say in the build.
"""

import numpy as np

from ...body.kinematics import local_turns
from ...body.skeleton import rest_from_build
from ..fit import Build, Motion
from ..rays import Rays
from .linearise import (
    CHANGE_PRECISION,
    UNKNOWNS,
    about_hips,
    chained,
    fitted_points,
    jacobian,
    prior_precision,
    turned,
)
from .terms import gaussian_term, ray_term

ITERATIONS = 3
MAX_FRAMES, MIN_STEP_FRAMES = 150, 5
INDEPENDENT_FRAMES = 30  # errors last: frames nearer than this share their evidence
RAY_WEIGHT = 0.73  # a detector's errors of definition last for the whole track
_NUDGE = 1e-3
_POSE, _BUILD = slice(0, UNKNOWNS), slice(UNKNOWNS, None)


def measure_build(motion: Motion, rays: Rays) -> Build:
    """The network's build, corrected by a fit of sampled frames in which pose and build are both free."""
    frames = np.unique(rays.frame)
    step = max(MIN_STEP_FRAMES, len(frames) // MAX_FRAMES)
    frames = frames[::step]
    motion, rays = motion[np.searchsorted(motion.frames, frames)], rays[np.isin(rays.frame, frames)]
    rows, share = np.searchsorted(frames, rays.frame), min(step / INDEPENDENT_FRAMES, 1)
    first_turns, prior, precision = (
        motion.turns.astype(float),
        motion.build,
        prior_precision(motion)[..., None],
    )
    local, build = local_turns(first_turns), prior.value.astype(float)
    change = np.zeros((len(frames), UNKNOWNS))

    for _ in range(ITERATIONS):
        turns, pelvis, rest = turned(local, change), motion.pelvis + change[:, :3], rest_from_build(build)
        joints, points = fitted_points(rest, turns, pelvis)
        by_pose = jacobian(turns, joints, points)
        nudged = rest_from_build(build + _NUDGE * np.eye(len(build)))
        by_build = np.stack([fitted_points(other, turns, pelvis)[1] - points for other in nudged], -1)
        by_both = np.concatenate([by_pose, by_build / _NUDGE], -1)
        gradient, hessian = (RAY_WEIGHT * x for x in chained(by_both, ray_term(rays, rows, points)))
        residuals = about_hips(points - fitted_points(rest, first_turns, motion.pelvis)[1])
        prior_gradient, prior_hessian = chained(about_hips(by_pose), gaussian_term(residuals, precision))
        gradient[:, _POSE] += prior_gradient + CHANGE_PRECISION * change
        hessian[:, _POSE, _POSE] += prior_hessian + np.diag(CHANGE_PRECISION)

        system = np.concatenate([hessian[..., _BUILD], -gradient[..., None]], 2)
        eliminated = np.linalg.solve(hessian[:, _POSE, _POSE], system[:, _POSE])
        schur = share * (system[:, _BUILD] - hessian[:, _BUILD, _POSE] @ eliminated).sum(0)
        information = schur[:, :-1] + np.diag(prior.precision)
        correction = np.linalg.solve(information, schur[:, -1] + prior.precision * (prior.value - build))
        build = build + correction
        change += eliminated[..., -1] - eliminated[..., :-1] @ correction
    return Build(build, 1 / np.diag(np.linalg.inv(information)))
