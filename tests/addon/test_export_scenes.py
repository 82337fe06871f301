"""Exports from scenes as animators leave them: other actions, a frame range, props, raised ground."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from lamp_mocap.addon.animation.poses import playing
from lamp_mocap.addon.character_files import import_character
from lamp_mocap.addon.characters.character import character_of
from lamp_mocap.addon.export import export_armatures
from lamp_mocap.addon.retarget import retarget
from lamp_mocap.addon.scene import build_take
from lamp_mocap.addon.takes.lookup import PERSON, members
from lamp_mocap.core.arrays import norm
from lamp_mocap.core.body.skeleton import CONTACT_JOINTS, JOINT_NAMES, SPINE
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.motions import read_motion
from lamp_mocap.core.formats.result import write_result
from lamp_mocap.core.quality.cleanup import clean_take
from support import shared
from support.characters import character, heads, made_up_rig, mesh_points
from support.exports import objects, read_back
from support.takes import moved, walking_take

TAKE = walking_take(people=2, seconds=0.5)
FRAMES = np.arange(1, 16)
SUFFIXES = (".fbx", ".glb", ".bvh", ".usd")


def new_object(name, data=None, parent=None, bone=""):
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    obj.parent, obj.parent_type, obj.parent_bone = parent, "BONE" if bone else "OBJECT", bone
    obj.location, obj.rotation_euler = (0.1, 0.2, 0.05), (0.3, 0.2, 1)
    return obj


def wedge():
    mesh = bpy.data.meshes.new("Wedge")
    mesh.from_pydata([(0, 0, 0), (0.1, 0, 0), (0, 0.2, 0), (0, 0, 0.4)], [], [(0, 1, 2), (1, 2, 3)])
    return mesh


def state():
    kinds = ("objects", "scenes", "actions", "meshes", "armatures", "materials", "images", "shape_keys")
    blocks = {
        (block.session_uid, block.name, block.users) for kind in kinds for block in getattr(bpy.data, kind)
    }
    context = bpy.context
    return blocks, context.scene, context.scene.frame_current, context.object, context.mode


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_playing_action_is_written_in_the_scenes_range_and_the_open_file_is_unharmed(
    tmp_path, scene, suffix
):
    take, hero = build_take(replace(TAKE, name="Aisle")), made_up_rig()  # its actions sort before "Player"
    for person in (1, 0):
        retarget(take, person, hero)
    hero.animation_data.action = hero.animation_data.action.copy()
    hero.name, scene.frame_start, scene.frame_end = "Player", 4, 12
    names = [bone.name for bone in hero.data.bones]
    played = heads(hero, names, np.arange(4, 13))
    bpy.context.view_layer.objects.active = hero
    bpy.ops.object.mode_set(mode="POSE")
    before, path = state(), tmp_path / f"{scene.name}{suffix}"
    export_armatures([hero], path)
    assert state() == before
    (copy,), frames = read_back(path)
    assert len(frames) == 9 and abs(heads(copy, names, frames) - played).max() < 1e-3
    assert len(bpy.data.actions) == 1 and (suffix == ".bvh" or "Player" in bpy.data.objects)


def test_a_failed_export_leaves_the_open_file_unharmed_too(tmp_path, scene, monkeypatch):
    people = list(members(build_take(TAKE), PERSON).values())
    before = state()
    monkeypatch.setattr("lamp_mocap.addon.export._run_exporter", lambda *_: (tmp_path / "no/such").touch())
    with pytest.raises(InputError, match="cannot be written"):
        export_armatures(people, tmp_path / "a.glb")
    scene.frame_start, scene.frame_end = 100, 120
    with pytest.raises(InputError, match="no animation in the scene's frames, 100 to 120"):
        export_armatures(people, tmp_path / "a.glb")
    assert state() == before and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["a.bvh", "a.npz"])
def test_someone_who_is_not_in_the_scenes_range_is_left_out(cli, tmp_path, scene, name):
    build_take(replace(TAKE, tracks=(TAKE.tracks[0][:5], TAKE.tracks[1])))
    scene.frame_start, scene.frame_end = 8, 12
    bpy.ops.wm.save_as_mainfile(filepath=str(blend := tmp_path / "scene.blend"), copy=True)
    assert cli("export", blend, "-o", tmp_path / name)[0] == 0
    (track,) = read_motion(tmp_path / name).tracks
    misses = abs(track.joints - TAKE.tracks[1].joints[7:12])  # an .npz is on SMPL's mean shape
    assert len(list(tmp_path.iterdir())) == 2 and misses.max() < (2e-3 if name == "a.bvh" else 0.15)


def test_each_person_stands_on_their_own_ground_unless_the_world_is_kept(cli, tmp_path):
    low, raised = (moved(TAKE, (0, 0, height)) for height in (-0.2, 0.07))
    write_result(replace(low, tracks=(raised.tracks[0], low.tracks[1])), result := tmp_path / "take.npz")
    for options, heights in (([], (0, 0)), (["--keep-world"], (0.07, -0.2))):
        assert cli("export", result, "-o", tmp_path / "a.glb", *options)[0] == 0
        armatures, frames = read_back(tmp_path / "a.glb")
        for armature, track, height in zip(armatures, TAKE.tracks, heights, strict=True):
            assert abs(heads(armature, JOINT_NAMES, frames) - track.joints - (0, 0, height)).max() < 2e-3
            assert abs(heads(armature, ["root"], frames)).max() < 1e-5


@pytest.mark.parametrize("travel", ["ROOT", "HIPS"])
def test_a_character_on_a_treadmill_has_its_soles_and_its_root_at_zero(tmp_path, scene, travel):
    hero = character("unreal")
    retarget(build_take(replace(moved(TAKE, (0, 0, 0.07)), floor_height=-0.2)), 0, hero, travel)
    export_armatures([hero], tmp_path / "a.glb")
    (copy,), frames = read_back(tmp_path / "a.glb")
    assert abs(heads(copy, ["root"], frames)[..., 2]).max() < 1e-4
    assert (
        max(abs(mesh_points(objects("MESH"))[:, 2].min()) for _ in playing(bpy.context.scene, frames[::7]))
        < 0.004
    )


def test_feet_stay_planted_at_another_rate(tmp_path, scene):
    take = clean_take(read_motion(shared("data/bvh/accad_Male1_B3_Walk.bvh")))
    scene.render.fps = 24
    export_armatures(list(members(build_take(take), PERSON).values()), tmp_path / "a.bvh")
    (copy,), frames = read_back(tmp_path / "a.bvh", 24)
    keyed = take.tracks[0].at((frames - frames[0]) / 24)
    planted = (keyed.contacts[1:] > 0.999) & (keyed.contacts[:-1] > 0.999)
    joints = heads(copy, JOINT_NAMES, frames)
    was, now = (24 * norm(np.diff(j[:, CONTACT_JOINTS, :2], axis=0))[planted] for j in (keyed.joints, joints))
    assert was.max() > 0.02 and now.max() < 0.001
    assert np.ptp(joints - keyed.joints, axis=(0, 1)).max() < 0.003


@pytest.mark.parametrize(
    ("suffix", "engine"), [(".fbx", "unity"), (".fbx", "unreal"), (".glb", ""), (".usd", "")]
)
def test_sockets_and_props_come_along(tmp_path, scene, suffix, engine):
    hero = character("odd")
    retarget(build_take(moved(TAKE, (0, 0, 0.5))), 0, hero)
    socket = new_object("Socket", None, hero, "Hand_L")
    socket.scale = [100] * 3
    new_object("Sword", wedge(), socket).scale = (1, 2, -1)
    cup, lamp = new_object("Cup", wedge()), new_object("Lamp", wedge())
    cup.hide_viewport = True
    for prop, kind in ((cup, "COPY_LOCATION"), (lamp, "CHILD_OF")):
        hold = prop.constraints.new(kind)
        hold.target, hold.subtarget = hero, "Hand_R"
    for frame, hold.influence in ((4, 0), (9, 1)):  # the lamp is picked up
        hold.keyframe_insert("influence", frame=frame)
    new_object("Table", wedge())

    def shown(frames):
        return [
            [bpy.data.objects["Socket"].matrix_world.translation[:]]
            + [
                f(mesh_points([bpy.data.objects[name]]), 0)
                for name in ("Sword", "Cup", "Lamp")
                for f in (np.min, np.max)
            ]
            for _ in playing(bpy.context.scene, frames)
        ]

    export_armatures([hero], tmp_path / f"a{suffix}", engine=engine)
    assert cup.hide_viewport
    cup.hide_viewport = False
    played = np.array(shown(FRAMES)) - (0, 0, 0.5)
    _, frames = read_back(tmp_path / f"a{suffix}")
    assert abs(shown(frames) - played).max() < 1e-3 and "Table" not in bpy.data.objects
    assert suffix == ".usd" or bpy.data.objects["Socket"].parent_bone == "Hand_L"


def edge_lengths(obj):
    ends = mesh_points([obj])[[edge.vertices[:] for edge in obj.data.edges]]
    return norm(ends[:, 0] - ends[:, 1])


@pytest.mark.parametrize(("name", "top"), [("biped.fbx", "Bip01"), ("misnamed.glb", "godot_rig")])
def test_an_unusual_rig_stays_whole_and_keeps_its_hierarchy(tmp_path, scene, name, top):
    hero = import_character(shared(f"data/faults/characters/{name}"))
    tree = {bone.name: bone.parent and bone.parent.name for bone in hero.data.bones}
    poses = TAKE.tracks[0].pose_rotvecs.copy()
    poses[:, SPINE[0], 0] += np.linspace(0, 0.6, len(poses))  # a Biped's thighs hang from this bone
    retarget(build_take(replace(TAKE, tracks=(replace(TAKE.tracks[0], pose_rotvecs=poses),))), 0, hero)
    ankles = [character_of(hero).joint_bones[joint] for joint in CONTACT_JOINTS[:2]]
    export_armatures([hero], tmp_path / "a.fbx", engine="unreal")
    (copy,), frames = read_back(tmp_path / "a.fbx")
    assert copy.name == top and {b.name: b.parent and b.parent.name for b in copy.data.bones} == tree
    planted = TAKE.tracks[0].contacts[:, :2] > 0.5
    assert (
        norm(np.diff(heads(copy, ankles, frames), axis=0)[..., :2])[planted[1:] & planted[:-1]].max() < 1e-3
    )
    (mesh,) = objects("MESH")
    posed = edge_lengths(mesh)
    copy.data.pose_position = "REST"
    assert (posed - edge_lengths(mesh)).max() < 0.08
    assert abs(mesh_points([mesh])[:, 2].min()) < 0.02


@pytest.mark.parametrize("travel", ["ROOT", "HIPS"])
def test_a_root_that_blender_made_the_object_is_a_bone_again_and_ik_bones_follow(tmp_path, travel):
    hero = made_up_rig()
    bpy.ops.object.mode_set(mode="EDIT")
    bones = hero.data.edit_bones
    bones["Hips"].parent, bones["Ground"].name = None, "ik_foot_root"
    ik = bones.new("ik_foot_l")
    ik.head, ik.tail, ik.parent = bones["Foot_L"].head, bones["Foot_L"].tail, bones["ik_foot_root"]
    bpy.ops.object.mode_set(mode="OBJECT")
    hero.name, count = "root", len(hero.data.bones)
    retarget(build_take(TAKE), 0, hero, travel)
    export_armatures([hero], tmp_path / "a.fbx", engine="unreal")
    (copy,), frames = read_back(tmp_path / "a.fbx")
    assert copy.name == "Armature" and len(copy.data.bones) == count + 1
    assert [bone.name for bone in copy.data.bones if not bone.parent] == ["root"]
    root, hips, foot, ik = heads(copy, ["root", "Hips", "Foot_L", "ik_foot_l"], frames).swapaxes(0, 1)
    assert abs(ik - foot).max() < 1e-4
    assert norm(root - hips * (1, 1, 0) * (travel == "ROOT")).max() < 0.1 < norm(hips[0, :2])
