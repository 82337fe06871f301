"""Camera rigs: the presets, and how a rig is carried. The world is Z up, with the floor at z = 0.

The devices are nominal: round figures near those of real units, with every image upright.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats, unit
from ..body.skeleton import POINT_NAMES
from ..capture import Camera
from ..errors import InputError
from ..formats.options import CaptureOptions
from ..formats.trajectories import read_trajectory
from ..geometry.lens import Lens
from ..geometry.rotations import invert, look_along, rigid, rotate
from ..geometry.trajectory import Trajectory
from ..take import Track
from .presets import PRESETS
from .procedural import perform, random_rests

_EYES = [POINT_NAMES.index("left_eye"), POINT_NAMES.index("right_eye")]
# A device's frame is a level camera's: X right, Y down, Z forward. The head's is X left, Y up.
_R_HEAD_DEVICE = np.diag([-1.0, -1.0, 1.0])
GLASSES_AHEAD_M, ARM_AHEAD_M = 0.025, 0.3
# How far above the floor a fixed rig may be, and a moving one.
LIKELY_HEIGHT_M, EYE_HEIGHT_M = ((0.02, 12.0), (0.3, 2.5)), 1.6
# How long the walk is that `load_rig` gives a carried preset.
SAMPLE_WALK_S = 60


def _lens(model: str, width: int, height: int, focal: float, *distortion: float) -> Lens:
    return Lens(model, (width, height), (focal, focal), ((width - 1) / 2, (height - 1) / 2), distortion)


def _camera(name: str, lens: Lens, position: tuple[float, ...], left_deg: float, down_deg: float) -> Camera:
    """A camera turned left from +Y, and down from level."""
    yaw, pitch = np.radians([left_deg, down_deg])
    forward = np.array([-np.sin(yaw) * np.cos(pitch), np.cos(yaw) * np.cos(pitch), -np.sin(pitch)])
    return Camera(name, lens, rigid(look_along(forward), np.array(position, float)))


def _pair(
    name: str, lens: Lens, apart: float, y: float, z: float, out_deg: float, down_deg: float
) -> list[Camera]:
    sides = {"left": 1, "right": -1}.items()
    return [_camera(name + side, lens, (-s * apart / 2, y, z), s * out_deg, down_deg) for side, s in sides]


def preset(name: str) -> tuple[Camera, ...]:
    """A preset standing still, with the stage at the origin in front of it."""
    match name:
        case "aria-gen1":
            side = _lens(
                "fisheye624", 480, 640, 241, -0.027, 0.1, -0.07, 0.012, 0.0015, -0.0005, 1e-3, 1e-3, -2e-3
            )
            colour = _lens("fisheye624", 704, 704, 305, 0.39, -0.44, -0.06, 1.2, -1.5, 0.55)
            cameras = [
                *_pair("slam-", side, 0.138, -3.51, 1.6, 39, 8),
                _camera("rgb", colour, (-0.058, -3.5, 1.6), 0, 8),
            ]
        case "aria-gen2":
            lens = _lens("fisheye624", 512, 512, 245, 0.03, -0.03, 0.02, -0.01, 0.002, 0, 5e-4, -5e-4, 5e-4)
            cameras = _pair("front-", lens, 0.135, -3.5, 1.6, 20, 22) + _pair(
                "side-", lens, 0.146, -3.51, 1.6, 84, 15
            )
        case "quest3":
            lens = _lens("fisheye624", 1024, 1280, 504, 0.044, -0.045, 0.016, -0.011, 0.0035, -0.0005, 3e-4)
            cameras = _pair("", lens, 0.064, -3.5, 1.6, 0, 16)
        case "stereo":
            cameras = _pair("", _lens("pinhole", 1280, 720, 700, -0.1, 0.03), 0.12, -4.5, 1.3, 0, 6)
        case "phone":
            cameras = [
                _camera("phone", _lens("pinhole", 720, 960, 720, 0.06, -0.1, 0, 0, 0.04), (0, -4, 1.45), 0, 8)
            ]
        case "studio":
            lens = _lens("pinhole", 1280, 720, 830, -0.08, 0.04, 4e-4, 2e-4)
            corners = [(-3.6, -3.6, 2.2), (3.6, -3.6, 1.6), (3.6, 3.6, 2.2), (-3.6, 3.6, 1.6)]
            cameras = [
                _camera(f"cam{i + 1}", lens, at, 90 * i - 45, 11 * at[2] - 8) for i, at in enumerate(corners)
            ]
        case "ankle":
            cameras = _pair("", _lens("kannala-brandt", 640, 480, 230, 0.02, -0.01), 0.2, -2.2, 0.1, 20, -25)
        case "overhead":
            cameras = [
                _camera("ceiling", _lens("kannala-brandt", 800, 800, 290, 0.02, -0.01), (0, 0, 3.2), 0, 89.9)
            ]
        case _:
            raise InputError(name, "is neither a file nor a preset", f"Choose one of {', '.join(PRESETS)}")
    return tuple(cameras)


def rig_and_mount(
    name_or_file: str | Path, floor_height: float | None = None, trajectory: Path | None = None
) -> tuple[tuple[Camera, ...], str]:
    """The cameras of a preset, or of any calibration or capture, and their usual mount.

    A file's world is lowered so that its floor is at z = 0, and its clock starts at zero. A `trajectory`
    moves a calibration's own frame, or for a preset the frame of a level camera in the middle of the rig.
    """
    name = str(name_or_file)
    path = read_trajectory(trajectory) if trajectory else None
    if name in PRESETS or not (Path(name).exists() or Path(name).suffix):
        cameras = preset(name)
        return (
            (grounded(carried(cameras, path), floor_height), "fixed") if path else (cameras, PRESETS[name][1])
        )
    from ..calibration.worlds import moved
    from ..formats.captures import load_capture, read_rig

    options = CaptureOptions(detect=False, sync="off", trajectory=trajectory)
    rig = read_rig(Path(name), options)
    if rig.lacks and not path:
        remedy = f"Give {rig.lacks} with --trajectory, or use the device's preset"
        raise InputError(name, "does not say which way up the device is", remedy)
    capture = load_capture(rig, options)
    turns = np.array([view.camera.T_rig_cam[:3, :3] for view in capture.views if not view.camera.trajectory])
    if rig.up is None and not path and any(abs(turn - np.eye(3)).max() < 0.1 for turn in turns):
        # The calibration takes one camera for the world. All that tells the vertical is the images' tops.
        capture = moved(capture, unit(-turns[:, :, 1].mean(0)))
        capture = replace(capture, floor_height=-EYE_HEIGHT_M)
    cameras = tuple(replace(view.camera, trajectory=view.camera.trajectory or path) for view in capture.views)
    return grounded(cameras, capture.floor_height if floor_height is None else floor_height), "fixed"


def load_rig(name_or_file: str | Path) -> tuple[Camera, ...]:
    """A rig as it is used, over a floor at z = 0. A worn or held preset comes with a minute's walk."""
    cameras, mount = rig_and_mount(name_or_file)
    if mount == "fixed":
        return cameras
    rng = np.random.default_rng(0)
    subject, carrier = perform(random_rests(2, rng), np.arange(SAMPLE_WALK_S * 30) / 30, rng, onlookers=1)
    return carried(cameras, head_path(carrier) if mount == "head" else hand_path(carrier, subject))


