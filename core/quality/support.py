"""Telling a foot that floats from one that stands on something which the scene lacks."""

import numpy as np

from ..arrays import Bools, Floats, runs
from .contacts import standing
from .figure import Figure
from .settings import Thresholds

# Motion from one camera drifts upward by degrees, while a step up is sudden. So a stance higher than
# `support_m` floats too, if it is within this share of that of a floating one this near in time...
DRIFT_SHARE, DRIFT_S = 0.5, 2.0
# ...unless the rise goes on to this many times `support_m`, which makes it a slope.
SLOPE_TIMES = 3


def grounded_stances(figure: Figure, stance: Bools, clearance: Floats, thresholds: Thresholds) -> Bools:
    """[T, 2] the frames of stances that belong on the ground."""
    stances = sorted(
        (start, stop, side) for side in range(2) for start, stop in runs(stance[:, side]).tolist()
    )
    grounded, upright = np.zeros_like(stance), standing(figure)
    if not stances:
        return grounded
    gaps = [np.sort(clearance[start:stop, side]) for start, stop, side in stances]
    touches, usual = np.array([(gap[0] < thresholds.floating_m, gap[len(gap) // 2]) for gap in gaps]).T
    stands = np.array([upright[start:stop, side].any() for start, stop, side in stances])
    low = (touches > 0) | (stands & (usual < thresholds.support_m))

    starts, stops, _ = np.transpose(stances)
    drifted, waiting, reach = (
        low.copy(),
        np.flatnonzero(stands & ~low & np.isfinite(usual)),
        figure.frames(DRIFT_S),
    )
    for index in (*waiting, *waiting[::-1]):
        near = drifted & (starts < stops[index] + reach) & (stops > starts[index] - reach)
        drifted[index] |= (usual[near] > usual[index] - DRIFT_SHARE * thresholds.support_m).any()
    for first, last in runs(drifted & ~low):
        drifted[first:last] = usual[first:last].max() < SLOPE_TIMES * thresholds.support_m
    for (start, stop, side), belongs in zip(stances, drifted, strict=True):
        grounded[start:stop, side] = belongs
    return grounded
