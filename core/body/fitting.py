"""A body model's own parameters for a motion: the betas nearest to a skeleton, and the poses for them."""

from itertools import combinations

import numpy as np
from scipy.optimize import least_squares

from ..arrays import Floats, cross, norm
from ..geometry.rotations import matrix_from_rotvec, rotate
from .dress import BETAS
from .model import BodyModel
from .skeleton import ANCESTRY, COLLARS, HEAD, HIPS, JOINTS, NECK, PARENTS, PELVIS, SHOULDERS, SPINE

# A distance that is this far off costs as much as one standard deviation of a beta.
LENGTH_ERROR_M = 0.004
# Turning a bone by a radian costs as much as leaving a joint this far off: short bones hardly turn.
STIFFNESS_M = 0.05
SAME_PIVOT = 0.1  # in lengths of the trunk
MAX_BETA = 4.0  # beyond this a linear shape space no longer gives a body
ITERATIONS = 2
CHUNK_FRAMES = 256

_PARENTS = list(PARENTS[1:])
_CARRIERS = sorted(set(_PARENTS))
_PIVOTS = [PELVIS, *SPINE, NECK, HEAD, *COLLARS]
# Joints whose distances give the shape: each with its children, which no pose parts, and the trunk's corners.
_GROUPS = [[joint, *np.flatnonzero(np.equal(PARENTS, joint))] for joint in _CARRIERS] + [HIPS + SHOULDERS]
_PAIRS = np.array([pair for group in _GROUPS for pair in combinations(group, 2)]).T
# [24, carriers, 23]: 1 where a bone lies on the way to a joint, and turns with that carrier.
_LEVERS = ANCESTRY[:JOINTS, None, 1:JOINTS] * np.equal.outer(_CARRIERS, _PARENTS)


def joint_weights(model: BodyModel, rest_points: Floats) -> Floats:
    """[24] from 1 to 0: whether each joint means the same in a skeleton as in the model.

    Rigs put the pivots of the trunk where they like, and chasing those would twist the body.
    """
    own, theirs = (
        (joints[:JOINTS] - joints[HIPS].mean(0)) / norm(joints[SHOULDERS].mean(0) - joints[HIPS].mean(0))
        for joints in (model.joint_regressor @ model.template, rest_points)
    )
    weights = np.ones(JOINTS)
    weights[_PIVOTS] = 1 / (1 + (norm(own - theirs)[_PIVOTS] / SAME_PIVOT) ** 4)
    return weights


def fit_betas(model: BodyModel, rest_points: Floats) -> Floats:
    """The betas b that minimise |w (d(b) - d)|² / LENGTH_ERROR_M² + |b|², by a trust region method.

    d are the distances within each rigid part, and w their `joint_weights`. Directions are left to the pose.
    """

    def distances(joints: Floats) -> Floats:
        return norm(np.subtract(*joints[_PAIRS]))

    mean, goal = model.joint_regressor @ model.template, distances(rest_points)
    effects = np.tensordot(model.joint_regressor, model.shape_directions[..., :BETAS], 1)
    weights = joint_weights(model, rest_points)[_PAIRS].prod(0) / LENGTH_ERROR_M

    def residuals(betas: Floats) -> Floats:
        return np.append((distances(mean + effects @ betas) - goal) * weights, betas)

    return least_squares(residuals, np.zeros(effects.shape[2]), bounds=(-MAX_BETA, MAX_BETA)).x


def fit_poses(rest_points: Floats, turns: Floats, goals: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Global rotations near `turns` [T, 24, 3, 3], and the pelvis [T, 3], that lay a skeleton on `goals`.

    Gauss-Newton on each frame's sum of |w (joint - goal)|² + STIFFNESS_M² |change of turn|² over the joints,
    with `weights` w [T, 24]. Joints that carry no other keep their turns.
    """
    bones = rest_points[1:JOINTS] - rest_points[_PARENTS]
    chunks = (slice(start, start + CHUNK_FRAMES) for start in range(0, len(turns), CHUNK_FRAMES))
    solved = [_solve(bones, turns[rows], goals[rows], weights[rows]) for rows in chunks]
    return np.concatenate([part[0] for part in solved]), np.concatenate([part[1] for part in solved])


def _solve(bones: Floats, turns: Floats, goals: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The pelvis is eliminated: it is the weighted mean of what the rotations leave."""
    turns, count = turns.copy(), len(turns)
    shares = (weights**2 / (weights**2).sum(1, keepdims=True))[:, None]
    change = np.zeros((count, 3 * len(_CARRIERS), 1))
    for step in range(ITERATIONS + 1):
        posed = rotate(turns[:, _PARENTS], bones)
        misses = goals - ANCESTRY[:JOINTS, 1:JOINTS] @ posed
        pelvis = shares @ misses
        if step == ITERATIONS:
            break
        levers = (_LEVERS.reshape(-1, JOINTS - 1) @ posed).reshape(count, JOINTS, -1)
        levers = weights[..., None] * (levers - shares @ levers)
        normal, gradient = _normal_equations(levers, weights[..., None] * (misses - pelvis))
        update = np.linalg.solve(normal, gradient - STIFFNESS_M**2 * change)
        turns[:, _CARRIERS] = matrix_from_rotvec(update.reshape(count, -1, 3)) @ turns[:, _CARRIERS]
        change += update
    return turns, pelvis[:, 0]


def _normal_equations(levers: Floats, misses: Floats) -> tuple[Floats, Floats]:
    """Of turns that each move a joint by their cross product with its lever [T, 24, 3 * carriers]."""
    count, size = len(levers), levers.shape[2]
    moments = (levers.swapaxes(1, 2) @ levers).reshape(count, size // 3, 3, size // 3, 3)
    normal = -moments.transpose(0, 1, 4, 3, 2).copy()
    traces = sum(moments[:, :, axis, :, axis] for axis in range(3)) + STIFFNESS_M**2 * np.eye(size // 3)
    for axis in range(3):
        normal[:, :, axis, :, axis] += traces
    torques = cross(levers.reshape(count, JOINTS, -1, 3), misses[:, :, None]).sum(1)
    return normal.reshape(count, size, size), torques.reshape(count, size, 1)
