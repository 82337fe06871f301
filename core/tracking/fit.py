"""Fitting: LAMP-Net on sliding windows of one person's rays, and the windows averaged into one motion."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ..arrays import Floats, Ints, norm, spans_between, unit
from ..body.kinematics import posed_points
from ..body.skeleton import BUILD_NAMES, KEYPOINTS, rest_from_build
from ..geometry.rays import cauchy_weight
from ..geometry.rotations import matrix_from_axes
from ..geometry.timing import nearest_sample
from ..progress import Progress, silent
from .framing import MAX_RANGE_M, brought_near, rough_places, shown_scale, triangulated_size
from .inference import Network
from .network.contract import RATE_HZ, WINDOW_FRAMES, NetworkInput, NetworkOutput
from .network.mirror import mirror_input, mirror_output
from .rays import Rays
from .threads import side_by_side

MAX_GAP_FRAMES = 15  # a person who is unseen for longer has a gap; a shorter blink is filled
SPLIT_FRAMES = 60  # windows do not reach across a longer gap
GRAZING_RAD = 0.08  # a line of sight this level meets the floor too far off to give a range
# Frames near a window's edge have context on one side only.
_TAPER = np.sin(np.pi * (np.arange(WINDOW_FRAMES) + 0.5) / WINDOW_FRAMES).astype(np.float32) ** 2 + 1e-3
_AVERAGED = ("turns", "pelvis", "contacts", "pelvis_error_m", "keypoint_error_m")
# The network gives mean absolute errors; a normal distribution's variance is this many times their square.
_VARIANCE_PER_ERROR = np.pi / 2


@dataclass(frozen=True)
class Window:
    """What the network is asked: one person's rays on frames, from frame `start`, and what is known."""

    rays: Rays
    start: int
    floor_height: float | None = None
    build: Floats | None = None
    mirrored: bool = False
    draft: "Motion | None" = None  # an earlier answer to start from


@dataclass(frozen=True)
class Build:
    """An estimate of a person's proportions: see skeleton.BUILD_NAMES."""

    value: Floats  # [14]
    precision: Floats  # [14] one over the variance

    @staticmethod
    def pooled(builds: Sequence["Build"], overlap: float = 1.0) -> "Build":
        """From estimates of which each shares its evidence with `overlap` - 1 others."""
        total = np.sum([build.precision for build in builds], 0)
        value = np.sum([build.value * build.precision for build in builds], 0) / total
        return Build(value, total / min(overlap, len(builds)))


@dataclass(frozen=True)
class Motion:
    """The network's answer for one person, at the frames where they are tracked."""

    frames: Ints  # [T]
    turns: Floats  # [T, 24, 3, 3]
    pelvis: Floats  # [T, 3]
    contacts: Floats  # [T, 4] probabilities
    pelvis_error_m: Floats  # [T] as the network expects it
    keypoint_error_m: Floats  # [T, 21] with the hips aligned
    build: Build

    def __getitem__(self, rows: Ints | slice) -> "Motion":
        return replace(self, **{name: getattr(self, name)[rows] for name in ("frames", *_AVERAGED)})

    @staticmethod
    def join(parts: Sequence["Motion"]) -> "Motion":
        """One person's pieces, with their builds pooled. Where they overlap, the first is taken."""
        frames, rows = np.unique(np.concatenate([part.frames for part in parts]), return_index=True)
        columns = {name: np.concatenate([getattr(part, name) for part in parts])[rows] for name in _AVERAGED}
        return Motion(frames, build=Build.pooled([part.build for part in parts]), **columns)

    def at_pace(self, pace: float) -> "Motion":
        """With `pace` frames to each of its own, by a cubic spline through each unbroken run."""
        from scipy.interpolate import make_interp_spline  # slow to import, and seldom needed

        parts = []
        for run in (self[rows] for rows in spans_between(np.diff(self.frames) > 1)):
            frames = np.arange(round(run.frames[0] * pace), round(run.frames[-1] * pace) + 1)
            splines = {
                name: make_interp_spline(run.frames, getattr(run, name), min(degree, len(run.frames) - 1))
                for name, degree in zip(_AVERAGED, (3, 3, 1, 1, 1), strict=True)
            }
            at = (frames / pace).clip(run.frames[0], run.frames[-1])
            part = replace(run, frames=frames, **{n: spline(at) for n, spline in splines.items()})
            parts.append(replace(part, turns=matrix_from_axes(part.turns[..., 0], part.turns[..., 1])))
        return replace(Motion.join(parts), build=self.build)

    @cached_property
    def rest_points(self) -> Floats:
        return rest_from_build(self.build.value.astype(float))

    @cached_property
    def points(self) -> Floats:
        """[T, 35, 3]."""
        return self.pelvis[:, None] + posed_points(
            self.rest_points.astype(np.float32), self.turns, np.zeros(3, "f4")
        )


