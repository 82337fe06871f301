"""A camera's footage: a video, a folder of numbered images, or one stream of a Project Aria recording."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from ..arrays import Floats, Image
from ..capture import Camera
from ..errors import InputError
from ..footage import Footage, PastTheEnd
from ..geometry.timing import SAME_TIME_S
from ..names import natural_order
from .aria import AriaStream
from .clocks import numbers_in_names, times_of_numbers
from .footage_kinds import VIDEO_SUFFIXES as VIDEO_SUFFIXES
from .limits import MAX_IMAGE_SIDE_PX, check_limit
from .quicktime import read_movie
from .tables import open_table
from .text import reading

# FFmpeg would print its own complaints beside our one message. OpenCV reads these as it starts.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
# Decoding this many frames costs about as much as a seek.
MAX_SKIP_FRAMES = 40
# Aspect ratios that differ by less than this share are the same but for a codec's padding.
SAME_SHAPE = 0.03
# A frame that cannot be decoded is replaced by the next one if that is this near, and is otherwise black.
MAX_STAND_IN_S = 0.1
# A recording that was stopped abruptly may end in this much that cannot be decoded.
LOOSE_END_S = 1.0
# GVHMR copies every frame of its input into this file, at this rate whatever the input's was.
GVHMR_COPY, GVHMR_FPS = "0_input_video.mp4", 30.0
MAX_PROBED_VIDEOS = 8


def open_footage(camera: Camera) -> Footage:
    if (path := camera.video) is None:
        raise InputError(f"Camera {camera.name!r}", "has no footage", "Give it a video in the capture")
    if not path.exists():
        raise InputError(path, f"is missing (the footage of camera {camera.name!r})", "Put it back there")
    if path.suffix.lower() == ".vrs":
        return AriaStream(camera, path)
    is_images = path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES
    return ImageSequence(camera, path) if is_images else Video(camera, path)


class Video(Footage):
    """Frames come as a player shows them: turned by the rotation tag, and with square pixels.

    Calibrations are also made on the stored frames. If only those have the lens's shape, they come as stored.
    """

    def __init__(self, camera: Camera, path: Path) -> None:
        super().__init__(camera, path)
        with reading(path, "a video"):
            self._movie = read_movie(path)
        if self._movie.is_cut_short:
            raise self._broken("is cut short")
        self.recorder = self._movie.recorder
        self._rewind()
        check_limit(path, max(self.size), MAX_IMAGE_SIDE_PX, "pixels a side")

    def _rewind(self) -> None:
        import cv2

        self._decoder = decoder = cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG)
        self._index = -1  # of the frame that was decoded last
        decoder.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        width, height = (int(decoder.get(k)) for k in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        if not decoder.isOpened() or min(width, height) < 1:
            raise self._broken("is cut short, or is not a video that FFmpeg can read")
        across, down = decoder.get(cv2.CAP_PROP_SAR_NUM), decoder.get(cv2.CAP_PROP_SAR_DEN)
        shown_width = max(1, round(width * across / down)) if min(across, down) > 0 else width
        forms = [
            (turn, (height, side) if turn % 180 else (side, height))
            for turn in (round(decoder.get(cv2.CAP_PROP_ORIENTATION_META)) % 360, 0)
            for side in (shown_width, width)
        ]
        shape = self.camera.lens.size[0] / self.camera.lens.size[1]
        fitting = (form for form in forms if abs(form[1][0] / form[1][1] / shape - 1) < SAME_SHAPE)
        self.rotation_deg, self.size = next(fitting, forms[0])
        decoder.set(cv2.CAP_PROP_ORIENTATION_AUTO, int(self.rotation_deg != 0))

    @cached_property
    def times(self) -> Floats:
        """The file's own, unless a tool wrote it at a nominal rate."""
        stamps = self._stamps
        if (log := frame_log(self.path)) and len(log.times) == len(stamps):
            return log.times
        if self.path.name == GVHMR_COPY and abs((stamps[-1] * GVHMR_FPS) - (len(stamps) - 1)) < 0.5:
            return np.arange(len(stamps)) / self.camera.frame_rate
        return stamps

    @cached_property
    def _stamps(self) -> Floats:
        """From the packets' stamps, which takes no decoding and is right at variable rates."""
        import cv2

        packets = cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
        stamps = np.fromiter(
            (packets.get(cv2.CAP_PROP_POS_MSEC) / 1000 for _ in iter(packets.grab, False)), float
        )
        if not len(stamps):
            raise self._broken("is damaged, or holds no frame")
        if not self._movie.is_movie and 2 * len(np.unique(stamps)) <= len(stamps):  # it has no stamps
            return np.arange(len(stamps)) / (packets.get(cv2.CAP_PROP_FPS) or self.camera.frame_rate)
        if (stamps <= 0).sum() == 1:  # OpenCV 4.11 stamps a trimmed start with zeros; 4.14 counts it in
            stamps -= stamps[stamps >= self._movie.hidden_s - SAME_TIME_S].min(initial=stamps.max())
        times = np.unique(stamps[stamps >= 0])
        listed, rate = packets.get(cv2.CAP_PROP_FRAME_COUNT), packets.get(cv2.CAP_PROP_FPS)
        length_s = min(listed / (rate or np.inf), self._movie.shown_s)
        if self._movie.is_movie and len(stamps) < listed and times[-1] < length_s - LOOSE_END_S:
            raise self._damaged(times[-1])
        return times

    def frame(self, index: int) -> Image:
        import cv2

        if not 0 <= index - self._index <= MAX_SKIP_FRAMES:
            self._seek(index)
        while self._index < index:
            if not self._decoder.grab():
                self._index = len(self._stamps)
                raise self._undecoded(index)
            self._index = max(self._index + 1, self._stamped_index())
        if self._stamps[min(self._index, len(self._stamps) - 1)] - self._stamps[index] > MAX_STAND_IN_S:
            return np.zeros((*self.size[::-1], 3), np.uint8)  # the decoder has passed over a damaged stretch
        image = cv2.cvtColor(self._decoder.retrieve()[1], cv2.COLOR_BGR2RGB)
        return np.asarray(
            image if image.shape[1::-1] == self.size else cv2.resize(image, self.size), np.uint8
        )

    def _undecoded(self, index: int) -> InputError:
        import cv2

        self._rewind()
        if not self._decoder.grab():
            codec = int(self._decoder.get(cv2.CAP_PROP_FOURCC)).to_bytes(8, "little", signed=True)[:4]
            name = codec.decode("ascii", "ignore").strip("\0 ").upper().replace("AV01", "AV1") or "unknown"
            return self._broken(f"cannot be decoded: it is damaged, or its codec ({name}) is not supported")
        self._index = len(self._stamps)
        if (
            self._stamps[index:].min(initial=np.inf)
            < min(self._stamps[-1], self._movie.shown_s) - LOOSE_END_S
        ):
            return self._damaged(self._stamps[index])
        return PastTheEnd(self.path, f"ends before frame {index}", "Copy it again if it should not")

    def release(self) -> None:
        self._rewind()

    def _seek(self, index: int) -> None:
        """OpenCV seeks as if the rate were constant, so ask where it landed, and go back if need be."""
        import cv2

        for margin in (0, 8, 64, 512):
            if index > margin:
                self._decoder.set(cv2.CAP_PROP_POS_MSEC, self._stamps[index - margin] * 1000)
                self._index = self._stamped_index() if self._decoder.grab() else 0
                if 0 < self._index <= index:  # the last frames of an AVI file have no stamp
                    return
        self._rewind()

    def _stamped_index(self) -> int:
        """Of the frame that was decoded last. Counting would go wrong where one cannot be decoded."""
        import cv2

        stamp = (self._decoder.get(cv2.CAP_PROP_POS_MSEC) - self._delay_ms) / 1000
        return int(np.searchsorted(self._stamps, stamp - SAME_TIME_S))

    @cached_property
    def _delay_ms(self) -> float:
        """An AVI file stamps frames as they are decoded, which may be a few frames late."""
        import cv2

        if self.path.suffix.lower() != ".avi":
            return 0.0
        decoder = cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG)
        return decoder.get(cv2.CAP_PROP_POS_MSEC) if decoder.grab() else 0.0

    def _damaged(self, time: float) -> InputError:
        return self._broken(f"is damaged: it cannot be decoded from {time:.1f} s on")

    def _broken(self, cause: str) -> InputError:
        return InputError(self.path, cause, "Copy it again, or convert it to H.264 in an .mp4 file")


