"""Making clips for a game, of the active character or the chosen person."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import Context, Event, Object

from ..addon.characters.clip_list import clip_armature, clip_settings, kept_clips
from ..addon.settings import path_property, user_path
from ..addon.takes.lookup import is_original, take_holding
from ..core.errors import InputError
from .base import JobOperator, Operator, Status

ONCE: Any = {"SKIP_SAVE"}


class ClipOperator(Operator):
    """Subclasses define `change`. Their properties that were not given are those of the Clip panel."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        reason = "Track or import a motion first, or make an animated character the active object"
        return cls.requires(clip_armature(context), reason)

    def change(self, armature: Object) -> None:
        raise NotImplementedError

    def run(self: Any, context: Context) -> None:
        from ..addon.cleanup.flags import check_again

        armature, settings = clip_armature(context), clip_settings(context.scene)
        assert armature
        for name in set(self.properties.bl_rna.properties.keys()) & {"in_place", "at_origin", "tolerance_mm"}:
            if not self.properties.is_property_set(name):
                setattr(self, name, getattr(settings, name))
        self.change(armature)
        take = take_holding(context, armature)
        check_again(take if take and is_original(take, armature) else armature)


class LAMP_MOCAP_OT_start_at_origin(ClipOperator):
    """Start the frame range over the origin, heading along -Y, in a new action. The old one is kept"""

    bl_idname = "lamp_mocap.start_at_origin"
    bl_label = "Start at Origin"

    def change(self, armature: Object) -> None:
        from ..addon.clips import start_at_origin

        self.warn(start_at_origin([armature]))


class LAMP_MOCAP_OT_loop(ClipOperator):
    """Cut the best cycle of the frame range and close it, in a new action. The old one is kept"""

    bl_idname = "lamp_mocap.loop"
    bl_label = "Loop"
    __annotations__ = {
        "in_place": BoolProperty(name="In Place", options=ONCE),
        "at_origin": BoolProperty(name="At Origin", options=ONCE),
    }

    def change(self: Any, armature: Object) -> None:
        from ..addon.clips import make_loop

        self.warn(make_loop(armature, self.in_place, self.at_origin))


class LAMP_MOCAP_OT_reduce_keys(ClipOperator):
    """Replace a key a frame by few Bezier keys, in a new action. The old one is kept"""

    bl_idname = "lamp_mocap.reduce_keys"
    bl_label = "Reduce Keys"
    __annotations__ = {"tolerance_mm": FloatProperty(name="Tolerance (mm)", default=2, min=0.1, options=ONCE)}

    def change(self: Any, armature: Object) -> None:
        from ..addon.reduction import reduce_keys

        self.report(
            {"INFO"}, "{:,} keys became {:,}".format(*reduce_keys(armature, self.tolerance_mm / 1000))
        )


class LAMP_MOCAP_OT_keep_clip(ClipOperator):
    """Keep a copy of what plays in the frame range as a named clip, to export several in one file"""

    bl_idname = "lamp_mocap.keep_clip"
    bl_label = "Keep as Clip"
    __annotations__ = {"name": StringProperty(name="Name", default="Clip", options=ONCE)}

    def run(self: Any, context: Context) -> None:
        from ..addon.clips import keep_clip

        armature = clip_armature(context)
        assert armature
        keep_clip(armature, self.properties.name)


class LAMP_MOCAP_OT_remove_clip(ClipOperator):
    """Take this clip off the list. Its action stays in the file"""

    bl_idname = "lamp_mocap.remove_clip"
    bl_label = "Remove Clip"
    __annotations__ = {"place": IntProperty(options={"HIDDEN"})}

    def run(self: Any, context: Context) -> None:
        armature = clip_armature(context)
        assert armature
        if (clip := kept_clips(armature).get(self.place)) is None:
            raise InputError(armature.name, f"has no clip {self.place}", "Choose one from the list")
        clip.action.use_fake_user = True
        clip_settings(context.scene).kept.remove(self.place)


class LAMP_MOCAP_OT_folder_to_clips(JobOperator):
    """Take each video and motion file of a folder through tracking, Clean Up, retargeting and export"""

    bl_idname = "lamp_mocap.folder_to_clips"
    bl_label = "Folder to Clips"
    bl_options = {"REGISTER"}
    needs_blender = True
    __annotations__ = {
        "folder": path_property("Folder", "Videos and motion files, each a take of its own", "DIR_PATH"),
        "output": path_property("Output", "Gets the clips. If empty: `clips` in the folder", "DIR_PATH"),
        "character": path_property("Character", "Retarget to the character in this file", "FILE_PATH"),
        "format": EnumProperty(
            name="Format", items=[(own, f".{own}", "") for own in ("glb", "fbx", "bvh", "usd")]
        ),
        "origin": BoolProperty(name="Start at Origin", default=True),
        "loop": BoolProperty(name="Loop"),
        "mesh": BoolProperty(name="Mesh", default=True),
    }

    def invoke(self: Any, context: Any, event: Event) -> Status:
        self._is_from_dialog = True
        return context.window_manager.invoke_props_dialog(self, width=400)

    def execute(self, context: Context) -> Status:
        if getattr(self, "_is_from_dialog", False):
            return self.attempt(lambda: self.run_in_background(context))
        return super().execute(context)

    def cancel(self, context: Context) -> None:
        if hasattr(self, "job"):
            super().cancel(context)

    def arguments(self: Any, context: Context, folder: Path) -> Sequence[str | Path]:
        if not self.folder:
            raise InputError("Folder", "is empty", "Choose the folder of videos or motion files")
        self.written = user_path(self.output) if self.output else user_path(self.folder) / "clips"
        options = [f"--character={user_path(self.character)}"] if self.character else []
        options += ["--origin"] * self.origin + ["--loop"] * self.loop + ["--no-mesh"] * (not self.mesh)
        return [
            "clips",
            user_path(self.folder),
            f"--output={self.written}",
            f"--format={self.format}",
            "--resume",
            *options,
        ]

    def finish(self: Any, context: Context, folder: Path) -> None:
        self.report({"INFO"}, f"The clips are in {self.written}")


CLASSES = (
    LAMP_MOCAP_OT_start_at_origin,
    LAMP_MOCAP_OT_loop,
    LAMP_MOCAP_OT_reduce_keys,
    LAMP_MOCAP_OT_keep_clip,
    LAMP_MOCAP_OT_remove_clip,
    LAMP_MOCAP_OT_folder_to_clips,
)
