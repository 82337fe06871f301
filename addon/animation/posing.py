"""Keying bones so that they reach goals in the world, whatever layers and constraints also move them.

Blender's evaluation is taken as a black box. Each pass reads where the bones are, works out the turn and the
shift that each still lacks, and adds those to its channels: a fixed-point iteration. Plain keys take one.
"""

import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.arrays import Bools, Floats, dot, norm, runs, unit
from ...core.errors import InputError
from ...core.geometry.rotations import continuous, quat_xyzw_from_matrix, rigid, rotate, transform
from ...core.retarget.humanoid import rotations_of
from .editing import Edit, quat_product
from .poses import OBJECT, bone_matrices, channel_values, matrices_of_channel, rotation_path

# In radians and metres: a bone this near its goal keeps its keys, and one that stays further has missed it.
REACHED, MISSED = 2e-5, 2e-3
# A bone that others carry may get worse at first. After that, a pass must gain this much to be repeated.
FREE_PASSES, MAX_PASSES, PROGRESS = 3, 30, 0.9


@dataclass(frozen=True)
class Goal:
    """Where a bone should be in Blender's world."""

    rotation: Floats  # [T, 3, 3]
    head: Floats | None = None  # [T, 3]; None leaves it where its parent carries it


@dataclass(frozen=True)
class Correction:
    """What a bone lacks to reach its goal, once the bones above it have reached theirs."""

    bone: Any
    turn: Floats  # [T, 3, 3] about its own axes
    shift: Floats | None  # [T, 3] of its location channel
    distance: Floats  # [T] the length of that shift in the world
    head: Floats  # [T, 3] where it then is


def lineage(armature: Any, name: str, parents: dict[str, str]) -> list[str]:
    """The bones that carry one, from its parent up, and then OBJECT. `parents` overrides their own."""
    own = armature.data.bones[name].parent
    parent = parents.get(name, own.name if own else OBJECT)
    return [parent, *lineage(armature, parent, parents)] if parent else [OBJECT]


def matrices_by_name(
    armature: Any, names: Collection[str], frames: Floats, parents: dict[str, str]
) -> dict[str, Floats]:
    """[T, 4, 4] in the world, for these bones and their parents."""
    wanted = sorted({*names, *(lineage(armature, name, parents)[0] for name in names)})
    return dict(zip(wanted, bone_matrices(armature, wanted, frames, parents).swapaxes(0, 1), strict=True))


def corrections(
    armature: Any, goals: dict[str, Goal], matrices: dict[str, Floats], parents: dict[str, str]
) -> Iterator[Correction]:
    """`matrices` [T or 1, 4, 4] are where the bones and their parents now are in the world."""
    lines = {name: lineage(armature, name, parents) for name in goals}
    moves: dict[str, Floats] = {}  # the rigid move in the world from each bone's present pose to its goal
    for name in sorted(goals, key=lambda name: len(lines[name])):
        bone, goal, now, parent = armature.pose.bones[name], goals[name], matrices[name], lines[name][0]
        carried = next((moves[above] for above in lines[name] if above in moves), np.eye(4)[None])
        rotation, head, shift = rotations_of(now), transform(carried, now[:, :3, 3]), None
        distance = np.zeros(len(goal.rotation))
        if goal.head is not None:
            axes = carried[:, :3, :3] @ matrices[parent][:, :3, :3]
            if bone.bone.use_local_location:
                above = armature.data.bones[parent].matrix_local if parent else np.eye(4)
                axes = axes @ (np.linalg.inv(above) @ bone.bone.matrix_local)[:3, :3]
            shift, distance = rotate(np.linalg.inv(axes), goal.head - head), norm(goal.head - head)
            head = goal.head
        change = goal.rotation @ rotation.swapaxes(1, 2)
        moves[name] = rigid(change, head - rotate(change, now[:, :3, 3]))
        if bone.bone.use_inherit_rotation:
            rotation = carried[:, :3, :3] @ rotation
        yield Correction(bone, rotation.swapaxes(1, 2) @ goal.rotation, shift, distance, head)


