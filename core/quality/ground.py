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
