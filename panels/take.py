"""The active take: which it is, its floor, and what was noted while it was made."""

from bpy.types import Context

from ..addon.takes import CAMERA, FLOOR, PERSON, active_take, members, properties
from .base import TakePanel, paragraph


class LAMP_MOCAP_PT_take(TakePanel):
    bl_label = "Take"
    bl_order = 10

    def draw(self, context: Context) -> None:
        layout, take = self.form(), active_take(context)
        assert take
        row = layout.row(align=True)
        row.prop(properties(context.scene), "take", text="", placeholder=take.name)
        row.operator("lamp_mocap.delete_take", text="", icon="TRASH")
        row = layout.row()
        row.label(text=f"People: {len(members(take, PERSON))}", icon="ARMATURE_DATA")
        row.label(text=f"Cameras: {len(members(take, CAMERA))}", icon="CAMERA_DATA")
        if floor := members(take, FLOOR).get(0):
            layout.prop(floor, "location", index=2, text="Floor Height")
        if properties(take).footage_folder:
            layout.prop(properties(take), "footage_folder")
        if notes := properties(take).notes.splitlines():
            header, body = layout.panel("lamp_mocap_notes")
            header.label(text=f"Notes ({len(notes)})", icon="INFO")
            for note in notes if body else ():
                paragraph(body, context, note)


CLASSES = (LAMP_MOCAP_PT_take,)
