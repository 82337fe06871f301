"""Follow docs/guide-researchers.md in a real window, take its pictures, and print the figures that it quotes.

    blender --enable-event-simulate --python scripts/research_screenshots.py -- SHELF_CAPTURE SHELF_TRUTH.npz

It expects a 1600 by 1000 screen. See tests/support/window.py for how Blender finds the package.
"""

import sys
from pathlib import Path

import bpy

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests/support"))

import window  # noqa: E402

CAPTURE, TRUTH = sys.argv[sys.argv.index("--") + 1 :]
MOMENT_S = 6.8  # when the detector confuses two people in cam4
STEP_TO = 175
INSPECT = "LAMP_MOCAP_PT_inspect"
operators = bpy.ops.lamp_mocap


def drag(x, y, rise):
    moves = [("MOUSEMOVE", "NOTHING", 0)] * 2 + [("LEFTMOUSE", "PRESS", 0)]
    moves += [
        ("MOUSEMOVE", "NOTHING", rise // 2),
        ("MOUSEMOVE", "NOTHING", rise),
        ("LEFTMOUSE", "RELEASE", rise),
    ]
    for name, value, up in moves:
        window.main_window().event_simulate(name, value, x=x, y=y + up)
        yield 0.3


def picture(name):
    """Of the viewport and the timeline."""
    import cv2

    yield 2
    yield from window.screenshot(whole := Path(bpy.app.tempdir, "screen.png"))
    part = cv2.imread(str(whole))[28:-28, : window.viewport().width]
    cv2.imwrite(str(ROOT / f"docs/images/research-{name}.jpg"), part, [cv2.IMWRITE_JPEG_QUALITY, 72])


def inspection():
    take = window.module("addon.takes").active_take(bpy.context)
    return window.module("addon.studies").inspection_of(take)


def steps():
    others = [name for name in dir(bpy.types) if name.startswith("LAMP_MOCAP_PT")]
    wanted = [INSPECT, f"{INSPECT}_truth"]
    yield from window.open_sidebar(expand=wanted, collapse=set(others) - set(wanted))
    timeline = next(area for area in window.main_window().screen.areas if area.type == "DOPESHEET_EDITOR")
    yield from drag(timeline.x + 300, timeline.y + timeline.height + 1, 150)
    scene = bpy.context.scene
    scene.render.fps, scene.lamp_mocap.capture = 25, CAPTURE
    yield from window.press(operators.track)
    with window.in_viewport():
        operators.load_truth(filepath=TRUTH)
    for finding in inspection().findings[:5]:
        print(finding.title, finding.where, finding.symptom, finding.evidence)

    show = scene.lamp_mocap_shown
    show.rays = show.strips = show.only_active = True
    findings = inspection().findings
    index, _ = min(enumerate(findings), key=lambda pair: abs(pair[1].time - MOMENT_S))
    bpy.context.window_manager.lamp_mocap_ranking.chosen = index
    yield from picture("find")
    show.picture, show.picture_size = True, 0.6
    scene.frame_set(STEP_TO)
    yield from picture("cameras")

    kept = scene.lamp_mocap.take.lamp_mocap_study
    kept.first_frame, kept.last_frame, show.picture = 145, 185, False
    operators.exclude(camera="cam4", what="RANGE")
    yield from window.press(operators.solve_again)
    print(inspection().evaluation.metrics["w_mpjpe_mm"], scene.lamp_mocap.take.lamp_mocap_study.truth_note)
    bpy.context.view_layer.layer_collection.children[-2].hide_viewport = True
    yield from picture("again")


window.run(steps())
