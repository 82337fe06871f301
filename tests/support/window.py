"""Driving Blender in a real window, for screenshots and for what only an event loop can do.

Write a script like this one, and run `blender --enable-event-simulate --python SCRIPT`. It drives the
installed extension if there is one, and otherwise this checkout, with the dependencies in the site-packages
folder that LAMP_MOCAP_LIBRARIES names. Screenshots need `scrot` and X11.

    import sys; sys.path.append("CHECKOUT/tests/support")
    import bpy, window

    def steps():                       # a generator: Blender runs for the seconds that it yields
        yield from window.open_sidebar()
        yield from window.press(bpy.ops.lamp_mocap.load_demo)
        yield from window.screenshot("demo.png")

    window.run(steps())

This file is loaded by Blender's own Python, so it imports neither pytest nor the package.
"""

import importlib
import os
import subprocess
import sys
import traceback
from pathlib import Path

import bpy

EXTENSION = "bl_ext.user_default.lamp_mocap"
PACKAGE = EXTENSION if EXTENSION in bpy.context.preferences.addons else "lamp_mocap"


def run(steps):
    """Run the generator, then quit: with status 1 if it raised."""
    bpy.context.preferences.view.show_splash = False
    if PACKAGE != EXTENSION:
        Path(bpy.app.tempdir, PACKAGE).symlink_to(Path(__file__).parents[2])
        sys.path += [bpy.app.tempdir, os.environ["LAMP_MOCAP_LIBRARIES"]]

    def tick():
        try:
            importlib.import_module(PACKAGE).register()
            return next(steps)
        except StopIteration:
            bpy.ops.wm.quit_blender()
        except BaseException:  # noqa: BLE001
            traceback.print_exc()
            os._exit(1)

    bpy.app.timers.register(tick, first_interval=1, persistent=True)


def module(name):
    """One of the extension's modules: module("addon.takes.lookup")."""
    return importlib.import_module(f"{PACKAGE}.{name}")


def main_window():
    return bpy.context.window_manager.windows[0]


def viewport():
    return next(area for area in main_window().screen.areas if area.type == "VIEW_3D")


def region(kind):
    return next(each for each in viewport().regions if each.type == kind)


def in_viewport():
    """A context manager, inside which operators act as if called from the viewport."""
    return bpy.context.temp_override(window=main_window(), area=viewport(), region=region("WINDOW"))


def open_sidebar(expand=(), collapse=()):
    """Show the tab in an empty scene. `expand` and `collapse` are class names of panels."""
    for obj in [obj for obj in bpy.data.objects if obj.name in ("Cube", "Camera", "Light")]:
        bpy.data.objects.remove(obj)
    _set_open(dict.fromkeys(expand, True) | dict.fromkeys(collapse, False))
    viewport().spaces.active.show_region_ui = True
    yield 1
    region("UI").active_panel_category = "LAMP Mocap"
    yield 0.5


def show_only(*panels):
    """Show the tab with only these panels open, named without their prefix: show_only("flags")."""
    wanted = {f"LAMP_MOCAP_PT_{name}" for name in panels}
    others = {name for name in dir(bpy.types) if name.startswith("LAMP_MOCAP_PT")} - wanted
    yield from open_sidebar(expand=wanted, collapse=others)


def _set_open(states):
    """A panel's first state is all that Python can set, so all are registered again."""
    panels = [getattr(bpy.types, name) for name in dir(bpy.types) if name.startswith("LAMP_MOCAP_PT")]
    panels.sort(key=lambda panel: hasattr(panel, "bl_parent_id"))
    for panel in reversed(panels):
        bpy.utils.unregister_class(panel)
    for panel in panels:
        if panel.__name__ in states:
            panel.bl_options = set() if states[panel.__name__] else {"DEFAULT_CLOSED"}
        bpy.utils.register_class(panel)


def start(operator, **properties):
    """As a button does, undo step included."""
    with in_viewport():
        return operator("INVOKE_DEFAULT", True, **properties)


def wait():
    """Until every background job is over."""
    while module("addon.jobs").running:
        yield 0.2
    yield 0.5


def press(operator, **properties):
    start(operator, **properties)
    yield from wait()


def key(name, **modifiers):
    """Press a key with the pointer over the viewport: key("Z", ctrl=True)."""
    view = region("WINDOW")
    place = {"x": view.x + view.width // 3, "y": view.y + view.height // 2}
    main_window().event_simulate("MOUSEMOVE", "NOTHING", **place)
    for value in ("PRESS", "RELEASE"):
        main_window().event_simulate(name, value, **place, **modifiers)
    yield 0.5


def click(x, y):
    """At a pixel of a screenshot."""
    for name, value in [("MOUSEMOVE", "NOTHING")] * 2 + [("LEFTMOUSE", "PRESS"), ("LEFTMOUSE", "RELEASE")]:
        main_window().event_simulate(name, value, x=x, y=main_window().height - y)
        yield 0.2


def heighten_timeline(pixels=70):
    """Drag its top edge up: at its usual height it has no room for markers."""
    edge = {"x": viewport().width // 2, "y": viewport().y - 2}
    for _ in range(2):
        main_window().event_simulate("MOUSEMOVE", "NOTHING", **edge)
        yield 0.3
    with bpy.context.temp_override(window=main_window()):
        bpy.ops.screen.area_move(**edge, delta=pixels)
    yield 0.3


def screenshot(path, sidebar_only=False):
    """The whole screen or the sidebar, as .png or .jpg. Blender's own are black on a virtual screen."""
    for area in main_window().screen.areas:
        area.tag_redraw()
    yield 1
    yield 0.5
    command = ["scrot", "--overwrite", "--quality", "80"]
    if bar := sidebar_only and region("UI"):
        top = main_window().height - bar.y - bar.height
        command += ["--autoselect", f"{bar.x},{top},{bar.width},{bar.height}"]
    subprocess.run([*command, str(path)], check=True)


def picture(path):
    """A .jpg of the viewport and the timeline, for the docs."""
    import cv2

    yield 2
    yield from screenshot(whole := Path(bpy.app.tempdir, "screen.png"))
    cv2.imwrite(str(path), cv2.imread(str(whole))[28:-28, : viewport().width], [cv2.IMWRITE_JPEG_QUALITY, 72])
