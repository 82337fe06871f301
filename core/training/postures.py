"""Motion that the library lacks, made up from key poses: chairs, exercise, floor work and inversions."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..arrays import like, unit
from ..body.flesh import FLESH_M
from ..body.kinematics import posed_points, turns_from_local
from ..body.skeleton import (
    ANKLES,
    BALLS,
    CHEST,
    COLLARS,
    ELBOWS,
    HANDS,
    HEAD,
    HIPS,
    KNEES,
    PELVIS,
    SHOULDERS,
    SPINE,
    WRISTS,
)
from ..geometry.rotations import compose, matrix_from_axes, matrix_from_rotvec
from .sampler import TorchSampler


class KeyPose(NamedTuple):
    """Angles are in degrees. Pitch and bend are forwards; pairs are the left side, then the right."""

    pitch: float
    spine: float
    hips: tuple[float, float]
    knees: tuple[float, float]
    abduction: float = 5
    turnout: float = 5
    pointed: float = 0  # the feet
    flat: tuple[float, float] = (0, 0)  # 1 for a sole that is level
    arms: tuple[float, float] = (0, 0)  # their rise to the front, and the elbows' bend, if they bear weight
    on_hands: float = 0
    level: float = 0  # 1 if both ends of the body rest on the floor


FLAT = (1, 1)
KEY_POSES = {
    "stand": KeyPose(0, 0, (0, 0), (2, 2), 2, flat=FLAT),
    "wide": KeyPose(0, 0, (3, 3), (3, 3), 25, 15, flat=FLAT),
    "chair": KeyPose(-10, 14, (76, 76), (88, 88), 8, flat=FLAT),
    "slouch": KeyPose(-28, 25, (52, 52), (55, 55), 10, flat=(0.7, 0.7)),
    "rising": KeyPose(22, 20, (105, 105), (98, 98), 8, flat=FLAT),
    "half squat": KeyPose(20, 6, (70, 70), (75, 75), 8, flat=FLAT),
    "squat": KeyPose(22, 18, (115, 115), (122, 122), 15, 12, flat=FLAT),
    "bow": KeyPose(55, 35, (66, 66), (12, 12), flat=FLAT),
    "lunge": KeyPose(5, 0, (75, -22), (80, 35), pointed=-5, flat=(1, 0)),
    "one leg": KeyPose(0, 0, (0, 70), (2, 95), pointed=20, flat=(1, 0)),
    "one knee": KeyPose(0, 0, (92, -5), (90, 92), pointed=30, flat=(1, 0)),
    "kneel": KeyPose(0, 0, (0, 0), (96, 96), pointed=55),
    "on heels": KeyPose(-3, 10, (68, 68), (152, 152), pointed=60),
    "long sit": KeyPose(-30, 35, (56, 56), (6, 6), 10, 12, 25),
    "knees up": KeyPose(-30, 35, (102, 102), (100, 100), 12, pointed=35),
    "cross-legged": KeyPose(-18, 25, (85, 85), (135, 135), 40, 70, 35),
    "supine": KeyPose(-90, 0, (2, 2), (4, 4), 6, 15, 35, level=1),
    "supine, knees up": KeyPose(-90, 5, (50, 50), (100, 100), 8, flat=FLAT, level=1),
    "prone": KeyPose(90, -8, (0, 0), (8, 8), pointed=55, level=1),
    "all fours": KeyPose(80, 5, (80, 80), (92, 92), pointed=55, arms=(85, 6), on_hands=1, level=1),
    "plank": KeyPose(70, 0, (3, 3), (2, 2), 3, arms=(72, 4), on_hands=1, level=1),
    "low plank": KeyPose(84, 0, (3, 3), (2, 2), 3, arms=(5, 100), on_hands=1, level=1),
    "pike": KeyPose(130, 5, (90, 90), (5, 5), pointed=-20, arms=(160, 4), on_hands=1, level=1),
    "handstand": KeyPose(180, -8, (0, 0), (8, 8), 8, pointed=40, arms=(172, 4), on_hands=1),
    "headstand": KeyPose(175, 5, (55, 25), (60, 30), 20, pointed=40, arms=(100, 95), on_hands=1),
}
# The poses that a window goes between.
MOVES = (
    *(("stand", to) for to in ("stand", "wide", "half squat", "squat", "bow", "lunge", "one leg", "rising")),
    *(("stand", "half squat"), ("stand", "rising"), ("wide", "half squat"), ("lunge", "one knee")),
    *(("chair", to) for to in ("chair", "slouch", "rising", "stand", "chair", "rising")),
    *(("kneel", to) for to in ("one knee", "on heels", "all fours")),
    *(("knees up", to) for to in ("squat", "long sit", "cross-legged", "supine, knees up")),
    *(("long sit", "supine"), ("long sit", "cross-legged"), ("supine", "supine, knees up")),
    *(("plank", to) for to in ("low plank", "all fours", "pike")),
    *(("prone", "low plank"), ("pike", "handstand"), ("handstand", "headstand")),
)
SUPPORT_M = 0.015  # points within about this of the lowest share the body's weight

_FRONT, _REAR = [HEAD, CHEST, *SHOULDERS], [*HIPS, *KNEES, *ANKLES, *BALLS]
_SIDES = (1, -1)


def about(axis: int, angles: Tensor) -> Tensor:
    """[..., 3, 3] rotations about one axis."""
    return matrix_from_rotvec(angles[..., None] * like([index == axis for index in range(3)], angles))


def with_arms(turns: Tensor, rise: Tensor, azimuth: Tensor, twist: Tensor, bend: Tensor) -> Tensor:
    """`turns` with other arms. Each angle is [B, T, 2]: the rise from hanging, towards `azimuth` (0 is
    sideways, a right angle forwards); the inward twist; and the elbow's bend."""
    side, turns = like(_SIDES, turns), turns.clone()
    swing = rise[..., None] * torch.stack([-azimuth.sin(), 0 * azimuth, side * azimuth.cos()], -1)
    arm = compose(matrix_from_rotvec(swing), compose(about(2, -side * math.pi / 2), about(0, twist)))
    chest = turns[:, :, CHEST, None]
    turns[:, :, COLLARS] = compose(chest, about(2, 0.15 * side * (rise - 0.7).clamp(min=0)))
    turns[:, :, SHOULDERS] = upper = compose(chest, arm)
    turns[:, :, ELBOWS] = turns[:, :, WRISTS] = turns[:, :, HANDS] = compose(upper, about(1, -side * bend))
    return turns


