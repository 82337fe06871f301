"""Check what needs a real window: Esc, undo, and opening a file during a job. It also takes the screenshots.

    blender --enable-event-simulate --python scripts/check_window.py [-- docs/images]

See tests/support/window.py for what it needs.
"""

import os
import sys
from pathlib import Path

import bpy

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
import window

PICTURES = Path(sys.argv[-1] if "--" in sys.argv else bpy.app.tempdir)


def takes():
    return [take.name for take in window.module("addon.takes.lookup").takes_in(bpy.context.scene)]


def interrupted(interruption):
    """Start tracking a capture that never arrives, and see that `interruption` leaves nothing of the job."""
    capture = Path(bpy.app.tempdir, f"endless-{interruption.__name__}")
    capture.mkdir()
    os.mkfifo(capture / "capture.toml")
    before = takes()
    assert window.start(bpy.ops.lamp_mocap.track, capture=str(capture)) == {"RUNNING_MODAL"}
    (job,) = window.module("addon.jobs").running
    process = job._process
    yield 1
    yield from interruption(process)
    yield 1
    assert process.poll() is not None and not job.folder.exists(), interruption.__name__
    assert not window.main_window().modal_operators and not window.module("addon.jobs").running
    assert takes() == before


def escape(process):
    yield from window.key("ESC")


def kill(process):
    process.kill()
    yield 1
    yield from window.key("ESC")  # closes the message


def open_file(process):
    bpy.ops.wm.read_homefile()
    yield 1


def steps():
    yield from window.open_sidebar()
    for interruption in (escape, kill, open_file):
        yield from interrupted(interruption)

    yield from window.open_sidebar(expand=["LAMP_MOCAP_PT_reading", "LAMP_MOCAP_PT_tracker"])
    yield from window.screenshot(PICTURES / "sidebar-options.jpg", sidebar_only=True)
    yield from open_file(None)
    yield from window.open_sidebar(collapse=["LAMP_MOCAP_PT_reading", "LAMP_MOCAP_PT_tracker"])
    yield from window.heighten_timeline()
    for message in ("Empty", "Something to undo"):
        with window.in_viewport():
            bpy.ops.ed.undo_push(message=message)
    window.start(bpy.ops.lamp_mocap.load_demo)
    yield from window.key("Z", ctrl=True)
    yield from window.wait()
    assert takes() == ["Demo"], "an undo during the job lost its result"
    yield from window.key("Z", ctrl=True)
    assert not takes() and not bpy.data.objects and not bpy.context.scene.timeline_markers
    yield from window.key("Z", ctrl=True, shift=True)
    assert takes() == ["Demo"]
    bpy.context.scene.frame_set(175)
    yield from window.screenshot(PICTURES / "sidebar-take.jpg")
    print("Every check in the window passed.")


window.run(steps())
