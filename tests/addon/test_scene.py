from dataclasses import replace

import bpy
import numpy as np
import pytest

from lamp_mocap.addon.animation import keys
from lamp_mocap.addon.animation.poses import playing
from lamp_mocap.addon.scene import build_take, read_take
from lamp_mocap.addon.takes.lookup import BODY, FLOOR, PERSON, active_take, members, placement_of
from lamp_mocap.addon.takes.placement import set_frame_rate
from lamp_mocap.addon.takes.removal import remove_person, remove_take
from lamp_mocap.addon.takes.repair import repair_people
from lamp_mocap.core.body.dress import dress, posed_vertices
from lamp_mocap.core.body.model import default_body
from lamp_mocap.core.body.skeleton import JOINT_NAMES
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.geometry.rotations import matrix_from_rotvec, rotvec_from_matrix
from lamp_mocap.core.quality.repair import split
from support.takes import moved, walking_take


def played_joints(collection, person, time):
    """What Blender itself evaluates, in the capture's world."""
    armature, placement = members(collection, PERSON)[person], placement_of(collection)
    joints = [
        [armature.matrix_world @ armature.pose.bones[name].head for name in JOINT_NAMES]
        for _ in playing(bpy.context.scene, placement.frame(time))
    ]
    return placement.to_world(joints)


def vertices_of(body):
    mesh = body.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    return np.array([body.matrix_world @ vertex.co for vertex in mesh.vertices])


@pytest.mark.parametrize("fps", [10, 24, 30000 / 1001, 60])
def test_bones_follow_the_result_at_any_frame_rate(scene, fps):
    set_frame_rate(scene, fps)
    take = walking_take(seconds=3)
    collection, track = build_take(take), take.tracks[0]
    assert (scene.frame_start, scene.frame_end) == (1, int(1 + track.time[-1] * fps + 0.01))
    whole = np.arange(scene.frame_end - 1) / fps
    for time in (track.time, whole):
        assert abs(played_joints(collection, 0, time) - track.at(time).joints).max() < 1e-3


def test_unix_clock_far_world_and_centimetres(scene):
    scene.unit_settings.scale_length = 0.01
    take = moved(walking_take(), (412_345.6, -5_400_000.3, 812.0), 1.7e9)
    collection, track = build_take(take), take.tracks[0]
    assert abs(played_joints(collection, 0, track.time) - track.joints).max() < 1e-4
    assert 140 < members(collection, BODY)[0].dimensions.z < 210
    back = read_take(collection)
    assert abs(back.tracks[0].points - track.points).max() < 1e-4
    assert abs(back.tracks[0].time - track.time).max() < 1e-5
    assert (back.floor_height, back.floor_source) == (812.0, take.floor_source)
    later = build_take(moved(take, (3, 0, 0), 1.0))
    assert placement_of(later).origin == placement_of(collection).origin
    assert placement_of(later).frame(1.7e9 + 1) == pytest.approx(31, abs=1e-3)


def test_two_whole_turns_never_flip():
    track = walking_take().tracks[0]
    yaw = matrix_from_rotvec(np.outer(np.linspace(0, 4 * np.pi, len(track)), (0, 0, 1)))
    poses = track.pose_rotvecs.copy()
    poses[:, 0] = rotvec_from_matrix(yaw @ matrix_from_rotvec(poses[:, 0]))
    track = replace(track, pose_rotvecs=poses)
    collection = build_take(replace(walking_take(), tracks=(track,)))
    halves = track.time[:-1] + track.step_s / 2
    assert abs(played_joints(collection, 0, halves) - track.at(halves).joints).max() < 1e-3


def test_rest_pose_is_an_upright_mirrored_t_pose():
    armature = members(build_take(walking_take()), PERSON)[0]
    bones = armature.data.bones
    assert np.allclose(armature.matrix_world, np.eye(4))
    assert [bone.name for bone in bones if not bone.parent] == ["root"]
    assert bones["left_foot"].head_local.z == pytest.approx(0.02, abs=0.01)
    assert bones["left_foot"].tail_local.y < bones["left_ankle"].head_local.y
    assert np.allclose(bones["left_elbow"].matrix_local.col[1].xyz, (1, 0, 0), atol=0.01)
    assert np.allclose(bones["left_knee"].matrix_local.col[0].xyz, (1, 0, 0), atol=0.01)
    for name in ("hip", "ankle", "foot", "collar", "elbow", "hand"):
        left, right = (np.array(bones[f"{side}_{name}"].matrix_local)[:3, :3] for side in ("left", "right"))
        assert np.allclose(np.diag([-1, 1, 1]) @ left @ np.diag([-1, 1, 1]), right, atol=1e-3)


def test_mesh_is_skinned_as_the_core_skins_it(scene):
    take = walking_take()
    body, track = members(build_take(take), BODY)[0], take.tracks[0]
    scene.frame_set(41)
    skin = dress(default_body(), track.rest_points)
    expected = posed_vertices(skin, track.rest_points, track.turns()[40], track.joints[40])
    assert abs(vertices_of(body) - expected).max() < 1e-3


