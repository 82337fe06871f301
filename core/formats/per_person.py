"""Formats that hold one person at a steady rate: a take becomes a file for each, all on one clock."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ..arrays import Bools
from ..files import replacing
from ..take import Take, Track
from .limits import check_limit
from .motion.source import MAX_FRAMES


def write_each(
    take: Take, paths: Sequence[Path], fps: float | None, encode: Callable[[Track, Bools, float], bytes]
) -> None:
    """All files or none. `encode` gets a person at every frame, where they were tracked, and the rate."""
    rate = fps or round(1 / min(track.step_s for track in take.tracks), 3)
    start, end = take.time_range
    check_limit(paths[0], count := round((end - start) * rate) + 1, MAX_FRAMES, "frames")
    time = start + np.arange(count) / rate
    with ExitStack() as outputs:
        for track, path in zip(take.tracks, paths, strict=True):
            valid = track.covers(time.clip(start, end))
            valid[abs(time - track.time[0]).argmin()] |= not valid.any()  # seen between two frames only
            outputs.enter_context(replacing(path)).write_bytes(encode(track.at(time), valid, rate))
