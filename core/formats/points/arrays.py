"""Truth as plain arrays: `time`, `person`, and `keypoints` or `joints`. A result file has them too."""

from pathlib import Path
from typing import Any

import numpy as np

from ...analysis.positions import Positions
from ...body.skeleton import COCO, JOINTS
from ..result import VERSION
from ..text import Entry

MAX_PEOPLE, MAX_COORDINATE_M = 5000, 1e8
KEYS = {"version", "time", "person", "joints", "keypoints", "head", "floor_height", "visible", "partial"}
_REMEDY = "Save `time` (N), `person` (N), and `keypoints` (N, 17, 3) or `joints` (N, 24, 3) with numpy.savez"


def positions_from_arrays(arrays: dict[str, Any], path: Path) -> Positions:
    file = Entry(arrays, path, remedy=_REMEDY)
    file.check_version(VERSION)
    time = file.array("time", -1).astype(float)
    person = file.array("person", len(time)).astype(int)
    if (people := len(np.unique(person))) > MAX_PEOPLE:
        raise file.error(f"`person` has {people:,} different ids, and the limit is {MAX_PEOPLE:,}")
    order = np.lexsort((time, person))
    time, person = time[order], person[order]
    if (twice := (np.diff(time) == 0) & (np.diff(person) == 0)).any():
        raise file.error(f"person {person[twice.argmax()]} has two rows for {time[twice.argmax()]:g} s")

    def points(key: str, count: int) -> Any:
        if key not in arrays:
            return None
        values = file.array(key, len(time), count, 3, finite=False)[order].astype(float, copy=False)
        values[~np.isfinite(values).all(-1)] = np.nan
        if (abs(values) > MAX_COORDINATE_M).any():
            raise file.error(f"`{key}` holds values over {MAX_COORDINATE_M:.0e} m; unlabelled points are NaN")
        return None if len(time) and np.isnan(values).all() else values

    joints, keypoints = points("joints", JOINTS), points("keypoints", COCO)
    if joints is None and keypoints is None:
        raise file.error("has neither `keypoints` nor `joints`, or they are all NaN")
    return Positions(
        str(path),
        time,
        person,
        joints,
        keypoints,
        float(file.array("floor_height")) if "floor_height" in arrays else None,
        file.array("visible", len(time), kinds="biuf")[order] > 0 if "visible" in arrays else None,
        "partial" in arrays and bool(file.array("partial", kinds="biu")),
        head=points("head", 2),
    )


def positions_arrays(positions: Positions) -> dict[str, Any]:
    """What a truth file of these positions holds."""
    values = {key: getattr(positions, key) for key in KEYS - {"version"}}
    return {"version": VERSION} | {key: value for key, value in values.items() if value is not None}
