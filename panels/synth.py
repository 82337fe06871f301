"""The panels for synthetic data: the rig, the scene and the images."""

from bpy.types import Context, UILayout

from ..addon import jobs
from ..addon.synth.synth_settings import BLENDERS, FILE, SCENE_CAMERAS, lens_settings, synth_settings
from ..addon.takes.lookup import Properties, active_take
from ..core.geometry.lens import MODELS
from .base import Panel, paragraph


class LAMP_MOCAP_PT_synth(Panel):
    bl_label = "Synthetic Data"
    bl_order = 90
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, settings = self.form(), synth_settings(context.scene)
        layout.prop(settings, "rig")
        if settings.rig == FILE:
            layout.prop(settings, "rig_file")
        if settings.rig == SCENE_CAMERAS:
            layout.prop(settings, "cameras")
        layout.prop(settings, "mount")
        layout.prop(settings, "output", placeholder="Choose a folder")
        main = layout.row()
        main.scale_y = 1.5
        if jobs.running:
            job = jobs.running[0]
            main.progress(factor=job.share, text=f"{job.label} (Esc cancels)")
            paragraph(layout, context, next((line for line in job.printed if " of disk" in line), ""))
        else:
            main.operator("lamp_mocap.synthesize", icon="RENDER_ANIMATION")
        row = layout.row(align=True)
        row.operator("lamp_mocap.resume_synthesis")
        row.operator("lamp_mocap.open_contact_sheet")


class _Part(Panel):
    bl_parent_id = "LAMP_MOCAP_PT_synth"
    bl_options = {"DEFAULT_CLOSED"}


class LAMP_MOCAP_PT_synth_design(_Part):
    bl_label = "Rig Design"
    bl_order = 0

    def draw(self, context: Context) -> None:
        layout, camera = self.form(), context.active_object
        tools = layout.column(align=True)
        row = tools.row(align=True)
        row.operator("lamp_mocap.add_rig")
        row.operator("lamp_mocap.save_rig", text="Save Rig...")
        row = tools.row(align=True)
        row.operator("lamp_mocap.show_coverage")
        row.operator("lamp_mocap.hide_coverage", text="", icon="X")
        if camera and camera.type == "CAMERA" and synth_settings(context.scene).rig == SCENE_CAMERAS:
            layout.label(text=f"Lens of {camera.name}", icon="CAMERA_DATA")
            _draw_lens(layout, lens_settings(camera))


def _draw_lens(layout: UILayout, lens: Properties) -> None:
    layout.prop(lens, "model")
    if lens.model != BLENDERS:
        for name in ("size", "focal", "shift"):
            layout.prop(lens, name)
        column = layout.column(align=True)
        for index, name in enumerate(MODELS[lens.model]):
            column.prop(lens, "distortion", index=index, text=name)


class LAMP_MOCAP_PT_synth_scene(_Part):
    bl_label = "Scene"
    bl_order = 1

    def draw(self, context: Context) -> None:
        layout, settings = self.form(), synth_settings(context.scene)
        layout.prop(settings, "place")
        if settings.place == "ROOM":
            layout.prop(settings, "occluders")
        uses_floor = settings.place == "SCENE" or settings.rig == SCENE_CAMERAS
        if uses_floor and not active_take(context):  # a take has a floor of its own
            layout.prop(settings, "floor")
        layout.prop(settings, "people")
        layout.prop(settings, "motion", placeholder="Procedural")
        layout.prop(settings, "character", placeholder="Random bodies")
        for name in ("seconds", "fps", "seed"):
            layout.prop(settings, name)


class LAMP_MOCAP_PT_synth_images(_Part):
    bl_label = "Images"
    bl_order = 2

    def draw(self, context: Context) -> None:
        layout, settings = self.form(), synth_settings(context.scene)
        layout.prop(settings, "quality", text="Quality")
        if settings.quality == "cycles":
            layout.prop(settings, "samples")
        column = layout.column()
        column.active = settings.quality != "none"
        for name in ("scale", "grey", "depth", "masks"):
            column.prop(settings, name)


CLASSES = (
    LAMP_MOCAP_PT_synth,
    LAMP_MOCAP_PT_synth_design,
    LAMP_MOCAP_PT_synth_scene,
    LAMP_MOCAP_PT_synth_images,
)
