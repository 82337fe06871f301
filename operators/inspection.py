"""Finding a take's worst moments, and measuring it against truth."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty
from bpy.types import Context, Event
from bpy_extras.io_utils import ExportHelper, ImportHelper

from ..addon import studies
from ..addon.inspect.inspect_settings import redraw, shown, study
from ..addon.settings import user_path
from ..addon.takes.lookup import CAMERA, active_take, members, takes_in
from ..core.errors import InputError
from .base import FileJobOperator, JobOperator, Status, TakeOperator

# A truth's name, a function that gives its `Positions` without Blender, its offset, and `within_m`.
TruthSource: TypeAlias = tuple[str, Callable[[], Any], float | Literal["auto"] | None, float]
_take_items: list[tuple[str, str, str]] = []  # Blender does not keep these strings itself


def _other_takes(_: Any, context: Any) -> list[tuple[str, str, str]]:
    _take_items[:] = [(t.name, t.name, "") for t in takes_in(context.scene) if t != active_take(context)]
    return _take_items


def _path(operator: Any) -> Path:
    return user_path(operator.filepath)


class CameraOperator(TakeOperator):
    @classmethod
    def poll(cls, context: Context) -> bool:
        take = active_take(context)
        return super().poll(context) and cls.requires(
            take and members(take, CAMERA), "The take has no cameras"
        )


class CameraJobOperator(JobOperator, CameraOperator):
    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and super(JobOperator, cls).poll(context)


class TruthOperator(TakeOperator):
    @classmethod
    def poll(cls, context: Context) -> bool:
        take = active_take(context)
        return super().poll(context) and cls.requires(study(take).truth_revision, "Load the truth first")


class LAMP_MOCAP_OT_diagnose(TakeOperator):
    """Rank the take's worst intervals as it is now animated, each with its likely cause"""

    bl_idname = "lamp_mocap.diagnose"
    bl_label = "Find Worst Moments"

    def run(self, context: Context) -> None:
        studies.inspection_of(self.take(context))
        study(self.take(context)).is_wanted = True
        studies.list_findings(context)

    def invoke(self, context: Context, event: Event) -> Status:
        study(self.take(context)).is_wanted = True
        studies.touch()
        studies.ask("findings")
        redraw()
        return {"FINISHED"}


