"""Posing a figure so that its feet reach given places and the rest of it stays out of the ground."""

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, cross, norm, unit
from ..body.kinematics import reach
from ..body.skeleton import ANKLES, BALLS, ELBOWS, HANDS, HIPS, KNEES, SHOULDERS, WRISTS
from ..geometry.rotations import matrix_from_rotvec, rotate, rotvec_from_matrix
from .faults import BODY_JOINTS
from .figure import Figure
from .ground import Ground, push_out
from .signals import blurred, eased, envelope, vector_envelope
from .stances import Feet

HAND_CLEARANCE_M = 0.001
TRUNK = [joint for joint in BODY_JOINTS if joint not in WRISTS + HANDS]
KNEE_HINGES, ELBOW_HINGES = np.array([[1.0, 0, 0], [1, 0, 0]]), np.array([[0.0, -1, 0], [0, 1, 0]])
# Lifts and pulls are rounded off over this long.
ROUNDING_S = 0.07
# A leg that is moved keeps this bend. A straighter one pops: its last 4 mm of reach take all these degrees.
MIN_BEND_RAD = np.radians(12)
# That bend is brought in as the foot's move grows to this.
FULL_MOVE_M = 0.01
MAX_TOE_BEND_RAD = np.radians(70)
# Moves under this are rounding errors.
NO_MOVE_M = 1e-6


def pose_legs(feet: Feet, pelvis_shift: Floats, stance: Bools) -> Figure:
    """The figure with its feet placed. The pelvis gives way where a planted foot is out of reach."""
    figure, radius = feet.figure, feet.figure.frames(ROUNDING_S)
    hips, knees, ankles = (figure.joints[:, pair] for pair in (HIPS, KNEES, ANKLES))
    thigh, shin, span = norm(knees - hips), norm(ankles - knees), norm(ankles - hips)
    bent = (thigh**2 + shin**2 + 2 * thigh * shin * np.cos(MIN_BEND_RAD)) ** 0.5
    moved = envelope((norm(feet.shift - pelvis_shift[:, None]) / FULL_MOVE_M).clip(max=1), radius)
    longest = bent + (span - bent).clip(min=0) * (1 - moved)
    goal = feet.ankles - hips - pelvis_shift[:, None]
    for _ in range(4):  # two legs pull different ways
        excess = (norm(goal) - longest).clip(min=0) * stance
        shift = vector_envelope(unit(goal) * excess[..., None], 2 * radius)
        pelvis_shift, goal = pelvis_shift + shift, goal - shift[:, None]
    goal *= np.where(stance, 1, (longest / norm(goal).clip(min=NO_MOVE_M)).clip(max=1))[..., None]

    turns = _reaching(figure, (HIPS, KNEES, ANKLES), goal, KNEE_HINGES)
    for pair, turn in ((ANKLES, feet.turn), (BALLS, feet.toe_turn)):
        turned = abs(turn - np.eye(3)).max((2, 3), keepdims=True) > NO_MOVE_M
        turns[:, pair] = np.where(turned, turn @ turns[:, pair], turns[:, pair])
    pelvis_shift = pelvis_shift * (norm(pelvis_shift) > NO_MOVE_M)[:, None]
    return figure.reposed(turns, figure.joints[:, 0] + pelvis_shift)


def trunk_lift(figure: Figure, ground: Ground, frames: Bools) -> Floats:
    """[T, 3] the move that takes all but the hands and feet out of the ground in these frames."""
    need = np.zeros((len(figure), 1, 3))
    need[frames, 0] = push_out(ground, figure.joints[frames][:, TRUNK])
    return vector_envelope(need, 2 * figure.frames(ROUNDING_S))


