"""Finding a motion's best cycle, and closing it. Lengths are in legs, so that any size of body is alike."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, dot, norm, unit
from ..body.kinematics import local_turns, turns_from_local
from ..body.skeleton import ANKLES, BALLS, ELBOWS, HEAD, KNEES, PELVIS, WRISTS
from ..geometry.rotations import continuous, matrix_from_quat_xyzw, quat_xyzw_from_matrix, rotate
from ..quality.cleanup import Scope, clean_figure
from ..quality.figure import Figure
from ..quality.ground import Ground
from ..quality.settings import Thresholds
from .origin import headings, turned_by

SHORTEST_S, LONGEST_S = 0.4, 5.0
# Cycles are searched for at about this step, and poses are compared together with their next moment.
SEARCH_STEP_S, MOMENT_S = 1 / 30, 0.1
# A seam's gap is judged against how far the pose goes in this long, so that a pause is no good seam.
PACE_S = 0.2
# Gaps under the first are all as good. One over the second cannot be closed unseen.
FINE_GAP, MAX_GAP = 0.01, 0.12
# In between, the pose must go this many gaps away, and this share of what it does in the whole motion.
MIN_GAPS, MIN_SHARE = 3.0, 0.5
# What a second of length and a radian of turning cost, in gaps over pace; and the most turning.
LENGTH_COST, TURN_COST, MAX_TURN_RAD = 0.05, 0.5, np.radians(60)
# A cycle that goes less far than this was meant to stay in one place.
MIN_TRAVEL = 0.15
# A jump in speed at the seam is spread over this long on each side.
KINK_S = 0.15
# Clean Up looks no further than this to either side.
CONTEXT_S = 2.5
_COMPARED = [PELVIS, HEAD, *KNEES, *ANKLES, *BALLS, *ELBOWS, *WRISTS]


def find_cycle(figure: Figure) -> slice | None:
    """The rows of the best cycle, with both of its ends; None if no pose comes round again.

    Over all pairs of frames it minimises (gap + FINE_GAP) / pace + LENGTH_COST x length + TURN_COST x turn.
    The gap is the RMS distance between their joints and velocities, as seen from the pelvis.
    """
    found, stride = [], figure.frames(SEARCH_STEP_S)
    for span in figure.spans():
        if best := _best_pair(figure[span][::stride]):
            cost, first, last = best
            found.append((cost, span.start + first * stride, span.start + last * stride + 1))
    return slice(*min(found)[1:]) if found else None


def _best_pair(figure: Figure) -> tuple[float, int, int] | None:
    count, shortest, moment = len(figure), figure.frames(SHORTEST_S), figure.frames(PACE_S)
    if count <= max(shortest, 2):
        return None
    heading, joints = headings(figure), figure.joints[:, _COMPARED] / figure.leg_length
    seen = np.hstack(
        [joints - joints[:, :1] * (1, 1, 0), np.gradient(joints, figure.time, axis=0) * MOMENT_S]
    )
    poses = (seen @ turned_by(heading)).reshape(count, -1) / len(_COMPARED) ** 0.5
    poses -= poses.mean(0)
    squares, lags = dot(poses, poses), np.arange(min(figure.frames(LONGEST_S) + 1, count))
    gaps = np.full((len(lags), count), np.nan)  # from each frame to the one that is a lag later
    for lag in lags:
        end = count - lag
        gaps[lag, :end] = (squares[:end] + squares[lag:] - 2 * dot(poses[:end], poses[lag:])).clip(0) ** 0.5
    around = np.array([gaps[moment], np.roll(gaps[moment], moment)])
    pace, furthest = np.fmin(*around), np.maximum.accumulate(gaps)
    least = max(MIN_SHARE * squares.mean() ** 0.5, 2 * FINE_GAP)
    lag, first = np.nonzero(
        (lags[:, None] >= shortest) & (gaps < np.minimum(MAX_GAP, furthest / MIN_GAPS)) & (furthest > least)
    )
    turn = abs(heading[first + lag] - heading[first])
    cost = (gaps[lag, first] + FINE_GAP) / np.fmin(pace[first], pace[first + lag]).clip(1e-9)
    cost += LENGTH_COST * lag * figure.step_s + np.where(turn < MAX_TURN_RAD, TURN_COST * turn, np.inf)
    if not np.isfinite(cost).any():
        return None
    best = np.nanargmin(cost)
    return float(cost[best]), int(first[best]), int(first[best] + lag[best])


def closed(values: Floats, step_s: float) -> Floats:
    """Samples [T, ...] changed so that the last equals the first, and so that the acceleration across that
    seam is the mean of those beside it. The gap is spread evenly, and the jump in speed near the seam."""
    count, rows = len(values), np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    values = values + (values[0] - values[-1]) * (rows / (count - 1) - 0.5)
    reach = min(max(round(KINK_S / step_s), 3), (count - 1) // 2)
    if reach < 3:
        return values

    def kink(samples: Floats) -> Floats:
        return np.diff(np.concatenate([samples[-3:], samples[1:3]]), 4, axis=0)[0]

    distance = np.minimum(rows, count - 1 - rows)
    bump = distance * (1 - distance / reach).clip(min=0) ** 2
    return values - bump * kink(values) / kink(bump)


def closed_quats(quats: Floats, step_s: float) -> Floats:
    """As `closed`, for quaternions [T, ..., 4]."""
    return unit(closed(continuous(quats), step_s))


def closed_turns(turns: Floats, step_s: float) -> Floats:
    """As `closed`, for rotations [T, ..., 3, 3]."""
    return matrix_from_quat_xyzw(closed_quats(quat_xyzw_from_matrix(turns), step_s))


def close_cycle(cycle: Figure, ground: Ground, thresholds: Thresholds) -> tuple[Figure, Floats]:
    """The cycle with its last pose equal to its first, going straight ahead, and how far [3] it goes.

    It needs contacts. Its feet are planted by Clean Up on several cycles in a row, so across the seam too.
    """
    share, heading = np.linspace(0, 1, len(cycle)), headings(cycle)
    straighten = turned_by((heading[0] - heading[-1]) * (share - 0.5))
    steps = rotate(straighten[1:], np.diff(cycle.joints[:, PELVIS], axis=0))
    pelvis = cycle.joints[0, PELVIS] + np.cumsum(np.vstack([np.zeros(3), steps]), 0)
    travel = (pelvis[-1] - pelvis[0]) * (1, 1, 0)
    travel *= norm(travel) > MIN_TRAVEL * cycle.leg_length

    def joined(figure: Figure, turns: Floats, pelvis: Floats) -> Figure:
        path = np.outer(share, travel)
        local = closed_turns(local_turns(turns), cycle.step_s)
        return figure.reposed(turns_from_local(local), closed(pelvis - path, cycle.step_s) + path)

    cycle = joined(cycle, straighten[:, None] @ cycle.turns, pelvis)
    period = len(cycle) - 1
    before = int(CONTEXT_S / (period * cycle.step_s)) + 1
    laps, rows = np.divmod(np.arange(-before * period, (before + 1) * period + 1), period)
    repeated = replace(
        cycle,
        time=cycle.time[rows] + laps * (cycle.time[-1] - cycle.time[0]),
        joints=cycle.joints[rows] + laps[:, None, None] * travel,
        turns=cycle.turns[rows],
        contacts=np.asarray(cycle.contacts)[rows],
    )
    cycle = clean_figure(repeated, ground, thresholds, Scope())[before * period : (before + 1) * period + 1]
    if abs(cycle.joints[-1] - cycle.joints[0] - travel).max() > 1e-5 * cycle.leg_length:
        cycle = joined(cycle, cycle.turns, cycle.joints[:, PELVIS])  # Clean Up treated two laps differently
    return cycle, travel
