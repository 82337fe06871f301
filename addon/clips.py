"""Making an armature's motion into a clip for a game: starting it at the origin, looping it, keeping it.

Each change goes into a copy of the action, under the user's layers, and the old action stays in the file.
"""

import itertools
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ..core.arrays import Floats, norm
from ..core.body.skeleton import PELVIS
from ..core.errors import InputError
from ..core.geometry.rotations import invert, rigid
from ..core.quality.contacts import planted
from ..core.quality.figure import Figure
from ..core.retarget.humanoid import rotations_of
from ..core.retarget.loops import close_cycle, closed, closed_quats, closed_turns, find_cycle
from ..core.retarget.origin import carried, start_frame
from ..core.retarget.slots import ROOT
from .animation.editing import Edit, editing
from .animation.keys import SAME_FRAME, is_baked, snapped
from .animation.poses import TRANSFORMS, channel_values, is_pose_path, rotation_path
from .animation.posing import Goal, lineage, matrices_by_name
from .animation.snapshots import keyed_paths, snapshot
from .characters.clip_list import clip_settings, kept_clips
from .characters.top_node import lost_root
from .cleanup.flag_list import thresholds_of
from .cleanup.performers import Ensemble, Performer, read_ensemble
from .takes.armatures import R_ARMATURE_BODY, tracked_frames
from .takes.placement import Placement
from .takes.track_edits import keep_only

# A root bone that goes less far than this, in legs, does not carry the path.
STILL_ROOT = 1e-3


def start_at_origin(armatures: Sequence[Object]) -> list[str]:
    """Move and turn their motion together, so that within the scene's frame range the first starts over the
    origin and heads along -Y. Heights stay. Returns notes for the user."""
    ensembles, notes = [_read(armature) for armature in armatures], []
    (leader,), placement = ensembles[0].performers, ensembles[0].placement
    rows = _rows_in_range(leader.armature, leader.frames(placement))
    figure = leader.figure[rows]
    start = start_frame(figure, figure.joints[-1, PELVIS] - figure.joints[0, PELVIS])
    start[:2, 3] = placement.to_scene(start[:3, 3])[:2]
    with ExitStack() as edits:
        for ensemble in ensembles:
            (performer,), placement = ensemble.performers, ensemble.placement
            frames, move = performer.frames(placement), invert(start)
            moved = {name: move @ own for name, own in _loose_bones(performer, frames).items()}
            if performer is leader and (root := _root(performer)) in moved:  # it starts as it rests
                rest = _root_on(performer, np.eye(4)[None], moved[root][rows.start])
                moved[root] = moved[root] @ np.linalg.solve(moved[root][rows.start], rest[0])
            edit = edits.enter_context(editing(performer.armature, "Start at Origin", kept_as="Origin"))
            goals = {name: Goal(rotations_of(own), own[:, :3, 3]) for name, own in moved.items()}
            notes += performer.move(edit, move, placement, goals)
    return notes


def make_loop(armature: Object, in_place: bool = False, at_origin: bool = False) -> list[str]:
    """Cut the armature's motion to its best cycle within the scene's frame range, and close that. The range
    becomes the cycle's, whose last frame has the first one's pose. `at_origin` is as `start_at_origin`.
    Returns notes for the user."""
    scene: Any = bpy.context.scene
    ensemble = _read(armature)
    (performer,), placement = ensemble.performers, ensemble.placement
    figure = performer.figure[_rows_in_range(armature, performer.frames(placement))]
    if (rows := find_cycle(figure)) is None:
        cause = f"has no cycle in frames {scene.frame_start} to {scene.frame_end}: no pose comes round again"
        raise InputError(armature.name, cause, "Nothing was changed. Choose motion that repeats")
    cycle = replace(figure[rows], contacts=planted(figure, ensemble.ground)[rows].astype(float))
    start, end = placement.frame(cycle.time[[0, -1]])
    first = math.ceil(start - 0.5)  # on whole frames, which changes its speed by at most half of one
    last = first + max(round(end - start), 1)
    frames = snapped(np.linspace(first, last, len(cycle)))
    with editing(armature, "Loop", kept_as="Loop") as edit:
        loose = _loose_bones(performer, snapped(placement.frame(cycle.time)))
        keep_only(edit, performer.frames(placement), frames)
        is_new = abs(frames - placement.frame(cycle.time)).max() > SAME_FRAME
        _close_other_channels(edit, performer, frames, list(loose), cycle.step_s, is_new)
        looped = performer.at(frames, placement)
        figure = replace(looped.figure.reposed(cycle.turns, cycle.joints[:, PELVIS]), contacts=cycle.contacts)
        figure, travel = close_cycle(figure, ensemble.ground, thresholds_of(scene))
        # The root's path, as it is and as it is to be.
        ahead = start_frame(figure, travel)
        was = rigid(np.eye(3), np.outer(np.linspace(0, 1, len(frames)), travel)) @ ahead
        origin = rigid(np.eye(3), placement.to_world(np.zeros(3)) * (1, 1, 0))
        path = np.broadcast_to(ahead, was.shape) if in_place else was
        path = origin @ invert(ahead) @ path if at_origin else path
        figure = carried(figure, path @ invert(was))
        path = rigid(path[:, :3, :3], placement.to_scene(path[:, :3, 3]))
        goals = _loose_goals(performer, loose, (cycle, figure), path, placement)
        notes = looped.key(edit, figure, placement, goals, is_new)
    scene.frame_start, scene.frame_end = first, last
    scene.frame_set(first)
    return notes


