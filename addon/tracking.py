"""The sidebar's settings as the arguments of `lamp-mocap track`."""

from collections.abc import Sequence
from pathlib import Path

import bpy
from bpy.types import Collection, Context

from ..core.errors import InputError
from ..core.formats.footage_kinds import VIDEO_SUFFIXES
from ..core.tracking.settings import STAGES
from .preferences import cache_folder, preference
from .settings import user_path
from .takes.lookup import PERSON, Properties, members, person_of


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
        "rate": settings.has_rate and str(settings.rate),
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


def selected_people(context: Context, take: Collection) -> list[int]:
    """The ids of the take's people whose armature or body is selected."""
    selected = {person_of(context, obj) for obj in context.selected_objects or ()}
    return [person for person, armature in members(take, PERSON).items() if armature in selected]


def person_arguments(take: Collection, people: Sequence[int]) -> list[str]:
    """Those that keep only these people when the take's capture is tracked again."""
    from ..core.calibration.choosing import click_on
    from .takes.storage import stored_take

    stored, arguments = stored_take(take), []
    for person in people:
        if not (click := click_on(stored, person)):
            cause = f"is not seen by the first camera, {stored.views[0].camera.name}"
            raise InputError(members(take, PERSON)[person].name, cause, "Delete the other people instead")
        arguments.append(f"--person={','.join(map(str, click))}")
    return arguments


def is_about_cameras(note: str) -> bool:
    """Whether a note is about lenses and pixels, which only someone who inspects the take needs."""
    return note.startswith(("Camera ", "Blender renders lenses"))
