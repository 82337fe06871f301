"""Whether a camera is fixed, pans or travels, and how, from the background of its footage."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import cv2
import numpy as np

from ...arrays import Floats, Ints, norm
from ...capture import View
from ...footage import Footage
from ...geometry.lens import Lens
from ...progress import Progress, part, silent
from .bundle import FocalPrior
from .corners import MIN_CORNERS, Corners, find_corners, flow, follow_corners
from .pictures import LONG_SIDE_PX, Box, Edges, Grey, Pictures, is_central, picture_box
from .reconstruction import Reconstruction, reconstruct

# A first look compares frames this far apart, and so many at least and at most.
GLANCE_S, MIN_GLANCES, MAX_GLANCES = 3.0, 4, 24
# A camera is fixed while this share of the background stays within this distance: 1 cm at 4 m.
STILL_SHARE, STILL_PX = 0.4, 1.3
MIN_STILL_CORNERS = 25  # a first look that finds fewer may be looking at a caption
MIN_RATE_HZ = 24  # of faster footage, every second or third frame is enough
STRETCH_KEYFRAMES = 80  # solved at once, which bounds memory and keeps the time linear
FOCAL_DOUBT, KNOWN_FOCAL_DOUBT = 0.4, 1e-4  # of the logarithm
MIN_SHOT_S = 0.4
MAX_SHOTS = 64


@dataclass(frozen=True)
class Shot:
    """The footage between two cuts, as stretches that share their first and last frames."""

    stretches: tuple[Reconstruction, ...]
    edges: Edges  # in ideal pixels

    @property
    def travels(self) -> bool:
        return any(stretch.travels for stretch in self.stretches)


@dataclass(frozen=True)
class CameraMotion:
    kind: Literal["fixed", "panning", "travelling"]  # footage with cuts is never "fixed"
    picture: tuple[float, float, float, float]  # left, top, right, bottom inside black bars, in lens pixels
    shots: tuple[Shot, ...] = ()  # in which somebody is seen
    cuts: tuple[float, ...] = ()  # on the capture's clock
    notes: tuple[str, ...] = ()


def find_camera_motion(
    view: View, footage: Footage, lens_is_known: bool = False, progress: Progress = silent
) -> CameraMotion:
    """`view` has the people to look past, and the lens or a guess at it for the whole frame."""
    pictures, lens = Pictures(view, footage), view.camera.lens
    indices = _frames_with_people(pictures)
    count = int(np.clip(np.ptp(pictures.time[indices]) / GLANCE_S + 1, MIN_GLANCES, MAX_GLANCES))
    glanced = np.unique(indices[np.linspace(0, 0.97 * (len(indices) - 1), count).round().astype(int)])
    glances = list(pictures.read(glanced))
    box = picture_box(glances) if glances else (0, 0, *pictures.size)
    left, top, right, bottom = (np.multiply(box, max(lens.size)) / LONG_SIDE_PX).tolist()
    fixed = CameraMotion("fixed", (left, top, min(right, lens.size[0]), min(bottom, lens.size[1])))
    masks = [pictures.background(index, box) for index in glanced.tolist()]
    if all(_is_unmoved(glances[0], glances[k], masks[0] & masks[k], box) for k in range(1, len(glances))):
        return fixed

    shots, edges = follow_corners(pictures, indices, box, part(progress, 0, 0.6))
    drifts = [_drift_px(shot) for shot in shots]
    if len(shots) == 1 and not (drifts[0] > STILL_PX).mean() > 0.03:
        blank = (
            f"The background of {view.camera.name} is too blank to show whether the camera moved, so it was "
            "taken to be fixed. If it did move, people will slide: film against something with detail."
        )
        return replace(fixed, notes=(blank,) * bool(np.isnan(drifts[0]).mean() > 0.5))

    focal_px = lens.focal[0] * LONG_SIDE_PX / max(lens.size)
    if lens_is_known:
        focal = FocalPrior(np.log(focal_px), KNOWN_FOCAL_DOUBT)
    else:
        focal = FocalPrior(
            np.log(focal_px * max(box[2] - box[0], box[3] - box[1]) / LONG_SIDE_PX), FOCAL_DOUBT
        )
    small = lens.resized(pictures.size)
    ends = _ideal(edges.ends, small)
    edges = Edges(edges.time[rows := np.isfinite(ends).all((1, 2))], ends[rows])
    chosen, notes = _choose_shots(shots, view)
    shares, solved = 0.6 + 0.4 * np.cumsum([0, *(len(shot.time) for shot in chosen)]) / len(indices), []
    for shot, span in zip(chosen, pairwise(shares), strict=True):
        solved.append(Shot(_solve_shot(shot, small, focal, not lens_is_known, part(progress, *span)), edges))
    kind: Literal["panning", "travelling"] = "travelling" if any(s.travels for s in solved) else "panning"
    cuts = tuple(float(shot.time[0]) for shot in shots[1:])
    return CameraMotion(kind, fixed.picture, tuple(solved), cuts, notes) if solved else fixed


def _frames_with_people(pictures: Pictures) -> Ints:
    """From the first detection to the last, at about the tracker's rate."""
    time, seen = pictures.time, pictures.view.detections.time
    stride = max(1, int(1 / np.median(np.diff(time)) / MIN_RATE_HZ + 0.01)) if len(time) > 1 else 1
    first, last = np.searchsorted(time, seen[[0, -1]] - 1e-3) if len(seen) else (0, len(time))
    return np.unique(np.arange(first, last + stride, stride).clip(max=len(time) - 1))


