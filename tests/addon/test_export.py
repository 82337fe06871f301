"""Each export is read back with Blender's own importer."""

import json
from dataclasses import replace

import bpy
import numpy as np
import pytest

from lamp_mocap.addon.character_files import import_character
from lamp_mocap.addon.export import export_armatures
from lamp_mocap.addon.scene import build_take
from lamp_mocap.core.body.skeleton import JOINT_NAMES
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.motions import read_motion
from lamp_mocap.core.formats.result import write_result
from support import shared
from support.characters import REAL, character, heads, made_up_rig, mesh_points
from support.exports import objects, read_back
from support.takes import walking_take

TAKE = walking_take(seconds=31 / 30)
TRACK = TAKE.tracks[0]


@pytest.fixture
def result(tmp_path):
    write_result(TAKE, tmp_path / "take.npz")
    return tmp_path / "take.npz"


@pytest.mark.parametrize(
    ("name", "fps", "options"),
    [
        ("a.fbx", 30, []),
        ("é b.fbx", 24, ["--engine", "unreal"]),
        ("a.glb", 60, []),
        ("a.bvh", 29.97, []),
        ("a.usd", 25, []),
    ],
)
def test_joints_and_duration_survive(cli, result, name, fps, options):
    path = result.with_name(name)
    assert cli("export", result, "-o", path, "--fps", fps, *options)[0] == 0
    (armature,), frames = read_back(path, fps)
    time = (frames - frames[0]) / fps
    assert time[-1] == pytest.approx(1, abs=0.5 / fps)
    assert abs(heads(armature, JOINT_NAMES, frames) - TRACK.at(time).joints).max() < 1e-3
    if path.suffix != ".bvh":
        bpy.context.scene.frame_set(int(frames[0]))
        height = mesh_points(objects("MESH"))[:, 2]
        assert abs(height.min()) < 0.005 and height.max() > TRACK.joints[0, 15, 2]


@pytest.mark.parametrize(("engine", "unit_cm", "up"), [("unity", 100, 1), ("unreal", 1, 2)])
def test_fbx_nodes_are_neither_scaled_nor_turned(cli, result, engine, unit_cm, up):
    from io_scene_fbx.parse_fbx import parse

    cli("export", result, "-o", path := result.with_suffix(".fbx"), "--engine", engine)
    parts = {part.id: part for part in parse(str(path))[0].elems}

    def settings(node):
        table = next(part for part in node.elems if part.id == b"Properties70")
        return {entry.props[0].decode(): entry.props[4:] for entry in table.elems}

    assert [
        settings(parts[b"GlobalSettings"])[key][0] for key in ("UnitScaleFactor", "UpAxis")
    ] == pytest.approx([unit_cm, up])
    nodes = {node.props[1].split(b"\0")[0]: node for node in parts[b"Objects"].elems if node.id == b"Model"}
    assert (b"Armature" in nodes) == (engine == "unreal")
    for node in nodes.values():
        assert np.allclose(settings(node).get("Lcl Scaling", 1), 1, atol=1e-4)
        assert node.props[2] == b"LimbNode" or np.allclose(settings(node).get("Lcl Rotation", 0), 0)


@pytest.mark.parametrize(("kind", "name"), [("mixamo-fbx", "a.glb"), ("rigify", "a.fbx"), ("odd", "a.bvh")])
def test_a_character_is_exported_as_it_plays(tmp_path, kind, name):
    armature = character(kind)
    build_take(TAKE)
    bpy.ops.lamp_mocap.retarget()
    names = [bone.name for bone in armature.data.bones if bone.use_deform and bone.name != "Ground"]
    played = heads(armature, names, np.arange(1, 32, 5))
    export_armatures([armature], tmp_path / name)
    (copy,), frames = read_back(tmp_path / name, 30)
    assert len(frames) == 31 and abs(heads(copy, names, frames[::5]) - played).max() < 1e-3
    assert sum(bone.parent is None for bone in copy.data.bones) == 1


