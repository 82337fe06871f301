"""Opening any 3D points: truth, a result of ours, or another method's."""

from dataclasses import replace
from pathlib import Path

from ..analysis.positions import Positions, lowest_soles
from ..take import Take
from .npz import read_npz
from .points.arrays import KEYS, positions_from_arrays
from .result import read_result
from .text import read_json, reading

_RESULT_KEYS = {"version", "time", "person", "poses", "joints", "keypoints", "floor_height"}


def read_positions(path: Path | str, fps: float | None = None) -> Positions:
    """The points in a truth file, a result, a benchmark's file, or any motion that `read_motion` reads.

    `fps` is the rate of a file that counts frames.
    """
    path = Path(path)
    if path.suffix.lower() == ".npz" and "time" in (arrays := read_npz(path, KEYS.__contains__)):
        return positions_from_arrays(arrays, path)
    return read_run(path, fps)[0]


def read_run(path: Path, fps: float | None = None) -> tuple[Positions, Take | None]:
    """The same points, and the whole take if the file holds one."""
    if path.suffix.lower() == ".npz" and "time" in (
        arrays := read_npz(path, (KEYS | _RESULT_KEYS).__contains__)
    ):
        positions = positions_from_arrays(arrays, path)
        if not arrays.keys() >= _RESULT_KEYS:
            return positions, None
        take = read_result(path)
        return replace(positions, lowest_sole=lowest_soles(take)), take
    if points := _read_points(path, fps):
        return points, None
    from .motions import read_motion

    take = read_motion(path, fps=fps)
    return replace(Positions.of(take), name=str(path)), take


def _read_points(path: Path, fps: float | None) -> Positions | None:
    """None if the file may hold a body's motion instead."""
    from .points.benchmarks import read_4d_association, read_actors, read_cross_view, read_digital_twin
    from .points.markers import read_c3d, read_trc

    match path.suffix.lower():
        case ".txt":
            with reading(path, "skeletons as 4D Association writes them"):
                return read_4d_association(path, fps)
        case ".mat":
            with reading(path, "Shelf's or Campus's actorsGT.mat"):
                return read_actors(path, fps)
        case ".trc":
            with reading(path, "a TRC file"):
                return read_trc(path)
        case ".c3d":
            with reading(path, "a C3D file"):
                return read_c3d(path)
        case ".json":
            with reading(path, "3D poses of Cross-View Tracking or Aria Digital Twin"):
                if isinstance(document := read_json(path), list):
                    return read_cross_view(path, document)
                if "dt_optitrack_minus_device_ns" in document:
                    return read_digital_twin(path, document)
    return None
