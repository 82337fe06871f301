"""The network's passes over whole tracks. Each starts from the answer of the last, and is told more."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints
from ..geometry.timing import nearest_sample
from ..progress import Progress, silent
from .fit import Build, Motion, Person, Window, average, cut, solve_windows, tracked_frames, window_starts
from .footing import Footing, footing, grounded, on_floor
from .inference import Network
from .network.contract import WINDOW_FRAMES
from .rays import Rays, for_network
from .solver.proportions import measure_build
from .threads import side_by_side

SURVEY_STRIDE, FINAL_STRIDE = 60, 42  # frames between windows
# A person whose size is this sure before the floor is known has nothing to gain from it.
SURE_SIZE = 0.012


@dataclass(frozen=True)
class Passes:
    network: Network
    skip: frozenset[str]
    latest: int | None = None  # a stream fits only the window that starts at this frame

    def survey(
        self, people: Sequence[Rays], progress: Progress = silent, windows: Sequence[float] = ()
    ) -> tuple[list[Motion], list[Footing]]:
        """With nothing known. A stream says how many `windows` it has had of each person."""
        plans = [[self.window(cut(own, s), s) for s in self._starts(own, SURVEY_STRIDE)] for own in people]
        motions, footings = [], []
        counts = windows or [math.inf] * len(people)
        for own, plan, solved, count in zip(people, plans, self._solve(plans, progress), counts, strict=True):
            footings += [
                footing(answer, asked.rays, count) for answer, asked in zip(solved, plan, strict=True)
            ]
            motions.append(_merged(solved, own))
        return motions, footings

    def measure(
        self,
        people: Sequence[Rays],
        drafts: Sequence[Motion],
        floor_height: float | None,
        progress: Progress = silent,
    ) -> list[Motion]:
        """With each build measured, after a fit with the floor known for those whose size is uncertain."""
        floor_height = None if "floor" in self.skip else floor_height
        if refit := floor_height is not None:
            drafts = [grounded(draft, own, floor_height) for own, draft in zip(people, drafts, strict=True)]
        plans = [
            self._plan(own, SURVEY_STRIDE, floor_height, draft) if refit and _size_is_uncertain(draft) else []
            for own, draft in zip(people, drafts, strict=True)
        ]
        motions = [
            _merged(solved, own) if solved else draft
            for own, solved, draft in zip(people, self._solve(plans, progress), drafts, strict=True)
        ]
        return (
            motions
            if "build" in self.skip
            else list(side_by_side(_measured, list(map(Person, motions, people))))
        )

    def rejoin(self, rays: Rays, pieces: Sequence[Motion], floor_height: float) -> Motion:
        """One person's pieces as one. Where they overlap, each saw only some of the cameras, so that stretch
        is fitted again, unless there are just two: they were kept apart because they disagree."""
        frames, counts = np.unique(np.concatenate([piece.frames for piece in pieces]), return_counts=True)
        if len(shared := frames[counts > 1]):
            near = rays[abs(shared[nearest_sample(shared, rays.frame)] - rays.frame) < WINDOW_FRAMES // 2]
            if len(np.unique(near.camera)) > 2:
                near = for_network(near, self.skip)
                pieces = [*self.measure([near], self.survey([near])[0], floor_height), *pieces]
        return Motion.join(pieces)

    def final(self, rays: Rays, draft: Motion, floor_height: float, progress: Progress) -> Motion:
        """With the floor and the build known."""
        stride = WINDOW_FRAMES if "smoothing" in self.skip else FINAL_STRIDE
        plan = self._plan(rays, stride, floor_height, draft, draft.build.value)
        return average(solve_windows(self.network, plan, progress), tracked_frames(rays.frame), draft.build)

    def window(
        self,
        rays: Rays,
        start: int,
        floor_height: float | None = None,
        build: Floats | None = None,
        turn: int = 0,
    ) -> Window:
        """Told what is known, unless that stage is skipped. Every other `turn` is mirrored."""
        floor_height = None if "floor" in self.skip else floor_height
        return Window(rays, start, floor_height, None if "build" in self.skip else build, turn % 2 == 1)

    def _starts(self, rays: Rays, stride: int) -> list[int]:
        return window_starts(rays, stride) if self.latest is None else [self.latest]

    def _solve(self, plans: Sequence[Sequence[Window]], progress: Progress) -> Iterator[list[Motion]]:
        answers = solve_windows(self.network, list(itertools.chain(*plans)), progress)
        return (list(itertools.islice(answers, len(plan))) for plan in plans)

    def _plan(
        self, rays: Rays, stride: int, floor_height: float | None, draft: Motion, build: Floats | None = None
    ) -> list[Window]:
        windows, raised = [], raised_frames(draft, floor_height)
        for turn, start in enumerate(self._starts(rays, stride)):
            own = cut(rays, start)
            floor = None if is_raised(own, raised) else floor_height
            windows.append(replace(self.window(own, start, floor, build, turn), draft=draft))
        return windows


def raised_frames(motion: Motion, floor_height: float | None) -> Ints:
    return motion.frames[:0] if floor_height is None else motion.frames[~on_floor(motion, floor_height)]


def is_raised(rays: Rays, raised: Ints) -> bool:
    """Whether most of a window's rays are in the sorted frames `raised`. It is then not told the floor."""
    nearby = raised[slice(*np.searchsorted(raised, [rays.frame[0], rays.frame[-1] + 1]))]
    return bool(np.isin(rays.frame, nearby).mean() >= 0.5)


def _measured(person: Person) -> Motion:
    return replace(person.motion, build=measure_build(*person))


def _size_is_uncertain(motion: Motion) -> bool:
    return bool(motion.build.precision[0] < SURE_SIZE**-2 * len(motion.frames) / WINDOW_FRAMES)


def _merged(windows: Sequence[Motion], rays: Rays) -> Motion:
    frames = tracked_frames(rays.frame)
    overlap = max(1.0, len(windows) * WINDOW_FRAMES / max(len(frames), WINDOW_FRAMES))
    return average(windows, frames, Build.pooled([window.build for window in windows], overlap))
