"""Random 2D detectors. Plain ones add noise to the true keypoints. Lifelike ones also err in ways that last,
as a trained network does: scripts/detector_errors.py compares them with BlazePose on our own renders."""

import torch
from torch import Tensor

from ..arrays import dot, like, norm, unit
from ..body.skeleton import (
    FACE_KEYPOINTS,
    HEAD,
    HIP_KEYPOINTS,
    KEYPOINT_NAMES,
    KEYPOINT_POINTS,
    KEYPOINTS,
    KNEE_KEYPOINTS,
    PELVIS,
    POINT_PARENTS,
    SHOULDER_KEYPOINTS,
    TRUNK_KEYPOINTS,
    mirrored,
)
from ..geometry.rotations import rotate
from ..simulation.detector import DetectorFaults, corrupt
from ..tracking.network.contract import RATE_HZ
from .performers import Performance
from .sampler import TorchSampler

# For the left keypoints, in mm in the frame of the bone that carries each: how far a detector's idea of the
# keypoint is from ours along each axis, and where BlazePose's is on average.
DEFINITIONS = {
    **{"nose": (10, (0, 16, -17)), "eye": (8, (-5, 5, -5)), "ear": (14, (-27, 10, 25))},
    **{"shoulder": (16, (-15, 3, 0)), "elbow": (9, (-13, 0, 13)), "wrist": (8, (0, 0, 0))},
    **{"hip": (19, (-12, 10, 25)), "knee": (11, (0, 12, -9)), "ankle": (12, (6, 29, 2))},
    **{"heel": (10, (2, 12, 18)), "toe": (12, (11, 0, -16))},
}
VIEW_SHIFT_M = 0.008  # for each term of the view's direction
POSE_SHIFT_M = 0.006  # error that comes and goes with the pose, and is the same in every view
# Shares of lifelike detectors, and of their views.
NO_FACE_SHARE, NOSE_ONLY_SHARE, NO_SCORES_SHARE, FEET_SHARE, HALF_BODY_SHARE = 0.22, 0.04, 0.22, 0.7, 0.07

_SPREAD_MM, _BLAZEPOSE_MM = zip(
    *(DEFINITIONS[name.rpartition("_")[2]] for name in KEYPOINT_NAMES), strict=True
)
_CARRIERS = [POINT_PARENTS[point] for point in KEYPOINT_POINTS]


def detect(
    truth: Performance, points: Tensor, in_view: Tensor, lifelike: Tensor, sampler: TorchSampler
) -> tuple[Tensor, Tensor]:
    """Detected points [B, K, T, 21, 3] and their scores, from the true `points` relative to K cameras.

    `in_view` [B, K, T, 21] says which are in an image, and `lifelike` [B, 1, 1] which detectors are so.
    """
    count, slots = points.shape[:2]
    grade = lifelike * sampler.log_between(0.55, 1.7, count, 1, 1)  # 1 is BlazePose on clean renders
    no_face = lifelike & sampler.chance(NO_FACE_SHARE, count, 1, 1)
    has_feet = sampler.chance(torch.where(lifelike, FEET_SHARE, 0.1), count, 1, 1) & ~no_face
    hidden = _hidden(points, truth.turns[:, :, HEAD, :, 2], lifelike, sampler)
    in_view = in_view & _reported(lifelike, no_face, slots, sampler)
    points = points + _definition_error(truth, grade, has_feet, sampler)[:, None]
    points = points + _view_error(truth, points, grade, sampler)
    drawn = _draw_faults(lifelike, grade, no_face, sampler) | {"has_feet": 1.0 * has_feet}
    faults = DetectorFaults(**{name: value.repeat_interleave(slots, 0) for name, value in drawn.items()})
    flat, seen, covered = (x.flatten(0, 1) for x in (points, in_view, hidden))
    found, scores = corrupt(flat, seen, covered, 1 / RATE_HZ, faults, sampler)
    found, scores = (x.unflatten(0, (count, slots)) for x in (_mistake_identity(found, sampler), scores))
    # BlazePose is always sure of the face and the trunk.
    sure = like([k < FACE_KEYPOINTS.stop or k in TRUNK_KEYPOINTS for k in range(KEYPOINTS)], scores) > 0
    sure = sure & (lifelike & has_feet & (drawn["score"] > 0.95))[..., None] & (scores > 0)
    return found, torch.where(sure, 1.0, scores)


