"""Bundle adjustment of one camera's keyframes and the corners that it saw.

A corner is its first sighting u, in keyframe a, and an inverse depth rho, so points at infinity and cameras
that only turn are no special case. In keyframe j it should be at

    f_j project(R_j^T (R_a (u / f_a, 1) + rho (c_a - c_j))).

Lucas-Kanade's error is a random walk, so a residual is the *change* in a corner's miss since the keyframe
before. `adjust` minimises, by Levenberg-Marquardt with IRLS and a Schur complement on the inverse depths,

    sum cauchy(|residual / noise|^2) + sum |acceleration / usual|^2 + sum ((rho - 1) / spread)^2
        + sum (rate of zoom / usual)^2 + ((log f - expected) / doubt)^2.

The unit of length is about the background's distance.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ...arrays import Bools, Floats, Ints, cross, dot, norm
from ...geometry.rays import cauchy_loss, cauchy_weight
from ...geometry.rotations import matrix_from_rotvec, rotate
from .corners import Corners, frame_quantiles

# A corner's drift between keyframes, and how it grows with the distance that the corner moved.
NOISE_PX, NOISE_PER_PX = 0.12, 0.004
OUTLIER_NOISES = 2.0
# Corners share their errors, such as the lens's distortion: against a prior, one in this many counts.
SHARED_ERRORS = 20
USUAL_ACCELERATION = 0.5  # distances to the background per second squared
INVERSE_DEPTH_SPREAD = 3.0
# Of the logarithm of the focal length, per root second: a lens that stays as it is, and one that zooms.
STEADY_LENS, ZOOMING_LENS = 1e-5, 0.05
# The columns of a keyframe's unknowns.
TURN, SHIFT, FOCAL, UNKNOWNS = slice(0, 3), slice(3, 6), 6, 7


@dataclass(frozen=True)
class Poses:
    turns: Floats  # [K, 3, 3] R_world_cam
    positions: Floats  # [K, 3]
    log_focals: Floats  # [K] in pixels

    def __getitem__(self, rows: slice | Ints) -> "Poses":
        return Poses(self.turns[rows], self.positions[rows], self.log_focals[rows])

    def __setitem__(self, rows: slice | Ints, poses: "Poses") -> None:
        self.turns[rows], self.positions[rows] = poses.turns, poses.positions
        self.log_focals[rows] = poses.log_focals

    def stepped(self, step: Floats) -> "Poses":
        """After a step [K, 7]. Its turn is about the world's axes."""
        turns = matrix_from_rotvec(step[:, TURN]) @ self.turns
        return Poses(turns, self.positions + step[:, SHIFT], self.log_focals + step[:, FOCAL])

    def rays(self, frames: Ints, pixels: Floats) -> Floats:
        """[N, 3] in the world, of depth one, through pixels that are counted from the image's centre."""
        flat = pixels * np.exp(-self.log_focals[frames, None])
        return rotate(self.turns[frames], np.column_stack([flat, np.ones(len(flat))]))

    def project(self, frames: Ints, directions: Floats) -> tuple[Floats, Floats]:
        """Pixels [N, 2] of directions in the world, and their derivatives [N, 2, 3] by the directions."""
        axes = self.turns.swapaxes(1, 2)[frames]
        local = rotate(axes, directions)
        depth = np.maximum(local[:, 2:], 0.05)
        flat, focal = local[:, :2] / depth, np.exp(self.log_focals[frames, None])
        slopes = (axes[:, :2] - flat[..., None] * axes[:, 2:]) * (focal / depth)[..., None]
        return focal * flat, slopes


@dataclass(frozen=True)
class FocalPrior:
    log_focal: float
    doubt: float  # one standard deviation
    keyframe: int = 0  # at which it holds
    zoom: float = STEADY_LENS


@dataclass(frozen=True)
class CornerSightings:
    """A row for each sighting of a corner after its first, corner by corner and in order of time."""

    time: Floats  # [K]
    corners: Ints  # [P] their ids
    anchors: Ints  # [P] the keyframe of each one's first sighting
    anchor_pixels: Floats  # [P, 2]
    point: Ints  # [N] index into those
    frame: Ints  # [N]
    pixels: Floats  # [N, 2]
    noise_px: Floats  # [N]

    @staticmethod
    def of(keyframes: Corners) -> "CornerSightings":
        before, after = keyframes.steps()
        corners, first, point = np.unique(keyframes.corner[after], return_index=True, return_inverse=True)
        pixels = keyframes.pixels.astype(float)
        noise_px = np.hypot(NOISE_PX, NOISE_PER_PX * norm(pixels[after] - pixels[before]))
        anchors = keyframes.frame[before[first]], pixels[before[first]]
        return CornerSightings(
            keyframes.time, corners, *anchors, point, keyframes.frame[after], pixels[after], noise_px
        )

    @cached_property
    def follows(self) -> Floats:
        """[N - 1] 1 where the next row is the same corner's."""
        return (np.diff(self.point) == 0).astype(float)

    @cached_property
    def groups(self) -> tuple[Ints, Ints]:
        """The rows in order of anchor and keyframe, and where each such pair starts and the last one ends."""
        pairs = self.anchors[self.point] * len(self.time) + self.frame
        order = np.argsort(pairs, kind="stable")
        return order, np.flatnonzero(np.diff(pairs[order], prepend=-1, append=-1))

    def whitened(self, values: Floats) -> Floats:
        """The change in `values` [N, ...] since each corner's last sighting, in units of its noise."""
        changes = values.copy()
        changes[1:] -= (values[:-1].T * self.follows).T
        return (changes.T / self.noise_px).T

    def total(self, values: Floats) -> Floats:
        """[P] the sum over each corner's rows."""
        return np.bincount(self.point, values, len(self.corners))


