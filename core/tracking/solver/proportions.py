"""A person's build, measured on the rays of their whole track."""

import numpy as np

from ...body.kinematics import local_turns
from ...body.skeleton import rest_from_build
from ..fit import Build, Motion
from ..rays import Rays
from .linearise import (
    DAMPING,
    UNKNOWNS,
    about_hips,
    fitted_points,
    jacobian,
    prior_precision,
    ray_terms,
    turned,
)

ITERATIONS = 3
MAX_FRAMES, MIN_STEP_FRAMES = 150, 5
RAY_ERROR_M = 0.014
INDEPENDENT_FRAMES = 30  # errors last: frames nearer than this share their evidence
_NUDGE = 1e-3


def measure_build(motion: Motion, rays: Rays) -> Build:
    """The network's build, corrected by a fit of sampled frames in which pose and build are both free."""
    frames = np.unique(rays.frame)
    step = max(MIN_STEP_FRAMES, len(frames) // MAX_FRAMES)
    frames = frames[::step]
    motion, rays = motion[np.searchsorted(motion.frames, frames)], rays[np.isin(rays.frame, frames)]
    rows, share = np.searchsorted(frames, rays.frame), min(step / INDEPENDENT_FRAMES, 1)
    first_turns, prior, trust = (
        motion.turns.astype(float),
        motion.build,
        np.repeat(prior_precision(motion), 3, 1),
    )
    local, build, change = (
        local_turns(first_turns),
        prior.value.astype(float),
        np.zeros((len(frames), UNKNOWNS)),
    )

    for _ in range(ITERATIONS):
        turns, pelvis, rest = turned(local, change), motion.pelvis + change[:, :3], rest_from_build(build)
        joints, points = fitted_points(rest, turns, pelvis)
        by_pose = jacobian(turns, joints, points)
        nudged = rest_from_build(build + _NUDGE * np.eye(len(build)))
        by_build = (
            np.stack([fitted_points(other, turns, pelvis)[1] - points for other in nudged], -1) / _NUDGE
        )
        slopes = np.concatenate([by_pose, by_build], -1)
        precision, pull = ray_terms(rays, rows, points, RAY_ERROR_M)
        across = slopes.reshape(len(frames), -1, slopes.shape[-1]).swapaxes(1, 2)
        normal = across @ (precision @ slopes).reshape(len(frames), -1, slopes.shape[-1])
        gradient = across @ pull.reshape(len(frames), -1, 1)

        # The prior is the network's pose on the build as it now is, so it has no say in the build.
        off = about_hips(fitted_points(rest, first_turns, motion.pelvis)[1] - points).reshape(
            len(frames), -1, 1
        )
        relative = about_hips(by_pose).reshape(len(frames), -1, UNKNOWNS)
        weighted = relative.swapaxes(1, 2) * trust[:, None]
        pose, body = slice(0, UNKNOWNS), slice(UNKNOWNS, None)
        own = normal[:, pose, pose] + weighted @ relative + np.diag(DAMPING)
        own_gradient = gradient[:, pose] + weighted @ off - (DAMPING * change)[..., None]

        # Each frame's pose is eliminated, which leaves a small system for the build.
        solved = np.linalg.solve(own, np.concatenate([normal[:, pose, body], own_gradient], 2))
        left = share * (
            np.concatenate([normal[:, body, body], gradient[:, body]], 2) - normal[:, body, pose] @ solved
        ).sum(0)
        information = left[:, :-1] + np.diag(prior.precision)
        correction = np.linalg.solve(information, left[:, -1] + prior.precision * (prior.value - build))
        build = build + correction
        change += solved[..., -1] - solved[..., :-1] @ correction
    return Build(build, 1 / np.diag(np.linalg.inv(information)))
