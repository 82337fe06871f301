"""Random people performing windows of the library.

The library has one build, bent knees, still collars and hardly anyone on the floor. Real people differ, and a
network would learn a few hours of motion by heart, so every window is altered, and a lifelike one more so.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ..arrays import like, norm
from ..body.kinematics import posed_points, reach, turns_from_poses
from ..body.skeleton import (
    ADULT_BUILD,
    ANKLES,
    BALLS,
    BUILD_NAMES,
    COLLARS,
    CONTACT_JOINTS,
    DEFAULT_REST,
    ELBOWS,
    HANDS,
    HIPS,
    JOINT_NAMES,
    JOINTS,
    KNEES,
    PELVIS,
    POINT_NAMES,
    SHOULDERS,
    SPINE,
    TELLING_BUILD,
    WRISTS,
    mirrored,
    rest_from_build,
)
from ..geometry.rotations import compose, matrix_from_axes, matrix_from_rotvec, rotate
from ..tracking.network.contract import RATE_HZ, WINDOW_FRAMES
from ..tracking.network.mirror import mirror_contacts, mirror_turns
from .library import ANKLE_PATHS, PELVIS_PATH, POSES, ROOT_AXES, Library
from .postures import made_up_motion, with_arms
from .sampler import TorchSampler

CHILD_SHARE, REVERSED_SHARE, SHAKING_SHARE = 0.06, 0.06, 0.1
# Shares of plain windows, and of lifelike ones.
MADE_UP_SHARES, FREE_ARMS_SHARES, BORROWED_ARMS_SHARES = (0.03, 0.18), (0.02, 0.14), (0.2, 0.3)
STRAIGHT_KNEES_SHARES, OTHER_PACE_SHARES = (0.3, 0.85), (0.03, 0.25)
# How far each joint is turned from the recording, in radians.
POSTURE_RAD = {
    **{"spine1": 0.04, "spine2": 0.04, "spine3": 0.04, "neck": 0.07, "head": 0.1, "collar": 0.07},
    **{"shoulder": 0.12, "elbow": 0.06, "wrist": 0.1, "hip": 0.05},
}
PLANTED_M_S = 0.18
# Heights under which an ankle or a ball can be bearing weight, for a person of the template's size.
PLANTED_HEIGHTS_M = (0.125, 0.125, 0.06, 0.06)
_ARMS = COLLARS + SHOULDERS + ELBOWS + WRISTS + HANDS


class Performance(NamedTuple):
    build: Tensor  # [B, 14]
    turns: Tensor  # [B, T, 24, 3, 3]
    points: Tensor  # [B, T, 35, 3] over a floor at zero
    contacts: Tensor  # [B, T, 4]
    present: Tensor  # [B, T] false beyond the ends of a short clip

    def mirrored(self) -> "Performance":
        points = self.points[:, :, mirrored(POINT_NAMES)] * like((-1, 1, 1), self.points)
        return self._replace(
            turns=mirror_turns(self.turns), points=points, contacts=mirror_contacts(self.contacts)
        )


def perform(library: Library, lifelike: Tensor, sampler: TorchSampler) -> Performance:
    """A window for each of `lifelike` [B], which says whose motion may stray far from the library's."""
    count = len(lifelike)

    def chosen(shares: tuple[float, float]) -> Tensor:
        return sampler.chance(torch.where(lifelike, shares[1], shares[0]), count)

    frames, present, flat_floor = _draw_windows(library, chosen(OTHER_PACE_SHARES), sampler)
    build = _draw_builds(count, sampler)
    rest = rest_from_build(build)[:, None]
    recorded = frames[..., POSES].unflatten(-1, (JOINTS, 3))
    root = matrix_from_axes(*frames[..., ROOT_AXES].unflatten(-1, (2, 3)).unbind(-2))
    scale = rest[..., ANKLES[0], 1, None] / DEFAULT_REST[ANKLES[0], 1]
    ankles = frames[..., ANKLE_PATHS].unflatten(-1, (2, 3)) * scale[..., None]

    other, other_present, _ = _draw_windows(library, chosen(OTHER_PACE_SHARES), sampler)
    borrow = (chosen(BORROWED_ARMS_SHARES) & other_present.all(1))[:, None, None, None]
    poses = recorded.clone()
    poses[:, :, _ARMS] = torch.where(borrow, other[..., POSES].unflatten(-1, (JOINTS, 3)), poses)[:, :, _ARMS]
    poses = _vary_posture(poses, 1 + 0.5 * lifelike, sampler) + _shaking(count, sampler)
    turns, feet = _turns(root, poses), root[:, :, None]
    for pair in (HIPS, KNEES, ANKLES):  # the feet stay as they were
        feet = compose(feet, matrix_from_rotvec(recorded[:, :, pair]))
    turns[:, :, ANKLES] = turns[:, :, BALLS] = feet
    free = chosen(FREE_ARMS_SHARES)
    if free.any():
        turns[free] = _wave_arms(turns[free], sampler)
    pelvis = _stand_on(
        ankles, rest, turns, frames[..., PELVIS_PATH] * scale, chosen(STRAIGHT_KNEES_SHARES), sampler
    )
    made_up = chosen(MADE_UP_SHARES)
    if made_up.any():
        turns[made_up], pelvis[made_up] = made_up_motion(poses[made_up], rest[made_up], sampler)

    heading = matrix_from_rotvec(sampler.between(0, 2 * math.pi, count, 1, 1) * like((0, 0, 1), pelvis))
    turns = compose(heading[:, :, None], turns)
    pelvis = rotate(heading, pelvis - pelvis.mean(1, keepdim=True) * like((1, 1, 0), pelvis))
    feet = posed_points(rest, turns, pelvis)[:, :, CONTACT_JOINTS]
    still = norm(torch.gradient(feet, dim=1)[0]) * RATE_HZ < PLANTED_M_S
    grounded = feet[..., 2] < like(PLANTED_HEIGHTS_M, feet) * scale
    _bend_toes(turns, feet[:, :, 2:, 2])
    contacts = still & (grounded | ~(flat_floor | made_up)[:, None, None])
    return Performance(build, turns, posed_points(rest, turns, pelvis), contacts, present)


