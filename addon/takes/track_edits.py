"""Changing a person's armature, so that it plays an edit of the track that was read from it."""

import numpy as np

from ...core.arrays import Bools, Floats
from ...core.body.skeleton import JOINT_NAMES, LEGS, PELVIS
from ...core.take import GAP_STEPS, Track
from ..animation.editing import Edit
from ..animation.keys import SAME_FRAME, is_baked, read_keys, snapped
from ..animation.posing import Goal, reach
from .armatures import (
    CONTACT_PATHS,
    CONTACT_PROPERTIES,
    MOTION_PATHS,
    POSE_PATHS,
    R_ARMATURE_BODY,
    TRACKED,
    TRACKED_PATH,
    read_contacts,
    rest_matrices,
    span_ends,
    tracked_switches,
)
from .placement import Placement

# The joints that stand the body on the ground. An edit that one of them cannot follow is refused.
SUPPORT = (PELVIS, *(joint for leg in LEGS for joint in leg))


def edit_track(edit: Edit, before: Track, after: Track, placement: Placement) -> list[str]:
    """`after` may have other times than `before`. Returns notes for the user."""
    old, frames = (snapped(placement.frame(track.time)) for track in (before, after))
    new, dropped = ~_among(frames, old), old[~_among(old, frames)]
    frames[~new] = old[_among(old, frames)]
    ends, motion = span_ends(after), [layer for layer in edit.layers if TRACKED_PATH in layer.paths]
    for start, stop in zip([-np.inf, *frames[ends]], [*frames[np.roll(ends, 1)], np.inf], strict=True):
        for layer in motion if ((start < dropped) & (dropped < stop)).any() else ():
            edit.cut(layer, POSE_PATHS, start, stop)

    kept = before[_among(old, frames)]
    is_same = np.array_equal(kept.pose_rotvecs, after.pose_rotvecs) and np.array_equal(
        kept.pelvis, after.pelvis
    )
    notes = [] if is_same and not new.any() else _pose(edit, after, frames, new, placement)
    edit_contacts(edit, frames, after.contacts)
    if new.any() or len(dropped):
        _edit_tracked(edit, (old, span_ends(before)), (frames, ends), before.step_s * placement.fps)
    for layer in (layer for layer in motion if not layer.track and layer.holder.action.use_frame_range):
        others = [read_keys(curve)[:, 0] for curve in layer.curves if curve.data_path not in MOTION_PATHS]
        every = np.concatenate([frames, *others])
        edit.own(layer)
        layer.holder.action.frame_range = every.min(), every.max()
    return notes


def keep_only(edit: Edit, old: Floats, frames: Floats) -> None:
    """Cut any armature's motion, which was sampled at `old`, to `frames`. The user's sparse keys stay."""
    step = (frames[-1] - frames[0]) / (len(frames) - 1)
    sides = [(-np.inf, frames[0]), (frames[-1], np.inf)]
    if frames[0] - old[0] < old[-1] - frames[-1]:  # the longer first, so that fewer keys are copied twice
        sides.reverse()
    for layer in (layer for layer in edit.layers if layer.replaces):
        paths = {c.data_path for c in layer.curves if c.data_path.startswith("pose") and is_baked(c)}
        if paths or TRACKED_PATH in layer.paths:
            for after, before in sides:
                edit.cut(layer, [*paths, *POSE_PATHS, *CONTACT_PATHS], after, before)
    ends = np.diff(old, append=np.inf) > GAP_STEPS * step
    _edit_tracked(edit, (old, ends), (frames, frames == frames[-1]), step)
    for layer in edit.layers:
        if not layer.track and TRACKED_PATH in {curve.data_path for curve in layer.curves}:
            layer.holder.action.use_frame_range, layer.holder.action.frame_range = True, frames[[0, -1]]


def _pose(edit: Edit, track: Track, frames: Floats, new: Bools, placement: Placement) -> list[str]:
    rotations = track.turns() @ (R_ARMATURE_BODY.T @ rest_matrices(edit.obj)[:, :3, :3])
    goals = {name: Goal(rotations[:, joint]) for joint, name in enumerate(JOINT_NAMES)}
    goals[JOINT_NAMES[PELVIS]] = Goal(rotations[:, PELVIS], placement.to_scene(track.pelvis))
    support = [JOINT_NAMES[joint] for joint in SUPPORT]
    return reach(edit, goals, frames, span_ends(track), support, placement.units_per_m, new=new)


def edit_contacts(edit: Edit, frames: Floats, contacts: Floats | None) -> None:
    """Of any armature. A contact that is as wanted already keeps its keys."""
    if contacts is None:
        return
    had = read_contacts(edit.obj, frames)
    for column, name in enumerate(CONTACT_PROPERTIES):
        planted = contacts[:, column] > 0.5
        if had is None or (planted != (had[:, column] > 0.5)).any():
            edit.add_property(name, False)
            edit.write_steps(name, frames, planted.astype(float), frames)


def _edit_tracked(edit: Edit, old: tuple[Floats, Bools], new: tuple[Floats, Bools], step: float) -> None:
    """Each of `old` and `new` is samples, and which of them end a span. An end that stays is left alone."""
    was, switches = (tracked_switches(frames, ends, step) for frames, ends in (old, new))
    times = np.union1d(was, switches)
    if abs(old[0][0] - new[0][0]) < SAME_FRAME:
        times = np.append(new[0][0], times[times > new[0][0]])
    if abs(old[0][-1] - new[0][-1]) < SAME_FRAME:
        times = np.append(times[times < new[0][-1]], new[0][-1])
    times = times[np.diff(times, append=np.inf) > 3 * SAME_FRAME]
    is_on = (np.searchsorted(switches, times, "right") - 1).clip(min=0) % 2
    edit.add_property(TRACKED, 1.0)
    edit.write_steps(TRACKED, times, is_on.astype(float), np.union1d(old[0], new[0]))


def _among(frames: Floats, others: Floats) -> Bools:
    """Which frames are also among the increasing `others`."""
    return abs(others[np.searchsorted((others[1:] + others[:-1]) / 2, frames)] - frames) < SAME_FRAME
