"""The analysis of takes, kept in memory. Drawing only ever reads it.

A timer reads the take when the analysis is missing, or when its people or its floor may have been changed.
A thread then works out the parts that were asked for, so that Blender stays usable. Nothing here is saved.
"""

import time
import uuid
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from threading import Thread
from typing import TYPE_CHECKING, Any

import bpy
from bpy.types import Collection, Context

from ..core.errors import InputError
from .inspect.inspect_settings import ranking, redraw, study
from .takes.lookup import FLOOR, PERSON, active_take, members, properties

if TYPE_CHECKING:
    from ..core.analysis.inspection import Inspection
    from .inspect.inspection import Reading

app: Any = bpy.app  # Blender's type stubs lack its timers and handlers
KEPT_TAKES = 2  # enough to switch between a take and its second solution
# The take is read again once the user has left it alone for this long.
PAUSE_S = 0.4


@dataclass
class Analysis:
    state: Hashable  # what the take's stored data were when this was read
    reading: "Reading | None" = None
    inspection: "Inspection | None" = None
    problem: str = ""  # why there is no inspection, or no comparison in it
    parts: dict[str, Any] = field(default_factory=dict)  # by the keys of inspection.PARTS
    drawn: dict[Any, Any] = field(default_factory=dict)  # what the overlays keep between redraws
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    touched: float | None = None  # when the scene last changed in a way that may have changed the take

    def has(self, parts: tuple[str, ...] | list[str]) -> bool:
        """Whether there is nothing left to work out for these."""
        return self.reading is None or bool(self.inspection and self.parts.keys() >= set(parts))


_analyses: dict[int, Analysis] = {}
_asked: list[str] = []  # the parts of the active take's analysis that drawing has missed
_running: list[Future[None]] = []


def in_thread(work: Callable[[], Any]) -> Future[Any]:
    """`work` must not touch Blender's data. Quitting does not wait for it."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001 - it is raised again where the result is asked for
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def _state(take: Collection) -> Hashable:
    people = tuple(obj.session_uid for obj in members(take, PERSON).values())
    return properties(take).revision, properties(take).footage_folder, study(take).truth_revision, people


def _current(take: Collection) -> Analysis | None:
    analysis = _analyses.get(take.session_uid)
    return analysis if analysis and analysis.state == _state(take) else None


def ready(take: Collection, *parts: str) -> Analysis | None:
    """For drawing: the active take's analysis if it has these parts, or has failed. If not, it soon will."""
    analysis = _current(take)
    is_there = analysis and analysis.has(parts)
    if not is_there or (analysis and analysis.touched is not None):
        ask(*parts)
    return analysis if is_there else None


def ask(*parts: str) -> None:
    _asked.extend(part for part in parts or ("take",) if part not in _asked)
    if not app.timers.is_registered(_work):
        app.timers.register(_work, first_interval=0.05)


def _read(take: Collection) -> Analysis:
    """The take's analysis, which is begun anew if the take is no longer what it was worked out from."""
    from .inspect.inspection import Reading

    analysis = _current(take)
    if analysis is None or analysis.touched is not None:
        try:
            reading = Reading.of(take)
            if not (analysis and analysis.reading and reading.moves_as(analysis.reading)):
                analysis = Analysis(_state(take), reading)
        except InputError as error:
            analysis = Analysis(_state(take), problem=str(error))
        assert bpy.context.view_layer
        bpy.context.view_layer.update()  # or what reading has tagged would count as the user's next change
        analysis.touched = None
    _analyses.pop(take.session_uid, None)
    _analyses[take.session_uid] = analysis
    for old in list(_analyses)[:-KEPT_TAKES]:
        del _analyses[old]
    return analysis


def _complete(analysis: Analysis, parts: tuple[str, ...]) -> None:
    from .inspect.inspection import PARTS

    if analysis.reading and analysis.inspection is None:
        analysis.inspection, analysis.problem = analysis.reading.inspect()
    for part in parts:
        if analysis.inspection and part not in analysis.parts:
            analysis.parts[part] = PARTS[part](analysis.inspection)


def analyzed(take: Collection, *parts: str) -> Analysis:
    """The take's analysis with these parts, worked out now if need be."""
    assert bpy.context.view_layer
    bpy.context.view_layer.update()  # a script's changes come to light only now
    analysis = _read(take)
    if not analysis.has(parts):
        wait(_running)
        _complete(analysis, parts)
    return analysis


def inspection_of(take: Collection) -> "Inspection":
    """For operators and scripts: of the take as it is this instant. Raises what the panels would show."""
    touch()
    analysis = analyzed(take)
    if analysis.inspection is None:
        raise InputError(take.name, "cannot be analyzed", analysis.problem.removesuffix("."))
    return analysis.inspection


def list_findings(context: Context) -> None:
    """Give the list in the sidebar a row for each finding of the active take."""
    take, listed = active_take(context), ranking(context)
    analysis = analyzed(take, "findings") if take else Analysis(None)
    if listed.name != analysis.token:
        listed.rows.clear()
        for _ in analysis.parts.get("findings", ()):
            listed.rows.add()
        listed.name, listed.chosen = analysis.token, -1
    redraw()


def listed_findings(context: Context, take: Collection) -> Analysis | None:
    """As `ready`, for the panel of findings: the list's rows are those of the analysis that it returns."""
    analysis = ready(take, "findings")
    if analysis and ranking(context).name != analysis.token:
        ask("findings")
        return None
    return analysis


def _work() -> float | None:
    if _running:
        if not _running[0].done():
            return 0.05
        _running.pop().result()
        redraw()
    take = active_take(bpy.context)
    if take is None or not _asked:
        _asked.clear()
        return None
    old = _current(take)
    if old and old.touched is not None and time.monotonic() - old.touched < PAUSE_S:
        return 0.1
    analysis, part = _read(take), _asked[0]
    if not analysis.has([part]):
        _running.append(in_thread(lambda: _complete(analysis, (part,))))
    elif _asked.pop(0) == "findings":
        list_findings(bpy.context)
    elif analysis is not old:
        redraw()
    return 0.01


@app.handlers.persistent  # type: ignore[untyped-decorator]
def touch(*_: Any) -> None:
    """Have the takes read again before their analysis is next used."""
    for analysis in _analyses.values():
        analysis.touched = time.monotonic()


@app.handlers.persistent  # type: ignore[untyped-decorator]
def _watch(_: Any, depsgraph: Any) -> None:
    """Keys, layers, constraints and their targets all reach a take through its armatures or its floor."""
    for block in (update.id.original for update in depsgraph.updates) if _analyses else ():
        if block.id_type == "ACTION" or (
            block.id_type == "OBJECT" and properties(block).role in (PERSON, FLOOR)
        ):
            touch()
            break


@app.handlers.persistent  # type: ignore[untyped-decorator]
def forget_all(*_: Any) -> None:
    _analyses.clear()
    _asked.clear()
    _running.clear()


_HANDLERS = (
    ("load_pre", forget_all),
    ("depsgraph_update_post", _watch),
    ("undo_post", touch),
    ("redo_post", touch),
)


def register() -> None:
    for event, handler in _HANDLERS:
        getattr(app.handlers, event).append(handler)


def unregister() -> None:
    for event, handler in _HANDLERS:
        getattr(app.handlers, event).remove(handler)
    if app.timers.is_registered(_work):
        app.timers.unregister(_work)
    forget_all()
