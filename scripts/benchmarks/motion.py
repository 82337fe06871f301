"""Reading other tools' motion, retargeting and export."""

from functools import partial

import bpy

from lamp_mocap.addon.export import export_armatures
from lamp_mocap.addon.retarget import retarget
from lamp_mocap.addon.scene import build_take
from lamp_mocap.addon.takes.lookup import PERSON, members
from lamp_mocap.core.formats.motions import read_motion
from lamp_mocap.core.formats.result import write_result
from support.characters import REAL, character
from support.takes import walking_take


def run(bench):
    _retargeting(bench)
    _exports(bench)
    _reading(bench)


def _retargeting(bench):
    takes = {"10 s": walking_take(seconds=10), "10 min": walking_take(seconds=600)}
    bench.shared("data/characters")
    for kind, size in (("mixamo-fbx", "10 s"), ("mixamo-fbx", "10 min"), ("rigify", "10 min")):
        bench.new_scene()
        armature, take = character(kind), build_take(takes[size])
        feature = f"Retarget to {kind.partition('-')[0].title()}"
        bench.time(feature, "Python", size, lambda t=take, a=armature: retarget(t, 0, a), repeats=1)
        bench.time(feature, "operator", size, bpy.ops.lamp_mocap.retarget, repeats=1)
        bench.note("with flags")


def _exports(bench):
    clip, result = walking_take(seconds=20), bench.folder / "clip.npz"
    write_result(clip, result)
    for suffix in (".fbx", ".glb", ".bvh", ".usd"):
        bench.new_scene()
        people, path = list(members(build_take(clip), PERSON).values()), result.with_suffix(suffix)
        bench.time(
            f"Export {suffix}", "Python", "20 s", lambda a=people, p=path: export_armatures(a, p), repeats=1
        )
    bench.new_scene()
    build_take(clip)
    glb = result.with_suffix(".glb")
    bench.time(
        "Export .glb", "operator", "20 s", lambda: bpy.ops.lamp_mocap.export(filepath=str(glb)), repeats=1
    )
    hero = bench.shared(f"data/characters/{REAL['unreal']}")
    bench.command("Export .glb on a character", "20 s", "export", result, "-o", glb, "--character", hero)
    bench.command("Export SMPL parameters", "20 s", "export", result, "-o", bench.folder / "amass.npz")


def _reading(bench):
    bench.time(
        "Read GVHMR",
        "Python",
        "10 s",
        lambda: read_motion(bench.shared("data/motion/gvhmr_tennis/hmr4d_results.pt")),
    )
    head, _, rows = bench.shared("data/bvh/cmu_motionbuilder_01_01.bvh").read_text().partition("Frame Time:")
    step, _, *rows = rows.strip().splitlines()
    for count in (600, 6000):
        path, size = bench.folder / f"{count}.bvh", f"{count:,} frames"
        table = "\n".join((rows + rows[::-1]) * 4).split("\n")[:count]
        path.write_text(
            f"{head.partition('Frames:')[0]}Frames: {count}\nFrame Time: {step}\n" + "\n".join(table)
        )
        bench.time("Read BVH", "Python", size, lambda p=path: read_motion(p))
        bench.command("Convert BVH", size, "convert", path, "-o", path.with_suffix(".npz"))
        importers = {
            "Blender's BVH importer": bpy.ops.import_anim.bvh,
            "Import BVH": bpy.ops.lamp_mocap.import_motion,
        }
        theirs, ours = (
            bench.time(feature, "operator", size, partial(importer, filepath=str(path)), 2, bench.new_scene)
            for feature, importer in importers.items()
        )
        bench.note(f"with body and flags, {theirs / ours:.1f}x Blender's importer")
