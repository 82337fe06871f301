"""Skeletons in the files of public benchmarks: Shelf, Campus and Aria Digital Twin."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis.positions import Positions
from ...arrays import Floats
from ...body.skeleton import COCO
from ...errors import InputError
from ..motion.source import UPRIGHT
from ..text import read_text
from .arrays import positions_from_arrays

SHELF_FPS = 25.0
SCORED_ACTORS = 3  # published tables leave out Shelf's fourth
# For each of COCO's keypoints, its place in a skeleton with so many points, or -1.
_SHELF = (*[-1] * 5, 9, 8, 10, 7, 11, 6, 3, 2, 4, 1, 5, 0)
_SKELETONS = {
    14: _SHELF,
    15: _SHELF,  # and the middle of the hips
    17: tuple(range(COCO)),
    19: (4, -1, -1, 10, 9, 6, 5, 12, 11, 16, 15, 3, 2, 8, 7, 14, 13),  # 4D Association's
    51: (*[-1] * 5, 6, 25, 7, 26, 8, 27, 43, 47, 44, 48, 45, 49),  # Aria Digital Twin's
}
_SHELF_HEAD = [12, 13]
Row = tuple[float, int, Floats]  # a time, a person and their points [J, 3]


def read_4d_association(path: Path, fps: float | None) -> Positions:
    """`gt.txt` or `skel.txt`: joints and frames; then for each frame a count, and each person's id and rows
    of x, y, z and confidence."""
    values, rows, at = np.array(read_text(path).split(), float), [], 2
    joints, frames = int(values[0]), int(values[1])
    _places(path, joints)
    for frame in range(frames):
        count, at = int(values[at]), at + 1
        for _ in range(count):
            points = values[at + 1 : at + 1 + 4 * joints].reshape(4, joints).T
            rows.append((frame, int(values[at]), np.where(points[:, 3:] > 0, points[:, :3], np.nan)))
            at += 1 + 4 * joints
    if at != len(values):
        raise ValueError(f"it goes on after its {frames} frames")
    return _of_frames(path, rows, fps)


def read_actors(path: Path, fps: float | None) -> Positions:
    """TU Munich's `actorsGT.mat`: for each actor a cell a frame, which is empty where they are unlabelled."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        actors = loadmat(str(path), variable_names=["actor3D"])["actor3D"].ravel()
    except (MatReadError, NotImplementedError) as error:
        raise ValueError(error) from error
    rows = [
        (k, who, pose) for who, own in enumerate(actors) for k, pose in enumerate(own.ravel()) if pose.size
    ]
    return _of_frames(path, rows, fps)


def read_cross_view(path: Path, frames: list[Any]) -> Positions:
    """Cross-View Tracking's `annotation_3d.json` or `result_3d.json`, in centimetres."""
    poses = [(frame["timestamp"], pose) for frame in frames for pose in frame["poses"]]
    ids = {int(pose["id"]) for _, pose in poses}
    numbers = {
        who: k if max(ids) > 2**31 else who for k, who in enumerate(sorted(ids))
    }  # trackers' are hashes
    rows = []
    for time, pose in poses:
        points = np.array(pose["points_3d"], float) / 100
        points[np.array(pose.get("scores", [1] * len(points))) <= 0] = np.nan
        rows.append((time, numbers[int(pose["id"])], points))
    return _positions(path, rows)


def read_digital_twin(path: Path, document: dict[str, Any]) -> Positions:
    """`Skeleton_*.json`, turned from its Y-up world as the recording's trajectory is."""
    rows = []
    for frame in document["frames"]:
        points = np.array(frame["joints"], float) @ UPRIGHT["y"].T
        rows.append((frame["timestamp_ns"] / 1e9, 0, np.where(points.any(), points, np.nan)))
    return replace(_positions(path, rows), partial=True)


def _of_frames(path: Path, rows: Sequence[Row], fps: float | None) -> Positions:
    rate = fps or SHELF_FPS
    positions = _positions(path, [(frame / rate, who, points) for frame, who, points in rows])
    return replace(positions, notes=(*positions.notes, f"{path.name} was read at {rate:g} frames a second."))


def _places(path: Path, count: int) -> tuple[int, ...]:
    if count not in _SKELETONS:
        cause = f"has {count} points a person, which is no known skeleton"
        raise InputError(path, cause, "Save COCO's 17 keypoints, or SMPL's 24 joints, as an .npz truth file")
    return _SKELETONS[count]


def _positions(path: Path, rows: Sequence[Row]) -> Positions:
    if not rows:
        raise InputError(path, "holds nobody", "There is nothing to compare: check the file")
    time, person, points = (np.array(column) for column in zip(*rows, strict=True))
    places = _places(path, points.shape[1])
    keypoints = np.pad(points.astype(float), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)[:, places]
    arrays: dict[str, Any] = {"time": time, "person": person, "keypoints": keypoints}
    if places is not _SHELF:
        return positions_from_arrays(arrays, path)
    scored = np.isin(person, np.unique(person)[:SCORED_ACTORS])
    arrays |= {"head": points[:, _SHELF_HEAD], "partial": True, "visible": scored}
    notes = () if scored.all() else (f"As in published tables, the first {SCORED_ACTORS} actors are scored.",)
    return replace(positions_from_arrays(arrays, path), notes=notes)
