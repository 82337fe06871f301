"""The first panels: choosing videos or a capture, and tracking."""

import bpy
from bpy.types import Context, UILayout

from ..addon import jobs
from ..addon.preferences import preference
from ..addon.takes.lookup import Properties, active_take, properties
from ..core.tracking.settings import STAGES
from .base import Panel, paragraph
from .take import draw_take


class LAMP_MOCAP_PT_video(Panel):
    bl_label = "Video"
    bl_order = 0

    def draw(self, context: Context) -> None:
        layout, settings = self.layout, properties(context.scene)
        assert layout
        if settings.source == "SCENE":
            layout.prop(settings, "source", expand=True)
            return layout.label(text="Cameras that show a movie clip", icon="TRACKER")
        row = layout.row(align=True)
        row.scale_y = 1.3
        row.operator("lamp_mocap.track_video", text="Video...", icon="FILE_MOVIE")
        row = layout.row(align=True)
        row.prop(settings, "capture", text="", placeholder="Or a capture's folder")
        if count := len(settings.more_videos):
            more = row.row()
            more.alignment = "RIGHT"
            more.label(text=f"+{count}")
        row = layout.row(align=True)
        row.prop(settings, "has_height")
        value = row.row(align=True)
        value.active = settings.has_height
        value.prop(settings, "height", text="")


class LAMP_MOCAP_PT_track(Panel):
    bl_label = "Track"
    bl_order = 1

    def draw(self, context: Context) -> None:
        layout = self.layout
        assert layout
        main = layout.row()
        main.scale_y = 1.3
        if jobs.running:
            job = jobs.running[0]
            main.progress(factor=job.share, text=f"{job.label} (Esc cancels)")
        else:
            main.operator("lamp_mocap.track", icon="ARMATURE_DATA")
        row = layout.row(align=True)
        row.operator("lamp_mocap.load_demo")
        row.operator("lamp_mocap.import_motion", text="Import...")
        if take := active_take(context):
            draw_take(layout, context, take)


class _Options(Panel):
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
    bl_order = 30

    def draw(self, context: Context) -> None:
        layout, settings = self.form(), properties(context.scene)
        layout.prop(settings, "source")
        if settings.source == "FOLDER":
            layout.prop(settings, "calibration", placeholder="Automatic")
            layout.prop(settings, "trajectory", placeholder="Automatic")
            _optional(layout, settings, "frame_rate")
            layout.prop(settings, "settle")
        layout.prop(settings, "sync")
        layout.prop(settings, "detector")
        if settings.detector == "rtmpose" and not (bpy.app.online_access or preference("rtmpose_folder")):
            paragraph(layout, context, "To download RTMPose, allow online access in Preferences > System.")
        if settings.source == "FOLDER":
            layout.prop(settings, "redetect")


class LAMP_MOCAP_PT_tracker(_Options):
    bl_label = "Tracker"
    bl_order = 31

    def draw(self, context: Context) -> None:
        layout, settings = self.form(), properties(context.scene)
        _optional(layout, settings, "floor_height")
        _optional(layout, settings, "lookahead")
        _optional(layout, settings, "rate")
        layout.prop(settings, "weights", placeholder="Built-in")
        stages = layout.column(heading="Stages", align=True)
        for stage in STAGES:
            stages.prop(settings, f"stage_{stage}")


CLASSES = (LAMP_MOCAP_PT_video, LAMP_MOCAP_PT_track, LAMP_MOCAP_PT_reading, LAMP_MOCAP_PT_tracker)
