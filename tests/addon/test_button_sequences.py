"""Random buttons on takes and characters that carry an animator's work. After each, the file is saved and
opened again, and the button must have changed only what it names, or else nothing."""

import os
from dataclasses import replace

import bpy
import numpy as np
import pytest

from lamp_mocap.addon.cleanup.performers import read_ensemble
from lamp_mocap.addon.scene import build_take
from lamp_mocap.addon.takes.armatures import read_track, tracked_frames
from lamp_mocap.addon.takes.lookup import PERSON, active_take, members, placement_of, properties
from lamp_mocap.core.arrays import norm
from lamp_mocap.core.body.skeleton import JOINT_NAMES
from lamp_mocap.core.quality import repair
from lamp_mocap.core.quality.cleanup import Scope, clean_figure
from lamp_mocap.core.quality.settings import Thresholds
from lamp_mocap.core.take import Take
from support import user_work as work
from support.blender_flags import select
from support.characters import character
from support.faults import roughened, take_of, walker

ops = bpy.ops.lamp_mocap
SEEDS = range(*map(int, os.environ.get("LAMP_MOCAP_SEQUENCES", "0:6").split(":")))
FRAMES = np.arange(-2, 90, 7.3)
# All but the right arm, which an IK constraint may hold, and the fingers, which a character does not map.
FREE = [
    joint
    for joint, name in enumerate(JOINT_NAMES)
    if name not in ("right_elbow", "right_wrist", "left_hand", "right_hand")
]
# What may rightly be refused. The additions here never hold a leg, so nothing else may.
REFUSALS = "no frame left|both sides|two places|has no gap|from this frame on|no baked keys"


def decorate(armature, rng):
    def chance(share=0.5):
        return rng.random() < share

    if chance(0.3):
        work.thin_keys(armature)
    if chance(0.7):
        work.add_prop_keys(armature)
    if chance():
        work.push_down(
            armature, *[(0, 1, 1), (6, 1, 1), (3.5, 1.3, 1), (0, 0.8, 1), (0, 1, 1.3)][rng.integers(5)]
        )
    for _ in range(rng.integers(3)):
        blend, part, influence = [
            ("COMBINE", "shoulder", 1),
            ("COMBINE", "hips", 1),
            ("COMBINE", "thigh", 0.2),
            ("ADD", "hips", 1),
            ("ADD", "thigh", 0.2),
            ("REPLACE", "forearm", 1),
            ("REPLACE", "shoulder", 0.4),
        ][rng.integers(7)]
        work.add_layer(armature, blend, part, influence)
    if chance(0.3):
        work.add_offset(armature)
    if chance(0.2):
        work.add_ik(armature)
    if chance(0.4):
        work.duplicate(armature, linked=chance())


def people():
    return [obj for obj in bpy.context.scene.objects if properties(obj).role == PERSON]


def some(rng, objects, count=1):
    return [objects[place] for place in rng.permutation(len(objects))[:count]]


def press_repair(rng):
    """Gives the names of the armatures that may change, and the joints that each must then show."""
    scene, placement = bpy.context.scene, placement_of(active_take(bpy.context))
    time = placement.time(scene.frame_current)
    button, count, options, change = [
        (ops.trim_person, 1, {"side": "BEFORE"}, lambda take: repair.trim(take, 0, start=time)),
        (ops.trim_person, 1, {"side": "AFTER"}, lambda take: repair.trim(take, 0, end=time)),
        (ops.split_person, 1, {}, lambda take: repair.split(take, 0, time)),
        (ops.fill_gap, 1, {}, lambda take: repair.fill_gap(take, 0, time)),
        (ops.swap_people, 2, {}, lambda take: repair.swap(take, 0, 1, time)),
        (ops.merge_people, 2, {}, lambda take: repair.merge(take, 0, 1)),
    ][rng.integers(6)]
    if len(chosen := some(rng, people(), count)) < count:
        return [], {}
    select(*chosen)
    names, others = [obj.name for obj in chosen], {obj.name for obj in people()}
    tracks = tuple(replace(read_track(obj, placement), person=place) for place, obj in enumerate(chosen))
    button(**options)
    names += [obj.name for obj in people() if obj.name not in others]
    wanted = {names[track.person]: track for track in change(Take("", tracks, 0.0)).tracks}
    for name, track in wanted.items():
        time = read_track(scene.objects[name], placement).time
        assert abs(time[[0, -1]] - track.time[[0, -1]]).max() < 0.03, f"{name} is tracked at other times"
    return names, {name: (JOINT_NAMES, placement.frame(t.time), t.joints) for name, t in wanted.items()}


def press_clean_up(rng):
    scene, take = bpy.context.scene, active_take(bpy.context)
    (chosen,) = some(rng, [obj for obj in scene.objects if obj.type == "ARMATURE"])
    select(chosen)
    ensemble = read_ensemble(scene, take if chosen in members(take, PERSON).values() else chosen)
    frames = [(-1000, 1000), (10, 30)][rng.integers(2)]
    scope, wanted = (
        Scope(start=ensemble.placement.time(frames[0]), end=ensemble.placement.time(frames[1])),
        {},
    )
    for each in ensemble.performers:
        figure = clean_figure(each.figure, ensemble.ground, Thresholds(), scope)
        wanted[each.armature.name] = (
            list(each.bones.values()),
            ensemble.placement.frame(figure.time),
            figure.joints,
        )
    ops.clean_up_range(start=frames[0], end=frames[1])
    return list(wanted), wanted


