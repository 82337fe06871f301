"""A strip along the timeline for each person: who saw them, contacts, flags, and error or residual."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..colors import HEAT_M, REJECTED, display_color, heat
from .inspection import Inspection
from .positions import known_mean
from .residuals import frame_step

CONTACT_COLOR = (0.8, 0.8, 0.8)
BACKDROP = (0.08, 0.08, 0.09, 0.9)
BAR_ROWS = 3  # the bar chart is as high as this many other lanes


@dataclass(frozen=True)
class Lane:
    label: str
    time: Floats  # [T]
    step_s: float
    level: Floats  # [T] from 0 to 1
    color: tuple[float, float, float] | None = None  # without one it is a bar chart in heat colours
    keeps_peaks: bool = False  # whether a pixel shows the highest of its samples, or their mean

    @property
    def rows(self) -> int:
        return 1 if self.color else BAR_ROWS

    def image(self, edges: Floats, height: int) -> Floats:
        """[height, len(edges) - 1, 4] sRGB and opacity, bottom row first, for columns between times."""
        level = self._levels(edges)
        image = np.zeros((height, len(level), 4), np.float32)
        if self.color:
            image[..., :3], image[..., 3] = self.color, np.nan_to_num(level)
        else:
            image[..., :3], image[..., 3] = heat(level), np.arange(height)[:, None] < level * height
        return image

    def _levels(self, edges: Floats) -> Floats:
        """NaN where there is no sample. A sample stands for half a step on either side."""
        first = np.searchsorted(self.time, edges[:-1] - self.step_s / 2)
        stop = np.searchsorted(self.time, edges[1:] + self.step_s / 2)
        bounds, level = np.column_stack([first, stop]).ravel(), np.append(self.level, 0)
        if self.keeps_peaks:
            levels = np.fmax.reduceat(level, bounds)[::2]
        else:
            levels = np.add.reduceat(level, bounds)[::2] / (stop - first).clip(1)
        return np.where(stop > first, levels, np.nan)


def lanes_of(inspection: Inspection, flags: Sequence[tuple[int, float, float]]) -> dict[int, list[Lane]]:
    """Each person's lanes from top to bottom. The last is the bar chart. Flags are (person, start, end)."""
    return {person: _lanes(inspection, person, flags) for person in inspection.evidence}


def _lanes(inspection: Inspection, person: int, flags: Sequence[tuple[int, float, float]]) -> list[Lane]:
    evidence = inspection.evidence[person]
    track = evidence.track
    time, step_s = track.time, track.step_s
    lanes = [
        Lane(view.camera.name, time, step_s, evidence.sight[:, index].mean(1), display_color(index))
        for index, view in enumerate(inspection.take.views)
    ]
    if track.contacts is not None:
        for side, label in enumerate(("left foot", "right foot")):
            lanes.append(Lane(label, time, step_s, track.contacts[:, side::2].max(1), CONTACT_COLOR))
    flagged = np.zeros(len(time))
    for who, start, end in flags:
        if who == person:
            flagged[slice(*np.searchsorted(time, [start - step_s / 2, end + step_s / 2]))] = 1
    lanes.append(Lane("flags", time, step_s, flagged, REJECTED, keeps_peaks=True))
    label, size_m = "residual", evidence.residual_m
    if inspection.comparison is not None and person in inspection.compared:
        rows, time = inspection.compared[person]
        label, size_m, step_s = "error", known_mean(inspection.comparison.errors_m[rows], 1), frame_step(time)
    return [*lanes, Lane(label, time, step_s, size_m / HEAT_M, keeps_peaks=True)]


def strip_image(lanes: Sequence[Lane], edges: Floats, row_px: int) -> Floats:
    """One person's lanes over a backdrop, bottom row first. Lanes are parted by a line if there is room."""
    parts = [lane.image(edges, lane.rows * row_px) for lane in reversed(lanes)]
    for part in parts:
        part[-1, :, 3] *= row_px < 4
    image = np.concatenate(parts)
    opacity = image[..., 3:].clip(0, 1)
    image[..., 3] = 1
    return (image * opacity + np.float32(BACKDROP) * (1 - opacity)).astype(np.float32, copy=False)
