"""Our own capture layout: a folder with capture.toml. docs/captures.md describes it."""

import difflib
import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..calibration.lenses import usual_lens
from ..capture import Camera, Capture
from ..files import replacing
from ..geometry.lens import Lens
from ..geometry.trajectory import Trajectory
from .clocks import DEFAULT_FRAME_RATE
from .keypoints.csv_tables import write_keypoint_table
from .limits import MAX_CAMERAS, check_limit
from .rig import UNKNOWN_SIZE, Rig, checked_lens, pose_from_matrix
from .tables import open_table
from .text import Entry, read_toml
from .trajectories import read_trajectory, write_trajectory

FILE_NAME = "capture.toml"
FORMAT = "LAMP Mocap"
VERSION = 1
_KEYS = ("version", "up", "floor_height", "point_cloud", "camera")
_CAMERA_KEYS = (
    *("name", "model", "size", "focal", "center", "distortion", "T_rig_cam"),
    *("trajectory", "keypoints", "video", "time_offset", "frame_rate"),
)


def read_native(path: Path, frame_rate: float = DEFAULT_FRAME_RATE) -> Rig:
    """`path` is the capture.toml. `frame_rate` holds for the cameras that state none."""
    top = Entry(read_toml(path), path)
    top.check_version(VERSION)
    _refuse_slips(top, _KEYS)
    tables = top.values.get("camera")
    if not isinstance(tables, list) or not tables or not all(isinstance(table, dict) for table in tables):
        raise top.error("lists no camera", "Add a [[camera]] table for each")
    check_limit(path, len(tables), MAX_CAMERAS, "cameras")
    cameras, keypoints = [], {}
    trajectories: dict[Path, Trajectory] = {}
    for index, table in enumerate(tables, 1):
        entry = Entry(table, path, f"camera {table.get('name', index)!r}")
        cameras.append(_read_camera(entry, trajectories, frame_rate))
        if "keypoints" in entry:
            keypoints[cameras[-1].name] = _named_file(entry, "keypoints")
    cloud = open_table(_named_file(top, "point_cloud")).numbers("xyz") if "point_cloud" in top else None
    return Rig(
        path,
        FORMAT,
        tuple(cameras),
        keypoints,
        up=_read_up(top),
        has_frame_rate=all("frame_rate" in table for table in tables),
        floor_height=top.number("floor_height") if "floor_height" in top else None,
        point_cloud=None if cloud is None else cloud[np.isfinite(cloud).all(1)],
        unknown_lenses=frozenset(
            c.name for c, table in zip(cameras, tables, strict=True) if "focal" not in table
        ),
        unknown_poses=frozenset(
            c.name
            for c, table in zip(cameras, tables, strict=True)
            if not {"T_rig_cam", "trajectory"} & set(table)
        ),
    )


def _read_camera(entry: Entry, trajectories: dict[Path, Trajectory], frame_rate: float) -> Camera:
    _refuse_slips(entry, _CAMERA_KEYS)
    lens, trajectory = _read_lens(entry), None
    if "trajectory" in entry:
        if (file := _named_file(entry, "trajectory")) not in trajectories:
            trajectories[file] = read_trajectory(file)
        trajectory = trajectories[file]
    if not (frame_rate := entry.number("frame_rate", frame_rate)) > 0:
        raise entry.error("`frame_rate` must be above zero")
    video = _named_file(entry, "video") if "video" in entry else None
    T_rig_cam = pose_from_matrix(entry, "T_rig_cam") if "T_rig_cam" in entry else np.eye(4)
    return Camera(
        entry.text("name"), lens, T_rig_cam, trajectory, video, entry.number("time_offset", 0.0), frame_rate
    )


def _read_lens(entry: Entry) -> Lens:
    """What is left out is as in the usual lens. A camera that gives only its video takes the video's size."""
    model = entry.text("model").lower() if "model" in entry or "distortion" in entry else "pinhole"
    is_sized = "video" not in entry or any(key in entry for key in ("size", "focal", "center"))
    size = entry.numbers("size", 2) if is_sized else np.array(UNKNOWN_SIZE)
    usual = usual_lens((size[0], size[1]), model)
    focal, center = (
        entry.numbers(key, 2) if key in entry else getattr(usual, key) for key in ("focal", "center")
    )
    distortion = entry.numbers("distortion", -1) if "distortion" in entry else ()
    return checked_lens(entry, model, size, focal, center, distortion)


