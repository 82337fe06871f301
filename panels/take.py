"""The active take, as the Track panel shows it: which it is, and what was noted while it was made."""

import bpy
from bpy.types import Collection, Context, UILayout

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
from ..addon.tracking import is_about_cameras
from .base import TakePanel, paragraph

NOTE_LINES = 3  # so that Character and Export stay on the screen
POPOVER_UNITS = 22


def _notes(context: Context, about_cameras: bool) -> list[str]:
    notes = properties(take).notes.splitlines() if (take := active_take(context)) else []
    notes.sort(key=lambda note: "Body Height" in note)  # most takes have that one, so doubts go before it
    return [note for note in notes if is_about_cameras(note) == about_cameras]


def draw_take(layout: UILayout, context: Context, take: Collection) -> None:
    assert context.scene
    row = layout.row(align=True)
    row.prop(properties(context.scene), "take", text="", placeholder=take.name)
    row.operator("lamp_mocap.delete_take", text="", icon="TRASH")
    if properties(take).version > VERSION:
        return paragraph(layout, context, "This take is from a newer release. Update LAMP Mocap.")
    if abs((speed := frame_rate(context.scene) / placement_of(take).fps) - 1) > 1e-5:
        layout.label(text=f"Plays at {speed:.1%} speed", icon="ERROR")
        layout.operator("lamp_mocap.retime_take")
    row = layout.row(align=True)
    row.label(text=f"People: {len(members(take, PERSON))}", icon="ARMATURE_DATA")
    row.label(text=f"Cameras: {len(members(take, CAMERA))}")
    row.prop(properties(context.scene), "show_names", text="", icon="SORTALPHA")
    row.operator("lamp_mocap.look_through", text="", icon="VIEW_CAMERA")
    if len(members(take, PERSON)) > 1 and properties(take).token == properties(context.scene).tracked_token:
        layout.operator("lamp_mocap.track_selected", icon="RESTRICT_SELECT_OFF")
    if notes := _notes(context, about_cameras=False):
        box = layout.box()
        paragraph(box, context, notes[0], NOTE_LINES)
        box.popover(LAMP_MOCAP_PT_notes.__name__, text=f"Notes ({len(notes)})", icon="INFO")


class LAMP_MOCAP_PT_notes(bpy.types.Panel):
    bl_label = "Notes"
    bl_description = "What was assumed or could not be done in this take"
    bl_space_type, bl_region_type = "VIEW_3D", "HEADER"  # a popover, with no place in the sidebar
    bl_ui_units_x = POPOVER_UNITS

    def draw(self, context: Context) -> None:
        assert self.layout
        for note in _notes(context, about_cameras=False):
            paragraph(self.layout, context, note, width_px=20 * POPOVER_UNITS)


class LAMP_MOCAP_PT_take(TakePanel):
    bl_label = "Floor and Footage"
    bl_order = 10
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, take = self.form(), active_take(context)
        assert take
        if floor := members(take, FLOOR).get(0):
            layout.prop(floor, "location", index=2, text="Floor Height")  # type: ignore[arg-type]
        if properties(take).footage_folder:
            layout.prop(properties(take), "footage_folder")


class LAMP_MOCAP_PT_camera_notes(TakePanel):
    bl_label = "Cameras and Lenses"
    bl_parent_id = "LAMP_MOCAP_PT_inspect"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(_notes(context, about_cameras=True))

    def draw(self, context: Context) -> None:
        assert self.layout
        for note in _notes(context, about_cameras=True):
            paragraph(self.layout, context, note)


CLASSES = (LAMP_MOCAP_PT_notes, LAMP_MOCAP_PT_take, LAMP_MOCAP_PT_camera_notes)
