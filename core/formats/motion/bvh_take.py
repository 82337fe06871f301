"""A BVH file as a take, through the bone mapping that retargeting uses. BVH states no unit and no axes."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, norm, unit
from ...body.kinematics import poses_from_turns
from ...body.model import with_markers
from ...body.skeleton import DEFAULT_REST, JOINTS, LEGS
from ...geometry.rotations import matrix_from_axes, rigid, rotate
from ...retarget.bones import Bones
from ...retarget.humanoid import Humanoid, humanoid_of, leg_length
from ...retarget.mapping import find_mapping
from ...retarget.slots import mapping_fault
from ...take import Take, Track
from .bvh import Bvh, parse_bvh
from .source import UPRIGHT, Source

# Each unit in metres, with the range of legs (hip to ankle, in metres) for which it is believed.
_UNITS = {
    "metres": (1.0, 0.35, 1.3),
    "centimetres": (0.01, 0.45, 1.3),
    "millimetres": (0.001, 0.35, 1.3),
    "inches": (0.0254, 0.65, 1.05),
    "CMU's units": (0.0254 / 0.45, 0.65, 1.05),
    "decimetres": (0.1, 0.65, 1.05),
}
# Feet that stand this near to their rest pose were flat at rest.
FLAT_RAD = np.radians(6)
# No limb turns this far between two frames. If many do after the first, that one is a pose for retargeting.
JUMP_RAD = np.radians(40)
# So many frames are enough to judge the rest pose and the axes by.
SAMPLE_FRAMES = 2000


def read_bvh(source: Source) -> Take:
    bvh = parse_bvh(source)
    rate = source.rate(1 / bvh.step_s if bvh.step_s else 0.0)
    rate = round(rate) if abs(rate - round(rate)) < 4e-4 * rate else rate  # 0.03333 means 30
    sample = replace(bvh, values=bvh.values[:: len(bvh.values) // SAMPLE_FRAMES + 1])
    humanoid, reference, up = _calibrate(source, sample)
    scale = _metres_per_unit(source, leg_length(humanoid.joints))
    joints, turns = _motion(bvh, humanoid, reference)
    if _starts_with_a_pose(turns):
        joints, turns = joints[1:], turns[1:]
        source.notes.append("The first frame is a reference pose, and was left out.")
    rest = _with_sloping_feet(humanoid.rest_points * scale)
    track = Track(0, rest, np.arange(len(turns)) / rate, poses_from_turns(turns), joints[:, 0] * scale)
    return source.take([track], up)


def _calibrate(source: Source, bvh: Bvh) -> tuple[Humanoid, Floats, str]:
    """The humanoid, the joints' poses [J, 4, 4] in which it is at rest, and the axis that is up."""
    locals_ = [bvh.local(index) for index in range(len(bvh.joints))]
    offsets = np.array([np.median(translation, 0) for _, translation in locals_])
    bones, reference = _standing(bvh, np.tile(np.eye(3), (len(offsets), 1, 1)), offsets)
    mapping = find_mapping(bones)
    if fault := mapping_fault(mapping, bones.names):
        raise source.error(fault, "Choose a file with a two-legged, two-armed skeleton")
    humanoid = humanoid_of(bones, mapping, str(source.path))
    if not _stands(humanoid.joints):
        # The zero pose is a heap of bones that each lie along an axis. The mean pose is a person.
        means = np.array([rotation.mean(0) for rotation, _ in locals_])
        means = matrix_from_axes(means[..., 0], means[..., 1])
        means[bones.lineage(humanoid.bones[0])] = np.eye(3)
        bones, reference = _standing(bvh, means, offsets)
        humanoid = humanoid_of(bones, mapping, str(source.path))
    joints, turns = _motion(bvh, humanoid, reference)
    up = source.up_axis("y", turns)
    foot_ups = np.array([_foot_up(humanoid, joints, turns, leg, UPRIGHT[up][2]) for leg in LEGS])
    return humanoid_of(bones, mapping, str(source.path), foot_ups), reference, up


def _standing(bvh: Bvh, rotations: Floats, offsets: Floats) -> tuple[Bones, Floats]:
    """The bones in a pose of local rotations [J, 3, 3], and their transforms [J, 4, 4]."""
    poses, tails = rigid(rotations, offsets), np.zeros_like(offsets)
    for index, joint in enumerate(bvh.joints):
        if joint.parent >= 0:
            poses[index] = poses[joint.parent] @ poses[index]
            tails[joint.parent] = poses[index, :3, 3]
        tails[index] = poses[index, :3, 3]
    names, parents = zip(*((joint.name, joint.parent) for joint in bvh.joints), strict=True)
    return Bones(names, parents, poses[:, :3, 3], tails), poses


def _motion(bvh: Bvh, humanoid: Humanoid, reference: Floats) -> tuple[Floats, Floats]:
    """World joints and global rotations, in the file's axes and units."""
    return humanoid.posed(rigid(*bvh.posed(humanoid.bones)) @ np.linalg.inv(reference[humanoid.bones]))


def _stands(joints: Floats) -> bool:
    """Whether legs point away from the trunk, and arms do not lie along it."""
    up = unit(joints[16:18].mean(0) - joints[1:3].mean(0))
    legs, arms = unit(joints[7:9] - joints[1:3]), unit(joints[20:22] - joints[16:18])
    return bool((legs @ up).max() < -0.8 and (arms @ up).max() < 0.5)


def _foot_up(humanoid: Humanoid, joints: Floats, turns: Floats, leg: tuple[int, ...], up: Floats) -> Floats:
    """Which way is up for a foot at rest, judged from the frames in which it is stood on and lowest."""
    hip, _, ankle, _ = leg
    heights, size, at_rest = joints[:, ankle] @ up, leg_length(humanoid.joints), humanoid.turns[ankle]
    standing = joints[:, hip] @ up - heights > 0.75 * size
    if not standing.any():
        return at_rest[:, 1]
    flat = standing & (heights < np.percentile(heights[standing], 5) + 0.015 * size)
    seen = unit(np.median(rotate(turns[flat, ankle].swapaxes(1, 2), up), 0))
    return at_rest @ seen if seen[1] < np.cos(FLAT_RAD) else at_rest[:, 1]


def _metres_per_unit(source: Source, leg: float) -> float:
    for name, (scale, shortest, longest) in _UNITS.items():
        if shortest <= leg * scale <= longest:
            source.notes.append(f"From the length of the legs, the file is in {name}.")
            return scale
    source.notes.append("The file is in no usual unit, so the person was given an average size.")
    return leg_length(DEFAULT_REST) / leg


def _starts_with_a_pose(turns: Floats) -> bool:
    if len(turns) < 3:
        return False
    angles = np.arccos((((turns[1:3] * turns[:2]).sum((2, 3)) - 1) / 2).clip(-1, 1))
    return bool((angles[0] > JUMP_RAD).sum() >= 2 and angles[1].max() < JUMP_RAD / 2)


def _with_sloping_feet(rest: Floats) -> Floats:
    """Soles are placed from how far the ball is under the ankle, and some rigs have the two level."""
    joints = rest[:JOINTS].copy()
    for _, _, ankle, ball in LEGS:
        length = max(norm(joints[ball] - joints[ankle]), 0.05)
        joints[ball, 1] = min(joints[ball, 1], joints[ankle, 1] - 0.2 * length)
        joints[ball, 2] = max(joints[ball, 2], joints[ankle, 2] + 0.4 * length)
    return with_markers(joints)
