"""A camera's poses over some seconds of one shot, from the background alone, in a world of any scale.

Each model is degenerate for the next, so they are fitted in turn: a camera that turns on the spot, one that
also zooms, and one that travels. A later one is kept only if it fits much better.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation, Slerp

from ...arrays import Bools, Floats, Ints, cross, dot, norm, unit
from ...geometry.rays import cauchy_weight
from ...geometry.rotations import matrix_from_rotvec, rotvec_from_matrix
from .bundle import (
    FOCAL,
    SHARED_ERRORS,
    SHIFT,
    UNKNOWNS,
    ZOOMING_LENS,
    CornerBundle,
    CornerSightings,
    FocalPrior,
    Poses,
    adjust,
)
from .corners import MIN_CORNERS, Corners

# A model with more freedom is kept if it leaves less than this share of the misfit.
# Corners drift steadily as the picture grows, which depths can mimic: a path must beat a zoom by more.
TRAVEL_GAIN, TRAVEL_OVER_ZOOM_GAIN, ZOOM_GAIN = 0.62, 0.4, 0.75
# Misfits: with nothing left to explain, with little parallax, and with corners too poor to trust a path to.
PERFECT_MISFIT, NEARLY_A_PAN, MAX_PATH_MISFIT = 0.9, 5.0, 8.0
MIN_PATH_CORNERS = 35  # in the mean keyframe
MIN_ZOOM = 0.04  # of the logarithm: focusing changes a lens by less
TRIED_FOCALS = np.log([0.6, 1.0, 1.7, 3.0, 6.0, 12.0])  # over the expected one
# A path starts from this many keyframes, grows by this many, and is refitted over a window of them.
SEED_KEYFRAMES, GROWTH_KEYFRAMES, WINDOW_KEYFRAMES = 7, 3, 11
SEED_SPEED = 0.1  # of the trial paths, in distances to the background a second
STRAY_MISFITS = 3.0  # a corner that fits this many times worse than the median one is on something that moves
# Between keyframes, a camera leaves the smooth path by about this much.
SHAKE_RADIANS, SHAKE_DISTANCES, CORNER_ERROR_PX = 0.02, 0.001, 0.5


@dataclass(frozen=True)
class Reconstruction:
    time: Floats  # [F] of every frame
    poses: Poses  # [F]
    is_seen: Bools  # [F] whether enough of the background was followed; elsewhere the pose is a guess
    travels: bool
    points: Floats  # [M, 3] corners whose distance is known
    point_origins: Floats  # [M, 3] from where each was first seen
    point_errors: Floats  # [M] of each distance, as a share of it


def reconstruct(corners: Corners, focal: FocalPrior, may_zoom: bool) -> Reconstruction:
    """`corners` have ideal pixels, counted from the image's centre, and start and end with a keyframe."""
    keyframes = corners.keyframes()
    sightings = CornerSightings.of(keyframes)
    zooming = replace(focal, zoom=ZOOMING_LENS)
    pan = best = _fit_pan(keyframes, sightings, focal)
    travels = False
    if may_zoom and pan.misfit > PERFECT_MISFIT:
        best = _with_zoom(pan, _free(keyframes, travels=False), zooming)
    if (
        best.misfit > PERFECT_MISFIT
        and len(keyframes.time) > 2
        and len(sightings.point) > MIN_PATH_CORNERS * len(keyframes.time)
    ):
        # A hand-held pan knows its lens better than our guess. Any other is misled by the parallax.
        own = float(pan.poses.log_focals[0])
        is_telling = pan.misfit < NEARLY_A_PAN and abs(own - focal.log_focal) > focal.doubt / 2
        starts = [focal.log_focal, own] if is_telling else [focal.log_focal]
        path = min((_fit_path(keyframes, sightings, pan, focal, f) for f in starts), key=lambda b: b.misfit)
        gain = TRAVEL_GAIN if best is pan else TRAVEL_OVER_ZOOM_GAIN
        travels = path.misfit < min(gain * best.misfit, best.misfit - PERFECT_MISFIT, MAX_PATH_MISFIT)
        if travels:
            free = _free(keyframes, travels=True)
            best = adjust(_without_strays(keyframes, path), free, focal, 10, 1e-4)
            best = _with_zoom(best, free, zooming) if may_zoom else best
    if best is pan and len(sightings.point):
        best = adjust(_without_strays(keyframes, pan), _free(keyframes, travels=False), focal, 10, 1e-5)
    poses, is_seen = _pose_every_frame(corners, best, travels)
    return Reconstruction(corners.time, poses, is_seen, travels, *_points(best))


def _free(keyframes: Corners, travels: bool) -> Bools:
    free = np.ones((len(keyframes.time), UNKNOWNS), bool)
    free[:, SHIFT] = travels
    free[0, :FOCAL] = False
    return free


