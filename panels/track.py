"""The first panel: choosing a capture and tracking it."""

import bpy
from bpy.types import Context, UILayout

from ..addon import jobs
from ..addon.preferences import preference
from ..addon.takes.lookup import Properties, properties
from ..core.tracking.settings import STAGES
from .base import Panel, paragraph


class LAMP_MOCAP_PT_track(Panel):
    bl_label = "Capture"
    bl_order = 0

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, properties(context.scene)
        assert layout
        layout.prop(settings, "source", expand=True)
        if settings.source == "FOLDER":
            layout.prop(settings, "capture", text="", placeholder="Capture folder")
        else:
            layout.label(text="Cameras that show a movie clip", icon="TRACKER")
        main = layout.row()
        main.scale_y = 1.5
        if jobs.running:
            job = jobs.running[0]
            main.progress(factor=job.share, text=f"{job.label} (Esc cancels)")
        else:
            main.operator("lamp_mocap.track", icon="ARMATURE_DATA")
        row = layout.row(align=True)
        row.operator("lamp_mocap.load_demo")
        row.operator("lamp_mocap.import_motion", text="Import...")


class _Options(Panel):
    bl_parent_id = "LAMP_MOCAP_PT_track"
    bl_options = {"DEFAULT_CLOSED"}


def _optional(layout: UILayout, settings: Properties, name: str) -> None:
    """A value that applies only when its checkbox is on."""
    row = layout.row(align=True, heading=settings.bl_rna.properties[name].name)
    row.prop(settings, f"has_{name}", text="")
    value = row.row(align=True)
    value.active = getattr(settings, f"has_{name}")
    value.prop(settings, name, text="")


class LAMP_MOCAP_PT_reading(_Options):
    bl_label = "Cameras and Detection"

    def draw(self, context: Context) -> None:
        layout, settings = self.form(), properties(context.scene)
        if settings.source == "FOLDER":
            layout.prop(settings, "calibration", placeholder="From the folder")
            layout.prop(settings, "trajectory", placeholder="From the folder")
            _optional(layout, settings, "frame_rate")
        layout.prop(settings, "sync")
        _optional(layout, settings, "height")
        layout.prop(settings, "settle")
        layout.prop(settings, "detector")
        if settings.detector == "rtmpose" and not (bpy.app.online_access or preference("rtmpose_folder")):
            paragraph(layout, context, "To download RTMPose, allow online access in Preferences > System.")
        if settings.source == "FOLDER":
            layout.prop(settings, "redetect")


class LAMP_MOCAP_PT_tracker(_Options):
    bl_label = "Tracker"

    def draw(self, context: Context) -> None:
        layout, settings = self.form(), properties(context.scene)
        _optional(layout, settings, "floor_height")
        _optional(layout, settings, "lookahead")
        layout.prop(settings, "weights", placeholder="Built-in")
        stages = layout.column(heading="Stages", align=True)
        for stage in STAGES:
            stages.prop(settings, f"stage_{stage}")


CLASSES = (LAMP_MOCAP_PT_track, LAMP_MOCAP_PT_reading, LAMP_MOCAP_PT_tracker)
