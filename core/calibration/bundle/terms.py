"""The adjustment's unknowns, and its cost terms: each a function of them that gives `ResidualBlock`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Floats, Ints, cross, dot, norm, unit
from ...body.skeleton import (
    ANKLE_KEYPOINTS,
    COCO,
    COCO_NAMES,
    HIP_KEYPOINTS,
    KEYPOINT_DIFFICULTY,
    SHOULDER_KEYPOINTS,
)
from ...capture import Camera
from ...geometry.lens import Lens
from ...geometry.rays import RAY_ERROR_M, across
from ...geometry.rotations import invert, matrix_from_rotvec, rotate, transform
from .observations import Observations
from .solver import ResidualBlock


def _pairs(*parts: str) -> list[list[int]]:
    return [[COCO_NAMES.index(f"{side}_{part}") for part in parts] for side in ("left", "right")]


LEG_BONES = [*_pairs("hip", "knee"), *_pairs("knee", "ankle")]
BONES = np.array(
    [*LEG_BONES, *_pairs("shoulder", "elbow"), *_pairs("elbow", "wrist"), HIP_KEYPOINTS, SHOULDER_KEYPOINTS]
)
# A face is sharp from the front, and guessed at from behind.
KEYPOINT_ERROR_M = 1.2 * RAY_ERROR_M * np.maximum(KEYPOINT_DIFFICULTY[:COCO], 1)
BONE_ERROR_M = 0.012
# The fitted shape is made from the same keypoints, so it is trusted less than the network trusts it.
SHAPE_ERROR_M, SHAPE_SLACK = 0.01, 1.0
# Where two cameras see a keypoint, the shape would only hold them where they were.
STEREO_SHAPE_ERROR_M = 0.1
SOLE_ERROR_M = 0.012
# How far the line of balance strays from the vertical at one moment.
SWAY = np.radians(2.5)
# A person stands this near to the floor unless they stand on something else: shoes and detectors differ.
LEVEL_ERROR_M = 0.01
OUTLIER = 2.5  # in standard deviations: the scale of each Cauchy loss
_LOST = 100.0  # the residual of a point that has left a lens's field
_NUDGE = 1e-6


class Unknowns:
    """Where each unknown is in the vector of all. But for `points`, each is a change from the start."""

    def __init__(self, poses: int, cameras: int, people: int) -> None:
        self.count = 0
        block = self._claim(poses, COCO + 2, 3)
        self.blocks = poses, 3 * (COCO + 2)
        self.points = block[:, :COCO]  # keypoints in the world
        self.shift, self.lean = block[:, COCO], block[:, COCO + 1]  # of the fitted shape
        self.turn, self.position = self._claim(cameras, 3), self._claim(cameras, 3)  # of a camera or its path
        self.path_scale = self._claim(cameras)
        self.mount = self._claim(cameras, 3)  # a camera's turn on its rig
        self.lens = self._claim(cameras, 4)  # as `changed_lens` takes it
        self.clock = self._claim(cameras, 2)  # seconds to add at the middle, and more each second
        self.size, self.bones = self._claim(people), self._claim(people, len(BONES))  # as shares
        self.level = self._claim(people)  # of the ground under each person, over the floor
        self.stoop = self._claim(people, 2)  # each person's habitual lean, forward and sideways
        self.tilt, self.floor = self._claim(2), self._claim(1)

    def _claim(self, *shape: int) -> Ints:
        self.count += math.prod(shape)
        return np.arange(self.count - math.prod(shape), self.count).reshape(shape)


@dataclass(frozen=True)
class Bundle:
    cameras: Sequence[Camera]
    seen: Observations
    # For each camera, whether its trajectory keeps the capture's clock when its own is shifted.
    is_on_rig: Sequence[bool]

    @cached_property
    def at(self) -> Unknowns:
        return Unknowns(len(self.seen.time), len(self.cameras), self.seen.person.max() + 1)

    @cached_property
    def middle(self) -> Floats:
        """The point about which the floor tilts."""
        return self.seen.keypoints.mean((0, 1))

    @cached_property
    def middle_s(self) -> float:
        return float(self.seen.time.mean())

    @cached_property
    def sightings(self) -> list["Sightings"]:
        return [Sightings.of(self, index) for index in range(len(self.cameras))]

    def start(self) -> Floats:
        x = np.zeros(self.at.count)
        x[self.at.points] = self.seen.keypoints
        return x

    def terms(self, x: Floats) -> list[ResidualBlock]:
        cameras = [reprojection(self, x, index) for index in range(len(self.cameras))]
        return cameras + [term(self, x) for term in (shape, bone_lengths, planted_feet, balance, levels)]


@dataclass(frozen=True)
class Sightings:
    """The M keypoints that one camera saw, with all that does not change between steps."""

    pose: Ints  # [M]
    keypoint: Ints  # [M]
    pivot: Floats  # [3] the camera's mean position
    R_cam_world: Floats  # [M, 3, 3]
    path: Floats  # [M, 3] from the pivot to the camera
    motion: Floats  # [M, 3] how fast the keypoint moves in the camera's frame as its clock is shifted
    skew: Floats  # [M, 3] how far it moved in the world between the pose's time and the detection's
    per_pixel: Floats  # [M] standard deviations

    @staticmethod
    def of(bundle: Bundle, index: int) -> "Sightings":
        seen, camera = bundle.seen, bundle.cameras[index]
        T_world_cam = camera.T_world_cam(seen.seen_at[index])
        points_cam = transform(invert(T_world_cam)[:, None], seen.keypoints)
        pose, keypoint = np.nonzero(seen.scores[index] * np.isfinite(camera.lens.project(points_cam)[..., 0]))
        pivot, R_cam_world = T_world_cam[:, :3, 3].mean(0), T_world_cam[pose, :3, :3].swapaxes(1, 2)
        velocity = seen.velocity[pose, keypoint]
        motion = rotate(R_cam_world, velocity)
        if bundle.is_on_rig[index]:
            late, early = (invert(camera.T_world_cam(seen.seen_at[index] + s)) for s in (0.02, -0.02))
            motion += transform((late - early)[pose], seen.keypoints[pose, keypoint]) / 0.04
        points_cam = points_cam[pose, keypoint]
        depth = norm(points_cam) if camera.lens.is_fisheye else points_cam[:, 2]
        error_px = np.hypot(KEYPOINT_ERROR_M[keypoint] * camera.lens.focal[0] / depth.clip(0.3), 0.7)
        skew = velocity * (seen.seen_at[index] - seen.time)[pose, None]
        per_pixel = seen.scores[index, pose, keypoint].clip(max=0.85) / 0.85 / error_px
        path = T_world_cam[pose, :3, 3] - pivot
        return Sightings(pose, keypoint, pivot, R_cam_world, path, motion, skew, per_pixel)


def changed_lens(lens: Lens, change: Floats) -> Lens:
    """`change` is the focal length's, as a share; the first radial term's; and the centre's, in pixels."""
    if not change.any():
        return lens
    zoom, bend, right, down = change.tolist()
    first, *others = lens.distortion or (0.0,)
    return replace(
        lens,
        focal=(lens.focal[0] * (1 + zoom), lens.focal[1] * (1 + zoom)),
        center=(lens.center[0] + right, lens.center[1] + down),
        distortion=(first + bend, *others),
    )


