"""A take in the scene: building it, retiming it, and reading it back as it is now animated.

Takes go in and come out in the capture's own world and on its clock. `takes.placement_of` converts to frames
and to Blender's world.
"""

import math
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Scene

from ..core.errors import InputError
from ..core.take import Take
from .animation.editing import require_editable, require_saved
from .animation.keys import SAME_FRAME
from .animation.retiming import stretch, stretched
from .inspect.inspect_settings import study
from .takes.armatures import build_armatures, key_track, read_track, tracked_frames
from .takes.bodies import build_body
from .takes.cameras import build_cameras, look_through
from .takes.floor import build_floor, floor_height
from .takes.lookup import (
    CAMERA,
    PERSON,
    members,
    new_take,
    placement_of,
    properties,
    set_placement,
    takes_in,
)
from .takes.placement import Placement, frame_rate, units_per_metre
from .takes.removal import remove_take, shot_markers
from .takes.storage import store_take, stored_take

MAX_FRAME = 1_048_574  # Blender's
# A take that starts within this of zero keeps its clock and its world; further ones are moved.
NEAR_S, NEAR_M = 600.0, 100.0


def build_take(take: Take, placement: Placement | None = None) -> Collection:
    """Add `take` to the current scene as a new collection, and make it the active take."""
    scene = bpy.context.scene
    assert scene
    placement = placement or place(take, scene)
    first, last = (placement.frame(time) if take.tracks else 1 for time in take.time_range)
    if last > MAX_FRAME:
        cause = f"would end at frame {last:.0f}, and Blender's last is {MAX_FRAME}"
        raise InputError(take.name, cause, "Lower the scene's frame rate, or split the capture")
    collection = new_take(take.name, placement, scene)
    try:
        store_take(collection, take)
        build_floor(collection, take, placement)
        notes = build_cameras(collection, [view.camera for view in take.views], placement)
        properties(collection).notes = "\n".join([*take.notes, *notes])
        for armature, track in zip(
            build_armatures(collection, take.tracks, placement), take.tracks, strict=True
        ):
            build_body(collection, armature, track.rest_points, placement)
            key_track(armature, track, placement)
    except BaseException:
        remove_take(collection)
        raise
    properties(scene).take = collection
    if scene.camera is None and take.views:
        look_through(scene, members(collection, CAMERA)[0])
    if take.tracks:
        _show_frames(scene, first, last, keep=_has_other_animation(scene, collection))
    return collection


def show_times(placement: Placement, start: float, end: float) -> None:
    """Make the scene's frame range that of these times, to the frames around them."""
    scene: Any = bpy.context.scene
    scene.frame_start = math.floor(placement.frame(start) + SAME_FRAME)
    scene.frame_end = math.ceil(placement.frame(end) - SAME_FRAME)


def _has_other_animation(scene: Scene, collection: Collection) -> bool:
    return any(obj.animation_data for obj in set(scene.objects) - set(collection.all_objects))


def _show_frames(scene: Scene, start: float, end: float, keep: bool) -> None:
    """Set the playback range, or only widen it if it was chosen for other animation."""
    first, last = math.ceil(start - SAME_FRAME), math.floor(end + SAME_FRAME)
    if keep:
        first, last = min(first, scene.frame_start), max(last, scene.frame_end)
    scene.frame_start, scene.frame_end = first, max(first, last)
    scene.frame_set(min(max(scene.frame_current, scene.frame_start), scene.frame_end))


def place(take: Take, scene: Scene) -> Placement:
    """Where `take` belongs. It shares a moved clock or world with a nearby take, so that the two line up."""
    fps, others = frame_rate(scene), [placement_of(other) for other in takes_in(scene)]
    seen = [view.detections.time[0] for view in take.views if len(view.detections)]
    first = take.time_range[0] if take.tracks else min(seen, default=0.0)
    zeros = [0.0, *(other.start_s for other in others)]
    zero = next((zero for zero in zeros if -1 / fps < first - zero < NEAR_S), first)
    # Less than a frame is given up for the first key to sit on a whole frame.
    start_s = first - max(round((first - zero) * fps), 0) / fps

    spots = [track.pelvis[0] for track in take.tracks]
    spots = spots or [view.camera.T_world_cam(np.array([first]))[0, :3, 3] for view in take.views]
    spot = np.append(np.median(spots, 0)[:2] if spots else (0, 0), take.floor_height)
    origins = [(0.0, 0.0, 0.0), *(other.origin for other in others)]
    origin = next((o for o in origins if math.dist(o, spot) < NEAR_M), tuple(spot.round().tolist()))
    return Placement(float(start_s), fps, origin, units_per_metre(scene))


def retime_take(collection: Collection) -> None:
    """Move the take's keys so that it plays at its true speed at the scene's present frame rate. The user's
    keys and layers on its objects move along, as do those of the copies that they keep in it."""
    scene, was = bpy.context.scene, placement_of(collection)
    assert scene
    objects = [obj for obj in collection.all_objects if properties(obj).token == properties(collection).token]
    objects = [obj for obj in objects if properties(obj).role]
    for block in (collection, *objects):
        require_saved(block, overrides=False)
    for obj in objects:
        require_editable(obj)
    factor, people = frame_rate(scene) / was.fps, members(collection, PERSON).values()
    frames = np.concatenate([np.zeros(0), *map(tracked_frames, people)])
    if stretched(frames, factor).max(initial=0) > MAX_FRAME:
        raise InputError(
            collection.name, f"would end after Blender's last frame, {MAX_FRAME}", "Lower the rate"
        )
    parts = {part for obj in objects for part in (obj.data, getattr(obj.data, "shape_keys", None)) if part}
    stretch([*objects, *(part for part in parts if not part.library)], factor)
    for obj in objects:
        properties(obj).step_frames *= factor
    for marker in shot_markers(collection):
        marker.frame = round(float(stretched(marker.frame, factor)))
    for ranged in (study(collection), *study(collection).exclusions):
        ends = stretched((ranged.first_frame, ranged.last_frame), factor)
        ranged.first_frame, ranged.last_frame = (round(end) for end in ends)
    set_placement(collection, replace(was, fps=frame_rate(scene)))
    properties(collection).revision += "+"  # caches hold frames
    # A playback range that the user has narrowed stays.
    if len(frames) and scene.frame_start < frames.min() + 1 and scene.frame_end > frames.max() - 1:
        first, last = stretched((frames.min(), frames.max()), factor)
        _show_frames(scene, first, last, keep=_has_other_animation(scene, collection))


def read_take(collection: Collection) -> Take:
    """The take with its people and its floor as they now are. Cameras and detections are as tracked."""
    placement, take = placement_of(collection), stored_take(collection)
    tracks = [read_track(armature, placement) for armature in members(collection, PERSON).values()]
    take = replace(take, tracks=tuple(track for track in tracks if track is not None))
    height = floor_height(collection)
    if height is None or abs(height - take.floor_height) < 1e-5:
        return take
    return replace(take, floor_height=height, floor_source="given")
