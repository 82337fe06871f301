"""Who is who, now that there are bodies: detections are matched to them, and broken tracks are joined."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import AnyArray, Floats, Ints, dot, norm
from ...body.skeleton import (
    ADULT_BUILD,
    BUILD_NAMES,
    KEYPOINT_NAMES,
    KEYPOINT_POINTS,
    TELLING_BUILD,
    mirrored,
)
from ...geometry.timing import nearest_sample
from ..associate import MAX_MISS_M
from ..fit import Build, Motion
from ..network.contract import RATE_HZ
from ..rays import Rays
from .graphs import best_matching, components, groups, measure, pairs_within

MATCH_M = 0.16  # a detection belongs to a body whose keypoints its rays miss by less, on average
OWNER_BONUS_M = 0.08  # association saw more than one image, so its choice is given up only for a better one
REACH_FRAMES = 6  # a body may claim detections this long before or after its track
# Two tracks are one person if this share of the lesser's detections fit the other's body.
DUPLICATE_SHARE = 0.7

MAX_ABSENCE_S, BRIEF_ABSENCE_S, MAX_OVERLAP_S = 30.0, 1.0, 0.4
MAX_SPEED_M_S = 4.0  # on top of the speed at which someone was last seen
MOMENTUM_S = 0.6  # how long people keep their velocity
# A newcomer is as likely as someone returning to a place chosen at random from this area.
NEWCOMER_AREA_M2 = 400.0
BUILD_NOISE = 0.012  # the same person measures differently from another side

_TWINS = mirrored(KEYPOINT_NAMES)
_TELLING = [BUILD_NAMES.index(name) for name in TELLING_BUILD]
_MEAN, _SPREAD = np.array([ADULT_BUILD[name] for name in TELLING_BUILD]).T


def rematch(rays: Rays, owner: Ints, motions: Sequence[Motion]) -> tuple[Ints, Ints]:
    """Hungarian matching, in each image, of its detections to the bodies as that camera sees them.

    `owner` indexes `motions`. Returns the new owners, and a label for each motion that duplicates share.
    """
    frame = rays.frame
    pairs = [_misses(rays, frame, motion) for motion in motions]
    rows, miss = (np.concatenate(column) for column in zip(*pairs, strict=True))
    body = np.repeat(np.arange(len(motions)), [len(near) for near, _ in pairs])

    other = (owner[rows] >= 0) & (owner[rows] != body)
    couples, which = np.unique(owner[rows[other]] * len(motions) + body[other], return_inverse=True)
    fitting = np.bincount(which, miss[other] < MATCH_M, len(couples))
    a, b = np.divmod(couples, len(motions))
    counts = np.bincount(owner[owner >= 0], minlength=len(motions))
    together = np.bincount(which, minlength=len(couples))
    same = (fitting >= DUPLICATE_SHARE * together) & (together >= np.minimum(counts[a] / 2, RATE_HZ))
    label = components(len(motions), a[same], b[same])

    # A person appears once in an image, even if two of the motions are theirs.
    image = np.unique(
        np.unique(rays.time, return_inverse=True)[1] * (rays.camera.max() + 1) + rays.camera,
        return_inverse=True,
    )[1]
    gain = MATCH_M - miss + OWNER_BONUS_M * (owner[rows] == body)
    order = np.lexsort((-gain, label[body], rows))
    best = order[np.unique(rows[order] * len(motions) + label[body[order]], return_index=True)[1]]
    chosen = best[best_matching(rows[best], image[rows[best]] * len(motions) + label[body[best]], gain[best])]
    matched = np.full(len(rays), -1)
    matched[rows[chosen]] = body[chosen]
    return matched, label


def _misses(rays: Rays, frame: Ints, motion: Motion) -> tuple[Ints, Floats]:
    """The rows near in time to a motion, and by how much each misses its keypoints."""
    keypoints = motion.points[:, KEYPOINT_POINTS]
    rows = np.arange(
        *np.searchsorted(frame, [motion.frames[0] - REACH_FRAMES, motion.frames[-1] + REACH_FRAMES + 1])
    )
    at = nearest_sample(motion.frames, frame[rows])
    near = abs(motion.frames[at] - frame[rows]) <= REACH_FRAMES

    def mean_miss(rows: Ints, at: Ints) -> Floats:
        part, points = rays[rows], keypoints[at]
        either = np.minimum(part.misses(points), part.misses(points[:, _TWINS]) + 0.03)
        return dot(either.clip(max=MAX_MISS_M), part.scores) / part.scores.sum(1)

    return rows[near], measure(mean_miss, rows[near], at[near])


class TrackEnd(NamedTuple):
    """One end of a track, or the ends of N tracks."""

    time: AnyArray
    place: Floats  # [2] on the floor
    velocity: Floats  # [2]
    error_m: AnyArray
    pace_m_s: AnyArray  # how restless the person was in the seconds around it


def track_end(motion: Motion, last: bool) -> TrackEnd:
    rows = np.arange(len(motion.frames))[:: -1 if last else 1][: 3 * RATE_HZ]
    time, path = motion.frames[rows] / RATE_HZ, motion.pelvis[rows, :2]
    inner = min(RATE_HZ // 3, len(rows) - 1)
    velocity = (path[inner] - path[0]) / (time[inner] - time[0] + 1e-9)
    pace = (norm(path - path[0]).max() + 0.25) / (np.ptp(time) + 0.5)
    return TrackEnd(time[0], path[0], velocity, motion.pelvis_error_m[rows[: inner + 1]].mean(), pace)


def reidentify(motions: Sequence[Motion], label: Ints) -> Ints:
    """`label`, with the motions of a person who left and came back sharing one.

    Brief absences are settled first, so that long ones are judged on builds from longer tracks.
    """
    firsts, lasts = ([track_end(motion, last) for motion in motions] for last in (False, True))
    for longest_s in (BRIEF_ABSENCE_S, MAX_ABSENCE_S):
        members = [own.tolist() for _, own in groups(label)]
        starts = [min((firsts[m] for m in own), key=lambda s: s.time) for own in members]
        ends = [max((lasts[m] for m in own), key=lambda s: s.time) for own in members]
        builds = [Build.pooled([motions[m].build for m in own]) for own in members]
        label = components(len(members), *returns(ends, builds, starts, builds, longest_s))[label]
    return label


def returns(
    ends: Sequence[TrackEnd],
    end_builds: Sequence[Build],
    starts: Sequence[TrackEnd],
    start_builds: Sequence[Build],
    longest_s: float,
) -> tuple[Ints, Ints]:
    """Which of the tracks that end go on as which of those that start, by place and by build."""
    end, start = (TrackEnd(*map(np.array, zip(*tips, strict=True))) for tips in (ends, starts))
    order = np.argsort(start.time)
    i, j = pairs_within(end.time - MAX_OVERLAP_S, end.time + longest_s, start.time[order])
    j = order[j]
    distinct = np.array([end_builds[a] is not start_builds[b] for a, b in zip(i, j, strict=True)], bool)
    i, j = i[distinct], j[distinct]
    gain = _place_evidence(TrackEnd(*(x[i] for x in end)), TrackEnd(*(x[j] for x in start)))
    (value_i, precision_i), (value_j, precision_j) = _telling(end_builds), _telling(start_builds)
    gain += _build_evidence(value_i[i], precision_i[i], value_j[j], precision_j[j])
    chosen = best_matching(i, j, gain)
    return i[chosen], j[chosen]


def _place_evidence(end: TrackEnd, start: TrackEnd) -> Floats:
    """The log odds of one person against two. The walk in between has heavy tails."""
    gap_s = (start.time - end.time).clip(min=0)
    coast_s = MOMENTUM_S * -np.expm1(-gap_s / (2 * MOMENTUM_S))
    miss = norm(start.place - end.place - (end.velocity + start.velocity) * coast_s[:, None])
    wander = (0.05 + 0.25 * (end.pace_m_s + start.pace_m_s)) * gap_s / np.sqrt(1 + gap_s / 3)
    variance = 0.1**2 + end.error_m**2 + start.error_m**2 + wander**2
    odds = NEWCOMER_AREA_M2 / (2 * np.pi * variance) / (1 + miss**2 / (2 * variance)) ** 2
    return np.where(
        miss < 0.7 + 4 * (end.error_m + start.error_m) + MAX_SPEED_M_S * gap_s, np.log(odds), -np.inf
    )


def _telling(builds: Sequence[Build]) -> tuple[Floats, Floats]:
    """Values and precisions in units of the spread among adults."""
    value = np.array([build.value[_TELLING] for build in builds])
    variance = np.array([1 / build.precision[_TELLING] for build in builds]) + BUILD_NOISE**2
    return (value - _MEAN) / _SPREAD, (_SPREAD**2 / variance).clip(min=1)


def _build_evidence(a: Floats, a_precision: Floats, b: Floats, b_precision: Floats) -> Floats:
    """The log odds that two estimates, which both lean on the same unit prior, are of one person."""
    joint = a_precision + b_precision - 1
    agreement = (a_precision * a + b_precision * b) ** 2 / joint - a_precision * a**2 - b_precision * b**2
    return ((np.log(a_precision * b_precision / joint) + agreement) / 2).clip(-5, 2).sum(1)
