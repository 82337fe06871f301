"""Fitting our skeleton, whose bones are rigid, to a rig that has further joints between ours."""

import numpy as np

from ..arrays import Floats, norm
from ..body.kinematics import posed_points
from ..body.skeleton import ANKLES, HIPS, JOINTS, KNEES, PELVIS, SPINE
from ..geometry.rotations import matrix_from_axes, rotate
from .humanoid import leg_length, shortest_turn, t_posed
from .rest_pose import SAMPLE_FRAMES

# Hips that stray less than this from their place on the pelvis, in leg lengths, are rigid with it.
RIGID = 1e-4


def fit_rigid_skeleton(joints: Floats, turns: Floats) -> tuple[Floats, Floats, Floats]:
    """Rest points [35, 3], global rotations and the pelvis's path for a rig's joints [T, 24, 3] and global
    rotations [T, 24, 3, 3].

    Each bone is its mean over time in its parent's frame, which minimises its squared error. Where the hips
    move on the pelvis, as CMU's do, the pelvis follows them and each leg swings to point at its ankle. What
    remains is the change in the hips' width.
    """
    rows = slice(None, None, len(joints) // SAMPLE_FRAMES + 1)
    rest = t_posed(joints[rows], turns[rows])
    pelvis, on_pelvis = joints[:, PELVIS], joints[:, HIPS] - joints[:, [PELVIS]]
    if norm(on_pelvis - rotate(turns[:, [PELVIS]], rest[HIPS])).max() < RIGID * leg_length(rest):
        return rest, turns, pelvis
    turns = turns.copy()
    turns[:, PELVIS] = _pelvic_axes(joints, turns[:, PELVIS, :, 1]) @ _pelvic_axes(rest, np.eye(3)[1]).T
    pelvis = joints[:, HIPS].mean(1) - turns[:, PELVIS] @ rest[HIPS].mean(0)
    ours = posed_points(rest, turns, pelvis)[:, :JOINTS]
    swing = shortest_turn(ours[:, ANKLES] - ours[:, HIPS], joints[:, ANKLES] - ours[:, HIPS])
    for pair in (HIPS, KNEES):
        turns[:, pair] = swing @ turns[:, pair]
    return rest, turns, pelvis


def _pelvic_axes(joints: Floats, up: Floats) -> Floats:
    """[..., 3, 3] with X along the hips and Y towards the spine. `up` settles Y if the spine starts there."""
    left, right = (joints[..., hip, :] for hip in HIPS)
    spine = joints[..., SPINE[0], :] - (left + right) / 2
    return matrix_from_axes(left - right, spine + 0.1 * norm(left - right)[..., None] * up)
