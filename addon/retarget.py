"""Putting a person's motion on a character."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Collection, NlaStrip, Object
from mathutils import Matrix

from ..core.arrays import Floats
from ..core.body.skeleton import ANKLES, LEGS, PELVIS
from ..core.errors import InputError
from ..core.quality.figure import Figure
from ..core.quality.floor import estimate_floor
from ..core.retarget.adjustments import Adjustments
from ..core.retarget.arms import adjusted, fit_arms
from ..core.retarget.own_ground import own_ground
from ..core.retarget.slots import ROOT
from ..core.retarget.transfer import copy_pose, keep_contacts, root_path
from ..core.take import Track
from .animation.editing import require_editable
from .animation.keys import CONSTANT, LINEAR, curves_in, snapped, write_keys
from .animation.layers import show_frames
from .animation.poses import OBJECT, rotation_path
from .animation.posing import Goal, corrections, lineage, rotation_values
from .characters import rigify
from .characters.character import IK_CONTROL, Character, character_of
from .characters.character_keys import ik_controls, joint_goals, spare_goals
from .characters.new_motion import key_switches, start_motion
from .characters.top_node import lost_root, restore_root
from .cleanup.flag_list import flags_in
from .takes.armatures import R_ARMATURE_BODY, key_contacts, key_tracked, read_track, span_ends
from .takes.floor import floor_height
from .takes.lookup import FLOOR, PERSON, bodies_of, members, placement_of
from .takes.placement import Placement


def retarget(
    take: Collection,
    person: int,
    armature: Object,
    travel: str = "ROOT",
    adjustments: Adjustments | None = None,
) -> list[str]:
    """Give the armature a new action that plays one of the take's people as they are now animated. Its old
    action is kept in the file. `travel` is a key of mappings.TRAVEL_ITEMS. Returns notes for the user."""
    if (source := members(take, PERSON).get(person)) is None:
        raise InputError(take.name, f"has no motion of person {person}", "Choose another person")
    return retarget_person(take, source, armature, travel, adjustments)


def retarget_person(
    take: Collection,
    source: Object,
    armature: Object,
    travel: str = "ROOT",
    adjustments: Adjustments | None = None,
) -> list[str]:
    """As `retarget`, from the armature of a person or of the user's copy of one."""
    placement, floor = placement_of(take), floor_height(take)
    if (track := read_track(source, placement)) is None:
        raise InputError(source.name, "has no motion", "Choose another person")
    floor = estimate_floor([track]) if floor is None else floor
    name = f"{take.name} {source.name} on {armature.name}"
    notes = retarget_track(track, floor, placement, armature, travel, name=name, adjustments=adjustments)
    for body in bodies_of(take, source):
        if body.visible_get():
            body.hide_set(True)  # the character now stands in the same place
    flags_in(armature, to_change=True).floor = members(take, FLOOR).get(0)
    return notes


def retarget_track(
    track: Track,
    floor: float,
    placement: Placement,
    armature: Object,
    travel: str = "ROOT",
    fix_contacts: bool = True,
    name: str = "",
    adjustments: Adjustments | None = None,
) -> list[str]:
    """As `retarget`, for motion over a floor at that height that need not be in the scene."""
    require_editable(armature)
    character, floor = character_of(armature, in_motion=False), own_ground(track, floor)
    if travel == "ROOT" and lost_root(armature):  # only now, as a rig that is refused stays as it was
        restore_root(armature)
        character = character_of(armature, in_motion=False)
    size, humanoid = (
        _scale(character, character.humanoid.bones[0]) / placement.units_per_m,
        character.humanoid,
    )
    source, rest_points = Figure.of_track(track), humanoid.rest_points * size
    figure = copy_pose(source, track.rest_points, rest_points, character.soles(size), humanoid.owners, floor)
    adjustments = adjustments or Adjustments()
    figure = adjusted(figure, adjustments, humanoid.owners)
    if fix_contacts:
        flesh = character.flesh(size) if adjustments.keep_out else None
        figure = fit_arms(keep_contacts(figure, source, floor), source, floor, flesh)
    path = root_path(figure, floor)
    if travel == "IN_PLACE":
        stand = placement.to_world(np.array(armature.matrix_world.translation))
        shift = (stand - path[:, :3, 3]) * (1, 1, 0)
        figure = replace(figure, joints=figure.joints + shift[:, None], contacts=None)
    goals = joint_goals(character, figure, placement)
    goals = spare_goals(character, goals) | goals
    if travel == "ROOT" and ROOT in character.mapping:
        goals = _root_goal(character, path, placement) | goals
    return _write(character, goals, figure, placement, name or armature.name)


def _scale(character: Character, bone: int) -> float:
    """From the armature's units to the scene's, under a bone. Some files scale their root's pose."""
    poses = (character.armature.pose.bones[character.bones.names[up]] for up in character.bones.lineage(bone))
    return character.armature.matrix_world.median_scale * math.prod(abs(pose.scale.y) or 1 for pose in poses)


