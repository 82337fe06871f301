"""Flags: the intervals in which motion is at fault, found with no ground truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..arrays import Floats, Ints, norm, runs
from ..body.skeleton import JOINT_NAMES
from ..geometry.timing import bracket
from ..take import Take
from .faults import BODY_JOINTS, Faults
from .figure import SIDES, Figure
from .ground import Ground, Plane
from .settings import UNITS, Thresholds
from .summary import Summary

FEET = tuple(f"{side}_foot" for side in SIDES)
# Faults of one kind and part that are no further apart than this make one flag.
MERGE_S = 0.15
# Smaller faults than these are hard to see. For sliding it is the distance that the foot slid.
VISIBLE_M = {"penetration": 0.01, "sliding": 0.02, "floating": 0.02, "jitter": 0.008}
# Pelvises this close may have traded people.
CLOSE_PASS_M = 0.3


@dataclass(frozen=True)
class Flag:
    kind: str  # a key of settings.UNITS
    person: int
    part: str  # "left_foot", "right_foot", another joint's name, or "person N" for a close pass
    start: float  # seconds: the first and the last frame at fault
    end: float
    peak: float  # the worst value, in the kind's unit
    peak_time: float
    slight: bool = False  # past the threshold, so clean-up fixes it, but hard to see

    @property
    def title(self) -> str:
        """Such as "Sliding, left foot"."""
        return f"{self.kind.capitalize()}, {self.part}".replace("_", " ")

    @property
    def size(self) -> str:
        """Such as "12.5 cm/s"."""
        return f"{100 * self.peak:.1f} c{UNITS[self.kind]}"


def find_flags(take: Take, thresholds: Thresholds | None = None, ground: Ground | None = None) -> list[Flag]:
    """Everyone's flags, by time. The ground is the take's floor unless another is given."""
    return inspect_take(take, thresholds, ground)[0]


def inspect_take(
    take: Take, thresholds: Thresholds | None = None, ground: Ground | None = None
) -> tuple[list[Flag], Summary]:
    figures = [Figure.of_track(track) for track in take.tracks]
    return inspect(figures, ground or Plane.level(take.floor_height), thresholds or Thresholds())


def inspect(figures: Sequence[Figure], ground: Ground, thresholds: Thresholds) -> tuple[list[Flag], Summary]:
    """Everyone's flags by time, and their summary."""
    spans = [Faults.of(figure[rows], ground, thresholds) for figure in figures for rows in figure.spans()]
    flags = [flag for faults in spans for flag in flags_of(faults)]
    summary = Summary.of(spans, len(flags))
    flags += [flag for figure in figures for flag in _root_jumps(figure)]
    flags += [flag for pair in combinations(figures, 2) for flag in _close_passes(*pair)]
    return sorted(flags, key=lambda flag: (flag.start, flag.person, flag.kind, flag.part)), summary


def flags_of(faults: Faults) -> Iterator[Flag]:
    """The flags that clean-up can fix."""
    figure, limits = faults.figure, faults.thresholds
    body_depth = np.where(np.isin(range(len(JOINT_NAMES)), BODY_JOINTS), -faults.joint_clearance, 0)
    checks = [
        ("penetration", body_depth, JOINT_NAMES, limits.penetration_m),
        ("pop", faults.pops, JOINT_NAMES, limits.pop_m),
        ("jitter", faults.jitter[:, None], ("body",), limits.jitter_m),
    ]
    for side, foot in enumerate(FEET):
        checks += [
            ("penetration", -faults.clearance[:, side, None], (foot,), limits.penetration_m),
            ("sliding", faults.sliding[:, side, None], (foot,), limits.sliding_m_s),
            ("floating", faults.floating[:, side, None], (foot,), limits.floating_m),
        ]
    for kind, sizes, parts, limit in checks:
        worst = sizes.max(1)
        for start, stop in _intervals(figure, worst, limit):
            row = start + int(worst[start:stop].argmax())
            part, peak = parts[sizes[row].argmax()], float(worst[row])
            seen = _slide_length(faults, FEET.index(part), start, stop) if kind == "sliding" else peak
            first, last, when = figure.time[[start, stop - 1, row]].tolist()
            yield Flag(kind, figure.person, part, first, last, peak, when, seen < VISIBLE_M.get(kind, 0))


def _intervals(figure: Figure, sizes: Floats, limit: float) -> Ints:
    """[R, 2] start and stop of the merged runs in which `sizes` are over the limit."""
    found = runs(sizes > limit)
    apart = figure.time[found[1:, 0]] - figure.time[found[:-1, 1] - 1] > MERGE_S
    if not len(found):
        return found
    return np.column_stack([found[np.r_[True, apart], 0], found[np.r_[apart, True], 1]])


def _slide_length(faults: Faults, side: int, start: int, stop: int) -> float:
    """How far the foot's heel or ball strayed while it was planted."""
    planted_steps = np.isfinite(faults.point_speed[start : stop - 1, side::2, None])
    points = faults.figure[start:stop].contact_points[:, side::2, :2]
    path = np.cumsum(np.diff(points, axis=0) * planted_steps, axis=0)
    return float(norm(path.max(0, initial=0) - path.min(0, initial=0)).max())


def _root_jumps(figure: Figure) -> Iterator[Flag]:
    for row in np.flatnonzero(figure.jumps):
        before, after = figure.time[row : row + 2].tolist()
        yield Flag("root_jump", figure.person, "pelvis", before, after, float(figure.jumps[row]), after)


def _close_passes(one: Figure, other: Figure) -> Iterator[Flag]:
    if one.time[0] > other.time[-1] or other.time[0] > one.time[-1]:
        return
    nearest, _, _, both = bracket(other.time, one.time, 1.5 * other.step_s)
    distance = np.where(both, norm(one.joints[:, 0] - other.joints[nearest, 0]), np.inf)
    for start, stop in _intervals(one, -distance, -CLOSE_PASS_M):
        row = start + int(distance[start:stop].argmin())
        first, last, when = one.time[[start, stop - 1, row]].tolist()
        yield Flag(
            "close_pass", one.person, f"person {other.person}", first, last, float(distance[row]), when
        )
