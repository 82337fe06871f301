"""Random rigs around a performer. The network sees rays, so a camera is only a centre and a cone of view."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..arrays import like, norm, unit
from ..capture import Camera
from ..geometry.rays import triangulate
from ..geometry.rotations import compose, matrix_from_rotvec, rotate
from .sampler import TorchSampler

HEADSET_SHARE, SINGLE_SHARE = 0.38, 0.38  # of rigs with up to four cameras; the rest stand around the scene
FEW_CAMERAS = 4
HEAD_POSE_RANGE_M = 3.0  # where the network takes someone to be when it has only their face


class Viewpoints(NamedTuple):
    origins: Tensor  # [B, T, K, 3]
    forward: Tensor  # [B, T, K, 3]
    half_angle: Tensor  # [B, 1, K] 0 for a slot with no camera


def random_rig(pelvis: Tensor, slots: int, sampler: TorchSampler) -> Viewpoints:
    """Rigs of up to `slots` cameras for performers at `pelvis` [B, T, 3]."""
    count = len(pelvis)
    if slots > FEW_CAMERAS:
        return _surrounding(
            pelvis, sampler.log_between(FEW_CAMERAS + 0.5, slots + 0.5, count, 1, 1), slots, sampler
        )
    kind = sampler.uniform(count, 1, 1)
    cameras = torch.where(kind > 1 - SINGLE_SHARE, 1, sampler.between(2, 5.5, count, 1, 1))
    worn, around = _headset(pelvis, sampler), _surrounding(pelvis, cameras, slots, sampler)
    chosen = kind < HEADSET_SHARE
    return Viewpoints(
        *(torch.where(chosen.view(-1, *[1] * (a.ndim - 1)), a, b) for a, b in zip(worn, around, strict=True))
    )


def given_rig(cameras: Sequence[Camera], pelvis: Tensor, sampler: TorchSampler) -> Viewpoints:
    """A user's rig. One that is under half a metre across, or that has a trajectory, is carried about."""
    T_world_cam = np.stack([camera.T_world_cam(np.zeros(1))[0] for camera in cameras])
    origins, forward = T_world_cam[:, :3, 3], T_world_cam[:, :3, 2]
    corners = [(0, camera.lens.center[1]) for camera in cameras]
    rims = [
        camera.lens.unproject(np.array(edge, float))[2] for camera, edge in zip(cameras, corners, strict=True)
    ]
    half_angle = like(np.arccos(np.nan_to_num(rims)), pelvis).expand(len(pelvis), 1, -1)
    if np.ptp(origins, axis=0).max() < 0.5:
        center, ahead = origins.mean(0), forward.mean(0)
        level = matrix_from_rotvec(np.array([0, 0, -np.arctan2(ahead[1], ahead[0])]))
        height = like(center[2] if abs(center[2]) > 0.05 else 1.6, pelvis)
        offsets, axes = (like(rotate(level, vectors), pelvis) for vectors in (origins - center, forward))
        return Viewpoints(
            *_carry(offsets, axes, height, 0.6 * half_angle[..., :1], pelvis, sampler), half_angle
        )
    # The performer is put near the point that the cameras face, by moving the rig the other way.
    focus = triangulate(origins, forward, ridge=0.01)
    spread = 0.2 * np.ptp(origins[:, :2], axis=0).max()
    stand = (like(focus, pelvis) + spread * sampler.normal(len(pelvis), 1, 1, 3)) * like((1, 1, 0), pelvis)
    shape = (*pelvis.shape[:2], len(cameras), 3)
    return Viewpoints(
        (like(origins, pelvis) - stand).expand(shape), like(forward, pelvis).expand(shape), half_angle
    )


def wearer_rig(eyes: Tensor, head: Tensor, sampler: TorchSampler) -> Viewpoints:
    """Two fisheyes that look down from a headset at its wearer, then two cameras at right angles that stand
    for its own tracking. The wearer's `eyes` are [B, T, 3], and their `head` [B, T, 3, 3]."""
    count, side = len(eyes), like(((1, 1, 1), (-1, 1, 1)), eyes)
    mount = like((0.07, -0.02, 0.1), eyes) * (1 + 0.25 * sampler.normal(count, 1, 1, 3)) * side
    down = unit(like((0, -1, -0.2), eyes) + 0.12 * sampler.normal(count, 1, 1, 3)) * side
    azimuth = sampler.between(0, 2 * math.pi, count, 1, 1) + like((0, math.pi / 2), eyes)
    towards = _direction(azimuth, 0 * azimuth).expand(-1, eyes.shape[1], -1, -1)
    origins = eyes[:, :, None] + torch.cat([rotate(head[:, :, None], mount), -HEAD_POSE_RANGE_M * towards], 2)
    half_angle = (
        sampler.between(1.1, 1.6, count, 1, 1) * sampler.chance(0.75, count, 1, 1) * like((1, 1, 0, 0), eyes)
    )
    return Viewpoints(origins, torch.cat([rotate(head[:, :, None], down), towards], 2), half_angle)


def _direction(azimuth: Tensor, elevation: Tensor) -> Tensor:
    azimuth, elevation = torch.broadcast_tensors(azimuth, elevation)
    return torch.stack(
        [azimuth.cos() * elevation.cos(), azimuth.sin() * elevation.cos(), elevation.sin()], -1
    )


