"""Laying a result on the truth's clock, and saying which track stands for which person."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..arrays import Bools, Floats, Ints, norm
from ..errors import InputError
from ..geometry.timing import SAME_TIME_S, lerp
from .clocks import find_offset
from .positions import POINT_SETS, Positions, known_mean, root_of, rows_by_person
from .residuals import frame_step

# A track further than this from a person, on average over the points, is somebody else.
WITHIN_M = 1.0
# A clock that steps by 1 or more, and runs this many times as long as the other, is not in seconds.
MAX_STRETCH = 5
# Seconds to add to the truth's times; "auto" to find them from the motion; None for none, with a check.
Offset = float | Literal["auto"] | None


@dataclass(frozen=True)
class Comparison:
    """A row per true person per time, sorted by person and then by time."""

    result: Positions
    truth: Positions  # on the result's clock
    point_set: str  # a key of POINT_SETS
    offset_s: float  # what was added to the truth's times
    tracked: int  # how many poses the result has at the truth's times
    ghosts: int  # how many of those stand for nobody
    time: Floats  # [N] on the result's clock
    person: Ints  # [N] the truth's id
    track: Ints  # [N] the result's id, where `matched`
    matched: Bools  # [N]
    true: Floats  # [N, J, 3] NaN where unlabelled
    found: Floats  # [N, J, 3] NaN where unmatched
    true_head: Floats | None = None  # [N, 2, 3] as in Positions
    better_offset_s: float = 0.0  # one that plainly fits better, if none was asked for

    @property
    def floor_height(self) -> float | None:
        """The truth's, so that a wrong floor cannot flatter; failing that the result's."""
        return self.result.floor_height if self.truth.floor_height is None else self.truth.floor_height

    @cached_property
    def errors_m(self) -> Floats:
        """[N, J] distances with no alignment; NaN where unlabelled or unmatched."""
        return norm(self.found - self.true)

    @cached_property
    def people(self) -> dict[int, slice]:
        """Each true person's rows."""
        return rows_by_person(self.person)


def compare(
    result: Positions,
    truth: Positions,
    point_set: str | None = None,
    offset_s: Offset = None,
    within_m: float = WITHIN_M,
) -> Comparison:
    """Match people at each of the truth's times, between which the result is interpolated.

    By default the 24 joints are compared if both have them, and no clock is shifted, so that lag counts.
    """
    point_set, found, true = shared_points(result, truth, point_set)
    for motion in (result, truth):
        if not len(motion.time):
            raise InputError(motion.name, "holds nobody", "There is nothing to compare: check the file")
    better_s = 0.0
    if offset_s is None:
        offset_s, better_s = 0.0, _clock_offset(result, found, truth, true)
    elif offset_s == "auto":
        offset_s = find_offset(result, found, truth, true)
    truth = truth.shifted(offset_s)
    if not _overlap(result, truth):
        raise _no_shared_time(result, truth, "Change or leave out --offset")

    labelled = ~np.isnan(true[..., 0]).all(1)
    instants, instant = _instants(truth.time)
    present, candidates = 0, []
    found_centres, true_centres = known_mean(found, 1), known_mean(true, 1)
    for who in result.people:
        before, after, mix, known = result.place(who, instants)
        present += int(known.sum())
        rows = np.flatnonzero(known[instant] & labelled)
        # Poses whose centres are this far apart cannot match, whichever of their points are labelled.
        centres = lerp(found_centres, before, after, mix)
        rows = rows[norm(centres[instant[rows]] - true_centres[rows]) < within_m + 1]
        points = lerp(found, *(part[instant[rows]] for part in (before, after, mix)))
        cost = known_mean(norm(points - true[rows]), 1)
        near = cost < within_m
        candidates.append((rows[near], np.full(near.sum(), who), cost[near], points[near]))
    rows, tracks, cost, points = (np.concatenate(parts) for parts in zip(*candidates, strict=True))
    chosen = _assign(instant[rows], rows, tracks, cost, within_m)

    matched, track = np.zeros(len(true), bool), np.full(len(true), -1)
    resampled = np.full_like(true, np.nan)
    matched[rows[chosen]], track[rows[chosen]], resampled[rows[chosen]] = True, tracks[chosen], points[chosen]
    kept = labelled if truth.visible is None else labelled & truth.visible
    if not matched[kept].any():
        raise _no_shared_person(result, found, truth, true, within_m, better_s)
    columns: list[Any] = [
        column[kept] for column in (truth.time, truth.person, track, matched, true, resampled)
    ]
    columns += [None if truth.head is None else truth.head[kept], better_s]
    return Comparison(result, truth, point_set, offset_s, present, present - int(chosen.sum()), *columns)