class TruthLoader(TakeOperator):
    """From a button, the truth is read and fitted in a thread. From a script, this waits for that."""

    bl_options = {"UNDO"}

    def source(self, context: Context) -> TruthSource:
        raise NotImplementedError

    def start(self, context: Context) -> None:
        from ..addon.animation.editing import require_saved
        from ..addon.inspect.inspection import fitted_truth
        from ..addon.scene import read_take

        require_saved(collection := self.take(context), overrides=False)
        self._name, read, offset_s, self._within_m = self.source(context)
        take, within_m, self._take = read_take(collection), self._within_m, collection.session_uid
        self._truth = studies.in_thread(lambda: fitted_truth(take, read(), offset_s, within_m))

    def finish(self, context: Context) -> None:
        from ..addon.inspect.inspection import keep_truth

        for take in takes_in(context.scene):
            if take.session_uid == self._take:
                keep_truth(take, self._name, self._within_m, *self._truth.result())
        redraw()

    def run(self, context: Context) -> None:
        self.start(context)
        self.finish(context)
        studies.list_findings(context)

    def run_in_background(self, context: Any) -> Status:
        self.start(context)
        context.workspace.status_text_set(f"{self.bl_label}: reading {self._name}. Esc cancels")
        self._timer = context.window_manager.event_timer_add(0.1, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> Status:
        if event.type != "ESC" and not (event.type == "TIMER" and self._truth.done()):
            return {"PASS_THROUGH"}
        self.cancel(context)
        return {"CANCELLED"} if event.type == "ESC" else self.attempt(lambda: self.finish(context))

    def cancel(self, context: Any) -> None:
        if hasattr(self, "_timer"):  # Blender also calls this when the file browser is closed
            context.window_manager.event_timer_remove(self._timer)
            context.workspace.status_text_set(None)


class LAMP_MOCAP_OT_load_truth(TruthLoader, ImportHelper):
    """Measure the take against a truth file, or against another run or method"""

    bl_idname = "lamp_mocap.load_truth"
    bl_label = "Load Truth"
    __annotations__ = {
        "align_clocks": BoolProperty(
            name="Align Clocks", description="Shift the truth if it is plainly out of step"
        ),
        # Text, because Blender's numbers are too coarse for the offset of a Unix clock.
        "offset": StringProperty(name="Offset", description="Seconds to add to the truth's times instead"),
        "fps": FloatProperty(name="Frame Rate", description="Of a file that counts frames; 0 is 25", min=0),
        "within": FloatProperty(
            name="Within",
            description="A track further from a person, in meters, is somebody else",
            default=1,
            min=0,
        ),
    }

    def invoke(self: Any, context: Any, event: Event) -> Status:
        self._is_from_browser = True
        return ImportHelper.invoke(self, context, event)

    def execute(self, context: Context) -> Status:
        if getattr(self, "_is_from_browser", False):
            return self.attempt(lambda: self.run_in_background(context))
        return super().execute(context)

    def source(self: Any, context: Context) -> TruthSource:
        from ..core.formats.truth import read_positions

        try:
            stated = float(self.offset.replace(",", ".")) if self.offset else None
        except ValueError as error:
            raise InputError("Offset", f"{self.offset!r} is not a number", "Give it in seconds") from error
        read = partial(read_positions, _path(self), self.fps or None)
        return _path(self).name, read, "auto" if self.align_clocks and stated is None else stated, self.within


class LAMP_MOCAP_OT_compare_takes(TruthLoader):
    """Measure the take against another take in the scene, as that one is now animated"""

    bl_idname = "lamp_mocap.compare_takes"
    bl_label = "Compare with Take"
    __annotations__ = {"other": EnumProperty(name="Take", items=_other_takes)}

    @classmethod
    def poll(cls, context: Any) -> bool:
        return cls.requires(len(takes_in(context.scene)) > 1, "The scene has no second take")

    def invoke(self, context: Context, event: Event) -> Status:
        return self.attempt(lambda: self.run_in_background(context))

    def source(self: Any, context: Any) -> TruthSource:
        from ..addon.scene import read_take
        from ..core.analysis.matching import WITHIN_M
        from ..core.analysis.positions import Positions

        other = next(take for take in takes_in(context.scene) if take.name == self.other)
        return other.name, partial(Positions.of, read_take(other)), None, WITHIN_M


class LAMP_MOCAP_OT_remove_truth(TruthOperator):
    """Stop measuring the take against this truth"""

    bl_idname = "lamp_mocap.remove_truth"
    bl_label = "Remove Truth"

    def run(self, context: Context) -> None:
        from ..addon.animation.editing import require_saved

        require_saved(self.take(context), overrides=False)
        kept = study(self.take(context))
        kept.truth, kept.truth_revision, kept.truth_name = b"", "", ""
        redraw()


class MetricsWriter(TruthOperator, ExportHelper):
    bl_options = {"REGISTER"}
    output = ""  # the argument of `write_outputs` that takes the path

    def run(self, context: Context) -> None:
        from ..core.analysis.runs import Run, write_outputs

        take = self.take(context)
        inspection = studies.inspection_of(take)
        if inspection.evaluation is None:
            raise InputError(
                take.name, "cannot be measured", studies.analyzed(take).problem.removesuffix(".")
            )
        runs = [Run(take.name, inspection.evaluation, inspection.take)]
        write_outputs(runs, footage=getattr(self, "footage", False), **{self.output: _path(self)})
        self.report({"INFO"}, f"Wrote {_path(self)}")


class LAMP_MOCAP_OT_write_report(MetricsWriter):
    """Write one HTML page with the metrics, plots over time and pictures of the worst frames"""

    bl_idname = "lamp_mocap.write_report"
    bl_label = "Write Report"
    filename_ext, output = ".html", "report_path"
    __annotations__ = {
        "footage": BoolProperty(name="Footage", description="Show the cameras' footage in the pictures")
    }


class LAMP_MOCAP_OT_write_table(MetricsWriter):
    """Write every metric's value in each frame as a CSV table"""

    bl_idname = "lamp_mocap.write_table"
    bl_label = "Write Table"
    filename_ext, output = ".csv", "csv_path"


class LAMP_MOCAP_OT_look_through(CameraOperator):
    """Make the chosen camera the scene's, and put the viewport in it. Only a render shows a fisheye's bend"""

    bl_idname = "lamp_mocap.look_through"
    bl_label = "Look Through Camera"

    def run(self, context: Any) -> None:
        from ..addon.takes.cameras import look_through

        cameras = {str(index): obj for index, obj in members(self.take(context), CAMERA).items()}
        look_through(context.scene, cameras.get(shown(context.scene).camera, next(iter(cameras.values()))))
        if view := getattr(context.space_data, "region_3d", None):
            view.view_perspective = "CAMERA"


class LAMP_MOCAP_OT_render_overlay(FileJobOperator, CameraJobOperator):
    """Write all cameras side by side, with their keypoints and the bodies, over the scene's frame range"""

    bl_idname = "lamp_mocap.render_overlay"
    bl_label = "Render Overlay Video"
    bl_options = set()
    filename_ext = ".mp4"

    def arguments(self, context: Any, folder: Path) -> Sequence[str | Path]:
        from ..addon.inspect.inspection import overlay_arguments

        return [
            "overlay",
            *overlay_arguments(context.scene, self.take(context), folder),
            f"--output={_path(self)}",
        ]

    def finish(self, context: Context, folder: Path) -> None:
        self.report({"INFO"}, f"Wrote {_path(self)}")


CLASSES = (
    LAMP_MOCAP_OT_diagnose,
    LAMP_MOCAP_OT_load_truth,
    LAMP_MOCAP_OT_compare_takes,
    LAMP_MOCAP_OT_remove_truth,
    LAMP_MOCAP_OT_write_report,
    LAMP_MOCAP_OT_write_table,
    LAMP_MOCAP_OT_look_through,
    LAMP_MOCAP_OT_render_overlay,
)
