"""How far each detected keypoint is from the body that was fitted to it."""

from dataclasses import dataclass, fields

import numpy as np

from ..arrays import Bools, Floats, Ints, dot, norm
from ..body.skeleton import KEYPOINT_NAMES, KEYPOINT_POINTS, KEYPOINTS
from ..geometry.timing import SAME_TIME_S, bracket
from ..take import GAP_STEPS, Take, Track

# A ray that passes further than this from its keypoint had no say in the fit: about three times the
# error of a good detector on a hip.
REJECT_M = 0.1
# Detections are lifted this many at a time, which keeps the arrays in the processor's cache.
BLOCK = 2048


@dataclass(frozen=True)
class Residuals:
    """A row per detection, of all the cameras, sorted by time. Keypoints are skeleton.KEYPOINT_NAMES."""

    view: Ints  # [N] index into take.views
    row: Ints  # [N] index into that view's detections
    time: Floats  # [N]
    person: Ints  # [N] whose detection it is; -1 for nobody's, or if they are not tracked at that time
    score: Floats  # [N, 21] 0 for a missing keypoint
    origin: Floats  # [N, 3] the camera in the world
    direction: Floats  # [N, 21, 3] unit rays in the world
    towards: Floats  # [N, 21, 3] from the camera to the body's keypoint; NaN if missing or nobody's
    miss_m: Floats  # [N, 21] how far the ray passes from that keypoint; NaN likewise
    miss_px: Floats  # [N, 21] the same in the image

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Bools | Ints | slice) -> "Residuals":
        return Residuals(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def fitted(self) -> Floats:
        """[N, 21, 3] the body's keypoints in the world."""
        return self.origin[:, None] + self.towards

    @property
    def rejected(self) -> Bools:
        """[N, 21] detected keypoints that belong to nobody, or that the body is far from."""
        return (self.score > 0) & ~(self.miss_m <= REJECT_M)


@dataclass(frozen=True)
class ResidualStats:
    """The residuals of one camera, or of one keypoint."""

    name: str
    rays: int  # detected keypoints
    median_px: float  # of those that belong to someone; NaN if none does
    median_mm: float
    rejected_percent: float  # of all the rays


def residuals_of(take: Take) -> Residuals:
    ids, table = np.zeros(0, int), np.zeros((0, KEYPOINTS), np.float32)
    rays = np.zeros((0, KEYPOINTS, 3), np.float32)
    parts = [Residuals(ids, ids, np.zeros(0), ids, table, np.zeros((0, 3)), rays, rays, table, table)]
    for index, view in enumerate(take.views):
        blocks = (slice(start, start + BLOCK) for start in range(0, len(view.detections), BLOCK))
        parts += [view_residuals(take, index, block) for block in blocks]
    order = np.argsort(np.concatenate([part.time for part in parts]), kind="stable")
    return Residuals(*(np.concatenate([getattr(p, f.name) for p in parts])[order] for f in fields(Residuals)))


def by_camera(take: Take, residuals: Residuals) -> list[ResidualStats]:
    columns = residuals.score, residuals.miss_px, residuals.miss_m
    return [
        _stats(view.camera.name, *(column[residuals.view == index] for column in columns))
        for index, view in enumerate(take.views)
    ]


def by_keypoint(residuals: Residuals) -> list[ResidualStats]:
    """Of the keypoints that were ever detected."""
    columns = residuals.score, residuals.miss_px, residuals.miss_m
    rows = (_stats(name, *(column[:, k] for column in columns)) for k, name in enumerate(KEYPOINT_NAMES))
    return [row for row in rows if row.rays]


def owners_of(take: Take, view: int) -> Ints:
    """The person that each of a view's detections went to, or -1."""
    return take.owners[view] if take.owners else np.full(len(take.views[view].detections), -1)


def frame_step(time: Floats) -> float:
    """The usual time between the frames of a camera whose detections have these sorted times."""
    steps = np.diff(time)
    return float(np.median(steps[steps > SAME_TIME_S])) if (steps > SAME_TIME_S).any() else 1 / 30


def nearest_rows(samples: Floats, time: Floats, reach_s: float) -> Ints:
    """For each time, the nearest of the sorted samples; -1 if none is within reach."""
    if not len(samples):
        return np.full(len(time), -1)
    before, after, mix, _ = bracket(samples, time, 0)
    rows = np.where(mix < 0.5, before, after)
    return np.where(abs(samples[rows] - time) <= reach_s, rows, -1)


def points_at(track: Track, time: Floats, points: list[int] = KEYPOINT_POINTS) -> tuple[Floats, Bools]:
    """A track's points [len(time), len(points), 3], and whether it is tracked at each time.

    Within a step of either end of a span the end pose holds, as cameras need not share the track's clock.
    """
    before, after, mix, known = bracket(track.time, time, GAP_STEPS * track.step_s)
    nearest = np.where(mix < 0.5, before, after)
    before, after = np.where(known, before, nearest), np.where(known, after, nearest)
    a, b = (track.points[rows[:, None], points] for rows in (before, after))
    return a + (b - a) * mix[:, None, None], known | (abs(track.time[nearest] - time) < track.step_s)


def ray_miss(direction: Floats, towards: Floats) -> Floats:
    """How far unit rays pass from the points that lie at `towards` from their origin."""
    return norm(towards - dot(direction, towards).clip(0)[..., None] * direction)


def view_residuals(take: Take, index: int, block: slice) -> Residuals:
    """Of some consecutive detections of one view."""
    camera, detections = take.views[index].camera, take.views[index].detections[block]
    time, pixels = detections.time, detections.keypoints[..., :2]
    owners = owners_of(take, index)[block]
    person, points = np.full(len(time), -1), np.full((len(time), KEYPOINTS, 3), np.nan)
    for track in take.tracks:
        if len(rows := np.flatnonzero(owners == track.person)):
            own, known = points_at(track, time[rows])
            person[rows[known]], points[rows[known]] = track.person, own[known]
    origin, direction = camera.rays(time, pixels)
    usable = ~np.isnan(direction[..., 0]) & camera.is_posed(time)[:, None]
    score = np.where(usable, detections.keypoints[..., 2], 0)
    points[score <= 0] = np.nan
    towards = points - origin[:, None]
    miss = ray_miss(direction, towards)
    miss_px = norm(camera.project(time, points) - pixels)
    rows = block.start + np.arange(len(time))
    score, *rest = (part.astype(np.float32) for part in (score, direction, towards, miss, miss_px))
    return Residuals(np.full(len(time), index), rows, time, person, score, origin, *rest)


def _stats(name: str, score: Floats, miss_px: Floats, miss_m: Floats) -> ResidualStats:
    def median(values: Floats) -> float:
        values = values[~np.isnan(values)]
        return float(np.median(values)) if len(values) else np.nan

    rays = int((score > 0).sum())
    rejected = 100 * (1 - (miss_m <= REJECT_M).sum() / rays) if rays else np.nan
    return ResidualStats(name, rays, median(miss_px), 1e3 * median(miss_m), float(rejected))