def grounded(cameras: tuple[Camera, ...], floor_height: float | None) -> tuple[Camera, ...]:
    """The cameras with the floor at z = 0, and any trajectory starting at time zero.

    If nobody knows the floor, it is taken at the world's z = 0 where that leaves the cameras at a likely
    height, and otherwise at eye height below them: SLAM puts its origin at the device.
    """
    paths = {id(c.trajectory): c.trajectory for c in cameras if c.trajectory is not None}
    if floor_height is None:
        height = float(np.median(poses_of(cameras)[..., 2, 3]))
        low, high = LIKELY_HEIGHT_M[bool(paths)]
        floor_height = 0.0 if low < height < high else height - EYE_HEIGHT_M
    start, drop = max((path.time[0] for path in paths.values()), default=0), np.array([0, 0, floor_height])
    moved = {key: replace(p, time=p.time - start, position=p.position - drop) for key, p in paths.items()}
    lowered = rigid(np.eye(3), -drop)
    return tuple(
        Camera(
            c.name,
            c.lens,
            lowered @ c.T_rig_cam if c.trajectory is None else c.T_rig_cam,
            moved.get(id(c.trajectory)),
        )
        for c in cameras
    )


def poses_of(cameras: tuple[Camera, ...], samples: int = 60) -> Floats:
    """T_world_cam [cameras, S, 4, 4], spread over the rig's trajectory; S is 1 if it has none."""
    spans = [c.trajectory.time[[0, -1]] for c in cameras if c.trajectory is not None]
    time = np.linspace(spans[0][0], spans[0][1], samples) if spans else np.zeros(1)
    return np.stack([camera.T_world_cam(time) for camera in cameras])


def carried(cameras: tuple[Camera, ...], path: Trajectory) -> tuple[Camera, ...]:
    """The cameras as one rigid device on `path`. It keeps its usual tilt, and faces their mean view."""
    poses = poses_of(cameras)
    first, R_first_world = poses[:, 0], poses[0, 0, :3, :3] @ poses[0, :, :3, :3].swapaxes(1, 2)
    up = unit(R_first_world[:, :, 2].mean(0))
    forward = first[:, :3, 2].mean(0) + 1e-3 * first[0, :3, 2] - 1e-6 * first[0, :3, 1]
    forward = unit(forward - up * (forward @ up))
    T_world_device = rigid(np.column_stack([np.cross(forward, up), -up, forward]), first[:, :3, 3].mean(0))
    T_device_cam = invert(T_world_device) @ first
    return tuple(Camera(c.name, c.lens, T, path) for c, T in zip(cameras, T_device_cam, strict=True))


def head_path(wearer: Track) -> Trajectory:
    """The path of glasses in front of the wearer's eyes."""
    turn = wearer.turns()[:, 15]
    position = wearer.points[:, _EYES].mean(1) + turn[:, :, 2] * GLASSES_AHEAD_M
    return Trajectory.from_poses(wearer.time, rigid(turn @ _R_HEAD_DEVICE, position))


def hand_path(holder: Track, subject: Track) -> Trajectory:
    """The path of a device held at the chin towards the subject. It lags them, and shakes with the head."""

    def steady(values: Floats, seconds: float) -> Floats:
        return gaussian_filter1d(values, seconds / holder.step_s, axis=0, mode="nearest")

    neck, gaze = holder.joints[:, 12], holder.turns()[:, 15, :, 2]
    aim = unit(steady(subject.at(holder.time).pelvis + np.array([0, 0, 0.4]) - neck, 0.4))
    R_world_device = look_along(aim + 0.25 * (gaze - steady(gaze, 0.3)))
    position = neck + rotate(R_world_device, np.array([0, 0, ARM_AHEAD_M]))
    return Trajectory.from_poses(holder.time, rigid(R_world_device, position))