def _reported(lifelike: Tensor, no_face: Tensor, slots: int, sampler: TorchSampler) -> Tensor:
    """[B, K, 1, 21] the keypoints that the detector has, and that the picture's lower edge leaves."""
    count, index = len(lifelike), like(range(KEYPOINTS), sampler.seconds)
    nose_only = lifelike & sampler.chance(NOSE_ONLY_SHARE, count, 1, 1)
    lacking = (index < FACE_KEYPOINTS.stop) & (no_face | (nose_only & (index > 0)))
    cropped = lifelike & sampler.chance(HALF_BODY_SHARE, count, 1, 1) & sampler.chance(0.8, count, slots, 1)
    edge = HIP_KEYPOINTS[0] + 2 * (3 * sampler.uniform(count, slots, 1)).floor()
    return ~(lacking | (cropped & (index >= edge)))[:, :, None]


def _definition_error(truth: Performance, grade: Tensor, has_feet: Tensor, sampler: TorchSampler) -> Tensor:
    """[B, T, 21, 3] from each keypoint to the point that a detector takes for it, from whichever side."""
    count = len(grade)
    side = like([(-1 if name.startswith("right") else 1, 1, 1) for name in KEYPOINT_NAMES], grade)
    noise = sampler.normal(count, KEYPOINTS, 3)
    offset = 0.85 * noise + 0.5 * noise[:, mirrored(KEYPOINT_NAMES)]  # the two sides are much alike
    offset = offset * like(_SPREAD_MM, grade)[:, None] * 0.75 * grade.sqrt()
    offset += like(_BLAZEPOSE_MM, grade) * (grade > 0) * has_feet * sampler.between(-0.1, 1.1, count, 1, 1)
    error = rotate(truth.turns[:, :, _CARRIERS], (1e-3 * side * offset)[:, None])
    error += POSE_SHIFT_M * grade[..., None] * sampler.sway(5.0, count, KEYPOINTS, 3)
    # A trained detector leans towards the usual pose, which has level shoulders and hips.
    for pair in (SHOULDER_KEYPOINTS, HIP_KEYPOINTS):
        heights = truth.points[:, :, [KEYPOINT_POINTS[k] for k in pair], 2]
        tilt = (heights - heights.mean(2, keepdim=True)).clamp(-0.05, 0.05)
        error[:, :, pair, 2] -= tilt * grade * sampler.between(0, 0.35, count, 1, 1)
    return error


def _view_error(truth: Performance, points: Tensor, grade: Tensor, sampler: TorchSampler) -> Tensor:
    """[B, K, T, 21, 3] error that follows the side from which the body is seen, and its speed."""
    count, slots, frames = points.shape[:3]
    chest = points[..., TRUNK_KEYPOINTS, :].mean(-2, keepdim=True)
    sight = unit(chest)
    x, y, z = rotate(truth.turns[:, None, :, PELVIS].transpose(-1, -2), sight[..., 0, :]).unbind(-1)
    terms = torch.stack([x, y, z, 2 * x * z, x * x - z * z], -1).flatten(1, 2)
    gains = like(_SPREAD_MM, grade).sqrt().repeat_interleave(3) / 12**0.5 * VIEW_SHIFT_M * grade
    error = (terms @ (gains * sampler.normal(count, 5, 3 * KEYPOINTS))).reshape(points.shape)
    grade = grade[..., None, None]
    # Blur smears a keypoint along its path, and the whole skeleton trembles with the box that frames it.
    step = torch.gradient(truth.points[:, :, KEYPOINT_POINTS], dim=1)[0][:, None]
    blur = sampler.between(0, 0.3, count, 1, 1, 1, 1) * sampler.normal(count, slots, frames, KEYPOINTS, 1)
    box = sampler.drift((count * slots, frames, 1, 4), 4.0).unflatten(0, (count, slots))
    error += grade * (blur * step + 0.002 * box[..., :3] + 0.004 * box[..., 3:] * (points - chest))
    # A focal length that was guessed gives the body more or less perspective than it has.
    depth = dot(points - chest, sight)[..., None]
    return error + (grade > 0) * 0.08 * sampler.normal(count, slots, 1, 1, 1) * depth * sight