def _fit_pan(keyframes: Corners, sightings: CornerSightings, focal: FocalPrior) -> CornerBundle:
    def cost(bundle: CornerBundle) -> float:
        unusual = (bundle.poses.log_focals[0] - focal.log_focal) / focal.doubt
        return bundle.misfit * len(sightings.point) / SHARED_ERRORS + unusual**2

    tried = TRIED_FOCALS[abs(TRIED_FOCALS) < 8 * focal.doubt] + focal.log_focal
    starts = [
        CornerBundle(sightings, _turn_on_the_spot(keyframes, f), np.ones(len(sightings.corners)))
        for f in tried
    ]
    return adjust(min(starts, key=cost), _free(keyframes, travels=False), focal, 6, 5e-3)


def _turn_on_the_spot(keyframes: Corners, log_focal: float) -> Poses:
    """The turns that best take each keyframe's rays to the next one's: Kabsch's method, with IRLS."""
    count = len(keyframes.time)
    poses = Poses(np.tile(np.eye(3), (count, 1, 1)), np.zeros((count, 3)), np.full(count, log_focal))
    before, after = keyframes.steps()
    rays, frame = unit(poses.rays(keyframes.frame, keyframes.pixels)), keyframes.frame[after]
    a, b, weights = rays[before], rays[after], np.ones(len(after))
    products = (a[:, :, None] * b[:, None]).reshape(-1, 9).T
    for _ in range(4):
        moments = np.column_stack([np.bincount(frame, weights * p, count) for p in products]).reshape(
            -1, 3, 3
        )
        u, _, vt = np.linalg.svd(moments + 1e-9 * np.eye(3))
        u[:, :, 2] *= np.linalg.det(u @ vt)[:, None]
        steps = u @ vt
        misses = norm(a - dot(steps[frame], b[:, None]))
        usual = np.nan_to_num(keyframes.quantiles(after, misses, 0.4), nan=1.0) + 1e-5
        weights = cauchy_weight(misses**2, usual[frame]) ** 2
    # Where the background is lost, the camera turns on at the rates before and after.
    time, seconds = keyframes.time, np.diff(keyframes.time, prepend=keyframes.time[0] - 1)[:, None]
    if not (known := np.bincount(frame, minlength=count) >= MIN_CORNERS).any():
        return poses
    rates = rotvec_from_matrix(steps[known]) / seconds[known]
    steps = matrix_from_rotvec(seconds * np.column_stack([np.interp(time, time[known], r) for r in rates.T]))
    for k in range(1, count):
        poses.turns[k] = poses.turns[k - 1] @ steps[k]
    return poses


def _with_zoom(steady: CornerBundle, free: Bools, focal: FocalPrior) -> CornerBundle:
    """The fit with a lens that zooms, if there is a zoom."""
    zoom = adjust(steady, free, focal, 2)
    if zoom.misfit > (1 + ZOOM_GAIN) / 2 * steady.misfit:
        return steady
    zoom = adjust(zoom, free, focal, 15)
    return (
        zoom
        if zoom.misfit < ZOOM_GAIN * steady.misfit and np.ptp(zoom.poses.log_focals) > MIN_ZOOM
        else steady
    )


