"""Small samples of a camera's detections as rays, which is all that the quick checks look at."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints, dot, norm, unit
from ..body.skeleton import DEFAULT_REST, KEYPOINT_POINTS, LIMB_KEYPOINTS, USUAL_HEIGHT_M
from ..capture import Camera, View
from ..geometry.timing import nearest_sample

MIN_SCORE = 0.3
MIN_KEYPOINTS = 8
MAX_PEOPLE = 8  # of one image
# The frame that stands for an instant is no further from it than this.
MAX_SKEW_S = 0.035
# Left and right, among the twelve limb keypoints.
SHOULDERS, HIPS, KNEES, ANKLES = (slice(start, start + 2) for start in (0, 6, 8, 10))
# A standing person's height over the root-mean-square radius of their limb keypoints.
HEIGHT_PER_RADIUS = 3.6


@dataclass(frozen=True)
class RaySamples:
    """A row per detection, sorted by instant."""

    camera: Camera
    instant: Ints  # [N] which of the sampled times
    time: Floats  # [N]
    rays_cam: Floats  # [N, 12, 3] NaN for a keypoint that is missing

    def seen_by(self, camera: Camera) -> "RaySamples":
        """The same detections, if the camera were posed otherwise."""
        return self if camera is self.camera else replace(self, camera=camera)

    @cached_property
    def T_world_cam(self) -> Floats:
        return self.camera.T_world_cam(self.time)

    @property
    def origins(self) -> Floats:
        return self.T_world_cam[:, :3, 3]

    @cached_property
    def rays(self) -> Floats:
        """[N, 12, 3] in the world."""
        return self.rays_cam @ self.T_world_cam[:, :3, :3].swapaxes(1, 2)

    @cached_property
    def sizes(self) -> Floats:
        """[N] roughly the angle that each person's height would span, whatever their pose."""
        offsets = self.rays_cam - np.nanmean(self.rays_cam, 1, keepdims=True)
        return HEIGHT_PER_RADIUS * np.nanmean(dot(offsets, offsets), 1) ** 0.5 + 1e-9


def instants_of(time: Floats, count: int) -> Floats:
    """Up to `count` of the sorted times, evenly spread over them."""
    return np.unique(time[np.linspace(0, len(time) - 1, min(count, len(time))).astype(int)])


def sample_rays(view: View, instants: Floats) -> RaySamples:
    """The people in the frame nearest to each instant."""
    time = view.detections.time
    instant = rows = np.zeros(0, int)
    if len(time):
        nearest = time[nearest_sample(time, instants)]
        start, stop = np.searchsorted(time, nearest), np.searchsorted(time, nearest, "right")
        counts = (stop - start).clip(max=MAX_PEOPLE) * (abs(nearest - instants) <= MAX_SKEW_S)
        instant, rows = _ranges(start, counts)
    distinct, back = np.unique(rows, return_inverse=True)
    keypoints = view.detections.keypoints[distinct, LIMB_KEYPOINTS]
    rays = view.camera.lens.unproject(np.where(keypoints[..., 2:] > MIN_SCORE, keypoints[..., :2], np.nan))[
        back
    ]
    whole = np.isfinite(rays[..., 0]).sum(1) >= MIN_KEYPOINTS
    return RaySamples(view.camera, instant[whole], time[rows[whole]], rays[whole])


def together(a: Ints, b: Ints) -> tuple[Ints, Ints]:
    """Every pair of a row of `a` and a row of `b` (sorted) that have the same instant."""
    start = np.searchsorted(b, a)
    return _ranges(start, np.searchsorted(b, a, "right") - start)


def _ranges(start: Ints, counts: Ints) -> tuple[Ints, Ints]:
    owner = np.repeat(np.arange(len(start)), counts)
    return owner, start[owner] + np.arange(len(owner)) - (counts.cumsum() - counts)[owner]


def least(groups: Ints, values: Floats) -> Ints:
    """The row of the smallest value in each group."""
    order = np.lexsort((values, groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def typical(values: Floats) -> Floats:
    """The median of the finite values along the last axis; infinite where there are under five."""
    counts = np.isfinite(values).sum(-1)
    middle = np.take_along_axis(np.sort(values, -1), counts[..., None] // 2, -1)[..., 0]
    return np.where(counts >= 5, middle, np.inf)


def statures(points: Floats) -> Floats:
    """The height of each person [N, 12, 3] from their trunk and legs, in the points' unit; NaN if unseen."""
    return (
        USUAL_HEIGHT_M
        * _trunk_and_leg(points)
        / _trunk_and_leg(DEFAULT_REST[KEYPOINT_POINTS][None, LIMB_KEYPOINTS])
    )


def _trunk_and_leg(points: Floats) -> Floats:
    legs = norm(points[:, HIPS] - points[:, KNEES]) + norm(points[:, KNEES] - points[:, ANKLES])
    return norm(points[:, SHOULDERS].mean(1) - points[:, HIPS].mean(1)) + legs.mean(1)


def directions(ray_samples: RaySamples) -> Floats:
    """[N, 3] toward each person, in the world."""
    return unit(np.nanmean(ray_samples.rays, 1))