def reach(
    edit: Edit,
    goals: dict[str, Goal],
    frames: Floats,
    ends: Bools,
    essential: Collection[str],
    units_per_m: float,
    parents: dict[str, str] | None = None,
    new: Bools | None = None,
    matrices: dict[str, Floats] | None = None,
) -> list[str]:
    """Key the edit's armature to reach its goals. Channels and frames that do already keep their keys.

    `ends` marks the samples before gaps, and `new` those that must get keys. A bone that a constraint or a
    driver holds is left to it, and gives a note for the user. If that bone is `essential`, it is an error.
    `matrices` are those of `matrices_by_name`, if the caller has read them already.
    """
    armature, parents = edit.obj, parents or {}
    if armature.data.pose_position == "REST":
        raise InputError(armature.name, "is in its rest position", "Switch it to Pose Position")
    nothing = np.zeros(len(frames), bool)
    first: dict[str, Floats] = {}  # the first pass's values of each channel that it changed
    misses: dict[str, Floats] = {}
    heads: dict[str, Floats] = {}
    needed, stuck, bones, posed = {}, {}, {}, matrices or {}
    for count in range(MAX_PASSES + 1):
        if count or not posed:
            posed = matrices_by_name(armature, goals, frames, parents)
        work = []
        for fix in corrections(armature, goals, posed, parents):
            heads.setdefault(fix.bone.name, fix.head)
            for path, miss in _misses(fix, units_per_m).items():
                rows = miss > REACHED
                if not count:
                    rows = needed[path] = rows if new is None else rows | new
                    bones[path], stuck[path] = fix.bone, nothing if edit.is_keyable(path) else ~nothing
                elif fix.bone.name not in essential and _constraints_on(fix.bone):  # they may move it
                    rows &= needed[path]
                if count >= FREE_PASSES:
                    stuck[path] = stuck[path] | (
                        rows & ((miss > PROGRESS * misses[path]) | (count == MAX_PASSES))
                    )
                misses[path] = miss
                if (rows := rows & ~stuck[path]).any():
                    work.append((path, rows, fix))
        if not work:
            break
        values = channel_values(armature, [path for path, _, _ in work], frames)
        for path, rows, fix in work:
            wanted = _corrected(fix, path, values[path], rows)
            edit.write(
                path,
                frames,
                ends,
                rows,
                values[path],
                first.setdefault(path, wanted) if not count else wanted,
            )

    notes = []
    for path, bone in bones.items():
        missed = stuck[path] & (misses[path] > MISSED)
        if bone.name in essential and bone.constraints:  # such as one that pins its place
            missed |= norm(posed[bone.name][:, :3, 3] - heads[bone.name]) > MISSED * units_per_m
        if missed.any():
            notes.append(_held(edit, bone, path, frames[missed], bone.name in essential))
            if path in first:  # the later passes only wound its keys up against the constraint
                had = channel_values(armature, [path], frames)[path]
                edit.write(path, frames, ends, missed, had, first[path])
    return notes


def _misses(fix: Correction, units_per_m: float) -> dict[str, Floats]:
    """For each of the bone's channels, about the angle or the distance by which it is off."""
    misses = {rotation_path(fix.bone): norm((fix.turn - np.eye(3)).reshape(-1, 9)) / 2**0.5}
    if fix.shift is not None:
        misses[fix.bone.path_from_id("location")] = fix.distance / units_per_m
    return misses


def _constraints_on(bone: Any) -> list[tuple[Any, Any]]:
    """Those that may move a bone, each with its owner: its own, and IK further down."""
    below = [(child, each) for child in bone.children_recursive for each in child.constraints]
    found = [(bone, each) for each in bone.constraints]
    found += [
        (child, each)
        for child, each in below
        if "IK" in each.type and not 0 < each.chain_count <= child.parent_index(bone)
    ]
    return [(owner, each) for owner, each in found if each.enabled]


