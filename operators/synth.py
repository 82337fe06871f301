"""Designing a rig, and rendering synthetic data through it."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Event, Scene

from ..addon.settings import user_path
from ..addon.synth.synth_settings import SCENE_CAMERAS, synth_settings
from ..addon.takes.lookup import properties
from ..core.errors import InputError
from .base import JobOperator, Operator, Status


def _scene(context: Context) -> Scene:
    assert context.scene
    return context.scene


class LAMP_MOCAP_OT_add_rig(Operator):
    """Add this rig's cameras to the scene, to move, copy and change them"""

    bl_idname = "lamp_mocap.add_rig"
    bl_label = "Add Cameras"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return cls.requires(
            synth_settings(context.scene).rig != SCENE_CAMERAS, "Choose a preset or a calibration first"
        )

    def run(self, context: Context) -> None:
        from ..addon.synth.rig_design import add_rig

        add_rig(_scene(context))


class LAMP_MOCAP_OT_show_coverage(Operator):
    """Color the floor by how many cameras see a person there: 1 violet, 2 teal, 3 green, more yellow"""

    bl_idname = "lamp_mocap.show_coverage"
    bl_label = "Show Coverage"

    def run(self, context: Context) -> None:
        from ..addon.synth.rig_design import show_coverage

        areas = [f"{name}: {area:.0f} m²" for name, area in show_coverage(_scene(context)).items() if area]
        self.report({"INFO"}, ", ".join(areas) or "No camera would see a person on the floor")


class LAMP_MOCAP_OT_hide_coverage(Operator):
    """Remove the coverage map"""

    bl_idname = "lamp_mocap.hide_coverage"
    bl_label = "Hide Coverage"

    def run(self, context: Context) -> None:
        from ..addon.synth.rig_design import hide_coverage

        hide_coverage(_scene(context))


class LAMP_MOCAP_OT_save_rig(Operator):
    """Save the rig as a calibration, for the --rig option of synth and train, and for rigs"""

    bl_idname = "lamp_mocap.save_rig"
    bl_label = "Save Rig"
    bl_options = set()
    directory: StringProperty(name="Folder", subtype="DIR_PATH")  # type: ignore[valid-type]

    def invoke(self, context: Context, event: Event) -> Status:
        assert context.window_manager
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Context) -> None:
        from ..addon.synth.rig_design import save_rig

        save_rig(_scene(context), folder := user_path(self.directory))
        self.report({"INFO"}, f"Saved the rig in {folder}")


class _DatasetJob(JobOperator):
    needs_blender = False  # the command starts the Blenders that it needs

    def output(self, context: Context) -> Path:
        if not (chosen := synth_settings(context.scene).output):
            raise InputError("Output", "is empty", "Choose an empty folder for the data set")
        return user_path(chosen)

    def finish(self, context: Context, folder: Path) -> None:
        tracking = properties(context.scene)
        tracking.capture = tracking.capture or synth_settings(context.scene).output
        self.report({"INFO"}, self.job.printed[-1])


class LAMP_MOCAP_OT_synthesize(_DatasetJob):
    """Write a labelled data set through the rig, in the background"""

    bl_idname = "lamp_mocap.synthesize"
    bl_label = "Render Data Set"

    def arguments(self, context: Context, folder: Path) -> list[str]:
        from ..addon.synth.rig_design import save_rig

        settings, output = synth_settings(context.scene), self.output(context)
        options: dict[str, Any] = {
            "output": output,
            "rig": folder / "rig",
            "mount": save_rig(_scene(context), folder / "rig"),
        }
        numbers = ("people", "seconds", "fps", "seed", "occluders", "samples", "scale")
        options |= {name: round(getattr(settings, name), 4) for name in numbers}
        options |= {
            name: user_path(path) for name in ("motion", "character") if (path := getattr(settings, name))
        }
        if settings.place == "SCENE":
            options["scene"] = folder / "scene.blend"
            bpy.ops.wm.save_as_mainfile(filepath=str(options["scene"]), copy=True)
        switches = {
            "--grey": settings.grey,
            "--no-depth": not settings.depth,
            "--no-masks": not settings.masks,
        }
        images = "--no-images" if settings.quality == "none" else f"--quality={settings.quality}"
        return ["synth", images, *(f"--{k}={v}" for k, v in options.items()), *filter(switches.get, switches)]


class LAMP_MOCAP_OT_resume_synthesis(_DatasetJob):
    """Render the frames that the output folder still lacks, with the settings that it was begun with"""

    bl_idname = "lamp_mocap.resume_synthesis"
    bl_label = "Resume"

    def arguments(self, context: Context, folder: Path) -> list[str]:
        return ["synth", f"--output={self.output(context)}", "--resume"]


class LAMP_MOCAP_OT_open_contact_sheet(Operator):
    """Look at a few frames of the data set, with their labels"""

    bl_idname = "lamp_mocap.open_contact_sheet"
    bl_label = "Contact Sheet"
    bl_options = set()

    def run(self, context: Context) -> None:
        path = user_path(synth_settings(context.scene).output) / "contact-sheet.jpg"
        if not path.is_file():
            raise InputError(path, "does not exist", "Render a data set with images first")
        image = bpy.data.images.load(str(path), check_existing=True)
        image.reload()
        bpy.ops.wm.window_new()
        area: Any = context.window_manager.windows[-1].screen.areas[0]
        area.type = "IMAGE_EDITOR"
        area.spaces.active.image = image


CLASSES = (
    LAMP_MOCAP_OT_add_rig,
    LAMP_MOCAP_OT_show_coverage,
    LAMP_MOCAP_OT_hide_coverage,
    LAMP_MOCAP_OT_save_rig,
    LAMP_MOCAP_OT_synthesize,
    LAMP_MOCAP_OT_resume_synthesis,
    LAMP_MOCAP_OT_open_contact_sheet,
)
