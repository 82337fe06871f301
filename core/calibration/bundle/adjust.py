"""Adjusting cameras, clocks and the floor until they agree with the people in view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Bools, Floats, norm
from ...body.skeleton import ANKLE_KEYPOINTS
from ...capture import View
from ...geometry.lens import Lens
from ...geometry.rays import cauchy_loss
from ...geometry.rotations import matrix_from_rotvec, rigid
from ..bodies import Body
from ..worlds import levelling, moved_camera, retimed
from .observations import observe
from .solver import Estimate, Prior, solve
from .terms import (
    KEYPOINT_ERROR_M,
    OUTLIER,
    SOLE_ERROR_M,
    Bundle,
    changed_lens,
    planted_feet,
    reprojection,
    vertical,
)

# Holds what nothing observes. Thousands of points move with a focal length, so it must be this wide.
LOOSE_M = 1e3
# How far a person's size and each bone may be from the network's, and how far they lean by habit.
SIZE_SIGMA, BONE_SIGMA, STOOP_SIGMA = 0.08, 0.04, np.radians(1.6)
USUAL_STOOP = np.radians(0.8)  # forward: that of fitted walkers in the training motion
LEAN_SIGMA = 0.3
MIN_FOOTING = 0.3  # in independent sightings of a planted foot
# Feet this far down, if they are this share of all, are on the floor, and the others on a stage or a roof.
MIN_DROP_M, MIN_LOWER_SHARE = 0.3, 0.1
MIN_SHARED = 50  # keypoints, to judge a camera by
ANY_TILT = np.zeros(2), np.full(2, 0.5)


@dataclass(frozen=True)
class Freedom:
    """How far each part of a camera may be from what is expected: one standard deviation. 0 holds it."""

    turn: float = 0.0
    position_m: float = 0.0
    path_scale: float = 0.0  # a share
    mount: float = 0.0  # the turn on a rig whose trajectory is known
    focal: float = 0.0  # a share
    distortion: float = 0.0  # the first radial term
    center_px: float = 0.0
    clock_s: float = 0.0
    drift: float = 0.0  # seconds a second
    expected: Lens | None = None  # by default the camera's own lens, as its own pose always is
    is_on_rig: bool = False  # whether its trajectory was measured on the capture's clock, not on its own


@dataclass(frozen=True)
class Floor:
    """The plane of points x with `up @ x == height`."""

    up: Floats
    height: float

    @property
    def T_level_world(self) -> Floats:
        """To a world whose floor is the plane z = 0."""
        return rigid(levelling(self.up), np.array([0, 0, -self.height]))


@dataclass(frozen=True)
class Adjustment:
    bundle: Bundle
    estimate: Estimate
    views: tuple[View, ...]
    prior: Prior

    @property
    def floor(self) -> Floor:
        """The lowest level."""
        x, at, middle = self.estimate.x, self.bundle.at, self.bundle.middle
        up = vertical(x[at.tilt])[0]
        return Floor(up, float(x[at.floor[0]] + middle @ up - middle[2]) - self._drop_m())

    def _drop_m(self) -> float:
        """How far under the level that most feet are on there is another that is walked on; else 0."""
        feet, x = planted_feet(self.bundle, self.estimate.x), self.estimate.x
        heights = SOLE_ERROR_M * feet.values[:, 0] + x[feet.columns[:, -2]]
        weights = feet.weight * (heights < -MIN_DROP_M)
        if weights.sum() < max(MIN_FOOTING, MIN_LOWER_SHARE * np.sum(feet.weight)):
            return 0.0
        return -float(np.median(heights[weights > 0]))

    @property
    def keypoints(self) -> Floats:
        """[S, 17, 3]."""
        return self.estimate.x[self.bundle.at.points]

    @property
    def sizes(self) -> Floats:
        """[P] each person's size over that of their fitted body."""
        return 1 + self.estimate.x[self.bundle.at.size]

    @property
    def has_floor(self) -> bool:
        """Whether any foot was seen on the ground."""
        return bool(np.sum(planted_feet(self.bundle, self.estimate.x).weight) > MIN_FOOTING)

    def surprise(self) -> float:
        """The most by which a camera's pose or lens changed, in standard deviations of its freedom."""
        at = self.bundle.at
        parts = np.hstack([at.turn, at.position, at.mount, at.lens])
        return float((abs(self.estimate.x - self.prior.mean) / (self.prior.sigma + 1e-9))[parts].max())

    def median_misses(self) -> Floats:
        """[C] in standard deviations, of the keypoints that another camera saw too; NaN for too few."""
        return np.array([np.median(own) if len(own) >= MIN_SHARED else np.nan for own in self._misses])

    def mean_losses(self) -> Floats:
        """[C] of the same keypoints. It also shows a fault that only the quickest of them have."""
        losses = [cauchy_loss(own**2, OUTLIER) for own in self._misses]
        return np.array([own.mean() if len(own) >= MIN_SHARED else np.nan for own in losses])

    def first_misses_m(self, index: int) -> Floats:
        """How far a camera's rays were, before it was adjusted, from where the keypoints now are."""
        x, points = self.bundle.start(), self.bundle.at.points
        x[points] = self.estimate.x[points]
        errors_m = KEYPOINT_ERROR_M[self.bundle.sightings[index].keypoint]
        return (norm(reprojection(self.bundle, x, index).values) * errors_m)[self._is_shared(index)]

    @cached_property
    def _misses(self) -> list[Floats]:
        return [
            norm(reprojection(self.bundle, self.estimate.x, k).values)[self._is_shared(k)]
            for k in range(len(self.views))
        ]

    def _is_shared(self, index: int) -> Bools:
        own = self.bundle.sightings[index]
        return (self.bundle.seen.scores[:, own.pose, own.keypoint] > 0).sum(0) > 1


