"""Retargeting and export."""

from typing import Any, cast

from ..addon.characters.mappings import (
    chosen_character,
    chosen_person,
    mapping_fields,
    retarget_settings,
    stored_mapping,
)
from ..addon.takes.lookup import PERSON, active_take, members
from ..core.retarget.slots import REQUIRED, SLOTS
from ..operators.export import FORMATS, exported
from .base import Panel, paragraph


class LAMP_MOCAP_PT_retarget(Panel):
    bl_label = "Character"
    bl_order = 2

    def draw(self, context: Any) -> None:
        layout, settings = self.form(), retarget_settings(context.scene)
        armature, take = chosen_character(context), active_take(context)
        text = "Import and Retarget..." if take else "Import Character..."
        setattr(
            layout.operator("lamp_mocap.import_character", text=text, icon="IMPORT"), "retarget", bool(take)
        )
        layout.prop(settings, "character", placeholder=armature.name if armature else "")
        if take and len(members(take, PERSON)) > 1:
            layout.prop(settings, "person", placeholder=getattr(chosen_person(context), "name", ""))
        layout.prop(settings, "travel")
        layout.operator("lamp_mocap.retarget", icon="ARMATURE_DATA")


class LAMP_MOCAP_PT_adjust(Panel):
    bl_label = "Adjust"
    bl_parent_id = "LAMP_MOCAP_PT_retarget"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout, settings = self.form(), retarget_settings(context.scene)
        layout.prop(settings, "keep_out")
        layout.prop(settings, "arm_spacing")
        for place, offset in enumerate(settings.offsets):
            column = layout.column(align=True)
            column.use_property_split = False
            row = column.row(align=True)
            row.prop(offset, "joint", text="")
            setattr(row.operator("lamp_mocap.pose_offset", text="", icon="X"), "remove", place)
            column.row(align=True).prop(offset, "angles", text="")
        layout.operator("lamp_mocap.pose_offset", icon="ADD")
        layout.operator("lamp_mocap.add_ik_controls", icon="CON_KINEMATIC")


class LAMP_MOCAP_PT_bone_mapping(Panel):
    bl_label = "Bone Mapping"
    bl_parent_id = "LAMP_MOCAP_PT_retarget"
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: Any) -> None:
        layout, armature = self.form(), chosen_character(context)
        row = layout.row(align=True)
        row.operator("lamp_mocap.guess_mapping")
        row.operator("lamp_mocap.load_mapping", text="", icon="FILEBROWSER")
        row.operator("lamp_mocap.save_mapping", text="", icon="FILE_TICK")
        if armature is None or not (mapping := stored_mapping(armature)):
            paragraph(
                layout, context, "Bones are matched automatically. Press Find Bones to see or change them."
            )
            return
        column, data = layout.column(align=True), cast(Any, armature.data)
        # The trunk, then the left side, then the right.
        for slot in sorted(SLOTS, key=lambda slot: slot.rpartition("_")[0]):
            row = column.row(align=True)
            row.alert = mapping[slot] not in data.bones if slot in mapping else slot in REQUIRED
            row.prop_search(
                mapping_fields(armature),
                slot,
                data,
                "bones",
                icon="ERROR" if row.alert else "BONE_DATA",
            )


class LAMP_MOCAP_PT_export(Panel):
    bl_label = "Export"
    bl_order = 3

    def draw(self, context: Any) -> None:
        layout = self.form()
        if armatures := exported(context):
            paragraph(
                layout,
                context,
                ", ".join(armature.name for armature in armatures[:8]) + ", ..." * (len(armatures) > 8),
            )
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for key, (_, label, _) in FORMATS.items():
            setattr(grid.operator("lamp_mocap.export", text=label), "format", key)
        button: Any = layout.operator("lamp_mocap.export", text="Export Loop...", icon="FILE_REFRESH")
        button.format, button.loop = "GLTF", True


CLASSES = (LAMP_MOCAP_PT_retarget, LAMP_MOCAP_PT_adjust, LAMP_MOCAP_PT_bone_mapping, LAMP_MOCAP_PT_export)
