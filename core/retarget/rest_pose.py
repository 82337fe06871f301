"""Estimating a skeleton's T-pose from its motion, for files whose rest pose is not a person standing.

`T_world_rest` [T, B, 4, 4] take each bone from its rest, in the rig, to where it is in the world.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..arrays import Floats, unit
from ..body.model import with_markers
from ..body.skeleton import ANKLES, HEAD, HIPS, JOINTS, LEGS, NECK, PELVIS, SHOULDERS, SPINE, WRISTS
from ..geometry.rotations import rigid, transform
from .bones import Bones
from .humanoid import (
    UPRIGHT_RAD,
    Humanoid,
    frame_turn,
    humanoid_of,
    leg_length,
    rotations_of,
    t_posed,
    trunk_axis,
)
from .slots import Mapping

# The most frames that an estimate looks at.
SAMPLE_FRAMES = 500
# Feet that stand this near to their rest pose were flat at rest.
FLAT_RAD = np.radians(6)
_TRUNK = [PELVIS, *SPINE, NECK, HEAD]


def humanoid_in_motion(bones: Bones, mapping: Mapping, source: str, T_world_rest: Floats) -> Humanoid:
    """As `humanoid_of`, also for a rest pose in which every bone points along the same axis. The mean pose
    of the motion is then used in its place."""
    humanoid = humanoid_of(bones, mapping, source)
    if stands(humanoid.joints):
        return humanoid
    mean, rotations = np.tile(np.eye(4), (len(bones.names), 1, 1)), rotations_of(T_world_rest)
    above = bones.lineage(humanoid.bones[PELVIS])
    for bone, parent in enumerate(bones.parents):
        if parent >= 0 and bone not in above:
            local = rotations[:, parent].swapaxes(1, 2) @ rotations[:, bone]
            turn = Rotation.from_matrix(local, assume_valid=True).mean().as_matrix()
            mean[bone] = mean[parent] @ rigid(turn, bones.heads[bone] - turn @ bones.heads[bone])
    posed = replace(bones, heads=transform(mean, bones.heads), tails=transform(mean, bones.tails))
    humanoid = humanoid_of(posed, mapping, source)
    joints, turns = humanoid.posed(np.linalg.inv(mean[humanoid.bones]))
    # Such a rig's trunk bones have anatomical axes. The mean pose, with its stoop, only tells which is which.
    for joint in _TRUNK:
        if (abs(turns[joint]).max(0) > np.cos(UPRIGHT_RAD)).all():
            turns[joint] = turns[joint].round()
    turns = turns[humanoid.owners]
    rest_points = t_posed(humanoid.joints, mean[humanoid.bones, :3, :3] @ turns)
    return replace(humanoid, joints=joints, turns=turns, rest_points=rest_points)


def stands(joints: Floats) -> bool:
    """Whether legs point away from the trunk, and arms do not lie along it."""
    up = trunk_axis(joints)
    legs, arms = unit(joints[ANKLES] - joints[HIPS]), unit(joints[WRISTS] - joints[SHOULDERS])
    return bool((legs @ up).max() < -0.8 and (arms @ up).max() < 0.5)


def with_flat_feet(humanoid: Humanoid, T_world_rest: Floats, up: Floats) -> Humanoid:
    """The humanoid with each foot flat as it is in the frames where it is stood on and lowest."""
    world, world_turns = humanoid.posed(T_world_rest[:, humanoid.bones])
    joints, turns, rest = humanoid.joints.copy(), humanoid.turns.copy(), humanoid.rest_points[:JOINTS].copy()
    size = leg_length(world[0])
    for hip, _, ankle, ball in LEGS:
        heights = world[:, ankle] @ up
        if not (standing := world[:, hip] @ up - heights > 0.75 * size).any():
            continue
        flat = standing & (heights < np.percentile(heights[standing], 5) + 0.015 * size)
        toe = rest[ball] - rest[ankle]
        for joint in (ankle, ball):
            seen = unit(np.median(up @ world_turns[flat, joint], 0))
            if seen[1] >= np.cos(FLAT_RAD):
                continue
            levelling = frame_turn(seen, toe, np.eye(3)[1], toe)
            turns[joint] @= levelling
            if joint == ankle and humanoid.owners[ball] == ball:
                rest[ball] = rest[ankle] + toe @ levelling
            elif joint == ankle:
                joints[ball] = joints[ankle] + turns[ankle] @ toe
    return replace(humanoid, joints=joints, turns=turns, rest_points=with_markers(rest))