def keep_clip(armature: Object, name: str) -> None:
    """Add what the armature plays within the scene's frame range to its clips, as an action of its own."""
    scene: Any = bpy.context.scene
    frames = tracked_frames(armature)
    action = snapshot(armature, name, frames[_rows_in_range(armature, frames)])
    taken, clip = {clip.name for clip in kept_clips(armature).values()}, clip_settings(scene).kept.add()
    names = (f"{name} {count}" if count > 1 else name for count in itertools.count(1))
    clip.name, clip.armature, clip.action = (
        next(each for each in names if each not in taken),
        armature,
        action,
    )


def _read(armature: Any) -> Ensemble:
    assert bpy.context.scene
    if keyed_paths(armature).intersection(TRANSFORMS) and lost_root(armature):
        cause = "has its root motion on the object, and not on a bone"
        raise InputError(armature.name, cause, "Open its file with Import Motion, and retarget that")
    return read_ensemble(bpy.context.scene, armature)


def _rows_in_range(armature: Object, frames: Floats) -> slice:
    scene: Any = bpy.context.scene
    ends = (scene.frame_start - SAME_FRAME, scene.frame_end + SAME_FRAME)
    start, stop = np.searchsorted(frames, ends).tolist()
    if start == stop:
        cause = f"has no animation in the scene's frames, {scene.frame_start} to {scene.frame_end}"
        raise InputError(armature.name, cause, "Set the scene's frame range to the part you want")
    return slice(start, stop)


def _root(performer: Performer) -> str:
    return performer.character.mapping.get(ROOT, "") if performer.character else ROOT


def _loose_bones(performer: Performer, frames: Floats) -> dict[str, Floats]:
    """[T, 4, 4] in the world, for the bones that travel without the body carrying them: a root that has the
    path, pole targets, props."""
    armature, parents, controls = performer.armature, performer.parents, performer.controls(frames)
    body, paths = {name for name, *_ in controls}, keyed_paths(armature)
    names = [
        bone.name
        for bone in armature.pose.bones  # type: ignore[union-attr]
        if bone.path_from_id("location") in paths
        and body.isdisjoint([bone.name, *lineage(armature, bone.name, parents)])
    ]
    matrices = matrices_by_name(armature, names, frames, parents) if names else {}
    least = STILL_ROOT * performer.figure.leg_length
    return {name: matrices[name] for name in names if norm(np.ptp(matrices[name][:, :3, 3], axis=0)) > least}


def _root_on(performer: Performer, path: Floats, now: Floats) -> Floats:
    """[T, 4, 4] the root bone as it rests, on level frames [T, 4, 4], with its height and size of `now`."""
    turn = np.array(performer.armature.data.bones[_root(performer)].matrix_local)[:3, :3]  # type: ignore[union-attr]
    if performer.character:
        turn = R_ARMATURE_BODY @ performer.character.humanoid.turns[PELVIS].T @ turn
    return rigid(
        path[:, :3, :3] @ turn * norm(now[:3, 0]), path[:, :3, 3] * (1, 1, 0) + now[:3, 3] * (0, 0, 1)
    )


def _loose_goals(
    performer: Performer,
    loose: dict[str, Floats],
    figures: tuple[Figure, Figure],
    path: Floats,
    placement: Placement,
) -> dict[str, Goal]:
    """The root goes along `path` at an even speed. The others loop as they are seen from the pelvis, which
    goes from the first of `figures` to the second."""
    was, now = (rigid(f.turns[:, PELVIS], placement.to_scene(f.joints[:, PELVIS])) for f in figures)
    goals, step_s = {}, figures[0].step_s
    for name, matrices in loose.items():
        local = invert(was) @ matrices
        matrices = (
            _root_on(performer, path, matrices[0])
            if name == _root(performer)
            else now @ rigid(closed_turns(rotations_of(local), step_s), closed(local[:, :3, 3], step_s))
        )
        goals[name] = Goal(rotations_of(matrices), matrices[:, :3, 3])
    return goals


def _close_other_channels(
    edit: Edit, performer: Performer, frames: Floats, loose: list[str], step_s: float, is_new: bool
) -> None:
    """Those that the figure does not set: fingers, twist bones, a tail. New frames replace all baked ones."""
    bones, controls = edit.obj.pose.bones, performer.controls(frames)
    placed = [*loose, *(name for name, _, is_placed in controls if is_placed)]
    posed = {rotation_path(bones[name]) for name in (*loose, *(name for name, *_ in controls))}
    posed |= {bones[name].path_from_id("location") for name in placed}
    keyed = keyed_paths(edit.obj) - posed
    paths = [path for path in sorted(keyed) if is_pose_path(path) and edit.is_keyable(path)]
    baked = {c.data_path for layer in edit.layers for c in layer.curves if is_new and is_baked(c)}
    for path, had in channel_values(edit.obj, paths, frames).items():
        wanted = closed_quats(had, step_s) if path.endswith("quaternion") else closed(had, step_s)
        if abs(wanted - had).max() > 1e-5 or path in baked:
            edit.write(path, frames, frames == frames[-1], np.ones(len(frames), bool), had, wanted)
