"""Finding where times fall among samples."""

import numpy as np

from ..arrays import Bools, Floats, Ints

# Times closer than this are the same instant: files round their clocks.
SAME_TIME_S = 1e-4


def bracket(samples: Floats, time: Floats, max_gap_s: float) -> tuple[Ints, Ints, Floats, Bools]:
    """For each time: the sorted samples before and after it, its place (0 to 1) between them, and whether
    it is known. It is unknown outside the samples, and between two that are over `max_gap_s` apart."""
    after = np.searchsorted(samples, time - SAME_TIME_S).clip(max=len(samples) - 1)
    exact = np.abs(samples[after] - time) <= SAME_TIME_S
    before = np.where(exact, after, (after - 1).clip(min=0))
    span = samples[after] - samples[before]
    mix = ((time - samples[before]) / np.maximum(span, 1e-12)).clip(0, 1)
    return (
        before,
        after,
        mix,
        exact | ((samples[before] < time) & (time < samples[after]) & (span <= max_gap_s)),
    )


def nearest_sample(samples: Floats | Ints, time: Floats | Ints) -> Ints:
    """For each time, the row of the nearest of the sorted samples; the later of two that are as near."""
    after = np.searchsorted(samples, time).clip(max=len(samples) - 1)
    before = (after - 1).clip(min=0)
    return np.where(time - samples[before] < samples[after] - time, before, after)


def lerp(values: Floats, before: Ints, after: Ints, mix: Floats) -> Floats:
    """Rows of `values` blended linearly, as `bracket` placed them."""
    return values[before] + (values[after] - values[before]) * mix.reshape(-1, *[1] * (values.ndim - 1))
