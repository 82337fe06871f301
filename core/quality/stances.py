"""Where planted feet should be: still, flat and on the ground."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, cross, dot, norm, runs, unit
from ..body.skeleton import ANKLES, BALLS
from ..geometry.rotations import (
    continuous,
    matrix_from_quat_xyzw,
    matrix_from_rotvec,
    quat_xyzw_from_matrix,
    rotate,
    rotvec_from_matrix,
)
from .faults import Faults
from .figure import Figure
from .ground import way_out
from .signals import eased

# Corrections fade in and out over this long.
EASE_S = 0.2
# A foot that travels further in one stance, in leg lengths, cannot be held without tearing the pose.
MAX_TRAVEL = 0.55
# If it drifts slower than this it is given a step of this length and height. If not, it is skating,
# and is left to it.
DRIFT_M_S, STEP_S, STEP_LIFT_M = 0.3, 0.3, 0.03
# A foot that leans further from the ground is on an edge, or on its side, and is not laid flat.
MAX_LEVELLING_RAD = np.radians(25)


@dataclass(frozen=True)
class Feet:
    """A figure's two feet, placed freely."""

    figure: Figure
    shift: Floats  # [T, 2, 3] of each ankle from where the figure has it
    turn: Floats  # [T, 2, 3, 3] of each foot about its ankle, in the world
    toe_turn: Floats  # [T, 2, 3, 3] of the toes likewise

    @property
    def ankles(self) -> Floats:
        return self.figure.joints[:, ANKLES] + self.shift

    @property
    def balls(self) -> Floats:
        joints = self.figure.joints
        return self.ankles + rotate(self.turn, joints[:, BALLS] - joints[:, ANKLES])

    @property
    def sole_points(self) -> Floats:
        feet, toes = self.turn @ self.figure.turns[:, ANKLES], self.toe_turn @ self.figure.turns[:, BALLS]
        return self.figure.soles.posed(self.ankles, feet, self.balls, toes)

    @property
    def points(self) -> Floats:
        """[T, 2, K + 2, 3] all that must stay out of the ground."""
        return np.concatenate([self.sole_points, self.ankles[:, :, None], self.balls[:, :, None]], 2)


def holdable(faults: Faults, wanted: Bools) -> tuple[Bools, Bools, Floats]:
    """Of the wanted frames of stances [T, 2]: those that can be held, the contacts [T, 4] less the steps that
    this takes, and the height of each foot [T, 2] in those steps."""
    figure, held = faults.figure, wanted & (not faults.in_place)
    contacts, lift, step = faults.contacts.copy(), np.zeros(wanted.shape), figure.frames(STEP_S)
    for side in range(2):
        stances = runs(held[:, side]).tolist()
        while stances:
            start, stop = stances.pop()
            travel = norm(np.ptp(figure.joints[start:stop, BALLS[side], :2], axis=0))
            if travel < MAX_TRAVEL * figure.leg_length:
                continue
            if travel > DRIFT_M_S * (stop - start) * figure.step_s or stop - start < 4 * step:
                held[start:stop, side] = False
                continue
            middle = (start + stop) // 2 - step + side * step  # one foot after the other
            rows = slice(middle, middle + step)
            held[rows, side], contacts[rows, side::2] = False, False
            lift[rows, side] = STEP_LIFT_M * np.hanning(step + 2)[1:-1]
            stances += [[start, middle], [middle + step, stop]]
    return held, contacts, lift


def hold(faults: Faults, held: Bools) -> Feet:
    """Feet that are still and on the ground in the held frames [T, 2]. Only those frames are shifted."""
    turn = _flat_turns(faults, held)
    feet = Feet(faults.figure, np.zeros((len(held), 2, 3)), turn, turn)
    feet = replace(feet, shift=_still_shifts(feet, faults, held))
    return replace(feet, shift=feet.shift + _grounding_shifts(feet, faults, held))