def shared_points(result: Positions, truth: Positions, wanted: str | None) -> tuple[str, Floats, Floats]:
    for point_set in [wanted] if wanted else POINT_SETS:
        found, true = result.points(point_set), truth.points(point_set)
        if found is not None and true is not None:
            return point_set, found, true
    if wanted:
        lacking = result if result.points(wanted) is None else truth
        raise InputError(lacking.name, f"has no {wanted}", "Choose other points, or leave out --points")
    cause = f"has only joints where {result.name} has only keypoints, or the other way round"
    raise InputError(truth.name, cause, "Save the same kind of points in both")


def _clock_offset(result: Positions, found: Floats, truth: Positions, true: Floats) -> float:
    """The offset that fits. Clocks with nothing in common are refused: it is often the wrong file."""
    for one, other in ((truth, result), (result, truth)):
        step, other_step = frame_step(np.unique(one.time)), frame_step(np.unique(other.time))
        if other_step < 1 <= step and np.ptp(one.time) > MAX_STRETCH * np.ptp(other.time) > 0:
            cause = f"has times {step:g} apart, up to {one.time.max():g}, as if in frames or milliseconds"
            raise InputError(one.name, cause, "Save `time` in seconds, or give --offset 0 if it is")
    offset = find_offset(result, found, truth, true)
    if _overlap(result, truth):
        return offset
    remedy = "Check that both are of the same capture; if only the clocks differ, give --offset SECONDS"
    if offset:
        remedy = f"If both are of the same capture, give --offset={offset:.4f}, where the motions agree"
    raise _no_shared_time(result, truth, remedy)


def _overlap(a: Positions, b: Positions) -> bool:
    return bool(max(a.time.min(), b.time.min()) <= min(a.time.max(), b.time.max()) + SAME_TIME_S)


def _no_shared_time(result: Positions, truth: Positions, remedy: str) -> InputError:
    ours, theirs = (f"{motion.time.min():.2f} to {motion.time.max():.2f} s" for motion in (result, truth))
    return InputError(truth.name, f"shares no time with {result.name} ({theirs} against {ours})", remedy)


def _no_shared_person(
    result: Positions, found: Floats, truth: Positions, true: Floats, within_m: float, better_s: float
) -> InputError:
    apart = norm(known_mean(root_of(found), 0) - known_mean(root_of(true), 0))
    cause = f"shares no person with {result.name}: nobody is within {within_m:g} m of a track at any time"
    if np.isfinite(apart):
        cause += f" (on average they are {apart:.1f} m apart)"
    remedy = "Check that both are of one capture, in metres and with Z up; `eval --align` fits another world"
    if better_s:
        remedy = f"If only their clocks differ, give --offset={better_s:.4f}"
    return InputError(truth.name, cause, remedy)


def _instants(time: Floats) -> tuple[Floats, Ints]:
    """The distinct times, and each row's index among them."""
    distinct, index = np.unique(time, return_inverse=True)
    new = np.diff(distinct, prepend=-np.inf) > SAME_TIME_S
    return distinct[new], (new.cumsum() - 1)[index]


def _assign(instant: Ints, rows: Ints, tracks: Ints, cost: Floats, within_m: float) -> Bools:
    """Which candidate pairs make the cheapest one-to-one matching at each instant."""
    chosen = np.zeros(len(rows), bool)
    if not len(rows):
        return chosen
    order = np.lexsort((cost, rows))
    nearest = order[np.diff(rows[order], prepend=-1) > 0]
    chosen[nearest] = True
    # Everyone's nearest track is the best matching, unless two people want the same one.
    nearest = nearest[np.lexsort((tracks[nearest], instant[nearest]))]
    shared = (np.diff(instant[nearest]) == 0) & (np.diff(tracks[nearest]) == 0)
    by_instant = np.argsort(instant, kind="stable")
    contested = np.unique(instant[nearest[1:][shared]])
    for start, stop in np.searchsorted(instant[by_instant], np.column_stack([contested, contested + 1])):
        pairs = by_instant[start:stop]
        row, column = (np.unique(ids[pairs], return_inverse=True)[1] for ids in (rows, tracks))
        table = np.full((row.max() + 1, column.max() + 1), min(within_m, 1e6))
        table[row, column] = cost[pairs]
        picked = np.zeros(table.shape, bool)
        picked[linear_sum_assignment(table)] = True
        chosen[pairs] = picked[row, column]
    return chosen
