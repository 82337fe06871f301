"""Replacing parts of an F-curve, so that the rest of it plays exactly as before and keeps its keys."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Bools, Floats, Ints
from .keys import BEZIER, CONSTANT, LINEAR, SAME_FRAME, sample

# Blender's codes for handles. Only free and aligned ones stay where they are put.
FREE, VECTOR, ALIGNED, AUTO_CLAMPED = 0, 2, 3, 4
_KEY = np.dtype(
    [
        *((name, "f4", 2) for name in ("co", "handle_left", "handle_right")),
        *(
            (name, "i4")
            for name in ("interpolation", "type", "easing", "handle_left_type", "handle_right_type")
        ),
        *((name, "f4") for name in ("back", "amplitude", "period")),
    ]
)
Keys = NDArray[np.void]


def all_keys(curve: Any) -> Keys:
    """Everything that shapes the curve."""
    keys = np.zeros(len(curve.keyframe_points), _KEY)
    for name in _fields(keys):
        column = np.ascontiguousarray(keys[name])
        curve.keyframe_points.foreach_get(name, column.ravel())
        keys[name] = column
    return keys


def set_keys(curve: Any, keys: Keys) -> None:
    curve.keyframe_points.clear()
    curve.keyframe_points.add(len(keys))
    for name in _fields(keys):
        curve.keyframe_points.foreach_set(name, np.ascontiguousarray(keys[name]).ravel())
    curve.update()
    curve.id_data.update_tag()


def _fields(keys: Keys) -> Iterator[str]:
    """Those that matter, judged once the interpolation is known. Straight segments need no handles."""
    yield from (plain := ("interpolation", "co", "type"))
    if (keys["interpolation"] > LINEAR).any():
        yield from (name for name in _KEY.names or () if name not in plain)


def keyed_values(curve: Any, frames: Floats) -> Floats:
    """The curve's values without its modifiers."""
    active = [modifier for modifier in curve.modifiers if not modifier.mute]
    for modifier in active:
        modifier.mute = True
    values = sample(curve, frames)
    for modifier in active:
        modifier.mute = False
    return values


def splice(curve: Any, frames: Floats, values: Floats, modes: Ints, runs: Sequence[slice]) -> None:
    """Key each run of these rows, in place of the keys from its first frame to its last.

    `modes` is each key's interpolation. A run's last key keeps the curve's own, unless it is to be CONSTANT.
    """
    ends = np.array([(run.start, run.stop - 1) for run in runs])
    keys, new = _keyed_at(curve, np.unique(frames[ends])), _new_keys(frames, values, modes)
    edges = _nearest(keys, frames[ends])
    kept, parts = np.ones(len(keys), bool), []
    for run, (first, last) in zip(runs, edges.tolist(), strict=True):
        part, before, after = new[run], keys[first], keys[last]
        part["handle_left"][0] += before["handle_left"] - before["co"]
        part["handle_right"][-1] += after["handle_right"] - after["co"]
        if part["interpolation"][-1] != CONSTANT:
            for name in ("interpolation", "easing", "back", "amplitude", "period"):
                part[name][-1] = after[name]
        part["handle_left_type"][1:-1] = part["handle_right_type"][1:-1] = AUTO_CLAMPED
        kept[first : last + 1] = False
        parts.append(part)
    set_keys(curve, _in_order(keys[kept], *parts))


def cut(curve: Any, after: float, before: float) -> None:
    """Remove the keys between two frames, of which one may be infinite. The curve holds still there."""
    edges = np.array([frame for frame in (after, before) if np.isfinite(frame)])
    keys = _keyed_at(curve, edges)
    if np.isfinite(after):
        keys["interpolation"][_nearest(keys, edges[:1])] = CONSTANT
    frames = keys["co"][:, 0]
    start, stop = np.searchsorted(frames, (after + SAME_FRAME, before - SAME_FRAME))
    set_keys(curve, np.concatenate([keys[:start], keys[max(start, stop) :]]))


