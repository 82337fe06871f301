"""A camera's footage: a video, a folder of numbered images, or one stream of a Project Aria recording."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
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
from .limits import MAX_IMAGE_SIDE_PX, check_limit
from .text import reading

# FFmpeg would print its own complaints beside our one message. OpenCV reads these as it starts.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")

VIDEO_SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".m4v", ".webm", ".mts", ".mpg", ".mpeg", ".wmv")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
# Decoding this many frames costs about as much as a seek.
MAX_SKIP_FRAMES = 40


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
    def __init__(self, camera: Camera, path: Path) -> None:
        super().__init__(camera, path)
        with reading(path, "a video"):
            if _lacks_its_end(path):
                raise self._broken("is cut short")
        self._rewind()
        check_limit(path, max(self.size), MAX_IMAGE_SIDE_PX, "pixels a side")

    def _rewind(self) -> None:
        import cv2

        self._decoder = cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG)
        self._index = -1  # of the frame that was decoded last
        if not self._decoder.isOpened():
            raise self._broken("is cut short, or is not a video that FFmpeg can read")
        # Phones store frames sideways with a tag that turns them. Calibrations are made either way.
        for is_turned in (1, 0):
            self._decoder.set(cv2.CAP_PROP_ORIENTATION_AUTO, is_turned)
            width, height = map(self._decoder.get, (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
            self.size = int(width), int(height)
            if (width - height) * (self.camera.lens.size[0] - self.camera.lens.size[1]) >= 0:
                break

    @cached_property
    def times(self) -> Floats:
        """From the packets' stamps, which takes no decoding and is right at variable rates."""
        import cv2

        packets = cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
        stamps = np.fromiter((packets.get(cv2.CAP_PROP_POS_MSEC) for _ in iter(packets.grab, False)), float)
        if not len(stamps):
            raise self._broken("holds no frame")
        times = np.unique(stamps[stamps >= 0]) / 1000  # a trimmed video keeps unshown frames before zero
        if 2 * len(times) <= len(stamps):  # the container has no stamps
            return np.arange(len(stamps)) / (self._decoder.get(cv2.CAP_PROP_FPS) or self.camera.frame_rate)
        return times

    def frame(self, index: int) -> Image:
        import cv2

        if not 0 <= index - self._index <= MAX_SKIP_FRAMES:
            self._seek(index)
        while self._index < index:
            if not self._decoder.grab():
                self._index = len(self.times)
                raise PastTheEnd(self.path, f"ends before frame {index}", "Copy it again if it should not")
            self._index = max(self._index + 1, self._stamped_index())
        return np.asarray(cv2.cvtColor(self._decoder.retrieve()[1], cv2.COLOR_BGR2RGB), np.uint8)

    def release(self) -> None:
        self._rewind()

    def _seek(self, index: int) -> None:
        """OpenCV seeks as if the rate were constant, so ask where it landed, and go back if need be."""
        import cv2

        for margin in (0, 8, 64, 512):
            if index > margin:
                self._decoder.set(cv2.CAP_PROP_POS_MSEC, self.times[index - margin] * 1000)
                self._index = self._stamped_index() if self._decoder.grab() else 0
                if 0 < self._index <= index:  # the last frames of an AVI file have no stamp
                    return
        self._rewind()

    def _stamped_index(self) -> int:
        """Of the frame that was decoded last. Counting would go wrong where one cannot be decoded."""
        import cv2

        stamp = (self._decoder.get(cv2.CAP_PROP_POS_MSEC) - self._delay_ms) / 1000
        return int(np.searchsorted(self.times, stamp - SAME_TIME_S))

    @cached_property
    def _delay_ms(self) -> float:
        """An AVI file stamps frames as they are decoded, which may be a few frames late."""
        import cv2

        if self.path.suffix.lower() != ".avi":
            return 0.0
        decoder = cv2.VideoCapture(str(self.path.resolve()), cv2.CAP_FFMPEG)
        return decoder.get(cv2.CAP_PROP_POS_MSEC) if decoder.grab() else 0.0

    def _broken(self, cause: str) -> InputError:
        return InputError(self.path, cause, "Copy it again, or convert it to H.264 in an .mp4 file")


def _lacks_its_end(path: Path) -> bool:
    """Whether an MP4 or QuickTime file ends inside its media data. FFmpeg would not say."""
    with path.open("rb") as file:
        while len(header := file.read(16)) == 16 and header[4:8].isalpha():
            size = int.from_bytes(header[8:] if header[:4] == b"\0\0\0\1" else header[:4])
            if header[4:8] == b"mdat" or size < 8:
                return file.tell() - 16 + size > path.stat().st_size
            file.seek(size - 16, os.SEEK_CUR)
    return False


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
