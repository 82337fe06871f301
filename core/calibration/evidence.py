"""A capture with the samples that calibration judges it by."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..capture import Camera, Capture, View
from .glimpses import Glimpses, glimpse, instants_of
from .stereo import Meetings, meet_all, miss_of
from .strides import SCALES, Strides, sample_strides, strides_of
from .worlds import UP, moved

INSTANTS = 40
MIN_MEETINGS = 10


class Evidence:
    """Samples are drawn when first needed. Changes give new evidence, with a note for the user."""

    def __init__(self, capture: Capture) -> None:
        self.capture, self.cameras = capture, [view.camera for view in capture.views]

    @cached_property
    def glimpses(self) -> list[Glimpses]:
        times = np.sort(
            np.concatenate([instants_of(view.detections.time, 400) for view in self.capture.views])
        )
        instants = instants_of(times, INSTANTS)
        return [glimpse(view, instants) for view in self.capture.views]

    @cached_property
    def meetings(self) -> list[Meetings]:
        return meet_all(self.glimpses)

    @cached_property
    def misses(self) -> dict[int, float]:
        """`miss_of` each camera that can be judged."""
        misses = {k: miss_of(k, own, self.meetings) for k, own in enumerate(self.glimpses)}
        return {k: miss for k, miss in misses.items() if miss is not None}

    @cached_property
    def steps(self) -> list[tuple[Glimpses, Glimpses]]:
        return sample_strides(self.capture.views)

    @cached_property
    def strides(self) -> Strides | None:
        return strides_of(self.steps, self.cameras)

    @property
    def agreement(self) -> float:
        """The share of instants at which the best pair of cameras saw the same person in one place."""
        return max((meeting.share for meeting in self.meetings if meeting.chances >= MIN_MEETINGS), default=0)

    @property
    def met(self) -> int:
        return sum(len(meeting.instant) for meeting in self.meetings)

    @cached_property
    def stillness(self) -> float:
        return float(self.strides.stillness(SCALES).max()) if self.strides else 0.0

    def changed(
        self, note: str, views: Sequence[View] = (), up: Floats = UP, scale: float = 1.0
    ) -> "Evidence":
        capture = replace(
            self.capture, views=tuple(views or self.capture.views), notes=(*self.capture.notes, note)
        )
        return Evidence(moved(capture, up, scale))

    def reposed(self, note: str, cameras: Sequence[Camera]) -> "Evidence":
        """The same samples, seen by cameras that are posed otherwise."""
        other = self.changed(
            note, [View(c, v.detections) for v, c in zip(self.capture.views, cameras, strict=True)]
        )
        other.glimpses = list(map(Glimpses.seen_by, self.glimpses, cameras))
        other.steps = self.steps
        return other
