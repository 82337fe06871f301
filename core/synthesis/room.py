"""A random room around a take: a tiled floor, panelled walls, boxes that get in the way, and a light."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, unit
from ..simulation.footsteps import about
from ..simulation.rigs import poses_of
from ..take import Take
from .looks import random_color

MARGIN_M, WALL_M = (1.5, 4.0), (2.8, 4.0)
MAX_TILES = 24  # along a side
SHADES = 4  # of each surface's colour
_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


@dataclass(frozen=True)
class Room:
    quads: Floats  # [F, 4, 3]
    shades: Ints  # [F] rows of `colors`
    colors: Floats  # [M, 3] linear RGB
    to_sun: Floats  # [3]
    sun_strength: float
    sky: Floats  # [3] linear RGB. The room has no ceiling


def random_room(take: Take, occluders: Floats, rng: np.random.Generator) -> Room:
    """`occluders` [N, 3] are discs of floor, each of which gets a crate or a pillar."""
    cameras = poses_of(tuple(view.camera for view in take.views))[..., :2, 3].reshape(-1, 2)
    used = np.vstack([cameras, occluders[:, :2], *(track.pelvis[:, :2] for track in take.tracks)])
    low, high = used.min(0) - rng.uniform(*MARGIN_M, 2), used.max(0) + rng.uniform(*MARGIN_M, 2)
    corners = np.pad(low + _SQUARE * (high - low), ((0, 0), (0, 1)))
    floor = _tiles(corners[0], corners[1] - corners[0], corners[3] - corners[0], rng.uniform(0.5, 1.2))
    surfaces = [floor, *_walls(corners, rng.uniform(*WALL_M), rng.uniform(1.0, 2.0))]
    for x, y, radius in occluders:
        base = np.pad((_SQUARE - 0.5) * radius * 2**0.5, ((0, 0), (0, 1)))
        base = base @ about(2, np.array(rng.uniform(0, np.pi))) + (x, y, 0)
        height = rng.uniform(1.8, 2.8) if radius < 0.27 else rng.uniform(0.45, 1.1)
        surfaces.append(np.vstack([*_walls(base[::-1], height, 9), [base + np.array([0, 0, height])]]))
    shades = [SHADES * index + rng.integers(SHADES, size=len(quads)) for index, quads in enumerate(surfaces)]
    colors = [
        random_color(rng, (0.02, 0.2), (0.55, 0.85)) * rng.uniform(0.8, 1.15, (SHADES, 1)) for _ in surfaces
    ]
    to_sun = unit(np.append(rng.uniform(-0.6, 0.6, 2), 1))
    sky = random_color(rng, (0, 0.12), (0.8, 0.95))
    return Room(
        np.vstack(surfaces), np.concatenate(shades), np.vstack(colors), to_sun, rng.uniform(1.0, 2.5), sky
    )


def _walls(corners: Floats, height: float, tile_m: float) -> list[Floats]:
    """Walls that face the inside of an anticlockwise outline [4, 3]."""
    up = np.array([0, 0, height])
    return [_tiles(corners[i], corners[i - 1] - corners[i], up, tile_m) for i in range(4)]


def _tiles(corner: Floats, across: Floats, along: Floats, tile_m: float) -> Floats:
    """[F, 4, 3] a parallelogram, cut into tiles of about `tile_m`."""
    sides = np.stack([across, along])
    counts = np.ceil(np.linalg.norm(sides, axis=1) / tile_m).clip(1, MAX_TILES).astype(int)
    cells = np.indices(counts).reshape(2, -1).T
    return corner + (cells[:, None] + _SQUARE) / counts @ sides