def reprojection(bundle: Bundle, x: Floats, index: int) -> ResidualBlock:
    """One camera's projections of the keypoints at the times of its detections, less those detections."""
    at, own, seen = bundle.at, bundle.sightings[index], bundle.seen
    points = at.points[own.pose, own.keypoint]
    turn, mount = matrix_from_rotvec(x[at.turn[index]]), matrix_from_rotvec(x[at.mount[index]])
    since = np.stack([np.ones(len(points)), seen.time[own.pose] - bundle.middle_s], 1)
    from_pivot = x[points] + own.skew - own.pivot - x[at.position[index]]
    on_rig = rotate(own.R_cam_world, from_pivot @ turn - (1 + x[at.path_scale[index]]) * own.path)
    on_rig += own.motion * (since @ x[at.clock[index]])[:, None]
    points_cam = on_rig @ mount

    change = x[at.lens[index]]
    lens = changed_lens(bundle.cameras[index].lens, change)
    pixels = lens.project(points_cam)
    by_point = (lens.project(points_cam + _NUDGE * np.eye(3)[:, None]) - pixels).transpose(1, 2, 0) / _NUDGE
    by_bend = (changed_lens(lens, np.array([0, _NUDGE, 0, 0])).project(points_cam) - pixels) / _NUDGE
    by_on_rig = by_point @ mount.T
    by_path = by_on_rig @ own.R_cam_world
    by_world = by_path @ turn.T
    jacobian = [
        by_world,
        cross(by_world, from_pivot[:, None]) @ _left_jacobian(x[at.turn[index]]),
        -by_world,
        -by_path @ own.path[..., None],
        cross(by_on_rig, on_rig[:, None]) @ _left_jacobian(x[at.mount[index]]),
        np.stack([(pixels - lens.center) / (1 + change[0]), by_bend], -1),
        np.broadcast_to(np.eye(2), (len(points), 2, 2)),
        by_on_rig @ own.motion[..., None] * since[:, None],
    ]
    shared = (at.turn, at.position, at.path_scale, at.mount, at.lens, at.clock)
    columns = _columns(points, np.hstack([part[index] for part in shared])[None])
    values = (pixels - seen.pixels[index, own.pose, own.keypoint]) * own.per_pixel[:, None]
    scaled = np.nan_to_num(np.concatenate(jacobian, -1)) * own.per_pixel[:, None, None]
    scaled[np.isnan(values[:, 0])] = 0
    return ResidualBlock(np.nan_to_num(values, nan=_LOST), columns, scaled, OUTLIER, seen.weight[own.pose])


