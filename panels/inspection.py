"""The Inspect panel: see it, find it, measure it."""

from typing import Any

import bpy
from bpy.types import Collection, Context, UILayout

from ..addon.inspect.inspect_settings import ranking, shown, study
from ..addon.studies import Analysis, listed_findings, ready
from ..addon.takes.lookup import Properties, active_take, placement_of
from ..core.tracking.settings import STAGES
from .base import TakePanel, paragraph

ROOMY_TIMELINE_PX = 130


class InspectPanel(TakePanel):
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        take = active_take(context)
        assert take
        self.draw_take(context, self.form(), take, study(take))

    def draw_take(self, context: Context, layout: UILayout, take: Collection, kept: Properties) -> None:
        raise NotImplementedError


def _is_usable(layout: UILayout, context: Context, analysis: Analysis | None) -> bool:
    """Whether the analysis is there to show. If not, says why."""
    if analysis is None:
        layout.label(text="Working...", icon="TIME")
    elif analysis.problem:
        paragraph(layout, context, analysis.problem)
    return analysis is not None and analysis.inspection is not None


def _cells(layout: UILayout, name: str, *values: str, share: float) -> None:
    """A row of a table: a name in `share` of the width, and values flush right in equal parts of the rest."""
    split = layout.split(factor=share, align=True)
    split.label(text=name, translate=False)
    rest = split.split(align=True)
    for value in values:
        cell = rest.row()
        cell.alignment = "RIGHT"
        cell.label(text=value, translate=False)


class LAMP_MOCAP_UL_findings(bpy.types.UIList):
    def draw_item(  # type: ignore[override]
        self, context: Any, layout: Any, data: Any, item: Any, icon: Any, owner: Any, name: Any, index: int
    ) -> None:
        take = active_take(context)
        if take and (analysis := listed_findings(context, take)):
            finding = analysis.parts["findings"][index]
            _cells(layout, finding.title, finding.symptom, share=0.62)


class LAMP_MOCAP_PT_inspect(InspectPanel):
    bl_label = "Inspect"
    bl_order = 40

    def draw_take(self, context: Context, layout: UILayout, take: Collection, kept: Properties) -> None:
        layout.operator("lamp_mocap.diagnose", icon="FILE_REFRESH" if kept.is_wanted else "VIEWZOOM")
        if not kept.is_wanted or not _is_usable(layout, context, analysis := listed_findings(context, take)):
            return
        assert analysis
        findings, listed = analysis.parts["findings"], ranking(context)
        if not findings:
            layout.label(text="Nothing stands out")
            return
        layout.template_list("LAMP_MOCAP_UL_findings", "", listed, "rows", listed, "chosen", rows=5)
        if 0 <= listed.chosen < len(findings):
            finding, frame = findings[listed.chosen], placement_of(take).frame
            who = "Frames" if finding.person is None else f"Person {finding.person}, frames"
            where = f"{who} {frame(finding.start):.0f} to {frame(finding.end):.0f}"
            paragraph(layout.box(), context, f"{where}. {finding.evidence}")


class LAMP_MOCAP_PT_inspect_overlays(InspectPanel):
    bl_label = "Overlays"
    bl_order = 41
    bl_parent_id = "LAMP_MOCAP_PT_inspect"
    bl_options = set()

    def draw_take(self, context: Context, layout: UILayout, take: Collection, kept: Properties) -> None:
        show = shown(context.scene)
        layout.use_property_split = False
        column = layout.column(align=True)
        for switch, detail in (("rays", "ray_color"), ("trails", "trail_seconds"), ("picture", "camera")):
            row = column.split(factor=0.5)
            row.prop(show, switch)
            row = row.row()
            row.active = getattr(show, switch) or detail == "camera"
            row.prop(show, detail, text=None if detail == "trail_seconds" else "")
        row = column.split(factor=0.5)
        row.operator("lamp_mocap.look_through", text="Look Through", icon="VIEW_CAMERA")
        row = row.row()
        row.active = show.picture
        row.prop(show, "picture_size")
        for switch in ("strips", "point_cloud", "only_active"):
            column.prop(show, switch)
        timelines = [area for area in getattr(context.screen, "areas", ()) if area.type == "DOPESHEET_EDITOR"]
        if show.strips and max((area.height for area in timelines), default=0) < ROOMY_TIMELINE_PX:
            layout.label(text="Make the timeline taller to see all", icon="INFO")
        if show.picture and (analysis := ready(take, "take")) and analysis.inspection:
            for problem in analysis.inspection.overlay.problems.values():
                paragraph(layout, context, problem)
        layout.operator("lamp_mocap.render_overlay", icon="RENDER_ANIMATION")