def test_the_command_retargets_cleans_and_writes_a_file_a_person(cli, tmp_path):
    take, hero = walking_take(people=2, seconds=1), shared(f"data/characters/{REAL['vrm']}")
    write_result(take, result := tmp_path / "two.npz")
    status, said, _ = cli("export", result, "-o", tmp_path / "a.bvh", "--character", hero, "--clean")
    assert status == 0 and "a_Character_1.bvh" in said
    for track, name in zip(take.tracks, ("a.bvh", "a_Character_1.bvh"), strict=True):
        assert abs(read_motion(tmp_path / name).tracks[0].pelvis[0] - track.pelvis[0])[:2].max() < 0.05


@pytest.mark.parametrize("name", ["a.npz", "a.bvh"])
def test_our_own_readers_open_what_is_written(cli, result, name):
    cli("export", result, "-o", result.with_name(name))
    (track,) = read_motion(result.with_name(name)).tracks
    limit = 1e-3 if name == "a.bvh" else 0.1  # the latter is on SMPL's mean shape
    assert np.allclose(track.time, TRACK.time) and abs(track.joints - TRACK.joints).max() < limit


def test_the_operator_exports_in_a_child_process_and_leaves_the_scene_alone(tmp_path, scene):
    assert not bpy.ops.lamp_mocap.export.poll()
    scene.unit_settings.scale_length = 0.01
    build_take(TAKE)
    before = sorted(bpy.data.objects.keys())
    assert bpy.ops.lamp_mocap.export(filepath=str(tmp_path / "walk"), format="GLTF", fps=50) == {"FINISHED"}
    assert sorted(bpy.data.objects.keys()) == before and len(bpy.data.scenes) == 1
    (armature,), frames = read_back(tmp_path / "walk.glb", 50)
    assert abs(heads(armature, JOINT_NAMES, frames) - TRACK.at(np.arange(51) / 50).joints).max() < 1e-3


def test_bad_input_gets_one_message_and_touches_nothing(cli, result):
    made_up_rig(without=("Arm_L",))
    bpy.ops.wm.save_as_mainfile(filepath=str(one_armed := result.with_name("hero.blend")), copy=True)
    (broken := result.with_name("broken.glb")).write_bytes(b"glTF\2\0\0\0")
    write_result(replace(TAKE, tracks=()), empty := result.with_name("empty.npz"))
    (output := result.with_name("a.fbx")).write_text("mine")
    for arguments, words in [
        (
            [result, "--character", one_armed],
            "hero.blend: 'Hero' has no bone that could be mapped to: left upper arm",
        ),
        ([result, "--character", broken], "broken.glb: is cut short"),
        ([result, "--fps", "0"], "from 1 to 1000"),
        ([result, "--person", "9"], "has no person 9"),
        ([empty], "nobody"),
        ([one_armed], "no animated armature"),
        ([result, "-o", result], "is also an input"),
        ([result, "-o", output.with_suffix(".dae")], ".fbx, .glb, .bvh, .usd"),
    ]:
        status, _, message = cli("export", "-o", output, *arguments)
        assert status == 2 and words in message and "Traceback" not in message
    assert output.read_text() == "mine"


@pytest.mark.parametrize(
    ("extension", "words"),
    [
        ("EXT_meshopt_compression", "compressed with meshopt.*gltf-transform"),
        ("EXT_other", "extension EXT_other"),
    ],
)
def test_a_gltf_that_blender_cannot_decode_gets_its_own_remedy(tmp_path, extension, words):
    # Newer importers know meshopt by its own name, and fail only if their decoder is missing.
    needed = [extension + "_2" * (bpy.app.version >= (5, 0))]
    document = {"asset": {"version": "2.0"}, "extensionsUsed": needed, "extensionsRequired": needed}
    (path := tmp_path / "hero.gltf").write_text(json.dumps(document))
    with pytest.raises(InputError, match=words):
        import_character(path)
