"""What a 2D pose detector gets wrong. It acts on rays, so it holds for any lens; torch tensors work too."""

from dataclasses import dataclass

from ..arrays import AnyArray, library_of, like, norm
from ..body.skeleton import COCO, HIP_KEYPOINTS, KEYPOINT_DIFFICULTY, KEYPOINT_NAMES, KNEE_KEYPOINTS, mirrored
from .sampler import Sampler

MIN_KEYPOINTS = 5  # a detector reports nobody on less
_TWINS = mirrored(KEYPOINT_NAMES)


@dataclass(frozen=True)
class DetectorFaults:
    """Errors are standard deviations along each image axis, in metres at the person unless named otherwise.
    Shares are of the time. In training each is an array [N, 1, 1] with a value for each sequence."""

    drift_m: AnyArray = 0.012  # error that lasts for about `drift_s`
    drift_s: AnyArray = 0.4
    bias_m: AnyArray = 0.0  # error that lasts as long as the viewpoint does
    flicker_m: AnyArray = 0.005  # error that is new in every image
    flicker_rad: AnyArray = 0.001  # the same, from the size of a pixel
    hidden_factor: AnyArray = 3.0  # how much more a hidden keypoint drifts
    outlier_share: AnyArray = 0.015  # a keypoint far off in one image
    stray_share: AnyArray = 0.0  # a keypoint far off for several
    outlier_m: AnyArray = 0.15
    swapped_legs_share: AnyArray = 0.015
    flipped_share: AnyArray = 0.0  # left and right swapped for the whole body
    missing_keypoint_share: AnyArray = 0.04
    missing_shins_share: AnyArray = 0.04  # furniture
    missing_person_share: AnyArray = 0.03
    score: AnyArray = 0.85  # of a keypoint in plain view
    hidden_score: AnyArray = 0.35
    score_spread: AnyArray = 0.1
    score_s: AnyArray = 1e-6  # how long a score's own noise lasts
    min_score: AnyArray = 0.3
    has_feet: AnyArray = 0.0  # 1 if heels and toes are reported
    false_share: float = 0.01  # of images with a person who is not there


def corrupt(
    points: AnyArray,
    in_view: AnyArray,
    hidden: AnyArray,
    step_s: float,
    faults: DetectorFaults,
    sampler: Sampler,
) -> tuple[AnyArray, AnyArray]:
    """Detected points and their scores (0 for missing), for N sequences of T images `step_s` apart.

    `points` [N, T, 21, 3] are keypoints relative to the camera's centre, in any axes. `in_view` and `hidden`
    [N, T, 21] say which are in the image, and which are behind something.
    """
    xp, each = library_of(points), tuple(points.shape[:3])
    whole, still = (*each[:2], 1), (each[0], 1, each[2], 3)
    index = like(range(each[2]), points)

    def per_axis(value: AnyArray) -> AnyArray:
        return value[..., None] if hasattr(value, "ndim") and value.ndim else value

    outlier = sampler.chance(faults.outlier_share, *each)
    stray = sampler.bursts(each, faults.stray_share, 0.25 / step_s)
    drift_m = faults.drift_m * (1 + (faults.hidden_factor - 1) * hidden) * like(KEYPOINT_DIFFICULTY, points)
    drift = sampler.drift(points.shape, per_axis(faults.drift_s) / step_s)
    flicker_m = (faults.flicker_m**2 + (faults.flicker_rad * norm(points)) ** 2) ** 0.5
    found = points + drift * per_axis(drift_m + stray * faults.outlier_m)
    found += sampler.normal(*still) * per_axis(faults.bias_m * like(KEYPOINT_DIFFICULTY, points))
    found += sampler.normal(*points.shape) * per_axis(flicker_m + outlier * faults.outlier_m)

    obscured = xp.maximum(1.0 * hidden, 0.5 * (outlier | stray))
    score = faults.score + (faults.hidden_score - faults.score) * obscured
    score = (score + faults.score_spread * sampler.drift(each, faults.score_s / step_s)).clip(0, 1)
    score = score * (in_view & (score >= faults.min_score))

    swapped = sampler.bursts(whole, faults.swapped_legs_share, 0.15 / step_s) & (index >= HIP_KEYPOINTS[0])
    swapped = swapped | sampler.bursts(whole, faults.flipped_share, 0.2 / step_s)
    found = xp.where(swapped[..., None], found[:, :, _TWINS], found)
    score = xp.where(swapped, score[:, :, _TWINS], score)

    lost = sampler.bursts(each, faults.missing_keypoint_share, 0.3 / step_s)
    lost |= sampler.bursts(whole, faults.missing_shins_share, 1.0 / step_s) & (index >= KNEE_KEYPOINTS[0])
    lost |= sampler.bursts(whole, faults.missing_person_share, 0.15 / step_s)
    lost |= (index >= COCO) & (faults.has_feet < 0.5)
    score = score * ~lost
    return found, score * ((score > 0).sum(-1) >= MIN_KEYPOINTS)[..., None]
