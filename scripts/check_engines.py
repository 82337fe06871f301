"""Check that glTF files pass Khronos' validator, and play in three.js and in Godot as they do in Blender.

    apt-get install godot3-server; npm install --prefix TOOLS three gltf-validator
    python scripts/check_engines.py TOOLS [FILE.glb ...]

Without files it exports loops of the real test data onto each of its characters. Every clip is played to its
start, middle and end, and each bone is compared with where Blender's own importer shows it.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bpy
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

from lamp_mocap.addon.animation.keys import assign_action  # noqa: E402
from lamp_mocap.addon.animation.poses import played_matrices  # noqa: E402
from lamp_mocap.cli.main import main  # noqa: E402
from support import SHARED  # noqa: E402
from support.characters import REAL  # noqa: E402

FPS, SHARES, TOLERANCE_M = 30, (0, 0.5, 1), 0.002
# Each player reads asked.json, {clip: [seconds]}, and writes {clip: [{bone: position}]} to played.json.
THREE = """
import fs from "node:fs";
import validator from "gltf-validator";
import { AnimationMixer, LoopOnce, Texture, Vector3 } from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const bytes = new Uint8Array(fs.readFileSync("clip.glb"));
fs.writeFileSync("issues.json", JSON.stringify((await validator.validateBytes(bytes)).issues));
const blank = () => ({ name: "no pictures", loadTexture: async () => new Texture() });
const gltf = await new GLTFLoader().register(blank).parseAsync(bytes.buffer, "");
const played = {}, asked = JSON.parse(fs.readFileSync("asked.json"));
for (const clip of gltf.animations) {
  played[clip.name] = asked[clip.name].map((time) => {
    const mixer = new AnimationMixer(gltf.scene), bones = {};
    mixer.clipAction(clip).setLoop(LoopOnce).play().clampWhenFinished = true;
    mixer.update(time);
    gltf.scene.traverse((node) => {
      if (node.isBone) bones[node.userData.name] = node.getWorldPosition(new Vector3()).toArray();
    });
    return bones;
  });
}
fs.writeFileSync("played.json", JSON.stringify(played));
"""
GODOT = """extends SceneTree

func find(node, kind):
    if node.is_class(kind):
        return node
    for child in node.get_children():
        if find(child, kind):
            return find(child, kind)

func _initialize():
    get_root().add_child(load("res://clip.glb").instance())

func _idle(_delta):
    var file = File.new()
    file.open("res://asked.json", File.READ)
    var asked = parse_json(file.get_as_text())
    var player = find(get_root(), "AnimationPlayer")
    var skeleton = find(get_root(), "Skeleton")
    var played = {}
    for clip in asked:
        played[clip] = []
        player.play(clip)
        for time in asked[clip]:
            player.seek(time, true)
            var bones = {}
            for bone in skeleton.get_bone_count():
                var at = (skeleton.global_transform * skeleton.get_bone_global_pose(bone)).origin
                bones[skeleton.get_bone_name(bone)] = [at.x, at.y, at.z]
            played[clip].append(bones)
    file.open("res://played.json", File.WRITE)
    file.store_string(to_json(played))
    file.close()
    quit()
"""


def in_blender(path):
    """The times to ask for in each clip, and where the bones then are, with Y up."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = FPS
    bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True, loglevel=40)
    armature = next(obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    names, asked, shown = armature.data.bones.keys(), {}, {}
    for track in armature.animation_data.nla_tracks:
        assign_action(armature.animation_data, action := track.strips[0].action)
        frames = np.multiply(SHARES, action.frame_range[1])
        heads = played_matrices(armature, names, frames)[..., [0, 2, 1], 3] * (1, 1, -1)
        asked[track.name] = (frames / FPS).tolist()
        shown[track.name] = [dict(zip(map(plain, names), pose, strict=True)) for pose in heads]
    return asked, shown


def plain(name):
    """Godot changes a bone's case, punctuation and zeros."""
    return re.sub("[^a-z1-9]", "", name.lower())


def worst_m(folder, shown):
    played = json.loads((folder / "played.json").read_text())
    (folder / "played.json").unlink()
    return max(
        np.linalg.norm(place - {plain(name): at for name, at in theirs.items()}[bone])
        for clip, poses in shown.items()
        for ours, theirs in zip(poses, played[clip], strict=True)
        for bone, place in ours.items()
    )


def import_in_godot(folder):
    """Only its editor imports, and without a screen that may never quit."""
    # By default it resamples at 15 frames a second and drops keys, which moves a running foot by 4 cm.
    settings = f"animation/fps={FPS}\nanimation/optimizer/enabled=false"
    (folder / "clip.glb.import").write_text(f'[remap]\nimporter="scene"\n[params]\n{settings}\n')
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["godot3-server", "--editor"], cwd=folder, **quiet) as editor:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and not any(
            p.stat().st_size for p in folder.glob(".import/clip*.md5")
        ):
            time.sleep(0.2)
        editor.kill()


def check(path, tools):
    asked, shown = in_blender(path)
    with tempfile.TemporaryDirectory(dir=tools) as name:
        folder = Path(name)
        shutil.copyfile(path, folder / "clip.glb")
        files = {"asked.json": json.dumps(asked), "play.mjs": THREE, "play.gd": GODOT, "project.godot": ""}
        for file, text in files.items():
            (folder / file).write_text(text)

        def run(*command):
            subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=120)

        run("node", "play.mjs")
        issues, three = json.loads((folder / "issues.json").read_text()), worst_m(folder, shown)
        import_in_godot(folder)
        run("godot3-server", "--script", "play.gd")
        godot = worst_m(folder, shown)
    codes = sorted({each["code"] for each in issues["messages"] if each["severity"] < 2})
    print(
        path.name,
        len(asked),
        issues["numErrors"],
        f"{1e3 * three:.2f}",
        f"{1e3 * godot:.2f}",
        *codes,
        sep=" | ",
        flush=True,
    )
    return not issues["numErrors"] and max(three, godot) < TOLERANCE_M


def samples(folder):
    walk, run = (SHARED / f"data/bvh/{name}.bvh" for name in ("accad_Male1_B3_Walk", "cmu_daz_09_01"))
    jobs = {"person": [walk], "bare": [walk, "--no-mesh"]}
    jobs |= {
        kind: [walk, run, "--character", SHARED / "data/characters" / file] for kind, file in REAL.items()
    }
    for name, arguments in jobs.items():
        path = folder / f"{name}.glb"
        assert main(["export", *map(str, arguments), "--loop", "--origin", "--fps=30", "-o", str(path)]) == 0
        yield path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        paths = list(map(Path, sys.argv[2:])) or list(samples(Path(scratch)))
        print("file | clips | validator's errors | three.js, mm | Godot, mm | validator's warnings")
        passed = [check(path, Path(sys.argv[1])) for path in paths]
    sys.exit(not all(passed))
