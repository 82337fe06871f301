"""Keypoints as a file gives them."""

from dataclasses import dataclass

from ...arrays import Floats


@dataclass(frozen=True)
class RawKeypoints:
    """A row per detected person, in any order. Values may be NaN."""

    stamps: Floats  # [N] frame numbers, or times
    keypoints: Floats  # [N, 21, 3]
    are_frames: bool
    unit_s: float | None = None  # of times, if the file says
    frame_range: tuple[float, float] | None = None  # the first and last frame, empty ones included
