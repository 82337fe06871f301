"""Exporting the active take's people, or the active character."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty
from bpy.types import Context, Event, Object

from ..addon.characters.clip_list import clip_armature, clip_settings
from ..addon.cleanup.flag_list import active_subject
from ..addon.preferences import preference
from ..addon.settings import user_path
from ..addon.takes.lookup import PERSON, members
from ..addon.takes.placement import frame_rate
from ..core.errors import InputError
from ..core.files import note_unnamed_outputs
from ..core.formats.export_kinds import EXPORT_SUFFIXES, MAX_FPS
from .base import FileJobOperator, Status

# Each choice's kind of file, label and tooltip.
FORMATS = {
    "UNITY": ("FBX", "FBX for Unity", "Meters, Y up. It also suits most other programs"),
    "UNREAL": ("FBX", "FBX for Unreal", "Centimeters, Z up, one skeleton a file"),
    "GLTF": ("GLTF", "glTF", "For Godot and the web"),
    "BVH": ("BVH", "BVH", "The skeleton alone, one a file"),
    "USD": ("USD", "USD", "Skeletons and skinned meshes"),
    "AMASS": ("AMASS", "SMPL Parameters", "In the layout of AMASS, one person a file"),
}


def exported(context: Context) -> list[Object]:
    subject = active_subject(context)
    return (
        [subject]
        if isinstance(subject, Object)
        else list(members(subject, PERSON).values())
        if subject
        else []
    )


class LAMP_MOCAP_OT_export(FileJobOperator):
    """Write the active character, or else the take's people, as they play in the scene's frame range"""

    bl_idname = "lamp_mocap.export"
    bl_label = "Export Motion"
    bl_options = {"REGISTER"}
    needs_blender = True
    __annotations__ = {
        "format": EnumProperty(
            name="Format", items=[(key, name, tip) for key, (_, name, tip) in FORMATS.items()]
        ),
        "fps": FloatProperty(
            name="Frame Rate", description="The file's; 0 for the scene's", min=0, max=MAX_FPS
        ),
        "keep_world": BoolProperty(
            name="Keep Heights",
            description="Keep the scene's heights, instead of putting each person's ground at zero",
        ),
        "mesh": BoolProperty(
            name="Mesh", description="Write meshes too, and not only the skeleton's animation", default=True
        ),
        "clips": BoolProperty(
            name="Kept Clips",
            description="Write the list of clips, in place of what now plays. For FBX and glTF",
            options={"SKIP_SAVE"},
        ),
        "loop": BoolProperty(
            name="Loop",
            description="Write the best cycle, as the Clip panel would loop it, and leave the scene as it is",
            options={"SKIP_SAVE"},
        ),
        "overwrite": BoolProperty(
            name="Replace Others",
            description="Replace the files beside this one that further people go into",
            options={"SKIP_SAVE"},
        ),
        "filter_glob": StringProperty(default="*.fbx;*.glb;*.bvh;*.usd*;*.npz", options={"HIDDEN"}),
    }

    @property
    def filename_ext(self: Any) -> str:
        suffixes, typed = EXPORT_SUFFIXES[FORMATS[self.format][0]], Path(self.filepath).suffix.lower()
        return typed if typed in suffixes else suffixes[0]

    @classmethod
    def poll(cls, context: Context) -> bool:
        reason = "Track or import a motion first, or make an animated character the active object"
        return cls.requires(exported(context), reason) and super().poll(context)

    def invoke(self: Any, context: Any, event: Event) -> Status:
        self.fps = self.fps or frame_rate(context.scene)
        return super().invoke(context, event)

    def arguments(self: Any, context: Context, folder: Path) -> Sequence[str | Path]:
        self.output = named = user_path(self.filepath)
        if self.properties.is_property_set("format") or not self.output.suffix:
            self.output = Path(bpy.path.ensure_ext(str(self.output), self.filename_ext))
        if self.output != named:
            note_unnamed_outputs([self.output], self.overwrite)
        copy = folder / "scene.blend"
        try:
            bpy.ops.wm.save_as_mainfile(filepath=str(copy), copy=True, compress=False)
        except RuntimeError as error:
            raise InputError(copy, "cannot be written", "Free some space in the temporary folder") from error
        armatures = [clip_armature(context)] if self.clips or self.loop else exported(context)
        options = [f"--armature={armature.name}" for armature in armatures if armature]
        if self.output.suffix.lower() == ".npz" and (body := preference("body_file")):
            options.append(f"--body={user_path(body)}")
        if self.loop:
            settings = clip_settings(context.scene)
            options += [
                "--loop",
                *["--origin"] * settings.at_origin,
                *["--travel=in-place"] * settings.in_place,
            ]
        options += ["--clips"] * self.clips + ["--no-mesh"] * (not self.mesh)
        options += [f"--fps={self.fps:.7g}"] * bool(self.fps) + ["--engine=unreal"] * (
            self.format == "UNREAL"
        )
        options += ["--keep-world"] * self.keep_world + ["--overwrite"] * self.overwrite
        return ["export", copy, f"--output={self.output}", *options]

    def finish(self: Any, context: Context, folder: Path) -> None:
        self.report({"INFO"}, f"Wrote {self.output}")


def _menu_entry(menu: Any, context: Context) -> None:
    menu.layout.operator(
        LAMP_MOCAP_OT_export.bl_idname, text="LAMP Mocap Motion (.fbx, .glb, .bvh, .usd, .npz)"
    )


CLASSES = (LAMP_MOCAP_OT_export,)


def register() -> None:
    bpy.types.TOPBAR_MT_file_export.append(_menu_entry)  # type: ignore[attr-defined]


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_export.remove(_menu_entry)  # type: ignore[attr-defined]
