"""Running a `lamp-mocap` command in a child process, so that Blender stays usable and Esc can end it."""

import os
import sys
from pathlib import Path
from typing import Any

import bpy

from ..core.processes import BLENDER_VARIABLE, Command
from .registration import ROOT

# The jobs that have not been closed. The sidebar shows their progress.
running: list["Job"] = []
_handlers: Any = bpy.app.handlers


class Job(Command):
    def __init__(self, title: str) -> None:
        super().__init__(title)
        running.append(self)

    def environment(self) -> dict[str, str]:
        """The child sees this package and the extension's wheels, but not Blender's own scripts."""
        scripts = bpy.utils.system_resource("SCRIPTS")  # type: ignore[attr-defined]
        paths = [path for path in sys.path if path and not Path(path).is_relative_to(scripts)]
        if ROOT.name == "lamp_mocap":  # otherwise it is an editable install, which the child finds by itself
            paths.insert(0, str(ROOT.parent))
        return {**os.environ, "PYTHONPATH": os.pathsep.join(paths), BLENDER_VARIABLE: bpy.app.binary_path}

    def close(self) -> None:
        super().close()
        if self in running:
            running.remove(self)


@_handlers.persistent  # type: ignore[untyped-decorator]
def close_all(*_: Any) -> None:
    for job in running.copy():
        job.close()


def register() -> None:
    _handlers.load_pre.append(close_all)


def unregister() -> None:
    _handlers.load_pre.remove(close_all)
    close_all()
