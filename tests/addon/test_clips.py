"""Clips for games: the origin, loops, fewer keys, several in a file, and animations that come from one."""

import json
import struct
from dataclasses import replace

import bpy
import numpy as np
import pytest

from lamp_mocap.addon.animation.keys import curves_of_slot, fcurves_of, sample
from lamp_mocap.addon.characters.character import character_of
from lamp_mocap.addon.cleanup.flags import check
from lamp_mocap.addon.clips import keep_clip
from lamp_mocap.addon.export import export_clips
from lamp_mocap.addon.scene import build_take, read_take
from lamp_mocap.addon.takes.armatures import read_contacts, tracked_frames
from lamp_mocap.addon.takes.lookup import PERSON, active_take, members
from lamp_mocap.core.arrays import norm
from lamp_mocap.core.body.skeleton import CONTACT_JOINTS, HIPS, JOINT_NAMES
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.motions import read_motion
from lamp_mocap.core.formats.result import read_result, write_result
from lamp_mocap.core.quality.cleanup import clean_take
from support import shared
from support import user_work as work
from support.blender_flags import joints_of, retargeted, select
from support.characters import REAL, heads
from support.exports import objects, read_back
from support.faults import roughened, take_of, walker

ops = bpy.ops.lamp_mocap
WALK = "data/bvh/accad_Male1_B3_Walk.bvh"


@pytest.fixture(scope="module")
def walk():
    return clean_take(read_motion(shared(WALK)))


def performer(take, kind):
    if kind != "person":
        return retargeted(take, kind)
    select(person := members(build_take(take), PERSON)[0])
    return person


def joints(armature, frames):
    return (
        heads(armature, JOINT_NAMES, frames)
        if "left_hip" in armature.pose.bones
        else joints_of(armature, frames)
    )


def assert_loops(points):
    """Points [T, J, 3] end as they start, and accelerate across the seam as they do beside it."""
    travel = points[-1, 0] - points[0, 0]
    assert norm(points[-1] - points[0] - travel).max() < 5e-4
    change = norm(np.diff(np.concatenate([points[-4:-1], points[:4] + travel]), 2, axis=0)).max(1)
    assert change[2] < 1.5 * np.delete(change, 2).max()
    return travel


@pytest.mark.parametrize("kind", ["person", "odd", "rigify"])
def test_the_range_starts_at_the_origin_and_heads_ahead(scene, walk, kind):
    armature = performer(replace(walk, tracks=(walk.tracks[0][50:110],)), kind)
    frames, old = np.arange(60, 105, 4), armature.animation_data.action
    scene.frame_start, scene.frame_end, before = 60, 104, joints(armature, frames)
    ops.start_at_origin()
    after = joints(armature, frames)
    assert norm(after[0, 0, :2]) < 1e-4 and abs(after[-1, 0, 0]) < 1e-3 and after[-1, 0, 1] < -0.5
    assert np.subtract(*after[0, HIPS])[0] > 0.05 and abs(after - before)[..., 2].max() < 1e-4
    assert abs(norm(after - after[0, 0]) - norm(before - before[0, 0])).max() < 1e-4 and old.use_fake_user
    if kind != "person":
        assert norm(heads(armature, [character_of(armature).mapping["root"]], [60])[0, 0, :2]) < 1e-4


@pytest.mark.parametrize(
    ("kind", "fps", "in_place"),
    [
        ("person", 30, False),
        ("person", 24, True),
        ("odd", 24, False),
        ("unreal", 30, True),
        ("rigify", 30, False),
    ],
)
def test_a_walk_loops_with_planted_feet(scene, walk, kind, fps, in_place):
    scene.render.fps = fps
    armature = performer(walk, kind)
    ops.loop(in_place=in_place)
    frames = tracked_frames(armature)
    assert [*frames[[0, -1]]] == [scene.frame_start, scene.frame_end] and 1 < np.ptp(frames) / fps < 1.3
    travel = assert_loops(points := joints(armature, frames))
    assert norm(points[0, 0, :2]) < 1e-4 and abs(travel[[0, 2]]).max() < 1e-4
    assert norm(travel) < 1e-4 if in_place else travel[1] < -0.5
    planted = read_contacts(armature, frames) > 0.5
    steps = np.diff(points[:, CONTACT_JOINTS, :2], axis=0)[planted[1:] & planted[:-1]]
    assert len(steps) > 40 and norm(steps - np.median(steps, 0) * in_place).max() < 4e-4
    assert (planted[0] == planted[-1]).all() and not check(armature)


