"""The figures that say how clean motion is, to be shown before and after clean-up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .faults import Faults


@dataclass(frozen=True)
class Summary:
    flags: int  # of the kinds that clean-up fixes, slight ones too
    deepest_m: float  # of any sole or joint under the ground
    mean_sliding_m_s: float  # of planted heels and balls
    fastest_sliding_m_s: float
    highest_floating_m: float

    @classmethod
    def of(cls, spans: Sequence[Faults], flags: int) -> "Summary":
        speeds = np.concatenate(
            [[], *(faults.point_speed[np.isfinite(faults.point_speed)] for faults in spans)]
        )
        return cls(
            flags,
            deepest_m=max([0.0, *(-float(min(f.clearance.min(), f.joint_clearance.min())) for f in spans)]),
            mean_sliding_m_s=float(speeds.sum() / max(len(speeds), 1)),
            fastest_sliding_m_s=float(speeds.max(initial=0)),
            highest_floating_m=float(max((faults.floating.max() for faults in spans), default=0)),
        )

    def lines(self) -> dict[str, str]:
        """Each figure by its label, as text."""
        return {
            "Flags": str(self.flags),
            "Deepest": f"{1000 * self.deepest_m:.1f} mm",
            "Mean slide": f"{100 * self.mean_sliding_m_s:.1f} cm/s",
            "Worst slide": f"{100 * self.fastest_sliding_m_s:.1f} cm/s",
            "Floating": f"{1000 * self.highest_floating_m:.1f} mm",
        }
