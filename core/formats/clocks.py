"""Turning the stamps that files carry into seconds."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from ..arrays import Floats
from .tables import Table

DEFAULT_FRAME_RATE = 30.0
UNITS_S = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_TIME_COLUMN = re.compile(rf"(?:tracking_|frame_)?(?:t|time|time_?stamp)(?:_({'|'.join(UNITS_S)}))?")
# With fewer steps than this, a few stray detections could pass for a steady clock.
MIN_STEPS = 12
# A number in a file's name that is larger than this is a time, not a count of frames.
MAX_FRAME_NUMBER = 1e8


def time_column(table: Table) -> tuple[str, float | None] | None:
    """The column of times, and its unit in seconds if the header gives one."""
    match = next(filter(None, map(_TIME_COLUMN.fullmatch, table.columns)), None)
    return None if match is None else (match[0], UNITS_S.get(match[1]))


def steady_step(stamps: Floats) -> float | None:
    """The usual step between distinct stamps, if most steps are near it."""
    steps = np.diff(np.unique(stamps))
    if len(steps) < MIN_STEPS:
        return None
    step = float(np.median(steps))
    return step if np.mean(abs(steps - step) < 0.25 * step) > 0.6 else None


def evident_unit(stamps: Floats) -> float | None:
    """The unit in seconds that gives the stamps a sensor's rate (2 to 1000 Hz) or a Unix date, if any."""
    if (step := steady_step(stamps)) is not None:
        return 1e-3 ** sum(step > bound for bound in (0.6, 600, 6e5))
    size = float(abs(stamps).max(initial=0))
    return next((unit for unit in UNITS_S.values() if 1e9 < size * unit < 4e9), None)


def numbers_in_names(names: Sequence[str | Path]) -> Floats | None:
    """The last number in each file's stem, or None unless each has one of its own."""
    stems = [PurePosixPath(str(name).replace("\\", "/")).name for name in names]
    stems = [re.sub(r"\.[A-Za-z]\w*$", "", stem) for stem in stems]
    found = [re.findall(r"[0-9]{9,10}\.[0-9]+|[0-9]{1,20}", stem) for stem in stems]
    if not all(found):
        return None
    numbers = np.array([float(matches[-1]) for matches in found])
    return numbers if len(np.unique(numbers)) == len(numbers) else None


def times_of_numbers(numbers: Floats, frame_rate: float) -> Floats:
    """Seconds of the numbers in files' names, which count frames or, as in EuRoC and TUM, are times."""
    if numbers.max(initial=0) < MAX_FRAME_NUMBER:
        return numbers / frame_rate
    unit = evident_unit(numbers) if steady_step(numbers) != 1 else None
    return (numbers - numbers.min()) / frame_rate if unit is None else numbers * unit
