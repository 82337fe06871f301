"""A track as SMPL parameters that mean the same to whoever poses the model with them."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ...body.fitting import fit_betas, fit_poses, joint_weights
from ...body.kinematics import poses_from_turns
from ...body.model import BodyModel
from ...body.skeleton import ANKLES, BALLS, CONTACT_JOINTS, sole_level
from ...geometry.rotations import rotate
from ...retarget.humanoid import LIMBS, leg_length, shortest_turn
from ...take import Shape, Track
from .smpl import average_rest

# With a shape of their own, people's feet count this many times: a miss there shows against the floor.
FOOT_WEIGHT = 3.0
# On the mean shape only what bears a person keeps its place: joints within about this many leg lengths of
# the lowest, with this weight, and the feet.
SUPPORT_HEIGHT, SUPPORT_WEIGHT = 0.2, 10.0


def on_model(track: Track, body: BodyModel | None) -> tuple[Track, Shape]:
    """The same motion on one of the model's shapes, or without a model on SMPL's mean shape.

    Parameters that were imported stay as they are, unless the model is of another family.
    """
    if track.shape is not None and (body is None or body.family == track.shape.family):
        return track, track.shape
    turns = track.turns()
    if body is None:
        rest, pelvis = average_rest("SMPL")
        goals, weights = _supports(track, turns, rest)
        shape = Shape("SMPL", "neutral", np.zeros(0), pelvis)
    else:
        points = body.points(body.shaped(betas := fit_betas(body, track.rest_points)))
        rest, shape = points - points[0], Shape(body.family, body.gender, betas, points[0])
        goals, weights = track.joints, np.tile(joint_weights(body, track.rest_points), (len(track), 1))
        weights[:, CONTACT_JOINTS] = FOOT_WEIGHT
    for joint, end in LIMBS:
        own, theirs = (each[end] - each[joint] for each in (rest, track.rest_points))
        turns[:, joint] = turns[:, joint] @ shortest_turn(own, theirs)
    turns, pelvis = fit_poses(rest, turns, goals, weights)
    return replace(track, rest_points=rest, pose_rotvecs=poses_from_turns(turns), pelvis=pelvis), shape


def _supports(track: Track, turns: Floats, rest: Floats) -> tuple[Floats, Floats]:
    """Goals [T, 24, 3] and their weights [T, 24] that stand another skeleton in the track's footprints."""

    def from_sole(points: Floats) -> Floats:
        """[4, 3] the ankles and balls, from the middle of each sole."""
        middles = (points[ANKLES] + points[BALLS]) / 2
        middles[:, 1] = sole_level(points)
        return points[CONTACT_JOINTS] - np.tile(middles, (2, 1))

    goals = track.joints.copy()
    goals[:, CONTACT_JOINTS] += rotate(turns[:, ANKLES * 2], from_sole(rest) - from_sole(track.rest_points))
    heights = (goals[..., 2] - goals[..., 2].min(1, keepdims=True)) / leg_length(track.rest_points)
    weights = SUPPORT_WEIGHT * np.exp(-((heights / SUPPORT_HEIGHT) ** 2))
    weights[:, CONTACT_JOINTS] += 1
    return goals, weights
