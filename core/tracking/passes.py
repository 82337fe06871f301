"""The network's passes over whole tracks. Each is told more than the one before."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..progress import Progress
from .contract import WINDOW_FRAMES
from .fit import Build, Motion, Window, average, cut, solve_windows, tracked_frames, window_starts
from .footing import Footing, footing, on_floor
from .inference import Network
from .proportions import measure_build
from .rays import Rays

SURVEY_STRIDE, FINAL_STRIDE = 60, 42  # frames between windows
# A person whose size is this sure before the floor is known has nothing to gain from it.
SURE_SIZE = 0.012


class Acquaintance(NamedTuple):
    """What earlier passes found out about a person."""

    build: Build
    raised: Ints  # the sorted frames at which they are off the floor

    @staticmethod
    def of(motions: Sequence[Motion], floor_height: float) -> "Acquaintance":
        raised = np.concatenate([motion.frames[~on_floor(motion, floor_height)] for motion in motions])
        return Acquaintance(Build.pooled([motion.build for motion in motions]), np.unique(raised))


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
            self._plan(own, SURVEY_STRIDE, floor_height, Acquaintance.of([motion], floor_height).raised)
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

    def final(self, rays: Rays, person: Acquaintance, floor_height: float, progress: Progress) -> Motion:
        """With the floor and the build known."""
        stride = WINDOW_FRAMES if "smoothing" in self.skip else FINAL_STRIDE
        build = None if "build" in self.skip else person.build.value
        plan = self._plan(rays, stride, floor_height, person.raised, build)
        return average(solve_windows(self.network, plan, progress), tracked_frames(rays.frame), person.build)

    def _plan(
        self, rays: Rays, stride: int, floor_height: float, raised: Ints, build: Floats | None = None
    ) -> list[Window]:
        """Windows that are told the floor unless most of their frames are among the `raised`."""
        windows = []
        for index, start in enumerate(window_starts(rays, stride)):
            own = cut(rays, start)
            nearby = raised[slice(*np.searchsorted(raised, [start, start + WINDOW_FRAMES]))]
            told = "floor" not in self.skip and np.isin(own.frame, nearby).mean() < 0.5
            windows.append(Window(own, start, floor_height if told else None, build, index % 2 == 1))
        return windows


def _size_in_doubt(motion: Motion) -> bool:
    return bool(motion.build.precision[0] < SURE_SIZE**-2 * len(motion.frames) / WINDOW_FRAMES)


def _merged(windows: Sequence[Motion], rays: Rays) -> Motion:
    frames = tracked_frames(rays.frame)
    overlap = max(1.0, len(windows) * WINDOW_FRAMES / max(len(frames), WINDOW_FRAMES))
    return average(windows, frames, Build.pooled([window.build for window in windows], overlap))