def test_gaps_hide_the_body_and_stay_gaps(scene):
    take = walking_take()
    track = take.tracks[0][np.r_[0:20, 21:30, 40, 50:60]]
    collection = build_take(replace(take, tracks=(track,)))
    body = members(collection, BODY)[0]
    frames = np.arange(-2, 64)
    hidden = [(body.hide_viewport, body.hide_render) for _ in playing(scene, frames)]
    assert hidden == [(not shown,) * 2 for shown in track.covers((frames - 1) / 30)]
    back = read_take(collection).tracks[0]
    assert np.allclose(back.time, track.time) and np.allclose(back.contacts, track.contacts)


def _sink_keys(armature):
    curve = keys.fcurves_of(armature).find('pose.bones["pelvis"].location', index=1)
    for point in curve.keyframe_points:
        point.co.y -= 0.05


def _thin_keys(armature):
    for curve in keys.fcurves_of(armature):
        if curve.data_path.startswith("pose"):
            for index in range(len(curve.keyframe_points) - 2, 0, -1):
                if index % 7:
                    curve.keyframe_points.remove(curve.keyframe_points[index])
            for point in curve.keyframe_points:
                point.interpolation = "BEZIER"
            curve.update()


def _move_object(armature):
    armature.location, armature.rotation_euler, armature.scale = (1, 2, 0.1), (0, 0.1, 2), (1.2,) * 3


def _move_root(armature):
    armature.pose.bones["root"].location = (0.5, 0, 0.2)


def _add_ik(armature):
    constraint = armature.pose.bones["left_knee"].constraints.new("IK")
    constraint.target, constraint.chain_count = bpy.data.objects["Floor"], 2


def _push_down(armature):
    animation = armature.animation_data
    animation.nla_tracks.new().strips.new("Walk", 1, animation.action)
    animation.action, armature.location.x = None, 1


@pytest.mark.parametrize("edit", [_sink_keys, _thin_keys, _move_object, _move_root, _add_ik, _push_down])
def test_reading_back_sees_edits(edit):
    take = walking_take()
    collection = build_take(take)
    edit(members(collection, PERSON)[0])
    track = read_take(collection).tracks[0]
    assert len(track) == len(take.tracks[0])
    assert abs(track.joints - played_joints(collection, 0, track.time)).max() < 1e-4
    assert abs(track.joints - take.tracks[0].joints).max() > 1e-3


def test_takes_survive_renaming_and_deleting():
    first, second = build_take(walking_take(people=2, rig="stereo")), build_take(walking_take())
    assert active_take(bpy.context) == second
    for obj in first.objects:
        obj.name = "Renamed"
    members(first, FLOOR)[0].location.z = 0.25
    bpy.data.objects.remove(members(first, PERSON)[0])
    back = read_take(first)
    assert [track.person for track in back.tracks] == [1] and len(back.views) == 2
    assert (back.floor_height, back.floor_source) == (0.25, "given")
    assert len(read_take(second).tracks) == 1
    bpy.data.collections.remove(second)
    assert active_take(bpy.context) == first


def test_removing_leaves_only_what_the_user_added(scene):
    collection = build_take(walking_take(people=2, rig="aria-gen2"))
    collection.objects.link(bpy.data.objects.new("Prop", None))
    remove_person(collection, members(collection, PERSON)[0])
    assert list(members(collection, BODY)) == [1]
    remove_take(collection)
    assert [obj.name for obj in scene.objects] == ["Prop"]
    kinds = ("actions", "armatures", "cameras", "collections", "materials", "meshes")
    assert not [block for kind in kinds for block in getattr(bpy.data, kind)]


def test_nobody_one_frame_and_too_long():
    take = walking_take(rig="phone")
    assert read_take(build_take(replace(take, tracks=()))).tracks == ()
    single = read_take(build_take(replace(take, tracks=(take.tracks[0][5:6],)))).tracks[0]
    assert np.allclose(single.joints, take.tracks[0].joints[5:6], atol=1e-5)
    with pytest.raises(InputError, match="Blender's last"):
        build_take(replace(take, tracks=(replace(take.tracks[0], time=take.tracks[0].time * 1e5),)))
    assert len(bpy.data.collections) == 2


def test_matching_a_new_frame_rate_puts_keys_on_whole_frames(scene):
    set_frame_rate(scene, 24)
    take = walking_take(rig="phone")
    collection, track = build_take(take), take.tracks[0]
    set_frame_rate(scene, 30)
    bpy.ops.lamp_mocap.retime_take()
    assert (scene.frame_start, scene.frame_end, placement_of(collection).fps) == (1, 60, 30)
    curve = keys.fcurves_of(members(collection, PERSON)[0])[0]
    assert keys.read_keys(curve)[:, 0].tolist() == list(range(1, 61))
    assert abs(played_joints(collection, 0, track.time) - track.joints).max() < 1e-4
    scene.frame_set(46)
    camera_position = take.views[0].camera.T_world_cam(np.array([1.5]))[0, :3, 3]
    assert np.allclose(scene.camera.matrix_world.translation, camera_position, atol=1e-4)


def test_a_hidden_take_is_read_and_split(scene):
    take = walking_take()
    collection = build_take(take)
    _push_down(armature := members(collection, PERSON)[0])
    bpy.context.view_layer.update()
    collection.hide_viewport = armature.hide_viewport = True
    repair_people(collection, [armature], lambda take, ids, free: split(take, ids[0], 1.0, free), "Split")
    joints = np.concatenate([track.joints for track in read_take(collection).tracks])
    assert abs(joints - take.tracks[0].joints - (1, 0, 0)).max() < 1e-4 and armature.hide_viewport
