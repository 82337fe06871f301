"""Finding cameras' clock offsets: from keypoints, or from a toggle of the lights as FRAME does."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats, cross, dot, unit
from ..capture import Camera, View
from ..errors import InputError
from ..footage import Footage
from ..progress import Progress, part
from .evidence import Evidence
from .ray_samples import instants_of, sample_rays, together
from .stereo import partners
from .worlds import retimed

MAX_OFFSET_S = 20.0
SAMPLES, SAMPLED_S = 48, 40.0
# A keypoint half agrees with another camera's if it misses by this share of the person's height.
TOLERANCE = 0.015
# Below the first, two cameras see different people; above the second, chance does not explain it.
MIN_AGREEMENT, SURE_AGREEMENT = 0.2, 0.3
# A shift is more than noise, and is clear, if it raises the agreement by these factors.
MIN_GAIN, CLEAR_GAIN = 1.03, 1.12
# People move enough in this time for the agreement to fall on both sides of the right offset.
PROBE_S = 0.15
MIN_OFFSET_S = 0.005
# A toggle changes the mean brightness by this factor within this time.
TOGGLE_FACTOR, TOGGLE_S = 1.4, 0.15
SAME_TOGGLE_S = 0.1


def synchronise(evidence: Evidence, always: bool) -> Evidence:
    views = evidence.capture.views
    if not (offsets := offsets_from_keypoints(views, always).tolist()) or not any(offsets):
        return evidence
    note = f"Clocks were shifted to match the keypoints: {describe_offsets(evidence.cameras, offsets)}."
    return evidence.changed(note, list(map(retimed, views, offsets)))


def describe_offsets(cameras: Sequence[Camera], offsets: Sequence[float]) -> str:
    pairs = zip(cameras, offsets, strict=True)
    return ", ".join(f"{camera.name} by {offset:+.3f} s" for camera, offset in pairs if offset) or "none"


def offsets_from_keypoints(views: Sequence[View], always: bool) -> Floats:
    """Seconds to add to each view's clock. Moving cameras keep theirs, which is their trajectory's.

    Unless `always`, nothing is shifted until some pair of cameras fits clearly better for it.
    """
    is_fixed = np.array([view.camera.trajectory is None for view in views])
    rows, lags, is_clear = [], [], always
    for pair in partners(len(views)):
        a, b = pair if is_fixed[pair[1]] else pair[::-1]
        if is_fixed[b] and (lag := _lag(views[a], views[b], always)) is not None:
            rows.append(np.eye(len(views))[b] - np.eye(len(views))[a])
            lags.append(lag[0])
            is_clear |= lag[1]
    if not is_clear or not any(lags):
        return np.zeros(len(views))
    design, weights = np.array(rows) * is_fixed, np.ones(len(lags))
    for _ in range(20):  # least absolute error, so that one wrong pair does not spread
        offsets = np.linalg.lstsq(design * weights[:, None], lags * weights, rcond=None)[0]
        weights = (abs(design @ offsets - lags) + 1e-4) ** -0.5
    tied = design.any(0)
    if not np.array(rows)[:, ~is_fixed].any():  # keep the clock that most cameras share, or else the first's
        sharing = (abs(offsets[tied, None] - offsets[tied]) < MIN_OFFSET_S).sum(1)
        offsets = offsets - offsets[tied][sharing.argmax()]
    return np.where(tied & (abs(offsets) >= MIN_OFFSET_S), offsets, 0.0)


def _lag(a: View, b: View, always: bool) -> tuple[float, bool] | None:
    """What to add to the clock of the fixed camera `b`, and whether that is clear; None if nothing fits."""
    frames = np.unique(b.detections.time)
    if min(len(frames), len(a.detections)) < SAMPLES // 2:
        return None
    step = float(np.median(np.diff(frames)))
    time = a.detections.time
    sampled = time[abs(time - time[len(time) // 2]) <= SAMPLED_S / 2]
    own = sample_rays(a, instants_of(sampled, SAMPLES))
    # Whatever `a` sees along a ray, `b` sees in the plane through that ray and itself.
    normals = unit(cross(own.rays, (b.camera.T_rig_cam[:3, 3] - own.origins)[:, None]))
    if len(own.time) < SAMPLES // 4:
        return None
    instants, instant = np.unique(own.time, return_inverse=True)

    def agreement(lags: Floats) -> Floats:
        """For each lag, the share of the sampled keypoints that `b` sees where it should."""
        other = sample_rays(b, (instants[:, None] - lags).ravel())
        i, j = together(other.instant // len(lags), instant)
        miss = dot(other.rays[i], normals[j]) / (other.sizes[i, None] * TOLERANCE)
        fits = np.zeros((len(lags), len(own.time)))
        np.maximum.at(fits, (other.instant[i] % len(lags), j), np.nan_to_num(1 / (1 + miss**2)).mean(1))
        return fits.sum(1) / max(len(own.time), SAMPLES)

    near = agreement(step * max(1, round(PROBE_S / step)) * np.array([0, -1, 1]))
    if not always and near[0] > max(SURE_AGREEMENT, 1.05 * near[1:].max()):
        return 0.0, False
    stride = step * max(1, round(0.06 / step))
    lags = stride * np.arange(-(MAX_OFFSET_S // stride), MAX_OFFSET_S // stride + 1)
    coarse = np.concatenate([agreement(chunk) for chunk in np.array_split(lags, len(lags) // 64 + 1)])
    # Of shifts that fit alike, as in repeated motion, the smallest.
    lags = lags[(coarse * (1 - 0.002 * abs(lags))).argmax()] + step * np.arange(-5, 6)
    fine = agreement(lags)
    best = int(fine[1:-1].argmax()) + 1
    if fine[best] < MIN_AGREEMENT:
        return None
    if fine[best] < near[0] * MIN_GAIN:
        return 0.0, False
    before, at, after = fine[best - 1 : best + 2]
    lag = lags[best] + step * np.clip((after - before) / (2 * (2 * at - before - after) + 1e-12), -0.5, 0.5)
    return float(lag), bool(at > max(SURE_AGREEMENT, CLEAR_GAIN * near[0]))


def offsets_from_lights(footages: Sequence[Footage], progress: Progress) -> Floats:
    """Seconds to add to each camera's clock, to match the first moving camera's, or else the first's."""
    count, cameras = len(footages), [footage.camera for footage in footages]
    toggles = [_toggles(f, part(progress, k / count, (k + 1) / count)) for k, f in enumerate(footages)]
    anchor = next((k for k, camera in enumerate(cameras) if camera.trajectory), 0)
    offsets = []
    for camera, own in zip(cameras, toggles, strict=True):
        lags = np.concatenate([(a[:, None] - b).ravel() for a, b in zip(toggles[anchor], own, strict=True)])
        if not len(lags):
            cause = f"shows the lights toggled only the other way than camera {cameras[anchor].name!r} does"
            raise InputError(str(camera.video), cause, "Use --sync keypoints")
        lags = lags[np.argsort(abs(lags))]
        agree = abs(lags[:, None] - lags) < SAME_TOGGLE_S
        offsets.append(lags[agree[agree.sum(1).argmax()]].mean())
    return np.array(offsets)


