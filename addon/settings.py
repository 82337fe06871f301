"""The sidebar's settings, which are kept with the scene as `scene.lamp_mocap`."""

import os
from pathlib import Path
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    PointerProperty,
    StringProperty,
)

from ..core.errors import InputError
from ..core.formats.options import DETECTORS, SYNC_METHODS
from ..core.tracking.settings import MAX_LOOKAHEAD_S, MIN_RATE_HZ, STAGES

# From 4.5 on, Blender paints `//` paths red unless a property says that it understands them.
PATH_OPTIONS: Any = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
_DETECTOR_NAMES = {"blazepose": "BlazePose", "rtmpose": "RTMPose"}


def path_property(name: str, description: str, subtype: Any = "FILE_PATH") -> Any:
    return StringProperty(name=name, description=description, subtype=subtype, options=PATH_OPTIONS)


def user_path(text: str) -> Path:
    """The absolute path of a path field, which may be relative to the .blend file or to the home folder."""
    if text.startswith("//") and not bpy.data.filepath:
        raise InputError(text, "is relative to a file that is not saved yet", "Save it, or use the full path")
    return Path(os.path.normpath(Path(bpy.path.abspath(text)).expanduser().absolute()))


def _is_take_of(scene: Any, collection: Any) -> bool:
    return bool(collection.lamp_mocap.version) and collection in scene.collection.children_recursive


def _forget_capture(settings: Any, context: Any) -> None:
    settings.more_videos.clear()
    settings.tracked_token = ""


class VideoName(bpy.types.PropertyGroup):
    __annotations__ = {"name": StringProperty()}


class SceneSettings(bpy.types.PropertyGroup):
    __annotations__ = {
        "take": PointerProperty(
            name="Take",
            description="Take that the panels work on",
            type=bpy.types.Collection,
            poll=lambda settings, each: _is_take_of(settings.id_data, each),
        ),
        "source": EnumProperty(
            name="Source",
            items=[
                ("FOLDER", "Files", "Track videos, or a folder of videos or keypoints"),
                ("SCENE", "Scene Cameras", "Track the movie clips that this scene's cameras show"),
            ],
        ),
        "capture": StringProperty(
            name="Capture",
            description="A video, or a folder of videos or keypoints, with or without a calibration",
            subtype="DIR_PATH",
            options=PATH_OPTIONS,
            update=_forget_capture,
        ),
        "tracked_token": StringProperty(),  # of the latest take that was tracked from `capture`
        # The names of other videos of the same performance, in the folder of the one in `capture`.
        "more_videos": CollectionProperty(type=VideoName),
        "show_names": BoolProperty(
            name="Names", description="Show each person's name over their head", default=True
        ),
        "calibration": path_property(
            "Calibration", "Use this calibration, not one that is found or estimated"
        ),
        "trajectory": path_property("Trajectory", "Move the cameras of a calibration along these poses"),
        "has_frame_rate": BoolProperty(name="Frame Rate", description="State the rate of numbered files"),
        "frame_rate": FloatProperty(
            name="Frame Rate", description="Rate of numbered files that come with no video", default=30, min=1
        ),
        "sync": EnumProperty(
            name="Sync", items=[(name, name.title(), text) for name, text in SYNC_METHODS.items()]
        ),
        "settle": BoolProperty(
            name="Correct World",
            description="Correct a calibration where the people in view show it to be wrong",
            default=True,
        ),
        "has_height": BoolProperty(
            name="Body Height", description="Set the size from the people's height, not from usual people's"
        ),
        "height": FloatProperty(
            name="Body Height",
            description="Height of the person, or the mean of several, in meters",
            default=1.72,
            min=0.3,
        ),
        "detector": EnumProperty(
            name="Detector", items=[(name, _DETECTOR_NAMES[name], text) for name, text in DETECTORS.items()]
        ),
        "redetect": BoolProperty(
            name="Detect Again", description="Run the detector on the videos even if keypoints exist"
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
            max=MAX_LOOKAHEAD_S,
            subtype="TIME_ABSOLUTE",
        ),
        "has_rate": BoolProperty(name="Rate", description="Solve more or fewer than 30 poses a second"),
        "rate": FloatProperty(
            name="Rate", description="Poses a second, up to the cameras' rate", default=60, min=MIN_RATE_HZ
        ),
        "weights": path_property("Weights", "Use this .onnx file from `lamp-mocap train` as the network"),
        **{
            f"stage_{stage}": BoolProperty(
                name=stage.replace("_", " ").title(), description=text, default=True
            )
            for stage, text in STAGES.items()
        },
    }


CLASSES = (VideoName, SceneSettings)


def register() -> None:
    setattr(bpy.types.Scene, "lamp_mocap", PointerProperty(type=SceneSettings))


def unregister() -> None:
    delattr(bpy.types.Scene, "lamp_mocap")
