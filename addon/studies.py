"""The analysis of takes, kept in memory. Drawing only ever reads it; a timer works out what is missing.

Nothing here is saved: after a file is opened, or a take is cleaned or repaired, it is worked out again.
"""

import uuid
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import bpy
from bpy.types import Collection, Context

from ..core.errors import InputError
from .inspect.inspect_settings import ranking, redraw, study
from .takes.lookup import PERSON, active_take, members, properties

if TYPE_CHECKING:
    from ..core.analysis.inspection import Inspection

app: Any = bpy.app  # Blender's type stubs lack its timers and handlers
KEPT_TAKES = 2  # enough to switch between a take and its second solution


@dataclass
class Analysis:
    state: Hashable  # what the take was like when this was worked out
    inspection: "Inspection | None" = None
    problem: str = ""  # why there is no inspection, or no comparison in it
    parts: dict[str, Any] = field(default_factory=dict)  # by the keys of inspection.PARTS
    drawn: dict[Any, Any] = field(default_factory=dict)  # what the overlays keep between redraws
    token: str = field(default_factory=lambda: uuid.uuid4().hex)


_analyses: dict[int, Analysis] = {}
_asked: list[str] = []  # the parts of the active take's analysis that drawing has missed


def _state(take: Collection) -> Hashable:
    """Changes when a take's people are keyed anew, but not when the user moves a key: `forget` it then."""
    actions = (getattr(obj.animation_data, "action", None) for obj in members(take, PERSON).values())
    uids = tuple(action and action.session_uid for action in actions)
    return properties(take).revision, properties(take).footage_folder, study(take).truth_revision, uids


def _current(take: Collection) -> Analysis | None:
    analysis = _analyses.get(take.session_uid)
    return analysis if analysis and analysis.state == _state(take) else None


def ready(take: Collection, *parts: str) -> Analysis | None:
    """For drawing: the active take's analysis if it has these parts, or has failed. If not, it soon will."""
    analysis = _current(take)
    if analysis and (analysis.inspection is None or all(part in analysis.parts for part in parts)):
        return analysis
    _ask(*parts)
    return None


def _ask(*parts: str) -> None:
    _asked.extend(part for part in parts if part not in _asked)
    if not app.timers.is_registered(_work):
        app.timers.register(_work, first_interval=0.05)


def analyzed(take: Collection, *parts: str) -> Analysis:
    """The take's analysis with these parts, worked out now if need be."""
    from .inspect.inspection import PARTS, inspect

    if (analysis := _current(take)) is None:
        analysis = Analysis(_state(take))
        try:
            analysis.inspection, analysis.problem = inspect(take)
        except InputError as error:
            analysis.problem = str(error)
    _analyses.pop(take.session_uid, None)
    _analyses[take.session_uid] = analysis
    for old in list(_analyses)[:-KEPT_TAKES]:
        del _analyses[old]
    for part in parts:
        if analysis.inspection and part not in analysis.parts:
            analysis.parts[part] = PARTS[part](analysis.inspection)
    return analysis


def inspection_of(take: Collection) -> "Inspection":
    """For operators and scripts: raises what the panels would show."""
    analysis = analyzed(take)
    if analysis.inspection is None:
        raise InputError(take.name, "cannot be analyzed", analysis.problem.removesuffix("."))
    return analysis.inspection


def forget(take: Collection) -> None:
    _analyses.pop(take.session_uid, None)


def list_findings(context: Context) -> None:
    """Give the list in the sidebar a row for each finding of the active take."""
    take, listed = active_take(context), ranking(context)
    analysis = analyzed(take, "findings") if take else Analysis(None)
    listed.rows.clear()
    for _ in analysis.parts.get("findings", ()):
        listed.rows.add()
    listed.name, listed.chosen = analysis.token, -1
    redraw()


def listed_findings(context: Context, take: Collection) -> Analysis | None:
    """As `ready`, for the panel of findings: the list's rows are those of the analysis that it returns."""
    analysis = ready(take, "findings")
    if analysis and ranking(context).name != analysis.token:
        _ask("findings")
        return None
    return analysis


def _work() -> float | None:
    """One part a call, so that Blender gets a turn between them."""
    take = active_take(bpy.context)
    if take is None or not _asked:
        _asked.clear()
        return None
    part = _asked.pop(0)
    if part == "findings":
        list_findings(bpy.context)
    else:
        analyzed(take, part)
        redraw()
    return 0.01


@app.handlers.persistent  # type: ignore[untyped-decorator]
def forget_all(*_: Any) -> None:
    _analyses.clear()
    _asked.clear()


def register() -> None:
    app.handlers.load_pre.append(forget_all)


def unregister() -> None:
    app.handlers.load_pre.remove(forget_all)
    if app.timers.is_registered(_work):
        app.timers.unregister(_work)
    forget_all()
