"""A mapped rig as our skeleton: its proportions, and how its rest pose differs from our T-pose."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, cross, dot, norm, unit
from ..body.model import with_markers
from ..body.skeleton import (
    ANCESTRY,
    ANKLES,
    CHEST,
    DEFAULT_REST,
    ELBOWS,
    HANDS,
    HIPS,
    JOINT_NAMES,
    JOINTS,
    KNEES,
    LEGS,
    PARENTS,
    PELVIS,
    SHOULDERS,
    WRISTS,
)
from ..errors import InputError
from ..geometry.rotations import matrix_from_axes, matrix_from_rotvec, rotate, transform
from .bones import Bones
from .slots import Mapping, label, mapping_fault

# Shoulder, elbow, wrist and hand joints of the left arm, then of the right.
ARMS = tuple(zip(SHOULDERS, ELBOWS, WRISTS, HANDS, strict=True))
# Each of the eight long bones, as the joints at its ends.
LIMBS = [(limb[k], limb[k + 1]) for limb in LEGS + ARMS for k in (0, 1)]
# A knee or an elbow that is bent this much at rest shows which way it bends.
MIN_HINGE_BEND_RAD = np.radians(20)
# A rig that leans less than this from one of its own axes was built upright along it.
UPRIGHT_RAD = np.radians(25)
# The ball lies this share of the way from the ankle to the toes' tip, which is at least MIN_SOLE legs ahead.
BALL_SHARE, MIN_SOLE = 0.69, 0.1
_X, _Y = np.eye(3)[:2]
_CARRIERS = [max(parent, 0) for parent in PARENTS]
_DEFAULT_BONES = DEFAULT_REST[:JOINTS] - DEFAULT_REST[_CARRIERS]


@dataclass(frozen=True)
class Humanoid:
    """All in the rig's own axes and units."""

    bones: list[int]  # [24] the bone that carries each joint
    owners: list[int]  # [24] each joint itself if it is mapped, or else the joint whose bone carries it
    joints: Floats  # [24, 3] where the joints are at rest
    turns: Floats  # [24, 3, 3] the global rotations with which our skeleton takes the rig's rest pose
    rest_points: Floats  # [35, 3] the rig's proportions, in our T-pose

    def posed(self, T_world_rest: Floats) -> tuple[Floats, Floats]:
        """World joints [T, 24, 3] and global rotations [T, 24, 3, 3], from how far each of `bones` has moved
        from its rest [T, 24, 4, 4]."""
        return transform(T_world_rest, self.joints), rotations_of(T_world_rest) @ self.turns


def leg_length(joints: Floats) -> float:
    """Thigh plus shin, the mean of both legs, of joints [24 or more, 3] in any pose."""
    return float((norm(joints[HIPS] - joints[KNEES]) + norm(joints[KNEES] - joints[ANKLES])).mean())


def trunk_axis(joints: Floats) -> Floats:
    """The unit vector from between the hips to between the shoulders, of joints [24, 3]."""
    return unit(joints[SHOULDERS].mean(0) - joints[HIPS].mean(0))


def rotations_of(matrices: Floats) -> Floats:
    """[..., 3, 3] transforms without their scale."""
    return matrix_from_axes(matrices[..., :3, 0], matrices[..., :3, 1])


def shortest_turn(start: Floats, end: Floats) -> Floats:
    """The rotations [..., 3, 3] that lay vectors [..., 3] along others."""
    axis = cross(start, end)
    return matrix_from_rotvec(unit(axis) * np.arctan2(norm(axis), dot(start, end))[..., None])


def humanoid_of(bones: Bones, mapping: Mapping, source: str) -> Humanoid:
    """Of a rig that stands on flat feet at rest. `source` names it in errors."""
    remedy = "Choose a humanoid, or correct its bone mapping"
    if fault := mapping_fault(mapping, bones.names):
        raise InputError(source, fault, remedy)
    owners = [PELVIS] * JOINTS
    for joint, name in enumerate(JOINT_NAMES[1:], 1):
        owners[joint] = joint if name in mapping else owners[PARENTS[joint]]
    carriers = [bones.names.index(mapping[JOINT_NAMES[owner]]) for owner in owners]
    joints = bones.heads[carriers]
    size = leg_length(joints)
    for a, b in [*LIMBS, HIPS, (HIPS[0], SHOULDERS[0])]:
        if not norm(joints[a] - joints[b]) > 0.02 * size:
            cause = f"has its {label(JOINT_NAMES[a])} and its {label(JOINT_NAMES[b])} in one place"
            raise InputError(source, cause, remedy)

    body = _body_frame(joints)
    turns = np.tile(body, (JOINTS, 1, 1))
    for side, sign in enumerate((1, -1)):
        leg, arm = list(LEGS[side]), list(ARMS[side])
        turns[leg[:2]] = _limb_turns(body, joints[leg[:3]], -_Y, _X)
        upper, lower = _limb_turns(body, joints[arm[:3]], sign * _X, -sign * _Y)
        turns[arm] = upper, lower, lower, lower
        ankle, ball = leg[2:]
        tip = bones.tails[carriers[ball]]
        if owners[ball] == ball:
            joints[ball] = _ball(body, joints[ankle], joints[ball], tip, size)
        toe = joints[ball] if owners[ball] == ball else tip
        turns[leg[2:]] = _foot_turn(body, toe - joints[ankle], _DEFAULT_BONES[ball])
    _place_unmapped(joints, turns, owners, size / leg_length(DEFAULT_REST))
    return Humanoid(carriers, owners, joints, turns, t_posed(joints, turns))


