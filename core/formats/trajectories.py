"""A rig's poses over time: TUM's text, and the tables of Project Aria, HOT3D and EuRoC."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from ..arrays import Bools, Floats, norm
from ..errors import InputError
from ..geometry.trajectory import Trajectory
from .clocks import time_column, unambiguous_unit
from .tables import Table, open_table

TUM_COLUMNS = ("time", "tx", "ty", "tz", "qx", "qy", "qz", "qw")
# Further from length one than rounding explains: the columns are not a quaternion.
MAX_QUATERNION_ERROR = 0.05
_WORLD_COLUMNS = ("graph_uid", "session_uid")
_REMEDY = f"Give T_world_rig as rows of `{' '.join(TUM_COLUMNS)}`"


def read_trajectory(path: Path) -> Trajectory:
    """Of a table with several worlds, only the longest."""
    table = open_table(path)
    clock, pose = time_column(table), pose_columns(table)
    if clock and pose:
        rows = table.numbers([clock[0], *pose])
    elif table.width == len(TUM_COLUMNS):
        rows = table.numbers(range(table.width))
    else:
        raise InputError(path, "is not a trajectory with a time, a position and a quaternion", _REMEDY)
    if len(worlds := worlds_in(table)) > 1:
        rows = rows[in_world(table, worlds[0])]
    rows = rows[np.isfinite(rows).all(1) & rows[:, 4:].any(1)]  # trackers write NaN or zeros while lost
    unit = (clock and clock[1]) or unambiguous_unit(rows[:, 0], path) or 1.0
    return checked_trajectory(path, rows[:, 0] * unit, rows[:, 1:4], rows[:, 4:])


def worlds_in(table: Table) -> list[str]:
    """Project Aria starts a new world where it loses track. Their ids, from the one with most rows down."""
    column = table.find(*_WORLD_COLUMNS)
    return [uid for uid, _ in Counter(table.texts(column)).most_common()] if column else []


def in_world(table: Table, uid: str) -> Bools:
    return np.fromiter((own == uid for own in table.texts(table.find(*_WORLD_COLUMNS) or "")), bool)


def pose_columns(table: Table) -> list[str] | None:
    """The names of the columns that hold x, y, z and then the quaternion's x, y, z, w."""
    patterns = [rf"[tp]?{axis}(_.*)?|(t|p|pos|position)_(.*_)?{axis}(_m)?" for axis in "xyz"]
    patterns += [rf"q{axis}(_.*)?|(q|quat)_(.*_)?{axis}" for axis in "xyzw"]
    names = [
        next((name for name in table.columns if re.fullmatch(p, name) and "ecef" not in name), "")
        for p in patterns
    ]
    return names if all(names) else None


def checked_trajectory(path: Path, time: Floats, position: Floats, quat_xyzw: Floats) -> Trajectory:
    """Poses in any order; of those that share a time, the first is kept."""
    if not len(time):
        raise InputError(path, "holds no pose", _REMEDY)
    lengths = norm(quat_xyzw)
    if abs(lengths - 1).max() > MAX_QUATERNION_ERROR:
        worst = abs(lengths - 1).argmax()
        cause = f"the quaternion at time {time[worst]:.3f} has length {lengths[worst]:.3g}, not 1"
        raise InputError(path, cause, _REMEDY)
    time, rows = np.unique(time, return_index=True)
    return Trajectory(time, position[rows], quat_xyzw[rows] / lengths[rows, None])


def write_trajectory(trajectory: Trajectory, path: Path) -> None:
    rows = np.column_stack([trajectory.time, trajectory.position, trajectory.quat_xyzw])
    np.savetxt(path, rows, ["%.6f"] * 4 + ["%.8f"] * 4, header=" ".join(TUM_COLUMNS))
