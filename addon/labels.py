"""Each person's name over their head in the viewport, in their color."""

from collections.abc import Iterator
from typing import Any

import blf
import bpy
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Vector

from ..core.colors import display_color
from .takes.lookup import BODY, PERSON, members, properties, takes_in
from .takes.placement import units_per_metre

TEXT_PX, OVER_HEAD_M = 13, 0.27
_handles: list[Any] = []


def labels(scene: Any, viewport: Any = None) -> Iterator[tuple[str, int, Vector]]:
    """The name, id and label's place of everyone whose body is visible: not while they are untracked."""
    for take in takes_in(scene):
        bodies = members(take, BODY)
        for person, armature in members(take, PERSON).items():
            head: Any = armature.pose.bones.get("head") if armature.pose else None
            if head and bodies.get(person, armature).visible_get(viewport=viewport):
                lift = Vector((0, 0, OVER_HEAD_M * units_per_metre(scene)))
                yield (
                    armature.name.removesuffix(f" ({take.name})"),
                    person,
                    armature.matrix_world @ head.head + lift,
                )


def _draw() -> None:
    context: Any = bpy.context
    if not (context.space_data.overlay.show_overlays and properties(context.scene).show_names):
        return
    blf.size(0, TEXT_PX * context.preferences.system.ui_scale)
    blf.enable(0, blf.SHADOW)
    blf.shadow(0, 6, 0, 0, 0, 1)  # an outline, to stand out from footage
    for name, person, place in labels(context.scene, context.space_data):
        pixel: Any = location_3d_to_region_2d(context.region, context.region_data, place)
        if pixel:
            red, green, blue = ((1 + value) / 2 for value in display_color(person))
            blf.color(0, red, green, blue, 1)
            blf.position(0, pixel.x - blf.dimensions(0, name)[0] / 2, pixel.y, 0)
            blf.draw(0, name)
    blf.disable(0, blf.SHADOW)


def register() -> None:
    _handles.append(bpy.types.SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_PIXEL"))


def unregister() -> None:
    bpy.types.SpaceView3D.draw_handler_remove(_handles.pop(), "WINDOW")
