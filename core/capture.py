"""A capture: cameras with known poses, and the people that each detected. The world is Z up, in metres."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .arrays import Bools, Floats, Ints
from .body.skeleton import COCO, KEYPOINTS
from .errors import InputError
from .geometry.lens import Lens
from .geometry.rotations import invert, rotate, transform
from .geometry.trajectory import Trajectory


@dataclass(frozen=True)
class Camera:
    name: str
    lens: Lens
    T_rig_cam: Floats  # [4, 4]
    trajectory: Trajectory | None = None  # T_world_rig. Without it the rig is the world
    video: Path | None = None  # footage: a video, a folder of images or a recording
    time_offset_s: float = 0.0  # the capture's clock minus the footage's
    frame_rate: float = 30.0  # of footage that has no clock: a folder of numbered images
    # [N, 2] times on the footage's clock, and how much it is then magnified about the lens's centre. The lens
    # and the detections are without that.
    zoom: Floats | None = None

    def zoom_at(self, time: Floats) -> Floats:
        """The footage's magnification at each time on the capture's clock."""
        return np.ones(len(time)) if self.zoom is None else np.interp(time - self.time_offset_s, *self.zoom.T)

    def T_world_cam(self, time: Floats) -> Floats:
        """[len(time), 4, 4]."""
        if self.trajectory is None:
            return np.broadcast_to(self.T_rig_cam, (len(time), 4, 4))
        return self.trajectory.at(time) @ self.T_rig_cam

    def is_posed(self, time: Floats) -> Bools:
        """Whether the camera's pose is known at each time."""
        return np.ones(len(time), bool) if self.trajectory is None else self.trajectory.covers(time)

    def project(self, time: Floats, points_world: Floats) -> Floats:
        """Pixels [N, J, 2] of points [N, J, 3] at N times; NaN where the lens cannot see."""
        return self.lens.project(transform(invert(self.T_world_cam(time))[:, None], points_world))

    def rays(self, time: Floats, pixels: Floats) -> tuple[Floats, Floats]:
        """World origins [N, 3] and unit directions [N, J, 3] through pixels [N, J, 2] at N times."""
        T_world_cam = self.T_world_cam(time)
        return T_world_cam[:, :3, 3], rotate(T_world_cam[:, None, :3, :3], self.lens.unproject(pixels))


@dataclass(frozen=True)
class Detections:
    """One camera's detections, a row per detected person, sorted by time. All values are finite."""

    time: Floats = field(default_factory=lambda: np.zeros(0))  # [N] on the capture's clock, offset included
    # [N, 21, 3] x, y and score (0 to 1; 0 for missing), in the order of skeleton.KEYPOINT_NAMES
    keypoints: Floats = field(default_factory=lambda: np.zeros((0, KEYPOINTS, 3), np.float32))

    def __post_init__(self) -> None:
        """COCO's 17 keypoints are taken too."""
        count, shape = len(self.time), np.shape(self.keypoints)
        if shape == (count, COCO, 3):
            object.__setattr__(
                self, "keypoints", np.pad(self.keypoints, ((0, 0), (0, KEYPOINTS - COCO), (0, 0)))
            )
        elif shape != (count, KEYPOINTS, 3):
            remedy = f"Give [N, {COCO}, 3] or [N, {KEYPOINTS}, 3]: x, y and score"
            raise InputError("Detections", f"has keypoints of shape {list(shape)} for {count} times", remedy)
        if (np.diff(self.time) < 0).any():
            raise InputError("Detections", "has times that are out of order", "Sort its rows by time")

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Bools | Ints | slice) -> "Detections":
        return Detections(self.time[rows], self.keypoints[rows])


@dataclass(frozen=True)
class View:
    camera: Camera
    detections: Detections = field(default_factory=Detections)


@dataclass(frozen=True)
class Capture:
    name: str
    views: tuple[View, ...]
    floor_height: float | None = None  # if the user stated it
    point_cloud: Floats | None = None  # [M, 3] of the scene
    notes: tuple[str, ...] = ()  # what was assumed or corrected while reading, as sentences for the user
    height_m: float | None = None  # the people's usual height, if the user stated it
    detector: str | None = None  # its name, if one was run on the footage
