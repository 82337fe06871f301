"""Judging when heels and balls are planted, for motion that does not say.

Speed alone would never find a foot that slides fast, and height alone would take a low swing for a stance. So
a point is planted when it is low and keeps pace with whichever point carries the body.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, norm, runs
from ..take import Track
from .figure import ANKLES, HIPS, Figure
from .ground import Ground, Plane
from .settings import Thresholds
from .signals import blurred, grown, lasting

# A heel or a ball this near the ground may be on it: about the error of a tracked foot.
LOW_M = 0.03
# It is planted if it moves slower than this, compared with the point that carries the body.
STILL_M_S = 0.25
# With no ground under it to vouch for it, as on stairs that the scene lacks, it must be this still.
RAISED_STILL_M_S = 0.12
# A point that rises or falls faster than this carries nobody.
RISING_M_S = 0.3
# The shortest stance, a sprinter's.
SHORTEST_S = 0.09
# Between two stances, a foot that rises less than this and goes no further than this was dragged.
DRAG_LIFT_M, DRAG_LENGTH_M = 0.004, 0.35
# A frame in which a point moves this many times faster than in the rest of its stance is its landing or lift.
EDGE_RATIO = 2.5


def estimate_contacts(track: Track, floor_height: float) -> Floats:
    """[T, 4] zeros and ones, as skeleton.CONTACT_NAMES, whatever contacts the track has."""
    figure = replace(Figure.of_track(track), contacts=None)
    return planted(figure, Plane.level(floor_height)).astype(float)


def planted(figure: Figure, ground: Ground) -> Bools:
    """[T, 4] the figure's own contacts, or else those that its motion suggests."""
    if figure.contacts is not None:
        return figure.contacts > 0.5
    return np.concatenate([_judge(figure[rows], ground) for rows in figure.spans()])


def standing(figure: Figure) -> Bools:
    """[T, 2] whether each hip is well above its ankle, as it is not for someone who sits or lies."""
    return (figure.joints[:, HIPS, 2] - figure.joints[:, ANKLES, 2]) > 0.75 * figure.leg_length


def _judge(figure: Figure, ground: Ground) -> Bools:
    if len(figure) < 3:
        return np.zeros((len(figure), 4), bool)
    heights = _heights(figure, ground)
    points = figure.contact_points
    # The slower of the steps into and out of a frame, so that the first and last frames of a stance count.
    steps = np.diff(points, axis=0) / np.diff(figure.time)[:, None, None]
    if (radius := round(0.02 / figure.step_s)) > 1:
        steps = blurred(steps, radius)
    before, after = np.concatenate([steps[:1], steps]), np.concatenate([steps, steps[-1:]])
    velocity = np.where((norm(before) < norm(after))[..., None], before, after)
    speed = norm(velocity)

    upright = np.tile(standing(figure), 2) & (figure.turns[:, ANKLES * 2, 2, 1] > 0.3)
    lowest = heights.min(1, keepdims=True)
    level = np.where(upright & (lowest < Thresholds.support_m), lowest.clip(min=0), 0)  # a body may hover
    low = (heights < level + LOW_M) & (abs(velocity[..., 2]) < RISING_M_S)
    carrier = velocity[np.arange(len(figure)), np.where(low, speed, np.inf).argmin(1), None]
    in_pace = norm(velocity - carrier * ((level < 0.01) & upright)[..., None]) < STILL_M_S
    contacts = low & (in_pace | (speed < STILL_M_S))
    raised = upright & (points[..., 2] <= points[..., 2].min(1, keepdims=True) + 0.1)
    raised &= (heights <= lowest + LOW_M) & (lowest >= Thresholds.support_m)
    for column in range(4):
        touching = contacts[:, column] | grown(raised[:, column], speed[:, column] < RAISED_STILL_M_S)
        touching = _without_edges(touching, norm(steps[:, column, :2]))
        touching = lasting(touching, max(2, figure.frames(SHORTEST_S)))
        contacts[:, column] = _with_drags(touching, points[:, column])
    return contacts


def _heights(figure: Figure, ground: Ground) -> Floats:
    """[T, 4] the clearance of the back and of the front of each sole."""
    clearance = ground.probe(figure.sole_points)[0]
    at_back = figure.soles.from_ankle[..., 2] < -figure.soles.from_ball[..., 2]
    return np.concatenate([np.where(part, clearance, np.inf).min(2) for part in (at_back, ~at_back)], 1)


def _without_edges(touching: Bools, speed: Floats) -> Bools:
    """Shorten each stance to where the point has come to rest; `speed` [T - 1] is between frames."""
    kept = np.zeros_like(touching)
    for start, stop in runs(touching):
        if stop - start > 1:
            own = speed[start : stop - 1]
            usual = np.sort(own)[(len(own) - 1) // 2]
            calm = np.flatnonzero(own <= max(EDGE_RATIO * usual, Thresholds.sliding_m_s / 2))
            kept[start + calm[0] : start + calm[-1] + 2] = True
    return kept


def _with_drags(touching: Bools, path: Floats) -> Bools:
    """Join stances between which the point never left the ground."""
    joined = touching.copy()
    for start, stop in runs(~touching):
        if start > 0 and stop < len(touching):
            way = path[start - 1 : stop + 1]
            lift = way[:, 2].max() - way[[0, -1], 2].max()
            joined[start:stop] = lift < DRAG_LIFT_M and norm(way - way[0]).max() < DRAG_LENGTH_M
    return joined
