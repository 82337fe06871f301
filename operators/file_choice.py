"""Operators that are given files: by the file browser, by drag and drop, or by a script."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import CollectionProperty, StringProperty

from ..addon.settings import PATH_OPTIONS, user_path
from .base import Status

ONCE: Any = {"HIDDEN", "SKIP_SAVE"}


def file_properties() -> dict[str, Any]:
    return {
        "filepath": StringProperty(subtype="FILE_PATH", options=ONCE | PATH_OPTIONS),
        "directory": StringProperty(subtype="DIR_PATH", options=ONCE | PATH_OPTIONS),
        "files": CollectionProperty(type=bpy.types.OperatorFileListElement, options=ONCE),
    }


def browse_unless_dropped(operator: Any, context: Any) -> Status:
    """For `invoke`."""
    if operator.properties.is_property_set("filepath") or operator.properties.is_property_set("files"):
        return operator.execute(context)
    context.window_manager.fileselect_add(operator)
    return {"RUNNING_MODAL"}


def chosen_files(operator: Any) -> list[Path]:
    paths = [user_path(operator.directory) / file.name for file in operator.files if file.name]
    return paths or [user_path(operator.filepath)]


class DropHandler(bpy.types.FileHandler):
    @classmethod
    def poll_drop(cls, context: Any) -> bool:
        return bool(context.area and context.area.type in ("VIEW_3D", "OUTLINER"))
