"""Finding the offset between the clocks of two recordings of the same motion."""

import numpy as np

from ..arrays import Floats, Ints, norm
from ..geometry.timing import lerp
from .positions import Positions, known_mean

# How many of the truth's poses are looked for in the result, and how many places are tried for each.
PROBES, TRIES = 48, 4
# A probe further than this from every track counts as not found.
MISS_M = 0.5
# An offset is believed if it cuts both the error in the world and the error of the pose to this share.
# Asking for both keeps a body that is merely ahead of its place from being taken for one that is early.
DECISIVE = 0.7
# Less than half a frame at 30 Hz is a method's own lag, which is part of its error.
MIN_OFFSET_S = 1 / 60


def find_offset(result: Positions, found: Floats, truth: Positions, true: Floats) -> float:
    """The seconds to add to the truth's times; 0 unless another offset plainly fits better.

    `found` and `true` [N, J, 3] are the same points of both.
    """
    rows = np.flatnonzero(~np.isnan(true[..., 0]).all(1))
    if len(rows) < PROBES // 4:
        return 0.0
    rows = rows[np.argsort(truth.time[rows], kind="stable")]
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, PROBES).astype(int))]
    time, probes = truth.time[rows], true[rows]

    def misfit(offsets: Floats) -> Floats:
        return _misfit(result, found, time + offsets[:, None], probes)

    offsets = np.unique((result.time[_nearest_rows(found, probes)] - time[:, None]).round(3))
    best = offsets[misfit(offsets)[:, 0].argmin()]
    for reach_s in (0.1, 0.01, 0.001):
        offsets = best + np.linspace(-reach_s, reach_s, 21)
        best = offsets[misfit(offsets)[:, 0].argmin()]
    # Only the probes that are found both ways can say which way is better, if there are enough of them.
    each = _probe_errors(result, found, time + np.array([[0], [best]]), probes)
    both = ~np.isnan(each).any((0, 2))
    now, then = np.nan_to_num(each[:, both] if both.sum() >= len(rows) / 4 else each, nan=MISS_M).mean(1)
    decisive = abs(best) >= MIN_OFFSET_S and (then < DECISIVE * now - 1e-3).all()
    return round(float(best), 4) if decisive else 0.0


def _nearest_rows(found: Floats, probes: Floats) -> Ints:
    """[probes, TRIES] the rows of `found` that look most like each probe."""
    centre = known_mean(probes.reshape(-1, 3), 0)
    a, b = ((points - centre).reshape(len(points), -1).astype(np.float32) for points in (probes, found))
    known, a, b = ~np.isnan(a), np.nan_to_num(a), np.nan_to_num(b)
    distance = known.astype(np.float32) @ (b * b).T - 2 * a @ b.T
    return np.argpartition(distance, min(TRIES, len(b)) - 1, axis=1)[:, :TRIES]


def _misfit(result: Positions, found: Floats, time: Floats, probes: Floats) -> Floats:
    return np.nan_to_num(_probe_errors(result, found, time, probes), nan=MISS_M).mean(1)


def _probe_errors(result: Positions, found: Floats, time: Floats, probes: Floats) -> Floats:
    """[O, P, 2] the error in the world, and of the pose, of the track nearest to each probe at times [O, P].

    NaN where nobody is tracked.
    """
    errors = np.full((time.size, 2), np.nan)
    for who in result.people:
        before, after, mix, known = result.place(who, time.ravel())
        rows = np.flatnonzero(known)
        apart = lerp(found, before[rows], after[rows], mix[rows]) - probes[rows % len(probes)]
        world, pose = (known_mean(norm(v), 1) for v in (apart, apart - known_mean(apart, 1)[:, None]))
        nearer = ~(errors[rows, 0] <= world) & ~np.isnan(world)
        errors[rows[nearer]] = np.column_stack([world, pose])[nearer]
    return errors.clip(max=MISS_M).reshape(*time.shape, 2)
