"""Keypoints from a function of the user's own."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Floats
from ...body.skeleton import COCO, KEYPOINTS
from ...capture import Detections, View
from ...errors import InputError
from ...footage import Footage
from ...progress import Progress
from ..options import FrameDetector


def detect_with(detector: FrameDetector, footages: Sequence[Footage], progress: Progress) -> dict[str, View]:
    """Each camera by name, with what `detector` finds in every one of its frames."""
    views = {}
    for done, footage in enumerate(footages):
        camera, count, found = footage.camera, len(footage.times), []
        for index, frame in enumerate(footage.frames(range(count))):
            progress("Detecting people", (done + index / count) / len(footages))
            found.append(_people(detector(frame), f"frame {index} of {camera.name}"))
        footage.release()
        time = np.repeat(footage.times[: len(found)] + camera.time_offset_s, [len(each) for each in found])
        views[camera.name] = View(camera, Detections(time, np.concatenate(found)))
    return views


def _people(returned: object, where: str) -> Floats:
    """[N, 21, 3], with a score of 0 for what is missing."""
    points = np.asarray(returned, np.float32)
    if points.size and points.shape[1:] not in ((COCO, 3), (KEYPOINTS, 3)):
        remedy = f"Return [people, {COCO} or {KEYPOINTS}, 3]: x, y and score"
        raise InputError("The detector", f"gave the shape {list(points.shape)} for {where}", remedy)
    people = np.zeros((len(points), KEYPOINTS, 3), np.float32)
    if points.size:
        people[:, : points.shape[1]] = np.where(np.isfinite(points).all(-1, keepdims=True), points, 0)
    people[..., 2] = people[..., 2].clip(0, 1)
    return people
