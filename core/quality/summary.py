"""The figures that say how clean motion is, to be shown before and after clean-up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..take import Take
from .figure import Figure
from .flags import faults_by_span, flags_of
from .ground import Ground, Plane
from .settings import Thresholds


@dataclass(frozen=True)
class Summary:
    flags: int  # of the kinds that clean-up fixes, slight ones too
    deepest_m: float  # of any sole or joint under the ground
    mean_sliding_m_s: float  # of planted heels and balls
    fastest_sliding_m_s: float
    highest_floating_m: float

    def lines(self) -> dict[str, str]:
        """Each figure by its label, as text."""
        return {
            "Flags": str(self.flags),
            "Deepest": f"{1000 * self.deepest_m:.1f} mm",
            "Mean slide": f"{100 * self.mean_sliding_m_s:.1f} cm/s",
            "Worst slide": f"{100 * self.fastest_sliding_m_s:.1f} cm/s",
            "Floating": f"{1000 * self.highest_floating_m:.1f} mm",
        }


def summarise_take(take: Take, thresholds: Thresholds | None = None) -> Summary:
    figures = [Figure.of_track(track) for track in take.tracks]
    return summarise(figures, Plane.level(take.floor_height), thresholds or Thresholds())


def summarise(figures: Sequence[Figure], ground: Ground, thresholds: Thresholds) -> Summary:
    spans = [faults for figure in figures for faults in faults_by_span(figure, ground, thresholds)]
    speeds = np.concatenate([[], *(faults.point_speed[np.isfinite(faults.point_speed)] for faults in spans)])
    return Summary(
        flags=sum(len(list(flags_of(faults))) for faults in spans),
        deepest_m=float(max((max(f.foot_depth.max(), f.joint_depth.max()) for f in spans), default=0)),
        mean_sliding_m_s=float(speeds.sum() / max(len(speeds), 1)),
        fastest_sliding_m_s=float(speeds.max(initial=0)),
        highest_floating_m=float(max((faults.floating.max() for faults in spans), default=0)),
    )
