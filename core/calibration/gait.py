"""One fixed camera's focal length, from how far people's steps should have carried them toward it and away.

A lens that is taken to be k times too long stretches the scene k times along its axis, and changes nothing in
the picture. LAMP-Net then lengthens the steps to fit. So a small network that is never shown the distance
reads how far a person advanced from their limbs alone, and k is the stretch between that and the fitted path.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import AnyArray, Bools, Floats, cross, dot, library_of, norm, unit
from ..body.skeleton import LIMB_KEYPOINTS, USUAL_HEIGHT_M, stature
from ..capture import View
from ..geometry.rays import cauchy_loss, cauchy_weight
from ..geometry.timing import nearest_sample
from ..tracking.network.contract import RATE_HZ
from .bodies import Body
from .ray_samples import ANKLES, HIPS, MIN_SCORE
from .worlds import UP

WEIGHTS = Path(__file__).with_name("gait_net.npz")  # written by scripts/train_gait.py
# The network sees this many poses, so many frames apart, and says how far they went between these two.
POSES, STEP_FRAMES, FIRST, LAST = 17, 3, 3, 13
WILD_M = 0.08  # a detection this far from the fit half counts
MIN_ADVANCE_M = 0.25
# People's steps are this much longer or shorter than they look, however long they are watched.
HABIT_SIGMA = 0.07
ERROR_LIFE_S = 1.5
STRETCHES = np.linspace(-1.2, 1.2, 121)  # logarithms


def features(points: Floats, recedes: Bools) -> Floats:
    """[N, POSES, F] from limb keypoints [N, POSES, 12, 3] in a level world about the camera, and whether each
    window leads away from it. No depth counts: neither the body's, nor a keypoint's in it."""
    middle = points[..., HIPS, :].mean(-2)
    sight = unit(middle)
    right = unit(cross(sight, UP.astype(points.dtype)))
    local = points @ np.stack([right, cross(right, sight), sight], -1)
    flat = local[..., :2] * (norm(middle)[..., None, None] / local[..., 2:])
    flat -= flat.mean(-2, keepdims=True)
    usual = flat.mean(1, keepdims=True)
    sideways, way = (
        dot(np.gradient(middle, axis=1), right),
        np.sign(recedes[:, None] - 0.5 + 0 * sight[..., 0]),
    )
    parts = 3 * usual + 0 * flat, 10 * (flat - usual), 10 * sideways, 4 * sight[..., 2], way
    return np.dstack([part.reshape(len(points), POSES, -1) for part in parts]).astype(np.float32)


def gathered(values: AnyArray, layer: int) -> AnyArray:
    """The input of a layer, which is a convolution over time: each three neighbours of [N, T, F] in a row."""
    neighbours = [values[:, k : values.shape[1] - 2 + k : 2 if layer else 1] for k in range(3)]
    return library_of(values).concatenate(neighbours, -1)


def advance(points: Floats) -> Floats:
    """[..., N] how much further over the ground from the camera the hips [..., N, POSES, 12, 3] end."""
    start, end = (norm(points[..., pose, HIPS, :2].mean(-2)) for pose in (FIRST, LAST))
    return end - start


def measure_stretch(view: View, bodies: Sequence[Body]) -> tuple[float, float] | None:
    """The logarithm of k, and its standard deviation. None if nobody goes toward the camera or away.

    It minimises the Cauchy losses of the fitted advances, less the stretch, against those that are read.
    """
    T_world_cam = view.camera.T_rig_cam
    windows = np.concatenate([_windows(view, body) for body in bodies])
    if not len(windows):
        return None
    read, sigma = _read(features(windows, advance(windows) > 0))
    if not (goes := read > MIN_ADVANCE_M).any():
        return None
    windows, read, sigma, axis = windows[goes], read[goes], sigma[goes], T_world_cam[:3, 2]
    read = read * np.sign(advance(windows))
    along = (windows @ axis)[..., None] * axis
    fitted = np.array([advance(windows + np.expm1(-stretch) * along) for stretch in STRETCHES])
    share = STEP_FRAMES / RATE_HZ / ERROR_LIFE_S
    costs = share * cauchy_loss(((fitted - read) / sigma) ** 2, 2.0).sum(1)
    likelihood = np.exp((costs.min() - costs) / 2)
    mean = np.average(STRETCHES, weights=likelihood)
    return float(mean), float(
        np.sqrt(np.average((STRETCHES - mean) ** 2, weights=likelihood) + HABIT_SIGMA**2)
    )


def _windows(view: View, body: Body) -> Floats:
    """[N, POSES, 12, 3] the body at the usual size and moved onto its rays, where its feet are seen."""
    found = view.detections[body.rows[0]]
    frame = nearest_sample(body.time, found.time)
    is_near = abs(body.time[frame] - found.time) < 1 / RATE_HZ
    found, frame = found[is_near], frame[is_near]
    points = body.keypoints[:, LIMB_KEYPOINTS] - view.camera.T_rig_cam[:3, 3]
    keypoints = found.keypoints[:, LIMB_KEYPOINTS]
    rays = view.camera.rays(found.time, keypoints[..., :2])[1]
    misses = np.nan_to_num(rays * norm(points[frame])[..., None] - points[frame])
    weights = (keypoints[..., 2] > MIN_SCORE) * cauchy_weight(dot(misses, misses), WILD_M) ** 2
    sums = np.zeros((len(points), 12, 4))
    np.add.at(sums, frame, weights[..., None] * np.dstack([misses, np.ones(weights.shape)]))
    sums = gaussian_filter1d(sums, 1.0, 0)
    points = (points + sums[..., :3] / (sums[..., 3:] + 0.05)) * USUAL_HEIGHT_M / stature(body.rest_points)
    span = STEP_FRAMES * (POSES - 1)
    rows = np.arange(0, len(points) - span, STEP_FRAMES)[:, None] + np.arange(0, span + 1, STEP_FRAMES)
    is_unbroken = np.ptp(body.time[rows], axis=1) < (span + 0.5) / RATE_HZ
    return points[rows[is_unbroken & ((sums[rows, ANKLES, 3] > 0.1).mean((1, 2)) > 0.7)]]


def _read(values: Floats) -> tuple[Floats, Floats]:
    """How far the network reads that people went the way that `features` say, and its standard deviation."""
    *hidden, last = _layers()
    for number, layer in enumerate(hidden):
        values = (gathered(values, number) @ layer[:-1] + layer[-1]).clip(0)
    distance, log_sigma = (values[:, 0] @ last[:-1] + last[-1]).T
    return distance, np.exp(log_sigma)


@cache
def _layers() -> list[Floats]:
    """Each is a matrix with its bias as a last row."""
    with np.load(WEIGHTS) as arrays:
        return [arrays[name].astype(np.float32) for name in arrays.files]
