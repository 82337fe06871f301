"""Saving our path fields relative to the .blend file, so that it moves with its footage and names no folder
of this machine. Blender does that for its own paths only."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import bpy

from .takes.lookup import is_borrowed

_handlers: Any = bpy.app.handlers
_before: list[tuple[Any, str, str]] = []  # each field that the running save has changed, and its old text
_destinations: list[Path] = []


@contextmanager
def saving_for(path: Path) -> Iterator[None]:
    """For a file that is written somewhere else, and then moved to `path`."""
    _destinations.append(path)
    try:
        yield
    finally:
        _destinations.pop()


def _fields() -> Iterator[tuple[Any, str]]:
    for owner in (*bpy.data.scenes, *bpy.data.collections):
        names = (name for name in ("lamp_mocap", "lamp_mocap_synth") if hasattr(owner, name))
        for group in (getattr(owner, name) for name in names if not is_borrowed(owner)):
            paths = (each for each in group.bl_rna.properties if each.subtype in ("FILE_PATH", "DIR_PATH"))
            yield from ((group, each.identifier) for each in paths)


def _relative(path: str, folder: Path) -> str:
    """`path` itself if it is on another drive, or if a link would make `..` lead somewhere else."""
    with suppress(ValueError):
        for way in (os.path.relpath(path, folder), os.path.relpath(os.path.realpath(path), folder.resolve())):
            if (
                (folder / way).resolve()
                == Path(os.path.normpath(folder / way)).resolve()
                == Path(path).resolve()
            ):
                return f"//{way}"
    return path


@_handlers.persistent  # type: ignore[untyped-decorator]
def _before_saving(target: str, *_: Any) -> None:
    assert bpy.context.preferences
    is_wanted = _destinations or bpy.context.preferences.filepaths.use_relative_paths
    for group, name in _fields() if target else ():  # the startup file has no path
        text = getattr(group, name)
        if bool(bpy.data.filepath) if text.startswith("//") else is_wanted and Path(text).is_absolute():
            _before.append((group, name, text))
            folder = (_destinations[-1] if _destinations else Path(target)).absolute().parent
            setattr(group, name, _relative(str(Path(bpy.path.abspath(text)).resolve()), folder))


@_handlers.persistent  # type: ignore[untyped-decorator]
def _after_saving(target: str, *_: Any) -> None:
    """The open file keeps its own paths if only a copy was saved, or if saving failed."""
    while _before:
        group, name, text = _before.pop()
        if target != bpy.data.filepath:
            setattr(group, name, text)


_HANDLERS = (("save_pre", _before_saving), ("save_post", _after_saving), ("save_post_fail", _after_saving))


def register() -> None:
    for event, handler in _HANDLERS:
        getattr(_handlers, event).append(handler)


def unregister() -> None:
    for event, handler in _HANDLERS:
        getattr(_handlers, event).remove(handler)
