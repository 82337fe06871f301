"""What the researcher's panels keep: with the scene what is shown, and with each take its truth."""

from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Collection, Context, Scene

from ...core.tracking.settings import STAGES
from ..takes.lookup import CAMERA, Properties, active_take, members

ALL_CAMERAS = "ALL"
# Blender does not keep the strings of a list that is made on request.
_camera_items: list[tuple[str, str, str, int]] = []


def shown(scene: Any) -> Properties:
    return scene.lamp_mocap_shown


def study(take: Any) -> Properties:
    return take.lamp_mocap_study


def ranking(context: Any) -> Properties:
    return context.window_manager.lamp_mocap_ranking


def redraw(_owner: Any = None, _context: Any = None) -> None:
    for window in getattr(bpy.context.window_manager, "windows", ()):
        for area in window.screen.areas:
            if area.type in ("VIEW_3D", "DOPESHEET_EDITOR"):
                area.tag_redraw()


def _cameras(_: Any, context: Context | None) -> list[tuple[str, str, str, int]]:
    take = active_take(context or bpy.context)
    cameras = members(take, CAMERA) if take else {}
    items = [
        (ALL_CAMERAS, "All Cameras", "", 0),
        *((str(i), obj.name, "", i + 1) for i, obj in cameras.items()),
    ]
    if items != _camera_items:
        _camera_items[:] = items
    return _camera_items


def _switch(name: str, description: str, default: bool = False) -> Any:
    return BoolProperty(name=name, description=description, default=default, update=redraw)


class Shown(bpy.types.PropertyGroup):
    __annotations__ = {
        "rays": _switch("Rays", "Draw each camera's rays. Rejected ones are red, with a cross"),
        "ray_color": EnumProperty(
            name="Color",
            description="What a ray's color shows",
            items=[
                ("camera", "Camera", "The camera that it comes from"),
                ("confidence", "Confidence", "The detector's score, from blue (sure) to yellow (unsure)"),
                ("residual", "Residual", "How far it misses the body, from blue (0) to yellow (10 cm)"),
            ],
            update=redraw,
        ),
        "trails": _switch("Trails", "Draw the paths of each pelvis and ankle"),
        "trail_seconds": FloatProperty(
            name="Seconds",
            description="How far trails reach before and after the current frame",
            default=1.5,
            min=0.1,
            soft_max=10,
            update=redraw,
        ),
        "point_cloud": _switch("Point Cloud", "Draw the scene's points, if the capture has any"),
        "only_active": _switch("Only Active Person", "Draw rays and trails, and zoom, for the active person"),
        "strips": _switch("Timeline Strips", "Show cameras, contacts, flags and error along the timeline"),
        "ghost": _switch("Ghost", "Draw the truth as a stick figure", True),
        "error": _switch("Color by Error", "Color bodies from blue (no error) to yellow (15 cm)", True),
        "picture": _switch("Camera View", "Show footage, keypoints and bodies through the rig's cameras"),
        "camera": EnumProperty(
            name="Camera", description="Camera to look through", items=_cameras, update=redraw
        ),
        "picture_size": FloatProperty(
            name="Size",
            description="Share of the viewport's height that the camera view may fill",
            default=0.45,
            min=0.15,
            max=1,
            subtype="FACTOR",
            update=redraw,
        ),
    }


class ExclusionItem(bpy.types.PropertyGroup):
    """See core.analysis.resolve.Exclusion. A negative person stands for the whole camera."""

    __annotations__ = {
        "camera": StringProperty(),
        "person": IntProperty(),
        "first_frame": IntProperty(),
        "last_frame": IntProperty(),
    }


class Study(bpy.types.PropertyGroup):
    __annotations__ = {
        "is_wanted": BoolProperty(),  # whether the user has asked for this take's analysis
        "truth": StringProperty(subtype="BYTE_STRING"),  # a truth file, version and all, on the take's clock
        "truth_name": StringProperty(),
        "truth_note": StringProperty(),
        "truth_revision": StringProperty(),
        "within": FloatProperty(default=1),
        "exclusions": CollectionProperty(type=ExclusionItem),
        "first_frame": IntProperty(name="Start", description="First frame to solve again"),
        "last_frame": IntProperty(name="End", description="Last frame to solve again"),
        "has_range": BoolProperty(
            name="Only These Frames", description="Solve only these frames, not the whole take"
        ),
        **{
            f"stage_{stage}": BoolProperty(
                name=stage.replace("_", " ").title(), description=text, default=True
            )
            for stage, text in STAGES.items()
        },
    }


CLASSES = (Shown, ExclusionItem, Study)
_POINTERS = (
    (Scene, "lamp_mocap_shown", Shown),
    (Collection, "lamp_mocap_study", Study),
)


def register() -> None:
    for owner, name, group in _POINTERS:
        setattr(owner, name, PointerProperty(type=group))


def unregister() -> None:
    for owner, name, _ in _POINTERS:
        delattr(owner, name)
