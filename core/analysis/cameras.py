"""Finding the camera that disagrees with the rest, and how: turned, or out of step.

A tracker leans towards a bad camera, so plain residuals blame the good ones too. Each camera is therefore
held against where the other cameras alone put each keypoint, and a turn and a delay are fitted to that.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, cross, dot, norm
from ..body.skeleton import LIMB_KEYPOINTS
from ..capture import Camera
from ..geometry.rotations import matrix_from_rotvec, rotate
from ..take import Take, Track
from .ownership import LIMB_POINTS, detections_of, spread, with_single_views_assigned
from .residuals import REJECT_M, points_at

# Poses looked at for each camera, spread over the take. More adds little: a detector's errors persist.
POSES = 60
RAY_SIGMA_M, BODY_SIGMA_M = 0.02, 0.2  # of a good ray at the person, and of the track where no ray holds it
TURN_SIGMA, LAG_SIGMA_S = 0.02, 0.05  # weak priors, for when people stand still
NUDGE_S = 0.03  # half the span over which a delay's effect is measured
STEPS = 6
MEETING_SCALES_M = (1.0, 0.2, REJECT_M)  # in each round, rays that miss by more count for little
# Smaller faults than these are within what a good calibration and a good detector leave.
MIN_TURN_DEG, MIN_MISS_MM, MIN_LAG_S = 1.0, 30, 0.03
MIN_GAIN = 0.12  # the share of a camera's misfit that its turn and delay must explain
MIN_RAYS = 120
# Another camera is as good a suspect if correcting it would remove this much of the same misfit.
RIVAL_SHARE = 0.75


@dataclass(frozen=True)
class CameraCheck:
    view: int
    name: str
    miss_mm: float  # the median distance of its rays from where the other cameras put the keypoints
    turn_deg: float  # the turn that would best reconcile it with them
    lag_s: float  # and how late its clock is; negative if early
    explained: float  # the share of its misfit that those two remove
    gain: float  # the same as an amount, to compare cameras by
    rivals: tuple[str, ...] = ()  # cameras whose fault it could as well be

    @property
    def is_turned(self) -> bool:
        return self.explained >= MIN_GAIN and self.turn_deg >= MIN_TURN_DEG and self.miss_mm >= MIN_MISS_MM

    @property
    def is_late(self) -> bool:
        return self.explained >= MIN_GAIN and abs(self.lag_s) >= MIN_LAG_S

    def sentence(self) -> str:
        faults, remedies = [], []
        if self.is_turned:
            faults.append(f"turned by {self.turn_deg:.1f}°")
            remedies.append("calibrate it again")
        if self.is_late:
            faults.append(f"{1e3 * abs(self.lag_s):.0f} ms {'late' if self.lag_s > 0 else 'early'}")
            remedies.append(f"add {-self.lag_s:.3f} to its time_offset")
        doubt = f" (or the fault is in {' or '.join(self.rivals)})" if self.rivals else ""
        return (
            f"Camera {self.name} misses the other cameras' keypoints by {self.miss_mm:.0f} mm, as if "
            f"{' and '.join(faults)}{doubt}: {' and '.join(remedies)}, or leave it out."
        )


@dataclass(frozen=True)
class _Rays:
    """One camera's rays to the limb keypoints of S sampled poses."""

    camera: Camera
    time: Floats  # [S] of its own frame
    direction_cam: Floats  # [S, 12, 3] zero where it has no ray
    seen: Floats  # [S, 12] 1 or 0

    def miss(self, points: Floats, turn: Floats, lag_s: float) -> tuple[Floats, Floats, Floats]:
        """The vectors from points [S, 12, 3] to the corrected rays; those rays; and the depths along them."""
        T_world_cam = self.camera.T_world_cam(self.time - lag_s)
        direction = self.direction_cam @ (T_world_cam[:, :3, :3] @ matrix_from_rotvec(turn)).swapaxes(1, 2)
        towards = points - T_world_cam[:, None, :3, 3]
        depth = dot(direction, towards)[..., None]
        return (depth * direction - towards) * self.seen[..., None], direction, depth


def camera_notes(take: Take) -> tuple[str, ...]:
    """A sentence for each camera that disagrees with the rest."""
    return tuple(check.sentence() for check in faulty_cameras(take))


def faulty_cameras(take: Take) -> list[CameraCheck]:
    """The cameras that are turned or out of step, worst first. Each is left out before the next is sought."""
    bench, faulty = _Bench(take), []
    trusted = list(range(len(take.views)))
    checks = bench.check_all(trusted)
    while suspects := [check for check in checks if check.is_turned or check.is_late]:
        worst = max(suspects, key=lambda check: check.gain)
        trusted.remove(worst.view)
        checks = bench.check_all(trusted)
        still = {check.view for check in checks if check.is_turned or check.is_late} | {worst.view}
        rivals = (s.name for s in suspects if s.view not in still and s.gain > RIVAL_SHARE * worst.gain)
        faulty.append(replace(worst, rivals=tuple(rivals)))
    return faulty


def check_cameras(take: Take) -> list[CameraCheck]:
    """Each camera against all the others. One that shares too little with them is left out."""
    return _Bench(take).check_all(list(range(len(take.views))))


