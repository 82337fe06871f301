"""Turning the stamps that files carry into seconds."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from .tables import Table

DEFAULT_FRAME_RATE = 30.0
UNITS_S = {
    "s": 1.0,
    "sec": 1.0,
    "seconds": 1.0,
    "ms": 1e-3,
    "us": 1e-6,
    "ns": 1e-9,
    "100ns": 1e-7,
    "ticks": 1e-7,
}
_TIME_COLUMN = re.compile(rf"(?:tracking_|frame_)?(?:t|time|time_?stamp)(?:_({'|'.join(UNITS_S)}))?")
# Recent dates, as the least and the greatest stamp and its unit: Unix time in each unit, and Windows' ticks
# of 100 ns since the years 1601 and 1.
_DATES = (
    *((1e9 / unit, 4e9 / unit, unit) for unit in UNITS_S.values()),
    (1.26e17, 1.4e17, 1e-7),
    (6.31e17, 6.45e17, 1e-7),
)
# Steps in this range are 2 to 9 Hz in microseconds, and 17 to 95 Hz in ticks.
_AMBIGUOUS_STEPS = (1.05e5, 6e5)
# With fewer steps than this, a few stray detections could pass for a steady clock.
MIN_STEPS = 12
# A number in a file's name that is larger than this is a time, not a count of frames.
MAX_FRAME_NUMBER = 1e8
NUMBER_IN_NAME = re.compile(r"([0-9]{9,10}\.[0-9]+|[0-9]{1,20})")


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
    """The unit in seconds that gives the stamps a recent date, or a sensor's rate (2 to 1000 Hz), if any."""
    step = steady_step(stamps)
    return _unit_of_date(stamps) or (None if step is None else 1e-3 ** sum(step > b for b in (0.6, 600, 6e5)))


def unambiguous_unit(stamps: Floats, source: Path) -> float | None:
    """`evident_unit` for a table, whose header can say which of two it is."""
    if _AMBIGUOUS_STEPS[0] < (step := steady_step(stamps) or 0) <= _AMBIGUOUS_STEPS[1] and not _unit_of_date(
        stamps
    ):
        cause = (
            f"its times may be microseconds ({1e6 / step:.1f} Hz) or ticks of 100 ns ({1e7 / step:.0f} Hz)"
        )
        raise InputError(source, cause, "Name the column `time_us` or `time_100ns` in a header")
    return evident_unit(stamps)


def _unit_of_date(stamps: Floats) -> float | None:
    """A device's uptime can look like a date in another unit, but then gives no sensor's rate."""
    size, step = float(abs(stamps).max(initial=0)), steady_step(stamps)
    units = (unit for least, greatest, unit in _DATES if least < size < greatest)
    return next((unit for unit in units if step is None or 2e-4 < step * unit < 0.6), None)


def numbers_in_names(names: Sequence[str | Path]) -> Floats | None:
    """The last number in each stem, or the one before if all share it; None unless each has its own."""
    stems = [PurePosixPath(str(name).replace("\\", "/")).name for name in names]
    found = [NUMBER_IN_NAME.findall(re.sub(r"\.[A-Za-z]\w*$", "", stem)) for stem in stems]
    for place in range(1, min([2, *map(len, found)]) + 1):
        numbers = np.array([float(matches[-place]) for matches in found])
        if (count := len(np.unique(numbers))) > 1 or len(numbers) < 2:
            return numbers if count == len(numbers) else None
    return None


def times_of_numbers(numbers: Floats, frame_rate: float) -> Floats:
    """Seconds of the numbers in files' names, which count frames or, as in EuRoC and TUM, are times."""
    if numbers.max(initial=0) < MAX_FRAME_NUMBER:
        return numbers / frame_rate
    unit = evident_unit(numbers) if steady_step(numbers) != 1 else None
    return (numbers - numbers.min()) / frame_rate if unit is None else numbers * unit
