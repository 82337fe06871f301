"""Fast motion that the network has missed, where several cameras agree on it."""

import math
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.sparse import csr_array

from ...arrays import Floats, dot
from ...body.skeleton import HIP_KEYPOINTS, KEYPOINT_POINTS, KEYPOINTS
from ...geometry.rays import across, geman_mcclure_weight
from ..fit import Motion
from ..rays import Rays
from .terms import RAY_OUTLIER_M

SPAN_FRAMES = 15  # over which a step's energy and the cameras' disagreement are averaged
# Energy counts only beyond this many times what the disagreement would give by chance.
SIGNIFICANCE = 2.5
UNSEEN_AXIS = 0.05  # a ridge, in rays, on the direction along which near-parallel rays see nothing


def missed_steps(motion: Motion, rays: Rays) -> Floats:
    """[T, 21] the variance of each keypoint's true step from frame to frame about the network's, in m^2.

    Each camera sees the change d_c in a keypoint's offset from its ray. The step v minimises
    sum_c w_c |across(sight_c) v - d_c|^2. What is left of that sum measures the detector's noise, which
    cameras do not share, and its part in |v|^2 is taken off. One camera alone shows no missed step.
    """
    count = len(motion.frames)
    rays = rays[np.isin(rays.frame, motion.frames)]
    rays = rays[np.lexsort((rays.time, rays.camera))]
    rows = np.searchsorted(motion.frames, rays.frame)
    sight, offset = rays.offsets(motion.points[:, KEYPOINT_POINTS][rows])
    weight = rays.scores * geman_mcclure_weight(dot(offset, offset), RAY_OUTLIER_M) ** 0.5
    follows = (np.diff(rays.camera) == 0) & (np.diff(rays.frame) == 1)
    rows, sight, change = rows[1:][follows], sight[1:][follows], np.diff(offset, axis=0)[follows]
    weight = (weight[1:] * weight[:-1])[follows]

    adding = csr_array((np.ones(len(rows), "f4"), (rows, np.arange(len(rows)))), (count, len(rows)))

    def by_frame(values: Floats) -> Floats:
        """The weighted sum over each frame's cameras."""
        weighted = (values.T * weight.T).T.reshape(len(rows), KEYPOINTS * math.prod(values.shape[2:]))
        return (adding @ weighted).reshape(count, *values.shape[1:])

    total, moment, normal = by_frame(np.ones_like(weight)), by_frame(change), by_frame(across(sight))
    usual = by_frame(weight) / (total + 1e-9)  # a ray's weight
    inverse = np.linalg.inv(normal + (UNSEEN_AXIS * usual[..., None, None] + 1e-9) * np.eye(3, dtype="f4"))
    explained = dot(moment, (inverse @ moment[..., None])[..., 0])
    freedom = 2 * total / (usual + 1e-9) - 3
    is_checked = freedom > 0.5
    explained, left, freedom, total, share = (
        uniform_filter1d(values * is_checked, SPAN_FRAMES, axis=0)
        for values in (explained, by_frame(dot(change, change)) - explained, freedom, total, 1.0)
    )
    by_chance = 3 * share * left / (freedom + 1e-6)
    excess = (explained - SIGNIFICANCE * by_chance).clip(min=0) * (freedom * SPAN_FRAMES > 8)
    return gaussian_filter1d(excess / (total + 1e-3), 2, axis=0)


def with_missed_detail(motion: Motion, rays: Rays, pose_frames: float, place_frames: float) -> Motion:
    """With errors so large that corrections which last so many frames can take the missed steps."""
    if len(np.unique(rays.camera)) < 2:
        return motion
    steps = missed_steps(motion, rays)
    return replace(
        motion,
        keypoint_error_m=np.sqrt(motion.keypoint_error_m**2 + pose_frames**2 * steps),
        pelvis_error_m=np.sqrt(motion.pelvis_error_m**2 + place_frames**2 * steps[:, HIP_KEYPOINTS].min(1)),
    )
