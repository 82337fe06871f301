"""Registering with Blender.

The modules listed here are imported when the extension is enabled, so they must import quickly. Each gives
`CLASSES`, or `register()` and `unregister()`, which run after its classes are added and before they go.
"""

import atexit
import importlib
from contextlib import ExitStack
from pathlib import Path

import bpy

PACKAGE = __name__.removesuffix(".addon.registration")
ROOT = Path(__file__).parents[1]
MODULES = {
    "addon": ("jobs", "labels", "paths", "preferences", "settings", "studies"),
    "addon.takes": ("lookup",),
    "addon.characters": ("clip_list", "mappings"),
    "addon.cleanup": ("flag_list", "tint"),
    "addon.inspect": ("findings", "inspect_settings", "overlays"),
    "addon.synth": ("synth_settings",),
    "operators": (
        *(
            "cleanup",
            "clips",
            "export",
            "flags",
            "import_motion",
            "inspection",
            "repair",
            "resolving",
            "retarget",
        ),
        *("synth", "take", "track"),
    ),
    "panels": ("cleanup", "flags", "inspection", "retarget", "clips", "synth", "take", "track"),
}
_undo: list[ExitStack] = []


def register() -> None:
    """Does nothing if already registered, and leaves nothing behind if it fails."""
    if _undo:
        return
    with ExitStack() as undo:
        for name in (f"{PACKAGE}.{folder}.{stem}" for folder in MODULES for stem in MODULES[folder]):
            module = importlib.import_module(name)
            for cls in getattr(module, "CLASSES", ()):
                bpy.utils.register_class(cls)
                undo.callback(bpy.utils.unregister_class, cls)
            if hasattr(module, "register"):
                module.register()
                undo.callback(module.unregister)
        if not bpy.app.binary_path:  # the bpy 4.5 module hangs if Python ends with classes still registered
            atexit.register(unregister)
            undo.callback(atexit.unregister, unregister)
        _undo.append(undo.pop_all())


def unregister() -> None:
    while _undo:
        _undo.pop().close()
