"""What scrubbing a 10-minute, 8-person take costs with the overlays on, against without.

It needs a window: `blender --enable-event-simulate --python scripts/scrubbing.py`. See
tests/support/window.py for how Blender finds the package.
"""

import sys
import time
from pathlib import Path

import bpy
import numpy as np

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("tests", "tests/support")]

import window

SWITCHES = ("rays", "trails", "point_cloud", "strips", "ghost", "error", "picture")
CASES = {
    "no overlay": (),
    "rays, trails, point cloud, strips and ghost": SWITCHES[:5],
    "and bodies colored by error": SWITCHES[:6],
    "and the view through one camera": SWITCHES,
}
ROUNDS, FRAMES = 3, 5


def build():
    from dataclasses import replace

    from lamp_mocap.addon.inspect.inspection import PARTS, set_truth
    from lamp_mocap.addon.scene import build_take
    from lamp_mocap.addon.studies import analyzed
    from lamp_mocap.core.analysis.positions import Positions
    from support.planted import observed_take, repeated
    from support.takes import moved

    truth = repeated(observed_take(people=8, seconds=10), 60)
    cloud = np.random.default_rng(0).uniform((-5, -5, 0), (5, 5, 3), (20_000, 3))
    take = build_take(replace(moved(truth, (0.02, 0.03, 0)), point_cloud=cloud))
    set_truth(take, Positions.of(truth), "Truth", 0)
    analyzed(take, *PARTS)


def frame_seconds(frame):
    """CPU time to go to a frame and redraw: of all threads, and of the main one alone.

    Without a GPU the other threads do its work, so the second is nearer to what a machine with one spends.
    """
    start = np.array([time.process_time(), time.thread_time()])
    bpy.context.scene.frame_set(frame)
    bpy.ops.wm.redraw_timer(type="DRAW_SWAP", iterations=1)
    return np.array([time.process_time(), time.thread_time()]) - start


def steps():
    yield from window.open_sidebar()
    with window.in_viewport():
        build()
    view = window.viewport().spaces.active.region_3d
    view.view_location, view.view_distance = (0, 0, 1), 9
    show, rng = bpy.context.scene.lamp_mocap_shown, np.random.default_rng(0)
    show.camera, seconds = "0", {case: [] for case in CASES}
    for _ in range(ROUNDS):
        for case, switches in CASES.items():
            for switch in SWITCHES:
                setattr(show, switch, switch in switches)
            frames = rng.integers(1, bpy.context.scene.frame_end, FRAMES)
            yield 0.5
            with window.in_viewport():
                seconds[case] += [frame_seconds(int(frame)) for frame in frames]
    for case, times in seconds.items():
        cost = np.median(times, 0)
        whole, main = cost / np.median(seconds["no overlay"], 0)
        print(f"{case}: {whole:.2f} times; main thread {main:.2f} times ({1e3 * cost[1]:.0f} ms)")


window.run(steps())
