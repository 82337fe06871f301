from dataclasses import replace

import bpy
import numpy as np
import pytest

from lamp_mocap.addon.animation.keys import fcurves_of
from lamp_mocap.addon.cleanup.flags import check
from lamp_mocap.addon.cleanup.ground import MeshGround
from lamp_mocap.addon.scene import build_take, read_take
from lamp_mocap.addon.takes.armatures import read_contacts
from lamp_mocap.addon.takes.lookup import BODY, PERSON, members
from lamp_mocap.addon.takes.placement import Placement
from lamp_mocap.core.quality.cleanup import clean_take
from lamp_mocap.core.quality.ground import Plane
from support import shared
from support.blender_flags import joints_of, kinds, lowest_skin, retargeted, select, sunk_walker, terrain
from support.faults import (
    knee_snap_degrees,
    moved,
    planted_speed,
    roughened,
    swell,
    take_of,
    walker,
    with_faults,
)

ops = bpy.ops.lamp_mocap


def box(size, location):
    bpy.ops.mesh.primitive_cube_add(size=1, location=location)
    bpy.context.object.scale = size
    return bpy.context.object


def test_clean_up_does_what_python_does_in_a_new_action(scene):
    take = take_of(with_faults(walker(12), np.random.default_rng(0), every_s=2)[0])
    collection = build_take(take)
    armature = members(collection, PERSON)[0]
    original = armature.animation_data.action
    assert ops.clean_up() == {"FINISHED"}
    assert np.allclose(read_take(collection).tracks[0].joints, clean_take(take).tracks[0].joints, atol=5e-4)
    assert armature.animation_data.action.name == f"{original.name} Cleaned" and original.use_fake_user
    assert not scene.timeline_markers and collection.lamp_mocap_flags.figures.split("\n")[0].endswith("\t0")
    assert lowest_skin(armature, np.arange(1, 361, 5)).min() > -0.002
    count = len(bpy.data.actions)
    ops.clean_up()
    assert len(bpy.data.actions) == count


def test_one_flag_and_a_range(scene):
    track = sunk_walker(10)
    take = build_take(take_of(moved(track, np.outer(swell(track.time, 7, 8), (0, 0, -0.04)))))
    first = min(check(take), key=lambda flag: flag.peak_time)
    assert not ops.clean_up_flag.poll()
    ops.next_flag()
    ops.clean_up_flag()
    assert first.part not in {flag.part for flag in check(take) if flag.start <= first.peak_time <= flag.end}
    assert max(flag.start for flag in check(take)) > 6.9
    scene.use_preview_range, scene.frame_preview_start, scene.frame_preview_end = True, 1, 150
    ops.clean_up_range()
    assert min(flag.start for flag in check(take)) > 6.9
    ops.clean_up_range(start=200, end=260)
    assert check(take) == []


def test_corrected_contacts_are_obeyed():
    track = walker(4)
    take = build_take(take_of(replace(moved(track, np.outer(track.time, (0.1, 0, 0))), contacts=None)))
    ops.key_contacts()
    assert {flag.part for flag in check(take)} == {"left_foot", "right_foot"}
    for curve in fcurves_of(members(take, PERSON)[0]):
        if "contact_left" in curve.data_path:
            for key in curve.keyframe_points:
                key.co.y = 0
    assert {flag.part for flag in check(take)} == {"right_foot"}


def test_a_mesh_is_the_ground_where_it_is_underfoot(scene):
    track = moved(walker(5), (0, 0, 0.4))
    take = build_take(take_of(track))
    assert check(take) == []
    scene.lamp_mocap_flag_settings.ground = box((40, 40, 0.43), (0, 0, 0.215))
    ops.check()
    assert kinds(take) == {"penetration"}
    ops.clean_up()
    assert check(take) == []
    lowest = lowest_skin(members(take, PERSON)[0], np.arange(1, 150, 10))
    assert lowest == pytest.approx([0.43] * len(lowest), abs=0.004)


