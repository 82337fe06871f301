"""Flags, Clean Up and track repair."""

import bpy

from lamp_mocap.addon.scene import build_take
from lamp_mocap.addon.takes.lookup import PERSON, members
from lamp_mocap.core.formats.result import write_result
from lamp_mocap.core.quality.cleanup import clean_take
from lamp_mocap.core.quality.flags import find_flags
from support.blender_flags import retargeted, select, terrain
from support.faults import roughened, take_of, walker

ops = bpy.ops.lamp_mocap


def run(bench):
    for seconds, size in ((12, "12 s, faults in every step"), (600, "10 min, faults in every step")):
        measure(bench, take_of(roughened(walker(seconds, seed=40))), size, repeats=3 if seconds < 60 else 1)
    take = take_of(roughened(walker(600, seed=40)))
    measure_character(bench, take, "rigify", "a Rigify rig")
    bench.shared("data/characters")
    measure_character(bench, take, "unreal", "a 66-bone character")


def measure_character(bench, take, kind, label):
    bench.new_scene()
    retargeted(take, kind)
    bench.time(f"Check {label}", "operator", "10 min, faults in every step", ops.check, 1)
    bench.time(f"Clean Up {label}", "operator", "10 min, faults in every step", ops.clean_up, 1)


def measure(bench, take, size, repeats):
    def build(on_terrain=False):
        scene = bench.new_scene()
        collection = build_take(take)
        if on_terrain:
            scene.lamp_mocap_flag_settings.ground = terrain()
        select(members(collection, PERSON)[0])
        scene.frame_set(100)

    write_result(take, path := bench.folder / "take.npz")
    bench.time("Check", "Python", size, lambda: find_flags(take), repeats)
    bench.time("Check", "operator", size, ops.check, repeats, build)
    bench.command("Check", size, "check", path)
    bench.time("Clean Up", "Python", size, lambda: clean_take(take), repeats)
    bench.time("Clean Up", "operator", size, ops.clean_up, repeats, build)
    bench.command("Clean Up", size, "clean", path, "-o", bench.folder / "clean.npz")
    bench.time("Clean Up on terrain", "operator", size, ops.clean_up, repeats, lambda: build(True))
    bench.time("Split a person", "operator", size, ops.split_person, repeats, build)
