"""The draw handlers of the viewport and the timeline. They cost next to nothing while all is switched off."""

from collections.abc import Callable
from typing import Any

import bpy

from ..studies import ready
from ..takes.lookup import active_take
from .inspect_settings import shown, study

_handles: list[tuple[Any, Any]] = []


def _draw(function: str, wanted: Callable[[Any, Any], tuple[str, ...]]) -> None:
    """Call a function of `drawing` if `wanted(shown, study)` names parts of the analysis that are ready."""
    context = bpy.context
    overlay = getattr(context.space_data, "overlay", None)
    if context.area and context.area.type == "VIEW_3D" and overlay and not overlay.show_overlays:
        return
    if (take := active_take(context)) is None or not (parts := wanted(shown(context.scene), study(take))):
        return
    if (analysis := ready(take, *parts)) and analysis.inspection:
        from . import drawing

        getattr(drawing, function)(context, take, analysis)


def _for_world(show: Any, kept: Any) -> tuple[str, ...]:
    has_ghost = kept.truth_revision and (show.ghost or show.error)
    return (
        ("take", "rays") if show.rays else ("take",) if show.trails or show.point_cloud or has_ghost else ()
    )


def _for_picture(show: Any, _: Any) -> tuple[str, ...]:
    return ("take",) if show.picture else ()


def _for_strips(show: Any, _: Any) -> tuple[str, ...]:
    return ("evidence",) if show.strips else ()


def register() -> None:
    for space, stage, *arguments in (
        (bpy.types.SpaceView3D, "POST_VIEW", "draw_world", _for_world),
        (bpy.types.SpaceView3D, "POST_PIXEL", "draw_picture", _for_picture),
        (bpy.types.SpaceDopeSheetEditor, "POST_PIXEL", "draw_strips", _for_strips),
    ):
        editor: Any = space
        _handles.append((editor, editor.draw_handler_add(_draw, tuple(arguments), "WINDOW", stage)))


def unregister() -> None:
    while _handles:
        editor, handle = _handles.pop()
        editor.draw_handler_remove(handle, "WINDOW")
