"""The named clips that the user has kept of each armature, and the Clip panel's settings."""

from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, FloatProperty, PointerProperty
from bpy.types import Action, Object, Scene

from ..cleanup.flag_list import active_subject
from ..takes.lookup import Properties
from .mappings import chosen_person


class KeptClip(bpy.types.PropertyGroup):
    """Its `name` is the one that a file gets."""

    __annotations__ = {
        "armature": PointerProperty(type=Object),
        "action": PointerProperty(name="Action", description="The clip, within its own range", type=Action),
    }


class ClipSettings(bpy.types.PropertyGroup):
    __annotations__ = {
        "kept": CollectionProperty(type=KeptClip),
        "in_place": BoolProperty(name="In Place", description="Take the travel out of a loop"),
        "at_origin": BoolProperty(
            name="At Origin", description="Start a loop over the origin, heading along -Y", default=True
        ),
        "tolerance_mm": FloatProperty(
            name="Tolerance (mm)",
            description="How far Reduce Keys may move a joint",
            default=2,
            min=0.1,
            max=100,
            precision=1,
        ),
    }


def clip_settings(scene: Any) -> Properties:
    return scene.lamp_mocap_clips


def kept_clips(armature: Object) -> dict[int, Properties]:
    """By their places in the scene's list."""
    kept = clip_settings(bpy.context.scene).kept
    return {place: clip for place, clip in enumerate(kept) if clip.armature == armature and clip.action}


def clip_armature(context: Any) -> Object | None:
    """The active character, or else the chosen person."""
    subject = active_subject(context)
    return subject if isinstance(subject, Object) else chosen_person(context)


CLASSES = (KeptClip, ClipSettings)


def register() -> None:
    setattr(Scene, "lamp_mocap_clips", PointerProperty(type=ClipSettings))


def unregister() -> None:
    delattr(Scene, "lamp_mocap_clips")
