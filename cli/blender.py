"""For the commands that need Blender."""

import importlib.util

from ..core.errors import InputError


def require_blender(what: str) -> None:
    """Call before importing from addon/. `what` is the file or command that needs it."""
    if importlib.util.find_spec("bpy") is None:
        remedy = 'It needs Python 3.13 or 3.11. In the checkout: uv tool install --python 3.13 ".[all]"'
        raise InputError(what, "needs Blender's `bpy` module, which is not installed", remedy)
