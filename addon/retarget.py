"""Putting a person's motion on a character."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Collection, Object
from mathutils import Matrix

from ..core.arrays import Floats
from ..core.body.skeleton import LEGS
from ..core.errors import InputError
from ..core.quality.figure import Figure
from ..core.quality.floor import estimate_floor
from ..core.retarget.slots import ROOT
from ..core.retarget.transfer import copy_pose, keep_contacts, root_path
from ..core.take import Track
from .animation.keys import fcurves_of, new_action, snapped
from .animation.poses import keyed_matrices
from .characters import rigify
from .characters.character import Character, character_of
from .characters.character_keys import Goal, joint_goals, key_switches, spare_goals, with_parents, write_goals
from .cleanup.flag_list import flags_in
from .takes.armatures import R_ARMATURE_BODY, key_contacts, key_tracked, read_track
from .takes.floor import floor_height
from .takes.lookup import BODY, FLOOR, PERSON, members, placement_of
from .takes.placement import Placement


def retarget(take: Collection, person: int, armature: Object, travel: str = "ROOT") -> list[str]:
    """Give the armature a new action that plays one of the take's people as they are now animated. Its old
    action is kept in the file. `travel` is a key of mappings.TRAVEL_ITEMS. Returns notes for the user."""
    placement, source = placement_of(take), members(take, PERSON).get(person)
    if source is None or (track := read_track(source, placement)) is None:
        raise InputError(take.name, f"has no motion of person {person}", "Choose another person")
    floor = floor_height(take)
    notes = retarget_track(
        track, estimate_floor([track]) if floor is None else floor, placement, armature, travel
    )
    assert armature.animation_data and armature.animation_data.action
    armature.animation_data.action.name = f"{take.name} {source.name} on {armature.name}"
    if (body := members(take, BODY).get(person)) and body.visible_get():
        body.hide_set(True)  # the character now stands in the same place
    flags_in(armature).floor = members(take, FLOOR).get(0)
    return notes


def retarget_track(
    track: Track,
    floor: float,
    placement: Placement,
    armature: Object,
    travel: str = "ROOT",
    fix_contacts: bool = True,
) -> list[str]:
    """As `retarget`, for motion over a floor at that height that need not be in the scene."""
    character = character_of(armature, in_motion=False)
    size, humanoid = (
        _scale(character, character.humanoid.bones[0]) / placement.units_per_m,
        character.humanoid,
    )
    source, rest_points = Figure.of_track(track), humanoid.rest_points * size
    figure = copy_pose(source, track.rest_points, rest_points, character.soles(size), humanoid.owners, floor)
    if fix_contacts:
        figure = keep_contacts(figure, source, floor)
    path = root_path(figure, floor)
    if travel == "IN_PLACE":
        stand = placement.to_world(np.array(armature.matrix_world.translation))
        shift = (stand - path[:, :3, 3]) * (1, 1, 0)
        figure = replace(figure, joints=figure.joints + shift[:, None], contacts=None)
    goals = joint_goals(character, figure, placement)
    goals = spare_goals(character, goals) | goals
    if travel == "ROOT" and ROOT in character.mapping:
        goals = _root_goal(character, path, placement) | goals
    return _write(character, goals, figure, placement)


def _scale(character: Character, bone: int) -> float:
    """From the armature's units to the scene's, under a bone. Some files scale their root's pose."""
    poses = (character.armature.pose.bones[character.bones.names[up]] for up in character.bones.lineage(bone))
    return character.armature.matrix_world.median_scale * math.prod(abs(pose.scale.y) or 1 for pose in poses)


def _root_goal(character: Character, path: Floats, placement: Placement) -> dict[int, Goal]:
    """The root bone carried along `path`, as it lies at rest under the character's hips."""
    name, humanoid = character.mapping[ROOT], character.humanoid
    rest, scale = character.rest(name), _scale(character, humanoid.bones[0])
    turn = path[:, :3, :3] @ R_ARMATURE_BODY @ humanoid.turns[0].T
    # The armature's origin is taken for the ground, so that a root bone there stays on the floor.
    up = humanoid.turns[0, :, 1]
    height = np.clip(rest[:3, 3] @ up, 0, humanoid.joints[LEGS[0][0]] @ up) * scale
    head = placement.to_scene(path[:, :3, 3]) + np.array([0, 0, height])
    return {character.bones.names.index(name): Goal(turn @ rest[:3, :3], head)}


def _write(character: Character, goals: dict[int, Goal], figure: Figure, placement: Placement) -> list[str]:
    armature, tree, notes = character.armature, character.bones, []
    chain = [
        armature.pose.bones[tree.names[up]] for up in sorted({up for b in goals for up in tree.lineage(b)})
    ]
    if character.shown_by:
        switches = rigify.switches(armature)
        chain += [armature.pose.bones[bone] for bone in rigify.SPINE_BENDERS if bone in armature.pose.bones]
    elif switches := _constraints_in_the_way(armature, chain):
        notes.append(f"The action turns off {len(switches)} constraints that would have held bones")
    if armature.library:
        raise InputError(armature.name, "is linked from another file", "Make a library override of it first")

    animation = armature.animation_data_create()
    if animation.action:
        animation.action.use_fake_user = True
        # Or going back to the old action would leave the switches as the new one sets them.
        unkeyed = switches.keys() - {curve.data_path for curve in fcurves_of(armature)}
        if fcurves_of(armature):
            key_switches(armature, {path: float(armature.path_resolve(path)) for path in unkeyed}, 1.0)
    if playing := [track for track in animation.nla_tracks if not track.mute]:
        notes.append(f"Muted {len(playing)} NLA tracks, which would have mixed with the new action")
    for track in playing:
        track.mute = True
    animation.use_tweak_mode, animation.action_blend_type, animation.action_influence = False, "REPLACE", 1
    armature.data.pose_position = "POSE"
    sizing = {tree.names[up] for up in tree.lineage(character.humanoid.bones[0])}
    for bone in chain:
        bone.matrix_basis = Matrix.Diagonal([(bone.name in sizing and abs(bone.scale.y)) or 1] * 3 + [1])
    curves, frames = new_action(armature, armature.name), snapped(placement.frame(figure.time))
    old = {-1: np.array(armature.matrix_world)[None]}
    for bone in with_parents(character, goals):
        old[bone] = keyed_matrices(armature, [tree.names[bone]], frames[:1], character.parents)[0]
    write_goals(character, goals, old, figure, frames, every=True)
    key_switches(armature, switches, frames[0])
    key_contacts(armature, curves, frames, figure.contacts)
    key_tracked(armature, curves, frames, figure.spans(), figure.step_s * placement.fps)
    return notes


def _constraints_in_the_way(armature: Any, bones: list[Any]) -> dict[str, float]:
    """Zero for the influence of each constraint on these bones, by its data path."""
    paths = {
        each.path_from_id("influence"): bone.name
        for bone in bones
        for each in bone.constraints
        if each.enabled
    }
    drivers = armature.animation_data.drivers if armature.animation_data else ()
    if driven := sorted({paths[curve.data_path] for curve in drivers if curve.data_path in paths}):
        cause = f"has constraints with drivers on {', '.join(driven)}, so keys there would have no effect"
        raise InputError(armature.name, cause, "Map the rig's FK controls in their place, under Bone Mapping")
    return dict.fromkeys(paths, 0.0)
