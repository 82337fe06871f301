"""Building, reading and playing takes in Blender, beside Blender's own BVH importer."""

import subprocess
import sys

import bpy

from lamp_mocap.addon.scene import build_take, read_take
from lamp_mocap.addon.takes.files import write_blend
from lamp_mocap.addon.takes.lookup import PERSON, members
from lamp_mocap.core.formats.result import write_result
from support.takes import walking_take

ENABLE = """import time, bpy
wall, cpu = time.perf_counter(), time.process_time()
import lamp_mocap
lamp_mocap.register()
print(time.perf_counter() - wall, time.process_time() - cpu)"""
SHORT, LONG = "12 s, 3 people, 4 cameras", "18,000 frames, 1 person"


def run(bench):
    runs = [subprocess.check_output([sys.executable, "-c", ENABLE]).split()[:2] for _ in range(3)]
    bench.add("Enable the extension", "Python", "", *min(tuple(map(float, run)) for run in runs))
    bench.command("--help", "", "--help", repeats=3)

    long, short = walking_take(1, 600), walking_take(3, 12, rig="aria-gen2")
    bench.new_scene()
    bvh = export_bvh(build_take(long), bench.folder / "long.bvh")

    def timed(feature, through, size, work, repeats=3):
        return bench.time(feature, through, size, work, repeats, setup=bench.new_scene)

    peer = timed("Blender's BVH importer", "operator", LONG, lambda: bpy.ops.import_anim.bvh(filepath=bvh), 2)
    for size, take in ((LONG, long), (SHORT, short)):
        write_result(take, path := bench.folder / "take.npz")
        for feature, through, work in (
            ("Build a take, with meshes", "Python", lambda take=take: build_take(take)),
            (
                "Import a result and flag it",
                "operator",
                lambda path=path: bpy.ops.lamp_mocap.import_motion(filepath=str(path)),
            ),
        ):
            seconds = timed(feature, through, size, work)
            if take is long:
                bench.note(f"{peer / seconds:.1f}x the BVH importer")
        bench.time("Read a take back", "Python", size, lambda: read_take(bpy.context.scene.lamp_mocap.take))
        timed(
            "Write a .blend", "Python", size, lambda take=take: write_blend(take, bench.folder / "a.blend"), 1
        )

    scene = bench.new_scene()
    build_take(walking_take(8, 10))
    seconds = bench.time(
        "Play back", "Python", "10 s, 8 people", lambda: [*map(scene.frame_set, range(1, 301))]
    )
    bench.note(f"{300 / seconds:.0f} frames a second, without drawing")
    timed("Load Demo", "operator", SHORT, bpy.ops.lamp_mocap.load_demo, 1)
    bench.command("Demo, with its picture", SHORT, "demo", "-o", bench.folder / "demo", "--overwrite")


def export_bvh(collection, path):
    """The same motion as Blender itself writes it, with travel on the pelvis alone."""
    armature = bpy.context.view_layer.objects.active = members(collection, PERSON)[0]
    bpy.data.objects.remove(armature.children[0])
    bpy.ops.object.mode_set(mode="EDIT")
    armature.data.edit_bones.remove(armature.data.edit_bones["root"])
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.export_anim.bvh(filepath=str(path), frame_start=1, frame_end=18000, root_transform_only=True)
    return str(path)
