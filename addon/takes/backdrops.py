"""Each camera's video as its background image, in step with the take whatever the scene's frame rate."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection

from ...core.capture import Camera
from ...core.formats.footage_kinds import VIDEO_SUFFIXES
from ..animation.keys import new_action, write_keys
from .lookup import CAMERA, FLOOR, members, placement_of
from .placement import Placement
from .storage import stored_take

_APPLIES_ROTATION_TAGS = bpy.app.version >= (4, 4)


def add_backdrops(collection: Collection) -> bool:
    """Whether any camera got one. The viewport cannot show a fisheye's view, so those get none."""
    views = stored_take(collection).views
    added = [
        _add_backdrop(obj.data, camera, camera.video, placement_of(collection))
        for index, obj in members(collection, CAMERA).items()
        if (camera := views[index].camera).video and not camera.lens.is_fisheye
        if camera.video.suffix.lower() in VIDEO_SUFFIXES and camera.video.is_file()
    ]
    if any(added):
        members(collection, FLOOR)[0].display_type = "WIRE"  # or it would hide the real one
    return any(added)


def _add_backdrop(data: Any, camera: Camera, video: Path, placement: Placement) -> bool:
    try:
        clip = bpy.data.movieclips.load(str(video))  # only a clip tells the rate that Blender counts in
    except RuntimeError:  # a codec that Blender lacks
        return False
    size, rate, count = tuple(clip.size), clip.fps, clip.frame_duration
    bpy.data.movieclips.remove(clip)
    if not all(size):
        return False
    data.show_background_images, backdrop = True, data.background_images.new()
    backdrop.image, backdrop.alpha, backdrop.frame_method = bpy.data.images.load(str(video)), 1, "FIT"
    aspect = size[0] / size[1] / np.divide(*camera.lens.size)
    if not _APPLIES_ROTATION_TAGS and (degrees := _rotation_tag(video)):
        is_sideways = abs(np.log(aspect)) > 0.1
        backdrop.rotation = np.radians(degrees) if is_sideways or degrees == 180 else 0
        backdrop.scale = max(size) / min(size) if is_sideways else 1
    elif abs(aspect - 1) > 0.01:  # its pixels are not square
        backdrop.frame_method = "STRETCH"

    # A movie of one frame shows the frame that its offset names, and Blender rounds that down.
    backdrop.image_user.frame_duration, backdrop.image_user.frame_start = 1, -1_000_000
    ends = np.array([0, max(count - 1, 1)])
    frames = placement.frame(ends / rate + camera.time_offset_s)
    path = "background_images[0].image_user.frame_offset"
    write_keys(curves := new_action(data, f"{data.name} Footage"), path, frames, ends + 0.5)
    if camera.zoom is not None:
        time, zoom = camera.zoom.T
        write_keys(curves, "lens", placement.frame(time + camera.time_offset_s), data.lens * zoom)
    return True


def _rotation_tag(video: Path) -> float:
    import cv2

    return cv2.VideoCapture(str(video), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_ORIENTATION_META)
