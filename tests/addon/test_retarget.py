from dataclasses import replace

import bpy
import numpy as np
import pytest

from lamp_mocap.addon.animation.editing import editing
from lamp_mocap.addon.animation.keys import fcurves_of, write_keys
from lamp_mocap.addon.characters.character import character_of, read_figure, skinned_meshes
from lamp_mocap.addon.characters.mappings import mapping_fields, stored_mapping
from lamp_mocap.addon.cleanup.performers import Performer
from lamp_mocap.addon.retarget import retarget_track
from lamp_mocap.addon.scene import build_take
from lamp_mocap.addon.takes.placement import Placement
from lamp_mocap.core.arrays import dot, norm, unit
from lamp_mocap.core.body.skeleton import CONTACT_JOINTS
from lamp_mocap.core.formats.motions import read_motion
from lamp_mocap.core.geometry.rotations import matrix_from_rotvec, rotvec_from_matrix
from lamp_mocap.core.retarget.humanoid import LIMBS
from support import shared
from support.characters import REAL, character, heads, made_up_rig, mesh_points
from support.takes import walking_take

PLACEMENT = Placement(0.0, 30.0)
TAKE = walking_take(seconds=4)
TRACK, FRAMES = TAKE.tracks[0], np.arange(1.0, 121)


def shown_joints(armature, frames=FRAMES):
    return heads(armature, list(character_of(armature).joint_bones.values()), frames)


def key_figure(rig, figure, placement):
    performer = Performer(rig.armature, read_figure(rig, placement), rig.joint_bones, rig)
    with editing(rig.armature, "Edit", kept_as="Edited") as edit:
        assert performer.key(edit, figure, placement) == []


def limb_errors_deg(joints, source):
    a, b = np.transpose(LIMBS)
    return np.degrees(np.arccos(dot(*(unit(j[:, b] - j[:, a]) for j in (joints, source))).clip(max=1)))


@pytest.mark.parametrize("kind", [*REAL, "rigify", "odd"])
def test_limbs_follow_and_feet_stay_planted(kind, scene):
    armature = character(kind)
    retarget_track(TRACK, 0, PLACEMENT, armature, fix_contacts=False)
    assert limb_errors_deg(shown_joints(armature, FRAMES[::8]), TRACK.joints[::8]).max() < 0.2

    retarget_track(TRACK, 0, PLACEMENT, armature)
    joints = shown_joints(armature)
    planted = (TRACK.contacts[1:] * TRACK.contacts[:-1]) > 0
    speeds = norm(np.diff(joints[:, CONTACT_JOINTS, :2], axis=0))[planted] * 30
    assert planted.sum() > 100 and speeds.max() < 0.01
    assert limb_errors_deg(joints, TRACK.joints).mean() < 3
    assert abs(read_figure(character_of(armature), PLACEMENT).joints - joints)[:, [1, 7, 10, 20]].max() < 1e-3
    if meshes := skinned_meshes(armature):
        for frame in range(1, 120, 13):
            scene.frame_set(frame)
            assert abs(mesh_points(meshes)[:, 2].min()) < 0.003


@pytest.mark.parametrize("spine", [1, 2, 6])
def test_the_chest_and_the_palms_turn_as_the_sources_with_any_spine(spine):
    armature = made_up_rig(spine=spine, arms_down=45, rolls=True)
    poses = TRACK.pose_rotvecs.copy()
    poses[:, [3, 6, 9], 0] += 0.3
    retarget_track(track := replace(TRACK, pose_rotvecs=poses), 0, PLACEMENT, armature)
    bpy.context.scene.frame_set(40)
    arm_down = matrix_from_rotvec(np.radians([0, 45, 0]))
    for name, joint, lowering in ((f"Back{spine - 1}", 9, np.eye(3)), ("Hand_L", 20, arm_down)):
        bone = armature.pose.bones[name]
        turn = np.array((bone.matrix @ bone.bone.matrix_local.inverted()).to_3x3())
        assert np.allclose(turn @ lowering @ (0, 0, 1), track.turns()[39, joint, :, 1], atol=1e-3)


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ", "ZXY"])
def test_no_flips_between_frames_through_two_somersaults(mode):
    armature, poses = made_up_rig(modes=(mode,)), TRACK.pose_rotvecs.copy()
    spin = matrix_from_rotvec(np.linspace(0, 4 * np.pi, len(poses))[:, None] * (1.0, 0, 0))
    poses[:, 0] = rotvec_from_matrix(matrix_from_rotvec(poses[:1, 0]) @ spin)
    retarget_track(replace(TRACK, pose_rotvecs=poses), 0, PLACEMENT, armature, "HIPS", fix_contacts=False)
    head = heads(armature, ["Head"], np.arange(1, 120, 0.5))[:, 0]
    assert norm(np.diff(head, axis=0)).max() < 0.1