def _hidden(points: Tensor, facing: Tensor, lifelike: Tensor, sampler: TorchSampler) -> Tensor:
    """Keypoints behind other people (one side of the body, for a while) and behind the performer."""
    count, slots, frames = points.shape[:3]
    views, points = count * slots, points.flatten(0, 1)
    chest = points[:, :, TRUNK_KEYPOINTS].mean(2, keepdim=True)
    sight = unit(chest)
    depth = dot(points - chest, sight)
    across = points - chest - depth[..., None] * sight
    cover = 0.3 * sampler.sway(3.0, views, 1, 3) + like((0, 0, -0.15), points)
    passing = sampler.bursts((views, frames, 1), sampler.between(-0.2, 0.45, views, 1, 1), 30)
    behind_other = passing & (norm((across - cover) * like((1, 1, 0.45), points)) < 0.3)
    behind_self = (depth > 0.1) & (norm(across * like((1, 1, 0.4), points)) < 0.17)
    behind_self[:, :, :3] = dot(facing.repeat_interleave(slots, 0)[:, :, None], sight) > 0.3
    for sides in ((0, 1), (1, 0)):  # from the side, one leg hides the other
        near, far = (slice(KNEE_KEYPOINTS[side], None, 2) for side in sides)
        overlap = norm(across[:, :, far] - across[:, :, near]) < 0.09
        behind_self[:, :, far] |= overlap & (depth[:, :, far] > depth[:, :, near])
    return (behind_other | (behind_self & lifelike.repeat_interleave(slots, 0))).unflatten(0, (count, slots))


def _draw_faults(
    lifelike: Tensor, grade: Tensor, no_face: Tensor, sampler: TorchSampler
) -> dict[str, Tensor]:
    """A detector for each window: good to poor, with scores that mean much, little or nothing."""
    each = lifelike.shape

    def between(low: float, high: float) -> Tensor:
        return sampler.between(low, high, *each)

    def around(value: float, spread: float) -> Tensor:
        return value * (spread * sampler.normal(*each)).exp()

    level = torch.where(lifelike, around(0.42, 0.35) * grade, around(1, 0.22))
    no_scores = lifelike & sampler.chance(torch.where(no_face, 0.6, NO_SCORES_SHARE / 2), *each)
    blunt = lifelike & sampler.chance(0.55, *each)  # scores near 1 whatever is seen
    score = torch.where(blunt, between(0.95, 1.05), between(0.8, 0.92) - lifelike * between(0, 0.2))
    score = torch.where(no_scores, between(0.5, 1.3).clamp(max=1), score)
    hidden_score = torch.where(blunt, between(0.35, 0.9), between(0.25, 0.5) + lifelike * between(0, 0.2))
    complete = no_scores | (blunt & sampler.chance(0.8, *each))  # every keypoint is placed, seen or not
    wild = torch.where(lifelike, around(0.4, 0.8).clamp(max=2) * grade, 1.0)
    return {
        "drift_m": 0.0125 * level,
        "drift_s": around(0.4, 0.35),
        "flicker_m": 0.005 * level * around(1, 0.3) * around(1, 0.5) ** lifelike,
        "flicker_rad": sampler.log_between(0.0002, 0.0025, *each) * (1 - 0.55 * lifelike),
        "hidden_factor": between(1.8, 3.8),
        "outlier_share": between(0, 0.03) * wild * (1 - 0.6 * lifelike),
        "stray_share": between(0, 0.05) * wild * lifelike,
        "outlier_m": sampler.log_between(0.08, 0.25, *each),
        "swapped_legs_share": between(0, 0.03) * wild * (1 + lifelike),
        "flipped_share": between(0, 0.03) * wild * lifelike,
        "missing_keypoint_share": between(-0.02, 0.08) * ~complete,
        "missing_shins_share": between(-0.02, 0.12) * ~complete,
        "missing_person_share": between(-0.01, 0.06) * (1 - 0.8 * complete),
        "score": score,
        "hidden_score": torch.where(no_scores, score, hidden_score),
        "score_spread": between(0.05, 0.13) * ~no_scores,
        "score_s": 1e-6 + lifelike * sampler.log_between(0.1, 2.0, *each),
        "min_score": between(0.15, 0.38) - blunt * 0.1,
    }


def _mistake_identity(found: Tensor, sampler: TorchSampler) -> Tensor:
    """Now and then association hands a view someone else who stands in line with the performer."""
    views, frames = found.shape[:2]
    center = found.mean(2, keepdim=True)
    stranger = (found - center).roll(views // 2 + 1, 0) + center + 0.2 * sampler.normal(views, 1, 1, 3)
    mistaken = sampler.bursts((views, frames, 1), sampler.between(-0.03, 0.03, views, 1, 1), 4)
    return torch.where(mistaken[..., None], stranger, found)
