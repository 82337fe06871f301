"""The calibration stage: the one place where cameras, clocks and the world are found and corrected."""

from dataclasses import replace

from ..capture import Capture
from ..progress import Progress, silent
from .evidence import Evidence
from .poses import leave_out_misfits, undo_mistakes, undo_single_mistakes
from .scale import settle_scale
from .stated import Stated
from .stereo import epipolar_bias
from .sync import synchronise
from .vertical import settle_vertical

# Cameras that agree to this share of a person's height are not worth adjusting: about a detector's error.
MIN_BIAS = 0.015


def calibrate(capture: Capture, stated: Stated, progress: Progress = silent) -> Capture:
    """The capture in a Z-up world in metres, on one clock. Its notes say what was found or changed."""
    settled = _settled(capture, stated, progress)
    return (
        replace(settled, height_m=stated.height_m) if stated.may_correct or stated.unknown_poses else settled
    )


def _settled(capture: Capture, stated: Stated, progress: Progress) -> Capture:
    if stated.unknown_lenses or stated.unknown_poses:
        from .unknown import find_cameras  # a calibrated capture need not wait for OpenCV and the network

        found = find_cameras(capture, stated, progress)
        has_world = len(stated.unknown_poses) < len(capture.views)
        return _in_metres_and_upright(Evidence(found), stated).capture if has_world else found
    evidence = undo_mistakes(Evidence(capture)) if stated.may_correct else Evidence(capture)
    if stated.may_shift_clocks:
        evidence = synchronise(evidence, always=stated.sync == "keypoints")
    if not stated.may_correct:
        return evidence.capture
    evidence = _in_metres_and_upright(undo_single_mistakes(evidence), stated)
    return leave_out_misfits(_refined(evidence, stated, progress)).capture


def _in_metres_and_upright(evidence: Evidence, stated: Stated) -> Evidence:
    if stated.may_correct and (stated.height_m or not stated.is_inertial):
        evidence = settle_scale(evidence, stated.has_scale, stated.height_m)
    if stated.may_correct and not stated.has_up:
        evidence = settle_vertical(evidence, is_arbitrary=not stated.has_scale)
    return evidence


def _refined(evidence: Evidence, stated: Stated, progress: Progress) -> Evidence:
    if epipolar_bias(evidence.glimpses) < MIN_BIAS:
        return evidence
    from .refinement import refine_cameras

    progress("Checking the cameras", 0)
    capture = evidence.capture
    views, notes = refine_cameras(capture.views, stated.may_shift_clocks)
    return Evidence(replace(capture, views=views, notes=(*capture.notes, *notes))) if notes else evidence