def _held(edit: Edit, bone: Any, path: str, frames: Floats, is_essential: bool) -> str:
    """A note that names what holds the bone. Raises if that is not known, or if the bone has to move."""
    holders = [f"the constraint {each.name!r} on {on.name}" for on, each in _constraints_on(bone)]
    if path in edit.overridden:
        holders = [f"the Replace layer {edit.overridden[path].holder.action.name!r}"]
    elif not edit.is_keyable(path):
        holders = ["a driver or a muted curve"]
    where = f"in frames {frames[0]:.0f} to {frames[-1]:.0f}"
    if holders and not is_essential:
        return f"{edit.obj.name}: {bone.name} stays with {holders[0]} {where}"
    holder = holders[0] if holders else "its NLA layers or the object's constraints"
    cause = f"{bone.name} has to move {where}, but is held by {holder}"
    raise InputError(edit.obj.name, cause, "Nothing was changed. Switch that off, or bake it into keys")


def _corrected(fix: Correction, path: str, values: Floats, rows: Bools) -> Floats:
    """A channel's values [T, C] with the correction, written as near to the present ones as can be."""
    if fix.shift is not None and path.endswith("location"):
        return values + fix.shift
    mode = fix.bone.rotation_mode
    if mode == "QUATERNION":
        turn = np.roll(quat_xyzw_from_matrix(fix.turn), 1, -1)
        quats = np.where(rows[:, None], quat_product(values, turn * np.where(turn[:, :1] < 0, -1, 1)), values)
        for start, stop in runs(rows):  # each goes on from the key before it, or else into the one after
            part = slice(start - 1, stop) if start else slice(min(stop, len(rows) - 1), None, -1)
            quats[part] = continuous(quats[part])
        return quats
    new = rotation_values(mode, matrices_of_channel(mode, values) @ fix.turn)
    if mode == "AXIS_ANGLE":
        new[:, 1:] = unit(new[:, 1:]) * norm(values[:, 1:]).clip(min=1e-3)[:, None]
        new *= np.where(dot(new[:, 1:], values[:, 1:]) < 0, -1, 1)[:, None]
        new[:, 0] = _unwound(new[:, 0], values[:, 0])
        return new
    other = new * [-1 if axis == mode[1] else 1 for axis in "XYZ"] + np.pi  # the same rotation
    new, other = _unwound(new, values), _unwound(other, values)
    return np.where((norm(new - values) <= norm(other - values))[:, None], new, other)


def _unwound(angles: Floats, near: Floats) -> Floats:
    return near + (angles - near + np.pi) % (2 * np.pi) - np.pi


def rotation_values(mode: str, rotations: Floats) -> Floats:
    """Rotations [T, 3, 3] as the values of a bone's channel in that rotation mode, with no jumps."""
    quats = np.roll(continuous(quat_xyzw_from_matrix(rotations)), 1, -1)
    if mode == "QUATERNION":
        return quats
    if mode == "AXIS_ANGLE":  # Blender takes an axis of any length
        return np.column_stack([2 * np.arctan2(norm(quats[:, 1:]), quats[:, 0]), quats[:, 1:]])
    with warnings.catch_warnings(action="ignore"):  # of gimbal lock, where any of the answers is right
        angles = Rotation.from_quat(quats, scalar_first=True).as_euler(mode.lower())
    # Past the pole the outer angles jump by half a turn. The other set of angles goes on smoothly there.
    jumps = np.cos(np.diff(angles[:, [0, 2]], axis=0, prepend=angles[:1, [0, 2]])).sum(1) < 0
    angles = np.where(np.cumsum(jumps)[:, None] % 2, angles * (1, -1, 1) + np.pi, angles)
    return np.unwrap(angles, axis=0)[:, [mode.index(axis) for axis in "XYZ"]]
