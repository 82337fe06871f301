"""A BVH file as a take, through the bone mapping that retargeting uses. BVH states no unit and no axes."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, norm
from ...body.kinematics import poses_from_turns
from ...body.model import with_markers
from ...body.skeleton import DEFAULT_REST, JOINTS, LEGS
from ...geometry.rotations import rigid, rotate
from ...retarget.bones import Bones
from ...retarget.humanoid import Humanoid, leg_length
from ...retarget.mapping import find_mapping
from ...retarget.rest_pose import SAMPLE_FRAMES, humanoid_in_motion, with_flat_feet
from ...retarget.rigid_skeleton import fit_rigid_skeleton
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
# No two limbs turn this fast, and this far in one frame, but for the moment in which they leave a T-pose.
LEAP_RAD_S, LEAP_RAD, LEAP_S = np.radians(1200), np.radians(15), 0.05


def read_bvh(source: Source) -> Take:
    bvh = parse_bvh(source)
    rate = source.rate(1 / bvh.step_s if bvh.step_s else 0.0)
    rate = round(rate) if abs(rate - round(rate)) < 4e-4 * rate else rate  # 0.03333 means 30
    sample = replace(bvh, values=bvh.values[:: len(bvh.values) // SAMPLE_FRAMES + 1])
    bones, humanoid, up = _calibrate(source, sample)
    scale = _metres_per_unit(source, leg_length(humanoid.rest_points))
    joints, turns = humanoid.posed(_from_rest(bvh, bones, humanoid.bones))
    if start := _frames_of_reference_pose(turns, rate):
        joints, turns = joints[start:], turns[start:]
        source.notes.append(
            f"The motion starts at frame {start + 1}: the reference pose before it was left out."
        )
    rest, turns, pelvis = fit_rigid_skeleton(joints * scale, turns)
    track = Track(0, with_sloping_feet(rest), np.arange(len(turns)) / rate, poses_from_turns(turns), pelvis)
    return source.take([track], up)


def _calibrate(source: Source, bvh: Bvh) -> tuple[Bones, Humanoid, str]:
    """Also gives the axis that is up."""
    names, parents = zip(*((joint.name, joint.parent) for joint in bvh.joints), strict=True)
    # Position channels take the place of offsets, which some exporters then leave at zero.
    heads = np.array([np.median(bvh.translation(index), 0) for index in range(len(names))])
    for index, parent in enumerate(parents):
        heads[index] += heads[parent] * (parent >= 0)
    tails = heads.copy()
    tails[[parent for parent in parents if parent >= 0]] = heads[np.array(parents) >= 0]
    bones = Bones(names, parents, heads, tails)
    if fault := mapping_fault(mapping := find_mapping(bones), names):
        raise source.error(fault, "Choose a file with a two-legged, two-armed skeleton")
    T_world_rest = _from_rest(bvh, bones, list(range(len(names))))
    humanoid = humanoid_in_motion(bones, mapping, str(source.path), T_world_rest)
    up = source.up_axis("y", humanoid.posed(T_world_rest[:, humanoid.bones])[1])
    return bones, with_flat_feet(humanoid, T_world_rest, UPRIGHT[up][2]), up


def _from_rest(bvh: Bvh, bones: Bones, indices: list[int]) -> Floats:
    """[T, J, 4, 4] how far these joints have moved from the zero pose."""
    rotations, positions = bvh.posed(indices)
    return rigid(rotations, positions - rotate(rotations, bones.heads[indices]))


def _metres_per_unit(source: Source, leg: float) -> float:
    for name, (scale, shortest, longest) in _UNITS.items():
        if shortest <= leg * scale <= longest:
            source.notes.append(f"From the length of the legs, the file is in {name}.")
            return scale
    source.notes.append("The file is in no usual unit, so the person was given an average size.")
    return leg_length(DEFAULT_REST) / leg


def _frames_of_reference_pose(turns: Floats, rate: float) -> int:
    """How many frames at the start hold a T-pose, or leap from it to the motion."""
    turns = turns[: round(LEAP_S * rate) + 3]
    angles = np.arccos((((turns[1:] * turns[:-1]).sum((2, 3)) - 1) / 2).clip(-1, 1))
    return int(np.argmin(np.append((angles > max(LEAP_RAD_S / rate, LEAP_RAD)).sum(1) >= 2, True)))


def with_sloping_feet(rest: Floats) -> Floats:
    """Soles are placed from how far the ball is under the ankle, and some rigs have the two level."""
    joints = rest[:JOINTS].copy()
    for _, _, ankle, ball in LEGS:
        length = max(norm(joints[ball] - joints[ankle]), 0.05)
        joints[ball, 1] = min(joints[ball, 1], joints[ankle, 1] - 0.2 * length)
        joints[ball, 2] = max(joints[ball, 2], joints[ankle, 2] + 0.4 * length)
    return with_markers(joints)
