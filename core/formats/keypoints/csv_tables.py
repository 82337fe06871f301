"""Keypoints in tables: our own, and Caliscope's."""

from pathlib import Path

import numpy as np

from ...arrays import Floats
from ...body.skeleton import COCO, KEYPOINT_NAMES, KEYPOINTS
from ...capture import Detections
from ...detection.skeletons import SKELETONS, skeleton_of_count
from ...errors import InputError
from ..clocks import time_column
from ..tables import Table
from .raw import RawKeypoints

COLUMNS = [f"{name}_{part}" for name in KEYPOINT_NAMES for part in ("x", "y", "score")]
# Caliscope's trackers give no score, and keep reporting points that are hidden.
CALISCOPE_SCORE = 0.7


def read_keypoint_table(table: Table) -> RawKeypoints:
    clock = time_column(table)
    stamp = clock[0] if clock else table.find("frame") or "time"
    feet = [index for index in range(COCO, KEYPOINTS) if table.find(*COLUMNS[3 * index : 3 * index + 3])]
    present = [*range(COCO), *feet]
    rows = table.numbers([stamp, *(COLUMNS[3 * index + part] for index in present for part in range(3))])
    keypoints = np.zeros((len(rows), KEYPOINTS, 3), np.float32)
    keypoints[:, present] = rows[:, 1:].reshape(len(rows), len(present), 3)
    return RawKeypoints(rows[:, 0].copy(), keypoints, stamp == "frame", clock[1] if clock else None)


def write_keypoint_table(detections: Detections, time_offset_s: float, path: Path) -> None:
    count = 3 * (KEYPOINTS if detections.keypoints[:, COCO:, 2].any() else COCO)
    values = detections.keypoints.reshape(-1, 3 * KEYPOINTS)[:, :count]
    rows, header = np.column_stack([detections.time - time_offset_s, values]), ["time", *COLUMNS[:count]]
    np.savetxt(path, rows, ["%.6f"] + ["%.3f"] * count, ",", header=",".join(header), comments="")


def is_caliscope_table(table: Table) -> bool:
    return "img_loc_x" in table.columns


def read_caliscope_table(table: Table) -> dict[int, RawKeypoints]:
    """By camera number. Caliscope follows one person, with a row per point."""
    camera, point = table.find("cam_id") or "port", table.find("keypoint_id") or "point_id"
    stamp = table.find("frame_time") or "sync_index"
    rows = table.numbers([camera, point, "sync_index", stamp, "img_loc_x", "img_loc_y"])
    rows = rows[np.isfinite(rows).all(1)]
    order = np.array(SKELETONS[_caliscope_skeleton(table.path, np.unique(rows[:, 1]))])
    rows = rows[np.isin(rows[:, 1], order)]
    found = {}
    for number in np.unique(rows[:, 0]):
        own = rows[rows[:, 0] == number]
        _, first, frame = np.unique(own[:, 2], return_index=True, return_inverse=True)
        keypoints = np.zeros((len(first), KEYPOINTS, 3), np.float32)
        slot = order.argsort()[np.searchsorted(np.sort(order), own[:, 1])]
        keypoints[frame, slot] = np.column_stack([own[:, 4:], np.full(len(own), CALISCOPE_SCORE)])
        found[int(number)] = RawKeypoints(own[first, 3], keypoints, stamp == "sync_index", 1.0)
    return found


def _caliscope_skeleton(path: Path, ids: Floats) -> str:
    """The file is named after its tracker. If it was renamed, the numbers of its points have to tell."""
    name, highest = path.name.lower(), ids.max(initial=0)
    words = {
        "halpe": "HALPE-26",
        "wholebody": "COCO-WholeBody",
        "holistic": "BlazePose",
        "xy_pose.": "BlazePose",
    }
    if named := [skeleton for word, skeleton in words.items() if word in name]:
        return named[0]
    if not any(board in name for board in ("aruco", "chessboard", "xy_hand.", "xy_face.")):
        if (
            highest >= 100 and not ((ids > 32) & (ids < 100)).any() and 32 in ids
        ):  # Holistic's hands start at 100
            return "BlazePose"
        if highest + 1 in (17, 23, 26, 33, 133, 136):
            return skeleton_of_count(int(highest) + 1, path)
    remedy = "Process the recording with one of Caliscope's HALPE-26, WholeBody, POSE or HOLISTIC trackers"
    raise InputError(path, "does not hold the points of a known body", remedy)
