"""Retargeting, and the character's bone mapping."""

from typing import Any

from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from bpy.types import Collection, Context, Object
from bpy_extras.io_utils import ExportHelper, ImportHelper

from ..addon.characters.mappings import (
    TRAVEL_ITEMS,
    adjustments_of,
    chosen_character,
    chosen_person,
    retarget_settings,
    store_mapping,
    stored_mapping,
)
from ..addon.settings import user_path
from ..addon.takes.lookup import active_take, take_holding
from ..core.errors import InputError
from ..core.formats.mappings import read_mapping, write_mapping
from ..core.retarget.slots import mapping_fault
from .base import Operator, TakeOperator

NO_CHARACTER = "Import a character, or choose its armature in the Retarget panel"


def _files(pattern: str) -> Any:
    return StringProperty(default=pattern, options={"HIDDEN"})


class CharacterOperator(Operator):
    @classmethod
    def poll(cls, context: Context) -> bool:
        return cls.requires(chosen_character(context), NO_CHARACTER)

    def character(self, context: Context) -> Object:
        armature = chosen_character(context)
        assert armature
        return armature


class LAMP_MOCAP_OT_import_character(Operator, ImportHelper):
    """Add a character from an FBX, glTF, VRM or .blend file, and choose it for retargeting"""

    bl_idname = "lamp_mocap.import_character"
    bl_label = "Import Character"
    __annotations__ = {
        "filter_glob": _files("*.fbx;*.glb;*.gltf;*.vrm;*.blend"),
        "retarget": BoolProperty(
            name="Retarget", description="Put the chosen person's motion on it", options={"SKIP_SAVE"}
        ),
    }

    def run(self: Any, context: Context) -> None:
        from ..addon.character_files import import_character

        retarget_settings(context.scene).character = import_character(user_path(self.filepath))
        if self.retarget and (take := active_take(context)):
            try:
                self.warn(_retarget(context, take, None, retarget_settings(context.scene).travel))
            except InputError as error:  # the character stays, so that its mapping can be corrected
                self.warn([str(error)])


class LAMP_MOCAP_OT_retarget(TakeOperator, CharacterOperator):
    """Put a person's motion on the character, in a new action, and flag it. Its old action is kept"""

    bl_idname = "lamp_mocap.retarget"
    bl_label = "Retarget"
    __annotations__ = {
        "person": IntProperty(name="Person", description="Id of the person to copy", options={"SKIP_SAVE"}),
        "travel": EnumProperty(name="Travel", items=TRAVEL_ITEMS, options={"SKIP_SAVE"}),
    }

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and cls.requires(chosen_character(context), NO_CHARACTER)

    def run(self: Any, context: Any) -> None:
        if not self.properties.is_property_set("travel"):
            self.travel = retarget_settings(context.scene).travel
        person = self.person if self.properties.is_property_set("person") else None
        self.warn(_retarget(context, self.take(context), person, self.travel))


def _retarget(context: Any, take: Collection, person: int | None, travel: str) -> list[str]:
    """Onto the chosen character, which becomes the active object. Gives notes for the user."""
    from ..addon.cleanup.flags import check_again
    from ..addon.retarget import retarget, retarget_person
    from ..addon.takes.armatures import leave_edit_modes

    armature, settings = chosen_character(context), retarget_settings(context.scene)
    assert armature
    adjustments = adjustments_of(context.scene)
    leave_edit_modes()
    if person is None and (source := chosen_person(context)):
        notes = retarget_person(take_holding(context, source) or take, source, armature, travel, adjustments)
    else:
        notes = retarget(take, person or 0, armature, travel, adjustments)
    settings.character = armature
    if armature.name in context.view_layer.objects:
        context.view_layer.objects.active = armature
        armature.select_set(True)
    check_again(armature)
    return notes


class LAMP_MOCAP_OT_pose_offset(Operator):
    """Add a turn that Retarget gives one bone in every frame, or remove it"""

    bl_idname = "lamp_mocap.pose_offset"
    bl_label = "Pose Offset"
    __annotations__ = {"remove": IntProperty(default=-1, options={"HIDDEN", "SKIP_SAVE"})}

    def run(self: Any, context: Context) -> None:
        offsets = retarget_settings(context.scene).offsets
        if self.remove < 0:
            offsets.add()
        else:
            offsets.remove(self.remove)


class LAMP_MOCAP_OT_add_ik_controls(CharacterOperator):
    """Give the character a control for each hand and foot, keyed so that it plays as it does now"""

    bl_idname = "lamp_mocap.add_ik_controls"
    bl_label = "Add IK Controls"

    def run(self, context: Context) -> None:
        from ..addon.characters.ik_controls import add_ik_controls

        add_ik_controls(self.character(context))


class LAMP_MOCAP_OT_guess_mapping(CharacterOperator):
    """Fill in the mapping from the bones' names and the rig's shape, so that you can correct it"""

    bl_idname = "lamp_mocap.guess_mapping"
    bl_label = "Find Bones"

    def run(self, context: Context) -> None:
        from ..addon.characters.character import guess_mapping

        armature: Any = self.character(context)
        store_mapping(armature, mapping := guess_mapping(armature))
        if fault := mapping_fault(mapping, tuple(armature.data.bones.keys())):
            self.report({"WARNING"}, f"{armature.name} {fault}")


class LAMP_MOCAP_OT_save_mapping(CharacterOperator, ExportHelper):
    """Save the mapping as a file, for other characters of this rig and for the command line"""

    bl_idname = "lamp_mocap.save_mapping"
    bl_label = "Save Mapping"
    bl_options = {"REGISTER"}
    filename_ext = ".json"
    __annotations__ = {"filter_glob": _files("*.json")}

    def run(self: Any, context: Context) -> None:
        from ..addon.characters.character import guess_mapping

        armature = self.character(context)
        write_mapping(stored_mapping(armature) or guess_mapping(armature), user_path(self.filepath))


class LAMP_MOCAP_OT_load_mapping(CharacterOperator, ImportHelper):
    """Load a saved mapping"""

    bl_idname = "lamp_mocap.load_mapping"
    bl_label = "Load Mapping"
    __annotations__ = {"filter_glob": _files("*.json")}

    def run(self: Any, context: Context) -> None:
        armature, path = self.character(context), user_path(self.filepath)
        mapping = read_mapping(path)
        if fault := mapping_fault(mapping, tuple(armature.data.bones.keys())):
            raise InputError(path, f"does not fit: {armature.name} {fault}", "Choose a mapping of this rig")
        store_mapping(armature, mapping)


CLASSES = (
    LAMP_MOCAP_OT_import_character,
    LAMP_MOCAP_OT_retarget,
    LAMP_MOCAP_OT_pose_offset,
    LAMP_MOCAP_OT_add_ik_controls,
    LAMP_MOCAP_OT_guess_mapping,
    LAMP_MOCAP_OT_save_mapping,
    LAMP_MOCAP_OT_load_mapping,
)
