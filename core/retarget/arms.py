"""Fitting copied arms to a body of other proportions: spacing, what they touch, and staying outside it."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..arrays import Floats, cross, dot, norm, unit
from ..body.kinematics import local_turns, reach, turns_from_local
from ..body.skeleton import ANCESTRY, CHEST, ELBOWS, HANDS, JOINT_NAMES, JOINTS, PELVIS, SHOULDERS, WRISTS
from ..geometry.rotations import matrix_from_rotvec, rotate
from ..quality.figure import Figure
from ..quality.limbs import ELBOW_HINGES, ROUNDING_S
from ..quality.signals import blurred, vector_envelope
from .adjustments import Adjustments
from .flesh import Flesh, arm_points
from .humanoid import shortest_turn

# In the source's legs: knuckles this near each other or the floor touch, and from twice as far they are free.
TOUCHING, ON_FLOOR = 0.14, 0.1
# Pushing an arm out of one part can push it into another, so it is done this often, or until it is this near.
PASSES, OUT_M = 8, 0.003


def adjusted(figure: Figure, adjustments: Adjustments, owners: list[int]) -> Figure:
    """With the pose offset and the arm spacing. `owners` are as in Humanoid."""
    turns = figure.turns
    if adjustments.offsets_deg:
        local = local_turns(turns)
        for name, angles in adjustments.offsets_deg.items():
            local[:, JOINT_NAMES.index(name)] @= Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
        figure = figure.reposed(turns_from_local(local)[:, owners], figure.joints[:, PELVIS])
    for side, sign in enumerate((1, -1)) if adjustments.arm_spacing_deg else ():
        chest, upper = (
            figure.turns[:, CHEST],
            figure.joints[:, ELBOWS[side]] - figure.joints[:, SHOULDERS[side]],
        )
        # The axis shrinks as the arm rises to the side, where it needs no room.
        axis = cross(unit(upper), sign * chest[..., 0]) * np.radians(adjustments.arm_spacing_deg)
        figure = _turned(figure, SHOULDERS[side], matrix_from_rotvec(axis))
    return figure


def fit_arms(figure: Figure, source: Figure, floor_height: float, flesh: Flesh | None) -> Figure:
    """Let the hands touch each other and the floor as the source's do, and keep the arms out of `flesh`."""
    spans = [_fitted(figure[rows], source[rows], floor_height, flesh) for rows in source.spans()]
    joints, turns = np.concatenate([s.joints for s in spans]), np.concatenate([s.turns for s in spans])
    return replace(figure, joints=joints, turns=turns)


def _fitted(figure: Figure, source: Figure, floor_height: float, flesh: Flesh | None) -> Figure:
    theirs, scale = source.joints[:, HANDS], figure.leg_length / source.leg_length
    apart, heights = theirs[:, 0] - theirs[:, 1], theirs[..., 2] - floor_height
    together, down = (
        _nearness(gap / source.leg_length) for gap in (norm(apart) / TOUCHING, heights / ON_FLOOR)
    )
    # On the floor a hand goes where the source's does, to the scale of the path, and so stays planted.
    start = np.append(source.joints[0, PELVIS, :2], floor_height)
    on_floor = start + (theirs - start) * scale
    figure = _with_hands_moved(figure, (on_floor - figure.joints[:, HANDS]) * down[..., None])
    together *= 1 - down.max(1)

    def joined(figure: Figure) -> Figure:
        own = figure.joints[:, HANDS]
        excess = (own[:, 0] - own[:, 1] - scale * apart) * together[:, None] / 2
        return _with_hands_moved(figure, np.stack([-excess, excess], 1))

    figure = joined(figure)
    for _ in range(PASSES if flesh else 0):
        assert flesh
        moves = np.stack([flesh.way_out(figure, arm_points(figure, side)) for side in range(2)], 1)
        if norm(moves).max() < OUT_M:
            break
        figure = joined(_pushed(figure, moves))
    return figure


def _nearness(gaps: Floats) -> Floats:
    """One up to a gap of one, and zero from two on."""
    near = (2 - gaps).clip(0, 1)
    return near * near * (3 - 2 * near)


def _pushed(figure: Figure, moves: Floats) -> Figure:
    """With each arm swung so that its `arm_points` make these moves [T, 2, 4, 3], eased in and out."""
    chest, radius = figure.turns[:, CHEST], figure.frames(ROUNDING_S)

    def eased(needs: Floats) -> Floats:
        return rotate(chest, blurred(vector_envelope(needs @ chest, radius), radius))

    for side in range(2):
        shoulder, elbow, wrist = (figure.joints[:, pair[side]] for pair in (SHOULDERS, ELBOWS, WRISTS))
        if not moves[:, side].any():
            continue
        hand = figure.turns[:, WRISTS[side]]
        new_elbow, new_wrist = elbow + eased(moves[:, side, :2]), wrist + eased(moves[:, side, 1:])
        figure = _turned(figure, SHOULDERS[side], shortest_turn(elbow - shoulder, new_elbow - shoulder))
        elbow, wrist = (figure.joints[:, pair[side]] for pair in (ELBOWS, WRISTS))
        figure = _turned(figure, ELBOWS[side], shortest_turn(wrist - elbow, new_wrist - elbow))
        figure = _turned(figure, WRISTS[side], hand @ figure.turns[:, WRISTS[side]].swapaxes(1, 2))
    return figure


def _with_hands_moved(figure: Figure, shifts: Floats) -> Figure:
    """By two-bone IK, as far as each arm reaches. `shifts` are [T, 2, 3], and hands keep their rotations."""
    turns = figure.turns.copy()
    for side in range(2):
        if len(rows := np.flatnonzero(shifts[:, side].any(1))):
            chain = [pair[side] for pair in (SHOULDERS, ELBOWS, WRISTS)]
            shoulder, elbow, wrist = (figure.joints[rows, joint] for joint in chain)
            hinge = turns[rows, chain[0]] @ ELBOW_HINGES[side]
            hinge *= np.where(dot(hinge, cross(elbow - shoulder, wrist - elbow)) < 0, -1, 1)[:, None]
            changes = reach(elbow - shoulder, wrist - elbow, wrist + shifts[rows, side] - shoulder, hinge)
            for joint, change in zip(chain, changes, strict=False):
                turns[rows, joint] = change @ turns[rows, joint]
    return figure.reposed(turns, figure.joints[:, PELVIS])


def _turned(figure: Figure, joint: int, change: Floats) -> Figure:
    """With a joint, and all that it carries, turned about it by `change` [T, 3, 3] in the world."""
    below, joints, turns = ANCESTRY[:JOINTS, joint] > 0, figure.joints.copy(), figure.turns.copy()
    pivot = joints[:, joint, None]
    joints[:, below] = pivot + (joints[:, below] - pivot) @ change.swapaxes(1, 2)
    turns[:, below] = change[:, None] @ turns[:, below]
    return replace(figure, joints=joints, turns=turns)
