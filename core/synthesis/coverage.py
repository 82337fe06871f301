"""Where on the floor a rig can see people."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt

from ..arrays import Floats, norm
from ..capture import Camera
from ..errors import InputError
from ..geometry.rotations import invert, transform
from ..simulation.rigs import poses_of
from ..simulation.routes import Stage

# A standing person's shins, hips and face.
HEIGHTS_M = (0.3, 0.95, 1.6)
# Detectors lose a person who is smaller than this, and one who is nearer than this fills the image.
MIN_PERSON_PX, NEAREST_M = 40, 0.5
CELLS, MAX_REACH_M = 96, 10.0
# People are put where the rig sees them at least this well, against its best spot.
STAGE_SHARE, STAGE_RADIUS_M = 0.7, (1.0, 2.5)
STAND_RADIUS_M, HEADROOM_M = 0.3, 2.3


@dataclass(frozen=True)
class Coverage:
    xy: Floats  # [N, N, 2] the centres of square cells
    cameras: (
        Floats  # [N, N] how many see a person there; seeing part of them, or part of the time, counts in part
    )

    @property
    def cell_m(self) -> float:
        return float(norm(self.xy[0, 1] - self.xy[0, 0]))


def floor_coverage(cameras: tuple[Camera, ...]) -> Coverage:
    """Over a floor at z = 0. Nothing is taken to stand in the way."""
    poses = poses_of(cameras, 12)
    spots = poses[..., :2, 3].reshape(-1, 2)
    steps = np.linspace(-1, 1, CELLS) * (np.ptp(spots, axis=0).max() / 2 + MAX_REACH_M)
    xy = np.stack(np.meshgrid(steps, steps), -1) + (spots.min(0) + spots.max(0)) / 2
    points = np.stack([np.dstack([xy, np.full((CELLS, CELLS), height)]) for height in HEIGHTS_M])
    count = np.zeros((CELLS, CELLS))
    for camera, own in zip(cameras, poses, strict=True):
        reach = min(HEIGHTS_M[-1] * camera.lens.focal[0] / MIN_PERSON_PX, MAX_REACH_M)
        for T_cam_world in invert(own):
            seen = transform(T_cam_world, points)
            in_range = (norm(seen) > NEAREST_M) & (norm(seen) < reach)
            count += (camera.lens.contains(camera.lens.project(seen)) & in_range).mean(0) / len(own)
    return Coverage(xy, count)


def stage_in_view(cameras: tuple[Camera, ...], rig_name: str) -> Stage:
    """The nearest roomy patch that the rig sees well. Low cameras, and their paths, are its obstacles."""
    coverage = floor_coverage(cameras)
    if not coverage.cameras.any():
        remedy = "Aim the cameras at the floor within 10 m, or give its height with --floor"
        raise InputError(rig_name, "would see nobody who stood on the floor", remedy)
    is_good = np.pad(coverage.cameras >= STAGE_SHARE * coverage.cameras.max(), 1)
    room = (distance_transform_edt(is_good)[1:-1, 1:-1] * coverage.cell_m).clip(max=STAGE_RADIUS_M[1])
    spots = poses_of(cameras, 300)[..., :3, 3].reshape(-1, 3)
    roomiest = coverage.xy[room > 0.9 * room.max()]
    x, y = roomiest[norm(roomiest - spots[:, :2].mean(0)).argmin()]
    low = obstacles_at(spots[spots[:, 2] < HEADROOM_M, :2], STAND_RADIUS_M)
    return Stage((float(x), float(y)), max(float(room.max()), STAGE_RADIUS_M[0]), low)


def obstacles_at(points: Floats, radius: float) -> Floats:
    """Discs [M, 3] that cover the points [N, 2], one for each cell of a grid that holds any."""
    cells = np.unique((points / radius).round(), axis=0) * radius
    return np.column_stack([cells, np.full(len(cells), radius)])
