"""What the files and the user say of a capture, which calibration may not overrule."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..footage import Footage


@dataclass(frozen=True)
class Stated:
    source: str = "capture"  # what errors name
    unknown_lenses: frozenset[str] = frozenset()  # names of cameras whose lens is a guess
    unknown_poses: frozenset[str] = frozenset()
    footage: Mapping[str, Footage] = field(default_factory=dict)  # of those cameras, by name
    has_up: bool = True  # the world's Z was stated to be up
    has_scale: bool = True  # its unit is meant to be real; not so in structure from motion
    is_inertial: bool = False  # an IMU measured both
    height_m: float | None = None  # the people's usual height
    sync: str = "auto"  # a key of formats.options.SYNC_METHODS
    may_correct: bool = True  # whether stated cameras may be corrected

    @property
    def may_shift_clocks(self) -> bool:
        return self.sync in ("auto", "keypoints")
