"""Bringing cameras that were solved alone onto one clock and into one world, by the motion they share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from ..arrays import Bools, Floats, norm
from ..body.skeleton import LIMB_KEYPOINTS, PELVIS
from ..geometry.rotations import matrix_from_rotvec, rigid
from ..tracking.network.contract import RATE_HZ
from .bodies import Body

# Slower changes of pose are left out of the correlation: one camera's errors in depth last as long.
GESTURE_S = 1.0
# About how much a fitted keypoint wavers when its person is still.
WAVER_M = 0.012
MIN_OVERLAP_S = 1.0
# Lags are sought among the longest few bodies of each camera, and the best few are tried on all.
LONGEST, PEAKS, TRIED = 5, 4, 10
# Two cameras' fits of one person differ by about this much in pose, and in place.
POSE_M, PLACE_M = 0.16, 0.7
# What a second counts for when two bodies merely stand alike, against the log-likelihood of moving alike.
STANDING_EVIDENCE = 0.02
# Lags that differ by more are different answers.
RIVAL_LAG_S = 0.3
# A new camera is held against this many of those that are placed.
GUIDES = 3
# Views of one performance correlate by about 0.85, and the best lag of two others by up to 0.55.
MIN_CORRELATION, SURE_EVIDENCE = 0.6, 3.0
# Under this liveliness, people are too still for their motion to say anything.
MIN_LIVELINESS = 3.5


@dataclass(frozen=True)
class Signal:
    """A body's limb keypoints on an even grid of frames; zero where it was not followed."""

    first: int
    known: Bools  # [T]
    pelvis: Floats  # [T, 3]
    pose: Floats  # [T, 12, 3] over the ground under the pelvis

    @staticmethod
    def of(body: Body, start_s: float) -> "Signal":
        frames = np.round((body.time - start_s) * RATE_HZ + 0.01).astype(int)
        rows, count = frames - frames[0], frames[-1] - frames[0] + 1
        known, pelvis, pose = np.zeros(count, bool), np.zeros((count, 3)), np.zeros((count, 12, 3))
        known[rows], pelvis[rows] = True, body.points[:, PELVIS]
        pose[rows] = body.keypoints[:, LIMB_KEYPOINTS] - pelvis[rows, None] * (1, 1, 0)
        return Signal(int(frames[0]), known, pelvis, pose)

    @cached_property
    def gesture(self) -> Floats:
        """[T, 12, 3] the pose less its running mean."""
        known = self.known[:, None, None].astype(float)
        total, weight = (
            gaussian_filter1d(x, GESTURE_S * RATE_HZ, 0, mode="constant") for x in (self.pose, known)
        )
        return (self.pose - total / (weight + 1e-9)) * known

    @cached_property
    def power(self) -> Floats:
        """[T] of the gesture, and never less than wavering's."""
        return ((self.gesture**2).sum((1, 2)) + 12 * WAVER_M**2) * self.known


@dataclass(frozen=True)
class Link:
    """From one camera's clock and world to another's: a turn about Z, and then a shift."""

    lag: int = 0  # frames to add
    angle: float = 0.0
    shift: tuple[float, ...] = (0.0, 0.0, 0.0)

    @cached_property
    def T(self) -> Floats:
        return rigid(matrix_from_rotvec(np.array([0, 0, self.angle])), np.array(self.shift))

    def after(self, other: "Link") -> "Link":
        return Link(self.lag + other.lag, self.angle + other.angle, tuple((self.T @ other.T)[:3, 3]))

    def reversed(self) -> "Link":
        return Link(-self.lag, -self.angle, tuple(-self.T[:3, 3] @ self.T[:3, :3]))


@dataclass(frozen=True)
class Match:
    """How well two cameras' bodies agree under a link."""

    evidence: float
    correlation: float  # of the gestures of the bodies that stand alike
    liveliness: float  # the gestures' root mean square over wavering's, in the livelier camera

    @property
    def is_still(self) -> bool:
        return self.liveliness < MIN_LIVELINESS and self.correlation < MIN_CORRELATION

    @property
    def is_one_performance(self) -> bool:
        if self.is_still:
            return self.evidence > STANDING_EVIDENCE * MIN_OVERLAP_S / 2
        return self.correlation > MIN_CORRELATION or self.evidence > SURE_EVIDENCE


@dataclass(frozen=True)
class Joined:
    """Where a camera goes, in the world of the camera that was placed first."""

    link: Link
    match: Match
    rival: float  # the evidence for the best other lag, as a share of that for this one


def join_cameras(signals: Sequence[Sequence[Signal]], may_shift: bool) -> dict[int, Joined]:
    """Each camera that shares motion with the others, added in order of evidence as in Prim's algorithm."""
    tried: dict[tuple[int, int], list[Link]] = {}
    best = np.zeros((len(signals),) * 2)
    for a, b in combinations(range(len(signals)), 2):
        links = _candidates(signals[a], signals[b], may_shift)
        tried[a, b], tried[b, a] = links, [link.reversed() for link in links]
        best[a, b] = best[b, a] = max(
            (match(signals[a], signals[b], link).evidence for link in links), default=0
        )
    placed = {int(best.max(1).argmax()): Link()}
    joined: dict[int, Joined] = {}
    waiting = set(range(len(signals))) - set(placed)
    while waiting and best[list(waiting)][:, list(placed)].any():
        waiting.remove(new := max(sorted(waiting), key=lambda k: best[k, list(placed)].max()))
        guides = sorted(placed, key=lambda k: -best[new, k])[:GUIDES]
        options = [placed[k].after(link) for k in guides for link in tried[k, new]]
        matches = [
            [match(signals[k], signals[new], placed[k].reversed().after(o)) for k in guides] for o in options
        ]
        totals = np.array([sum(one.evidence for one in row) for row in matches])
        link, closest = options[totals.argmax()], max(matches[totals.argmax()], key=lambda one: one.evidence)
        if closest.is_one_performance:
            rival = totals[[abs(o.lag - link.lag) > RIVAL_LAG_S * RATE_HZ for o in options]].max(initial=0)
            placed[new], joined[new] = link, Joined(link, closest, float(rival / totals.max()))
            joined.setdefault(guides[0], replace(joined[new], link=Link()))
    return joined