@pytest.mark.parametrize("flip", [1, -1])
def test_treads_risers_tables_and_the_floor_around(flip):
    step, table = box((1, 1, 0.2 * flip), (0, 0, 0.1)), box((1, 1, 0.05 * flip), (0, 0, 0.7))
    select(step, table)
    bpy.ops.object.join()
    ground = MeshGround(step, Plane.level(0), Placement(0, 30))
    points = np.array([(0, 0, 0.25), (0, 0, 0.17), (0.49, 0, 0.1), (0, 0, 0.5), (2, 0, 0.1)])
    clearance, normals = ground.probe(points)
    assert clearance == pytest.approx([0.05, -0.03, -0.01, 0.3, 0.1], abs=1e-5)
    assert np.allclose(normals, [(0, 0, 1), (0, 0, 1), (1, 0, 0), (0, 0, 1), (0, 0, 1)], atol=1e-4)


def test_feet_follow_terrain(scene):
    take = build_take(take_of(walker(6)))
    scene.lamp_mocap_flag_settings.ground = terrain()
    assert len(check(take)) > 5
    ops.clean_up()
    assert check(take) == []


@pytest.mark.parametrize("kind", ["odd", "rigify", "mixamo-fbx", "unreal", "vrm"])
def test_a_retargeted_character_is_cleaned(kind):
    armature, frames = retargeted(take_of(roughened(walker(3))), kind), np.arange(1, 91)
    before, original = joints_of(armature, frames), armature.animation_data.action
    assert "sliding" in kinds(armature)
    ops.clean_up()
    after = joints_of(armature, frames)
    assert check(armature) == [] and armature.animation_data.action != original and original.use_fake_user
    assert planted_speed(frames / 30, after, read_contacts(armature, frames)) < 0.01
    assert knee_snap_degrees(after) < knee_snap_degrees(before) + 1
    if kind not in ("odd", "rigify"):
        assert lowest_skin(armature, frames[::3]).min() > -0.002


def test_a_characters_frames_away_from_flags_are_unchanged():
    armature, frames = retargeted(take_of(walker(6)), "odd"), np.arange(1, 181)
    ops.clean_up()
    for curve in fcurves_of(armature):
        if curve.data_path == 'pose.bones["Hips"].location':
            curve.keyframe_points[90].co.y += 10
    before = joints_of(armature, frames)
    assert {flag.kind for flag in check(armature)} >= {"pop"}
    ops.clean_up()
    moves = np.linalg.norm(joints_of(armature, frames) - before, axis=2).max(1)
    assert moves[90] > 0.05 and moves[abs(frames - 91) > 45].max() < 1e-5


@pytest.mark.parametrize("scale", [0.056, 1])
def test_an_action_from_blenders_own_importer_at_any_scale(scale):
    bpy.ops.import_anim.bvh(filepath=str(shared("data/bvh/cmu1_jumping_jacks.bvh")), global_scale=scale)
    armature = bpy.context.object
    assert 0.1 < max(flag.peak for flag in check(armature) if flag.kind == "sliding") < 1
    ops.clean_up()
    # With no mesh, the soles are judged anew from the cleaned motion, and may come out a little lower.
    assert all(flag.kind == "penetration" and flag.peak < 0.005 for flag in check(armature))


def test_a_rig_that_is_no_humanoid_is_refused_and_untouched():
    bpy.ops.object.armature_add()
    armature = bpy.context.object
    armature.pose.bones[0].keyframe_insert("location")
    with pytest.raises(RuntimeError, match="left shin"):
        ops.clean_up()
    assert len(bpy.data.actions) == 1


def test_repairs_reach_the_scene(scene):
    take = build_take(take_of(walker(4), replace(moved(walker(4, seed=1), (9, 0, 0)), person=1)))

    def people():
        return {track.person: len(track) for track in read_take(take).tracks}

    def pick(*ids):
        select(*(members(take, BODY)[person] for person in ids))

    scene.frame_set(61)
    pick(0)
    assert not ops.swap_people.poll()
    pick(0, 1)
    ops.swap_people()
    assert "root_jump" in kinds(take)
    ops.swap_people()
    assert "root_jump" not in kinds(take)
    with pytest.raises(RuntimeError, match="two places at once"):
        ops.merge_people()
    ops.split_person()
    assert people() == {0: 60, 1: 120, 2: 60}
    scene.frame_set(70)
    pick(2)
    ops.trim_person(side="BEFORE")
    select(members(take, PERSON)[0], members(take, BODY)[2])
    ops.merge_people()
    assert people() == {0: 111, 1: 120}
    ops.fill_gap()
    pick(1)
    ops.delete_person()
    assert people() == {0: 120} and list(members(take, BODY)) == [0]