@dataclass(frozen=True)
class CornerBundle:
    sightings: CornerSightings
    poses: Poses
    inverse_depths: Floats  # [P]

    @staticmethod
    def triangulated(
        sightings: CornerSightings, poses: Poses, is_posed: Bools | None = None
    ) -> "CornerBundle":
        """With each corner's depth from the keyframes that are posed, by linear least squares."""
        s = sightings
        seen, anchors = poses.rays(s.frame, s.pixels), s.anchors[s.point]
        apart = cross(seen, poses.rays(s.anchors, s.anchor_pixels)[s.point])
        lever = cross(seen, poses.positions[s.frame] - poses.positions[anchors])
        if is_posed is not None:
            lever *= (is_posed[s.frame] & is_posed[anchors])[:, None]
        ridge = np.exp(-2 * poses.log_focals.mean())  # a pixel of error against a unit of inverse depth
        inverse_depths = (s.total(dot(apart, lever)) + ridge) / (s.total(dot(lever, lever)) + ridge)
        return CornerBundle(s, poses, inverse_depths.clip(0, 50))

    @cached_property
    def _geometry(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """For each row: the anchor's ray, the baseline, the direction, its pixel and that pixel's slopes."""
        s, poses = self.sightings, self.poses
        rays = poses.rays(s.anchors, s.anchor_pixels)[s.point]
        baselines = poses.positions[s.anchors[s.point]] - poses.positions[s.frame]
        directions = rays + self.inverse_depths[s.point, None] * baselines
        return rays, baselines, directions, *poses.project(s.frame, directions)

    @cached_property
    def residuals(self) -> Floats:
        """[N, 2] in units of the noise."""
        return self.sightings.whitened(self._geometry[3] - self.sightings.pixels)

    @cached_property
    def squared(self) -> Floats:
        return dot(self.residuals, self.residuals)

    @property
    def misfit(self) -> float:
        """The mean robust loss of a sighting."""
        return float(cauchy_loss(self.squared, OUTLIER_NOISES).sum() / max(len(self.squared), 1))

    @property
    def corner_misfits(self) -> Floats:
        """[P] the same for each corner."""
        s = self.sightings
        return s.total(cauchy_loss(self.squared, OUTLIER_NOISES)) / s.total(np.ones(len(s.point)))

    @cached_property
    def depth_slopes(self) -> Floats:
        """[N, 2] derivatives of the residuals by their corners' inverse depths."""
        _, baselines, _, _, slopes = self._geometry
        return self.sightings.whitened(rotate(slopes, baselines))

    def pose_slopes(self) -> tuple[Floats, Ints]:
        """Derivatives [N, 2, 21] of the residuals by the unknowns of three keyframes [N, 3]: the anchor,
        the sighting's own and the one before."""
        s, (rays, _, directions, pixels, slopes) = self.sightings, self._geometry
        anchors, by_shift = s.anchors[s.point], slopes * self.inverse_depths[s.point, None, None]
        by_zoom = rotate(slopes, self.poses.turns[anchors, :, 2] - rays)
        by_anchor = np.concatenate([cross(rays[:, None], slopes), by_shift, by_zoom[..., None]], -1)
        by_own = np.concatenate([cross(slopes, directions[:, None]), -by_shift, pixels[..., None]], -1)
        by_earlier = np.zeros_like(by_own)
        by_earlier[1:] = -by_own[:-1] * s.follows[:, None, None]
        by_own, by_earlier = (x / s.noise_px[:, None, None] for x in (by_own, by_earlier))
        frames = np.column_stack([anchors, s.frame, s.frame - 1])
        return np.concatenate([s.whitened(by_anchor), by_own, by_earlier], -1), frames


def adjust(
    bundle: CornerBundle, free: Bools, focal: FocalPrior, iterations: int, tolerance: float = 1e-3
) -> CornerBundle:
    """With the unknowns that are `free` [K, 7], and the depths, fitted."""
    if not len(bundle.sightings.point):
        return bundle
    prior = _prior_matrix(bundle.sightings.time, focal)
    columns, damping = np.flatnonzero(free), 1e-6
    for _ in range(iterations):
        scales = _outlier_scales(bundle)
        cost = _cost(bundle, scales, prior, focal)
        hessian, gradient, coupling, depth_hessian, depth_gradient = _normal_equations(bundle, scales)
        hessian = (hessian + prior)[np.ix_(columns, columns)]
        gradient = (gradient + prior @ _prior_offsets(bundle.poses, focal))[columns]
        coupling = coupling[columns]
        scaled = coupling / np.sqrt(depth_hessian)
        reduced = hessian - scaled @ scaled.T
        gradient -= coupling @ (depth_gradient / depth_hessian)
        # The priors' stiffness must not damp the moves that they allow, such as that of every focal length.
        diagonal = np.diag(np.diag(hessian) - np.diag(prior)[columns] + 1e3)
        for _ in range(6):
            step = np.zeros(free.size)
            step[columns] = -np.linalg.solve(reduced + damping * diagonal, gradient)
            depths = bundle.inverse_depths - (depth_gradient + step[columns] @ coupling) / depth_hessian
            poses = bundle.poses.stepped(step.reshape(-1, UNKNOWNS).clip(-1, 1))
            trial = CornerBundle(bundle.sightings, poses, depths.clip(0))
            if (trial_cost := _cost(trial, scales, prior, focal)) < cost:
                break
            damping *= 10
        else:
            break
        bundle, damping = trial, max(damping / 10, 1e-9)
        if trial_cost > (1 - tolerance) * cost:
            break
    return bundle


def _outlier_scales(bundle: CornerBundle) -> Floats:
    """[N] for the Cauchy loss. They are wider in a keyframe that is still far off, or it would creep."""
    s = bundle.sightings
    usual = np.sqrt(frame_quantiles(s.frame, bundle.squared, 0.4, len(s.time)))
    return np.fmax(usual, OUTLIER_NOISES)[s.frame]


def _normal_equations(bundle: CornerBundle, scales: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The poses' Hessian and gradient, their coupling to the depths, and the depths' own two."""
    s, size = bundle.sightings, len(bundle.sightings.time) * UNKNOWNS
    root = np.sqrt(cauchy_weight(bundle.squared, scales))[:, None]
    slopes, frames = bundle.pose_slopes()
    slopes *= root[..., None]
    residuals, by_depth = bundle.residuals * root, bundle.depth_slopes * root
    columns = (frames[..., None] * UNKNOWNS + np.arange(UNKNOWNS)).reshape(len(frames), -1)

    # Rows that share an anchor and a keyframe share their columns, so each such group is one product.
    order, starts = s.groups
    grouped = slopes[order].reshape(-1, 3 * UNKNOWNS)
    blocks = [(rows := grouped[2 * a : 2 * b]).T @ rows for a, b in pairwise(starts.tolist())]
    own = columns[order[starts[:-1]]]
    hessian = np.bincount((own[:, :, None] * size + own[:, None]).ravel(), np.ravel(blocks), size * size)

    gradient = np.bincount(columns.ravel(), np.einsum("nri,nr->ni", slopes, residuals).ravel(), size)
    count = len(s.corners)
    places, products = columns * count + s.point[:, None], np.einsum("nri,nr->ni", slopes, by_depth)
    coupling = np.bincount(places.ravel(), products.ravel(), size * count).reshape(size, count)
    depth_hessian = s.total(dot(by_depth, by_depth)) + INVERSE_DEPTH_SPREAD**-2
    depth_gradient = s.total(dot(by_depth, residuals)) + (bundle.inverse_depths - 1) / INVERSE_DEPTH_SPREAD**2
    # A corner that would go beyond infinity is held there.
    depth_hessian[(bundle.inverse_depths <= 0) & (depth_gradient > 0)] *= 1e6
    return hessian.reshape(size, size), gradient, coupling, depth_hessian, depth_gradient


def _prior_matrix(time: Floats, focal: FocalPrior) -> Floats:
    """[7K, 7K] the terms on acceleration and the lens, which are quadratic in `_prior_offsets`."""
    count, steps = len(time), np.diff(time)[:, None]
    changes = np.diff(np.eye(count), axis=0)
    accelerations = np.diff(changes / steps, axis=0) * 2 / (steps[1:] + steps[:-1]) / USUAL_ACCELERATION
    zooms = changes / np.sqrt(steps) / focal.zoom
    matrix = np.zeros((count, UNKNOWNS, count, UNKNOWNS))
    for axis in range(SHIFT.start, SHIFT.stop):
        matrix[:, axis, :, axis] = accelerations.T @ accelerations
    matrix[:, FOCAL, :, FOCAL] = zooms.T @ zooms
    matrix[focal.keyframe, FOCAL, focal.keyframe, FOCAL] += SHARED_ERRORS / focal.doubt**2
    return matrix.reshape(count * UNKNOWNS, -1)


def _prior_offsets(poses: Poses, focal: FocalPrior) -> Floats:
    return np.column_stack([0 * poses.positions, poses.positions, poses.log_focals - focal.log_focal]).ravel()


def _cost(bundle: CornerBundle, scales: Floats, prior: Floats, focal: FocalPrior) -> float:
    offsets = _prior_offsets(bundle.poses, focal)
    depths = ((bundle.inverse_depths - 1) ** 2).sum() / INVERSE_DEPTH_SPREAD**2
    return float(cauchy_loss(bundle.squared, scales).sum() + offsets @ prior @ offsets + depths)
