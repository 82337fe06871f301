"""Showing a take that was just tracked: through its camera, over its footage, with nothing in the way."""

import math
from typing import Any

import bpy
from bpy.types import Collection
from mathutils import Matrix

from .cameras import look_through
from .lookup import CAMERA, members, placement_of, properties, takes_in
from .storage import stored_take

STARTUP_CAMERA = (7.3589, -6.9258, 4.9583)  # where Blender's own file has it
FRAME_SHARE = 0.94  # of the viewport's free part that the footage fills


def hide_startup_cube(context: Any) -> None:
    """It stands where the people do. One that was moved, edited or saved is the user's, and stays in view."""
    cube = context.view_layer.objects.get("Cube")
    if not cube or cube.type != "MESH" or cube.mode != "OBJECT" or bpy.data.filepath:
        return
    corners = [abs(value) for vertex in cube.data.vertices[:9] for value in vertex.co]
    is_plain = not (cube.modifiers or cube.animation_data or cube.children)
    if is_plain and corners == [1] * 24 and cube.matrix_world == Matrix.Identity(4):
        cube.hide_set(True)
        cube.hide_render = True


def open_sidebar(context: Any, category: str) -> None:
    """Show a tab of the viewport under the pointer. A closed sidebar has no tabs until it has been drawn."""
    if not context.area or context.area.type != "VIEW_3D":
        return
    context.space_data.show_region_ui, place = True, context.area.as_pointer()

    def choose_tab() -> None:
        windows: Any = bpy.context.window_manager
        for area in (area for window in windows.windows for area in window.screen.areas):
            for region in area.regions if area.as_pointer() == place else ():
                if region.type == "UI" and not region.is_property_readonly("active_panel_category"):
                    region.active_panel_category = category
                    region.tag_redraw()

    app: Any = bpy.app
    app.timers.register(choose_tab, first_interval=0.3)


def hide_earlier_take(context: Any, token: str) -> None:
    """Hide the take that a new one was tracked in place of, as the two would overlap."""
    layers = [context.view_layer.layer_collection]
    earlier = [take for take in takes_in(context.scene) if properties(take).token == token]
    for layer in layers:
        layers += layer.children
        if layer.collection in earlier:
            layer.hide_viewport = layer.collection.hide_render = True


def show_over_footage(context: Any, take: Collection) -> None:
    """Put the viewports in the take's first camera, unless the scene has a camera of the user's."""
    old = context.scene.camera
    if (
        old
        and not properties(old).role
        and (old.animation_data or math.dist(old.location, STARTUP_CAMERA) > 1e-3)
    ):
        return
    look_through(context.scene, next(iter(members(take, CAMERA).values())))
    _switch_at_cuts(context.scene, take)
    for area in context.screen.areas if context.screen else ():
        if area.type == "VIEW_3D":
            area.spaces.active.region_3d.view_perspective = "CAMERA"
            _fill_viewport(area, context.scene.render)


def _switch_at_cuts(scene: Any, take: Collection) -> None:
    """Bind each shot's camera to a marker, in place of an earlier take's."""
    markers = scene.timeline_markers
    for marker in [each for each in markers if each.camera and each.name == each.camera.data.name]:
        if properties(marker.camera).role == CAMERA:
            markers.remove(marker)
    cameras = [view.camera for view in stored_take(take).views]
    if len(cameras) > 1 and len({camera.video for camera in cameras}) == 1:
        objects: dict[int, Any] = members(take, CAMERA)
        for index, obj in objects.items():
            if path := cameras[index].trajectory:
                marker = markers.new(obj.data.name, frame=round(placement_of(take).frame(path.time[0])))
                marker.camera, marker.select = obj, False


def _fill_viewport(area: Any, render: Any) -> None:
    """Zoom and pan the camera's frame to the room between the toolbar and the sidebar."""
    regions = {region.type: region for region in area.regions}
    whole, left, right = (regions[kind].width for kind in ("WINDOW", "TOOLS", "UI"))
    height = regions["WINDOW"].height - 2 * (regions["HEADER"].height + regions["TOOL_HEADER"].height)
    size = render.resolution_x * render.pixel_aspect_x, render.resolution_y * render.pixel_aspect_y
    if (scale := min((whole - left - right) / size[0], height / size[1])) > 0:
        # At a factor of one, the frame's long side is as long as the region's.
        factor = FRAME_SHARE * scale * max(size) / max(whole, regions["WINDOW"].height)
        view = area.spaces.active.region_3d
        view.view_camera_zoom = 50 * (2 * math.sqrt(factor) - math.sqrt(2))
        view.view_camera_offset = (right - left) / (4 * whole * factor), 0
