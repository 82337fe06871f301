"""The result file: a take as one .npz. docs/result-format.md lists its keys."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..body.kinematics import rest_from_posed, turns_from_poses
from ..body.skeleton import COCO, DEFAULT_REST, JOINTS, KEYPOINT_POINTS, KEYPOINTS, POINT_NAMES, POINT_PARENTS
from ..capture import Camera, Detections, View
from ..errors import InputError
from ..files import note_input
from ..geometry.lens import MODELS, Lens
from ..geometry.trajectory import Trajectory
from ..take import Take, Track
from .npz import read_npz, write_npz

VERSION = 1
_REMEDY = "Write it again with `lamp-mocap track`, or use `lamp-mocap convert` on another tool's motion"


def write_result(take: Take, path: Path) -> None:
    write_npz(path, result_arrays(take, path.parent))


def read_result(path: Path) -> Take:
    return take_from_arrays(read_npz(path), path)


def result_arrays(take: Take, folder: Path) -> dict[str, Any]:
    """What a result file in `folder` holds. Footage is named relative to that folder where it can be."""

    def rows(parts: list[Any], *shape: int, dtype: type = np.float64) -> NDArray[Any]:
        return np.concatenate([np.zeros((0, *shape), dtype), *parts], dtype=dtype)

    tracks = take.tracks
    unjudged = [np.full((len(t), 4), np.nan) if t.contacts is None else t.contacts for t in tracks]
    arrays = {
        "version": VERSION,
        "name": take.name,
        "time": rows([t.time for t in tracks]),
        "person": rows([np.full(len(t), t.person) for t in tracks], dtype=np.int32),
        "poses": rows([t.pose_rotvecs for t in tracks], JOINTS, 3, dtype=np.float32),
        "joints": rows([t.joints for t in tracks], JOINTS, 3),
        "keypoints": rows([t.keypoints for t in tracks], COCO, 3),
        "contacts": rows(unjudged, 4, dtype=np.float32),
        "people": np.array([t.person for t in tracks], np.int32),
        "rest_points": rows([t.rest_points[None] for t in tracks], len(POINT_NAMES), 3),
        "floor_height": float(take.floor_height),
        "floor_source": take.floor_source,
        "notes": np.array(take.notes, str),
        "camera_names": np.array([view.camera.name for view in take.views], str),
    }
    if take.point_cloud is not None:
        arrays["point_cloud"] = take.point_cloud.astype(np.float32)
    stored: dict[int, int] = {}  # cameras on one rig share its trajectory
    for index, view in enumerate(take.views):
        camera, lens, path = view.camera, view.camera.lens, view.camera.trajectory
        rig = -1 if path is None else stored.setdefault(id(path), len(stored))
        if path is not None:
            arrays[f"trajectory/{rig}"] = np.column_stack([path.time, path.position, path.quat_xyzw])
        entries = {
            **{key: getattr(lens, key) for key in ("model", "size", "focal", "center")},
            "distortion": np.array(lens.distortion, float),
            "T_rig_cam": camera.T_rig_cam,
            "trajectory": rig,
            "video": "" if camera.video is None else _relative(camera.video, folder),
            "time_offset": float(camera.time_offset_s),
            "frame_rate": float(camera.frame_rate),
            "time": view.detections.time,
            "keypoints": view.detections.keypoints.astype(np.float32, copy=False),
            "person": take.owners[index] if take.owners else np.full(len(view.detections), -1),
        }
        arrays |= {f"camera/{index}/{key}": value for key, value in entries.items()}
    return arrays


def _relative(path: Path, folder: Path) -> str:
    path, folder = path.resolve(), folder.resolve()
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()


@dataclass(frozen=True)
class Checked:
    """An archive whose arrays are handed out only if they have the expected type and shape."""

    arrays: dict[str, Any]
    path: Path
    remedy: str = _REMEDY

    def error(self, cause: str) -> InputError:
        return InputError(self.path, cause, self.remedy)

    def get(self, key: str, *shape: int, kinds: str = "fiu", finite: bool = True) -> NDArray[Any]:
        """The array `key`; -1 in `shape` is any length, and `kinds` are NumPy's letters for types."""
        if key not in self.arrays:
            raise self.error(f"has no `{key}`")
        array = np.asarray(self.arrays[key])
        if array.ndim != len(shape) or any(n not in (-1, m) for n, m in zip(shape, array.shape, strict=True)):
            raise self.error(f"`{key}` has shape {array.shape}, not {str(shape).replace('-1', 'N')}")
        if array.dtype.kind not in kinds:
            raise self.error(f"`{key}` holds the wrong type of value ({array.dtype})")
        if finite and array.dtype.kind == "f" and not np.isfinite(array).all():
            raise self.error(f"`{key}` holds NaN or infinity")
        return array

    def text(self, key: str, default: str) -> str:
        return str(self.get(key, kinds="U")) if key in self.arrays else default

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(self.get(key, -1, kinds="U").tolist()) if key in self.arrays else ()


