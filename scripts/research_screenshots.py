"""Follow docs/guide-researchers.md in a real window, take its pictures, and print what it describes.

    blender --enable-event-simulate --python scripts/research_screenshots.py -- SHELF_CAPTURE SHELF_TRUTH.npz

It expects a 1600 by 1000 screen. See tests/support/window.py for how Blender finds the package.
"""

import sys
from pathlib import Path

import bpy
import numpy as np

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests/support"))

import window  # noqa: E402

CAPTURE, TRUTH = sys.argv[sys.argv.index("--") + 1 :]
RANGE, WORST = (91, 141), 113  # the frames around the failure, and its worst
operators = bpy.ops.lamp_mocap


def picture(name):
    yield from window.picture(ROOT / f"docs/images/research-{name}.jpg")


def inspection():
    take = window.module("addon.takes.lookup").active_take(bpy.context)
    return window.module("addon.studies").inspection_of(take)


def choose(index):
    bpy.context.window_manager.lamp_mocap_ranking.chosen = index


def describe(title):
    print(title, {track.person: track.time[[0, -1]].round(2).tolist() for track in inspection().take.tracks})
    time = np.array([(WORST - 1) / 25])
    a, b = (track.at(time).pelvis[0] for track in inspection().take.tracks[2:] if track.covers(time)[0])
    print(f"  The two are {np.linalg.norm(a - b):.2f} m apart in frame {WORST}.")
    for finding in inspection().findings[:6]:
        print(f"  {finding.title}: {finding.where}, {finding.symptom}. {finding.evidence}")


def steps():
    yield from window.show_only("inspect", "inspect_again")
    yield from window.heighten_timeline(150)
    scene = bpy.context.scene
    scene.render.fps, scene.lamp_mocap.capture = 25, CAPTURE
    yield from window.press(operators.track)
    yield from window.press(operators.diagnose)
    describe("Tracked")
    show, original = scene.lamp_mocap_shown, scene.lamp_mocap.take
    show.rays = show.trails = show.strips = True
    choose([finding.start < WORST / 25 < finding.end for finding in inspection().findings].index(True))
    scene.frame_set(WORST)
    yield from picture("find")
    show.picture = show.only_active = True
    yield from picture("cameras")

    show.picture = show.only_active = show.rays = show.error = False
    kept = original.lamp_mocap_study
    kept.first_frame, kept.last_frame = RANGE
    yield from window.press(operators.exclude, camera="cam3", what="RANGE")
    yield from window.press(operators.solve_again)
    describe("Solved again")
    layers = bpy.context.view_layer.layer_collection.children
    layers[original.name].hide_viewport = True
    yield from picture("again")

    layers[original.name].hide_viewport, layers[-1].hide_viewport = False, True
    scene.lamp_mocap.take, show.error, show.trails = original, True, False
    with window.in_viewport():
        operators.load_truth(filepath=TRUTH)
    describe("Against the truth")
    choose(0)
    yield from picture("truth")


window.run(steps())
