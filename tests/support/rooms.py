"""Footage of an empty room with patterned walls, drawn on request, for tests of a moving camera."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from lamp_mocap.core.capture import Camera
from lamp_mocap.core.footage import Footage
from lamp_mocap.core.geometry.lens import Lens
from lamp_mocap.core.geometry.rotations import look_along, rigid
from lamp_mocap.core.geometry.trajectory import Trajectory

SIZE = (400, 224)
LOW, HIGH = np.float32([-9, -9, 0]), np.float32([9, 9, 5])
TEXELS_PER_M = 24


def pinhole(focal, size=SIZE):
    return Lens("pinhole", size, (focal, focal), ((size[0] - 1) / 2, (size[1] - 1) / 2))


def aimed(time, positions, targets, focal=300.0):
    """A level camera at `positions` that looks at `targets`; each is [3] or [len(time), 3]."""
    positions, targets = (np.broadcast_to(np.array(x, float), (len(time), 3)) for x in (positions, targets))
    path = Trajectory.from_poses(time, rigid(look_along(targets - positions), positions))
    return Camera("phone", pinhole(focal), np.eye(4), path)


def circling(walker, time):
    """A camera 1.6 m up that follows a track from 4 m, going round it once in half a minute."""
    target = gaussian_filter1d(walker.at(time).pelvis, 0.5 / (time[1] - time[0]), axis=0, mode="nearest")
    around = 4 * np.column_stack([np.cos(time / 5), np.sin(time / 5), 0 * time])
    return aimed(time, (target + around) * (1, 1, 0) + (0, 0, 1.6), target)


@cache
def _pattern():
    rng = np.random.default_rng(3)
    blots = [
        cv2.resize(rng.normal(size=(n, n)), (1024, 1024), interpolation=cv2.INTER_CUBIC) for n in (24, 200)
    ]
    return (128 + 28 * sum(blots)).clip(30, 255).astype(np.uint8)


class Room(Footage):
    """`zoom(time)` multiplies the focal length, and `edit(image, time)` gives what is shown instead."""

    def __init__(self, camera, zoom=lambda time: 1, edit=lambda image, time: image):
        super().__init__(camera, Path("room"))
        self.zoom, self.edit, self.drawn = zoom, edit, 0
        self._pixels = np.float32((np.indices(camera.lens.size).T - camera.lens.center) / camera.lens.focal)

    @property
    def times(self):
        return self.camera.trajectory.time

    def frame(self, index):
        self.drawn += 1
        time = self.times[index]
        pose = np.float32(self.camera.T_world_cam(np.array([time]))[0])
        x, y = np.moveaxis(self._pixels / np.float32(self.zoom(time)), -1, 0)
        ways = [a * x + b * y + c + 1e-9 for a, b, c in pose[:3, :3]]
        walls = zip(ways, LOW - pose[:3, 3], HIGH - pose[:3, 3], strict=True)
        reach = np.minimum.reduce([np.maximum(low / way, high / way) for way, low, high in walls])
        x, y, z = (TEXELS_PER_M * (start + way * reach) for start, way in zip(pose[:3, 3], ways, strict=True))
        grey = cv2.remap(_pattern(), 400 + x + 0.7 * z, 400 + y + 0.6 * z, cv2.INTER_LINEAR)
        return cv2.cvtColor(self.edit(grey, time), cv2.COLOR_GRAY2RGB)
