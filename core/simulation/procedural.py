"""Motion from nothing but a seed: people who walk, turn, stand and gesture on a floor at z = 0.

Routes come first, then footsteps, then a trunk that rides on them, and the legs last, by inverse kinematics.
So the contacts are exact: a heel contact means that the whole sole is flat and still, and a ball contact
that the ball joint and the toes are.
"""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from ..arrays import Floats, dot, norm, unit
from ..body.kinematics import poses_from_turns, reach
from ..body.skeleton import BUILD_NAMES, JOINTS, LEGS, rest_from_build, sole_level
from ..geometry.rotations import rotate
from ..retarget.humanoid import leg_length
from ..take import Track
from .footsteps import Footfalls, Footsteps, about, upright
from .gestures import gesture, wander
from .routes import Route, Stage, plan_routes

# Spread of the logarithm of a person's size, and of each proportion on top of it.
SIZE_SPREAD, PROPORTION_SPREAD = 0.045, 0.025
# Hip to ankle over the leg's length: when standing at ease, and the most that a stride may ask.
AT_EASE, STRAIGHT = 0.994, 0.999
_MIRROR = np.outer([-1, 1, 1], [-1, 1, 1])


def random_rests(people: int, rng: np.random.Generator) -> Floats:
    """Rest points [people, 35, 3] of adults of varied build."""
    spread = np.where(np.array(BUILD_NAMES) == "size", SIZE_SPREAD, PROPORTION_SPREAD)
    return rest_from_build(rng.normal(size=(people, len(spread))).clip(-2, 2) * spread)


def perform(
    rests: Sequence[Floats] | Floats,
    time: Floats,
    rng: np.random.Generator,
    stage: Stage | None = None,
    onlookers: int = 0,
) -> tuple[Track, ...]:
    """A track with exact contacts for each skeleton [35, 3], at increasing times [T] from zero or later.

    The last `onlookers` of them keep to the rim of the stage and watch the others: they carry the cameras.
    """
    stage = stage or Stage()
    routes = plan_routes(len(rests), float(np.ceil(time[-1])), rng, stage, onlookers)
    tracks = []
    for person, (route, own) in enumerate(zip(routes, rng.spawn(len(routes)), strict=True)):
        others = [other.xy for other in routes if other is not route]
        room = np.full(len(route.time), np.inf)
        for xy in others:
            room = np.minimum(room, norm(xy - route.xy))
        for *xy, radius in stage.obstacles:
            room = np.minimum(room, 2 * (norm(xy - route.xy) - radius))
        company = [other.xy for other in routes[: len(routes) - onlookers] if other is not route]
        focus = np.mean(company, 0) if company else np.array(stage.center)
        is_onlooker = person >= len(routes) - onlookers
        tracks.append(_animate(person, rests[person], route, room * (not is_onlooker), focus, time, own))
    return tuple(tracks)


def _animate(
    person: int,
    rest: Floats,
    route: Route,
    room: Floats,
    focus: Floats,
    time: Floats,
    rng: np.random.Generator,
) -> Track:
    steps = Footsteps(route, rest, rng)
    # The trunk is shaped on a clock of its own, so that it moves the same at any sample rate.
    clock = np.arange(0, time[-1] + 1.5, 1 / 30)
    arms, crouch = gesture(route, room, clock, rng)
    pelvis, angles = _trunk(rest, route, steps.at(clock), arms, crouch, focus, clock, rng)
    pelvis, angles, arms = (CubicSpline(clock, values)(time) for values in (pelvis, angles, arms))

    turns = np.empty((len(time), JOINTS, 3, 3))
    hips, chest, head = angles.swapaxes(0, 1)
    for joint, share in {0: 0.0, 3: 0.35, 6: 0.7, 9: 1.0}.items():
        turns[:, joint] = _orient(hips + (chest - hips) * share)
    turns[:, 12], turns[:, 15] = _orient((chest + head) / 2), _orient(head)
    _pose_arms(turns, arms)
    feet = steps.at(time)
    pelvis[:, 2] = np.minimum(pelvis[:, 2], _highest_pelvis(rest, pelvis, turns[:, 0], feet, STRAIGHT))
    _pose_legs(turns, rest, pelvis, feet)
    contacts = np.hstack([feet.flat, feet.on_ball]).astype(float)
    return Track(person, rest, time, poses_from_turns(turns), pelvis, contacts)


def _orient(angles: Floats) -> Floats:
    """Global rotations from [T, 3]: heading, lean forward, and lean to the right."""
    return upright(angles[:, 0]) @ about(0, angles[:, 1]) @ about(2, angles[:, 2])


