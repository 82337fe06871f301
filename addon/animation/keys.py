"""F-curves in bulk. The only module that knows how each Blender version keeps them in an action."""

from typing import Any

import bpy
import numpy as np

from ...core.arrays import Bools, Floats, Ints

# Blender's codes for how a key reaches the next.
CONSTANT, LINEAR, BEZIER = 0, 1, 2
# Keys closer than this are one sample, and a frame this close to a whole one is that frame.
SAME_FRAME = 0.01
# A curve with a key this often, in frames, was baked rather than animated by hand.
BAKED_STEP = 3
_SLOTTED = bpy.app.version >= (4, 4)


def empty_action(owner: Any, name: str) -> Any:
    """An action that is ready for the curves of `owner` (an object, shape keys, ...)."""
    action: Any = bpy.data.actions.new(name)
    if _SLOTTED:
        slot = action.slots.new(owner.id_type, owner.name)
        action.layers.new("Layer").strips.new(type="KEYFRAME").channelbag(slot, ensure=True)
    return action


def assign_action(holder: Any, action: Any) -> None:
    """Let animation data or an NLA strip play a new action, or a copy of the one that it has."""
    slot = getattr(holder, "action_slot", None)
    wanted, holder.action = slot and slot.identifier, action
    if _SLOTTED and action.slots:
        holder.action_slot = action.slots.get(wanted or "") or action.slots[0]


def new_action(owner: Any, name: str) -> Any:
    """Give `owner` an empty action. Returns its F-curves."""
    assign_action(owner.animation_data_create(), empty_action(owner, name))
    return fcurves_of(owner)


def fcurves_of(owner: Any) -> Any:
    """The F-curves of the active action of `owner`; empty if there is none."""
    return curves_in(owner.animation_data)


def curves_in(holder: Any) -> Any:
    """The F-curves that animation data or an NLA strip plays; empty if there are none."""
    if holder is None or holder.action is None:
        return ()
    if not _SLOTTED:
        return holder.action.fcurves
    slot = holder.action_slot
    strips = (strip for layer in holder.action.layers for strip in layer.strips)
    bags = (strip.channelbag(slot) for strip in strips if slot is not None)
    return next((bag.fcurves for bag in bags if bag is not None), ())


def curves_of_slot(action: Any) -> Any:
    """The F-curves of an `empty_action`."""
    return action.layers[0].strips[0].channelbags[0].fcurves if _SLOTTED else action.fcurves


def is_muted(curve: Any) -> bool:
    return bool(curve.mute or (curve.group and curve.group.mute) or curve.is_empty)


def is_baked(curve: Any) -> bool:
    frames = read_keys(curve)[:, 0]
    return len(frames) > 2 * BAKED_STEP and bool(np.percentile(np.diff(frames), 90) < BAKED_STEP)


def new_curve(fcurves: Any, path: str, index: int, group: str = "") -> Any:
    curve = fcurves.new(path, index=index)
    if group:
        groups = (fcurves.data if _SLOTTED else curve.id_data).groups
        curve.group = groups.get(group) or groups.new(group)
    return curve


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
        curve = new_curve(fcurves, path, index, group)
        points[:, 1] = column
        curve.keyframe_points.add(len(frames))
        curve.keyframe_points.foreach_set("co", points.ravel())
        curve.keyframe_points.foreach_set("interpolation", codes)
        curve.update()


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
        if len(rows := np.flatnonzero(inside & (modes[before] == BEZIER))):
            values[rows], unsettled[rows] = _cubic(curve, points, before[rows], frames[rows])
    values[unsettled] = [curve.evaluate(frame) for frame in frames[unsettled].tolist()]
    return values


def _cubic(curve: Any, points: Floats, segments: Ints, frames: Floats) -> tuple[Floats, Bools]:
    """Values in Bezier segments, and which of them are wrong. They are right if the handles reach a third of
    the way, as automatic ones do: the curve is then a cubic in time."""
    left, right = np.empty((2, len(points), 2), np.float32)
    curve.keyframe_points.foreach_get("handle_left", left.ravel())
    curve.keyframe_points.foreach_get("handle_right", right.ravel())
    (start, a), (x_b, b), (x_c, c), (end, d) = np.array(
        [points[:-1], right[:-1], left[1:], points[1:]], float
    ).swapaxes(1, 2)
    third, slack = (end - start) / 3, 1e-5 + 2 * np.spacing(abs(points[:, 0]).max())
    is_other = (abs(x_b - start - third) > slack) | (abs(end - x_c - third) > slack)
    t = (frames - start[segments]) / (3 * third[segments])
    cubic, square, linear = (
        (d - a + 3 * (b - c))[segments],
        3 * (a - 2 * b + c)[segments],
        3 * (b - a)[segments],
    )
    return ((cubic * t + square) * t + linear) * t + a[segments], is_other[segments]
