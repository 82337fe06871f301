"""Judging when heels and balls are planted, for motion that does not say.

Speed alone would never find a foot that slides fast, and height alone would take a low swing for a stance. So
a point is planted when it is low and keeps pace with whichever point carries the body.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, norm, runs
from ..body.skeleton import ANKLES, HIPS
from ..take import Track
from .figure import Figure
from .ground import Ground, Plane
from .settings import Thresholds
from .signals import blurred, grown, lasting

# A heel or a ball this near the ground may be on it: about the error of a tracked foot.
LOW_M = 0.03
# It is planted if it moves slower than this, compared with the point that carries the body.
STILL_M_S = 0.25
# Past a walk, errors grow with the body's speed: so does the allowance, by this share of the excess.
WALKING_M_S, RUNNING_SHARE = 1.5, 0.3
# Slower than this is as still as can be told.
AT_REST_M_S = 0.002
# With no ground under it to vouch for it, as on stairs that the scene lacks, it must be this still.
RAISED_STILL_M_S = 0.12
# A point that rises or falls faster than this carries nobody.
RISING_M_S = 0.3
# One whose speed changes faster than this is swinging, not sliding.
SLIDE_M_S2 = 6.0
# The shortest stance, a sprinter's.
SHORTEST_S = 0.105
# A foot that pauses above the other for less than this is at the top of a small step.
HOVER_S = 0.25
# Between two stances, a foot that rises less than this and goes no further than this was dragged.
DRAG_LIFT_M, DRAG_LENGTH_M = 0.004, 0.35
# A point that moves this many times faster than in its stance's stillest quarter is landing or lifting.
EDGE_RATIO = 4
# So is one that is this much higher than in most of its stance.
EDGE_LIFT_M = 0.008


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
    contacts = np.zeros((len(figure), 4), bool)
    if len(figure) < 3:
        return contacts
    points, heights = figure.contact_points, _heights(figure, ground)
    steps = np.diff(points, axis=0) / np.diff(figure.time)[:, None, None]
    if (radius := round(0.02 / figure.step_s)) > 1:  # at high rates single steps are mostly noise
        steps = blurred(steps, radius)
    touching = _touching(figure, heights, steps)

    # A level slide of the whole foot is no landing or lift, and neither is the whole body's rise or fall.
    level_speed, lowest = norm(steps[..., :2]), heights.min(1, keepdims=True)
    at_rest = touching[1:] & touching[:-1] & (level_speed < AT_REST_M_S)
    rising = steps[..., 2] - _carrier(steps, level_speed, at_rest)[..., 2]
    rolling = np.pad(norm(steps[:, :2] - steps[:, 2:]), ((0, 0), (0, 2)))
    unrest = np.minimum(np.hypot(level_speed, rising), rolling + EDGE_RATIO * abs(rising))
    lifts = heights - np.where(lowest < Thresholds.support_m, lowest, 0)
    for column in range(4):
        down = _without_edges(touching[:, column], unrest[:, column], lifts[:, column])
        down = lasting(down, max(2, figure.frames(SHORTEST_S)))
        down = grown(lifts[:, column] < Thresholds.floating_m, down) | lasting(down, figure.frames(HOVER_S))
        contacts[:, column] = _with_drags(down, points[:, column])
    return contacts


def _touching(figure: Figure, heights: Floats, steps: Floats) -> Bools:
    """[T, 4] the points that are low and in pace, or that stand still on something unseen."""
    # The slower of the steps into and out of a frame, so that the first and last frames of a stance count.
    before, after = np.concatenate([steps[:1], steps]), np.concatenate([steps, steps[-1:]])
    velocity = np.where((norm(before) < norm(after))[..., None], before, after)
    speed, lowest = norm(velocity), heights.min(1, keepdims=True)
    upright = np.tile(standing(figure), 2) & (figure.turns[:, ANKLES * 2, 2, 1] > 0.3)
    level = np.where(upright & (lowest < Thresholds.support_m), lowest.clip(min=0), 0)  # a body may hover
    travel = norm(np.gradient(figure.joints[:, :1, :2], figure.time, axis=0))
    haste = RUNNING_SHARE * (travel - WALKING_M_S).clip(min=0)
    low = (heights < level + LOW_M) & (abs(velocity[..., 2]) < RISING_M_S + haste)
    steady = norm(after - before) < SLIDE_M_S2 * figure.step_s
    pace = _carrier(velocity, speed, low) * (steady & upright & (level < Thresholds.floating_m))[..., None]
    touching = low & (np.minimum(norm(velocity - pace), speed) < STILL_M_S + haste)
    raised = upright & (heights <= lowest + LOW_M) & (lowest >= Thresholds.support_m)
    return touching | np.column_stack([grown(raised[:, k], speed[:, k] < RAISED_STILL_M_S) for k in range(4)])


def _carrier(velocity: Floats, speed: Floats, candidates: Bools) -> Floats:
    """[T, 1, 3] the velocity of the slowest of the candidates [T, 4]; zero if there is none."""
    slowest = np.where(candidates, speed, np.inf).argmin(1)
    return (velocity * candidates[..., None])[np.arange(len(speed)), slowest, None]


def _heights(figure: Figure, ground: Ground) -> Floats:
    """[T, 4] the clearance of the back and of the front of each sole."""
    clearance = ground.probe(figure.sole_points)[0]
    at_back = figure.soles.from_ankle[..., 2] < -figure.soles.from_ball[..., 2]
    return np.concatenate([np.where(part, clearance, np.inf).min(2) for part in (at_back, ~at_back)], 1)


def _without_edges(touching: Bools, unrest: Floats, height: Floats) -> Bools:
    """Shorten each stance to where the point is at rest. `unrest` [T - 1] is between frames."""
    kept = np.zeros_like(touching)
    for start, stop in runs(lasting(touching, 2)):
        slow = np.sort(unrest[start : stop - 1])[(stop - start - 2) // 4]
        if start == 0 or stop == len(touching):  # cut short, it may be all landing or lift
            slow = min(slow, np.median(unrest[touching[1:] & touching[:-1]]))
        at_rest = unrest[start : stop - 1] <= max(EDGE_RATIO * slow, AT_REST_M_S)
        down = height[start:stop] <= np.sort(height[start:stop])[(stop - start) // 2] + EDGE_LIFT_M
        if len(rests := np.flatnonzero(at_rest & down[1:] & down[:-1])):
            kept[start + rests[0] : start + rests[-1] + 2] = True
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
