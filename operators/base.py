"""What operators share: bad input becomes a report, and long work runs in a child process."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import bpy
from bpy.types import Collection, Context, Event
from bpy_extras.io_utils import ExportHelper

from ..addon import jobs
from ..addon.takes.lookup import active_take
from ..core.errors import InputError

# {"FINISHED"}, {"CANCELLED"} and the like.
Status: TypeAlias = set[Any]


class Operator(bpy.types.Operator):
    """Subclasses define `run`. An InputError that it raises is shown to the user."""

    bl_options = {"REGISTER", "UNDO"}

    def run(self, context: Context) -> None:
        raise NotImplementedError

    def execute(self, context: Context) -> Status:
        return self.attempt(lambda: self.run(context))

    def attempt(self, work: Callable[[], Status | None]) -> Status:
        try:
            return work() or {"FINISHED"}
        except InputError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}

    def warn(self, notes: Sequence[str]) -> None:
        for note in notes:
            self.report({"WARNING"}, note)

    @classmethod
    def requires(cls: Any, condition: object, reason: str) -> bool:
        """For `poll`: whether `condition` holds. If not, the disabled button's tooltip gives `reason`."""
        if not condition:
            cls.poll_message_set(reason)
        return bool(condition)


class TakeOperator(Operator):
    """Works on the active take."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return cls.requires(active_take(context), "Track a capture, load the demo or import a motion first")

    def take(self, context: Context) -> Collection:
        take = active_take(context)
        assert take
        return take


class JobOperator(Operator):
    """Runs a `lamp-mocap` command in a child process, and changes the scene only when that has succeeded.

    From a button it runs in the background; from a script it blocks. The user may undo meanwhile, so keep no
    reference to Blender's data between `arguments` and `finish`.
    """

    bl_options = {"UNDO"}
    needs_blender = False  # whether the command imports bpy

    def arguments(self, context: Context, folder: Path) -> Sequence[str | Path]:
        """The command and its arguments. `folder` is scratch space that lasts until `finish` returns."""
        raise NotImplementedError

    def finish(self, context: Context, folder: Path) -> None:
        """Bring what the command wrote into the scene."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return cls.requires(not jobs.running, "Wait for the running job, or press Esc to cancel it")

    def run(self, context: Context) -> None:
        self._start(context)
        try:
            self.job.wait()
            self.finish(context, self.job.folder)
        finally:
            self.job.close()

    def _start(self, context: Context) -> None:
        self.job = jobs.Job(self.bl_label)
        try:
            self.job.start(self.arguments(context, self.job.folder), self.needs_blender)
        except BaseException:
            self.job.close()
            raise

    def invoke(self, context: Context, event: Event) -> Status:
        return self.attempt(lambda: self.run_in_background(context))

    def run_in_background(self, context: Context) -> Status:
        assert context.window_manager
        self._start(context)
        self._timer = context.window_manager.event_timer_add(0.1, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> Status:
        status = {"CANCELLED"}
        try:
            if self.job not in jobs.running or (event.type, event.value) == ("ESC", "PRESS"):
                self.report({"INFO"}, f"{self.bl_label} was canceled")
            else:
                status = (
                    self.attempt(lambda: self._step(context)) if event.type == "TIMER" else {"PASS_THROUGH"}
                )
        finally:
            if "PASS_THROUGH" not in status:
                self.cancel(context)
        return status

    def _step(self, context: Context) -> Status:
        shown = self.job.label, self.job.share
        # Building in the middle of a drag or a stroke would pull the data from under it.
        if self.job.poll() and not _is_user_busy(context):
            self.finish(context, self.job.folder)
            return {"FINISHED"}
        if shown != (self.job.label, self.job.share):
            _show_progress(context, f"{self.bl_label}: {self.job.label}, {self.job.share:.0%}. Esc cancels")
        return {"PASS_THROUGH"}

    def cancel(self, context: Context) -> None:
        assert context.window_manager
        self.job.close()
        context.window_manager.event_timer_remove(self._timer)
        _show_progress(context, None)


class FileJobOperator(JobOperator, ExportHelper):
    """A job that writes `filepath`. From a button it asks for that in the file browser first."""

    def invoke(self: Any, context: Any, event: Event) -> Status:
        self._is_from_browser = True
        return ExportHelper.invoke(self, context, event)

    def execute(self, context: Context) -> Status:
        if getattr(self, "_is_from_browser", False):
            return self.attempt(lambda: self.run_in_background(context))
        return super().execute(context)

    def cancel(self, context: Context) -> None:
        if hasattr(self, "job"):  # Blender also calls this when the file browser is closed
            super().cancel(context)


def _is_user_busy(context: Context) -> bool:
    assert context.window
    prefixes = ("TRANSFORM_", "SCULPT_", "PAINT_", "MESH_")
    return any(operator.bl_idname.startswith(prefixes) for operator in context.window.modal_operators)


def _show_progress(context: Context, text: str | None) -> None:
    if context.workspace:
        context.workspace.status_text_set(text)
    for area in context.screen.areas if context.screen else ():
        for region in area.regions:
            if area.type == "VIEW_3D" and region.type == "UI":
                region.tag_redraw()
