"""Finding the world's unit from how tall its people are."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, norm
from ..body.skeleton import USUAL_HEIGHT_M
from ..capture import Camera
from .evidence import MIN_TRIANGULATIONS, Evidence
from .ray_samples import statures
from .strides import MIN_STILLNESS, SCALES

# People are this tall. Smaller ones may be on a screen; only much larger ones prove that the unit is wrong.
MIN_HEIGHT_M, MAX_HEIGHT_M, IMPOSSIBLE_HEIGHT_M = 0.6, 2.5, 4.0
UNITS = {"millimetres": 1e-3, "centimetres": 1e-2}
# No cameras are this far apart, and none that follows a person is this fast.
MAX_BASELINE_M, MAX_SPEED_M_S = 150.0, 40.0
# A scale fits the feet if they are still in this much more of the samples, over at least this time.
MIN_STILLNESS_GAIN, MIN_STRIDING_S = 0.07, 2.0


def settle_scale(evidence: Evidence, has_scale: bool, height_m: float | None) -> Evidence:
    """`has_scale` is whether the files claim any unit; `height_m` is the people's, if the user gave it."""
    claims_metres = has_scale and height_m is None
    if (height := usual_height(evidence, claims_metres)) is None:
        if has_scale and _is_vast(evidence.cameras):
            return evidence.changed(
                "The world is too large for metres, so it is taken as millimetres.", scale=1e-3
            )
        if claims_metres or not any(len(view.detections) for view in evidence.capture.views):
            return evidence
        return evidence.changed("The world's scale could not be measured from the people, and is kept.")
    if claims_metres:
        if MIN_HEIGHT_M < height < MAX_HEIGHT_M:
            return evidence
        if height < IMPOSSIBLE_HEIGHT_M:
            return evidence.changed(
                f"People measure {height:.2f} m in this calibration. "
                "If its scale is wrong, set Body Height (--height)."
            )
        for name, scale in UNITS.items():
            if MIN_HEIGHT_M < height * scale < MAX_HEIGHT_M:
                return evidence.changed(f"The world was in {name}, and is now in metres.", scale=scale)
    wanted = height_m or USUAL_HEIGHT_M
    note = f"The world was scaled by {wanted / height:.4g}, for people {wanted:g} m tall"
    note += "." if height_m else ": set their true height with --height."
    return evidence.changed(note, scale=wanted / height)


def usual_height(evidence: Evidence, claims_metres: bool) -> float | None:
    """In the world's unit: from cameras far apart, else from planted feet, else from a headset's."""
    steady = [shared for shared in evidence.triangulations if shared.share > 0.4]
    if height := _median_stature([shared.points[shared.is_wide] for shared in steady]):
        return height
    if evidence.strides and np.ptp(np.concatenate([own.time for own, _ in evidence.steps])) > MIN_STRIDING_S:
        still, heights = evidence.strides.stillness(SCALES), USUAL_HEIGHT_M / SCALES
        as_claimed = still[(heights > 1.2) & (heights < 2)].max() * claims_metres
        # A camera that barely moves fits any small scale.
        if still.max() > max(MIN_STILLNESS, max(still[0], as_claimed) + MIN_STILLNESS_GAIN):
            return float(heights[still.argmax()])
    flat = _median_stature([shared.points for shared in steady])
    if flat is None or (claims_metres and flat < 100):  # a degree of error in a headset moves it tenfold
        return None
    return 1.15 * flat  # bodies that are seen flat, and picked for being near, measure short


def _median_stature(people: list[Floats]) -> float | None:
    heights = statures(np.concatenate([np.zeros((0, 12, 3)), *people]))
    return float(np.nanmedian(heights)) if np.isfinite(heights).sum() >= MIN_TRIANGULATIONS else None


def _is_vast(cameras: Sequence[Camera]) -> bool:
    places = np.array([camera.T_rig_cam[:3, 3] for camera in cameras])
    paths = [camera.trajectory for camera in cameras if camera.trajectory and len(camera.trajectory.time) > 1]
    speeds = [np.median(norm(np.diff(path.position, axis=0)) / np.diff(path.time)) for path in paths[:1]]
    spread = np.median(norm(places - places.mean(0)))
    return bool(spread > MAX_BASELINE_M or max(speeds, default=0) > MAX_SPEED_M_S)
