"""A capture with the samples that calibration judges it by."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..capture import Camera, Capture, View
from .ray_samples import RaySamples, instants_of, sample_rays
from .stereo import Triangulations, meet_all, miss_of
from .strides import SCALES, Strides, sample_strides, strides_of
from .worlds import UP, moved

INSTANTS = 40
MIN_TRIANGULATIONS = 10


class Evidence:
    """Samples are drawn when first needed. Changes give new evidence, with a note for the user."""

    def __init__(self, capture: Capture) -> None:
        self.capture, self.cameras = capture, [view.camera for view in capture.views]

    @cached_property
    def ray_samples(self) -> list[RaySamples]:
        times = np.sort(
            np.concatenate([instants_of(view.detections.time, 400) for view in self.capture.views])
        )
        instants = instants_of(times, INSTANTS)
        return [sample_rays(view, instants) for view in self.capture.views]

    @cached_property
    def triangulations(self) -> list[Triangulations]:
        return meet_all(self.ray_samples)

    @cached_property
    def misses(self) -> dict[int, float]:
        """`miss_of` each camera that can be judged."""
        misses = {k: miss_of(k, own, self.triangulations) for k, own in enumerate(self.ray_samples)}
        return {k: miss for k, miss in misses.items() if miss is not None}

    @cached_property
    def steps(self) -> list[tuple[RaySamples, RaySamples]]:
        return sample_strides(self.capture.views)

    @cached_property
    def strides(self) -> Strides | None:
        return strides_of(self.steps, self.cameras)

    @property
    def agreement(self) -> float:
        """The share of instants at which the best pair of cameras saw the same person in one place."""
        return max(
            (shared.share for shared in self.triangulations if shared.chances >= MIN_TRIANGULATIONS),
            default=0,
        )

    @property
    def met(self) -> int:
        return sum(len(shared.instant) for shared in self.triangulations)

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
        other.ray_samples = list(map(RaySamples.seen_by, self.ray_samples, cameras))
        other.steps = self.steps
        return other
