"""Importing results and other tools' motion: from the sidebar, from File > Import, and by drag and drop."""

from typing import Any

import bpy
from bpy.props import EnumProperty, FloatProperty, StringProperty
from bpy.types import Context, Event

from ..core.formats.export_kinds import ANIMATION_SUFFIXES
from ..core.formats.motion_kinds import MOTION_SUFFIXES
from .base import Operator, Status
from .file_choice import ONCE, DropHandler, browse_unless_dropped, chosen_files, file_properties


class LAMP_MOCAP_OT_import_motion(Operator):
    """Add a result, another tool's SMPL motion, or a BVH, FBX or glTF animation as a take"""

    bl_idname = "lamp_mocap.import_motion"
    bl_label = "Import Motion"
    bl_options = {"UNDO"}
    __annotations__ = {
        **file_properties(),
        "filter_glob": StringProperty(
            default=";".join(f"*{s}" for s in (*MOTION_SUFFIXES, *ANIMATION_SUFFIXES)), options=ONCE
        ),
        "fps": FloatProperty(
            name="Frame Rate",
            description="Rate of a file that does not state it. 0 takes the format's usual one",
            min=0,
            options={"SKIP_SAVE"},
        ),
        "animation": StringProperty(
            name="Animation",
            description="Of an FBX or glTF file that has several, the one to read. If empty: the longest",
            options={"SKIP_SAVE"},
        ),
        "up": EnumProperty(
            name="Up",
            items=[
                ("AUTO", "Automatic", "Judge the file's up axis from its format and its people"),
                *((axis, axis, f"Take the file's {axis} axis to be up") for axis in "YZ"),
            ],
            options={"SKIP_SAVE"},
        ),
    }

    def invoke(self, context: Context, event: Event) -> Status:
        return browse_unless_dropped(self, context)

    def run(self: Any, context: Context) -> None:
        from ..addon.importing import import_motions
        from ..addon.takes.backdrops import add_backdrops

        up = None if self.up == "AUTO" else self.up.lower()
        for take in import_motions(chosen_files(self), self.fps or None, up, self.animation or None):
            add_backdrops(take)


class LAMP_MOCAP_FH_motion(DropHandler):
    bl_label = "LAMP Mocap"
    bl_import_operator = LAMP_MOCAP_OT_import_motion.bl_idname
    bl_file_extensions = ";".join(MOTION_SUFFIXES)


def _menu_entry(menu: Any, context: Context) -> None:
    menu.layout.operator(LAMP_MOCAP_OT_import_motion.bl_idname, text="LAMP Mocap (.npz, .pkl, .bvh, ...)")


CLASSES = (LAMP_MOCAP_OT_import_motion, LAMP_MOCAP_FH_motion)


def register() -> None:
    bpy.types.TOPBAR_MT_file_import.append(_menu_entry)  # type: ignore[attr-defined]


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_import.remove(_menu_entry)  # type: ignore[attr-defined]