@dataclass(frozen=True)
class FrameLog:
    start_s: float  # of the first frame of any camera, on the recorder's clock
    times: Floats  # of one video's frames, since then


def frame_log(video: Path) -> FrameLog | None:
    """When each frame was taken, from the table that Caliscope keeps beside cam_N.mp4."""
    files = (video.with_name(name) for name in ("timestamps.csv", "frame_time_history.csv"))
    number, file = (
        re.fullmatch(r"(?:cam|port)_([0-9]{1,9})", video.stem),
        next(filter(Path.is_file, files), None),
    )
    if (
        not number
        or not file
        or not (column := (table := open_table(file, min_width=2)).find("cam_id", "port"))
    ):
        return None
    rows = table.numbers([column, "frame_time"])
    rows = rows[np.isfinite(rows).all(1)]
    times = np.unique(rows[rows[:, 0] == int(number[1]), 1])
    return FrameLog(start := float(rows[:, 1].min()), times - start) if len(times) else None


def stated_rates(videos: Iterable[Path]) -> list[tuple[float, int]]:
    """The mean frame rate and the count of frames in each video's header. Unreadable ones are left out."""
    found = []
    for path in islice(videos, MAX_PROBED_VIDEOS):
        import cv2

        video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
        if (rate := video.get(cv2.CAP_PROP_FPS)) > 0:
            found.append((rate, int(video.get(cv2.CAP_PROP_FRAME_COUNT))))
    return found