def _flat_turns(faults: Faults, held: Bools) -> Floats:
    """[T, 2, 3, 3] what keeps a foot from turning while its heel and its ball are both planted."""
    figure, limits = faults.figure, faults.thresholds
    flat = faults.contacts[:, :2] & faults.contacts[:, 2:] & held
    rotvecs = np.zeros((len(figure), 2, 3))
    for side, ankle in enumerate(ANKLES):
        if not flat[:, side].any():
            continue
        spans, rows, turns = runs(flat[:, side]), flat[:, side], figure.turns[:, ankle]
        quats = continuous(quat_xyzw_from_matrix(turns))
        usual = matrix_from_quat_xyzw(np.array([np.median(quats[a:b], axis=0) for a, b in spans]))
        middles = spans.sum(1) // 2
        normal = faults.ground.probe(figure.joints[middles, BALLS[side]])[1]
        axis = cross(usual[:, :, 1], normal)
        lean = np.arctan2(norm(axis), dot(usual[:, :, 1], normal))
        # A lean that lifts no part of the sole by the threshold of floating is no fault.
        length = np.ptp(figure.soles.from_ankle[side, :, 2])
        lean *= (
            faults.grounded[middles, side] & (lean < MAX_LEVELLING_RAD) & (lean * length > limits.floating_m)
        )
        usual = matrix_from_rotvec(unit(axis) * lean[:, None]) @ usual
        targets = np.repeat(usual, spans[:, 1] - spans[:, 0], axis=0)
        rotvecs[rows, side] = rotvec_from_matrix(targets @ turns[rows].swapaxes(-1, -2))
        known = rows | (faults.stance[:, side] & ~held[:, side])
        rotvecs[:, side] = eased(rotvecs[:, side], known, figure.frames(EASE_S))
    return matrix_from_rotvec(rotvecs)


def _still_shifts(feet: Feet, faults: Faults, held: Bools) -> Floats:
    """[T, 2, 3] what cancels the moves of planted points, and leaves each stance where it mostly rested."""
    lasts = (faults.contacts[:-1] & faults.contacts[1:])[..., None]
    moves = np.where(lasts[:, 2:], np.diff(feet.balls, axis=0), np.diff(feet.ankles, axis=0) * lasts[:, :2])
    moves[..., 2] *= faults.grounded[1:]  # what the scene lacks, such as a rung, may let a heel sink
    drift = np.concatenate([np.zeros((1, 2, 3)), np.cumsum(moves, axis=0)])
    shift, still = np.zeros_like(drift), faults.sliding <= faults.thresholds.sliding_m_s
    for side in range(2):
        for start, stop in runs(held[:, side]):
            own, rests = drift[start:stop, side], still[start:stop, side]
            places = np.sort(own[rests] if rests.mean() > 0.25 else own, axis=0)
            shift[start:stop, side] = places[len(places) // 2] - own
    return shift


def _grounding_shifts(feet: Feet, faults: Faults, held: Bools) -> Floats:
    """[T, 2, 3] one move for each stance that puts it on the ground. Toes do not count, as they can bend."""
    limits, shift = faults.thresholds, np.zeros_like(feet.shift)
    flat, soles, balls = faults.contacts[:, :2] & faults.contacts[:, 2:], feet.sole_points, feet.balls
    for side in range(2):
        firm = feet.figure.soles.toe_share[side] < 0.5
        under_balls = balls[:, side] + np.array([0, 0, feet.figure.soles.from_ball[side, :, 1].min()])
        for start, stop in runs(held[:, side] & faults.grounded[:, side]):
            rows = start + np.flatnonzero(flat[start:stop, side])
            if len(rows):  # a flat foot is the same in every frame, and all of it lies on the ground
                points = soles[rows[len(rows) // 2], side]
            else:
                points = np.vstack([*soles[start:stop, side][:, firm], under_balls[start:stop]])
            move = np.zeros(3)
            for _ in range(3):  # out of a riser first, then onto the tread
                gap, direction = way_out(faults.ground, points + move)
                if -limits.penetration_m / 2 < gap < limits.floating_m / 2 or np.isinf(gap):
                    break
                move -= gap * direction
            shift[start:stop, side] = move
    return shift
