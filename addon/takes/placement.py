"""Where a take sits in a scene. Blender keeps positions and frames as 32-bit floats, so a take whose clock
or world starts far from zero is moved near it, and moved back when it is read."""

from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ...core.arrays import Floats


@dataclass(frozen=True)
class Placement:
    start_s: float  # the capture's clock at frame 1
    fps: float  # the scene's rate when the take was built
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)  # the capture's point at the scene's origin
    units_per_m: float = 1.0

    def frame(self, time: Any) -> Any:
        """Frames, with their fractions, of a time or an array of times on the capture's clock."""
        return 1 + (time - self.start_s) * self.fps

    def time(self, frame: Any) -> Any:
        return self.start_s + (frame - 1) / self.fps

    def to_scene(self, points_world: Floats) -> Floats:
        """The capture's points [..., 3] in Blender's world."""
        return (np.asarray(points_world, float) - self.origin) * self.units_per_m

    def to_world(self, points_scene: Floats) -> Floats:
        return np.asarray(points_scene, float) / self.units_per_m + self.origin


def frame_rate(scene: bpy.types.Scene) -> float:
    return scene.render.fps / scene.render.fps_base


def set_frame_rate(scene: bpy.types.Scene, fps: float) -> None:
    scene.render.fps = max(round(fps), 1)
    scene.render.fps_base = scene.render.fps / fps


def units_per_metre(scene: bpy.types.Scene) -> float:
    units = scene.unit_settings
    return 1.0 if units.system == "NONE" else 1 / units.scale_length
