"""Keying a figure on a character, in whatever way each of its bones takes rotations."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from scipy.spatial.transform import Rotation

from ...core.arrays import Floats, norm
from ...core.body.skeleton import JOINT_NAMES, JOINTS, PARENTS
from ...core.geometry.rotations import (
    continuous,
    matrix_from_quat_xyzw,
    quat_xyzw_from_matrix,
    rigid,
    rotate,
    slerp,
    transform,
)
from ...core.quality.figure import Figure
from ...core.retarget.humanoid import leg_length, rotations_of
from ...core.retarget.transfer import with_limbs_of
from ..animation.keys import CONSTANT, LINEAR, fcurves_of, snapped, write_keys
from ..animation.poses import playing
from ..takes.armatures import key_contacts
from ..takes.placement import Placement
from . import rigify
from .character import Character

# A bone whose rotation matrix changes by less than this keeps its keys.
NO_CHANGE = 1e-6


@dataclass(frozen=True)
class Goal:
    """Where a bone should be in Blender's world."""

    rotation: Floats  # [T, 3, 3]
    head: Floats | None = None  # [T, 3]; None leaves it where its parent carries it


def joint_goals(character: Character, figure: Figure, placement: Placement) -> dict[int, Goal]:
    """For each mapped bone. Those that no parent carries along with the body get a position too."""
    humanoid, tree, goals = character.humanoid, character.bones, {}
    scale = figure.leg_length * placement.units_per_m / leg_length(humanoid.rest_points)
    for joint in (joint for joint in range(JOINTS) if humanoid.owners[joint] == joint):
        turn, line = figure.turns[:, joint] @ humanoid.turns[joint].T, tree.lineage(humanoid.bones[joint])
        is_carried = joint > 0 and humanoid.bones[PARENTS[joint]] in line
        while not is_carried and character.armature.data.bones[tree.names[line[-1]]].use_connect:
            bone = line.pop()  # a connected bone cannot move, so its parent does
            goals[bone] = Goal(turn @ character.rest(tree.names[bone])[:3, :3])
        rest = character.rest(tree.names[line[-1]])
        head = (
            placement.to_scene(figure.joints[:, joint])
            + turn @ (rest[:3, 3] - humanoid.joints[joint]) * scale
        )
        goals[line[-1]] = Goal(turn @ rest[:3, :3], None if is_carried else head)
    return goals


def spare_goals(character: Character, goals: dict[int, Goal]) -> dict[int, Goal]:
    """For a spine or a neck with more bones than ours: they share the bend with their neighbours."""
    tree, humanoid, spare = character.bones, character.humanoid, {}

    def turn(bone: int) -> Floats:
        return quat_xyzw_from_matrix(goals[bone].rotation @ character.rest(tree.names[bone])[:3, :3].T)

    for joint in map(JOINT_NAMES.index, ("spine1", "spine2", "spine3", "neck", "head")):
        top, bottom = humanoid.bones[joint], humanoid.bones[PARENTS[joint]]
        links = [] if character.shown_by else tree.between(bottom, top)  # Rigify's are its machinery
        for place, bone in enumerate(links, 1):
            blend = matrix_from_quat_xyzw(slerp(turn(bottom), turn(top), np.array(place / (len(links) + 1))))
            spare[bone] = Goal(blend @ character.rest(tree.names[bone])[:3, :3])
    return spare


def with_parents(character: Character, goals: dict[int, Goal]) -> list[int]:
    """The bones whose present pose `write_goals` needs."""
    return sorted({*goals, *(character.bones.parents[bone] for bone in goals)} - {-1})


def write_goals(
    character: Character,
    goals: dict[int, Goal],
    old: dict[int, Floats],
    figure: Figure,
    frames: Floats,
    every: bool,
) -> None:
    """Put keys that reach the goals into the armature's action.

    `old` holds the world matrices [T or 1, 4, 4] of `with_parents`, and at -1 the object's. Unless `every` is
    set, bones that need no change keep their keys.
    """
    curves, modes = fcurves_of(character.armature), np.full(len(figure), LINEAR)
    modes[[span.stop - 1 for span in figure.spans()]] = CONSTANT  # hold across a gap rather than glide
    for bone, channel, values in _channels(character, goals, old, every):
        replace_keys(curves, bone.path_from_id(channel), frames, values, modes, bone.name)


def replace_keys(curves: Any, path: str, frames: Floats, values: Floats, modes: Any, group: str) -> None:
    for curve in [curve for curve in curves if curve.data_path == path]:
        curves.remove(curve)
    write_keys(curves, path, frames, values, modes, group)


