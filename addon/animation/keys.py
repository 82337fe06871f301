"""F-curves in bulk. The only module that knows how each Blender version keeps them in an action."""

from typing import Any

import bpy
import numpy as np

from ...core.arrays import Floats, Ints

# Blender's codes for how a key reaches the next.
CONSTANT, LINEAR = 0, 1
# Keys closer than this are one sample, and a frame this close to a whole one is that frame.
SAME_FRAME = 0.01
_SLOTTED = bpy.app.version >= (4, 4)


def new_action(owner: Any, name: str) -> Any:
    """Give `owner` (an object, shape keys, ...) an empty action, deleting its old one if nothing else uses
    that. Returns the action's F-curves."""
    animation = owner.animation_data_create()
    old, animation.action = animation.action, None
    if old is not None and not old.users:
        bpy.data.actions.remove(old)
    action: Any = bpy.data.actions.new(name)
    animation.action = action
    if not _SLOTTED:
        return action.fcurves
    animation.action_slot = slot = action.slots.new(owner.id_type, owner.name)
    strip = action.layers.new("Layer").strips.new(type="KEYFRAME")
    return strip.channelbag(slot, ensure=True).fcurves


def fcurves_of(owner: Any) -> Any:
    """The F-curves of the action that animates `owner`; empty if there is none."""
    animation = owner.animation_data
    if animation is None or animation.action is None:
        return ()
    if not _SLOTTED:
        return animation.action.fcurves
    slot = animation.action_slot
    strips = (strip for layer in animation.action.layers for strip in layer.strips)
    bags = (strip.channelbag(slot) for strip in strips if slot is not None)
    return next((bag.fcurves for bag in bags if bag is not None), ())


def write_keys(
    fcurves: Any, path: str, frames: Floats, values: Floats, modes: Ints | int = LINEAR, group: str = ""
) -> None:
    """Add a curve on `path` for each column of `values` [T] or [T, C], at increasing `frames` [T].

    `modes` is each key's interpolation. Quaternions must be `continuous` already.
    """
    points = np.empty((len(frames), 2), np.float32)
    points[:, 0] = frames
    codes = np.full(len(frames), modes, np.int32)
    for index, column in enumerate(values.reshape(len(frames), -1).T):
        curve = fcurves.new(path, index=index)
        if group:
            groups = _groups(curve)
            curve.group = groups.get(group) or groups.new(group)
        points[:, 1] = column
        curve.keyframe_points.add(len(frames))
        curve.keyframe_points.foreach_set("co", points.ravel())
        curve.keyframe_points.foreach_set("interpolation", codes)
        curve.update()


def _groups(curve: Any) -> Any:
    action = curve.id_data
    return action.layers[0].strips[0].channelbags[0].groups if _SLOTTED else action.groups


def stretch(owner: Any, factor: float) -> None:
    """Stretch the action of `owner` in time, about frame 1."""
    for curve in fcurves_of(owner):
        points = np.empty((len(curve.keyframe_points), 2), np.float32)
        for part in ("co", "handle_left", "handle_right"):
            curve.keyframe_points.foreach_get(part, points.ravel())
            points[:, 0] = snapped(1 + (points[:, 0].astype(float) - 1) * factor)
            curve.keyframe_points.foreach_set(part, points.ravel())
        curve.update()
    if action := owner.animation_data and owner.animation_data.action:
        if action.use_frame_range:
            action.frame_range = snapped(1 + (np.array(action.frame_range) - 1) * factor)
        action.update_tag()


def snapped(frames: Floats) -> Floats:
    """Frames, made whole where only a rounded clock keeps them from being so."""
    return frames.round() if abs(frames - frames.round()).max(initial=0) < SAME_FRAME else frames


def read_keys(curve: bpy.types.FCurve) -> Floats:
    """[K, 2] the frame and the value of each key."""
    points = np.empty((len(curve.keyframe_points), 2), np.float32)
    curve.keyframe_points.foreach_get("co", points.ravel())
    return points


def sample(curve: bpy.types.FCurve, frames: Floats) -> Floats:
    """The curve's values at `frames`, as Blender plays them."""
    frames = np.asarray(frames, np.float32)
    points = read_keys(curve)
    values, unsettled = np.zeros(len(frames)), np.ones(len(frames), bool)
    if len(points) and not curve.modifiers:
        if np.array_equal(points[:, 0], frames):
            return points[:, 1].astype(float)
        modes = np.empty(len(points), np.int32)
        curve.keyframe_points.foreach_get("interpolation", modes)
        before = (np.searchsorted(points[:, 0], frames, "right") - 1).clip(min=0)
        values = np.interp(frames, points[:, 0], points[:, 1])
        values = np.where(modes[before] == CONSTANT, points[before, 1], values)
        inside = (frames >= points[0, 0]) & (frames < points[-1, 0])
        unsettled = np.where(inside, modes[before] > LINEAR, curve.extrapolation != "CONSTANT")
    values[unsettled] = [curve.evaluate(frame) for frame in frames[unsettled].tolist()]
    return values
