"""The network's passes over whole tracks. Each starts from the answer of the last, and is told more."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..progress import Progress
from .fit import Build, Motion, Window, average, cut, solve_windows, tracked_frames, window_starts
from .footing import Footing, footing, on_floor
from .inference import Network
from .network.contract import WINDOW_FRAMES
from .rays import Rays
from .solver.proportions import measure_build

SURVEY_STRIDE, FINAL_STRIDE = 60, 42  # frames between windows
# A person whose size is this sure before the floor is known has nothing to gain from it.
SURE_SIZE = 0.012


@dataclass(frozen=True)
class Passes:
    network: Network
    skip: frozenset[str]

    def survey(self, people: Sequence[Rays], progress: Progress) -> tuple[list[Motion], list[Footing]]:
        """With nothing known."""
        plans = [[Window(cut(own, s), s) for s in window_starts(own, SURVEY_STRIDE)] for own in people]
        answers = solve_windows(self.network, list(itertools.chain(*plans)), progress)
        motions, footings = [], []
        for own, plan in zip(people, plans, strict=True):
            solved = list(itertools.islice(answers, len(plan)))
            footings += [footing(answer, window.rays) for answer, window in zip(solved, plan, strict=True)]
            motions.append(_merged(solved, own))
        return motions, footings

    def measure(
        self, people: Sequence[Rays], motions: Sequence[Motion], floor_height: float, progress: Progress
    ) -> list[Motion]:
        """With the floor known, for those whose size is in doubt."""
        plans = [
            self._plan(own, SURVEY_STRIDE, floor_height, motion)
            if "floor" not in self.skip and _size_in_doubt(motion)
            else []
            for own, motion in zip(people, motions, strict=True)
        ]
        answers = solve_windows(self.network, list(itertools.chain(*plans)), progress)
        measured = []
        for own, plan, earlier in zip(people, plans, motions, strict=True):
            motion = _merged(list(itertools.islice(answers, len(plan))), own) if plan else earlier
            measured.append(
                motion if "build" in self.skip else replace(motion, build=measure_build(motion, own))
            )
        return measured

    def final(self, rays: Rays, draft: Motion, floor_height: float, progress: Progress) -> Motion:
        """With the floor and the build known."""
        stride = WINDOW_FRAMES if "smoothing" in self.skip else FINAL_STRIDE
        build = None if "build" in self.skip else draft.build.value
        plan = self._plan(rays, stride, floor_height, draft, build)
        return average(solve_windows(self.network, plan, progress), tracked_frames(rays.frame), draft.build)

    def _plan(
        self, rays: Rays, stride: int, floor_height: float, draft: Motion, build: Floats | None = None
    ) -> list[Window]:
        """Windows that are told the floor unless the draft is off it in most of their frames."""
        windows, raised = [], draft.frames[~on_floor(draft, floor_height)]
        for index, start in enumerate(window_starts(rays, stride)):
            own = cut(rays, start)
            nearby = raised[slice(*np.searchsorted(raised, [start, start + WINDOW_FRAMES]))]
            told = "floor" not in self.skip and np.isin(own.frame, nearby).mean() < 0.5
            windows.append(Window(own, start, floor_height if told else None, build, index % 2 == 1, draft))
        return windows


def _size_in_doubt(motion: Motion) -> bool:
    return bool(motion.build.precision[0] < SURE_SIZE**-2 * len(motion.frames) / WINDOW_FRAMES)


def _merged(windows: Sequence[Motion], rays: Rays) -> Motion:
    frames = tracked_frames(rays.frame)
    overlap = max(1.0, len(windows) * WINDOW_FRAMES / max(len(frames), WINDOW_FRAMES))
    return average(windows, frames, Build.pooled([window.build for window in windows], overlap))
