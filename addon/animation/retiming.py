"""Stretching objects' animation in time, with all its layers."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import Floats
from .keys import assign_action, curves_in, snapped
from .layers import action_holders, all_strips, place_strip


def stretched(frames: Any, factor: float) -> Floats:
    """Frames, stretched about frame 1."""
    return snapped(1 + (np.asarray(frames, float) - 1) * factor)


def stretch(owners: Sequence[Any], factor: float) -> None:
    """Stretch the owners' actions and strips about frame 1. An action that they share is stretched once. One
    that anything else plays too is left to that, and they get a copy."""
    strips = [strip for owner in owners for strip in all_strips(owner)]
    places = [
        [
            stretched(ends, factor)
            for ends in ((s.action_frame_start, s.action_frame_end), (s.frame_start, s.frame_end))
        ]
        for s in strips
    ]
    holders = defaultdict(list)
    for holder in (holder for owner in owners for holder in action_holders(owner)):
        holders[holder.action].append(holder)
    for action, users in holders.items():
        if action.library or action.users - action.use_fake_user > len(users):
            action = action.copy()
            for holder in users:
                assign_action(holder, action)
        if action.use_frame_range:
            action.frame_range = stretched(action.frame_range, factor)
        for curve in {curve for holder in users for curve in curves_in(holder)}:
            _stretch_curve(curve, factor)
        action.update_tag()
    blends = [(strip.blend_in * factor, strip.blend_out * factor) for strip in strips]
    for _ in range(2):  # a strip that grows pushes its neighbours, so they are put back
        for strip, place in zip(strips, places, strict=True):
            place_strip(strip, *place)
    for strip, blend in zip(strips, blends, strict=True):
        strip.blend_in, strip.blend_out = blend
        for curve in strip.fcurves:
            _stretch_curve(curve, factor, values_too=curve.data_path == "strip_time")


def _stretch_curve(curve: Any, factor: float, values_too: bool = False) -> None:
    points = np.empty((len(curve.keyframe_points), 2), np.float32)
    for part in ("co", "handle_left", "handle_right"):
        curve.keyframe_points.foreach_get(part, points.ravel())
        for column in range(1 + values_too):
            points[:, column] = stretched(points[:, column], factor)
        curve.keyframe_points.foreach_set(part, points.ravel())
    curve.update()
    for modifier in curve.modifiers:
        ends = stretched((modifier.frame_start, modifier.frame_end), factor)
        for _ in range(2 * modifier.use_restricted_range):
            modifier.frame_start, modifier.frame_end = ends
        if modifier.type == "NOISE":
            modifier.scale, modifier.offset = modifier.scale * factor, 1 + (modifier.offset - 1) * factor
        elif modifier.type == "STEPPED":
            modifier.frame_step *= factor
            modifier.frame_offset = 1 + (modifier.frame_offset - 1) * factor
