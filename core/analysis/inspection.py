"""Everything that can be learned about one take, each part worked out when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..take import Take
from .diagnosis import Finding, diagnose
from .evidence import TrackEvidence, gather_evidence
from .matching import Comparison
from .metrics import Evaluation, evaluate
from .overlay import Overlay
from .residuals import Residuals, ResidualStats, by_camera, by_keypoint, frame_step, residuals_of


@dataclass(frozen=True)
class Inspection:
    take: Take
    comparison: Comparison | None = None  # of the take with its truth, or with another run

    @cached_property
    def residuals(self) -> Residuals:
        return residuals_of(self.take)

    @cached_property
    def cameras(self) -> list[ResidualStats]:
        return by_camera(self.take, self.residuals)

    @cached_property
    def keypoints(self) -> list[ResidualStats]:
        return by_keypoint(self.residuals)

    @cached_property
    def evidence(self) -> dict[int, TrackEvidence]:
        return gather_evidence(self.take)

    @cached_property
    def findings(self) -> list[Finding]:
        return diagnose(self.take, self.comparison, evidence=self.evidence)

    @cached_property
    def evaluation(self) -> Evaluation | None:
        return None if self.comparison is None else evaluate(self.comparison)

    @cached_property
    def overlay(self) -> Overlay:
        return Overlay.with_truth(self.take, None if self.comparison is None else self.comparison.truth)

    @cached_property
    def frame_steps_s(self) -> Floats:
        """[C] each camera's usual time between frames."""
        return np.array([frame_step(view.detections.time) for view in self.take.views])

    @cached_property
    def compared(self) -> dict[int, tuple[Ints, Floats]]:
        """For each of the take's people who has any truth: their rows of the comparison, and those times."""
        if self.comparison is None:
            return {}
        time, track = self.comparison.time, self.comparison.track
        rows = np.flatnonzero(self.comparison.matched)
        rows = rows[np.argsort(time[rows], kind="stable")]
        own = {who: rows[track[rows] == who] for who in np.unique(track[rows]).tolist()}
        return {who: (rows, time[rows]) for who, rows in own.items()}