def made_up_motion(poses: Tensor, rest: Tensor, sampler: TorchSampler) -> tuple[Tensor, Tensor]:
    """Turns and a pelvis that move between two key poses on the floor, with the upper body of `poses`."""
    count = len(poses)
    values = _between_key_poses(poses, sampler)
    pitch, spine, hips, knees, abduction, turnout, pointed, flat, arms, on_hands, level = values
    side, loose = like(_SIDES, poses), sampler.sway(6.0, count, 5, 2)
    loose = loose * sampler.log_between(0.008, 0.08, count, 1, 1, 1) * (2.2 - 1.2 * flat[:, :, None])

    poses = poses.clone()
    poses[:, :, SPINE] = 0.4 * poses[:, :, SPINE] + spine[..., None] / 3 * like((1, 0, 0), poses)
    poses[:, :, PELVIS] = pitch * like((1, 0, 0), poses)
    local = matrix_from_rotvec(poses)
    spread = about(2, side * (abduction + loose[:, :, 0])), about(1, side * (turnout + loose[:, :, 1]))
    local[:, :, HIPS] = compose(about(0, loose[:, :, 2] - hips), compose(*spread))
    local[:, :, KNEES] = about(0, (knees + loose[:, :, 3]).abs())
    local[:, :, ANKLES] = about(0, pointed + loose[:, :, 4])
    on_side = (
        (pitch.amax(1, True) < -1.4) * sampler.chance(0.5, count, 1, 1) * sampler.between(-2, 2, count, 1, 1)
    )
    local[:, :, PELVIS] = compose(local[:, :, PELVIS], about(1, on_side[..., 0]))
    turns = compose(about(0, like(math.pi / 2, poses)), turns_from_local(local))

    forwards = math.pi / 2 - sampler.between(0, 0.5, count, 1, 1) + 0 * hips
    bearing = with_arms(turns, arms[..., :1] + 0 * hips, forwards, 0 * hips, arms[..., 1:] + 0 * hips)
    bearing[:, :, WRISTS + HANDS] = about(2, -like(_SIDES * 2, poses) * math.pi / 2) @ about(
        0, like(math.pi / 2, poses)
    )
    turns = _blend(turns, bearing, (2 * on_hands).clamp(max=1))
    turns = compose(about(0, level[..., 0] * _tilt(rest, turns, on_hands))[:, :, None], turns)
    feet = turns[:, :, ANKLES]
    across = unit(feet[..., 0] * like((1, 1, 0), feet))
    soles = matrix_from_axes(across, like((0, 0, 1), feet).expand_as(across))
    turns[:, :, ANKLES] = turns[:, :, BALLS] = _blend(feet, soles, flat * (on_side == 0))
    return turns, _resting(posed_points(rest, turns, 0 * poses[:, :, 0]))