def cubic_keys(frames: Floats, values: Floats, rises: Floats, is_held: Bools) -> Keys:
    """Bezier keys. `rises` [K - 1, 2] are each segment's slope at its start and at its end, times its length.
    Handles that are in line stay so when the user drags one."""
    keys, lengths = _new_keys(frames, values, np.where(is_held, CONSTANT, BEZIER)), np.diff(frames)
    leaving, arriving = (np.column_stack([lengths, rises[:, end]]) / 3 for end in range(2))
    right, left = np.vstack([leaving, arriving[-1]]), np.vstack([leaving[0], arriving])
    keys["handle_right"] += right
    keys["handle_left"] -= left
    is_smooth = np.isclose(right[:, 1] / right[:, 0], left[:, 1] / left[:, 0], rtol=1e-5, atol=1e-9)
    keys["handle_left_type"] = keys["handle_right_type"] = np.where(is_smooth, ALIGNED, FREE)
    return keys


def _new_keys(frames: Floats, values: Floats, modes: Ints | int) -> Keys:
    keys = np.zeros(len(frames), _KEY)
    keys["co"] = keys["handle_left"] = keys["handle_right"] = np.column_stack([frames, values])
    keys["interpolation"] = modes
    return keys


def _in_order(*parts: Keys) -> Keys:
    keys = np.concatenate(parts)
    return keys[np.argsort(keys["co"][:, 0], kind="stable")]


def _nearest(keys: Keys, frames: Floats) -> Ints:
    own = keys["co"][:, 0].astype(float)
    return np.searchsorted((own[1:] + own[:-1]) / 2, frames)


def _keyed_at(curve: Any, frames: Floats) -> Keys:
    """The curve's keys, with one at each of these increasing frames, and the same shape."""
    keys = all_keys(curve)
    if (keys["interpolation"] == BEZIER).any():  # an automatic handle would follow its new neighbours
        for side in ("handle_left_type", "handle_right_type"):
            keys[side] = np.where(np.isin(keys[side], (FREE, VECTOR)), FREE, ALIGNED)
    own, modes = keys["co"][:, 0].copy(), keys["interpolation"].copy()
    frames = frames[abs(own[_nearest(keys, frames)] - frames) >= SAME_FRAME]
    if not len(frames):
        return keys
    segments = np.searchsorted(own, frames) - 1
    inside = (segments >= 0) & (segments < len(keys) - 1)
    if (segments == len(keys) - 1).any():
        keys["interpolation"][-1] = CONSTANT
    modes = np.where(inside, modes[segments], CONSTANT)
    straight = frames[modes <= LINEAR]
    added = [_new_keys(straight, keyed_values(curve, straight), modes[modes <= LINEAR])]
    for segment in np.unique(segments[modes > BEZIER]):  # an easing formula cannot be divided, so it is baked
        baked = np.union1d(np.arange(own[segment], own[segment + 1] - 0.5)[1:], frames[segments == segment])
        keys["interpolation"][segment] = LINEAR
        added.append(_new_keys(baked, keyed_values(curve, baked), LINEAR))
    keys = _in_order(keys, *added)
    for frame in frames[modes == BEZIER]:
        keys = _divided(keys, frame)
    return keys


def _divided(keys: Keys, frame: float) -> Keys:
    """With one more key in a Bezier segment, by de Casteljau's construction."""
    place = int(np.searchsorted(keys["co"][:, 0], frame))
    left, right = keys[place - 1], keys[place]
    a, b, c, d = np.array([left["co"], left["handle_right"], right["handle_left"], right["co"]], float)
    length = d[0] - a[0]  # Blender shortens a handle that reaches past the other key
    b, c = (end + (tip - end) * length / max(abs(tip[0] - end[0]), length) for tip, end in ((b, a), (c, d)))
    low, high = 0.0, 1.0
    for _ in range(40):
        t = (low + high) / 2
        at = (1 - t) ** 3 * a[0] + 3 * (1 - t) * t * ((1 - t) * b[0] + t * c[0]) + t**3 * d[0]
        low, high = (t, high) if at < frame else (low, t)
    ab, bc, cd = a + t * (b - a), b + t * (c - b), c + t * (d - c)
    abc, bcd = ab + t * (bc - ab), bc + t * (cd - bc)
    left["handle_right"], right["handle_left"] = ab, cd
    new = _new_keys(np.array([frame]), (abc + t * (bcd - abc))[1:], BEZIER)
    new["handle_left"], new["handle_right"] = abc, bcd
    return np.insert(keys, place, new)