def _draw_windows(
    library: Library, other_pace: Tensor, sampler: TorchSampler
) -> tuple[Tensor, Tensor, Tensor]:
    """Library columns [B, T, 87], mirrored half the time, and played a little or much faster or slower."""
    count = len(other_pace)
    clips = torch.searchsorted(library.cumulative_share, sampler.uniform(count)).clamp(
        max=len(library.starts) - 1
    )
    last = library.lengths[clips, None] - 1
    speed = torch.where(
        other_pace[:, None], *(sampler.log_between(*x, count, 1) for x in ((0.3, 1.8), (0.8, 1.3)))
    )
    speed = speed * (1 - 2 * sampler.chance(REVERSED_SHARE, count, 1))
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
    youth = sampler.chance(CHILD_SHARE, count, 1) * sampler.between(0.1, 0.8, count, 1)
    build[:, :1] += youth * (youth > 0.5)  # tracking shows the network the smallest at the usual size
    childlike = {"size": -1, "head": 0.65, "trunk": 0.15, "neck": 0.2}
    return build + youth * like([childlike.get(name, 0) for name in BUILD_NAMES], build)


def _turns(root: Tensor, poses: Tensor) -> Tensor:
    upright = poses.clone()
    upright[:, :, PELVIS] = 0
    return compose(root[:, :, None], turns_from_poses(upright))


def _vary_posture(poses: Tensor, freedom: Tensor, sampler: TorchSampler) -> Tensor:
    count = len(poses)
    angles = like([POSTURE_RAD.get(name.rpartition("_")[2], 0) for name in JOINT_NAMES], poses)[:, None]
    change = 0.7 * sampler.normal(count, 1, JOINTS, 3) + 0.5 * sampler.sway(4.0, count, JOINTS, 3)
    freedom = freedom[:, None, None, None]
    varied = poses + change * angles * freedom * sampler.between(0, 1.2, count, 1, 1, 1)
    # The trunk and the arms move more, or less, about their mean.
    moving = (poses - poses.mean(1, keepdim=True))[:, :, SPINE + SHOULDERS]
    varied[:, :, SPINE + SHOULDERS] += moving * 0.1 * freedom * sampler.normal(count, 1, 1, 1)
    # Collars take a share of the arms' rise and reach.
    share = sampler.chance(0.5, count, 1, 1, 1) * sampler.between(0.05, 0.25, count, 1, 1, 1)
    hanging = like(((0, 0, -1.0), (0, 0, 1.0)), poses)
    shrug = share * (poses[:, :, SHOULDERS] - hanging) * like((0, 0.6, 1), poses)
    varied[:, :, COLLARS] += shrug
    varied[:, :, SHOULDERS] -= shrug
    return varied


