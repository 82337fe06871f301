"""The Clean Up panel, with contacts and track repair."""

from typing import Any

from bpy.types import Context

from ..addon.cleanup.flag_list import active_subject, armature_of, flags_in
from ..addon.takes.lookup import active_person, active_take
from ..operators.cleanup import shown_range
from ..operators.repair import selected_people
from .base import paragraph
from .flags import SubjectPanel


class LAMP_MOCAP_PT_clean_up(SubjectPanel):
    bl_label = "Clean Up"
    bl_order = 21

    def draw(self, context: Context) -> None:
        layout = self.form()
        column = layout.column(align=True)
        whole = column.row(align=True)
        whole.scale_y = 1.4
        whole.operator("lamp_mocap.clean_up", icon="BRUSH_DATA")
        row = column.row(align=True)
        row.operator("lamp_mocap.clean_up_flag", text="This Flag")
        row.operator("lamp_mocap.clean_up_range", text="Frames {}-{}".format(*shown_range(context.scene)))
        if figures := flags_in(active_subject(context)).figures:
            table = layout.box().column(align=True)
            for line in ["\tBefore\tAfter", *figures.split("\n")]:
                row = table.row(align=True)
                for cell in line.split("\t"):
                    row.label(text=cell or " ")


class LAMP_MOCAP_PT_clean_up_contacts(SubjectPanel):
    bl_label = "Contacts"
    bl_parent_id = "LAMP_MOCAP_PT_clean_up"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, subject, person = self.form(), active_subject(context), active_person(context)
        assert subject
        armature: Any = armature_of(subject, -1 if person is None else person)
        if armature is None:
            paragraph(layout, context, "Select a person to correct when their feet are planted.")
        elif names := sorted(name for name in armature.keys() if name.startswith("contact_")):  # noqa: SIM118
            layout.label(text=armature.name, icon="ARMATURE_DATA", translate=False)
            column = layout.column(align=True)
            column.use_property_decorate = True
            for name in names:
                column.prop(
                    armature, f'["{name}"]', text=name.removeprefix("contact_").replace("_", " ").title()
                )
        else:
            layout.operator("lamp_mocap.key_contacts", icon="KEY_HLT")


class LAMP_MOCAP_PT_clean_up_repair(SubjectPanel):
    bl_label = "Repair Tracks"
    bl_parent_id = "LAMP_MOCAP_PT_clean_up"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return active_subject(context) == active_take(context)

    def draw(self, context: Context) -> None:
        layout, people = self.form(), selected_people(context)
        layout.label(text=" and ".join(f"Person {person}" for person in people[:2]) or "Select a person")
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for side in ("Before", "After"):
            setattr(grid.operator("lamp_mocap.trim_person", text=f"Trim {side}"), "side", side.upper())
        for name in ("split_person", "fill_gap", "merge_people", "swap_people", "delete_person"):
            grid.operator(f"lamp_mocap.{name}")


CLASSES = (LAMP_MOCAP_PT_clean_up, LAMP_MOCAP_PT_clean_up_contacts, LAMP_MOCAP_PT_clean_up_repair)