def lift_hands(figure: Figure, ground: Ground, frames: Bools) -> Figure:
    """Bend the arms so that the wrists and hands are out of the ground in these frames."""
    need = np.zeros((len(figure), 2, 3))
    need[frames] = push_out(
        ground, figure.joints[frames][:, np.transpose([WRISTS, HANDS])] - (0, 0, HAND_CLEARANCE_M)
    )
    if not need.any():
        return figure
    lift = np.stack([vector_envelope(need[:, [side]], figure.frames(ROUNDING_S)) for side in range(2)], 1)
    arm = figure.joints[:, WRISTS] - figure.joints[:, SHOULDERS]
    goal = arm + lift
    # An arm that lies along the ground swings up, as bending would dip its elbow. One that props, bends.
    level, kept_length = norm(goal[..., :2]), (norm(arm) ** 2 - goal[..., 2] ** 2).clip(min=0) ** 0.5
    goal[..., :2] += (
        unit(goal[..., :2]) * ((kept_length - level) * (level / norm(arm)).clip(max=1) ** 2)[..., None]
    )
    hinges = ELBOW_HINGES
    return figure.reposed(_reaching(figure, (SHOULDERS, ELBOWS, WRISTS), goal, hinges), figure.joints[:, 0])


def _reaching(figure: Figure, chain: tuple[list[int], ...], goal: Floats, hinges: Floats) -> Floats:
    """Global rotations with which each of two limbs spans its goal [T, 2, 3], and its end keeps its own.
    `hinges` [2, 3] are in the body frame."""
    turns = figure.turns.copy()
    for side, joints in enumerate(zip(*chain, strict=True)):
        top, middle, end = (figure.joints[:, joint] for joint in joints)
        # Rigs differ, and the motion shows their own hinge. The usual one is for a limb that hardly bends.
        bends = cross(unit(middle - top), unit(end - middle))
        own = rotate(figure.turns[:, joints[0]].swapaxes(1, 2), bends).mean(0)
        hinge = figure.turns[:, joints[0]] @ unit(own + np.sin(MIN_BEND_RAD) * hinges[side])
        moved = norm(goal[:, side] - (end - top)) > NO_MOVE_M
        # IK also swings an overstretched or knocked knee onto its hinge, so that too fades in.
        weight = eased(np.ones(len(figure)), moved, 2 * figure.frames(ROUNDING_S))
        rows, fading = weight > 0, ~moved[weight > 0]
        changes = reach((middle - top)[rows], (end - middle)[rows], goal[rows, side], 4 * hinge[rows])
        for joint, change in zip(joints, changes, strict=False):
            if fading.any():
                share = weight[rows][fading, None]
                change[fading] = matrix_from_rotvec(rotvec_from_matrix(change[fading]) * share)
            turns[rows, joint] = change @ turns[rows, joint]
    return turns


def bend_toes(feet: Feet, ground: Ground, frames: Bools) -> Feet:
    """Bend toes up out of the ground in these frames [T, 2], as far as toes bend."""
    figure, points = feet.figure, feet.sole_points
    judged, depth = frames[..., None] & (figure.soles.toe_share >= 0.5), np.zeros(points.shape[:-1])
    depth[judged] = (-ground.probe(points[judged])[0]).clip(min=0)
    axis = -(feet.toe_turn @ figure.turns[:, BALLS])[..., 0]
    arm = points - feet.balls[:, :, None]
    ahead, up = axis[..., None, 0] * arm[..., 1] - axis[..., None, 1] * arm[..., 0], arm[..., 2]
    slope = np.arctan2(up, ahead)
    wanted = np.arcsin(((up + depth) / np.hypot(up, ahead).clip(min=NO_MOVE_M)).clip(-1, 1))
    # Toes that point backward, as under someone who kneels on their instep, gain nothing by bending.
    share = np.interp(slope, np.radians([-140, -100]), [0, 1]) * (depth > 100 * NO_MOVE_M)
    angle = ((wanted - slope).clip(0, MAX_TOE_BEND_RAD) * share).max(2)
    angle = np.maximum(angle, blurred(angle, figure.frames(ROUNDING_S)))
    return replace(feet, toe_turn=matrix_from_rotvec(axis * angle[..., None]) @ feet.toe_turn)
