"""Carrying a person's motion over to a body of other proportions."""

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, runs
from ..body.kinematics import posed_points
from ..body.skeleton import HIPS, JOINTS, PELVIS
from ..geometry.rotations import matrix_from_rotvec, rigid
from ..quality.contacts import planted
from ..quality.figure import Figure, Soles
from ..quality.ground import Plane
from ..quality.limbs import ROUNDING_S, pose_legs
from ..quality.signals import blurred, eased
from ..quality.stances import Feet
from .humanoid import LIMBS, leg_length, shortest_turn

# A foot this far up, in leg lengths, is no longer held to the source's height.
FREE_HEIGHT = 0.3
# The root bone follows the body's path with the sway of this long a stretch, on each side, taken out.
ROOT_SMOOTHING_S = 0.6


def copy_pose(
    source: Figure,
    source_rest: Floats,
    rest_points: Floats,
    soles: Soles,
    owners: list[int],
    floor_height: float,
) -> Figure:
    """A body with other `rest_points` and `soles`, its limbs pointing as the source's do. It starts at the
    same place, and its path is scaled with its legs. `owners` are as in Humanoid."""
    turns = source.turns.copy()
    for joint, end in LIMBS:
        own, theirs = (rest[end] - rest[joint] for rest in (rest_points, source_rest))
        turns[:, joint] = turns[:, joint] @ shortest_turn(own, theirs)
    turns, scale = turns[:, owners], leg_length(rest_points) / source.leg_length
    start, hips = np.append(source.joints[0, PELVIS, :2], floor_height), source.joints[:, HIPS].mean(1)
    joints = posed_points(rest_points, turns, np.zeros(3))[:, :JOINTS]
    joints += (start + (hips - start) * scale - joints[:, HIPS].mean(1))[:, None]
    return replace(source, joints=joints, turns=turns, soles=soles)


def keep_contacts(figure: Figure, source: Figure, floor_height: float) -> Figure:
    """Bend the legs of a `copy_pose` so that its feet meet the floor, and stay there, as the source's do."""
    spans = [_with_contacts(figure[rows], source[rows], floor_height) for rows in source.spans()]
    joints, turns = np.concatenate([s.joints for s in spans]), np.concatenate([s.turns for s in spans])
    contacts = np.concatenate([np.asarray(span.contacts) for span in spans])
    return replace(figure, joints=joints, turns=turns, contacts=contacts)


def _with_contacts(figure: Figure, source: Figure, floor_height: float) -> Figure:
    contacts = planted(source, Plane.level(floor_height))
    scale, stance = figure.leg_length / source.leg_length, contacts[:, :2] | contacts[:, 2:]
    shift = np.zeros((len(figure), 2, 3))
    # How much further than the source's, to scale, each heel and ball goes from one frame to the next.
    slips = np.diff(figure.contact_points - scale * source.contact_points, axis=0)[..., :2]
    slips = np.where((contacts[1:, 2:] & contacts[:-1, 2:])[..., None], slips[:, 2:], slips[:, :2])
    for side in range(2):
        shift[:, side, :2] = _slip_correction(slips[:, side], stance[:, side])
    own, theirs = (each.sole_points[..., 2].min(2) - floor_height for each in (figure, source))
    lift = scale * theirs - own
    nearness = (1 - theirs / (FREE_HEIGHT * source.leg_length)).clip(1e-3, 1)
    rise = blurred((lift * nearness).sum(1) / nearness.sum(1), figure.frames(0.2))[:, None]
    shift[..., 2] = rise + (lift - rise) * (3 * nearness - 1).clip(0, 1)
    # Between stances the shift is rounded off, or its corners would show in the knees.
    rounded, radius = blurred(shift, figure.frames(ROUNDING_S)), figure.frames(ROUNDING_S)
    for side in range(2):
        shift[:, side] = rounded[:, side] + eased((shift - rounded)[:, side], stance[:, side], 2 * radius)
    still = np.broadcast_to(np.eye(3), (len(figure), 2, 3, 3))
    posed = pose_legs(Feet(figure, shift, still, still), rise * (0, 0, 1), stance)
    return replace(posed, contacts=contacts.astype(float))


def _slip_correction(slips: Floats, stance: Bools) -> Floats:
    """[T, 2] the least shift that takes slips [T - 1, 2] out of each stance, and goes evenly between them."""
    shift, rows = -np.cumsum(np.concatenate([np.zeros((1, 2)), slips]), 0), np.flatnonzero(stance)
    if not len(rows):
        return np.zeros_like(shift)
    for start, stop in runs(stance):
        shift[start:stop] -= shift[start:stop].mean(0)
    return np.column_stack([np.interp(np.arange(len(shift)), rows, axis[rows]) for axis in shift.T])


def root_path(figure: Figure, floor_height: float) -> Floats:
    """[T, 4, 4] a frame that glides along the floor under the figure, with Z up and -Y ahead."""
    parts = []
    for rows in figure.spans():
        left = figure.turns[rows, PELVIS, :, 0]
        path = np.column_stack([figure.joints[rows, PELVIS, :2], left[:, :2]])
        radius = figure[rows].frames(ROOT_SMOOTHING_S)
        padded = np.pad(path, ((radius, radius), (0, 0)), "reflect", reflect_type="odd")
        parts.append(blurred(padded, radius)[radius:-radius])
    x, y, left_x, left_y = np.concatenate(parts).T
    turn = matrix_from_rotvec(np.arctan2(left_y, left_x)[:, None] * (0, 0, 1))
    return rigid(turn, np.column_stack([x, y, np.full(len(x), floor_height)]))
