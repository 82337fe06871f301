"""Telling calibration files apart, and reading any of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .aria import read_aria
from .cameras.anipose import read_anipose
from .cameras.datasets import read_gopro_table, read_hot3d, read_shelf
from .cameras.reconstructions import read_colmap, read_transforms
from .cameras.yaml_files import read_easymocap, read_kalibr
from .limits import MAX_CAMERAS, check_limit
from .native import read_native
from .rig import Rig
from .text import peek, reading

SUPPORTED = (
    "Supported: a capture.toml; a Project Aria recording; or a calibration from Pose2Sim, anipose, "
    "FreeMoCap, Caliscope, EasyMocap, Kalibr, COLMAP (as text), transforms.json, Ego-Exo4D, HOT3D or "
    "4D Association"
)


@dataclass(frozen=True)
class Format:
    what: str
    name: str  # a pattern for the file's name
    start: str  # a pattern to look for near the top of the file; empty if the name is enough
    read: Callable[[Path, float], Rig]  # given the frame rate of numbered images
    is_folder: bool = False  # whether the files in one folder make one calibration


# In a folder with several kinds, the first is read.
FORMATS = (
    Format("a capture.toml", r"capture\.toml", "", read_native),
    Format("a capture.toml", r".*\.toml", r"\[\[camera\]\]", read_native),
    Format("a Project Aria recording", r".*(?<!_noimagestreams)\.vrs", "", lambda path, _: read_aria(path)),
    Format("Project Aria's calibration", r"online_calibration\.jsonl", "", lambda path, _: read_aria(path)),
    Format("Caliscope's calibration", r"camera_array\.toml", "", lambda path, _: read_anipose(path)),
    Format("a calibration", r".*\.toml", r"(?m)^\s*matrix\s*=", lambda path, _: read_anipose(path)),
    Format("EasyMocap's calibration", r"(ex|in)tri\.ya?ml", "", lambda path, _: read_easymocap(path), True),
    Format("a Kalibr camchain", r".*\.ya?ml", r"(?m)^cam0:", lambda path, _: read_kalibr(path)),
    Format("COLMAP's text model", r"(cameras|images)\.txt", "", read_colmap, True),
    Format("a transforms.json", r"transforms.*\.json", "", read_transforms),
    Format("a transforms.json", r".*\.json", r'"transform_matrix"', read_transforms),
    Format("a GoPro table", r".*\.[ct]sv", r"(?i)intrinsics.0", lambda path, _: read_gopro_table(path)),
    Format("HOT3D's camera models", r".*\.json", r'"projectionParams"', lambda path, _: read_hot3d(path)),
    Format("a calibration", r".*\.json", r'"RT"', lambda path, _: read_shelf(path), True),
    Format("a calibration", r".*calib.*\.toml", "", lambda path, _: read_anipose(path)),
)


def format_of(path: Path) -> Format | None:
    named = (form for form in FORMATS if re.fullmatch(form.name, path.name.lower()))
    return next((form for form in named if not form.start or re.search(form.start, peek(path))), None)


def read_calibration(path: Path, frame_rate: float) -> Rig:
    if not path.is_file():
        raise InputError(path, "is not a file" if path.exists() else "does not exist", "Check the path")
    if (form := format_of(path)) is None:
        if path.name.lower() in ("cameras.bin", "images.bin"):
            remedy = "Convert it with `colmap model_converter --output_type TXT`"
            raise InputError(path, "is COLMAP's binary model", remedy)
        raise InputError(path, "is not a known capture or calibration file", SUPPORTED)
    with reading(path, form.what):
        rig = form.read(path, frame_rate)
    names = [camera.name for camera in rig.cameras]
    if not names:
        raise InputError(
            path, "holds no calibrated camera", "Calibrate the cameras, and export the file again"
        )
    check_limit(path, len(names), MAX_CAMERAS, "cameras")
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(path, f"has two cameras named {twice[0]!r}", "Give each its own name")
    return rig
