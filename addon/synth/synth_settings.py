"""Settings for synthetic data: `scene.lamp_mocap_synth`, and `camera.lamp_mocap_lens`."""

from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    IntVectorProperty,
    PointerProperty,
)

from ...core.geometry.lens import MODELS, Lens
from ...core.simulation.presets import MOUNTS, PRESETS
from ...core.synthesis.recipe import DEFAULT_PEOPLE, DEFAULT_SECONDS, LIMITS, QUALITIES, Recipe
from ..settings import path_property
from ..takes.lenses import set_lens
from ..takes.lookup import Properties

SCENE_CAMERAS, FILE, USUAL, BLENDERS = "SCENE", "FILE", "USUAL", "BLENDER"
# Blender stores a choice by its number, so these must stay when presets are added.
_RIGS: Any = [
    (SCENE_CAMERAS, "Scene Cameras", "Use the cameras that you placed in this scene", 100),
    (FILE, "Calibration File", "Use the cameras of a calibration or a capture", 101),
    *((name, *text.split(": "), number) for number, (name, (text, _)) in enumerate(PRESETS.items())),
]


def synth_settings(scene: Any) -> Properties:
    return scene.lamp_mocap_synth


def lens_settings(camera: Any) -> Properties:
    return camera.data.lamp_mocap_lens


def calibrated_lens(settings: Properties) -> Lens | None:
    """The lens that a camera's `lamp_mocap_lens` describes; None if it defers to Blender's own."""
    if settings.model == BLENDERS:
        return None
    terms = tuple(settings.distortion[: len(MODELS[settings.model])])
    center = tuple((side - 1) / 2 + shift for side, shift in zip(settings.size, settings.shift, strict=True))
    return Lens(settings.model, tuple(settings.size), tuple(settings.focal), center, terms)


def _show_lens(settings: Any, context: Any) -> None:
    if lens := calibrated_lens(settings):
        set_lens(settings.id_data, lens)


def _number(key: str, name: str, description: str, default: float, **options: Any) -> Any:
    kind: Any = IntProperty if isinstance(default, int) else FloatProperty
    low, high = LIMITS[key]
    return kind(
        name=name, description=description, default=default, min=low, max=min(high, 2**31 - 1), **options
    )


class LensSettings(bpy.types.PropertyGroup):
    __annotations__ = {
        "model": EnumProperty(
            name="Model",
            items=[
                (BLENDERS, "As in Blender", "Use the camera's focal length and the scene's resolution"),
                *(
                    (name, name.title(), f"Distortion terms: {' '.join(terms)}")
                    for name, terms in MODELS.items()
                ),
            ],
            update=_show_lens,
        ),
        "size": IntVectorProperty(
            name="Size", size=2, default=(640, 480), min=1, max=16384, subtype="XYZ", update=_show_lens
        ),
        "focal": FloatVectorProperty(
            name="Focal Length",
            description="In pixels",
            size=2,
            default=(300, 300),
            min=1,
            subtype="XYZ",
            update=_show_lens,
        ),
        "shift": FloatVectorProperty(
            name="Center",
            description="Principal point, in pixels right of and below the middle",
            size=2,
            subtype="XYZ",
            update=_show_lens,
        ),
        "distortion": FloatVectorProperty(
            name="Distortion", size=12, precision=4, step=0.1, update=_show_lens
        ),
    }


class SynthSettings(bpy.types.PropertyGroup):
    __annotations__ = {
        "rig": EnumProperty(name="Rig", items=_RIGS, default=Recipe.rig),
        "rig_file": path_property("Calibration", "Calibration, or a capture's capture.toml"),
        "cameras": PointerProperty(
            name="Cameras",
            description="Collection that holds the rig. Without one, every camera outside a take is used",
            type=bpy.types.Collection,
        ),
        "mount": EnumProperty(
            name="Mount",
            items=[
                (USUAL, "Automatic", "Wear a headset, hold a phone, and leave other cameras where they are"),
                *((name, name.title(), text) for name, text in MOUNTS.items()),
            ],
        ),
        "place": EnumProperty(
            name="Place",
            items=[
                ("ROOM", "Random Room", "Make a floor, walls, occluders and light from the seed"),
                ("SCENE", "This Scene", "Render this scene from its first frame, and label its people"),
            ],
        ),
        "floor": _number("floor", "Floor Height", "Height of this scene's floor, in meters", 0.0),
        "motion": path_property("Motion", "File that moves the added people"),
        "character": path_property("Character", "File with a rigged humanoid for the added people"),
        "people": _number("people", "Add People", "How many people to add", DEFAULT_PEOPLE),
        "seconds": _number("seconds", "Seconds", "Length of the data set", DEFAULT_SECONDS),
        "fps": _number("fps", "Frame Rate", "Frames a second", Recipe.fps),
        "seed": _number("seed", "Seed", "The same seed gives the same data", Recipe.seed),
        "occluders": _number("occluders", "Occluders", "Boxes and pillars in the room", Recipe.occluders),
        "quality": EnumProperty(
            name="Images", items=[(name, name.title(), text) for name, text in QUALITIES.items()]
        ),
        "samples": _number("samples", "Samples", "Samples a pixel", Recipe.samples),
        "scale": _number("scale", "Scale", "Factor on the size of every image", Recipe.scale),
        "grey": BoolProperty(name="Grayscale", description="Write one channel, as tracking cameras have"),
        "depth": BoolProperty(name="Depth", description="Write depth maps", default=True),
        "masks": BoolProperty(name="Masks", description="Write instance masks", default=True),
        "output": path_property("Output", "Empty folder for the data set", "DIR_PATH"),
    }


CLASSES = (LensSettings, SynthSettings)


def register() -> None:
    setattr(bpy.types.Scene, "lamp_mocap_synth", PointerProperty(type=SynthSettings))
    setattr(bpy.types.Camera, "lamp_mocap_lens", PointerProperty(type=LensSettings))


def unregister() -> None:
    delattr(bpy.types.Scene, "lamp_mocap_synth")
    delattr(bpy.types.Camera, "lamp_mocap_lens")