def _toggles(footage: Footage, progress: Progress) -> tuple[Floats, Floats]:
    """When the lights came on, and when they went off, on the capture's clock and to a part of a frame."""
    time, levels = footage.times + footage.camera.time_offset_s, []
    for index, image in enumerate(footage.frames(range(len(time)))):
        if index % 30 == 0:
            progress("Looking for the lights", index / len(time))
        levels.append(image[::16, ::16].mean())
    light = np.array(levels) + 4  # darkness is noisy
    reach = max(2, int(np.searchsorted(time, time[0] + TOGGLE_S)))
    change = np.log(light[reach:] / light[:-reach])
    found: tuple[list[float], list[float]] = ([], [])
    for _ in range(20):
        if not len(change) or abs(change[start := int(abs(change).argmax())]) < np.log(TOGGLE_FACTOR):
            break
        span = slice(start, start + reach + 1)
        rise = np.diff(light[span]) / (light[span][-1] - light[start])
        found[bool(change[start] < 0)].append(
            rise @ (time[span][1:] - time[start] - np.diff(time[span]) / 2) + time[start]
        )
        change[max(start - reach, 0) : start + reach + 1] = 0
    if not any(found):
        remedy = "Switch the lights off and on while every camera records, or use --sync keypoints"
        raise InputError(footage.path, "shows no toggle of the lights", remedy)
    return np.array(found[0]), np.array(found[1])
