"""The clip tools."""

import bpy

from lamp_mocap.addon.clips import make_loop, start_at_origin
from lamp_mocap.addon.reduction import reduce_keys
from lamp_mocap.addon.scene import build_take
from lamp_mocap.addon.takes.lookup import PERSON, members
from lamp_mocap.core.formats.result import write_result
from support.blender_flags import select
from support.faults import take_of, walker

ops = bpy.ops.lamp_mocap
TOOLS = {
    "Start at Origin": (lambda armature: start_at_origin([armature]), ops.start_at_origin, "--origin"),
    "Loop": (make_loop, ops.loop, "--loop"),
    "Reduce Keys": (reduce_keys, ops.reduce_keys, "--reduce=0.002"),
}


def run(bench):
    for seconds, size in ((12, "12 s"), (600, "10 min")):
        measure(bench, take_of(walker(seconds, seed=40)), size)


def measure(bench, take, size):
    def build():
        bench.new_scene()
        select(members(build_take(take), PERSON)[0])

    write_result(take, path := bench.folder / "take.npz")
    for name, (function, operator, option) in TOOLS.items():
        bench.time(name, "Python", size, lambda function=function: function(bpy.context.object), 1, build)
        bench.time(name, "operator", size, operator, 1, build)
        bench.command(name, size, "export", path, "-o", bench.folder / "clip.blend", option)
