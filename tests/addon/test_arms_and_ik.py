"""Retargeting onto bodies of other proportions, and onto IK controls."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from lamp_mocap.addon.animation.keys import fcurves_of
from lamp_mocap.addon.characters.character import character_of, skinned_meshes
from lamp_mocap.addon.cleanup.flags import check
from lamp_mocap.addon.export import export_armatures
from lamp_mocap.addon.scene import build_take
from lamp_mocap.core.arrays import norm, unit
from lamp_mocap.core.body.skeleton import ANKLES, ELBOWS, HEAD, KNEES, NECK, SHOULDERS, WRISTS
from lamp_mocap.core.formats.motions import read_motion
from lamp_mocap.core.formats.result import write_result
from support import shared
from support.blender_flags import joints_of, retargeted
from support.characters import REAL, character, heads
from support.exports import read_back
from support.faults import roughened, take_of, walker

ops = bpy.ops.lamp_mocap
FRAMES = np.arange(1, 60, 6)


@pytest.fixture(scope="module")
def walk():
    take = read_motion(shared("data/bvh/accad_Male1_B3_Walk.bvh"))
    return replace(take, tracks=(take.tracks[0][60:120].shifted(-2),))


def broadened(armature):
    """With its trunk and its head twice as wide."""
    (mesh,), own = skinned_meshes(armature), character_of(armature).joint_bones
    groups = {mesh.vertex_groups[own[joint]].index for joint in (0, 3, 6, 9, HEAD)}
    for vertex in mesh.data.vertices:
        vertex.co.xy *= 1 + sum(held.weight for held in vertex.groups if held.group in groups)
    return armature


def test_arms_are_kept_out_of_a_broad_body_and_flagged_if_not(scene, walk):
    build_take(walk)
    hero, frames, played = broadened(character("unreal")), np.arange(1, 61), {}
    for scene.lamp_mocap_retarget.keep_out in (False, True):
        ops.retarget()
        flags = [flag for flag in check(hero) if flag.kind == "through_body"]
        played[scene.lamp_mocap_retarget.keep_out] = joints_of(hero, frames), flags
    (inside, flags), (outside, none) = played.values()
    assert "right_arm" in {flag.part for flag in flags} and not none
    assert 0.02 < norm(outside - inside)[:, WRISTS].max() < 0.2
    assert abs(outside - inside)[:, : SHOULDERS[0]].max() < 1e-5
    assert norm(np.diff(outside - inside, 2, axis=0)).max() < 0.01


def test_arm_spacing_and_a_pose_offset_by_button_and_by_command(cli, scene, walk, tmp_path):
    settings = scene.lamp_mocap_retarget
    settings.keep_out = False
    hero = retargeted(walk, "unreal")
    before, names = joints_of(hero, FRAMES), list(character_of(hero).joint_bones.values())
    ops.pose_offset()
    settings.arm_spacing, settings.offsets[0].joint = np.radians(20), "neck"
    settings.offsets[0].angles.x = np.radians(30)
    ops.retarget()
    after = joints_of(hero, FRAMES)

    def turned_deg(start, end):
        old, new = (unit(each[:, end] - each[:, start]) for each in (before, after))
        return np.degrees(np.arccos((old * new).sum(-1).clip(max=1)))

    assert abs(turned_deg(SHOULDERS, ELBOWS) - 19).max() < 1.5 and abs(turned_deg(NECK, HEAD) - 30).max() < 1
    old, new = (norm(each[:, ELBOWS[0]] - each[:, ELBOWS[1]]) for each in (before, after))
    assert (new > old + 0.1).all()
    write_result(walk, tmp_path / "walk.npz")
    command = ["export", tmp_path / "walk.npz", "-o", tmp_path / "a.glb", "--keep-world", "--no-keep-out"]
    command += ["--character", shared(f"data/characters/{REAL['unreal']}"), "--arm-spacing", 20]
    assert "Choose from pelvis" in cli(*command, "--offset", "nek=30,0,0")[2]
    assert cli(*command, "--offset", "neck=30,0,0")[0] == 0
    (copy,), _ = read_back(tmp_path / "a.glb")
    assert abs(heads(copy, names, FRAMES - 1) - after).max() < 1e-3


def test_rigifys_ik_controls_play_what_its_fk_does(scene):
    hero = retargeted(take_of(roughened(walker(2))), "rigify")
    ops.clean_up()
    ops.reduce_keys(tolerance_mm=0.5)
    fk = joints_of(hero, FRAMES)
    for curve in (curve for curve in fcurves_of(hero) if curve.data_path.endswith('["IK_FK"]')):
        curve.keyframe_points[0].co.y = 0
    off = norm(joints_of(hero, FRAMES) - fk)
    assert 0 < off[:, WRISTS + ANKLES].max() < 2e-3 and off[:, KNEES + ELBOWS].max() < 0.025


def test_unreals_ik_bones_are_keyed_and_follow_clean_up():
    hero = character("odd")
    bpy.ops.object.mode_set(mode="EDIT")
    bones = hero.data.edit_bones
    ik = bones.new("ik_foot_l")
    ik.head, ik.tail, ik.parent = bones["Foot_L"].head, bones["Foot_L"].tail, bones["Ground"]
    bpy.ops.object.mode_set(mode="OBJECT")
    build_take(take_of(roughened(walker(2))))
    for button in (ops.retarget, ops.clean_up, ops.start_at_origin):
        button()
        assert np.ptp(heads(hero, ["ik_foot_l", "Foot_L"], FRAMES), axis=1).max() < 1e-4


@pytest.mark.parametrize("kind", ["odd", "mixamo-fbx"])
def test_added_ik_controls_change_nothing_until_they_are_moved(scene, walk, kind, tmp_path):
    hero = retargeted(walk, kind)
    before, names = joints_of(hero, FRAMES), hero.data.bones.keys()
    ops.add_ik_controls()
    assert norm(joints_of(hero, FRAMES) - before).max() < 1e-3
    with pytest.raises(RuntimeError, match="has IK controls already"):
        ops.add_ik_controls()
    ops.retarget()
    assert norm(joints_of(hero, FRAMES) - before).max() < 1e-3
    ops.clean_up()
    assert not [flag for flag in check(hero) if not flag.slight]

    cleaned = joints_of(hero, FRAMES)
    ops.reduce_keys()
    assert norm(joints_of(hero, FRAMES) - cleaned).max() < 2.01e-3

    scene.frame_set(20)
    control, was = hero.pose.bones["foot_control.L"], joints_of(hero, [20])[0, ANKLES[0]]
    matrix = hero.matrix_world @ control.matrix
    matrix.translation.z += 0.1
    control.matrix = hero.matrix_world.inverted() @ matrix
    control.keyframe_insert("location")
    export_armatures([hero], tmp_path / "a.glb", keep_world=True)
    foot = character_of(hero).joint_bones[ANKLES[0]]
    (copy,), _ = read_back(tmp_path / "a.glb")
    assert set(copy.data.bones.keys()) == set(names)
    assert norm(heads(copy, [foot], [19])[0, 0] - was - (0, 0, 0.1)) < 2e-3