def test_a_loop_goes_under_the_users_layers_and_closes_their_other_bones(scene, walk, tmp_path):
    hero = retargeted(walk, "odd")
    work.add_prop_keys(hero)
    work.key(fcurves_of(hero), 'pose.bones["prop"].scale', {1: (1, 1, 1), 180: (3, 3, 3)})
    work.add_layer(hero), work.add_offset(hero)
    before, stranger = work.states([1]), work.duplicate(hero, linked=True)
    theirs = joints_of(stranger, [5, 90, 170])
    select(hero)
    ops.loop()
    work.reopen(tmp_path / "a.blend")
    hero, frames = bpy.data.objects["Hero"], tracked_frames(bpy.data.objects["Hero"])
    assert_loops(heads(hero, [name for name in hero.pose.bones.keys() if name != "Ground"], frames))  # noqa: SIM118
    after = work.states(frames[[0, -1]])["Hero"]
    assert np.array_equal(after.layers[0], before["Hero"].layers[0]) and after.constraints
    assert abs(joints_of(bpy.data.objects["Hero.001"], [5, 90, 170]) - theirs).max() < 1e-6


def test_motion_with_no_cycle_is_refused_and_stays_as_it_was(scene):
    person = performer(read_motion(shared("data/bvh/fair1_dab.bvh")), "person")
    before, end = work.states([1, 99])[person.name].heads, scene.frame_end
    with pytest.raises(RuntimeError, match="has no cycle"):
        ops.loop()
    assert np.array_equal(work.states([1, 99])[person.name].heads, before)
    assert len(bpy.data.actions) == 1 and scene.frame_end == end


@pytest.mark.parametrize(("kind", "most"), [("person", 0.2), ("odd", 0.3), ("layered", 0.25)])
def test_keys_are_reduced_to_the_tolerance_with_no_new_flag(walk, kind, most):
    armature = performer(walk, kind.replace("layered", "person"))
    work.add_prop_keys(armature)
    holder = work.push_down(armature) if kind == "layered" else armature.animation_data
    if kind == "layered":
        work.add_layer(armature)
    old, frames, flags = holder.action, tracked_frames(armature), check(armature)
    before, own = joints(armature, frames), work.states([9, 40])[armature.name].own
    contacts = read_contacts(armature, frames)
    ops.reduce_keys()
    was, now = (sum(len(curve.keyframe_points) for curve in curves_of_slot(a)) for a in (old, holder.action))
    assert now < most * was and 5e-4 < norm(joints(armature, frames) - before).max() < 2.01e-3
    assert len(check(armature)) <= len(flags) and np.array_equal(read_contacts(armature, frames), contacts)
    assert np.array_equal(work.states([9, 40])[armature.name].own, own)
    assert np.array_equal(tracked_frames(armature), frames)
    curve, times = curves_of_slot(holder.action)[1], np.arange(0, 190, 0.7)
    assert abs(sample(curve, times) - [curve.evaluate(time) for time in times]).max() < 1e-4


@pytest.mark.parametrize("seed", range(3))
def test_reducing_faulty_motion_adds_no_flag(seed):
    person = performer(take_of(roughened(walker(4, seed), seed)), "person")
    before = check(person)
    ops.reduce_keys()
    assert before and len(check(person)) <= len(before)


def test_reducing_keeps_a_gap_and_refuses_what_has_no_baked_keys():
    person = performer(take_of(walker(3)[np.r_[0:40, 55:90]]), "person")
    ops.reduce_keys(tolerance_mm=5)
    assert len(tracked_frames(person)) == 75 and np.ptp(joints(person, [41, 50, 55]), axis=0).max() < 1e-6
    work.key(work.new_action(person, "Nod"), 'pose.bones["head"].location', {1: (0, 0, 0), 30: (0, 0, 1)})
    with pytest.raises(RuntimeError, match="no baked keys"):
        ops.reduce_keys()


def gltf_of(path):
    data = path.read_bytes()
    return json.loads(data[20 : 20 + struct.unpack("<I", data[12:16])[0]])