def _path(
    pelvis: Tensor, distance: Tensor, azimuth: Tensor, height: Tensor, pace: Tensor, sampler: TorchSampler
) -> Tensor:
    """[B, T, K, 3] centres that wander at about `pace` m/s, some after the performer. All are [B, 1, K]."""
    count, _, slots = distance.shape
    level = like((1, 1, 0), pelvis)
    follows = ((pace > 0) & sampler.chance(0.3, count, 1, slots))[..., None]
    trail = torch.nn.functional.avg_pool1d(pelvis.transpose(1, 2), 61, 1, 30, count_include_pad=False)
    wander = sampler.sway(9.0, count, slots, 3) * like((0.9, 0.9, 0.04), pelvis)
    wander = wander - wander.mean(1, keepdim=True) + 0.03 * sampler.sway(1.4, count, slots, 3)
    tremor = 0.004 * sampler.sway(1.0, count, slots, 3) * (pace > 0)[..., None]
    origins = distance[..., None] * _direction(azimuth, 0 * azimuth) + pace[..., None] * wander + tremor
    origins = origins + follows * trail.transpose(1, 2)[:, :, None] * level + height[..., None] * (1 - level)
    away = (origins - pelvis[:, :, None]) * level  # nobody walks through a camera
    return origins + unit(away) * (0.5 - norm(away)).clamp(min=0)[..., None] * (height < 2.2)[..., None]


def _carry(
    offsets: Tensor, forward: Tensor, height: Tensor, glance: Tensor, pelvis: Tensor, sampler: TorchSampler
) -> tuple[Tensor, Tensor]:
    """World origins and axes of cameras [..., K, 3] on a head that faces +X and looks up to `glance` away."""
    count = len(pelvis)
    distance = (3.0 * (0.5 * sampler.normal(count, 1, 1)).exp()).clamp(0.6, 12)
    azimuth = sampler.between(0, 2 * math.pi, count, 1, 1)
    pace = sampler.log_between(0.03, 1.2, count, 1, 1)
    center = _path(
        pelvis, distance, azimuth, height * (1 + 0.0625 * sampler.normal(count, 1, 1)), pace, sampler
    )
    turning = sampler.sway(7.0, count, 2) * sampler.between(0.05, 1, count, 1, 1) + 0.06 * sampler.sway(
        1.5, count, 2
    )
    yaw = azimuth + math.pi + glance * sampler.between(-1, 1, count, 1, 1) + 0.4 * glance * turning[..., :1]
    pitch = 0.1 * sampler.normal(count, 1, 1) + 0.2 * turning[..., 1:]
    about_z, about_y = like((0, 0, 1), pelvis), like((0, 1, 0), pelvis)
    head = compose(matrix_from_rotvec(yaw * about_z), matrix_from_rotvec(pitch * about_y))[:, :, None]
    return center + rotate(head, offsets), rotate(head, forward)


def _headset(pelvis: Tensor, sampler: TorchSampler) -> Viewpoints:
    """A forward pair of wide cameras and, usually, a sideways pair."""
    count = len(pelvis)
    side, outer = like((1, -1, 1, -1), pelvis), like((0, 0, 1, 1), pelvis)
    has_sides = sampler.chance(0.8, count, 1, 1)
    half_baseline = 0.068 * (0.25 * sampler.normal(count, 1, 1)).exp()
    offsets = (side * half_baseline * (1 + 0.08 * outer))[..., None] * like((0, 1, 0), pelvis)
    splay = side * (sampler.between(0.1, 0.5, count, 1, 1) + outer * sampler.between(0.9, 1.25, count, 1, 1))
    forward = _direction(splay, -sampler.between(0.1, 0.45, count, 1, 1))
    half_angle = sampler.between(0.95, 1.3, count, 1, 1) * torch.maximum(1 - outer, has_sides)
    height = 1.6 - 0.5 * sampler.chance(0.08, count, 1, 1)
    return Viewpoints(*_carry(offsets, forward, height, 1.0 + 1.2 * has_sides, pelvis, sampler), half_angle)


def _surrounding(pelvis: Tensor, cameras: Tensor, slots: int, sampler: TorchSampler) -> Viewpoints:
    """About `cameras` [B, 1, 1] cameras on tripods or in hands, in a ring or anywhere."""
    count = len(pelvis)
    each = (count, 1, slots)
    cameras, slot = cameras.floor().clamp(max=slots), like(range(slots), pelvis)
    alone = cameras == 1
    usual = (
        torch.where(alone, 3.6, 4.6)
        * (0.4 * sampler.normal(count, 1, 1) + 0.15 * sampler.normal(*each)).exp()
    )
    distance = torch.where(sampler.chance(0.12, count, 1, 1), sampler.log_between(0.5, 22, *each), usual)
    scatter = torch.where(sampler.chance(0.65, count, 1, 1), 0.2, 1.5)
    azimuth = 2 * math.pi * (slot / cameras + sampler.uniform(count, 1, 1)) + scatter * sampler.normal(*each)
    carried = sampler.chance(torch.where(alone, 0.5, 0.08), *each)
    height = torch.where(
        carried, 1.45 + 0.15 * sampler.normal(*each), sampler.between(0.6, 2.8, *each) - 0.3 * alone
    )
    height = torch.where(sampler.chance(0.08, count, 1, 1), sampler.log_between(0.1, 5, *each), height)
    height = height + (distance - 7).clamp(min=0) * sampler.between(-0.3, 0.5, *each).clamp(min=0)
    origins = _path(
        pelvis, distance, azimuth, height, carried * sampler.log_between(0.08, 1.4, *each), sampler
    )
    target = torch.where(carried[..., None], pelvis[:, :, None], pelvis.mean(1, keepdim=True)[:, :, None])
    forward = unit(unit(target - origins) + 0.1 * sampler.normal(*each, 3))
    half_angle = sampler.between(0.42, 0.9, *each) + 0.6 * (distance < 1.8)
    return Viewpoints(origins, forward, half_angle * (slot < cameras))