class Person(NamedTuple):
    motion: Motion
    rays: Rays


def tracked_frames(seen: Ints, max_gap: int = MAX_GAP_FRAMES) -> Ints:
    """The frames in `seen`, and those in its gaps of up to `max_gap` frames."""
    seen = np.unique(seen)
    gaps = np.diff(seen, append=seen[-1] + 1)
    counts = np.where(gaps <= max_gap + 1, gaps, 1)
    return np.arange(counts.sum()) + np.repeat(seen - counts.cumsum() + counts, counts)


def window_starts(rays: Rays, stride: int) -> list[int]:
    """First frames of windows, at most `stride` apart, that cover every ray."""
    seen, starts = rays.frame, list[int]()
    for part in np.split(seen, np.flatnonzero(np.diff(seen) > SPLIT_FRAMES) + 1):
        first, last = int(part[0]), int(part[-1]) + 1 - WINDOW_FRAMES
        if last <= first:
            starts.append((first + last) // 2)
        else:
            starts += np.linspace(first, last, -(-(last - first) // stride) + 1).round().astype(int).tolist()
    return starts


def solve_windows(
    network: Network, windows: Sequence[Window], progress: Progress = silent
) -> Iterator[Motion]:
    """Each window's motion, in order."""
    for done, motion in enumerate(side_by_side(partial(_solve, network), windows)):
        progress("Fitting bodies", done / len(windows))
        yield motion


class _Frame(NamedTuple):
    """How a window is shown to the network: see framing.py."""

    center: Floats  # the network is single precision, and the world may be kilometres wide
    scale: float
    zoom: float

    @property
    def build(self) -> Floats:
        return np.log(self.scale) * np.eye(len(BUILD_NAMES))[0]


def _solve(network: Network, window: Window) -> Motion:
    rays, frames = window.rays, window.start + np.arange(WINDOW_FRAMES)
    earlier = window.draft and window.draft[nearest_sample(window.draft.frames, frames)]
    scale, zoom = shown_scale(earlier.build.value[0] if earlier else triangulated_size(rays)), 1.0
    if np.percentile(rays.ranges(), 75) > 0.7 * MAX_RANGE_M:
        places = earlier.pelvis[rays.frame - window.start] if earlier else rough_places(rays)
        rays, zoom = brought_near(rays, places, scale)
        if window.floor_height is not None:
            # From well above, the floor gives the range however far away the camera is.
            slope = np.median(unit(window.rays.origins - places)[:, 2])
            zoom = 1 + (zoom - 1) * float(cauchy_weight(slope**2, GRAZING_RAD))
    frame = _Frame(rays.origins.mean(0), scale, zoom)
    cameras, slot = np.unique(rays.camera, return_inverse=True)
    at = (0, rays.frame - window.start, slot)
    shape = (1, WINDOW_FRAMES, len(cameras))
    origins, directions, scores = (
        np.zeros(shape + tail, np.float32) for tail in ((3,), (KEYPOINTS, 3), (KEYPOINTS,))
    )
    origins[at], directions[at], scores[at] = (
        (rays.origins - frame.center) / scale,
        rays.directions,
        rays.scores,
    )
    floor = [0, 0] if window.floor_height is None else [(window.floor_height - frame.center[2]) / scale, 1]
    build = np.zeros(len(BUILD_NAMES) + 1) if window.build is None else [*(window.build - frame.build), 1]
    given = NetworkInput(origins, directions, scores, [floor], [build])
    draft = _as_output(earlier, frame) if earlier else None
    if window.mirrored:
        answer = mirror_output(network(mirror_input(given), draft and mirror_output(draft)))
    else:
        answer = network(given, draft)
    motion = _as_motion(NetworkOutput(*(x[0] for x in answer)), frames, frame)
    if zoom > 1 and len(cameras) == 1 and window.floor_height is None:
        # Only size gave the range, so the network's correction to it is that many times larger.
        found, eyes = motion.pelvis[rays.frame - window.start], window.rays.origins
        further_m = (zoom - 1) * np.median(norm(found - eyes) - norm(places - eyes))
        motion = replace(motion, pelvis=motion.pelvis + further_m * unit(motion.pelvis - eyes.mean(0)))
    return motion


def _as_output(motion: Motion, frame: _Frame) -> NetworkOutput:
    center, scale, zoom = frame
    columns = (
        *(motion.turns, (motion.pelvis - center) / scale, logit(motion.contacts.clip(1e-4, 1 - 1e-4))),
        *(np.log(motion.pelvis_error_m / (scale * zoom)), np.log(motion.keypoint_error_m / scale)),
        *(motion.build.value - frame.build, -np.log(_VARIANCE_PER_ERROR * motion.build.precision) / 2),
    )
    return NetworkOutput(*(column[None] for column in columns))


def _as_motion(answer: NetworkOutput, frames: Ints, frame: _Frame) -> Motion:
    center, scale, zoom = frame
    return Motion(
        frames,
        answer.turns,
        answer.pelvis * scale + center,
        expit(answer.contact_logits),
        np.exp(answer.log_pelvis_error) * (scale * zoom),
        np.exp(answer.log_keypoint_error) * scale,
        Build(answer.fitted_build + frame.build, np.exp(-2 * answer.log_build_error) / _VARIANCE_PER_ERROR),
    )


def average(windows: Iterable[Motion], frames: Ints, build: Build) -> Motion:
    """The windows' mean at `frames`, each weighted by how sure it is."""
    sums, total = list[Floats](), np.zeros(len(frames), np.float32)
    for window in windows:
        columns = [getattr(window, name) for name in _AVERAGED]
        sums = sums or [np.zeros((len(frames), *column.shape[1:]), column.dtype) for column in columns]
        rows = slice(*np.searchsorted(frames, [window.frames[0], window.frames[-1] + 1]))
        inside = frames[rows] - window.frames[0]
        weight = _TAPER[inside] / window.pelvis_error_m.clip(max=1)[inside]
        total[rows] += weight
        share = weight / total[rows]  # a running mean stays exact far from the origin
        for column, mean in zip(columns, sums, strict=True):
            mean[rows] += ((column[inside] - mean[rows]).T * share).T
    turns, pelvis, contacts, pelvis_error, keypoint_error = sums
    return Motion(
        frames,
        matrix_from_axes(turns[..., 0], turns[..., 1]),
        pelvis,
        contacts,
        pelvis_error,
        keypoint_error,
        build,
    )


def cut(rays: Rays, start: int) -> Rays:
    """The rows of the window that begins at frame `start`."""
    return rays[
        slice(*np.searchsorted(rays.time, (np.array([start, start + WINDOW_FRAMES]) - 0.5) / RATE_HZ))
    ]