def _between_key_poses(poses: Tensor, sampler: TorchSampler) -> tuple[Tensor, ...]:
    """The fields of KeyPose [B, T, 1 or 2], in radians: held, changing once, or going to and fro."""
    count, widths = len(poses), [len(x) if isinstance(x, tuple) else 1 for x in KEY_POSES["stand"]]
    table = [
        [torch.cat([torch.tensor(x).reshape(-1) for x in KEY_POSES[n]]).tolist() for n in m] for m in MOVES
    ]
    ends = like(table, poses)[(sampler.uniform(count) * len(MOVES)).long().clamp(max=len(MOVES) - 1)]
    phase = sampler.seconds / sampler.log_between(1.7, 12, count, 1) + sampler.uniform(count, 1)
    mix = (torch.sin(2 * math.pi * phase) * sampler.log_between(0.5, 1.2, count, 1) + 0.5).clamp(0, 1)
    mix = (mix * mix * (3 - 2 * mix))[..., None]
    fields = KeyPose(*(ends[:, :1] + mix * (ends[:, 1:] - ends[:, :1])).split(widths, -1))._asdict()
    lean = 9 * sampler.normal(count, 1, 1)  # of the trunk over the thighs
    fields["pitch"] = fields["pitch"] + lean * fields["hips"][..., :1] / 90
    fields["hips"] = fields["hips"] * (1 + lean / 90)
    fields["spine"] = fields["spine"] + 7 * sampler.normal(count, 1, 1)
    for name, spread in (("hips", 0.07), ("knees", 0.08), ("abduction", 0.35), ("turnout", 0.3)):
        fields[name] = fields[name] * (1 + spread * sampler.normal(count, 1, 1))
    fields["knees"] = fields["knees"].clamp(max=155)
    other_leg = sampler.chance(0.5, count, 1, 1)
    for name in ("hips", "knees", "flat"):
        fields[name] = torch.where(other_leg, fields[name].flip(-1), fields[name])
    return tuple(x if name in ("flat", "on_hands", "level") else x.deg2rad() for name, x in fields.items())


def _blend(a: Tensor, b: Tensor, share: Tensor) -> Tensor:
    mixed = a + share[..., None, None] * (b - a)
    return matrix_from_axes(mixed[..., 0], mixed[..., 1])


def _tilt(rest: Tensor, turns: Tensor, on_hands: Tensor) -> Tensor:
    """[B, T] the turn about X that brings the lowest points of the body's two ends level."""
    points = posed_points(rest, turns, 0 * turns[:, :, 0, 0])
    points[..., 2] -= like(FLESH_M, points)
    front, hands, rear = (
        (points[:, :, part] * (-points[:, :, part, 2:] / 0.03).softmax(2)).sum(2)
        for part in (_FRONT, WRISTS, _REAR)
    )
    span = front + on_hands * (hands - front) - rear
    return -(span[..., 2] * span[..., 1] / (span[..., 1] ** 2 + 0.02)).atan()


def _resting(points: Tensor) -> Tensor:
    """[B, T, 3] the pelvis that keeps the lowest of these points on the floor, and still."""
    heights = points[..., 2] - like(FLESH_M, points)
    support = (-heights / SUPPORT_M).softmax(2)[..., None]
    path = -(points.diff(dim=1, prepend=points[:, :1]) * support).sum(2).cumsum(1)
    path[..., 2] = 0.002 * torch.logsumexp(-heights / 0.002, 2)
    return path
