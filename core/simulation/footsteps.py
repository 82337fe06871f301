"""Footsteps along a route, and the feet that roll through them: heel down, flat, heel up, swing."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from ..arrays import Bools, Floats, cross, norm, unit
from ..body.skeleton import LEGS
from ..body.soles import rest_soles
from ..geometry.rotations import matrix_from_rotvec, rotate
from ..retarget.humanoid import leg_length
from .routes import Route, smoothstep

# One step of a leg of 0.815 m at an easy pace. Longer legs swing more slowly.
STEP_S, LEG_M = 0.54, 0.815
# Shares of a step: in the air, rolling down from the heel, and rolling up on to the ball.
SWING, HEEL_ROLL, BALL_ROLL = 0.83, 0.2, 0.6
# A foot lands under where the body will be this share of a step later.
LEAD = 0.53
# At a full stride: how far the heel has risen at toe-off, and the toes at heel strike.
PUSH_OFF_RAD, STRIKE_RAD = np.radians(54), np.radians(18)
TOE_OUT_RAD = np.radians(2)
CLEARANCE_M = 0.035


@dataclass(frozen=True)
class Footfalls:
    """Both feet at T times; the second axis is left, then right."""

    ankle: Floats  # [T, 2, 3] in the world
    foot_turn: Floats  # [T, 2, 3, 3] global rotation of the ankle joint
    toe_turn: Floats  # [T, 2, 3, 3] and of the ball joint
    flat: Bools  # [T, 2] the whole sole rests on the floor
    on_ball: Bools  # [T, 2] the ball and the toes do


def about(axis: int, angle: Floats) -> Floats:
    """Rotations [..., 3, 3] about the X, Y or Z axis."""
    return matrix_from_rotvec(np.asarray(angle, float)[..., None] * np.eye(3)[axis])


def upright(heading: Floats) -> Floats:
    """The rotations that stand the body frame up in the world, facing `heading` radians from +X."""
    return about(2, heading) @ np.array([[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]])


class Footsteps:
    """Plans every step of a route once; `at` then gives the feet at any times."""

    def __init__(self, route: Route, rest_points: Floats, rng: np.random.Generator) -> None:
        self.rest_points = rest_points
        leg = leg_length(rest_points)
        usual_s = STEP_S * min(leg / LEG_M, (leg / LEG_M) ** 0.5) * rng.uniform(0.95, 1.05)
        steps = [np.array([[-1.0, usual_s, 0], [-1.0, usual_s, 1]])]  # landing time, duration and side
        for start, end in route.walks:
            count = max(round((end - start) / usual_s), 2)
            duration = (end - start + 0.1) / count
            turn = np.diff(np.interp([start, start + 0.5], route.time, route.heading))[0]
            order = np.arange(count + 1)  # the foot on the inside of the turn goes first
            lands = start + (order + 0.85) * duration
            steps.append(np.column_stack([lands, np.full(count + 1, duration), (order + (turn < 0)) % 2]))
        lands, durations, sides = np.vstack(steps).T
        self.curves = [
            self._plan(route, lands[sides == side], durations[sides == side], side, rng) for side in (0, 1)
        ]

    def _plan(
        self, route: Route, lands: Floats, durations: Floats, side: int, rng: np.random.Generator
    ) -> tuple[Floats, ...]:
        """One foot's placements [S, 3] (x, y, heading), when it lifts and lands, and keys of its pitch."""
        sign, leg = 1 - 2 * side, leg_length(self.rest_points)
        x, y, heading = (
            np.interp(lands + LEAD * durations, route.time, v) for v in (*route.xy.T, route.heading)
        )
        pace = norm(np.diff([x, y], prepend=[x[:1], y[:1]]).T) / (1.5 * leg)
        pace = np.minimum(pace, np.append(pace[1:], 0) + 0.35).clip(0, 1.1)
        out = sign * leg * (0.125 - 0.055 * pace.clip(max=1) + rng.normal(0, 0.006, len(x)))
        back = leg * (0.03 + rng.normal(0, 0.012, len(x)))
        x, y = (
            x - out * np.sin(heading) - back * np.cos(heading),
            y + out * np.cos(heading) - back * np.sin(heading),
        )
        placements = np.column_stack([x, y, heading + sign * TOE_OUT_RAD])
        push = PUSH_OFF_RAD * (0.2 + 0.8 * np.minimum(pace, np.roll(pace, 1) + 0.4))
        lifts = lands - SWING * durations
        keys = [
            (lifts - BALL_ROLL * durations, 0 * push),
            (lifts - 0.45 * BALL_ROLL * durations, 0.27 * push),
            (lifts, push),
            (lifts + 0.14 * durations, 1.25 * push),
            (lands, -STRIKE_RAD * (0.1 + 0.9 * pace)),
            (lands + HEEL_ROLL * durations, 0 * push),
        ]
        knots, pitch = np.transpose(keys, (1, 2, 0))
        return placements, lifts, lands, knots, pitch

    def at(self, time: Floats) -> Footfalls:
        sides = [self._foot(time, side) for side in (0, 1)]
        return Footfalls(*(np.stack(pair, 1) for pair in zip(*sides, strict=True)))

    def _foot(self, time: Floats, side: int) -> tuple[Floats, Floats, Floats, Bools, Bools]:
        placements, lifts, lands, knots, pitches = self.curves[side]
        step = np.searchsorted(lifts, time, "right") - 1
        swing = ((time - lifts[step]) / (lands - lifts)[step]).clip(0, 1)
        before = placements[(step - 1).clip(min=0)]
        place = placements[step] + (before - placements[step]) * (1 - smoothstep(swing))[:, None]
        pitch = PchipInterpolator(knots.ravel(), pitches.ravel())(time.clip(max=knots[-1, -1]))
        pitch[abs(pitch) < 1e-12] = 0  # positive lifts the heel
        in_air = (swing > 0) & (swing < 1)
        toe_pitch = np.where(pitch > 0, pitch * smoothstep(3 * swing) * in_air, pitch)

        ankle, ball = self.rest_points[list(LEGS[side][2:])]
        heel, *_, tip = rest_soles(self.rest_points)[side]
        pivot = np.where(pitch[:, None] > 0, ball, heel) - ankle
        along = unit((ball - ankle) * (1, 0, 1))
        tilt, toe_tilt = matrix_from_rotvec(np.multiply.outer([pitch, toe_pitch], cross(np.eye(3)[1], along)))
        level = upright(place[:, 2])
        clearance = CLEARANCE_M * leg_length(self.rest_points) / LEG_M * 4 * swing * (1 - swing)
        height = ankle[1] - heel[1] + clearance + (tip - ball) @ along * np.sin(toe_pitch.clip(min=0))
        position = np.column_stack([place[:, :2], height]) + rotate(level, pivot - rotate(tilt, pivot))
        return (
            position,
            level @ tilt,
            level @ toe_tilt,
            ~in_air & (pitch == 0),
            ~in_air & (pitch >= 0),
        )
