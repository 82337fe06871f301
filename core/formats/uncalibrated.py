"""Videos that come with no calibration, as cameras whose lenses and poses are still to be found."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..calibration.lenses import usual_lens
from ..capture import Camera
from ..errors import InputError
from ..names import natural_order
from .calibrations import SUPPORTED
from .folders import Listing
from .footage import VIDEO_SUFFIXES
from .rig import UNKNOWN_SIZE, Rig

FORMAT = "video with no calibration"
# Every pair is compared, and more videos than this are seldom of one performance.
MAX_VIDEOS = 8


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def list_videos(paths: Sequence[Path]) -> Listing:
    """Videos that the user named, as if they were all that their folder held."""
    for path in paths:
        if not path.exists():
            raise InputError(path, "does not exist", "Check the path")
        if not is_video(path):
            raise InputError(path, "is not a video", "Give one folder or calibration, or else only videos")
    files = sorted({path.parent.resolve() / path.name for path in paths}, key=natural_order)
    try:
        return Listing(Path(os.path.commonpath([file.parent for file in files])), files, {})
    except ValueError:
        raise InputError(
            files[0], "is on another drive than the other videos", "Keep them together"
        ) from None


def rig_of_videos(listing: Listing, videos: Sequence[Path]) -> Rig:
    """A camera for each of the listing's `videos`, named after it."""
    if not videos:
        raise InputError(listing.folder, "holds no video and no calibration", SUPPORTED)
    if len(videos) > MAX_VIDEOS:
        cause = f"holds {len(videos)} videos and no calibration, and the limit is then {MAX_VIDEOS}"
        raise InputError(listing.folder, cause, "Choose the videos of one performance")
    names = [video.stem for video in videos]
    if len(set(names)) < len(names):
        names = [video.relative_to(listing.folder).as_posix() for video in videos]
    lens = usual_lens(UNKNOWN_SIZE)
    cameras = tuple(Camera(name, lens, np.eye(4), video=v) for name, v in zip(names, videos, strict=True))
    everyone = frozenset(names)
    source = videos[0] if len(videos) == 1 else listing.folder
    return Rig(source, FORMAT, cameras, unknown_lenses=everyone, unknown_poses=everyone)


def topmost_videos(listing: Listing) -> list[Path]:
    """Those in deeper folders are other takes, or by-products."""
    videos = list(filter(is_video, listing.files))
    return [video for video in videos if len(video.parts) == min(len(other.parts) for other in videos)]
