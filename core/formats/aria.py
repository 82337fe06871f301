"""Project Aria, Gen 1 and Gen 2: a .vrs recording, and what Meta's Machine Perception Services made of it."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Floats, Image, norm, unit
from ..capture import Camera
from ..errors import InputError
from ..footage import Footage
from ..geometry.trajectory import Trajectory
from ..processes import muted
from .rig import Z_UP, Rig, fisheye624_lens, pose_from_quaternion
from .tables import open_table
from .text import Entry, reading
from .trajectories import checked_trajectory, in_world, read_trajectory, worlds_in

TRAJECTORIES = ("closed_loop_trajectory.csv", "aria_trajectory.csv", "open_loop_trajectory.csv")
POINT_CLOUDS = ("semidense_points.csv.gz", "global_points.csv.gz", "semidense_points.csv")
# The sensors' full sizes, which the online calibration refers to and older ones do not state.
SENSOR_SIZES = ((640, 480), (512, 512), (2880, 2880), (4032, 3024))
# Poses come at up to 1 kHz. A head moves smoothly enough to interpolate across this.
POSE_STEP_S = 0.004
MAX_POINTS = 100_000
# Points less certain than this, in 1/m and m, are mostly noise.
MAX_POINT_DEVIATIONS = (0.005, 0.05)
_STDERR = threading.Lock()


def read_aria(path: Path) -> Rig:
    """`path` is the recording or its online calibration. The other files may be in folders beside it."""
    own = path.with_name(f"mps_{path.stem}_vrs")
    folder = own if own.is_dir() else path.parent

    def find(*names: str) -> Path | None:
        patterns = (f"{'*/' * depth}{name}" for name in names for depth in range(3))
        return next((min(found) for pattern in patterns if (found := list(folder.glob(pattern)))), None)

    online = find("online_calibration.jsonl")
    cameras = refined = _online_cameras(online) if online else {}
    trajectory, up, worlds = None, None, []
    if file := find(*TRAJECTORIES):
        trajectory, up, worlds = read_trajectory(file), _up_in(file), worlds_in(open_table(file))
    if path.suffix.lower() == ".vrs":
        with _quietly(path):
            recording = _open(path)
            cameras = {camera.name: _refine(camera, refined) for camera in _factory_cameras(recording, path)}
            if trajectory is None:
                trajectory, up = _odometry(recording, path), Z_UP
    if trajectory is not None:
        rows = np.unique((trajectory.time - trajectory.time[0]) // POSE_STEP_S, return_index=True)[1]
        rows = np.union1d(rows, len(trajectory.time) - 1)
        trajectory = Trajectory(trajectory.time[rows], trajectory.position[rows], trajectory.quat_xyzw[rows])
    cloud = find(*POINT_CLOUDS)
    note = f"The trajectory has {len(worlds)} unrelated worlds (graph_uid), and only the longest is used."
    return Rig(
        path,
        "Project Aria",
        tuple(replace(camera, trajectory=trajectory) for camera in cameras.values()),
        up=up if trajectory else None,
        is_inertial=True,
        point_cloud=_read_points(cloud, worlds) if cloud else None,
        lacks="" if trajectory else f"the {TRAJECTORIES[0]} from Meta's Machine Perception Services",
        notes=(note,) * (len(worlds) > 1),
    )


class AriaStream(Footage):
    """The images of the camera's name in a recording, on the device's clock."""

    def __init__(self, camera: Camera, path: Path) -> None:
        super().__init__(camera, path)
        with _quietly(path):
            self._recording = _open(path)
            self._stream = self._recording.get_stream_id_from_label(camera.name)
        if self._stream is None:
            raise InputError(path, f"has no stream named {camera.name!r}", "Name the camera as Aria does")

    @cached_property
    def times(self) -> Floats:
        from projectaria_tools.core.sensor_data import TimeDomain

        with _quietly(self.path):
            return np.array(self._recording.get_timestamps_ns(self._stream, TimeDomain.DEVICE_TIME)) / 1e9

    def frame(self, index: int) -> Image:
        with _quietly(self.path):
            image = self._recording.get_image_data_by_index(self._stream, index)[0].to_numpy_array()
        return np.dstack([image] * 3) if image.ndim == 2 else np.array(image)


def _open(path: Path) -> Any:
    try:
        from projectaria_tools.core import data_provider
    except ImportError as error:
        remedy = "Use Blender 4.2 to 5.0 on Linux or macOS, or `pip install --no-deps projectaria-tools`"
        cause = (
            "needs projectaria-tools 2, which is not installed, and is not built for Windows or Python 3.13+"
        )
        raise InputError(path, cause, remedy) from error
    if (recording := data_provider.create_vrs_data_provider(str(path))) is None:
        raise RuntimeError("it cannot be opened")
    return recording


@contextmanager
def _quietly(path: Path) -> Iterator[None]:
    """projectaria-tools logs every stream from C++, where it would bury our answer."""
    try:
        with _STDERR, muted(2):
            yield
    except RuntimeError as error:
        cause = f"is cut short, or is not a Project Aria recording ({str(error)[:200].strip()})"
        raise InputError(path, cause, "Copy it from the device again") from error


def _factory_cameras(recording: Any, path: Path) -> Iterator[Camera]:
    """The cameras that face outward and recorded something."""
    if (device := recording.get_device_calibration()) is None:
        raise RuntimeError("it holds no calibration")
    for label in device.get_camera_labels():
        stream = recording.get_stream_id_from_label(label)
        if "-et" not in label and stream and recording.check_stream_is_active(stream):
            camera = device.get_camera_calib(label)
            entry = Entry({}, path, f"camera {label!r}")
            lens = fisheye624_lens(entry, camera.get_image_size(), camera.get_projection_params())
            if recording.get_num_data(stream):
                yield Camera(label, lens, camera.get_transform_device_camera().to_matrix(), video=path)


def _refine(camera: Camera, online: dict[str, Camera]) -> Camera:
    """The online pose, and the online lens unless the recording is at another size than the sensor."""
    better = online.get(camera.name, camera)
    lens = better.lens if better.lens.size == camera.lens.size else camera.lens
    return replace(camera, lens=lens, T_rig_cam=better.T_rig_cam)


def _online_cameras(path: Path) -> dict[str, Camera]:
    """From the middle of the recording: the estimate drifts by a fraction of a pixel."""
    with reading(path, "Project Aria's online calibration"), path.open("rb") as file:
        first = file.readline(1 << 20)
        file.seek(path.stat().st_size // 2)
        file.readline(1 << 20)
        middle = file.readline(1 << 20)
        cameras = {}
        for table in json.loads(middle if middle.strip() and middle.endswith(b"\n") else first)[
            "CameraCalibrations"
        ]:
            label, pose = table["Label"], table["T_Device_Camera"]
            if "-et" in label:
                continue
            w, xyz = pose["UnitQuaternion"]
            entry = Entry(
                table["Projection"] | pose | {"UnitQuaternion": [*xyz, w]}, path, f"camera {label!r}"
            )
            parameters = entry.numbers("Params", -1)
            size = SENSOR_SIZES[norm(SENSOR_SIZES - 2 * parameters[-14:-12]).argmin()]
            T_rig_cam = pose_from_quaternion(
                entry, entry.numbers("UnitQuaternion", 4), entry.numbers("Translation", 3)
            )
            cameras[label] = Camera(label, fisheye624_lens(entry, size, parameters), T_rig_cam)
        return cameras


def _odometry(recording: Any, path: Path) -> Trajectory | None:
    """The poses that Gen 2 estimates as it records."""
    stream = recording.get_stream_id_from_label("vio_high_frequency")
    if not stream or not recording.check_stream_is_active(stream) or not recording.get_num_data(stream):
        return None
    samples = (
        recording.get_vio_high_freq_data_by_index(stream, k) for k in range(recording.get_num_data(stream))
    )
    poses = ((s.tracking_timestamp.total_seconds(), s.transform_odometry_device) for s in samples)
    rows = np.fromiter(((time, *T.to_quat_and_translation()[0]) for time, T in poses), (float, (8,)))
    return checked_trajectory(path, rows[:, 0], rows[:, 5:], rows[:, [2, 3, 4, 1]])


def _up_in(path: Path) -> tuple[float, ...] | None:
    table = open_table(path)
    if len(columns := [name for name in table.columns if name.startswith("gravity_")]) != 3:
        return None
    gravity = np.nan_to_num(table.numbers(columns, max_rows=1)[0])
    return tuple(unit(-gravity).tolist()) if gravity.any() else None


def _read_points(path: Path, worlds: list[str]) -> Floats:
    rows = (table := open_table(path)).numbers(
        ["px_world", "py_world", "pz_world", "inv_dist_std", "dist_std"]
    )
    if len(worlds) > 1 and table.find("graph_uid"):
        rows = rows[in_world(table, worlds[0])]
    points = rows[(rows[:, 3:] < MAX_POINT_DEVIATIONS).all(1) & np.isfinite(rows).all(1), :3]
    return points[:: len(points) // MAX_POINTS + 1].copy()