def take_from_arrays(arrays: dict[str, Any], path: Path) -> Take:
    """The take in the arrays of the result file at `path`."""
    file = Checked(arrays, path)
    if (version := int(file.get("version"))) > VERSION:
        cause = f"is in format version {version}, and this release reads up to {VERSION}"
        raise InputError(path, cause, "Update LAMP Mocap")
    trajectories = {key: _read_trajectory(file, key) for key in arrays if key.startswith("trajectory/")}
    cameras = [_read_view(file, *entry, trajectories) for entry in enumerate(file.texts("camera_names"))]
    return Take(
        name=file.text("name", path.stem),
        tracks=_read_tracks(file),
        floor_height=float(file.get("floor_height")),
        floor_source=file.text("floor_source", "given"),
        views=tuple(view for view, _ in cameras),
        owners=tuple(owners for _, owners in cameras),
        point_cloud=file.get("point_cloud", -1, 3) if "point_cloud" in arrays else None,
        notes=file.texts("notes"),
    )


def _read_tracks(file: Checked) -> tuple[Track, ...]:
    time = file.get("time", -1).astype(float)
    count = len(time)
    person = file.get("person", count).astype(int)
    poses, joints = file.get("poses", count, JOINTS, 3), file.get("joints", count, JOINTS, 3)
    contacts = np.full((count, 4), np.nan)
    if "contacts" in file.arrays:
        contacts = file.get("contacts", count, 4, kinds="fiub", finite=False).astype(float)
    rests = {}
    if "rest_points" in file.arrays:
        people = file.get("people", -1).tolist()
        rests = dict(zip(people, file.get("rest_points", len(people), len(POINT_NAMES), 3), strict=True))
    tracks = []
    for who in np.unique(person).tolist():
        rows = np.flatnonzero(person == who)
        rows = rows[np.argsort(time[rows], kind="stable")]
        if (np.diff(time[rows]) == 0).any():
            raise file.error(f"person {who} has two rows for one time")
        own = poses[rows].astype(float)
        if who not in rests:
            first = rows[0]
            rests[who] = _measure_rest(own[0], joints[first], file.get("keypoints", count, COCO, 3)[first])
        judged = contacts[rows] if np.isfinite(contacts[rows]).all() else None
        tracks.append(Track(who, rests[who], time[rows], own, joints[rows, 0].astype(float), judged))
    return tuple(tracks)


def _measure_rest(pose_rotvecs: Floats, joints: Floats, keypoints: Floats) -> Floats:
    """Proportions from one frame, for a file that holds only the keys that the format requires."""
    points = np.zeros((len(POINT_NAMES), 3))
    points[KEYPOINT_POINTS[:COCO]] = keypoints
    points[:JOINTS] = joints
    rest = rest_from_posed(points, turns_from_poses(pose_rotvecs))
    feet = KEYPOINT_POINTS[COCO:]
    carriers = [POINT_PARENTS[point] for point in feet]
    rest[feet] = rest[carriers] + DEFAULT_REST[feet] - DEFAULT_REST[carriers]
    return rest


def _read_trajectory(file: Checked, key: str) -> Trajectory:
    table = file.get(key, -1, 8).astype(float)
    if not len(table) or (np.diff(table[:, 0]) <= 0).any() or not table[:, 4:].any(1).all():
        raise file.error(f"`{key}` is empty, out of order or holds a zero quaternion")
    return Trajectory(table[:, 0], table[:, 1:4], table[:, 4:])


def _read_view(
    file: Checked, index: int, name: str, trajectories: dict[str, Trajectory]
) -> tuple[View, Ints]:
    at = f"camera/{index}/"
    model, distortion = file.text(at + "model", ""), tuple(file.get(at + "distortion", -1).tolist())
    size, focal, center = (tuple(file.get(at + key, 2).tolist()) for key in ("size", "focal", "center"))
    if model not in MODELS or len(distortion) > len(MODELS[model]) or min(*size, *focal) <= 0:
        raise file.error(f"camera {name!r} has no valid lens")
    rig, video = int(file.get(at + "trajectory")), file.text(at + "video", "")
    if video:
        note_input(file.path.parent / video)
    if rig >= 0 and f"trajectory/{rig}" not in trajectories:
        raise file.error(f"has no `trajectory/{rig}`")
    camera = Camera(
        name,
        Lens(model, size, focal, center, distortion),
        file.get(at + "T_rig_cam", 4, 4).astype(float),
        trajectories.get(f"trajectory/{rig}"),
        (file.path.parent / video).resolve() if video else None,
        float(file.get(at + "time_offset")),
        float(file.get(at + "frame_rate")),
    )
    time = file.get(at + "time", -1).astype(float)
    detections = Detections(time, file.get(at + "keypoints", len(time), KEYPOINTS, 3))
    return View(camera, detections), file.get(at + "person", len(time), kinds="i")