@pytest.mark.parametrize("name", ["a.glb", "a.fbx"])
def test_kept_clips_go_into_one_file_and_open_again_as_motion(scene, walk, name, tmp_path):
    hero, wanted = retargeted(walk, "odd"), {}
    for clip, (scene.frame_start, scene.frame_end) in {"Walk": (60, 100), "Shrug": (110, 125)}.items():
        keep_clip(hero, clip)
        wanted[clip] = joints_of(hero, np.arange(scene.frame_start, scene.frame_end + 1))
        ops.retarget(travel="HIPS")  # which has no keys on the root
        work.add_layer(hero)
    before, count = work.states([1, 70])["Hero"].heads, len(bpy.data.actions)
    export_clips(hero, tmp_path / name, keep_world=True)
    assert (
        np.allclose(work.states([1, 70])["Hero"].heads, before, atol=1e-6) and len(bpy.data.actions) == count
    )
    for clip, points in wanted.items():
        ops.import_motion(filepath=str(tmp_path / name), animation=clip)
        (track,) = read_take(active_take(bpy.context)).tracks
        assert len(track) == len(points) and track.step_s == pytest.approx(1 / 30, rel=1e-3)
        assert np.ptp((track.joints - points)[:, [0, *CONTACT_JOINTS[:2]]], axis=(0, 1)).max() < 2e-3
    assert len(objects("ARMATURE")) == 4 and len(bpy.data.scenes) == 1 and len(bpy.data.actions) == count + 2
    with pytest.raises(RuntimeError, match=r"has no animation 'Run'.*(Walk, Shrug|Shrug, Walk)"):
        ops.import_motion(filepath=str(tmp_path / name), animation="Run")
    with pytest.raises(InputError, match="only one clip"):
        export_clips(hero, tmp_path / "a.bvh")


def test_a_loop_closes_in_a_file_of_another_rate(scene, walk, tmp_path):
    person = performer(walk, "person")
    ops.export(filepath=str(tmp_path / "a.fbx"), fps=50, mesh=False, loop=True)
    assert len(tracked_frames(person)) == len(walk.tracks[0])
    (copy,), frames = read_back(tmp_path / "a.fbx", 50)
    assert_loops(heads(copy, JOINT_NAMES, frames))
    assert not objects("MESH")


def test_the_command_writes_named_loops_without_the_mesh(cli, tmp_path):
    motions, hero = (
        [shared(WALK), shared("data/bvh/cmu_daz_09_01.bvh")],
        shared(f"data/characters/{REAL['vrm']}"),
    )
    options = ["--character", hero, "--loop", "--origin", "--no-mesh", "--travel", "in-place"]
    assert cli("export", *motions, "-o", tmp_path / "a.glb", *options)[0] == 0
    gltf = gltf_of(tmp_path / "a.glb")
    assert {clip["name"] for clip in gltf["animations"]} == {path.stem for path in motions}
    assert "meshes" not in gltf and gltf["skins"]
    assert (
        cli("convert", tmp_path / "a.glb", "-o", tmp_path / "a.npz", "--animation", motions[1].stem)[0] == 0
    )
    assert norm(assert_loops(read_result(tmp_path / "a.npz").tracks[0].joints)) < 1e-4


def test_the_command_cuts_a_range_and_starts_it_at_the_origin(cli, walk, tmp_path):
    write_result(walk, result := tmp_path / "walk.npz")
    for name, slack in (("a.bvh", 1e-3), ("a.npz", 0.05)):  # SMPL's pelvis is not quite ours
        assert cli("export", result, "-o", tmp_path / name, "--start", 2, "--end", 4, "--origin")[0] == 0
        pelvis = read_motion(tmp_path / name).tracks[0].pelvis
        assert (
            len(pelvis) == 61 and norm(pelvis[0, :2]) < slack and abs(pelvis[-1, 0]) < slack < -pelvis[-1, 1]
        )
    refusals = {
        "--start 9": "runs from 0.00 to 6.07 s",
        "--end 0.3 --loop": "no cycle",
        "--reduce 0.002": "a frame",
    }
    for options, cause in refusals.items():
        status, _, error = cli("export", result, "-o", tmp_path / "b.glb", *options.split())
        assert status == 2 and cause in error and not (tmp_path / "b.glb").exists()
