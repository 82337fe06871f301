"""Operations along time, on arrays whose first axis is the frame."""

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d

from ..arrays import Bools, Floats, runs


def lasting(mask: Bools, frames: int) -> Bools:
    """A 1D mask without its runs that are shorter than `frames`."""
    kept = mask.copy()
    for start, stop in runs(mask):
        kept[start:stop] = stop - start >= frames
    return kept


def grown(seeds: Bools, room: Bools) -> Bools:
    """The runs of the 1D mask `room` that hold a seed."""
    labels = np.cumsum(np.diff(room, prepend=False))
    return room & np.isin(labels, labels[seeds & room])


def blurred(values: Floats, radius: int) -> Floats:
    """A weighted mean over `radius` frames on each side, and no further."""
    window = np.hanning(2 * radius + 3)[1:-1]
    return convolve1d(values, window / window.sum(), axis=0, mode="nearest")


def envelope(need: Floats, radius: int) -> Floats:
    """A smooth curve that is nowhere under `need`, and zero from 2 x `radius` frames away from any need."""
    return blurred(maximum_filter1d(need, 2 * radius + 1, axis=0, mode="nearest"), radius)


def eased(values: Floats, known: Bools, frames: int) -> Floats:
    """`values` where they are `known` [T]. Between, they fade out over `frames`, or into the next known."""
    rows, far = np.arange(len(known)), len(known) + frames
    before = np.maximum.accumulate(np.where(known, rows, -far))
    after = np.minimum.accumulate(np.where(known, rows, 2 * far)[::-1])[::-1]
    length = (after - before).clip(1, frames)
    result = np.zeros(values.shape)
    for source, share in ((before, 1.0), (after, ~known)):
        near = (1 - abs(rows - source) / length).clip(0, 1)
        weight = near * near * (3 - 2 * near) * share
        result += values[source.clip(0, len(known) - 1)] * weight.reshape(-1, *[1] * (values.ndim - 1))
    return result


def vector_envelope(needs: Floats, radius: int) -> Floats:
    """[T, 3] a smooth move that goes at least as far, along each axis, as any of the needs [T, N, 3]."""
    return envelope(needs.max(1, initial=0), radius) - envelope(-needs.min(1, initial=0), radius)


def widened(mask: Bools, frames: int) -> Bools:
    """A mask with `frames` more on each side of every run."""
    return maximum_filter1d(mask, 2 * frames + 1, axis=0)