def press_delete_person(rng):
    select(*(chosen := some(rng, people())))
    name = chosen[0].name
    ops.delete_person()
    assert name not in bpy.data.objects
    return [name], {}


def press_retarget(rng):
    select(*some(rng, people()))
    bpy.context.scene.lamp_mocap_retarget.character = bpy.data.objects["Hero"]
    ops.retarget(travel=["ROOT", "HIPS"][rng.integers(2)])
    return ["Hero"], {}


def press_clip_tool(rng):
    (chosen,) = some(rng, [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"])
    select(chosen)
    bones = list(read_ensemble(bpy.context.scene, chosen).performers[0].bones.values())
    frames = tracked_frames(chosen)[::3]
    before = work.shown_heads(chosen, bones, frames)[:, FREE]
    (ops.reduce_keys if (is_reduced := rng.integers(2)) else ops.start_at_origin)()
    after = work.shown_heads(chosen, bones, frames)[:, FREE]
    if is_reduced:
        assert norm(after - before).max() < 2.1e-3
    else:  # one rigid move
        assert abs(norm(after - after[0, 0]) - norm(before - before[0, 0])).max() < 2e-3
    return [chosen.name], {}


def press_one_that_moves_nothing(rng):
    select(*some(rng, people()))
    [ops.check, ops.key_contacts, ops.diagnose][rng.integers(3)]()
    return [], {}


def assert_kept(before, after, named, factor=1.0):
    for name, old in before.items():
        if name in named and name not in after:
            continue
        new = after[name]
        assert abs(new.own - old.own).max(initial=0) < 1e-4, f"{name} lost the user's keys"
        assert new.constraints == old.constraints
        assert new.layers.keys() == old.layers.keys(), f"{name} lost a layer"
        for place, keys in old.layers.items():
            assert np.allclose(new.layers[place], (keys - (1, 0)) * (factor, 1) + (1, 0), atol=0.011)
        if name not in named:
            assert abs(new.heads - old.heads).max() < (2e-3 if factor != 1 else 1e-5), f"{name} moved"


def match_frame_rate(scene, path):
    factor = (fps := 54 - scene.render.fps) / scene.render.fps
    before, inside = work.states(FRAMES), {obj.name for obj in active_take(bpy.context).all_objects}
    scene.render.fps = fps
    ops.retime_take()
    work.reopen(path)
    assert_kept(
        {n: s for n, s in before.items() if n in inside}, work.states(1 + (FRAMES - 1) * factor), [], factor
    )
    assert_kept({n: s for n, s in before.items() if n not in inside}, work.states(FRAMES), [])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_button_changes_only_what_it_names(seed, scene, tmp_path):
    rng, path = np.random.default_rng(seed), tmp_path / "shot.blend"
    scene.render.fps = [30, 24][rng.integers(2)]
    first, second = (replace(roughened(walker(2, seed + k), seed), person=k) for k in range(2))
    second = replace(second, pelvis=second.pelvis + (first.pelvis - second.pelvis).mean(0) * (1, 1, 0))
    build_take(take_of(first[np.r_[0:22, 28:60]], second[rng.integers(12) :]))
    hero = character("odd")
    ops.retarget()
    for armature in [*people(), hero]:
        decorate(armature, rng)

    buttons = [press_repair] * 6 + [press_clean_up] * 3 + [press_delete_person, press_retarget]
    buttons += [press_clip_tool] * 2
    for button in some(rng, [*buttons, press_one_that_moves_nothing, match_frame_rate], 7):
        scene = bpy.context.scene
        scene.frame_set(int(rng.integers(8, 50)))
        if not people():
            break
        if button is match_frame_rate:
            match_frame_rate(scene, path)
            continue
        before, actions = work.states(FRAMES), set(bpy.data.actions.keys())
        try:
            named, wanted = button(rng)
        except RuntimeError as refusal:
            with pytest.raises(RuntimeError, match=REFUSALS):
                raise refusal
            named, wanted = [], {}
            assert set(bpy.data.actions.keys()) == actions
        work.reopen(path)
        assert_kept(before, work.states(FRAMES), named)
        for name, (bones, frames, joints) in wanted.items():
            shown = work.shown_heads(bpy.data.objects[name], bones, frames[::3])
            assert abs(shown - joints[::3])[:, FREE].max() < 2e-3, f"{name} does not show what was asked for"

    own = [obj.name for obj in members(active_take(bpy.context), PERSON).values()]
    before, layers = work.states(FRAMES), {each.name for each in bpy.data.actions if "user" in each}
    ops.delete_take()
    work.reopen(path)
    assert_kept(before, after := work.states(FRAMES), own)
    assert after.keys() == before.keys() - set(own) and layers <= set(bpy.data.actions.keys())
