"""Named points over time, as biomechanics keeps them: TRC and C3D."""

import io
import re
import struct
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...analysis.positions import Positions, known_mean
from ...arrays import Bools, Floats
from ...body.skeleton import (
    ANKLE_KEYPOINTS,
    COCO,
    COCO_NAMES,
    KEYPOINT_NAMES,
    KEYPOINT_POINTS,
    SHOULDER_KEYPOINTS,
)
from ...errors import InputError
from ...take import Take, Track
from ..limits import MAX_DOCUMENT_BYTES, check_limit
from ..per_person import write_each
from ..tables import Table
from ..text import read_text
from .arrays import positions_from_arrays

UNITS_M = {"m": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001}
# A Y-up file's axes that are our X, Y and Z. Pose2Sim turns its world so, for OpenSim.
FROM_Y_UP = [2, 0, 1]
MIN_POINTS = 4
TRC_HEADER_LINES = 5
_SIDES = {"left": ("l", "lt", "left"), "right": ("r", "rt", "right")}
# Each keypoint by its spellings: LKnee, left_knee, knee_l, LtKnee, and Plug-in Gait's LKNE.
_SPELLINGS = {"nose": 0} | {
    spelling: index
    for index, name in enumerate(COCO_NAMES[1:], 1)
    for side, part in [name.split("_")]
    for mark in _SIDES[side]
    for spelling in (mark + part, part + mark, mark + part[:3])
}


def read_trc(path: Path) -> Positions:
    head = [line.split("\t") for line in read_text(path).split("\n", TRC_HEADER_LINES)[:TRC_HEADER_LINES]]
    if head[0][0].strip() != "PathFileType":
        raise ValueError("it does not start with PathFileType and a tab")
    stated = dict(zip(*(" ".join(line).split() for line in head[1:3]), strict=False))
    names = [name.strip() for name in head[3][2:] if name.strip()]
    width = 2 + 3 * len(names)
    values = Table(path, (), width, "\t", TRC_HEADER_LINES + 1).numbers(range(1, width))
    return _positions(path, values[:, 0], values[:, 1:].reshape(len(values), -1, 3), names, stated["Units"])


def read_c3d(path: Path) -> Positions:
    import c3d

    check_limit(path, path.stat().st_size, MAX_DOCUMENT_BYTES, "bytes")
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            reader = c3d.Reader(file)
            frames = np.array([points for _, points, _ in reader.read_frames()], float)
        except (AssertionError, struct.error) as error:  # how that library refuses a file
            raise ValueError(error) from error
    if len(frames) < reader.frame_count - (reader.first_frame == 0):  # from 0, the library counts one more
        raise ValueError(f"it has {len(frames)} of its {reader.frame_count} frames")
    time = (max(int(reader.first_frame) - 1, 0) + np.arange(len(frames))) / float(reader.point_rate)
    points = np.where(frames[..., 3:4] < 0, np.nan, frames[..., :3])
    names = [name.strip() for name in reader.point_labels][: points.shape[1]]
    return _positions(path, time, points, names, reader.get("POINT:UNITS").string_value)


def _positions(path: Path, time: Floats, points: Floats, names: Sequence[str], unit: str) -> Positions:
    """A name may start with its person's, as in `Anna:LKNE`."""
    if (unit := unit.strip().lower()) not in UNITS_M:
        raise InputError(path, f"is in the unit {unit!r}", "Export it in m, cm or mm")
    people: dict[str, Floats] = {}
    for column, name in enumerate(names):
        who, _, label = name.rpartition(":")
        if (index := _SPELLINGS.get(re.sub(r"[\W_]", "", label.lower()))) is not None:
            own = people.setdefault(who, np.full((len(time), COCO, 3), np.nan))
            own[:, index] = points[:, column] * UNITS_M[unit]
    keypoints = np.concatenate([np.zeros((0, COCO, 3)), *people.values()])
    keypoints[~keypoints.any(-1)] = np.nan  # how some tools write a point that was not seen
    if (~np.isnan(keypoints[..., 0])).any(0).sum() < MIN_POINTS:
        cause = f"has too few points that are named as joints (it has {', '.join(names[:6])} and so on)"
        raise InputError(path, cause, "Export joint centres, named like LKnee or left_knee")
    ends = (known_mean(keypoints[:, pair], 1) for pair in (SHOULDER_KEYPOINTS, ANKLE_KEYPOINTS))
    _, y, z = known_mean(np.subtract(*ends), 0)
    is_y_up = y > abs(z) if abs(y) + abs(z) > 0.5 else path.suffix.lower() == ".trc"  # lying, or no limbs
    arrays = {
        "time": np.tile(time, len(people)),
        "person": np.arange(len(people)).repeat(len(time)),
        "keypoints": keypoints[..., FROM_Y_UP] if is_y_up else keypoints,
        "partial": True,
    }
    note = f"{path.name} was read as {'Y' if is_y_up else 'Z'} up."
    return replace(positions_from_arrays(arrays, path), notes=(note,))


def write_markers(take: Take, paths: Sequence[Path], fps: float | None = None) -> None:
    """Each person's keypoints, as TRC or C3D by the paths' suffix."""
    write_each(take, paths, fps, _trc_bytes if paths[0].suffix.lower() == ".trc" else _c3d_bytes)


def _labels() -> list[str]:
    """As Pose2Sim and OpenSim's models spell them: Nose, LShoulder, RBigToe."""
    return [
        name.title().replace("Left", "L").replace("Right", "R").replace("_", "") for name in KEYPOINT_NAMES
    ]


def _trc_bytes(track: Track, valid: Bools, rate: float) -> bytes:
    """A track's keypoints in metres, Y up, with empty cells where it is not `valid`."""
    names, count = _labels(), len(track)
    points = np.where(valid[:, None, None], track.points[:, KEYPOINT_POINTS], np.nan)[
        ..., np.argsort(FROM_Y_UP)
    ]
    keys = "DataRate CameraRate NumFrames NumMarkers Units OrigDataRate OrigDataStartFrame OrigNumFrames"
    head = (
        ("PathFileType", 4, "(X/Y/Z)", f"Person_{track.person}.trc"),
        keys.split(),
        (f"{rate:g}", f"{rate:g}", count, len(names), "m", f"{rate:g}", 1, count),
        ("Frame#", "Time", *(cell for name in names for cell in (name, "", ""))),
        ("", "", *(f"{axis}{k + 1}" for k in range(len(names)) for axis in "XYZ")),
        (),
    )
    table = np.column_stack([np.arange(count) + 1, track.time, points.reshape(count, -1)])
    np.savetxt(text := io.StringIO(), table, ["%d", *["%.6f"] * (table.shape[1] - 1)], "\t")
    return (
        "".join("\t".join(map(str, line)) + "\n" for line in head) + text.getvalue().replace("nan", "")
    ).encode()


def _c3d_bytes(track: Track, valid: Bools, rate: float) -> bytes:
    """The same in millimetres, Z up. The format's clock starts with its first frame."""
    import c3d

    frames = np.zeros((len(track), len(KEYPOINT_POINTS), 5), np.float32)
    frames[..., :3], frames[~valid, :, 3:] = 1e3 * track.points[:, KEYPOINT_POINTS], -1
    writer = c3d.Writer(point_rate=rate, point_units="mm")
    writer.set_point_labels(_labels())
    writer.set_screen_axis("+X", "+Z")
    writer.add_frames([(points, np.zeros((0, 0))) for points in frames])
    with warnings.catch_warnings(action="ignore"):  # that there is no analog data
        writer.write(file := io.BytesIO())
    return file.getvalue()