class LAMP_MOCAP_PT_inspect_truth(InspectPanel):
    bl_label = "Truth and Metrics"
    bl_order = 42
    bl_parent_id = "LAMP_MOCAP_PT_inspect"

    def draw_take(self, context: Context, layout: UILayout, take: Collection, kept: Properties) -> None:
        layout.use_property_split = False
        row = layout.row(align=True)
        row.operator("lamp_mocap.load_truth", icon="FILEBROWSER")
        row.operator_menu_enum("lamp_mocap.compare_takes", "other", text="Other Take")
        if not kept.truth_revision:
            return
        row = layout.row()
        row.label(text=kept.truth_name, icon="GHOST_ENABLED", translate=False)
        row.operator("lamp_mocap.remove_truth", text="", icon="X", emboss=False)
        row = layout.split(factor=0.4)
        row.prop(shown(context.scene), "ghost")
        row.prop(shown(context.scene), "error")
        if kept.truth_note:
            paragraph(layout, context, kept.truth_note)
        if _is_usable(layout, context, analysis := ready(take, "metrics")) and analysis:
            table = layout.column(align=True)
            table.scale_y = 0.8
            for label, value in analysis.parts["metrics"]:
                _cells(table, label, value, share=0.56)
        row = layout.row(align=True)
        row.operator("lamp_mocap.write_report")
        row.operator("lamp_mocap.write_table")


class LAMP_MOCAP_PT_inspect_residuals(InspectPanel):
    bl_label = "Residuals"
    bl_order = 43
    bl_parent_id = "LAMP_MOCAP_PT_inspect"

    def draw_take(self, context: Context, layout: UILayout, take: Collection, kept: Properties) -> None:
        if not _is_usable(layout, context, analysis := ready(take, "residuals")) or analysis is None:
            return
        for title, rows in zip(("Camera", "Keypoint"), analysis.parts["residuals"], strict=True):
            table = layout.column(align=True)
            table.scale_y = 0.8
            _cells(table, title, "px", "mm", "Rej.", share=0.45)
            table.separator(type="LINE")
            for row in rows:
                figures = f"{row.median_px:.1f}", f"{row.median_mm:.0f}", f"{row.rejected_percent:.0f}%"
                name = row.name if title == "Camera" else row.name.replace("_", " ").capitalize()
                _cells(table, name, *("-" if "nan" in text else text for text in figures), share=0.45)


class LAMP_MOCAP_MT_exclude(bpy.types.Menu):
    bl_label = "Exclude"

    def draw(self: Any, context: Any) -> None:
        take = active_take(context)
        analysis = ready(take, "take") if take else None
        if analysis is None or analysis.inspection is None:
            return
        row = self.layout.row()
        for what, title in (
            ("CAMERA", "Camera"),
            ("FRAME", "Active Person, Frame"),
            ("RANGE", "Active Person, Range"),
        ):
            column = row.column()
            column.label(text=title)
            column.separator()
            for view in analysis.inspection.take.views:
                button = column.operator("lamp_mocap.exclude", text=view.camera.name, translate=False)
                button.camera, button.what = view.camera.name, what


class LAMP_MOCAP_PT_inspect_again(InspectPanel):
    bl_label = "Solve Again"
    bl_order = 44
    bl_parent_id = "LAMP_MOCAP_PT_inspect"

    def draw_take(self, context: Context, layout: UILayout, take: Collection, kept: Properties) -> None:
        if not _is_usable(layout, context, ready(take, "take")):
            return
        layout.use_property_split = False
        layout.prop(kept, "has_range")
        row = layout.row(align=True)
        row.active = kept.has_range
        row.prop(kept, "first_frame")
        row.prop(kept, "last_frame")
        column = layout.column(align=True)
        column.menu("LAMP_MOCAP_MT_exclude", icon="HIDE_ON")
        for index, each in enumerate(kept.exclusions):
            part = f", person {each.person}, {each.first_frame} to {each.last_frame}" * (each.person >= 0)
            row = column.box().row()
            row.label(text=each.camera + part, translate=False)
            setattr(row.operator("lamp_mocap.include", text="", icon="X", emboss=False), "index", index)
        grid = layout.grid_flow(columns=2, align=True)
        for stage in STAGES:
            grid.prop(kept, f"stage_{stage}")
        layout.operator("lamp_mocap.solve_again", icon="PLAY")


CLASSES = (
    LAMP_MOCAP_UL_findings,
    LAMP_MOCAP_MT_exclude,
    LAMP_MOCAP_PT_inspect,
    LAMP_MOCAP_PT_inspect_overlays,
    LAMP_MOCAP_PT_inspect_truth,
    LAMP_MOCAP_PT_inspect_residuals,
    LAMP_MOCAP_PT_inspect_again,
)
