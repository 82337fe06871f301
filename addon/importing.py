"""Bringing takes into the user's scene and out of it, with their flags."""

from collections.abc import Sequence
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Collection

from ..core.take import Take
from .cleanup.flag_list import clear_flags
from .cleanup.flags import check
from .preferences import licensed_body
from .scene import build_take
from .takes.lookup import placement_of
from .takes.placement import Placement
from .takes.removal import remove_take


def add_take(take: Take, placement: Placement | None = None) -> Collection:
    """Build `take` in the current scene, flag it, and turn the viewports to it."""
    collection = build_take(take, placement)
    if take.tracks:
        check(collection, take.tracks)
        _frame_views(take, placement_of(collection))
    return collection


def import_motions(
    paths: Sequence[Path], fps: float | None = None, up: str | None = None, animation: str | None = None
) -> list[Collection]:
    """Add a take for each file, or none if one is bad. The rest is as in `motion_files.read_motion`."""
    from .motion_files import read_motion

    takes, added = [read_motion(path, licensed_body(), fps, up, animation) for path in paths], []
    try:
        for take in takes:
            added.append(add_take(take))
    except BaseException:
        for collection in added:
            delete_take(collection)
        raise
    return added


def delete_take(collection: Collection) -> None:
    assert bpy.context.scene
    clear_flags(bpy.context.scene, collection)
    remove_take(collection)


def _frame_views(take: Take, placement: Placement) -> None:
    low, high = np.percentile(np.concatenate([track.pelvis for track in take.tracks]), (2, 98), axis=0)
    for area in bpy.context.screen.areas if bpy.context.screen else ():
        if area.ui_type == "TIMELINE" and not bpy.app.background:
            with bpy.context.temp_override(area=area, region=area.regions[-1]):
                bpy.ops.action.view_all()
        view = getattr(area.spaces.active, "region_3d", None)
        if view and view.view_perspective != "CAMERA":
            view.view_location = placement.to_scene((low + high) / 2)
            view.view_distance = (3.5 + np.linalg.norm(high - low)) * placement.units_per_m