class ImageSequence(Footage):
    """Each image's time is the number in its name, so missing frames leave a gap."""

    def __init__(self, camera: Camera, path: Path) -> None:
        super().__init__(camera, path)
        with reading(path, "a folder of images"):
            files = sorted(images_in(path), key=natural_order) if path.is_dir() else [path]
        if not files:
            raise InputError(path, "holds no image", f"Use {', '.join(IMAGE_SUFFIXES)} files")
        numbers = numbers_in_names(files) if len(files) > 1 else np.zeros(1)
        if numbers is None:
            cause = "its images do not each have a frame number of their own"
            raise InputError(path, cause, "Keep one camera's images in the folder, named like 000123.png")
        self.files, self._numbers = [files[index] for index in numbers.argsort()], np.sort(numbers)

    @cached_property
    def times(self) -> Floats:
        return times_of_numbers(self._numbers, self.camera.frame_rate)

    def times_of(self, numbers: Floats) -> Floats:
        if np.isin(numbers, self._numbers).all():
            return self.times[np.searchsorted(self._numbers, numbers)]
        return super().times_of(numbers)

    def frame(self, index: int) -> Image:
        import cv2

        file = self.files[index]
        with reading(file, "an image"):
            data = np.fromfile(file, np.uint8)  # OpenCV cannot open accented paths on Windows
        image = None
        with suppress(cv2.error):  # an empty file, or an image past OpenCV's limit
            image = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)
        if image is None:
            raise InputError(file, "is cut short, or is not an image", "Copy it again, or remove it")
        if index and image.shape[1::-1] != self.size:
            raise InputError(
                file, "differs in size from the first image", "Keep one camera's images together"
            )
        return np.asarray(image, np.uint8)


def images_in(folder: Path) -> Iterator[Path]:
    return (
        file for file in folder.iterdir() if file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != "."
    )