def _is_unmoved(first: Grey, later: Grey, mask: Grey, box: Box) -> bool:
    """Whether enough corners are where they were. Seconds apart, a camera that moves keeps next to none."""
    points = find_corners(first, mask, np.zeros((0, 2), np.float32))
    moved, is_found = flow(_details(first), _details(later), points, points, levels=0)
    is_still, is_inner = is_found & (norm(moved - points) < STILL_PX), is_central(points, box)
    is_enough = is_still.sum() >= max(MIN_STILL_CORNERS, STILL_SHARE * len(points))
    return bool(is_enough and is_still[is_inner].sum() >= STILL_SHARE / 2 * is_inner.sum())


def _details(picture: Grey) -> Grey:
    """Without its broad light and shade, which change with the exposure."""
    return np.asarray(cv2.addWeighted(picture, 2, cv2.blur(picture, (9, 9)), -2, 128), np.uint8)


def _drift_px(corners: Corners) -> Floats:
    """[F] how far the stiller corners are from where they started; NaN where there are too few."""
    first = corners.first_rows()
    rows = np.flatnonzero(corners.frame > corners.frame[first])
    return corners.quantiles(rows, norm(corners.pixels[rows] - corners.pixels[first[rows]]), STILL_SHARE)


def _choose_shots(shots: list[Corners], view: View) -> tuple[list[Corners], tuple[str, ...]]:
    """Those that are long enough and show somebody."""
    seen = np.array([np.ptp(np.searchsorted(view.detections.time, shot.time[[0, -1]])) for shot in shots])
    useful = np.flatnonzero((seen >= MIN_CORNERS // 2) & [np.ptp(shot.time) >= MIN_SHOT_S for shot in shots])
    note = (
        f"{view.camera.name} has {len(useful)} shots with people, and only the first {MAX_SHOTS} were "
        "tracked. Trim the video to the shot that you want."
    )
    return [shots[k] for k in useful[:MAX_SHOTS]], (note,) * (len(useful) > MAX_SHOTS)


def _solve_shot(
    corners: Corners, lens: Lens, focal: FocalPrior, may_zoom: bool, progress: Progress
) -> tuple[Reconstruction, ...]:
    """The stretch in which the picture moves most finds the focal length, and hands it to its neighbours."""
    keyframes = np.flatnonzero(corners.is_keyframe)
    count = -(-(len(keyframes) - 1) // STRETCH_KEYFRAMES)
    ends = keyframes[np.linspace(0, len(keyframes) - 1, count + 1).round().astype(int)]
    stretches = [corners.between(start, stop + 1) for start, stop in pairwise(ends)]
    best = int(np.argmax([np.nansum(_drift_px(stretch)) for stretch in stretches]))
    solved: dict[int, Reconstruction] = {}
    for k in (*range(best, count), *range(best - 1, -1, -1)):
        progress("Finding the camera's path", len(solved) / count)
        if k != best:
            neighbour, end = (solved[k - 1], -1) if k > best else (solved[k + 1], 0)
            focal = FocalPrior(float(neighbour.poses.log_focals[end]), KNOWN_FOCAL_DOUBT, keyframe=-1 - end)
        ideal = replace(stretches[k], pixels=_ideal(stretches[k].pixels, lens))
        solved[k] = reconstruct(ideal.where(np.isfinite(ideal.pixels[:, 0])), focal, may_zoom)
    return tuple(solved[k] for k in range(count))


def _ideal(pixels: Floats, lens: Lens) -> Floats:
    """As a pinhole with no distortion would see them, from its centre; NaN far to the side."""
    rays = lens.unproject(pixels)
    return lens.focal[0] * rays[..., :2] / np.where(rays[..., 2:] > 0.3, rays[..., 2:], np.nan)
