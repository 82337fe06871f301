"""The Clean Up panel, with contacts and track repair."""

from typing import Any

from bpy.types import Collection, Context

from ..addon.cleanup.flag_list import active_subject, flags_in
from ..addon.takes.lookup import person_of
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


def _keyed_contacts(armature: Any) -> list[str]:
    """The properties outlast the action that keyed them."""
    from ..addon.animation.layers import layers_of

    keyed = {path[2:-2] for layer in layers_of(armature) for path in layer.paths}
    return sorted(name for name in keyed if name.startswith("contact_") and name in armature)


class LAMP_MOCAP_PT_clean_up_contacts(SubjectPanel):
    bl_label = "Contacts"
    bl_parent_id = "LAMP_MOCAP_PT_clean_up"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, subject = self.form(), active_subject(context)
        armature: Any = (
            person_of(context, context.active_object) if isinstance(subject, Collection) else subject
        )
        if armature is None:
            paragraph(layout, context, "Select a person to correct when their feet are planted.")
        elif names := _keyed_contacts(armature):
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
        return isinstance(active_subject(context), Collection) or bool(selected_people(context))

    def draw(self, context: Context) -> None:
        layout, people = self.form(), selected_people(context)
        layout.label(
            text=" and ".join(person.name for person in people[:2]) or "Select a person", translate=False
        )
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for side in ("Before", "After"):
            setattr(grid.operator("lamp_mocap.trim_person", text=f"Trim {side}"), "side", side.upper())
        for name in ("split_person", "fill_gap", "merge_people", "swap_people", "delete_person"):
            grid.operator(f"lamp_mocap.{name}")


CLASSES = (LAMP_MOCAP_PT_clean_up, LAMP_MOCAP_PT_clean_up_contacts, LAMP_MOCAP_PT_clean_up_repair)
