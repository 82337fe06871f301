"""A camera's frames and their times, whatever holds them. `formats.footage.open_footage` opens them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from .arrays import Floats, Image
from .capture import Camera
from .errors import InputError


@dataclass(frozen=True)
class Recorder:
    """What footage says of the device that filmed it. Most footage that was edited or shared says nothing."""

    device: str = ""  # such as "Apple iPhone 15"
    focal_35mm: float | None = None  # the lens's 35 mm equivalent, before any crop for video or stabilising


class PastTheEnd(InputError):
    """A video that was trimmed without encoding it again lists frames after its end."""


class Footage(ABC):
    """Frames are quickest to read in order."""

    recorder = Recorder()
    rotation_deg = 0  # by which its frames are turned from how they are stored

    def __init__(self, camera: Camera, path: Path) -> None:
        self.camera, self.path, self.files = camera, path, [path]

    @cached_property
    @abstractmethod
    def times(self) -> Floats:
        """Of each frame, increasing, on the footage's own clock."""

    @abstractmethod
    def frame(self, index: int) -> Image: ...

    @cached_property
    def size(self) -> tuple[int, int]:
        height, width = self.frame(0).shape[:2]
        return width, height

    def release(self) -> None:  # noqa: B027
        """Free what decoding holds. Frames can still be read."""

    def times_of(self, numbers: Floats) -> Floats:
        """The times of frames as other tools number them."""
        last = len(self.times) - 1
        step = float(np.median(np.diff(self.times))) if last else 1 / self.camera.frame_rate
        inside = numbers.clip(0, last)
        return np.interp(inside, np.arange(last + 1), self.times) + (numbers - inside) * step

    def index_at(self, time: float) -> int | None:
        """The frame nearest to a time on the capture's clock; None before and after the footage."""
        time -= self.camera.time_offset_s
        start, end = Footage.times_of(self, np.array([-0.51, len(self.times) - 0.49]))
        return int(abs(self.times - time).argmin()) if start <= time <= end else None

    def frame_at(self, time: float) -> Image | None:
        index = self.index_at(time)
        with suppress(PastTheEnd):
            return None if index is None else self.frame(index)
        return None

    def frames(self, indices: Iterable[int]) -> Iterator[Image]:
        """The frames at increasing indices, for as long as there are any."""
        with suppress(PastTheEnd):
            yield from map(self.frame, indices)
