"""Random people performing windows of the library.

The library has one build, bent knees, still collars and hardly anyone on the floor. Real people differ, and a
network would learn a few hours of motion by heart, so every window is altered.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..arrays import like, norm
from ..body.kinematics import posed_points, reach, turns_from_poses
from ..body.skeleton import (
    ADULT_BUILD,
    BUILD_NAMES,
    CONTACT_JOINTS,
    JOINT_NAMES,
    JOINTS,
    TELLING_BUILD,
    mirrored,
    rest_from_build,
)
from ..geometry.rotations import compose, matrix_from_axes, matrix_from_rotvec, rotate
from ..tracking.network.contract import RATE_HZ, WINDOW_FRAMES
from .library import ANKLES, PELVIS, POSES, ROOT_AXES, Library
from .sampler import TorchSampler

CHILD_SHARE, FLOOR_POSE_SHARE, BORROWED_ARMS_SHARE, REVERSED_SHARE = 0.06, 0.06, 0.2, 0.06
# How far each joint is turned from the recording, in radians.
POSTURE_RAD = {
    **{"spine1": 0.04, "spine2": 0.04, "spine3": 0.04, "neck": 0.07, "head": 0.1, "collar": 0.07},
    **{"shoulder": 0.12, "elbow": 0.06, "wrist": 0.1, "hip": 0.05},
}
# Trunk pitch, hip flexion and knee flexion in degrees.
FLOOR_POSES = (
    *((-90, 5, 10), (-90, 50, 100), (90, 0, 20)),  # supine, supine with knees up, prone
    *((-15, 75, 10), (-10, 120, 100)),  # sitting, with straight and with bent legs
    *((85, 85, 90), (0, 0, 95), (5, 70, 150)),  # on all fours, kneeling up, kneeling down
)
PLANTED_M_S = 0.18
# Heights under which an ankle or a ball can be bearing weight, for a person of the template's size.
PLANTED_HEIGHTS_M = (0.125, 0.125, 0.06, 0.06)
HIPS, KNEES, ANKLE_JOINTS, FEET = slice(1, 3), slice(4, 6), slice(7, 9), slice(10, 12)
_ARMS = [13, 14, *range(16, 24)]


class Performance(NamedTuple):
    build: Tensor  # [B, 14]
    turns: Tensor  # [B, T, 24, 3, 3]
    points: Tensor  # [B, T, 35, 3] over a floor at zero
    contacts: Tensor  # [B, T, 4]
    present: Tensor  # [B, T] false beyond the ends of a short clip


def perform(library: Library, count: int, sampler: TorchSampler) -> Performance:
    frames, present, flat_floor = _draw_windows(library, count, sampler)
    build = _draw_builds(count, sampler)
    rest = rest_from_build(build)[:, None]
    poses = frames[..., POSES].unflatten(-1, (JOINTS, 3))
    root = matrix_from_axes(*frames[..., ROOT_AXES].unflatten(-1, (2, 3)).unbind(-2))
    scale = (rest[..., 7, 1] / rest_from_build(0 * build)[:, None, 7, 1])[..., None]
    pelvis, ankles = frames[..., PELVIS] * scale, frames[..., ANKLES].unflatten(-1, (2, 3)) * scale[..., None]

    other, other_present, _ = _draw_windows(library, count, sampler)
    borrow = (sampler.chance(BORROWED_ARMS_SHARE, count) & other_present.all(1))[:, None, None, None]
    poses[:, :, _ARMS] = torch.where(borrow, other[..., POSES].unflatten(-1, (JOINTS, 3)), poses)[:, :, _ARMS]
    standing = _turns(root, _vary_posture(poses, sampler))
    standing[:, :, 7:9] = standing[:, :, 10:12] = _turns(root, poses)[:, :, 7:9]  # feet stay as they were
    pelvis = _stand_on(ankles, rest, standing, pelvis, sampler)

    low = sampler.chance(FLOOR_POSE_SHARE, count, 1, 1)
    lying, lying_pelvis = _floor_pose(poses, rest, sampler)
    turns = torch.where(low[..., None, None], lying, standing)
    pelvis = torch.where(low, lying_pelvis, pelvis)
    heading = matrix_from_rotvec(sampler.between(0, 2 * math.pi, count, 1, 1) * like((0, 0, 1), pelvis))
    turns = compose(heading[:, :, None], turns)
    pelvis = rotate(heading, pelvis - pelvis.mean(1, keepdim=True) * like((1, 1, 0), pelvis))

    feet = posed_points(rest, turns, pelvis)[:, :, CONTACT_JOINTS]
    still = norm(torch.gradient(feet, dim=1)[0]) * RATE_HZ < PLANTED_M_S
    grounded = feet[..., 2] < like(PLANTED_HEIGHTS_M, feet) * scale
    _bend_toes(turns, feet[:, :, 2:, 2], low)
    contacts = still & (grounded | ~flat_floor[:, None, None])
    return Performance(build, turns, posed_points(rest, turns, pelvis), contacts, present)


def _draw_windows(library: Library, count: int, sampler: TorchSampler) -> tuple[Tensor, Tensor, Tensor]:
    """Library columns [B, T, 87], played at another speed and mirrored half the time."""
    clips = torch.searchsorted(library.cumulative_share, sampler.uniform(count)).clamp(
        max=len(library.starts) - 1
    )
    last = library.lengths[clips, None] - 1
    speed = sampler.log_between(0.8, 1.3, count, 1) * (1 - 2 * sampler.chance(REVERSED_SHARE, count, 1))
    margin = torch.minimum(last / 2, 0.42 * WINDOW_FRAMES * speed.abs())
    middle = margin + (last - 2 * margin) * sampler.uniform(count, 1)
    place = middle + (sampler.seconds * RATE_HZ - WINDOW_FRAMES / 2) * speed
    present = (place >= 0) & (place <= last)
    place = torch.minimum(place.clamp(min=0), last)
    a, b, c, d = (
        library.frames[library.starts[clips, None] + torch.minimum((place.long() + step).clamp(min=0), last)]
        for step in (-1, 0, 1, 2)
    )
    t = place.frac()[..., None]
    frames = b + t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))) / 2  # Catmull-Rom

    twins = [*mirrored(JOINT_NAMES), 24, 25, 26, 28, 27]
    signs = like([(1, -1, -1)] * (JOINTS + 1) + [(-1, 1, 1)] * 4, frames)
    mirror = (frames.unflatten(-1, (-1, 3))[:, :, twins] * signs).flatten(2)
    return torch.where(sampler.chance(0.5, count, 1, 1), mirror, frames), present, library.flat_floor[clips]


def _draw_builds(count: int, sampler: TorchSampler) -> Tensor:
    noise = sampler.normal(count, len(BUILD_NAMES))
    mean, spread = like([ADULT_BUILD[name] for name in BUILD_NAMES], noise).T
    major = like([name in TELLING_BUILD for name in BUILD_NAMES], noise)
    build = mean + spread * noise * torch.maximum(major, sampler.between(0.15, 1.3, count, 1))
    youth = sampler.chance(CHILD_SHARE, count, 1) * sampler.between(0.1, 0.5, count, 1)
    childlike = {"size": -1, "head": 0.65, "trunk": 0.15, "neck": 0.2}
    return build + youth * like([childlike.get(name, 0) for name in BUILD_NAMES], build)


def _turns(root: Tensor, poses: Tensor) -> Tensor:
    upright = poses.clone()
    upright[:, :, 0] = 0
    return compose(root[:, :, None], turns_from_poses(upright))


def _vary_posture(poses: Tensor, sampler: TorchSampler) -> Tensor:
    count = len(poses)
    angles = like([POSTURE_RAD.get(name.rpartition("_")[2], 0) for name in JOINT_NAMES], poses)[:, None]
    change = 0.7 * sampler.normal(count, 1, JOINTS, 3) + 0.5 * sampler.sway(4.0, count, JOINTS, 3)
    varied = poses + change * angles * sampler.between(0, 1.2, count, 1, 1, 1)
    # Collars take a share of the arms' rise and reach.
    share = sampler.chance(0.5, count, 1, 1, 1) * sampler.between(0.05, 0.25, count, 1, 1, 1)
    hanging = like(((0, 0, -1.0), (0, 0, 1.0)), poses)
    shrug = share * (poses[:, :, 16:18] - hanging) * like((0, 0.6, 1), poses)
    varied[:, :, 13:15] += shrug
    varied[:, :, 16:18] -= shrug
    return varied


def _stand_on(ankles: Tensor, rest: Tensor, turns: Tensor, pelvis: Tensor, sampler: TorchSampler) -> Tensor:
    """Bend the legs in `turns` to reach `ankles`; return the pelvis, often raised to straighten the knees."""
    count = len(turns)
    pelvis = pelvis + sampler.sway(3.0, count, 3) * sampler.between(0, 0.008, count, 1, 1)
    joints = posed_points(rest, turns, pelvis)
    thigh, shin = joints[:, :, KNEES] - joints[:, :, HIPS], joints[:, :, ANKLE_JOINTS] - joints[:, :, KNEES]
    slack = (0.9993 * (norm(thigh) + norm(shin)) - norm(ankles - joints[:, :, HIPS])).amin(-1, keepdim=True)
    wish = sampler.chance(0.4, count, 1, 1) * sampler.between(0, 0.035, count, 1, 1)
    rise = torch.minimum(wish, slack).transpose(1, 2)
    rise = torch.nn.functional.avg_pool1d(rise, 5, 1, 2, count_include_pad=False).transpose(1, 2)
    lift = rise * like((0, 0, 1), pelvis)
    upper, lower = reach(thigh, shin, ankles - joints[:, :, HIPS] - lift[:, :, None], turns[:, :, HIPS, :, 0])
    turns[:, :, HIPS], turns[:, :, KNEES] = (
        compose(upper, turns[:, :, HIPS]),
        compose(lower, turns[:, :, KNEES]),
    )
    return pelvis + lift


def _floor_pose(poses: Tensor, rest: Tensor, sampler: TorchSampler) -> tuple[Tensor, Tensor]:
    """The upper body's motion on legs that sit, kneel or lie: turns, and a pelvis that rests on the floor."""
    count = len(poses)
    kind = (sampler.uniform(count) * len(FLOOR_POSES)).long().clamp(max=len(FLOOR_POSES) - 1)
    pitch, hip, knee = like(FLOOR_POSES, poses).deg2rad()[kind, None, None].unbind(-1)
    poses = _vary_posture(poses, sampler)
    loose = sampler.sway(6.0, count, 7, 3) * sampler.between(0.02, 0.25, count, 1, 1, 1)
    poses[:, :, HIPS], poses[:, :, ANKLE_JOINTS], poses[:, :, KNEES] = loose[:, :, :2], loose[:, :, 2:4], 0
    poses[:, :, HIPS, 0] -= hip
    poses[:, :, KNEES, 0] = (knee + loose[:, :, 4, :2]).abs()
    on_side = (pitch < -1) * sampler.chance(0.4, count, 1, 1) * sampler.between(-1.7, 1.7, count, 1, 1)
    roll = matrix_from_rotvec(on_side * like((0, 1, 0), poses) + 0.3 * loose[:, :, 5])
    turns = _turns(compose(matrix_from_rotvec((math.pi / 2 + pitch) * like((1, 0, 0), poses)), roll), poses)
    pelvis = 0.2 * loose[:, :, 6]
    heights = posed_points(rest, turns, pelvis)[:, :, :16, 2]
    pelvis[..., 2] += 0.04 + 0.02 * torch.logsumexp(-heights / 0.02, -1)
    return turns, pelvis


def _bend_toes(turns: Tensor, ball_heights: Tensor, on_floor: Tensor) -> None:
    """Toes stay level while the heel rises off the floor."""
    pitch = (-turns[:, :, ANKLE_JOINTS, 2, 2]).clamp(0, 0.85).asin()
    bend = pitch * ((0.09 - ball_heights) / 0.055).clamp(0, 1) * ~on_floor
    turns[:, :, FEET] = compose(
        turns[:, :, FEET], matrix_from_rotvec(bend[..., None] * like((-1, 0, 0), turns))
    )