class _Bench:
    """Poses that at least two cameras saw, and every camera's rays to them."""

    def __init__(self, take: Take) -> None:
        self.poses: list[tuple[Track, slice]] = []
        self.rays: list[_Rays] = []
        if len(take.views) < 2 or not take.tracks:
            return
        take = with_single_views_assigned(take, 2 * POSES)
        views = range(len(take.views))
        found = [np.column_stack([detections_of(take, v, t, t.time) for v in views]) for t in take.tracks]
        rows, owner = np.concatenate(found), np.repeat(np.arange(len(found)), [len(f) for f in found])
        shared = (rows >= 0) & ((rows >= 0).sum(1, keepdims=True) >= 2)
        picks = np.unique(np.concatenate([spread(np.flatnonzero(column), POSES) for column in shared.T]))
        time = np.concatenate([track.time for track in take.tracks])[picks]
        cuts = np.searchsorted(owner[picks], np.arange(len(found) + 1))
        self.poses = [
            (t, slice(cuts[i], cuts[i + 1])) for i, t in enumerate(take.tracks) if cuts[i] < cuts[i + 1]
        ]
        if not self.poses:
            return
        for view, own in zip(take.views, rows[picks].T, strict=True):
            keypoints = np.zeros((len(own), len(LIMB_POINTS), 3))
            when = time.copy()
            keypoints[own >= 0] = view.detections.keypoints[own[own >= 0], LIMB_KEYPOINTS]
            when[own >= 0] = view.detections.time[own[own >= 0]]
            direction = view.camera.lens.unproject(keypoints[..., :2])
            seen = (
                (keypoints[..., 2] > 0) & ~np.isnan(direction[..., 0]) & view.camera.is_posed(when)[:, None]
            )
            self.rays.append(_Rays(view.camera, when, np.where(seen[..., None], direction, 0), 1.0 * seen))

    def points(self, time: Floats) -> Floats:
        """[S, 12, 3] the sampled people's keypoints, each at its own time."""
        return np.concatenate([points_at(track, time[rows], LIMB_POINTS)[0] for track, rows in self.poses])

    def check_all(self, views: list[int]) -> list[CameraCheck]:
        if not self.poses or len(views) < 2:
            return []
        chosen = [self.rays[view] for view in views]
        parts = zip(*(rays.miss(self.points(rays.time), np.zeros(3), 0)[:2] for rays in chosen), strict=True)
        miss, direction = map(np.stack, parts)
        seen, across, shift = np.stack([rays.seen for rays in chosen]), _across(direction), 0 * miss[0]
        # Each camera's normal equations for moving the keypoints. A ray is weighed by how far it is from
        # where the rays meet, not from the track, so that a poor track accuses no camera.
        for scale_m in MEETING_SCALES_M:
            left = miss - rotate(across, shift)
            weight = (seen / RAY_SIGMA_M**2 / (1 + dot(left, left) / scale_m**2))[..., None]
            stiffness, force = weight[..., None] * across, weight * miss
            shift = _move(stiffness.sum(0), force.sum(0))[0]
        checks = map(self._check, views, stiffness.sum(0) - stiffness, force.sum(0) - force)
        return [check for check in checks if check is not None]

    def _check(self, view: int, stiffness: Floats, force: Floats) -> CameraCheck | None:
        """Fit one camera's turn and delay to the keypoints that the others' normal equations give."""
        rays = self.rays[view]
        used = (rays.seen > 0) & (np.trace(stiffness, axis1=-2, axis2=-1) > 1)
        if used.sum() < MIN_RAYS:
            return None
        shift, covariance = _move(stiffness, force)

        def miss(turn: Floats, lag_s: float) -> tuple[Floats, Floats, Floats]:
            vectors, direction, depth = rays.miss(self.points(rays.time - lag_s) + shift, turn, lag_s)
            return vectors[used], direction[used], depth[used]

        guess, prior = np.zeros(4), np.array([TURN_SIGMA] * 3 + [LAG_SIGMA_S]) ** -2.0
        first, direction, _ = miss(guess[:3], 0)
        across = _across(direction)
        information = np.linalg.inv(across @ covariance[used] @ across + RAY_SIGMA_M**2 * np.eye(3))
        axes = rays.camera.T_world_cam(rays.time)[used.nonzero()[0], :3, :3].swapaxes(1, 2)
        slope = (miss(guess[:3], NUDGE_S)[0] - miss(guess[:3], -NUDGE_S)[0]) / (2 * NUDGE_S)
        costs = []
        for _ in range(STEPS):
            vectors, direction, depth = miss(guess[:3], guess[3])
            squared = dot(vectors, rotate(information, vectors))
            costs.append(np.log1p(squared / 4).sum())
            jacobian = np.concatenate([cross(axes, (depth * direction)[:, None]), slope[:, None]], 1)
            weighted = jacobian @ information / (1 + squared / 4)[:, None, None]
            flat = weighted.swapaxes(0, 1).reshape(4, -1)
            normal = flat @ jacobian.swapaxes(0, 1).reshape(4, -1).T + np.diag(prior)
            guess -= np.linalg.solve(normal, flat @ vectors.ravel() + prior * guess)
        gain = float(costs[0] - costs[-1])
        miss_mm, turn_deg = 1e3 * float(np.median(norm(first))), float(np.degrees(norm(guess[:3])))
        explained = gain / max(costs[0], 0.1 * len(first))
        return CameraCheck(view, rays.camera.name, miss_mm, turn_deg, float(guess[3]), explained, gain)


def _move(stiffness: Floats, force: Floats) -> tuple[Floats, Floats]:
    """The solution of such normal equations, and its covariance."""
    covariance = np.linalg.inv(stiffness + np.eye(3) / BODY_SIGMA_M**2)
    return rotate(covariance, force), covariance


def _across(direction: Floats) -> Floats:
    """[..., 3, 3] the projections onto the planes across unit rays."""
    return np.eye(3) - direction[..., :, None] * direction[..., None, :]