def shape(bundle: Bundle, x: Floats) -> ResidualBlock:
    """The keypoints, less those of the fitted body once that is shifted, leant and resized."""
    at, seen = bundle.at, bundle.seen
    pose = np.repeat(np.arange(len(seen.time)), COCO)
    points, size = at.points.reshape(-1, 3), at.size[seen.person[pose], None]
    fitted = seen.keypoints.reshape(-1, 3)
    arm = fitted - seen.keypoints.mean(1)[pose]
    expected = fitted + x[at.shift[pose]] + cross(x[at.lean[pose]], arm) + x[size] * arm
    identity = np.broadcast_to(np.eye(3), (len(pose), 3, 3))
    jacobian = np.concatenate([identity, -identity, cross(identity, arm[:, None]), -arm[..., None]], -1)
    sigma = np.where((seen.scores > 0).sum(0) > 1, STEREO_SHAPE_ERROR_M, SHAPE_ERROR_M)
    sigma = (sigma + SHAPE_SLACK * seen.error_m).reshape(-1, 1)
    columns = _columns(points, at.shift[pose], at.lean[pose], size)
    values = (x[points] - expected) / sigma
    return ResidualBlock(values, columns, jacobian / sigma[..., None], OUTLIER, seen.weight[pose])


def bone_lengths(bundle: Bundle, x: Floats) -> ResidualBlock:
    """The length of each bone in each pose, less that person's."""
    at, seen = bundle.at, bundle.seen
    pose, bone = np.indices((len(seen.time), len(BONES))).reshape(2, -1)
    a, b = (at.points[pose, end] for end in BONES[bone].T)
    fitted = norm(seen.keypoints[pose, BONES[bone, 0]] - seen.keypoints[pose, BONES[bone, 1]])[:, None]
    shares = np.column_stack([at.size[seen.person[pose]], at.bones[seen.person[pose], bone]])
    values = norm(x[a] - x[b])[:, None] - fitted * (1 + x[shares].sum(1, keepdims=True))
    jacobian = np.hstack([unit(x[a] - x[b]), unit(x[b] - x[a]), -fitted, -fitted])[:, None]
    columns = _columns(a, b, shares)
    return ResidualBlock(values / BONE_ERROR_M, columns, jacobian / BONE_ERROR_M, OUTLIER, seen.weight[pose])