def match(ours: Sequence[Signal], theirs: Sequence[Signal], link: Link) -> Match:
    """The evidence is summed over pairs of bodies that are in one place and pose."""
    rows, turn = [(0.0, 0.0, 1e-12, 1e-12, 1e-12)], link.T[:3, :3].T
    for a, b in product(ours, theirs):
        i, j = _overlap(a, b, link.lag)
        if len(i) < MIN_OVERLAP_S * RATE_HZ / 2:
            continue
        apart = norm(a.pelvis[i] - b.pelvis[j] @ turn - link.shift).mean()
        if apart > 3 * PLACE_M:
            continue
        unlike = a.pose[i] - b.pose[j] @ turn
        unlike = norm(unlike - unlike.mean(1, keepdims=True)).mean()
        weight = np.exp(-((unlike / POSE_M) ** 2)) / (1 + (apart / PLACE_M) ** 2)
        shared, powers = np.vdot(a.gesture[i], b.gesture[j] @ turn), (a.power[i].sum(), b.power[j].sum())
        evidence = _evidence(shared / np.sqrt(powers[0] * powers[1]), len(i))
        rows.append(tuple(weight * np.array([evidence, shared, *powers, len(i)])))
    evidence, shared, first, second, count = np.sum(rows, 0)
    return Match(
        evidence, shared / np.sqrt(first * second), np.sqrt(max(first, second) / count / 12) / WAVER_M
    )


def _evidence(correlation: Floats, frames: Floats | int) -> Floats:
    """The log-likelihood ratio of a correlation between Gaussian signals, up to a factor."""
    return frames / RATE_HZ * (STANDING_EVIDENCE - np.log1p(-(np.clip(correlation, 0, 0.98) ** 2)))


def _overlap(a: Signal, b: Signal, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each at the frames that both have, once `lag` is added to b's."""
    offset = b.first + lag - a.first
    i = np.arange(max(offset, 0), min(len(a.known), len(b.known) + offset))
    i = i[a.known[i] & b.known[i - offset]]
    return i, i - offset


def _candidates(ours: Sequence[Signal], theirs: Sequence[Signal], may_shift: bool) -> list[Link]:
    """Links under which one of their bodies moves as one of ours does."""
    peaks = []
    longest = (
        sorted(signals, key=lambda signal: -signal.known.sum())[:LONGEST] for signals in (ours, theirs)
    )
    for a, b in product(*longest):
        lags, evidence = _correlate(a, b)
        tops = find_peaks(np.pad(evidence, 1), distance=RIVAL_LAG_S * RATE_HZ)[0] - 1
        tops = tops[np.argsort(-evidence[tops])[:PEAKS]] if may_shift else np.flatnonzero(lags == 0)
        peaks += [(evidence[top], a, b, int(lags[top])) for top in tops if evidence[top] > 0]
    return [_aligning(*peak[1:]) for peak in sorted(peaks, key=lambda peak: -peak[0])[:TRIED]]


def _correlate(a: Signal, b: Signal) -> tuple[np.ndarray, Floats]:
    """Every lag at which two bodies overlap, and the evidence that they move alike under the best turn."""
    count = len(a.known) + len(b.known) - 1
    size = fft.next_fast_len(count)

    def sliding(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        spectrum = fft.fft(x, size, 0) * fft.fft(y[::-1].conj(), size, 0)
        return fft.ifft(spectrum.reshape(size, -1).sum(1))[:count]

    flat = np.array([1, 1j, 0])  # a turn about Z is a product with a complex number
    shared = (
        abs(sliding(a.gesture @ flat, b.gesture @ flat)) + sliding(a.gesture[..., 2], b.gesture[..., 2]).real
    )
    known = a.known.astype(float), b.known.astype(float)
    powers, frames = sliding(a.power, known[1]).real * sliding(known[0], b.power).real, sliding(*known).real
    evidence = _evidence(shared / np.sqrt(powers.clip(1e-12)), frames) * (frames > MIN_OVERLAP_S * RATE_HZ)
    return a.first - b.first + 1 - len(b.known) + np.arange(count), evidence


def _aligning(a: Signal, b: Signal, lag: int) -> Link:
    """The turn that best aligns the poses, by least squares, and the shift that then aligns the pelvises."""
    (i, j), flat = _overlap(a, b, lag), np.array([1, 1j, 0])
    angle = float(np.angle(np.vdot(b.pose[j] @ flat, a.pose[i] @ flat)))
    return Link(lag, angle, tuple((a.pelvis[i] - b.pelvis[j] @ Link(0, angle).T[:3, :3].T).mean(0)))
