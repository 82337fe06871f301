"""The active take: which it is, its floor, and what was noted while it was made."""

from bpy.types import Context

from ..addon.takes.lookup import (
    CAMERA,
    FLOOR,
    PERSON,
    VERSION,
    active_take,
    members,
    placement_of,
    properties,
)
from ..addon.takes.placement import frame_rate
from .base import TakePanel, paragraph


class LAMP_MOCAP_PT_take(TakePanel):
    bl_label = "Take"
    bl_order = 10

    def draw(self, context: Context) -> None:
        layout, take = self.form(), active_take(context)
        assert take and context.scene
        row = layout.row(align=True)
        row.prop(properties(context.scene), "take", text="", placeholder=take.name)
        row.operator("lamp_mocap.delete_take", text="", icon="TRASH")
        if properties(take).version > VERSION:
            return paragraph(layout, context, "This take is from a newer release. Update LAMP Mocap.")
        if abs((speed := frame_rate(context.scene) / placement_of(take).fps) - 1) > 1e-5:
            layout.label(text=f"Plays at {speed:.1%} speed", icon="ERROR")
            layout.operator("lamp_mocap.retime_take")
        row = layout.row()
        row.label(text=f"People: {len(members(take, PERSON))}", icon="ARMATURE_DATA")
        row.label(text=f"Cameras: {len(members(take, CAMERA))}", icon="CAMERA_DATA")
        if floor := members(take, FLOOR).get(0):
            layout.prop(floor, "location", index=2, text="Floor Height")  # type: ignore[arg-type]
        if properties(take).footage_folder:
            layout.prop(properties(take), "footage_folder")
        if notes := properties(take).notes.splitlines():
            header, body = layout.panel("lamp_mocap_notes")
            header.label(text=f"Notes ({len(notes)})", icon="INFO")
            for note in notes if body else ():
                paragraph(body, context, note)


CLASSES = (LAMP_MOCAP_PT_take,)