def adjust(
    views: Sequence[View],
    bodies: Sequence[Body],
    freedoms: Sequence[Freedom],
    tilt: tuple[Floats, Floats] = ANY_TILT,
    max_poses: int = 160,
    max_steps: int = 8,
    copies: int = 1,
) -> Adjustment:
    """Bundle adjustment. Over the cameras, the floor, and the keypoints of sampled poses it minimises

        reprojection + shape + bone_lengths + planted_feet + balance + levels + priors,

    where each term is a sum of Cauchy losses (see `terms.py`), and the priors are Gaussian: `freedoms` for
    the cameras, and the mean and standard deviations `tilt` for the slope of the vertical from Z.
    Levenberg-Marquardt solves it, with the poses eliminated by a Schur complement. Unless two cameras'
    positions are held, the world's scale is that of the bodies.
    """
    seen = observe(views, bodies, max_poses, copies)
    bundle = Bundle([view.camera for view in views], seen, [freedom.is_on_rig for freedom in freedoms])
    at, start = bundle.at, bundle.start()
    if seen.planted.any():
        soles = seen.keypoints[:, ANKLE_KEYPOINTS, 2] - seen.ankle_height
        start[at.floor] = np.average(soles, weights=seen.planted)
    mean, sigma = start.copy(), np.full(at.count, LOOSE_M)
    sigma[at.lean], sigma[at.size], sigma[at.bones] = LEAN_SIGMA, SIZE_SIGMA, BONE_SIGMA
    sigma[at.stoop], (mean[at.tilt], sigma[at.tilt]) = STOOP_SIGMA, tilt
    mean[at.stoop[:, 0]] = USUAL_STOOP
    if sum(freedom.position_m < 1 for freedom in freedoms) < 2:
        sigma[at.size[np.bincount(seen.person, seen.scores.sum((0, 2))).argmax()]] = 0
    for k, (view, free) in enumerate(zip(views, freedoms, strict=True)):
        sigma[at.turn[k]], sigma[at.position[k]], sigma[at.mount[k]] = free.turn, free.position_m, free.mount
        sigma[at.path_scale[k]], sigma[at.clock[k]] = free.path_scale, (free.clock_s, free.drift)
        lens, expected = view.camera.lens, free.expected or view.camera.lens
        ratio, bend = (
            expected.focal[0] / lens.focal[0],
            sum(expected.distortion[:1]) - sum(lens.distortion[:1]),
        )
        mean[at.lens[k]] = np.log(ratio), bend, *np.subtract(expected.center, lens.center)
        sigma[at.lens[k]] = free.focal, free.distortion, free.center_px, free.center_px
    estimate = solve(bundle.terms, start, prior := Prior(mean, sigma), at.blocks, max_steps)
    adjusted = tuple(_adjusted(bundle, estimate.x, *entry) for entry in enumerate(views))
    return Adjustment(bundle, estimate, adjusted, prior)


def _adjusted(bundle: Bundle, x: Floats, index: int, view: View) -> View:
    at, camera, pivot = bundle.at, view.camera, bundle.sightings[index].pivot
    turn, scale = matrix_from_rotvec(x[at.turn[index]]), 1 + x[at.path_scale[index]]
    if x[at.turn[index]].any() or x[at.position[index]].any():
        camera = moved_camera(
            camera, rigid(turn, pivot + x[at.position[index]] - scale * turn @ pivot), scale
        )
    mount = rigid(matrix_from_rotvec(x[at.mount[index]]), np.zeros(3))
    camera = replace(
        camera, lens=changed_lens(camera.lens, x[at.lens[index]]), T_rig_cam=camera.T_rig_cam @ mount
    )
    seconds, drift = x[at.clock[index]].tolist()
    return retimed(
        View(camera, view.detections), seconds, drift, bundle.middle_s, not bundle.is_on_rig[index]
    )