def planted_feet(bundle: Bundle, x: Floats) -> ResidualBlock:
    """The height over the ground of the lowest point of each foot that is planted."""
    at, seen = bundle.at, bundle.seen
    is_seen = seen.scores[:, :, ANKLE_KEYPOINTS].any(0)
    pose, side = np.nonzero(is_seen & (seen.planted > 0.1))
    ankles, level = at.points[pose, np.array(ANKLE_KEYPOINTS)[side]], at.level[seen.person[pose]]
    up, by_tilt = vertical(x[at.tilt])
    offset = x[ankles] - bundle.middle
    values = offset @ up + bundle.middle[2] - seen.ankle_height[pose, side] - x[level] - x[at.floor]
    jacobian = np.hstack([np.tile(up, (len(pose), 1)), offset @ by_tilt, np.full((len(pose), 2), -1)])
    columns = _columns(ankles, at.tilt[None], level[:, None], at.floor[None])
    weight = seen.weight[pose] * seen.planted[pose, side]
    return ResidualBlock(
        values[:, None] / SOLE_ERROR_M, columns, jacobian[:, None] / SOLE_ERROR_M, OUTLIER, weight
    )


def balance(bundle: Bundle, x: Floats) -> ResidualBlock:
    """The line from a standing person's support to their centre of mass, less the vertical."""
    at, seen = bundle.at, bundle.seen
    pose = np.flatnonzero((seen.standing > 0.1) & seen.scores[:, :, ANKLE_KEYPOINTS].any((0, 2)))
    upright, stoop = unit(seen.upright[pose]), at.stoop[seen.person[pose]]
    left = unit(np.subtract(*seen.keypoints[pose][:, HIP_KEYPOINTS].swapaxes(0, 1)) * (1, 1, 0))
    axes = np.stack([cross(left, np.eye(3)[2]), left], -1)
    up, by_tilt = vertical(x[at.tilt])
    values = upright + cross(x[at.lean[pose]], upright) - rotate(axes, x[stoop]) - up
    by_lean = -cross(np.eye(3), upright[:, None])
    jacobian = np.concatenate([by_lean, -axes, np.broadcast_to(-by_tilt, axes.shape)], -1)
    columns, weight = _columns(at.lean[pose], stoop, at.tilt[None]), (seen.weight * seen.standing)[pose]
    return ResidualBlock(values[:, :2] / SWAY, columns, jacobian[:, :2] / SWAY, OUTLIER, weight)


def levels(bundle: Bundle, x: Floats) -> ResidualBlock:
    """The height of each person's ground over the floor. The loss forgives one who is on a stage."""
    columns = bundle.at.level[:, None]
    jacobian = np.full((len(columns), 1, 1), 1 / LEVEL_ERROR_M)
    return ResidualBlock(x[columns] / LEVEL_ERROR_M, columns, jacobian, OUTLIER)


def vertical(tilt: Floats) -> tuple[Floats, Floats]:
    """The unit vector along (tilt[0], tilt[1], 1), and its derivative [3, 2]."""
    along = np.append(tilt, 1)
    return unit(along), across(unit(along))[:, :2] / norm(along)


def _left_jacobian(rotvec: Floats) -> Floats:
    """Of SO(3): a small change d of the rotation vector turns the rotation further by this times d."""
    angle, skew = np.sqrt(dot(rotvec, rotvec) + 1e-8), cross(np.eye(3), rotvec)
    return (
        np.eye(3) + (1 - np.cos(angle)) / angle**2 * skew + (angle - np.sin(angle)) / angle**3 * skew @ skew
    )


def _columns(first: Ints, *others: Ints) -> Ints:
    return np.hstack([first, *(np.broadcast_to(other, (len(first), other.shape[1])) for other in others)])
