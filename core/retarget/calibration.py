"""Learning from a skeleton's motion what its rest pose does not tell.

`moves` [T, B, 4, 4] take each bone from its rest, in the rig, to where it is in the world.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ..arrays import Floats, unit
from ..body.model import with_markers
from ..body.skeleton import JOINT_NAMES, JOINTS, LEGS
from ..geometry.rotations import rigid, transform
from .bones import Bones
from .humanoid import UPRIGHT_RAD, Humanoid, frame_turn, humanoid_of, leg_length, rotations_of, t_posed
from .slots import Mapping

# So many frames are enough.
SAMPLE_FRAMES = 500
# Feet that stand this near to their rest pose were flat at rest.
FLAT_RAD = np.radians(6)
_TRUNK = [JOINT_NAMES.index(name) for name in ("pelvis", "spine1", "spine2", "spine3", "neck", "head")]


def humanoid_in_motion(bones: Bones, mapping: Mapping, source: str, moves: Floats) -> Humanoid:
    """As `humanoid_of`, also for a rest pose that is a heap of bones, each along an axis. The mean pose,
    which is a person, then stands in for it."""
    humanoid = humanoid_of(bones, mapping, source)
    if stands(humanoid.joints):
        return humanoid
    mean, rotations = np.tile(np.eye(4), (len(bones.names), 1, 1)), rotations_of(moves)
    above = bones.lineage(humanoid.bones[0])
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
    up = unit(joints[16:18].mean(0) - joints[1:3].mean(0))
    legs, arms = unit(joints[7:9] - joints[1:3]), unit(joints[20:22] - joints[16:18])
    return bool((legs @ up).max() < -0.8 and (arms @ up).max() < 0.5)


def with_flat_feet(humanoid: Humanoid, moves: Floats, up: Floats) -> Humanoid:
    """The humanoid with each foot flat as it is in the frames where it is stood on and lowest."""
    world, world_turns = humanoid.posed(moves[:, humanoid.bones])
    joints, turns, rest = humanoid.joints.copy(), humanoid.turns.copy(), humanoid.rest_points[:JOINTS].copy()
    size = leg_length(world[0])
    for hip, _, ankle, ball in LEGS:
        heights = world[:, ankle] @ up
        if not (standing := world[:, hip] @ up - heights > 0.75 * size).any():
            continue
        flat = standing & (heights < np.percentile(heights[standing], 5) + 0.015 * size)
        seen, toe = unit(np.median(up @ world_turns[flat, ankle], 0)), rest[ball] - rest[ankle]
        if seen[1] < np.cos(FLAT_RAD):
            levelling = frame_turn(seen, toe, np.eye(3)[1], toe)
            turns[[ankle, ball]] @= levelling
            if humanoid.owners[ball] == ball:
                rest[ball] = rest[ankle] + toe @ levelling
            else:
                joints[ball] = joints[ankle] + turns[ankle] @ toe
    return replace(humanoid, joints=joints, turns=turns, rest_points=with_markers(rest))