def test_travel_goes_on_the_root_or_the_hips_or_nowhere():
    armature, paths = made_up_rig(), {}
    armature.location = (5, 5, 0)
    for travel in ("ROOT", "HIPS", "IN_PLACE"):
        retarget_track(TRACK, 0, PLACEMENT, armature, travel)
        paths[travel] = heads(armature, ["Ground", "Hips"], FRAMES[::4]).swapaxes(0, 1)
    root, hips = paths["ROOT"]
    assert norm(hips[-1] - hips[0]) > 0.8 and abs(root[:, 2]).max() < 1e-5
    assert norm((root - hips)[:, :2]).max() < 0.1
    assert abs(paths["HIPS"][1] - hips).max() < 1e-4 and abs(paths["HIPS"][0] - (5, 5, 0)).max() < 1e-5
    assert abs(paths["IN_PLACE"][1][:, :2] - 5).max() < 0.1


def test_the_operator_keeps_the_old_action_and_turns_off_ik():
    armature = made_up_rig()
    armature.keyframe_insert("location", frame=1)
    old = armature.animation_data.action
    armature.pose.bones["Calf_L"].constraints.new("IK").target = armature
    build_take(TAKE)
    assert bpy.ops.lamp_mocap.retarget() == {"FINISHED"}
    assert old.use_fake_user and armature.animation_data.action != old
    assert limb_errors_deg(shown_joints(armature, FRAMES[::20]), TRACK.joints[::20]).mean() < 3
    armature.animation_data.action = old
    bpy.context.scene.frame_set(2)
    assert armature.pose.bones["Calf_L"].constraints[0].influence == 1


def test_a_rig_that_cannot_be_mapped_is_named_and_left_alone():
    assert not bpy.ops.lamp_mocap.retarget.poll()
    armature = made_up_rig(without=("Calf_R",))
    build_take(TAKE)
    with pytest.raises(RuntimeError, match=r"Hero.*right thigh, right shin, right foot"):
        bpy.ops.lamp_mocap.retarget()
    assert armature.animation_data is None and not stored_mapping(armature)


def test_an_edited_mapping_is_saved_loaded_and_obeyed(tmp_path):
    first = made_up_rig()
    bpy.ops.lamp_mocap.guess_mapping()
    mapping_fields(first).head = ""
    bpy.ops.lamp_mocap.save_mapping(filepath=str(tmp_path / "héros.json"))
    second = made_up_rig()
    bpy.ops.lamp_mocap.load_mapping(filepath=str(tmp_path / "héros.json"))
    retarget_track(TRACK, 0, PLACEMENT, second)
    keyed = {curve.group.name for curve in fcurves_of(second)}
    assert "Neck" in keyed and "Head" not in keyed


