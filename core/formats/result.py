"""The result file: a take as one .npz. docs/result-format.md lists its keys."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..body.kinematics import rest_from_posed, turns_from_poses
from ..body.skeleton import COCO, DEFAULT_REST, JOINTS, KEYPOINT_POINTS, KEYPOINTS, POINT_NAMES, POINT_PARENTS
from ..capture import Camera, Detections, View
from ..files import note_input
from ..geometry.lens import MODELS, Lens
from ..geometry.trajectory import Trajectory
from ..take import Shape, Take, Track
from .npz import read_npz, write_npz
from .text import Entry

VERSION = 1
_REMEDY = "Write it again with `lamp-mocap track`, or use `lamp-mocap convert` on another tool's motion"


def write_result(take: Take, path: Path | str) -> None:
    write_npz(Path(path), result_arrays(take, Path(path).parent))


def read_result(path: Path | str) -> Take:
    return take_from_arrays(read_npz(Path(path)), Path(path))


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
    if take.provenance:
        arrays["provenance"] = take.provenance
    if take.point_cloud is not None:
        arrays["point_cloud"] = take.point_cloud.astype(np.float32)
    for track in tracks:
        if track.shape is not None:
            arrays |= {f"shape/{track.person}/{key}": value for key, value in vars(track.shape).items()}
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
        if camera.zoom is not None:
            entries["zoom"] = camera.zoom
        arrays |= {f"camera/{index}/{key}": value for key, value in entries.items()}
    return arrays


def _relative(path: Path, folder: Path) -> str:
    path, folder = path.resolve(), folder.resolve()
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()


def _text(file: Entry, key: str, default: str) -> str:
    return str(file.array(key, kinds="U")) if key in file else default


def _texts(file: Entry, key: str) -> tuple[str, ...]:
    return tuple(file.array(key, -1, kinds="U").tolist()) if key in file else ()


def take_from_arrays(arrays: dict[str, Any], path: Path) -> Take:
    """The take in the arrays of the result file at `path`."""
    file = Entry(arrays, path, remedy=_REMEDY)
    file.array("version")
    file.check_version(VERSION)
    trajectories = {key: _read_trajectory(file, key) for key in arrays if key.startswith("trajectory/")}
    cameras = [_read_view(file, *entry, trajectories) for entry in enumerate(_texts(file, "camera_names"))]
    return Take(
        name=_text(file, "name", path.stem),
        tracks=_read_tracks(file),
        floor_height=float(file.array("floor_height")),
        floor_source=_text(file, "floor_source", "given"),
        views=tuple(view for view, _ in cameras),
        owners=tuple(owners for _, owners in cameras),
        point_cloud=file.array("point_cloud", -1, 3) if "point_cloud" in arrays else None,
        notes=_texts(file, "notes"),
        provenance=_text(file, "provenance", ""),
    )


def _read_tracks(file: Entry) -> tuple[Track, ...]:
    time = file.array("time", -1).astype(float)
    count = len(time)
    person = file.array("person", count).astype(int)
    poses, joints = file.array("poses", count, JOINTS, 3), file.array("joints", count, JOINTS, 3)
    contacts = np.full((count, 4), np.nan)
    if "contacts" in file:
        contacts = file.array("contacts", count, 4, kinds="fiub", finite=False).astype(float)
    rests = {}
    if "rest_points" in file:
        people = file.array("people", -1).tolist()
        rests = dict(zip(people, file.array("rest_points", len(people), len(POINT_NAMES), 3), strict=True))
    tracks = []
    for who in np.unique(person).tolist():
        rows = np.flatnonzero(person == who)
        rows = rows[np.argsort(time[rows], kind="stable")]
        if (np.diff(time[rows]) == 0).any():
            raise file.error(f"person {who} has two rows for one time")
        own = poses[rows].astype(float)
        if who not in rests:
            first = rows[0]
            rests[who] = _measure_rest(own[0], joints[first], file.array("keypoints", count, COCO, 3)[first])
        judged = contacts[rows] if np.isfinite(contacts[rows]).all() else None
        pelvis = joints[rows, 0].astype(float)
        tracks.append(Track(who, rests[who], time[rows], own, pelvis, judged, _read_shape(file, who)))
    return tuple(tracks)


def _read_shape(file: Entry, person: int) -> Shape | None:
    at = f"shape/{person}/"
    if at + "betas" not in file:
        return None
    family, gender = _text(file, at + "family", "SMPL"), _text(file, at + "gender", "neutral")
    return Shape(family, gender, file.array(at + "betas", -1), file.array(at + "pelvis", 3))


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


def _read_trajectory(file: Entry, key: str) -> Trajectory:
    table = file.array(key, -1, 8).astype(float)
    if not len(table) or (np.diff(table[:, 0]) <= 0).any() or not table[:, 4:].any(1).all():
        raise file.error(f"`{key}` is empty, out of order or holds a zero quaternion")
    return Trajectory(table[:, 0], table[:, 1:4], table[:, 4:])


def _read_view(file: Entry, index: int, name: str, trajectories: dict[str, Trajectory]) -> tuple[View, Ints]:
    at = f"camera/{index}/"
    model, distortion = _text(file, at + "model", ""), tuple(file.array(at + "distortion", -1).tolist())
    size, focal, center = (tuple(file.array(at + key, 2).tolist()) for key in ("size", "focal", "center"))
    if model not in MODELS or len(distortion) > len(MODELS[model]) or min(*size, *focal) <= 0:
        raise file.error(f"camera {name!r} has no valid lens")
    rig, video = int(file.array(at + "trajectory")), _text(file, at + "video", "")
    if video:
        note_input(file.path.parent / video)
    if rig >= 0 and f"trajectory/{rig}" not in trajectories:
        raise file.error(f"has no `trajectory/{rig}`")
    zoom = file.array(at + "zoom", -1, 2).astype(float) if at + "zoom" in file else None
    if zoom is not None and not (len(zoom) and (zoom[:, 1] > 0).all() and (np.diff(zoom[:, 0]) > 0).all()):
        raise file.error(f"`{at}zoom` is empty, out of order or not above zero")
    camera = Camera(
        name,
        Lens(model, size, focal, center, distortion),
        file.array(at + "T_rig_cam", 4, 4).astype(float),
        trajectories.get(f"trajectory/{rig}"),
        (file.path.parent / video).resolve() if video else None,
        float(file.array(at + "time_offset")),
        float(file.array(at + "frame_rate")),
        zoom,
    )
    time = file.array(at + "time", -1).astype(float)
    detections = Detections(time, file.array(at + "keypoints", len(time), KEYPOINTS, 3))
    return View(camera, detections), file.array(at + "person", len(time), kinds="i")
