"""The sidebar's list of findings, and going to one."""

from typing import Any

import bpy
import numpy as np
from bpy.props import CollectionProperty, IntProperty, PointerProperty
from bpy.types import Collection, Context, WindowManager

from ..studies import analyzed
from ..takes.lookup import CAMERA, PERSON, active_take, members, placement_of
from .inspect_settings import ALL_CAMERAS, ranking, shown, study

# After a jump the viewport stands this far from the person, and reaches about this far above and below them.
FRAMING_M, HALF_VIEW_M = 4.5, 1.8
SLACK_S = 0.5  # a finding's range is solved again with this much on either side


def _jump(_: Any, context: Context) -> None:
    """Go to the chosen finding: its worst frame, its person, its camera, and its range for solving again."""
    take, chosen, scene = active_take(context), ranking(context).chosen, context.scene
    if take is None or scene is None or chosen < 0:
        return
    analysis, placement, kept = analyzed(take, "findings"), placement_of(take), study(take)
    if analysis.inspection is None or chosen >= len(analysis.inspection.findings):
        return
    finding = analysis.inspection.findings[chosen]
    scene.frame_set(round(placement.frame(finding.time)))
    kept.has_range = not finding.is_of_a_camera
    first, last = analysis.inspection.take.time_range
    kept.first_frame = round(placement.frame(min(finding.start, max(first, finding.start - SLACK_S))))
    kept.last_frame = round(placement.frame(max(finding.end, min(last, finding.end + SLACK_S))))
    views = analysis.inspection.take.views
    for index in members(take, CAMERA):
        if views[index].camera.name == finding.camera and shown(scene).camera != ALL_CAMERAS:
            shown(scene).camera = str(index)
    activate(context, take, finding.person)
    for window in getattr(context.window_manager, "windows", ()):
        for area in window.screen.areas:
            if area.type == "VIEW_3D":
                view = area.spaces.active.region_3d
                view.view_perspective = "PERSP"
                # The person stands in the middle of what the camera view leaves free.
                drop_m = shown(scene).picture * shown(scene).picture_size * HALF_VIEW_M
                up = np.array(view.view_rotation.to_matrix())[:, 1]
                view.view_location = placement.to_scene(finding.place - drop_m * up)
                view.view_distance = FRAMING_M * placement.units_per_m
            elif area.type == "DOPESHEET_EDITOR" and not bpy.app.background:
                _scroll_to_playhead(context, window, area)


def _scroll_to_playhead(context: Any, window: Any, area: Any) -> None:
    region = next(region for region in area.regions if region.type == "WINDOW")
    if not 0 <= region.view2d.view_to_region(context.scene.frame_current, 0, clip=False)[0] < region.width:
        with context.temp_override(window=window, area=area, region=region):
            bpy.ops.action.view_frame()


def activate(context: Context, take: Collection, person: int | None) -> None:
    """Select only this person, if they are in the scene."""
    from ..takes.armatures import leave_edit_modes

    layer, armature = context.view_layer, None if person is None else members(take, PERSON).get(person)
    if layer is None or armature is None or armature.name not in layer.objects:
        return
    leave_edit_modes()
    for other in list(layer.objects.selected):
        other.select_set(False)
    armature.select_set(True)
    layer.objects.active = armature


class Ranking(bpy.types.PropertyGroup):
    """The rows of the list of findings. It is not saved: findings are worked out from the take."""

    __annotations__ = {
        "rows": CollectionProperty(type=bpy.types.PropertyGroup),
        "chosen": IntProperty(name="Finding", description="Jump to it", default=-1, update=_jump),
    }


CLASSES = (Ranking,)


def register() -> None:
    setattr(WindowManager, "lamp_mocap_ranking", PointerProperty(type=Ranking))


def unregister() -> None:
    delattr(WindowManager, "lamp_mocap_ranking")
