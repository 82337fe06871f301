"""People as LAMP-Net first sees them through cameras that may be wrong: what calibration measures by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints, dot, norm
from ..body.skeleton import COCO, KEYPOINT_POINTS, LIMB_KEYPOINTS, stature
from ..capture import View
from ..geometry.rotations import transform
from ..geometry.timing import nearest_sample
from ..take import Track
from ..tracking.associate import associate
from ..tracking.association.graphs import groups
from ..tracking.fit import Build, Window, average, cut, solve_windows, tracked_frames, window_starts
from ..tracking.inference import load_network
from ..tracking.network.contract import RATE_HZ
from ..tracking.rays import lift, on_frames
from .ray_samples import least

STRIDE_FRAMES = 110
# A person who is seen in fewer frames is too poorly fitted to measure anything by.
MIN_FRAMES = 12
# A detection may be of a body if the mean miss of its pose, plus this share of that of its place, is less.
MAX_UNLIKENESS_M, SHIFT_COST = 0.35, 0.25
MIN_SHARED_KEYPOINTS = 5
TRACK_ERROR_M = 0.03


@dataclass(frozen=True)
class Body:
    """One person, for as long as they were followed."""

    time: Floats  # [T] at the network's rate, with gaps
    points: Floats  # [T, 35, 3] joints and markers in the world
    contacts: Floats  # [T, 4] probabilities
    error_m: Floats  # [T, 17] that the network expects of each keypoint, with the hips aligned
    rest_points: Floats  # [35, 3]
    rows: tuple[Ints, ...]  # for each view, this person's detections

    @staticmethod
    def of(track: Track) -> "Body":
        """A finished track, with no detections yet."""
        contacts = np.zeros((len(track), 4)) if track.contacts is None else track.contacts
        error_m = np.full((len(track), COCO), TRACK_ERROR_M)
        return Body(track.time, track.points, contacts, error_m, track.rest_points, ())

    @property
    def keypoints(self) -> Floats:
        """[T, 17, 3]."""
        return self.points[:, KEYPOINT_POINTS[:COCO]]

    def moved(self, T_new_old: Floats, scale: float = 1.0, seconds: float = 0.0) -> "Body":
        """Scaled about the origin, then in another world and on another clock."""
        points = transform(T_new_old, scale * self.points)
        return replace(self, time=self.time + seconds, points=points, rest_points=scale * self.rest_points)


def fit_bodies(
    views: Sequence[View], max_windows: int | None = None, floor_height: float | None = None
) -> list[Body]:
    """One pass of the network: over everyone, or over the fullest of evenly spread windows."""
    start_s = min((float(view.detections.time[0]) for view in views if len(view.detections)), default=0.0)
    rays, places = lift(views, start_s)
    people = [(rows, on_frames(rays[rows])) for _, rows in groups(associate(rays))]
    plan = [
        (person, Window(cut(own, start), start, floor_height, mirrored=index % 2 == 1))
        for person, (_, own) in enumerate(people)
        for index, start in enumerate(window_starts(own, STRIDE_FRAMES))
    ]
    plan = [entry for entry in plan if len(np.unique(entry[1].rays.frame)) >= MIN_FRAMES]
    if max_windows and len(plan) > max_windows:
        support = np.array([window.rays.scores.sum() for _, window in plan])
        lots = np.array_split(np.argsort([window.start for _, window in plan], kind="stable"), max_windows)
        plan = [plan[k] for k in sorted(lot[support[lot].argmax()] for lot in lots)]
    answers = list(solve_windows(load_network(), [window for _, window in plan]))
    firsts = np.cumsum([0, *(len(view.detections) for view in views)])
    bodies = []
    for person, chosen in groups(np.array([person for person, _ in plan], int)):
        windows, rows = [answers[k] for k in chosen], people[person][0]
        frames = np.intersect1d(
            tracked_frames(people[person][1].frame), np.concatenate([window.frames for window in windows])
        )
        motion = average(windows, frames, Build.pooled([window.build for window in windows]))
        own = tuple(places[rows][rays.camera[rows] == k] - firsts[k] for k in range(len(views)))
        time, error_m = start_s + frames / RATE_HZ, motion.keypoint_error_m[:, :COCO]
        bodies.append(Body(time, motion.points, motion.contacts, error_m, motion.rest_points, own))
    return bodies


def seen_by_all(body: Body, views: Sequence[View]) -> Body:
    """The body with the detection that is most like it in each image of each view, even of a wrong camera."""
    return replace(body, rows=tuple(_likest(body, view) for view in views))


def _likest(body: Body, view: View) -> Ints:
    time = view.detections.time
    frame = nearest_sample(body.time, time)
    rows = np.flatnonzero(abs(body.time[frame] - time) <= 1 / RATE_HZ)
    found = view.detections.keypoints[rows, LIMB_KEYPOINTS]
    origins, rays = view.camera.rays(time[rows], found[..., :2])
    offsets = body.keypoints[frame[rows], LIMB_KEYPOINTS] - origins[:, None]
    seen = (found[..., 2] > 0) & np.isfinite(rays[..., 0])
    share = seen / seen.sum(1, keepdims=True).clip(1)
    misses = np.nan_to_num(rays) * norm(offsets)[..., None] - offsets
    shift = share[:, None] @ misses
    cost = dot(norm(misses - shift).clip(max=MAX_UNLIKENESS_M), share) + SHIFT_COST * norm(shift[:, 0])
    cost[seen.sum(1) < MIN_SHARED_KEYPOINTS] = np.inf
    best = least(np.unique(time[rows], return_inverse=True)[1], cost)
    return rows[best[cost[best] < MAX_UNLIKENESS_M]]


def usual_stature(bodies: Sequence[Body], sizes: Floats | float = 1.0) -> float:
    """The mean height of the people, less any of quite another size. Each body is first scaled by `sizes`."""
    heights = np.array([stature(body.rest_points) for body in bodies]) * sizes
    seen = np.array([sum(map(len, body.rows)) for body in bodies]) + 1e-9
    order = np.argsort(-heights)  # of a parent and a child, the parent is the usual one
    middle = heights[order][np.searchsorted(seen[order].cumsum(), 0.35 * seen.sum())]
    return float(np.average(heights, weights=seen * (abs(np.log(heights / middle)) < 0.2)))
