"""The sidebar's settings as the arguments of `lamp-mocap track`."""

from pathlib import Path

import bpy

from ..core.tracking.settings import STAGES
from .preferences import cache_folder, preference
from .settings import user_path
from .takes.lookup import Properties


def track_arguments(settings: Properties, capture: Path, result: Path) -> list[str]:
    """Values are joined to their options, so that none can be taken for an option itself."""
    is_folder, rtmpose_folder = settings.source == "FOLDER", preference("rtmpose_folder")
    values = {
        "calibration": is_folder and settings.calibration and user_path(settings.calibration),
        "trajectory": is_folder and settings.trajectory and user_path(settings.trajectory),
        "fps": is_folder and settings.has_frame_rate and str(settings.frame_rate),
        "sync": settings.sync,
        "height": settings.has_height and str(settings.height),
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
        "no-settle": not settings.settle,
        **{f"no-{stage}".replace("_", "-"): not getattr(settings, f"stage_{stage}") for stage in STAGES},
    }
    return [
        *("track", str(capture), "-o", str(result)),
        *(f"--{name}={value}" for name, value in values.items() if value),
        *(f"--{name}" for name, is_on in switches.items() if is_on),
    ]
