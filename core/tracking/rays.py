"""Lifting: detections in any camera become rays in the gravity-aligned world."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints, cross, dot, norm, unit
from ..body.skeleton import DEFAULT_REST, KEYPOINT_POINTS, KEYPOINTS
from ..capture import View
from .network.contract import FORESHORTENING, RATE_HZ, SPANS

# A detector's guess with a lower score says more about its training than about the image.
MIN_SCORE = 0.15
MIN_KEYPOINTS = 4
MAX_NEIGHBOR_S = 0.15  # a ray is moved to its frame's instant only along a path that is sampled this closely
CHUNK = 20_000  # rows worked on at once, to bound memory

_ENDS = np.array(SPANS).T
_SPAN_LENGTHS = norm(np.subtract(*DEFAULT_REST[KEYPOINT_POINTS][_ENDS]))


@dataclass(frozen=True)
class Rays:
    """A row for each detection, sorted by time."""

    time: Floats  # [N] seconds after the capture's first detection
    camera: Ints  # [N] index of the view
    origins: Floats  # [N, 3]
    directions: Floats  # [N, 21, 3] unit vectors; zero where the score is
    scores: Floats  # [N, 21]

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Bools | Ints | slice) -> "Rays":
        return Rays(*(column[rows] for column in self._columns()))

    @staticmethod
    def join(parts: Sequence["Rays"]) -> "Rays":
        nothing = Rays(
            np.zeros(0),
            np.zeros(0, int),
            np.zeros((0, 3)),
            *(np.zeros((0, KEYPOINTS, *s), "f4") for s in ((3,), ())),
        )
        return Rays(*map(np.concatenate, zip(*(part._columns() for part in (nothing, *parts)), strict=True)))

    def _columns(self) -> list[Any]:
        return [getattr(self, column.name) for column in fields(self)]

    @property
    def frame(self) -> Ints:
        """[N] the nearest frame at the network's rate. Halves all go one way, so 60 Hz gives even pairs."""
        return np.floor(self.time * RATE_HZ + 0.49).astype(int)

    def moments(self, about: Floats) -> Floats:
        """[N, 21, 3] Plücker moments about points [N, 21, 3]: their lengths are the distances to the rays."""
        return cross((self.origins[:, None] - about).astype(np.float32), self.directions)

    def offsets(self, points: Floats) -> tuple[Floats, Floats]:
        """Unit lines of sight to points [N, 21, 3], and the steps across those lines that reach the rays.

        The nearest point on a noisy ray is on average too near the camera; these steps have no such bias.
        """
        sight = unit((points - self.origins[:, None]).astype(np.float32))
        return sight, cross(sight, self.moments(points))

    def misses(self, points: Floats) -> Floats:
        """[N, 21] how far each point is from its ray, or from the camera if it is behind it."""
        to_point = points - self.origins[:, None]
        return np.where(dot(to_point, self.directions) > 0, norm(self.moments(points)), norm(to_point))

    def ranges(self) -> Floats:
        """[N] how far away each person would be if they were of the usual size: right to about a fifth."""
        both = self.scores[:, _ENDS[0]] * self.scores[:, _ENDS[1]]
        angles = norm(self.directions[:, _ENDS[0]] - self.directions[:, _ENDS[1]])
        return ((FORESHORTENING * both @ _SPAN_LENGTHS + 3e-3) / (dot(both, angles) + 1e-3)).clip(0.3, 100)


def lift(views: Sequence[View], start_s: float, moving: bool = True) -> tuple[Rays, Ints]:
    """Every detection's rays, on a clock that is zero at `start_s`, and each row's place among the views'
    detections laid end to end. Unless `moving`, cameras are taken to stay at their first pose."""
    parts = []
    for index, view in enumerate(views):
        for start in range(0, len(view.detections), CHUNK):
            time, keypoints = (chunk := view.detections[start : start + CHUNK]).time, chunk.keypoints
            origins, directions = view.camera.rays(time if moving else 0 * time + start_s, keypoints[..., :2])
            usable = (keypoints[..., 2] >= MIN_SCORE) & np.isfinite(directions[..., 0])
            usable &= view.camera.is_posed(time)[:, None]
            directions = np.where(usable[..., None], directions, 0).astype(np.float32)
            scores = np.where(usable, keypoints[..., 2].clip(max=1), 0).astype(np.float32)
            parts.append(Rays(time - start_s, np.full(len(time), index), origins, directions, scores))
    rays = Rays.join(parts)
    rows = np.flatnonzero((rays.scores > 0).sum(1) >= MIN_KEYPOINTS)
    rows = rows[np.argsort(rays.time[rows], kind="stable")]
    return rays[rows], rows


def for_network(rays: Rays, skip: frozenset[str], pace: float = 1.0) -> Rays:
    """One person's rays as the network is given them, with the stages in `skip` switched off. On a clock
    that runs at another `pace`, there are that many frames to each of the network's."""
    rays = on_frames(replace(rays, time=rays.time * pace))
    return best_view_only(rays, pace) if "multiview" in skip else rays


def on_frames(rays: Rays) -> Rays:
    """One person's rays at the instants of the network's frames, with at most one row a camera and frame.

    Each is slid along its camera's path to the instant; a fast camera's are then averaged.
    """
    rays = rays[np.lexsort((rays.time, rays.camera))]
    frame, rows = rays.frame, np.arange(len(rays))
    wait = frame / RATE_HZ - rays.time
    other = rays[(rows + np.sign(wait).astype(int)).clip(0, len(rays) - 1)]
    apart = other.time - rays.time
    near = (other.camera == rays.camera) & (apart * wait > 0) & (abs(apart) <= MAX_NEIGHBOR_S)
    mix = np.divide(wait, apart, out=np.zeros(len(rays)), where=near).clip(max=0.5)
    origins = rays.origins + mix[:, None] * (other.origins - rays.origins)
    slide = (mix[:, None] * (other.scores > 0)).astype(np.float32)[..., None]
    directions = (rays.directions + slide * (other.directions - rays.directions)) * rays.scores[..., None]

    first = np.flatnonzero((np.diff(frame, prepend=-1) != 0) | (np.diff(rays.camera, prepend=-1) != 0))
    merged = replace(
        rays[first],
        time=frame[first] / RATE_HZ,
        origins=np.add.reduceat(origins, first) / np.diff(first, append=len(rays))[:, None],
        directions=unit(np.add.reduceat(directions, first)),
        scores=np.maximum.reduceat(rays.scores, first),
    )
    return merged[np.argsort(merged.time, kind="stable")]


def best_view_only(rays: Rays, pace: float = 1.0) -> Rays:
    """One person's rays from the camera that sees them best in each second."""
    second = np.unique(rays.time // pace, return_inverse=True)[1]
    support = np.zeros((second.max() + 1, rays.camera.max() + 1))
    np.add.at(support, (second, rays.camera), rays.scores.sum(1))
    return rays[support.argmax(1)[second] == rays.camera]