def t_posed(joints: Floats, turns: Floats) -> Floats:
    """Rest points [35, 3] from joints [..., 24, 3] in the pose of global rotations [..., 24, 3, 3]. Over
    several poses, each bone is its mean."""
    offsets = rotate(turns[..., _CARRIERS, :, :].swapaxes(-1, -2), joints - joints[..., _CARRIERS, :])
    return with_markers(ANCESTRY[:JOINTS, :JOINTS] @ offsets.reshape(-1, JOINTS, 3).mean(0))


def _body_frame(joints: Floats) -> Floats:
    """R_rig_body, from the hips and the trunk."""
    up = trunk_axis(joints)
    if abs(up).max() > np.cos(UPRIGHT_RAD):
        up = np.where(abs(up) == abs(up).max(), np.sign(up), 0)
    return frame_turn(up, np.subtract(*joints[HIPS]), _Y, _X)


def frame_turn(first: Floats, second: Floats, first_in_body: Floats, second_in_body: Floats) -> Floats:
    """The rotation that takes the first body vector onto its partner, and the second as near as it can."""
    return matrix_from_axes(first, second) @ matrix_from_axes(first_in_body, second_in_body).T


def _limb_turns(body: Floats, joints: Floats, along: Floats, hinge: Floats) -> tuple[Floats, Floats]:
    """For a limb's two bones, which lie `along` a body axis in our T-pose and bend about `hinge`."""
    upper, lower = unit(np.diff(joints, axis=0))
    turn = shortest_turn(body @ along, upper) @ body
    if upper @ lower < np.cos(MIN_HINGE_BEND_RAD):
        turn = frame_turn(upper, cross(upper, lower), along, hinge)
    return turn, shortest_turn(upper, lower) @ turn


def _ball(body: Floats, ankle: Floats, head: Floats, tail: Floats, leg: float) -> Floats:
    """The head of the toes' bone, unless that bone starts under the ankle and so is the whole sole."""
    head_ahead, tail_ahead = (np.array([head, tail]) - ankle) @ body[:, 2]
    if tail_ahead < MIN_SOLE * leg or head_ahead > tail_ahead / 4:
        return head
    return head + (tail - head) * (BALL_SHARE * tail_ahead - head_ahead) / (tail_ahead - head_ahead)


def _foot_turn(body: Floats, toe: Floats, our_toe: Floats) -> Floats:
    points_ahead = unit(toe) @ body[:, 2] > 0.3
    return frame_turn(body[:, 1], toe, _Y, our_toe) if points_ahead else body


def _place_unmapped(joints: Floats, turns: Floats, owners: list[int], scale: float) -> None:
    """Put each joint that has no bone where our skeleton would, between its neighbours that have."""
    hips = joints[HIPS].mean(0)
    if norm(joints[PELVIS] - hips) > 0.25 * scale:  # legs and spine hang from a root on the ground
        joints[PELVIS] = hips - turns[PELVIS] @ DEFAULT_REST[HIPS].mean(0) * scale
    for joint in (joint for joint in range(JOINTS) if owners[joint] != joint):
        parent = PARENTS[joint]
        below = [other for other in range(joint, JOINTS) if ANCESTRY[other, joint] and owners[other] == other]
        if below and joint != CHEST:  # which has three branches
            share = norm(_DEFAULT_BONES[joint]) / norm(DEFAULT_REST[below[0]] - DEFAULT_REST[parent])
            joints[joint] = joints[parent] + (joints[below[0]] - joints[parent]) * share
        else:
            joints[joint] = joints[parent] + turns[parent] @ _DEFAULT_BONES[joint] * scale
