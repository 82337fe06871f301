"""The calibration stage: the one place where cameras, clocks and the world are found and corrected."""

from ..capture import Capture
from ..progress import Progress, silent
from .evidence import Evidence
from .poses import check_each_camera, undo_mistakes
from .scale import settle_scale
from .stated import Stated
from .sync import synchronise
from .vertical import settle_vertical


def calibrate(capture: Capture, stated: Stated, progress: Progress = silent) -> Capture:
    """The capture in a Z-up world in metres, on one clock. Its notes say what was found or changed."""
    is_found = bool(stated.unknown_lenses or stated.unknown_poses)
    if is_found:
        from .unknown import find_cameras  # a calibrated capture need not wait for OpenCV and the network

        has_world = len(stated.unknown_poses) < len(capture.views)
        capture = find_cameras(capture, stated, progress)
        if not has_world:
            return capture
    evidence = Evidence(capture)
    if stated.may_correct and not is_found:
        evidence = undo_mistakes(evidence)
    if stated.may_shift_clocks and not is_found:
        evidence = synchronise(evidence, always=stated.sync == "keypoints")
    if stated.may_correct and not is_found:
        evidence = check_each_camera(evidence)
    if stated.may_correct and (stated.height_m or not stated.is_inertial):
        evidence = settle_scale(evidence, stated.has_scale, stated.height_m)
    if stated.may_correct and not stated.has_up:
        evidence = settle_vertical(evidence, is_arbitrary=not stated.has_scale)
    return evidence.capture
