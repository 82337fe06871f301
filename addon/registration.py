"""Registering with Blender.

A module in addon/, operators/ or panels/ takes part by listing `CLASSES`, or by defining `register()` and
`unregister()`, which run after its classes are added and before they are removed. Other modules are not even
imported, so only these must be quick to import.
"""

import atexit
import importlib
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType

import bpy

PACKAGE = __name__.removesuffix(".addon.registration")
ROOT = Path(__file__).parents[1]
_TAKES_PART = re.compile(rb"^(CLASSES\b|def register\()", re.MULTILINE)
_undo: list[ExitStack] = []


def register() -> None:
    """Does nothing if already registered, and leaves nothing behind if it fails."""
    if _undo:
        return
    with ExitStack() as undo:
        for module in _modules():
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


def _modules() -> Iterator[ModuleType]:
    for folder in ("addon", "operators", "panels"):
        for path in sorted((ROOT / folder).glob("*.py")):
            if path.name != "registration.py" and _TAKES_PART.search(path.read_bytes()):
                yield importlib.import_module(f"{PACKAGE}.{folder}.{path.stem}")
