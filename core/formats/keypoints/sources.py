"""Reading each camera's keypoints, whatever wrote them, onto the capture's clock."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...capture import Camera, Detections
from ...errors import InputError
from ...footage import Footage
from ...progress import Progress
from ..clocks import MAX_FRAME_NUMBER, steady_step, times_of_numbers, unambiguous_unit
from ..limits import MAX_DETECTIONS, MAX_PEOPLE_IN_IMAGE, MAX_SPAN_S, check_limit
from ..rig import Rig
from ..tables import open_table
from .csv_tables import is_caliscope_table, read_caliscope_table, read_keypoint_table
from .json_files import read_json_keypoints
from .raw import RawKeypoints

# Detectors place keypoints a little outside the image. Past this many image sizes they are wrong.
MAX_OVERSHOOT = 1.0
# They are unsure of those. Of confident keypoints, no more than the first share lies well outside the
# image; the second share is enough to refuse if they fit the image turned on its side.
MAX_OUTSIDE, MAX_OUTSIDE_IF_TURNED, EDGE_MARGIN = 0.25, 0.02, 0.05
MIN_JUDGED_KEYPOINTS, CONFIDENT_SHARE = 200, 0.8  # the latter is of the usual score inside the image
SYNCED_FOLDER = "pose-sync"  # Pose2Sim's


def read_keypoints(rig: Rig, progress: Progress) -> dict[str, RawKeypoints]:
    """By camera name, for the cameras that have a keypoint file."""
    found: dict[str, RawKeypoints] = {}
    read_shared = cache(read_caliscope_table)
    for index, (name, path) in enumerate(rig.keypoints.items()):
        progress("Reading keypoints", index / len(rig.keypoints))
        if path.is_dir():
            if not (files := json_files_in(path)):
                raise InputError(path, "holds no JSON file", "Name the folder of one camera's keypoints")
            found[name] = read_json_keypoints(files)
            if path.parent.name == SYNCED_FOLDER:  # its first frame is number 1, but not the video's first
                found[name] = replace(found[name], frame_range=None)
        elif path.suffix.lower() == ".json":
            found[name] = read_json_keypoints([path])
        elif not is_caliscope_table(table := open_table(path)):
            found[name] = read_keypoint_table(table)
        elif (number := int(["-1", *re.findall("[0-9]{1,9}", name)][-1])) in read_shared(table):
            found[name] = read_shared(table)[number]
        check_limit(rig.source, sum(len(own.stamps) for own in found.values()), MAX_DETECTIONS, "detections")
    return found


def json_files_in(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*.[jJ][sS][oO][nN]") if file.name[0] != "."]


def time_unit(raw: RawKeypoints, source: Path, others: Callable[[], float]) -> float:
    """In seconds. A table with too few rows to tell takes the unit of the `others`."""
    if raw.unit_s:
        return raw.unit_s
    if steady_step(raw.stamps) == 1:
        cause = "its times go up by 1, so they may be frame numbers or seconds"
        raise InputError(source, cause, "Name the column `frame` or `time_s`")
    return unambiguous_unit(raw.stamps, source) or others()


def frame_times(raw: RawKeypoints, camera: Camera, footage: Footage | None) -> Floats:
    """The times of numbered frames: the footage's own if there is any."""
    numbers = raw.stamps
    if footage is None or numbers.max(initial=0) >= MAX_FRAME_NUMBER:
        return times_of_numbers(numbers, camera.frame_rate)
    counts_from_one = raw.frame_range == (1, len(footage.times)) and footage.path.is_file()
    return footage.times_of(numbers - counts_from_one)


def clean_detections(time: Floats, keypoints: Floats, camera: Camera, source: Path) -> Detections:
    """Sorted and finite, without rows that are empty or were written twice. `keypoints` is overwritten."""
    size = np.array(camera.lens.size, np.float32)
    pixels, scores = keypoints[..., :2], keypoints[..., 2]
    given = (scores > 0) & np.isfinite(keypoints).all(-1) & pixels.any(-1)
    near = given & (abs(pixels - size / 2) < (0.5 + MAX_OVERSHOOT) * size).all(-1)
    keypoints[~near] = 0
    _check_fit(
        keypoints[:: len(keypoints) // 2000 + 1], near.sum() / max(int(given.sum()), 1), camera, source
    )
    if near.any() and np.median(scores[near]) > 10:  # per cent
        scores /= 100
    scores.clip(max=1, out=scores)
    digest = keypoints.reshape(len(time), np.prod(keypoints.shape[1:])).sum(1, dtype=float)
    rows = np.flatnonzero(near.any(1) & np.isfinite(time))
    rows = rows[np.lexsort((digest[rows], time[rows]))]
    rows = rows[(np.diff(time[rows], prepend=-np.inf) > 0) | (np.diff(digest[rows], prepend=0) != 0)]
    rows = rows[np.lexsort((rows, time[rows]))]
    if len(rows):
        crowd = int(np.unique(time[rows], return_counts=True)[1].max())
        check_limit(source, crowd, MAX_PEOPLE_IN_IMAGE, "people at one time")
        check_limit(source, np.ptp(time[rows]), MAX_SPAN_S, "seconds from first to last")
    return Detections(time[rows] + camera.time_offset_s, keypoints[rows])


def _check_fit(sample: Floats, share_near: float, camera: Camera, source: Path) -> None:
    points, (width, height) = sample[sample[..., 2] > 0], camera.lens.size
    pixels, scores = points[:, :2], points[:, 2]
    if len(pixels) and abs(pixels).max() <= 2 < min(width, height):
        raise InputError(source, "its keypoints are fractions of the image", "Give them in pixels")
    is_misfit, fits_turned = 0 < share_near < 0.5, False
    if len(pixels) > MIN_JUDGED_KEYPOINTS:
        inside = camera.lens.contains(pixels)
        is_misfit |= float(inside.mean()) < 0.5
        if inside.any() and not source.name.startswith("xy_"):  # Caliscope's have no scores to tell by
            confident = pixels[scores >= CONFIDENT_SHARE * np.median(scores[inside])]
            own, turned = (_share_outside(confident, size) for size in ((width, height), (height, width)))
            fits_turned = own > MAX_OUTSIDE_IF_TURNED and turned < 0.1 * own
            is_misfit |= fits_turned or own > MAX_OUTSIDE
    if is_misfit:
        cause = f"many keypoints lie outside the {width} by {height} image of camera {camera.name!r}"
        cause += f"; they would fit one of {height} by {width}" * fits_turned
        raise InputError(source, cause, "Use a calibration made at the size and orientation of the footage")


def _share_outside(pixels: Floats, size: tuple[int, int]) -> float:
    return float((abs(pixels / size - 0.5) > 0.5 + EDGE_MARGIN).any(1).mean())