def _fit_path(
    keyframes: Corners, sightings: CornerSightings, pan: CornerBundle, focal: FocalPrior, log_focal: float
) -> CornerBundle:
    """Grown both ways from the keyframes with the most parallax, which is what a pan leaves unexplained."""
    count = len(keyframes.time)
    spun = _turn_on_the_spot(keyframes, log_focal)
    parallax = np.bincount(sightings.frame, np.log1p(pan.squared), count)
    middle = int(uniform_filter1d(parallax, SEED_KEYFRAMES, mode="constant").argmax())
    start = max(min(middle - SEED_KEYFRAMES // 2, count - SEED_KEYFRAMES), 0)
    stop = min(start + SEED_KEYFRAMES, count)
    poses = spun[np.arange(count)]
    poses[start:stop] = _seed(keyframes.between(start, stop), spun[start:stop], focal)
    while stop < count:
        new = np.arange(stop, stop := min(stop + GROWTH_KEYFRAMES, count))
        _grow(keyframes, poses, spun, new, slice(max(stop - WINDOW_KEYFRAMES, start), stop), focal)
    while start > 0:
        new = np.arange(start - 1, (start := max(start - GROWTH_KEYFRAMES, 0)) - 1, -1)
        _grow(keyframes, poses, spun, new, slice(start, min(start + WINDOW_KEYFRAMES, count)), focal)
    return adjust(CornerBundle.triangulated(sightings, poses), _free(keyframes, travels=True), focal, 8, 3e-3)


def _seed(keyframes: Corners, spun: Poses, focal: FocalPrior) -> Poses:
    """The best of straight paths in several directions. Near and far can swap at a small cost in misfit,
    so one start is not enough."""
    sightings, focal = CornerSightings.of(keyframes), replace(focal, keyframe=0)
    free, turns_only = _free(keyframes, travels=True), _free(keyframes, travels=False)
    free[:, FOCAL] = turns_only[:, FOCAL] = False
    trials = []
    for way in (*spun.turns[0].T[[0, 2]], *-spun.turns[0].T[[0, 2]]):
        poses = replace(spun, positions=SEED_SPEED * (keyframes.time - keyframes.time[0])[:, None] * way)
        trial = adjust(CornerBundle(sightings, poses, np.ones(len(sightings.corners))), turns_only, focal, 1)
        trials.append(adjust(trial, free, focal, 10, 5e-3))
    best = min(trials, key=lambda trial: trial.misfit)
    nearness = max(float(np.mean(best.inverse_depths)), 1e-3) if len(best.inverse_depths) else 1.0
    return replace(best.poses, positions=best.poses.positions * nearness)


def _grow(keyframes: Corners, poses: Poses, spun: Poses, new: Ints, window: slice, focal: FocalPrior) -> None:
    """Pose the keyframes `new`, which lead away from the posed ones, and refit the window's newer part."""
    way = 1 if new[-1] == window.stop - 1 else -1
    last, time = new[0] - way, keyframes.time
    speed = (poses.positions[last] - poses.positions[last - way]) / (time[last] - time[last - way])
    poses.positions[new] = poses.positions[last] + (time[new] - time[last])[:, None] * speed
    poses.turns[new] = poses.turns[last] @ spun.turns[last].T @ spun.turns[new]
    ahead = (np.arange(window.start, window.stop) - last) * way
    free = np.zeros((len(ahead), UNKNOWNS), bool)
    free[ahead > -GROWTH_KEYFRAMES, :FOCAL] = True
    sightings = CornerSightings.of(keyframes.between(window.start, window.stop))
    start = CornerBundle.triangulated(sightings, poses[window], ahead <= 0)
    poses[window] = adjust(start, free, replace(focal, keyframe=0), 5, 2e-2).poses


def _without_strays(keyframes: Corners, bundle: CornerBundle) -> CornerBundle:
    misfits = bundle.corner_misfits
    kept = misfits <= STRAY_MISFITS * max(float(np.median(misfits)), PERFECT_MISFIT)
    sightings = CornerSightings.of(keyframes.where(np.isin(keyframes.corner, bundle.sightings.corners[kept])))
    return CornerBundle(sightings, bundle.poses, bundle.inverse_depths[kept])


def _pose_every_frame(corners: Corners, bundle: CornerBundle, travels: bool) -> tuple[Poses, Bools]:
    """Resection of each frame on its own, by Gauss-Newton with IRLS from between the keyframes. It minimises

    sum cauchy(|miss / error|^2) + |turn from there / shake|^2 + |shift from there / shake|^2.
    """
    s, keys, count = bundle.sightings, bundle.poses, len(corners.time)
    poses = Poses(
        Slerp(s.time, Rotation.from_matrix(keys.turns))(corners.time).as_matrix(),
        CubicSpline(s.time, keys.positions, bc_type="natural")(corners.time),
        np.interp(corners.time, s.time, keys.log_focals),
    )
    seen = corners.where(np.isin(corners.corner, s.corners))
    point, frame = np.searchsorted(s.corners, seen.corner), seen.frame
    rays, origins = keys.rays(s.anchors, s.anchor_pixels)[point], keys.positions[s.anchors[point]]
    nearness, trust = bundle.inverse_depths[point, None], cauchy_weight(bundle.corner_misfits, 1.0)[point]
    stiffness = np.repeat([SHAKE_RADIANS, SHAKE_DISTANCES if travels else 1e-9], 3) ** -2.0
    starts, moved = np.searchsorted(frame, np.arange(count + 1)).tolist(), np.zeros((count, UNKNOWNS))
    for outlier_px in (10.0, 2.0, 1.0):
        directions = rays + nearness * (origins - poses.positions[frame])
        pixels, slopes = poses.project(frame, directions)
        misses = pixels - seen.pixels
        root = np.sqrt(trust * cauchy_weight(dot(misses, misses), outlier_px)) / CORNER_ERROR_PX
        columns = cross(slopes, directions[:, None]), -slopes * nearness[..., None], misses[..., None]
        rows = (np.concatenate(columns, -1) * root[:, None, None]).reshape(-1, 7)
        sums = np.array([(own := rows[2 * a : 2 * b]).T @ own for a, b in pairwise(starts)])
        gradient = sums[:, :6, 6] + stiffness * moved[:, :FOCAL]
        step = np.zeros((count, UNKNOWNS))
        step[:, :FOCAL] = -np.linalg.solve(sums[:, :6, :6] + np.diag(stiffness), gradient[..., None])[..., 0]
        poses, moved = poses.stepped(step), moved + step
    agreeing = np.bincount(s.frame, bundle.squared < 25, len(s.time))
    is_seen = agreeing >= np.maximum(MIN_CORNERS, np.bincount(s.frame, minlength=len(s.time)) / 4)
    return poses, is_seen[np.searchsorted(s.time, corners.time).clip(1)]


def _points(bundle: CornerBundle) -> tuple[Floats, Floats, Floats]:
    s, poses = bundle.sightings, bundle.poses
    information = s.total(dot(bundle.depth_slopes, bundle.depth_slopes))
    errors = np.sqrt((1 + bundle.corner_misfits) / (information * bundle.inverse_depths**2 + 1e-9))
    known = errors < 0.1
    origins = poses.positions[s.anchors[known]]
    rays = poses.rays(s.anchors[known], s.anchor_pixels[known])
    return origins + rays / bundle.inverse_depths[known, None], origins, errors[known]