def _shaking(count: int, sampler: TorchSampler) -> Tensor:
    """[B, T, 24, 3] to add to poses: clapping, waving and drumming, which the library is too smooth for."""
    each = (count, 1, 1)
    rate_hz = sampler.log_between(1.5, 7.5, *each)
    phase = sampler.seconds[:, None] * rate_hz + 0.15 * sampler.sway(3.0, count, 1) + sampler.uniform(*each)
    phase = phase + sampler.chance(0.4, *each) * sampler.uniform(count, 1, 2)
    swing = sampler.between(0.1, 0.6, *each) * (5 / rate_hz).clamp(max=1) * sampler.chance(0.8, count, 1, 2)
    swing = swing * sampler.chance(SHAKING_SHARE, *each) * (1.2 + sampler.sway(5.0, count, 1)).clamp(0, 1)
    wave, change = swing * torch.sin(2 * math.pi * phase), swing.new_zeros(count, WINDOW_FRAMES, JOINTS, 3)
    change[:, :, ELBOWS, 1] = (swing + wave) * sampler.chance(0.8, *each) * like((-1, 1), wave)
    axes = 0.3 * sampler.normal(count, 1, 1, 3) * like(((1, 1, 1), (1, -1, -1)), wave)
    change[:, :, SHOULDERS] = wave[..., None] * axes
    return change


def _wave_arms(turns: Tensor, sampler: TorchSampler) -> Tensor:
    """`turns` with arms that wander over their whole range, half the time together."""
    count = len(turns)
    drive = sampler.sway(sampler.log_between(2, 10, count, 1, 1, 1), count, 2, 4)
    drive = 1.2 * sampler.normal(count, 1, 2, 4) + drive * sampler.between(0.1, 1.5, count, 1, 1, 1)
    drive = torch.where(sampler.chance(0.5, count, 1, 1, 1), 0.9 * drive[:, :, :1] + 0.1 * drive, drive)
    # The rise, azimuth, twist and elbow's bend: their least and most, and the logit of their usual share.
    low, high, usual = like(((0.05, -0.5, -1.1, -0.2), (3.0, 1.9, 1.4, 2.6), (-0.9, 0, 0, 0)), turns)
    rise, azimuth, twist, bend = (low + (high - low) * (drive + usual).sigmoid()).unbind(-1)
    return with_arms(turns, rise, azimuth, twist, bend.clamp(min=0.03))


def _stand_on(
    ankles: Tensor, rest: Tensor, turns: Tensor, pelvis: Tensor, straighten: Tensor, sampler: TorchSampler
) -> Tensor:
    """Bend the legs in `turns` to reach `ankles`; return the pelvis, raised to `straighten` some knees."""
    count = len(turns)
    pelvis = pelvis + sampler.sway(3.0, count, 3) * sampler.between(0, 0.008, count, 1, 1)
    joints = posed_points(rest, turns, pelvis)
    thigh, shin = joints[:, :, KNEES] - joints[:, :, HIPS], joints[:, :, ANKLES] - joints[:, :, KNEES]
    slack = (0.9997 * (norm(thigh) + norm(shin)) - norm(ankles - joints[:, :, HIPS])).amin(-1, keepdim=True)
    wish = straighten[:, None, None] * sampler.between(0.005, 0.05, count, 1, 1)
    rise = torch.minimum(wish, slack).transpose(1, 2)
    rise = torch.nn.functional.avg_pool1d(rise, 5, 1, 2, count_include_pad=False).transpose(1, 2)
    lift = rise * like((0, 0, 1), pelvis)
    upper, lower = reach(thigh, shin, ankles - joints[:, :, HIPS] - lift[:, :, None], turns[:, :, HIPS, :, 0])
    turns[:, :, HIPS], turns[:, :, KNEES] = (
        compose(upper, turns[:, :, HIPS]),
        compose(lower, turns[:, :, KNEES]),
    )
    return pelvis + lift


def _bend_toes(turns: Tensor, ball_heights: Tensor) -> None:
    """Toes stay level while the heel rises off the floor."""
    pitch = (-turns[:, :, ANKLES, 2, 2]).clamp(0, 0.85).asin()
    bend = pitch * ((0.09 - ball_heights) / 0.055).clamp(0, 1) * (turns[:, :, ANKLES, 2, 1] > -0.1)
    turns[:, :, BALLS] = compose(
        turns[:, :, BALLS], matrix_from_rotvec(bend[..., None] * like((-1, 0, 0), turns))
    )
