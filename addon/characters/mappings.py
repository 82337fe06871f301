"""The bone mapping that the user has edited, kept with the armature, and the Retarget panel's settings."""

import math
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Object, Scene

from ...core.body.skeleton import JOINT_NAMES
from ...core.retarget.adjustments import MAX_SPACING_DEG, Adjustments
from ...core.retarget.slots import SLOTS, Mapping, label
from ..takes.lookup import PERSON, Properties, active_take, kept_for, members, person_of, properties

TRAVEL_ITEMS = (
    ("ROOT", "Root Bone", "Key the path and the heading on the root bone, or on the hips if there is none"),
    ("HIPS", "Hips", "Key all travel on the hips, and leave the root bone still"),
    ("IN_PLACE", "In Place", "Take the path out, so that the character stays where its object is"),
)


def _is_character(obj: Any) -> bool:
    return obj.type == "ARMATURE" and not properties(obj).role


class BoneMapping(bpy.types.PropertyGroup):
    """All empty until the user edits it: the mapping is then found anew each time."""

    __annotations__ = {
        slot: StringProperty(name=label(slot).title(), description=f"Bone that plays the {label(slot)}")
        for slot in SLOTS
    }


class PoseOffset(bpy.types.PropertyGroup):
    __annotations__ = {
        "joint": EnumProperty(name="Bone", items=[(name, label(name).title(), "") for name in JOINT_NAMES]),
        "angles": FloatVectorProperty(
            name="Turn",
            description="Added in every frame, about the T-pose's axes: X is left, Y up and Z ahead",
            subtype="EULER",
        ),
    }


class RetargetSettings(bpy.types.PropertyGroup):
    __annotations__ = {
        "character": PointerProperty(
            name="Character",
            description="Armature to put the motion on",
            type=Object,
            poll=lambda settings, obj: _is_character(obj),
        ),
        "person": PointerProperty(
            name="Person",
            description="Person whose motion is copied. If empty: the active one, or else the first",
            type=Object,
            poll=lambda settings, obj: obj in _people(bpy.context).values(),
        ),
        "borrowed": CollectionProperty(type=BoneMapping),  # see `kept_for`
        "travel": EnumProperty(name="Travel", items=TRAVEL_ITEMS),
        "keep_out": BoolProperty(
            name="Keep Arms Out",
            description="Keep forearms and hands out of the trunk and the head",
            default=True,
        ),
        "arm_spacing": FloatProperty(
            name="Arm Spacing",
            description="Swing hanging arms away from the sides, or towards them",
            subtype="ANGLE",
            min=-math.radians(MAX_SPACING_DEG),
            max=math.radians(MAX_SPACING_DEG),
        ),
        "offsets": CollectionProperty(type=PoseOffset),
    }


def retarget_settings(scene: Any) -> Properties:
    return scene.lamp_mocap_retarget


def adjustments_of(scene: Any) -> Adjustments:
    settings = retarget_settings(scene)
    offsets: Any = {each.joint: tuple(map(math.degrees, each.angles)) for each in settings.offsets}
    return Adjustments(math.degrees(settings.arm_spacing), offsets, settings.keep_out)


def mapping_fields(armature: Any, to_change: bool = False) -> Properties:
    return kept_for(
        armature, armature.lamp_mocap_bones, retarget_settings(bpy.context.scene).borrowed, to_change
    )


def stored_mapping(armature: Object) -> Mapping:
    return {slot: name for slot in SLOTS if (name := getattr(mapping_fields(armature), slot))}


def store_mapping(armature: Object, mapping: Mapping) -> None:
    for slot in SLOTS:
        setattr(mapping_fields(armature, to_change=True), slot, mapping.get(slot, ""))


def chosen_character(context: Any) -> Object | None:
    """The armature chosen in the panel, or else the active object's, or else the scene's only character."""
    chosen, active = retarget_settings(context.scene).character, context.active_object
    if chosen is not None and chosen.name in context.scene.objects:
        return chosen
    active = active and (active if active.type == "ARMATURE" else active.find_armature())
    if active and not properties(active).role:
        return active
    others = [obj for obj in context.scene.objects if _is_character(obj)]
    return others[0] if len(others) == 1 else None


def chosen_person(context: Any) -> Object | None:
    """The person who is chosen in the panel, or else selected, or else the active take's first."""
    people, chosen, obj = (
        list(_people(context).values()),
        retarget_settings(context.scene).person,
        context.active_object,
    )
    active = person_of(context, obj)
    if active and not (obj.select_get() or active in people):
        active = None
    return chosen if chosen in people else active or next(iter(people), None)


def _people(context: Any) -> dict[int, Object]:
    take = active_take(context)
    return members(take, PERSON) if take else {}


CLASSES = (BoneMapping, PoseOffset, RetargetSettings)


def register() -> None:
    setattr(Object, "lamp_mocap_bones", PointerProperty(type=BoneMapping))
    setattr(Scene, "lamp_mocap_retarget", PointerProperty(type=RetargetSettings))


def unregister() -> None:
    delattr(Object, "lamp_mocap_bones")
    delattr(Scene, "lamp_mocap_retarget")
