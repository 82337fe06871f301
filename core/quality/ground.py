"""What people stand on. Blender's side adds a ground made of any mesh."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..arrays import Floats


class Ground(Protocol):
    def probe(self, points: Floats) -> tuple[Floats, Floats]:
        """How far each point [..., 3] is above the ground (negative inside it), and the unit normal there."""


@dataclass(frozen=True)
class Plane:
    """A floor without edges, level or tilted."""

    origin: Floats  # [3]
    normal: Floats  # [3] of length one, pointing up

    @classmethod
    def level(cls, height: float) -> "Plane":
        return cls(np.array([0.0, 0.0, height]), np.array([0.0, 0.0, 1.0]))

    def probe(self, points: Floats) -> tuple[Floats, Floats]:
        return points @ self.normal - self.origin @ self.normal, np.broadcast_to(self.normal, points.shape)


def way_out(ground: Ground, points: Floats) -> tuple[Floats, Floats]:
    """For groups of points [..., K, 3]: the clearance of the lowest, and the move [..., 3] that raises it by
    one metre. That is straight up, so that planted feet stay put on a slope, unless it is in a wall."""
    clearance, normals = ground.probe(points)
    lowest = clearance.argmin(-1)[..., None]
    normal = np.take_along_axis(normals, lowest[..., None], -2)[..., 0, :]
    upward = normal[..., 2:]
    return clearance.min(-1), np.where(upward > 0.5, np.array([0, 0, 1]) / upward.clip(0.5), normal)


def push_out(ground: Ground, points: Floats) -> Floats:
    """The move [..., 3] that takes the deepest of each group of points [..., K, 3] out of the ground."""
    clearance, direction = way_out(ground, points)
    return direction * (-clearance).clip(min=0)[..., None]
