"""The calibration stage: the one place where cameras, clocks and the world are found and corrected.

What runs LAMP-Net or OpenCV is imported where it is needed, so that a right calibration need not wait for it.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..arrays import norm
from ..capture import Capture
from ..errors import InputError
from ..progress import Progress, silent
from .evidence import Evidence
from .poses import leave_out_misfits, misplaced, undo_mistakes, undo_single_mistakes
from .scale import settle_scale
from .stated import Stated
from .stereo import epipolar_bias
from .sync import synchronise
from .vertical import find_vertical, settle_vertical
from .worlds import UP

# Cameras that agree to this share of a person's height are not worth adjusting: about a detector's error.
MIN_BIAS = 0.015
MIN_SEEMING_TILT = np.radians(3)  # and neither is a world that seems this level
MAX_CAMERAS = 8  # of a rig in which cameras are found anew


def calibrate(capture: Capture, stated: Stated, progress: Progress = silent) -> Capture:
    """The capture in a Z-up world in metres, on one clock. Its notes say what was found or changed."""
    if stated.unknown_lenses or stated.unknown_poses:
        from .unknown import find_cameras

        has_world = len(stated.unknown_poses) < len(capture.views)
        capture = find_cameras(capture, stated, progress)
        if has_world and stated.may_correct:
            capture = _levelled(_in_metres_and_upright(Evidence(capture), stated), stated).capture
    else:
        capture = _checked(Evidence(capture), stated, progress).capture
    is_sized = stated.may_correct or stated.unknown_poses
    return replace(capture, height_m=stated.height_m) if is_sized else capture


def _checked(evidence: Evidence, stated: Stated, progress: Progress) -> Evidence:
    if stated.may_correct:
        evidence = undo_mistakes(evidence)
    if stated.may_shift_clocks:
        evidence = synchronise(evidence, always=stated.sync == "keypoints")
    if not stated.may_correct:
        return evidence
    evidence = _refined(_in_metres_and_upright(undo_single_mistakes(evidence), stated), stated, progress)
    return _levelled(leave_out_misfits(_placed_anew(evidence, stated, progress)), stated)


def _in_metres_and_upright(evidence: Evidence, stated: Stated) -> Evidence:
    if stated.height_m or not stated.is_inertial:
        evidence = settle_scale(evidence, stated.has_scale, stated.height_m)
    return evidence if stated.has_up else settle_vertical(evidence, is_arbitrary=not stated.has_scale)


def _refined(evidence: Evidence, stated: Stated, progress: Progress) -> Evidence:
    if epipolar_bias(evidence.ray_samples) < MIN_BIAS:
        return evidence
    from .refinement import refine_cameras

    progress("Checking the cameras", 0)
    capture = evidence.capture
    views, notes = refine_cameras(capture.views, stated.may_shift_clocks)
    return Evidence(replace(capture, views=views, notes=(*capture.notes, *notes))) if notes else evidence


def _placed_anew(evidence: Evidence, stated: Stated, progress: Progress) -> Evidence:
    """With cameras that are too far off to refine found as if no pose were stated, if they can be."""
    names, capture = misplaced(evidence), evidence.capture
    if not names or len(capture.views) > MAX_CAMERAS or any(c.trajectory for c in evidence.cameras):
        return evidence
    from .unknown import find_cameras

    note = f"The stated pose of {', '.join(names)} does not fit the people, so it was found anew."
    unposed = replace(stated, unknown_poses=frozenset(names), footage={}, has_up=True)
    with suppress(InputError):  # they film something else, which `leave_out_misfits` then says
        found = find_cameras(replace(capture, notes=(*capture.notes, note)), unposed, progress)
        if len(found.views) == len(capture.views) and not misplaced(again := Evidence(found)):
            return again
    return evidence


def _levelled(evidence: Evidence, stated: Stated) -> Evidence:
    """A world with no stated vertical, without the small tilt that only fitted bodies can prove."""
    seeming = None if stated.has_up else find_vertical(evidence.ray_samples, evidence.triangulations)
    if seeming is None or norm(seeming.up - UP) < MIN_SEEMING_TILT:
        return evidence
    from .refinement import proven_vertical

    if (up := proven_vertical(evidence.capture.views)) is None:
        return evidence
    note = f"The world was levelled by {np.degrees(np.arccos(up[2])):.0f} degrees, from people's feet."
    return Evidence(replace(evidence.capture, floor_height=None)).changed(note, up=up)
