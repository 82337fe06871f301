"""The sidebar's settings as the arguments of `lamp-mocap track`, and showing the take that comes of it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Collection

from ..core.errors import InputError
from ..core.formats.footage_kinds import VIDEO_SUFFIXES
from ..core.tracking.settings import STAGES
from .preferences import cache_folder, preference
from .settings import user_path
from .takes.lookup import CAMERA, Properties, members, properties

STARTUP_CAMERA = (7.3589, -6.9258, 4.9583)  # where Blender's own file has it


def choose_videos(settings: Properties, paths: Sequence[Path]) -> None:
    """Make these videos, of one folder, what Track tracks."""
    for path in paths:
        if path.suffix.lower() not in VIDEO_SUFFIXES or not path.is_file():
            raise InputError(path, "is not a video", f"Choose {', '.join(VIDEO_SUFFIXES)} files")
    first, *others = sorted(paths)
    settings.source, settings.capture = "FOLDER", str(first)
    for path in others:
        settings.more_videos.add().name = path.name


def chosen_paths(settings: Properties) -> list[Path]:
    """The capture or videos that the sidebar names."""
    if not settings.capture:
        remedy = "Press Video, drop one on the viewport, or press Load Demo"
        raise InputError("Capture", "is empty", remedy)
    first = user_path(settings.capture)
    return [first, *(first.parent / video.name for video in settings.more_videos)]


def track_arguments(
    settings: Properties, captures: Sequence[Path], result: Path, are_scene_cameras: bool = False
) -> list[str]:
    """Values are joined to their options, so that none can be taken for an option itself.

    The user's own cameras stay where they are, so a take that is tracked through them keeps their world.
    """
    is_folder, rtmpose_folder = not are_scene_cameras, preference("rtmpose_folder")
    values = {
        "calibration": is_folder and settings.calibration and user_path(settings.calibration),
        "trajectory": is_folder and settings.trajectory and user_path(settings.trajectory),
        "fps": is_folder and settings.has_frame_rate and str(settings.frame_rate),
        "sync": settings.sync,
        "height": is_folder and settings.has_height and str(settings.height),
        "detector": user_path(rtmpose_folder)
        if settings.detector == "rtmpose" and rtmpose_folder
        else settings.detector,
        "cache": cache_folder(),
        "floor": settings.has_floor_height and str(settings.floor_height),
        "lookahead": settings.has_lookahead and str(settings.lookahead),
        "weights": settings.weights and user_path(settings.weights),
    }
    switches = {
        "redetect": settings.redetect,
        "offline": not bpy.app.online_access,
        "no-settle": not (is_folder and settings.settle),
        **{f"no-{stage}".replace("_", "-"): not getattr(settings, f"stage_{stage}") for stage in STAGES},
    }
    return [
        *("track", *map(str, captures), "-o", str(result)),
        *(f"--{name}={value}" for name, value in values.items() if value),
        *(f"--{name}" for name, is_on in switches.items() if is_on),
    ]


def is_about_cameras(note: str) -> bool:
    """Whether a note is about lenses and pixels, which only someone who inspects the take needs."""
    return note.startswith(("Camera ", "Blender renders lenses"))


def show_over_footage(context: Any, take: Collection) -> None:
    """Put the viewports in the take's first camera, unless the scene has a camera of the user's."""
    from .takes.cameras import look_through

    old = context.scene.camera
    if (
        old
        and not properties(old).role
        and (old.animation_data or math.dist(old.location, STARTUP_CAMERA) > 1e-3)
    ):
        return
    look_through(context.scene, next(iter(members(take, CAMERA).values())))
    for area in context.screen.areas if context.screen else ():
        if area.type == "VIEW_3D":
            area.spaces.active.region_3d.view_perspective = "CAMERA"
