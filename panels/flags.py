"""The Flags panel."""

from typing import Any

import bpy
from bpy.types import Context

from ..addon.cleanup.flag_list import active_subject, flag_settings, flags_in
from ..core.quality.settings import THRESHOLD_HELP
from .base import Panel

ICONS = {
    "penetration": "TRIA_DOWN_BAR",
    "sliding": "ARROW_LEFTRIGHT",
    "floating": "TRIA_UP_BAR",
    "pop": "SHARPCURVE",
    "jitter": "RNDCURVE",
    "root_jump": "IPO_CONSTANT",
    "close_pass": "COMMUNITY",
    "through_body": "VIEW_PAN",
}


def _short(title: str) -> str:
    """The sidebar is narrow: "Sliding, left foot" becomes "Sliding L"."""
    for side in ("left", "right"):
        title = title.replace(f", {side} ", f" {side[0].upper()} ")
    return title.removesuffix(" foot").removesuffix(", body")


class SubjectPanel(Panel):
    """Shown when there is a take, or an animated character is active."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return active_subject(context) is not None


class LAMP_MOCAP_UL_flags(bpy.types.UIList):
    def draw_item(  # type: ignore[override]
        self, context: Any, layout: Any, flags: Any, item: Any, icon: Any, owner: Any, name: Any
    ) -> None:
        layout.active = not item.slight
        row = layout.row(align=True)
        row.label(
            text=_short(item.name),
            icon=ICONS[item.kind],
            translate=False,
        )
        size = row.row()
        size.alignment = "RIGHT"
        size.label(text=item.size)


class LAMP_MOCAP_PT_flags(SubjectPanel):
    bl_label = "Flags"
    bl_order = 20

    def draw(self, context: Context) -> None:
        layout, subject = self.form(), active_subject(context)
        assert subject
        flags, is_take = flags_in(subject), isinstance(subject, bpy.types.Collection)
        row = layout.row()
        row.label(
            text=subject.name, icon="OUTLINER_COLLECTION" if is_take else "ARMATURE_DATA", translate=False
        )
        row.operator("lamp_mocap.check", icon="FILE_REFRESH")
        if flags.entries:
            layout.template_list("LAMP_MOCAP_UL_flags", "", flags, "entries", flags, "index", rows=4)
            row = layout.row(align=True)
            row.operator("lamp_mocap.previous_flag", text="Previous", icon="PREV_KEYFRAME")
            row.operator("lamp_mocap.next_flag", text="Next", icon="NEXT_KEYFRAME")
            row.operator("lamp_mocap.clear_flags", text="", icon="X")
        if 0 <= flags.index < len(flags.entries):
            item = flags.entries[flags.index]
            who = f"Person {item.person}, frames" if is_take else "Frames"
            layout.label(text=f"{who} {item.start:.0f} to {item.end:.0f}")
        else:
            layout.label(text=flags.status or "Not checked yet")


class LAMP_MOCAP_PT_flags_settings(SubjectPanel):
    bl_label = "Ground and Thresholds"
    bl_parent_id = "LAMP_MOCAP_PT_flags"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, settings = self.form(), flag_settings(context.scene)
        if isinstance(subject := active_subject(context), bpy.types.Object):
            layout.prop(flags_in(subject), "floor")
        layout.prop(settings, "ground")
        column = layout.column(align=True)
        for field in THRESHOLD_HELP:
            column.prop(settings, field)
        column = layout.column(heading="Show")
        column.prop(settings, "list_slight")
        column.prop(settings, "tint")


CLASSES = (LAMP_MOCAP_UL_flags, LAMP_MOCAP_PT_flags, LAMP_MOCAP_PT_flags_settings)
