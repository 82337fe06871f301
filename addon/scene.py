"""A take in the scene: building it, reading it back as it is now animated, and changing its people.

Takes go in and come out in the capture's own world and on its clock. `takes.placement_of` converts to frames
and to Blender's world.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Collection, Object, Scene

from ..core.errors import InputError
from ..core.take import Take, Track
from .animation.keys import SAME_FRAME, stretch
from .takes.armatures import build_armatures, key_track, read_track
from .takes.bodies import build_body
from .takes.cameras import build_cameras, look_through
from .takes.floor import build_floor, floor_height
from .takes.lookup import (
    BODY,
    CAMERA,
    PERSON,
    members,
    new_take,
    placement_of,
    properties,
    remove_objects,
    remove_take,
    set_placement,
    takes_in,
)
from .takes.placement import Placement, frame_rate, units_per_metre
from .takes.storage import store_take, stored_take

MAX_FRAME = 1_048_574  # Blender's
# A take that starts within this of zero keeps its clock and its world; further ones are moved.
NEAR_S, NEAR_M = 600.0, 100.0
# Proportions that differ by less than this are the same body.
SAME_BODY_M = 1e-4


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
        _add_people(collection, take.tracks)
    except BaseException:
        remove_take(collection)
        raise
    properties(scene).take = collection
    if scene.camera is None and take.views:
        look_through(scene, members(collection, CAMERA)[0])
    if take.tracks:
        _show_frames(scene, first, last, keep=_has_other_animation(scene, collection))
    return collection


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
    """Move the take's keys so that it plays at its true speed at the scene's present frame rate."""
    scene, was = bpy.context.scene, placement_of(collection)
    assert scene
    factor = frame_rate(scene) / was.fps
    for obj in collection.all_objects:
        if properties(obj).role:
            stretch(obj, factor)
            properties(obj).step_frames *= factor
    set_placement(collection, replace(was, fps=frame_rate(scene)))
    properties(collection).revision += "+"  # caches hold frames
    actions = [
        obj.animation_data.action for obj in members(collection, PERSON).values() if obj.animation_data
    ]
    if ends := [end for action in actions if action for end in action.frame_range]:
        _show_frames(scene, min(ends), max(ends), keep=_has_other_animation(scene, collection))


def read_take(collection: Collection) -> Take:
    """The take with its people and its floor as they now are. Cameras and detections are as tracked."""
    placement, take = placement_of(collection), stored_take(collection)
    tracks = [read_track(armature, placement) for armature in members(collection, PERSON).values()]
    take = replace(take, tracks=tuple(track for track in tracks if track is not None))
    height = floor_height(collection)
    if height is None or abs(height - take.floor_height) < 1e-5:
        return take
    return replace(take, floor_height=height, floor_source="given")


def write_track(collection: Collection, track: Track) -> Object:
    """Replace a person's animation, or add the person. New proportions get a new armature and body."""
    armature = members(collection, PERSON).get(track.person)
    if armature is None or not _has_proportions(armature, track):
        remove_person(collection, track.person)
        return _add_people(collection, [track])[0]
    key_track(armature, track, placement_of(collection))
    return armature


def _add_people(collection: Collection, tracks: Sequence[Track]) -> list[Object]:
    placement = placement_of(collection)
    armatures = build_armatures(collection, tracks, placement)
    for armature, track in zip(armatures, tracks, strict=True):
        build_body(collection, armature, track.rest_points, placement)
        key_track(armature, track, placement)
    return armatures


def _has_proportions(armature: Object, track: Track) -> bool:
    rest = np.array(json.loads(properties(armature).rest_points)) * armature.matrix_world.median_scale
    return np.allclose(rest, track.rest_points, rtol=0, atol=SAME_BODY_M)


def remove_person(collection: Collection, person: int) -> None:
    found = (members(collection, role).get(person) for role in (BODY, PERSON))
    remove_objects([obj for obj in found if obj is not None])
