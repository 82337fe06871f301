"""The sidebar's settings, which are kept with the scene as `scene.lamp_mocap`."""

from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, PointerProperty, StringProperty

from ..core.tracking.settings import STAGES
from .takes import takes_in

# From 4.5 on, Blender paints `//` paths red unless a property says that it understands them.
PATH_OPTIONS: Any = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


class SceneSettings(bpy.types.PropertyGroup):
    __annotations__ = {
        "take": PointerProperty(
            name="Take",
            description="Take that the panels work on",
            type=bpy.types.Collection,
            poll=lambda settings, collection: collection in takes_in(settings.id_data),
        ),
        "capture": StringProperty(
            name="Capture",
            description="Folder of the capture, or its calibration file",
            subtype="FILE_PATH",
            options=PATH_OPTIONS,
        ),
        "has_floor_height": BoolProperty(
            name="Floor Height", description="State the floor's height instead of estimating it"
        ),
        "floor_height": FloatProperty(
            name="Floor Height",
            description="Height of the floor in the capture's world, in meters",
            precision=3,
        ),
        "has_lookahead": BoolProperty(
            name="Lookahead", description="Track as a live system would, seeing only a little of the future"
        ),
        "lookahead": FloatProperty(
            name="Lookahead",
            description="How far ahead the tracker may look",
            default=0.5,
            min=0,
            soft_max=4,
            subtype="TIME_ABSOLUTE",
        ),
        "weights": StringProperty(
            name="Weights",
            description="Track with this .onnx file from `lamp-mocap train` instead of the built-in network",
            subtype="FILE_PATH",
            options=PATH_OPTIONS,
        ),
        **{
            f"stage_{stage}": BoolProperty(
                name=stage.replace("_", " ").title(), description=text, default=True
            )
            for stage, text in STAGES.items()
        },
    }


CLASSES = (SceneSettings,)


def register() -> None:
    setattr(bpy.types.Scene, "lamp_mocap", PointerProperty(type=SceneSettings))


def unregister() -> None:
    delattr(bpy.types.Scene, "lamp_mocap")