def _read_up(top: Entry) -> tuple[float, ...] | None:
    if "up" not in top:
        return None
    if not (match := re.fullmatch(r"([-+]?)([xyz])", top.text("up").strip().lower())):
        raise top.error(f"`up` is {top.text('up')!r}", 'Use "z", "y", "x", "-z", "-y" or "-x"')
    return tuple(float(f"{match[1]}1") if axis == match[2] else 0.0 for axis in "xyz")


def _named_file(entry: Entry, key: str) -> Path:
    return entry.path.parent / entry.text(key).replace("\\", "/")


def _refuse_slips(entry: Entry, known: tuple[str, ...]) -> None:
    """Other keys are the user's own, but a misspelt or misplaced one would be lost without a word."""
    for key in entry.values.keys() - known:
        if key in _KEYS:
            raise entry.error(f"`{key}` belongs to the whole capture", "Move it above the first [[camera]]")
        if key in _CAMERA_KEYS and key != "name":
            raise entry.error(f"`{key}` belongs to a camera", "Move it under each [[camera]]")
        if meant := difflib.get_close_matches(key.lower(), known, 1, 0.8):
            raise entry.error(f"`{key}` is unknown", f"Spell it `{meant[0]}`")


def write_capture(capture: Capture, folder: Path) -> None:
    """Footage stays where it is, and a camera with footage but no detections is left to the detector.

    capture.toml is written last, so a new folder that has one is whole.
    """
    top: dict[str, Any] = {"version": VERSION, "up": "z", "floor_height": capture.floor_height}
    if capture.point_cloud is not None:
        top["point_cloud"] = "points.csv"
        with replacing(folder / top["point_cloud"]) as scratch:
            np.savetxt(scratch, capture.point_cloud, "%.4f", ",", header="x,y,z", comments="")
    tables, stems = [_toml_lines(top)], {"", "points"}
    trajectories: dict[int, str] = {}
    for index, view in enumerate(capture.views):
        camera = view.camera
        stem = re.sub(r"[^\w-]", "_", camera.name)
        while stem.lower() in stems:
            stem += f"-{index}"
        stems.add(stem.lower())
        keypoints = f"{stem}.csv" if len(view.detections) or not camera.video else None
        if keypoints:
            with replacing(folder / keypoints) as scratch:
                write_keypoint_table(view.detections, camera.time_offset_s, scratch)
        if camera.trajectory is not None and id(camera.trajectory) not in trajectories:
            trajectories[id(camera.trajectory)] = f"{stem}.tum" if trajectories else "rig.tum"
            with replacing(folder / trajectories[id(camera.trajectory)]) as scratch:
                write_trajectory(camera.trajectory, scratch)
        table = {
            **_lens_table(camera),
            "T_rig_cam": camera.T_rig_cam,
            "trajectory": trajectories.get(id(camera.trajectory)),
            "keypoints": keypoints,
            "video": camera.video and Path(os.path.relpath(camera.video, folder)).as_posix(),
            "time_offset": camera.time_offset_s or None,
            "frame_rate": camera.frame_rate if camera.video and not camera.video.suffix else None,
        }
        tables.append("[[camera]]\n" + _toml_lines(table))
    with replacing(folder / FILE_NAME) as scratch:
        scratch.write_text("\n".join(tables), "utf-8")


def write_calibration(capture: Capture, path: Path) -> None:
    """The cameras alone, for other takes. Clocks and paths belong to one take, so they are left out."""
    tables = [_toml_lines({"version": VERSION, "up": "z", "floor_height": capture.floor_height})]
    for camera in (view.camera for view in capture.views):
        pose = None if camera.trajectory else camera.T_rig_cam
        tables.append("[[camera]]\n" + _toml_lines(_lens_table(camera) | {"T_rig_cam": pose}))
    with replacing(path) as scratch:
        scratch.write_text("\n".join(tables), "utf-8")


def _lens_table(camera: Camera) -> dict[str, Any]:
    keys = ("model", "size", "focal", "center", "distortion")
    return {"name": camera.name, **{key: getattr(camera.lens, key) for key in keys}}


def _toml_lines(table: dict[str, Any]) -> str:
    """JSON spells strings, numbers and arrays as TOML does."""
    values = {key: np.asarray(value).tolist() for key, value in table.items() if value is not None}
    return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