def _channels(
    character: Character, goals: dict[int, Goal], old: dict[int, Floats], every: bool
) -> Iterator[tuple[Any, str, Floats]]:
    """Each pose bone with a channel of it and that channel's values."""
    tree, turned = character.bones, {bone: rotations_of(matrices) for bone, matrices in old.items()}
    changes: dict[int, Floats] = {}  # the rigid move in the world from each bone's old pose to its new one
    for index, goal in sorted(goals.items()):
        bone, parent = character.armature.pose.bones[tree.names[index]], tree.parents[index]
        carried = next((changes[up] for up in tree.lineage(parent)[::-1] if up in changes), np.eye(4)[None])
        rest = character.rest(bone.name)
        offset = np.linalg.inv(character.rest(tree.names[parent])) @ rest if parent >= 0 else rest
        axes = carried[:, :3, :3] @ turned[parent] @ offset[:3, :3]  # the bone's, with no pose of its own
        change = goal.rotation @ turned[index].swapaxes(1, 2)
        head = carried_head = transform(carried, old[index][:, :3, 3])
        if goal.head is not None:
            head, scale = goal.head, norm(old[parent][:, :3, 0])[:, None]
            if every or abs(head - carried_head).max() > NO_CHANGE * scale.max():
                away = head - transform(carried, transform(old[parent], offset[:3, 3]))
                location = rotate(axes.swapaxes(1, 2), away) / scale
                yield (
                    bone,
                    "location",
                    location if bone.bone.use_local_location else location @ offset[:3, :3].T,
                )
        changes[index] = rigid(change, head - rotate(change, old[index][:, :3, 3]))
        if not bone.bone.use_inherit_rotation:
            axes = turned[-1] @ rest[:3, :3]
        if every or abs(change - carried[:, :3, :3]).max() > NO_CHANGE:
            yield bone, *_rotation_channel(bone.rotation_mode, axes.swapaxes(1, 2) @ goal.rotation)


def _rotation_channel(mode: str, rotations: Floats) -> tuple[str, Floats]:
    quats = np.roll(continuous(quat_xyzw_from_matrix(rotations)), 1, -1)
    if mode == "QUATERNION":
        return "rotation_quaternion", quats
    if mode == "AXIS_ANGLE":  # Blender takes an axis of any length
        return "rotation_axis_angle", np.column_stack(
            [2 * np.arctan2(norm(quats[:, 1:]), quats[:, 0]), quats[:, 1:]]
        )
    with warnings.catch_warnings(action="ignore"):  # of gimbal lock, where any of the answers is right
        angles = Rotation.from_quat(quats, scalar_first=True).as_euler(mode.lower())
    # Past the pole the outer angles jump by half a turn. The other set of angles goes on smoothly there.
    jumps = np.cos(np.diff(angles[:, [0, 2]], axis=0, prepend=angles[:1, [0, 2]])).sum(1) < 0
    angles = np.where(np.cumsum(jumps)[:, None] % 2, angles * (1, -1, 1) + np.pi, angles)
    return "rotation_euler", np.unwrap(angles, axis=0)[:, [mode.index(axis) for axis in "XYZ"]]


def key_figure(character: Character, figure: Figure, placement: Placement) -> None:
    """Give the character a copy of its action that plays `figure`, an edit of what `read_figure` gave.
    Fingers, the root and all else that the edit leaves alone keep their keys."""
    armature, frames = character.armature, snapped(placement.frame(figure.time))
    if character.shown_by:  # Rigify's IK stretches and squashes limbs, and its FK does not
        figure = with_limbs_of(figure, character.humanoid.rest_points)
    goals = joint_goals(character, figure, placement)
    bones = with_parents(character, goals)
    matrices = character.matrices([character.bones.names[bone] for bone in bones], frames)
    old = dict(zip(bones, matrices.swapaxes(0, 1), strict=True)) | {-1: _object_matrices(armature, frames)}
    animation = armature.animation_data
    slot = getattr(animation, "action_slot", None)
    animation.action = animation.action.copy()
    if slot is not None:
        animation.action_slot = animation.action.slots[slot.identifier]
    write_goals(character, goals, old, figure, frames, every=False)
    if character.shown_by:
        key_switches(armature, rigify.switches(armature, ("IK_FK",)), frames[0])
    key_contacts(armature, fcurves_of(armature), frames, figure.contacts)


def key_switches(armature: Any, values: dict[str, float], frame: float) -> None:
    """Hold properties of the rig at these values for as long as its action plays."""
    for path, value in values.items():
        replace_keys(fcurves_of(armature), path, np.array([frame]), np.array([value]), CONSTANT, "Switches")


def _object_matrices(armature: Any, frames: Floats) -> Floats:
    """[T or 1, 4, 4]."""
    assert bpy.context.scene
    few = frames[:: max(len(frames) // 7, 1)]
    matrices = np.array([np.array(armature.matrix_world) for _ in playing(bpy.context.scene, few)])
    if (matrices == matrices[0]).all():
        return matrices[:1]
    return np.array([np.array(armature.matrix_world) for _ in playing(bpy.context.scene, frames)])
