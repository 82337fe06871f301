"""Fitting few cubic keys to evenly spaced samples, for many curves at once.

A key keeps its sample's value, and each segment has the two slopes that minimise its squared error. So a
curve may have a slight corner at a key. On captured motion, curves without any need nearly twice the keys.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Floats, Ints

# The lengths, in samples, that a segment may have. A longer one is a whole curve that is flat.
LENGTHS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 20, 24, 32, 48)
_LONGEST = LENGTHS[-1]
# Long curves get a key this often, which lets their parts be fitted side by side.
PART = 480


@cache
def _fit(length: int) -> tuple[Floats, Floats]:
    """What gives a segment's slopes [2, L + 1] and its errors [L + 1, L + 1] from its samples."""
    t, samples = np.arange(length + 1) / length, np.eye(length + 1)
    rise = t * t * (3 - 2 * t)  # Hermite's basis
    level = np.column_stack([1 - rise, rise]) @ samples[[0, -1]] - samples
    bends = length * np.column_stack([t * (1 - t) ** 2, t * t * (t - 1)])
    slopes = np.tile((samples[-1] - samples[0]) / length, (2, 1))  # which stay if no sample says otherwise
    slopes -= np.linalg.pinv(bends) @ (level + bends @ slopes)
    return slopes, level + bends @ slopes


class Curves:
    """Samples [C, T] of some curves, the keys that they have so far, and their errors in tolerances."""

    def __init__(self, samples: Floats, tolerance: Floats, corners: Ints) -> None:
        """`tolerance` is [C, T]. Every curve that is not flat gets keys at the `corners`."""
        self.samples, self.keys = samples, np.zeros(samples.shape, bool)
        self._samples, self._tolerance = (
            np.pad(each, ((0, 0), (0, _LONGEST)), "edge") for each in (samples, tolerance)
        )
        self._limits, self._errors = self._tolerance.copy(), np.zeros(self._samples.shape)
        self._is_flat = (abs(samples - samples[:, :1]) < tolerance / 100).all(1)
        self.keys[:, [0, -1]] = True
        self.keys[np.ix_(~self._is_flat, np.r_[corners, : samples.shape[1] : PART])] = True
        self._split(np.flatnonzero(self.keys & ~self._is_flat[:, None]))

    @property
    def values(self) -> Floats:
        """[C, T] as the keys give them."""
        return (self._samples + self._errors)[:, :-_LONGEST]

    def errors(self, rows: Ints) -> Floats:
        """[C, R] in tolerances."""
        return abs(self._errors[:, rows]) / self._tolerance[:, rows]

    def tighten(self, curves: Ints, rows: Ints, factor: float) -> Ints:
        """Add keys until each of these errors has shrunk by the factor. Gives the rows that have changed."""
        before = self._errors.copy()
        self._limits[curves, rows] = factor * abs(self._errors[curves, rows])
        self._split(np.ravel_multi_index((curves, rows), self.keys.shape))
        return np.flatnonzero((self._errors != before).any(0))

    def _split(self, places: Ints) -> None:
        """Fit the segments at these flat indices anew. It is greedy: from each key, the longest that fits."""
        count, keys = len(self.keys.T), np.flatnonzero(self.keys)
        segments = np.unique(np.searchsorted(keys, places, "right") - 1)
        segments = segments[keys[segments] % count < count - 1]
        (curve, start), stop = np.divmod(keys[segments], count), keys[segments + 1] % count
        while len(curve):
            start = start + self._longest(curve, start, stop - start)
            self.keys[curve, start] = True
            curve, start, stop = (each[start < stop] for each in (curve, start, stop))

    def _longest(self, curve: Ints, start: Ints, room: Ints) -> Ints:
        samples, limits = (
            sliding_window_view(each, _LONGEST + 1, 1) for each in (self._samples, self._limits)
        )
        best, rows = room.clip(max=3), np.arange(len(curve))  # four samples are a cubic
        for length in LENGTHS[3:]:
            rows = rows[(room[rows] >= length) & (1.5 * best[rows] + 1 >= length)]
            own = curve[rows], start[rows], slice(length + 1)
            fits = (abs(samples[own] @ _fit(length)[1].T) <= limits[own]).all(1)
            best[rows[fits & (room[rows] - length != 1)]] = length
        for length in np.unique(best).tolist():
            own = curve[best == length], start[best == length], slice(length + 1)
            errors = samples[own] @ _fit(length)[1].T
            self._errors[own[0][:, None], own[1][:, None] + np.arange(length + 1)] = errors
        return best

    def segments(self, curve: int) -> tuple[Ints, Floats]:
        """A curve's K keys, and [K - 1, 2] the slope for a sample with which each segment starts and ends."""
        keys = np.flatnonzero(self.keys[curve])
        lengths, slopes = np.diff(keys), np.zeros((len(keys) - 1, 2))
        for length in () if self._is_flat[curve] else np.unique(lengths).tolist():
            rows = np.flatnonzero(lengths == length)
            slopes[rows] = self.samples[curve, keys[rows, None] + np.arange(length + 1)] @ _fit(length)[0].T
        return keys, slopes
