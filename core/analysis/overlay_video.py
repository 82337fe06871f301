"""All of a take's cameras, with their overlays, as one video or one picture."""

from pathlib import Path

import cv2
import numpy as np

from ..errors import InputError
from ..files import replacing
from ..progress import Progress, silent
from .overlay import Overlay

CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".avi": "MJPG"}
STILLS = (".png", ".jpg", ".jpeg")
SIZE = (1920, 1080)


def write_overlay(
    overlay: Overlay,
    path: Path,
    start_s: float = -np.inf,
    end_s: float = np.inf,
    size: tuple[int, int] = SIZE,
    progress: Progress = silent,
) -> None:
    """A video at the take's own rate, or for a picture's suffix the frame at `start_s`."""
    take, suffix = overlay.take, path.suffix.lower()
    if suffix not in (*CODECS, *STILLS):
        raise InputError(path, "is not a video or a picture", f"Use {', '.join([*CODECS, *STILLS])}")
    if not take.views or not take.tracks:
        cause = "holds nobody" if take.views else "has no cameras"
        raise InputError(take.name, cause, "Use a result that `lamp-mocap track` found people in")
    first, last = take.time_range
    step_s = min(track.step_s for track in take.tracks)
    if max(start_s, first) > min(end_s, last):
        cause = f"runs from {first:.2f} to {last:.2f} s, outside the times asked for"
        raise InputError(take.name, cause, "Choose times on the capture's clock")
    times = np.arange(max(start_s, first), min(end_s, last) + step_s / 2, step_s)
    sheet = overlay.sheet(times[0], size)
    with replacing(path) as scratch:
        if suffix in STILLS:
            scratch.write_bytes(cv2.imencode(suffix, sheet[..., ::-1])[1].tobytes())
            return
        codec = cv2.VideoWriter.fourcc(*CODECS[suffix])
        video = cv2.VideoWriter(str(scratch), cv2.CAP_FFMPEG, codec, round(1 / step_s, 2), sheet.shape[1::-1])
        try:
            for index, time in enumerate(times):
                progress("Drawing the overlays", index / len(times))
                video.write(cv2.cvtColor(overlay.sheet(time, size), cv2.COLOR_RGB2BGR))
        finally:
            video.release()
        # OpenCV's writer reports no error of its own.
        if cv2.VideoCapture(str(scratch), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT) != len(times):
            raise OSError("the video came out incomplete")
    progress("Drawing the overlays", 1.0)
