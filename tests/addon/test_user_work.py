"""The cases in which a button lost or spoiled an animator's work. test_button_sequences.py mixes them."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from lamp_mocap.addon.animation.keys import fcurves_of, new_action, read_keys, sample
from lamp_mocap.addon.animation.layers import layers_of
from lamp_mocap.addon.animation.splicing import cut, splice
from lamp_mocap.addon.characters.mappings import stored_mapping
from lamp_mocap.addon.cleanup.flag_list import flags_in
from lamp_mocap.addon.cleanup.flags import check
from lamp_mocap.addon.scene import build_take, read_take
from lamp_mocap.addon.takes.armatures import read_contacts, tracked_frames
from lamp_mocap.addon.takes.lookup import BODY, PERSON, active_take, members
from lamp_mocap.core.body.skeleton import JOINT_NAMES
from lamp_mocap.core.quality.cleanup import clean_take
from support import user_work as work
from support.blender_flags import joints_of, retargeted, select, sunk_walker
from support.characters import character
from support.faults import moved, roughened, take_of, walker

ops = bpy.ops.lamp_mocap
FRAMES = np.arange(1, 61, 4.5)


@pytest.fixture
def take():
    first = roughened(walker(2))
    return build_take(take_of(first, replace(moved(first, (0.5, 0, 0)), person=1)))


@pytest.fixture
def person(take):
    select(armature := members(take, PERSON)[0])
    bpy.context.scene.frame_set(30)
    return armature


def assert_unchanged(before):
    after = work.states(FRAMES)
    assert all(np.allclose(after[name].heads, old.heads, atol=1e-6) for name, old in before.items())


@pytest.mark.parametrize("button", ["trim_person", "split_person", "swap_people", "clean_up"])
def test_keys_of_a_prop_bone_and_a_property_go_on_playing(take, person, button, tmp_path):
    work.add_prop_keys(person)
    select(*members(take, PERSON).values())
    before = work.states(FRAMES)["Person 0"]
    getattr(ops, button)()
    work.reopen(tmp_path / "a.blend")
    after = work.states(FRAMES)["Person 0"]
    assert np.array_equal(after.own, before.own) and before.own.any() and (after.heads != before.heads).any()


@pytest.mark.parametrize(
    "add",
    [
        lambda armature: work.add_layer(armature, "COMBINE", "shoulder"),
        lambda armature: work.add_layer(armature, "COMBINE", "hips"),
        lambda armature: work.add_layer(armature, "ADD", "thigh", 0.2),
        lambda armature: (
            work.push_down(armature, 4, 1.2, repeat=1.5),
            work.add_layer(armature, "COMBINE", "thigh", 0.2),
        ),
        work.add_offset,
    ],
)
def test_clean_up_under_a_layer_moves_only_what_the_fix_moves(take, person, add):
    add(person)
    layers, wanted = work.states([1])[person.name].layers, clean_take(read_take(take)).tracks[0]
    ops.clean_up()
    assert abs(work.shown_heads(person, JOINT_NAMES, 1 + wanted.time * 30) - wanted.joints).max() < 5e-4
    assert all(np.array_equal(work.states([1])[person.name].layers[place], layers[place]) for place in layers)


def test_going_back_to_the_old_action_and_forth_again_loses_neither(person, tmp_path):
    before, original = work.states(FRAMES), person.animation_data.action
    ops.clean_up()
    cleaned, person.animation_data.action = person.animation_data.action.name, original
    work.reopen(tmp_path / "a.blend")
    assert_unchanged({"Person 0": before["Person 0"]})
    assert cleaned in bpy.data.actions


def test_sparse_bezier_keys_stay_wherever_the_fix_is_not():
    armature = members(build_take(take_of(sunk_walker(6))), PERSON)[0]
    work.thin_keys(armature, every=3)
    frames = np.r_[1:20:0.4, 165:180:0.4]
    before, counts = (
        work.shown_heads(armature, JOINT_NAMES, frames),
        [len(read_keys(c)) for c in fcurves_of(armature)],
    )
    ops.clean_up_range(start=60, end=90)
    assert abs(work.shown_heads(armature, JOINT_NAMES, frames) - before).max() < 1e-5
    added = {c.data_path: len(read_keys(c)) - n for c, n in zip(fcurves_of(armature), counts, strict=True)}
    assert 0 < added['pose.bones["left_knee"].rotation_quaternion'] < 60
    assert added['pose.bones["left_elbow"].rotation_quaternion'] == 0


@pytest.mark.parametrize("seed", range(5))
def test_splicing_leaves_the_rest_of_any_curve_as_it_was(seed):
    rng, obj = np.random.default_rng(seed), work.empty("Owner", (0, 0, 0))
    keys = {float(frame): (rng.normal(),) for frame in np.cumsum(rng.integers(2, 15, 8))}
    work.key(new_action(obj, "Curve"), "location", keys)
    (curve,) = fcurves_of(obj)
    for point in curve.keyframe_points:
        point.interpolation = rng.choice(["BEZIER", "BEZIER", "BEZIER", "LINEAR", "CONSTANT"])
        point.handle_right_type = rng.choice(["AUTO", "AUTO_CLAMPED", "VECTOR", "FREE"])
        point.handle_right.x += rng.uniform(0, 12) * (point.handle_right_type == "FREE")
    curve.update()
    frames, start = np.arange(-5, 110, 0.25), rng.integers(3, 30) + 0.5
    before, run = sample(curve, frames), start + np.arange(6.0)
    splice(curve, run, np.add(sample(curve, run), (0, 1, 1, 1, 1, 0)), np.ones(6, int), [slice(0, 6)])
    cut(curve, last := start + 12.5, np.inf)
    change = sample(curve, frames) - before
    assert abs(change[(frames <= run[0]) | ((frames >= run[-1]) & (frames <= last))]).max() < 1e-4
    assert np.allclose(change[np.isin(frames, run[1:-1])], 1) and not np.ptp(
        (change + before)[frames >= last]
    )


@pytest.mark.parametrize("button", ["clean_up", "swap_people"])
def test_a_leg_that_ik_holds_is_named_and_nobody_changes(take, person, button):
    work.add_ik(members(take, PERSON)[1], "shin")
    select(*members(take, PERSON).values())
    before, actions = work.states(FRAMES), list(bpy.data.actions)
    with pytest.raises(RuntimeError, match=r"Person 1.*has to move.*'IK' on left_knee"):
        getattr(ops, button)()
    assert_unchanged(before)
    assert list(bpy.data.actions) == actions and not any(action.use_fake_user for action in actions)


def test_a_solo_track_is_refused(person):
    work.push_down(person)
    person.animation_data.nla_tracks[0].is_solo = True
    with pytest.raises(RuntimeError, match="Solo"):
        ops.trim_person()


@pytest.mark.parametrize("linked", [False, True])
def test_a_duplicate_is_the_users_own(take, person, linked):
    copy = work.duplicate(person, linked)
    original = {name: state for name, state in work.states(FRAMES).items() if name != copy.name}
    ops.trim_person(side="BEFORE")
    ops.clean_up()
    assert tracked_frames(copy)[0] == 30 and check(copy) == []
    second = work.duplicate(copy)
    name = second.name
    ops.delete_person()
    assert_unchanged(original)
    assert name not in bpy.data.objects and len(read_take(take).tracks[0]) == 60

    select(person)
    ops.delete_person()
    assert list(members(take, PERSON)) == list(members(take, BODY)) == [1]
    ops.delete_take()
    assert set(bpy.context.scene.objects) == {copy, *copy.children} and len(tracked_frames(copy)) == 31


def test_a_copy_of_only_the_body_selects_nobody_and_stays_in_place(take, person):
    select(members(take, BODY)[0])
    bpy.ops.object.duplicate()
    statue, person.location.x = bpy.context.object, 3
    assert not ops.delete_person.poll()
    ops.delete_take()
    assert list(bpy.context.scene.objects) == [statue] and statue.location.x == 3


def test_a_shared_action_is_stretched_once(scene, take, person):
    copy, stranger = work.duplicate(person, linked=True), person.copy()
    scene.collection.objects.link(stranger)
    scene.render.fps = 60
    ops.retime_take()
    assert [tracked_frames(obj)[-1] for obj in (person, copy, stranger)] == [119, 119, 60]
    assert copy.animation_data.action == person.animation_data.action


def test_merging_keeps_an_armature_that_carries_the_users_work(take, person):
    work.add_prop_keys(person)
    ops.split_person()
    select(person, members(take, PERSON)[2])
    ops.merge_people()
    assert len(bpy.data.armatures) == 2
    ops.split_person()
    work.empty("Hat", (0, 0, 0)).parent = later = members(take, PERSON)[2]
    select(person, later)
    ops.merge_people()
    assert list(members(take, PERSON)) == [0, 1] and bpy.data.objects["Hat"].parent == later


def test_clean_up_takes_the_selected_person_or_character_whatever_take_is_active(take, person):
    hero = retargeted(take_of(roughened(walker(2))), "odd")
    work.push_down(hero)
    other = {name: state for name, state in work.states(FRAMES).items() if name.startswith("Person 0 ")}
    for chosen in (hero, person):
        select(chosen)
        ops.clean_up()
    assert_unchanged(other)
    assert other and check(hero) == check(take) == []


def test_retargeting_again_goes_under_the_layers_and_keeps_other_keys():
    hero = retargeted(take_of(walker(2)), "odd")
    work.add_prop_keys(hero)
    layer, offset = work.add_layer(hero), work.add_offset(hero)
    before = work.states(FRAMES)["Hero"]
    ops.retarget()
    after = work.states(FRAMES)["Hero"]
    assert abs(after.heads - before.heads).max() < 1e-5 and np.array_equal(after.own, before.own)
    assert layers_of(hero)[-1].holder.action == layer and offset.influence == 1


def test_a_sequence_of_strips_is_cleaned_in_a_track_of_its_own():
    hero = retargeted(take_of(roughened(walker(2))), "odd")
    action = work.push_down(hero).action
    hero.animation_data.nla_tracks[0].strips.new("Back", 70, action).use_reverse = True
    frames = np.arange(1, 130, 4)
    before = joints_of(hero, frames)
    ops.clean_up()
    assert 0.005 < abs(joints_of(hero, frames) - before).max() < 0.1 and check(hero) == []
    assert [layer.holder.action == action for layer in layers_of(hero)] == [True, True, False]
    hero.animation_data.nla_tracks[1].mute = True
    assert abs(joints_of(hero, frames) - before).max() < 1e-5


def test_contacts_of_one_action_do_not_count_for_another():
    hero = retargeted(take_of(walker(2)), "odd")
    work.key(new_action(hero, "Wave"), 'pose.bones["Hips"].location', {1: (0, 0, 0), 9: (0, 1, 0)})
    assert read_contacts(hero, FRAMES) is None


def link(path, name, override):
    """Move the open file to `path`, and link a collection of it into a new one."""
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = 30
    with bpy.data.libraries.load(str(path), link=True) as (_, wanted):
        wanted.collections = [name]
    bpy.context.scene.collection.children.link(collection := wanted.collections[0])
    if override:
        collection.override_hierarchy_create(
            bpy.context.scene, bpy.context.view_layer, do_fully_editable=True
        )
        if collection.name in bpy.context.scene.collection.children:
            for child in [child for child in bpy.context.scene.collection.children if child.library]:
                bpy.context.scene.collection.children.unlink(child)


def test_a_linked_take_is_refused_but_can_be_checked_and_taken_out(take, tmp_path):
    link(tmp_path / "library.blend", take.name, override=False)
    bpy.context.scene.frame_set(30)
    select(*members(active_take(bpy.context), PERSON).values())
    before = work.states(FRAMES)
    for button in (ops.clean_up, ops.trim_person, ops.swap_people, ops.delete_person, ops.retime_take):
        with pytest.raises(RuntimeError, match="comes from another file"):
            button()
    assert_unchanged(before)
    assert ops.check() == ops.delete_take() == {"FINISHED"}
    work.reopen(tmp_path / "shot.blend")
    assert not bpy.context.scene.objects


@pytest.mark.parametrize("pushed_down", [False, True])
def test_clean_up_of_an_overridden_take_is_saved(take, person, pushed_down, tmp_path):
    if pushed_down:
        work.add_layer(person, "COMBINE", "hips")
    link(tmp_path / "library.blend", take.name, override=True)
    faulty = work.states(FRAMES)["Person 0"]
    ops.clean_up()
    cleaned, status = work.states(FRAMES), flags_in(active_take(bpy.context)).status
    work.reopen(tmp_path / "shot.blend")
    assert_unchanged(cleaned)
    assert abs(cleaned["Person 0"].heads - faulty.heads).max() > 0.005
    assert status and flags_in(active_take(bpy.context)).status == status


def test_retargeting_to_an_overridden_character_is_saved(scene, tmp_path):
    scene.collection.children.link(cast := bpy.data.collections.new("Cast"))
    cast.objects.link(character("odd"))
    link(tmp_path / "library.blend", "Cast", override=True)
    build_take(take_of(roughened(walker(2))[np.r_[0:20, 30:60]]))
    ops.guess_mapping()
    ops.retarget()
    ops.clean_up()
    hero = bpy.context.object
    before, contacts = joints_of(hero, FRAMES), read_contacts(hero, FRAMES)
    work.reopen(tmp_path / "shot.blend")
    hero = bpy.context.scene.objects["Hero"]
    assert abs(joints_of(hero, FRAMES) - before).max() < 1e-5 and stored_mapping(hero)
    assert np.array_equal(read_contacts(hero, FRAMES), contacts) and len(tracked_frames(hero)) == 50
    work.add_layer(hero)
    assert len(tracked_frames(hero)) == 50


@pytest.mark.parametrize("whole", [False, True])
def test_what_another_scene_shows_stays_there(scene, take, person, whole):
    other = bpy.data.scenes.new("Other")
    other.collection.children.link(take) if whole else other.collection.objects.link(person)
    ops.delete_take()
    assert not scene.objects and len(tracked_frames(other.objects["Person 0"])) == 60


def test_clean_up_never_bakes_into_a_pose_that_replaces_the_motion(person):
    work.add_layer(person, "REPLACE", "thigh")
    before = work.states(FRAMES)
    with pytest.raises(RuntimeError, match=r"left_hip has to move.*the Replace layer 'Layer'"):
        ops.clean_up()
    assert_unchanged(before)
