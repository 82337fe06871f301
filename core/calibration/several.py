"""Several cameras that were each solved alone, joined and then adjusted together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..capture import Camera, View
from ..geometry.lens import Lens
from ..tracking.network.contract import RATE_HZ
from .bodies import Body, fit_bodies, seen_by_all
from .bundle.adjust import ANY_TILT, Adjustment, Freedom, adjust
from .lines import RoomFit
from .pairing import Joined, Signal, join_cameras
from .worlds import moved_views, retimed

# How far a camera may be from where pairing put it, and a phone's clock and lens from what is usual.
UNPOSED = Freedom(turn=0.5, position_m=5.0)
CLOCK_SIGMA_S, DRIFT_SIGMA, PATH_SCALE_SIGMA = 0.1, 3e-4, 0.15
DISTORTION_SIGMA, CENTER_SIGMA = 0.04, 0.008  # the second is a share of the long side
AIM_SIGMA = np.radians(0.4)  # how well the people tie one camera's turn to the others'
WINDOWS = 12


@dataclass(frozen=True)
class Solved:
    """Cameras in a world whose floor is about z = 0, at the scale of the bodies."""

    views: tuple[View, ...]
    bodies: Sequence[Body]
    adjustment: Adjustment


def join_views(views: Sequence[View], may_shift: bool) -> tuple[dict[int, Joined], list[View], list[Body]]:
    """Of views that are each in a level world of their own, those that share a performance, in one world and
    on the clock of the first of them; and each one's own bodies, with what the others saw of those."""
    bodies = [fit_bodies([view]) for view in views]
    start_s = min(view.detections.time[0] for view in views)
    joined = dict(
        sorted(join_cameras([[Signal.of(b, start_s) for b in own] for own in bodies], may_shift).items())
    )
    placed, everyone = list[View](), list[Body]()
    for index, own in joined.items():
        seconds = (own.link.lag - joined[min(joined)].link.lag) / RATE_HZ
        placed += moved_views([retimed(views[index], seconds, with_path=True)], own.link.T)
        everyone += [body.moved(own.link.T, seconds=seconds) for body in bodies[index]]
    return joined, placed, [seen_by_all(body, placed) for body in everyone]


def freedom_of(view: View, lens: Lens, focal_sigma: float, is_posed: bool, keeps_clock: bool) -> Freedom:
    """`lens` is the expected one. A `focal_sigma` of zero holds all of it."""
    camera = view.camera
    free = replace(Freedom() if is_posed else UNPOSED, expected=lens)
    if camera.trajectory and not is_posed:
        free = replace(free, path_scale=PATH_SCALE_SIGMA)
    if focal_sigma:
        center_px = CENTER_SIGMA * max(camera.lens.size)
        free = replace(free, focal=focal_sigma, distortion=DISTORTION_SIGMA, center_px=center_px)
    return free if keeps_clock else replace(free, clock_s=CLOCK_SIGMA_S, drift=DRIFT_SIGMA)


def tilt_of_rooms(rooms: Sequence[tuple[Camera, RoomFit]]) -> tuple[Floats, Floats]:
    """The slope of the vertical from Z that the cameras' pictures agree on, and its standard deviations."""
    information, total = np.diag(ANY_TILT[1] ** -2), np.zeros(2)
    for camera, room in rooms:
        turn = camera.T_rig_cam[:3, :3]
        up, axes = turn @ room.tilt.up_cam, (turn @ room.tilt.T_world_cam[:3, :3].T)[:2, :2]
        own = axes / np.hypot([room.tilt.roll_sigma, room.tilt.pitch_sigma], AIM_SIGMA) ** 2 @ axes.T
        information, total = information + own, total + own @ up[:2] / up[2]
    return np.linalg.solve(information, total), np.sqrt(np.linalg.inv(information).diagonal())


def adjust_roughly(views: Sequence[View], bodies: Sequence[Body], freedoms: Sequence[Freedom]) -> Solved:
    """To the bodies that each camera saw alone, with the fine terms of the lenses and clocks held."""
    coarse = [replace(free, distortion=0.0, center_px=0.0, drift=0.0) for free in freedoms]
    adjustment = adjust(views, bodies, coarse, max_poses=100, max_steps=10, copies=len(views))
    return Solved(moved_views(adjustment.views, adjustment.floor.T_level_world), bodies, adjustment)


def adjust_finely(
    views: Sequence[View], freedoms: Sequence[Freedom], tilt: tuple[Floats, Floats] = ANY_TILT
) -> Solved | None:
    """To bodies that are fitted anew, to all the cameras at once. None if there are none."""
    if not (bodies := [seen_by_all(body, views) for body in fit_bodies(views, WINDOWS)]):
        return None
    poses = int(np.clip(600 / len(views), 80, 200))
    adjustment = adjust(views, bodies, freedoms, tilt, poses, max_steps=6)
    return Solved(moved_views(adjustment.views, adjustment.floor.T_level_world), bodies, adjustment)
