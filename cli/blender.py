"""For the commands that need Blender."""

import importlib.util

from ..core.errors import InputError


def require_blender(what: str) -> None:
    """Call before importing from addon/. `what` is the file or command that needs it."""
    if importlib.util.find_spec("bpy") is None:
        remedy = 'Install the `all` extra with Python 3.11 or 3.13: pip install ".[all]" in the checkout'
        raise InputError(what, "needs Blender's `bpy` module, which is not installed", remedy)