@pytest.mark.parametrize("connected", [False, True])
def test_an_edit_is_keyed_and_other_bones_keep_their_keys(connected):
    armature = character("odd")
    bpy.ops.object.mode_set(mode="EDIT")
    bones = armature.data.edit_bones
    bones["Ground"].tail, bones["Hips"].use_connect = bones["Hips"].head, connected
    bpy.ops.object.mode_set(mode="OBJECT")
    retarget_track(TRACK, 0, PLACEMENT, armature)
    path = armature.pose.bones["Finger_L"].path_from_id("location")
    write_keys(fcurves_of(armature), path, FRAMES[[0, -1]], np.array([[0, 0, 0], [1.0, 2, 3]]))
    rig, finger = character_of(armature), heads(armature, ["Finger_L"], FRAMES[::10])
    figure = read_figure(rig, PLACEMENT)
    turns = figure.turns.copy()
    turns[50:70, 1] = matrix_from_rotvec(np.array([0.3, 0, 0])) @ turns[50:70, 1]
    edited = figure.reposed(turns, figure.joints[:, 0] + (0, 0, 0.05))
    key_figure(rig, edited, PLACEMENT)
    assert abs(shown_joints(armature) - edited.joints)[:, [0, 4, 7, 10, 15, 20]].max() < 1e-4
    assert abs(heads(armature, ["Finger_L"], FRAMES[::10]) - finger - (0, 0, 0.05)).max() < 1e-4


@pytest.mark.parametrize("name", ["accad_Male1_B3_Walk", "rokoko_jesse_dance"])
def test_a_skeleton_with_no_rest_pose_from_blenders_bvh_importer_reads_as_ours(name):
    path = shared(f"data/bvh/{name}.bvh")
    bpy.ops.import_anim.bvh(filepath=str(path), global_scale=0.01)
    figure, track = read_figure(character_of(bpy.context.object), PLACEMENT), read_motion(path).tracks[0]
    assert abs(figure.joints - figure.joints[:, :1] - track.joints + track.pelvis[:, None]).max() < 0.002
    assert abs(figure.turns - track.turns()).max() < 0.02


def test_a_character_sized_by_its_roots_pose_keeps_its_size_and_gaps_stay_gaps():
    armature, rows = made_up_rig(unit=100), np.r_[0:40, 80:120]
    armature.pose.bones["Ground"].scale = [0.01] * 3
    retarget_track(TRACK[rows], 0, PLACEMENT, armature)
    figure = read_figure(character_of(armature), PLACEMENT)
    assert figure.leg_length == pytest.approx(0.645, abs=0.005) and len(figure.spans()) == 2
    assert abs(figure.sole_points[..., 2].min((1, 2))).max() < 0.001
    assert abs(np.diff(shown_joints(armature, [40, 60, 80]), axis=0)).max() < 1e-6
    retarget_track(TRACK[:1], 0, PLACEMENT, armature)
    assert len(read_figure(character_of(armature), PLACEMENT)) == 1


def test_a_rigify_action_made_with_ik_is_read_as_shown_and_edited_through_its_ik_controls():
    armature = character("rigify")
    for name, move in (("torso", (0, 0, -0.2)), ("foot_ik.L", (0, -0.2, 0.1))):
        for frame, location in ((1, (0, 0, -0.05)), (10, move)):
            armature.pose.bones[name].location = location
            armature.pose.bones[name].keyframe_insert("location", frame=frame)
    rig, before = character_of(armature), shown_joints(armature, FRAMES[:10])
    figure = read_figure(rig, PLACEMENT)
    assert abs(figure.joints - before)[:, [4, 7, 20]].max() < 1e-4 and np.ptp(before[:, 7, 1]) > 0.19
    key_figure(rig, figure.reposed(figure.turns, figure.joints[:, 0] + (0, 0, 0.1)), PLACEMENT)
    assert abs(shown_joints(armature, FRAMES[:10]) - before - (0, 0, 0.1))[:, [7, 8, 10, 20]].max() < 2e-3
    assert not [curve for curve in fcurves_of(armature) if "_fk" in curve.data_path.lower()]
    edited = armature.animation_data.action
    retarget_track(TRACK[:3], 0, PLACEMENT, armature)
    armature.animation_data.action = edited
    assert abs(shown_joints(armature, FRAMES[:1]) - before[0] - (0, 0, 0.1))[:, [7, 8]].max() < 2e-3