def _root_goal(character: Character, path: Floats, placement: Placement) -> dict[str, Goal]:
    """The root bone carried along `path`, as it lies at rest under the character's hips."""
    name, humanoid = character.mapping[ROOT], character.humanoid
    rest, scale = character.rest(name), _scale(character, humanoid.bones[0])
    turn = path[:, :3, :3] @ R_ARMATURE_BODY @ humanoid.turns[0].T
    # The armature's origin is taken for the ground, so that a root bone there stays on the floor.
    up = humanoid.turns[0, :, 1]
    height = np.clip(rest[:3, 3] @ up, 0, humanoid.joints[LEGS[0][0]] @ up) * scale
    head = placement.to_scene(path[:, :3, 3]) + np.array([0, 0, height])
    return {name: Goal(turn @ rest[:3, :3], head)}


def _write(
    character: Character, goals: dict[str, Goal], figure: Figure, placement: Placement, name: str
) -> list[str]:
    armature, parents, humanoid = character.armature, character.parents, character.humanoid

    def with_lineage(names: Iterable[str]) -> set[str]:
        return {each for name in names for each in (name, *lineage(armature, name, parents))} - {OBJECT}

    chain, notes = with_lineage(goals), []
    if character.shown_by:
        switches = rigify.switches(armature)
        chain |= {bone for bone in rigify.SPINE_BENDERS if bone in armature.pose.bones}
    elif switches := _constraints_in_the_way(armature, [armature.pose.bones[bone] for bone in chain]):
        notes.append(f"The action turns off {len(switches)} constraints that would have held bones")
    legs = with_lineage(character.bones.names[humanoid.bones[joint]] for joint in ANKLES)
    sizing = with_lineage([character.bones.names[humanoid.bones[PELVIS]]])
    at_rest = {OBJECT: np.array(armature.matrix_world)[None]}
    holder, more = start_motion(armature, name, chain, legs, switches)
    armature.data.pose_position = "POSE"
    for own in sorted(chain, key=lambda own: len(lineage(armature, own, parents))):
        bone, parent = armature.pose.bones[own], lineage(armature, own, parents)[0]
        bone.matrix_basis = Matrix.Diagonal([(own in sizing and abs(bone.scale.y)) or 1] * 3 + [1])
        if parent in at_rest:
            offset = (
                np.linalg.solve(character.rest(parent), character.rest(own))
                if parent
                else character.rest(own)
            )
            at_rest[own] = at_rest[parent] @ offset @ np.array(bone.matrix_basis)

    if not character.shown_by and (handles := ik_controls(character)):
        # Spare spine bones put the limbs a little off the figure's joints, and these bones mark the limbs.
        heads = {fix.bone.name: fix.head for fix in corrections(armature, goals, at_rest, parents)}
        for handle, joint, _ in handles:
            shift = heads[character.joint_bones[joint]] - placement.to_scene(figure.joints[:, joint])
            goals[handle] = replace(goals[handle], head=heads[handle] + shift)

    curves, frames, ends = curves_in(holder), snapped(placement.frame(figure.time)), span_ends(figure)
    modes = np.where(ends, CONSTANT, LINEAR)  # hold across a gap rather than glide
    for fix in corrections(armature, goals, at_rest, parents):
        bone = fix.bone
        if fix.shift is not None:
            write_keys(curves, bone.path_from_id("location"), frames, fix.shift, modes, bone.name)
        write_keys(
            curves,
            rotation_path(bone),
            frames,
            rotation_values(bone.rotation_mode, fix.turn),
            modes,
            bone.name,
        )
    key_switches(curves, switches, frames[0])
    key_contacts(armature, curves, frames, figure.contacts)
    key_tracked(armature, curves, frames, ends, figure.step_s * placement.fps)
    if isinstance(holder, NlaStrip):
        show_frames(holder, frames[0], frames[-1])
    return notes + more


def _constraints_in_the_way(armature: Any, bones: list[Any]) -> dict[str, float]:
    """Zero for the influence of each constraint on these bones, by its data path."""
    paths = {
        each.path_from_id("influence"): bone.name
        for bone in bones
        for each in bone.constraints
        if each.enabled and not (_is_an_offset(armature, each) or _is_ours(armature, each))
    }
    drivers = armature.animation_data.drivers if armature.animation_data else ()
    if driven := sorted({paths[curve.data_path] for curve in drivers if curve.data_path in paths}):
        cause = f"has constraints with drivers on {', '.join(driven)}, so keys there would have no effect"
        raise InputError(armature.name, cause, "Map the rig's FK controls in their place, under Bone Mapping")
    return dict.fromkeys(paths, 0.0)


def _is_ours(armature: Any, constraint: Any) -> bool:
    """Whether it follows one of our own IK controls, which are keyed too."""
    return IK_CONTROL in armature.data.bones.get(getattr(constraint, "subtarget", ""), ())


def _is_an_offset(armature: Any, constraint: Any) -> bool:
    """Whether it adds another object's motion to a bone's own, as a layer does, and so can go on playing."""
    adds = getattr(constraint, "use_offset", False) or getattr(constraint, "mix_mode", "REPLACE") != "REPLACE"
    return bool(adds and constraint.type.startswith("COPY_") and constraint.target != armature)
