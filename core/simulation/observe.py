"""Simulated detections: what one camera's detector would report of a group of people."""

import numpy as np

from ..arrays import Bools, Floats, Ints, dot, norm, unit
from ..body.skeleton import HIP_KEYPOINTS, KNEE_KEYPOINTS, SHOULDER_KEYPOINTS, TRUNK_KEYPOINTS
from ..capture import Camera, Detections
from ..geometry.rotations import invert, transform
from .detector import MIN_KEYPOINTS, DetectorFaults, corrupt
from .sampler import Sampler

# A body hides what is behind these balls: the keypoints that each is centred between, and its radius.
_BLOCKERS = (
    (SHOULDER_KEYPOINTS, 0.16),
    (TRUNK_KEYPOINTS, 0.16),
    (HIP_KEYPOINTS, 0.16),
    (KNEE_KEYPOINTS, 0.12),
)
FALSE_SCORE = 0.7  # a false detection's scores, against those of a real one


def observe(
    camera: Camera,
    time: Floats,
    keypoints_world: Floats,
    rng: np.random.Generator,
    faults: DetectorFaults = DetectorFaults(),  # noqa: B008
) -> tuple[Detections, Ints]:
    """Detections of keypoints [P, T, 21, 3] (NaN where a person is absent) in T evenly spaced images, and
    the index of the person behind each, or -1 for a false one. People are shuffled within an image."""
    if not keypoints_world.size:
        return Detections(), np.zeros(0, int)
    points = transform(invert(camera.T_world_cam(time))[:, None], keypoints_world)
    in_view = camera.lens.contains(camera.lens.project(points))
    step_s = float(np.median(np.diff(time))) if len(time) > 1 else 1.0
    found, score = corrupt(points, in_view, _hidden_by_others(points), step_s, faults, Sampler(rng))
    owners, frames = np.nonzero(score.any(-1))
    keypoints = np.dstack([camera.lens.project(found[owners, frames]), score[owners, frames]])

    count = rng.binomial(len(time), faults.false_share) if len(owners) else 0
    false = keypoints[rng.integers(max(len(owners), 1), size=count)] * (1, 1, FALSE_SCORE)
    false[..., :2] += rng.uniform(-0.3, 0.3, (count, 1, 2)) * camera.lens.size
    keypoints = np.concatenate([keypoints, false])
    owners = np.append(owners, np.full(count, -1))
    frames = np.append(frames, rng.integers(len(time), size=count))

    keypoints[~camera.lens.contains(keypoints[..., :2]) | (keypoints[..., 2] == 0)] = 0
    order = np.lexsort((rng.random(len(frames)), frames))
    order = order[(keypoints[order, :, 2] > 0).sum(1) >= MIN_KEYPOINTS]
    return Detections(time[frames[order]], keypoints[order].astype(np.float32)), owners[order]


def _hidden_by_others(points_cam: Floats) -> Bools:
    hidden = np.zeros(points_cam.shape[:3], bool)
    rays, ranges = unit(points_cam), norm(points_cam)
    for person, body in enumerate(points_cam):
        others = (np.arange(len(points_cam)) != person)[:, None, None]
        for between, radius in _BLOCKERS:
            center = body[:, between].mean(1, keepdims=True)
            along = dot(rays, center)
            hidden |= others & (along > 0) & (along < ranges) & (dot(center, center) - along**2 < radius**2)
    return hidden