def _trunk(
    rest: Floats,
    route: Route,
    feet: Footfalls,
    arms: Floats,
    crouch: Floats,
    focus: Floats,
    clock: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The pelvis [T, 3] and the angles [T, 3, 3] of hips, chest and head. Adds the swing to `arms`."""
    leg = leg_length(rest)
    path = CubicSpline(route.time, np.column_stack([route.xy, route.heading]))
    xy, heading = path(clock)[:, :2], path(clock)[:, 2]
    speed = _soften(norm(path(clock, 1)[:, :2]), 6)
    left, _, forward = np.moveaxis(upright(heading)[:, :2], 2, 0)
    # Positive while the left foot is ahead, and while it carries the weight.
    stride = _soften(dot(feet.ankle[:, 0, :2] - feet.ankle[:, 1, :2], forward) / leg, 2)
    load = _soften(feet.on_ball[:, 0] * 1.0 - feet.on_ball[:, 1], 4)
    idle = wander(rng, clock, 1.7, route.time[-1], 6) * np.exp(-3 * speed)[:, None]
    glance = wander(rng, clock, 0.9, route.time[-1], 3)

    sway = 0.028 * load + 0.018 * idle[:, 0]
    xy = xy + leg * (left * sway[:, None] + forward * (0.006 * idle[:, 1] - 0.17 * crouch)[:, None])
    ahead = path(clock + 0.3)[:, 2]  # the head leads a turn, and the chest follows it
    towards = CubicSpline(route.time, focus - route.xy)(clock)
    aside = np.arctan2(dot(towards, left), dot(towards, forward))
    look = _soften(np.sin(aside) * (0.45 + 0.35 * np.cos(aside)), 8) + 0.1 * glance[:, 0]
    hips = [heading - 0.11 * stride, 0.03 * speed + 0.55 * crouch, 1.5 * sway]
    chest = [
        heading + 0.3 * (ahead - heading) + 0.07 * stride + 0.2 * look + 0.04 * idle[:, 2],
        0.045 * speed + 0.8 * crouch + 0.02 * idle[:, 3],
        -0.5 * sway + 0.012 * idle[:, 4],
    ]
    head = [ahead + look, 0.07 + 0.05 * speed + 0.35 * crouch + 0.05 * glance[:, 1], 0.025 * glance[:, 2]]
    angles = np.moveaxis(np.array([hips, chest, head]), 2, 0)

    swing = stride[:, None] * (-1, 1) * rng.uniform(0.32, 0.5)
    arms[..., 0] += swing - 0.05 * speed[:, None]
    arms[..., 3] += 0.7 * np.roll(swing, 2, 0) * (clock > 0.1)[:, None] + 0.16 * speed[:, None]

    standing = -sole_level(rest) - leg * (1 - AT_EASE + 0.42 * crouch)
    highest = _highest_pelvis(rest, xy, _orient(angles[:, 0]), feet, AT_EASE)
    height = _soften(minimum_filter1d(np.minimum(standing, highest), 3), 1.8)
    return np.column_stack([xy, height]), angles


def _soften(values: Floats, frames: float) -> Floats:
    return gaussian_filter1d(values, frames, axis=0, mode="nearest")


def _highest_pelvis(rest: Floats, pelvis: Floats, turn: Floats, feet: Footfalls, stretch: float) -> Floats:
    """The greatest height [T] from which both legs reach their ankles."""
    hip, knee, ankle, _ = rest[np.transpose(LEGS)]
    hips, legs = rotate(turn[:, None], hip), norm(knee - hip) + norm(ankle - knee)
    across = norm(pelvis[:, None, :2] + hips[..., :2] - feet.ankle[..., :2])
    down = ((stretch * legs) ** 2 - across**2).clip(min=0) ** 0.5
    return (feet.ankle[..., 2] + down - hips[..., 2]).min(1)


def _pose_arms(turns: Floats, arms: Floats) -> None:
    for side, mirror in enumerate((1, _MIRROR)):
        forward, sideways, inward, elbow, palm = arms[:, side].T
        upper = about(0, -forward) @ about(2, sideways - np.pi / 2) @ about(0, inward)
        lower = upper @ about(1, -elbow) @ about(0, palm / 2)
        hand = lower @ about(0, palm / 2)
        collar = about(2, 0.2 * upper[:, 1, 0] + 0.05) @ about(1, -0.15 * upper[:, 2, 0] - 0.1)
        for joint, turn in {13: collar, 16: upper, 18: lower, 20: hand, 22: hand}.items():
            turns[:, joint + side] = turns[:, 9] @ (turn * mirror)


def _pose_legs(turns: Floats, rest: Floats, pelvis: Floats, feet: Footfalls) -> None:
    for side, (hip, knee, ankle, ball) in enumerate(LEGS):
        # The knee points between where the hips and the foot do.
        hinge = unit(turns[:, 0, :, 0] + 2 * feet.foot_turn[:, side, :, 0]) * (1, 1, 0)
        hanging = upright(np.arctan2(-hinge[:, 0], hinge[:, 1]))
        thigh, shin = hanging @ about(0, np.array(-0.3)), hanging @ about(0, np.array(0.3))
        goal = feet.ankle[:, side] - pelvis - rotate(turns[:, 0], rest[hip])
        bones = rotate(thigh, rest[knee] - rest[hip]), rotate(shin, rest[ankle] - rest[knee])
        upper, lower = reach(*bones, goal, hanging[:, :, 0])
        turns[:, hip], turns[:, knee] = upper @ thigh, lower @ shin
        turns[:, ankle], turns[:, ball] = feet.foot_turn[:, side], feet.toe_turn[:, side]
