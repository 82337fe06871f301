"""Keypoints in JSON: OpenPose, AlphaPose, MMPose and EasyMocap, as a file a frame or a file a video."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ...arrays import Floats
from ...detection.skeletons import our_keypoints
from ...errors import InputError
from ..clocks import numbers_in_names
from ..limits import MAX_DETECTIONS, check_limit
from ..text import read_json, reading
from .raw import RawKeypoints

_WHAT = "the keypoints of OpenPose, AlphaPose, MMPose or EasyMocap"
# A frame's number, if the file gives one, and its people.
_Frame: TypeAlias = tuple[float | None, list[Any]]


def read_json_keypoints(files: list[Path]) -> RawKeypoints:
    """One camera's keypoints, from one file or from a numbered file for each frame."""
    source = files[0] if len(files) == 1 else files[0].parent
    check_limit(source, len(files), MAX_DETECTIONS, "files")
    numbers = np.zeros(1) if len(files) == 1 else numbers_in_names(files)
    if numbers is None:
        cause = "its JSON files do not each have a frame number of their own"
        raise InputError(source, cause, "Keep one camera's files in the folder, named like cam1_000123.json")
    frames, stamps, people = [], [], []
    for number, file in zip(numbers.tolist(), files, strict=True):
        with reading(file, _WHAT):
            for own, persons in _frames(read_json(file)):
                frames.append(own if own is not None and len(files) == 1 else number)
                found = [points for points in (_points(person, file) for person in persons) if len(points)]
                people += found
                stamps += frames[-1:] * len(found)
                if any(len(points) != len(people[0]) for points in found):
                    raise InputError(
                        file, "mixes skeletons of different sizes", "Detect again with one model"
                    )
        check_limit(source, len(people), MAX_DETECTIONS, "or more detections")
    keypoints = our_keypoints(np.array(people or np.zeros((0, 0, 3))), source)
    span = (min(frames), max(frames)) if frames else None
    return RawKeypoints(np.array(stamps, float), keypoints, are_frames=True, frame_range=span)


def _frames(document: Any) -> Iterator[_Frame]:
    if isinstance(document, dict):
        if not (key := next((k for k in ("people", "annots", "instance_info") if k in document), None)):
            raise KeyError("people")
        document = document[key]
    if document and "instances" in document[0]:  # MMPose, of a video
        yield from ((float(frame["frame_id"]), frame["instances"]) for frame in document)
    elif document and "image_id" in document[0]:  # AlphaPose
        names = list(dict.fromkeys(str(person["image_id"]) for person in document))
        if (numbers := numbers_in_names(names)) is None and len(names) > 1:
            raise ValueError("its `image_id`s are not numbered frames of one camera")
        frame = dict(zip(names, [0.0] if numbers is None else numbers.tolist(), strict=True))
        yield from ((frame[str(person["image_id"])], [person]) for person in document)
    else:
        yield None, list(document)


def _points(person: Any, file: Path) -> Floats:
    """[J, 3]. Pose2Sim leaves an empty entry for a person whom a camera did not see."""
    if not person:
        return np.zeros((0, 3), np.float32)
    key = next((key for key in ("pose_keypoints_2d", "pose_keypoints") if key in person), "keypoints")
    with np.errstate(over="ignore"):
        points = np.array(person[key], np.float32)
        if "keypoint_scores" in person or points.shape[-1:] == (2,):
            scores = np.array(person.get("keypoint_scores", np.ones(points.size // 2)), np.float32)
            if points.size == 3 * scores.size > 0:
                remedy = "Give the 2D keypoints, in pixels, of a 2D model such as RTMPose"
                raise InputError(file, "holds 3D keypoints", remedy)
            return np.column_stack([points.reshape(scores.size, 2), scores.ravel()])
    return points.reshape(-1, 3)
