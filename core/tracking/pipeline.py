"""From a capture to a take: the paper's stages, and ours after them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Ints
from ..capture import Capture
from ..progress import Progress, part, silent
from ..take import Take, Track
from .associate import associate, without_ghosts
from .contract import WINDOW_FRAMES
from .fit import Build, Motion, Window, average, cut, solve_windows, tracked_frames, window_starts
from .footing import Footing, floor_from, footing, on_floor, shod
from .graphs import groups
from .identity import reidentify, rematch
from .inference import Network, load_network
from .proportions import measure_build
from .rays import Rays, best_view_only, lift, on_frames
from .settings import TrackSettings
from .solution import Solution, finish
from .stream import solve_causally

SURVEY_STRIDE, FINAL_STRIDE = 60, 42  # frames between windows
# A person whose size is this sure before the floor is known has nothing to gain from it.
SURE_SIZE = 0.012


def track(capture: Capture, settings: TrackSettings = TrackSettings(), progress: Progress = silent) -> Take:  # noqa: B008
    """Everyone's motion in a capture."""
    network = load_network(settings.weights)
    floor_height = capture.floor_height if settings.floor_height is None else settings.floor_height
    start_s = min(
        (float(view.detections.time[0]) for view in capture.views if len(view.detections)), default=0.0
    )
    rays, places = lift(capture.views, start_s, moving="camera_motion" not in settings.skip)
    if settings.lookahead_s is None:
        solution = _solve(rays, _Fitter(network, settings.skip), floor_height, progress)
    else:
        solution = solve_causally(rays, network, settings, floor_height, progress)

    counts = [len(view.detections) for view in capture.views]
    owners = np.full(sum(counts), -1)
    owners[places] = solution.owner
    progress("Tracked", 1.0)
    return Take(
        name=capture.name,
        tracks=tuple(track.shifted(start_s) for track in solution.tracks),
        floor_height=solution.floor_height,
        floor_source="estimated" if floor_height is None else "given",
        views=capture.views,
        owners=tuple(np.split(owners, np.cumsum(counts))[:-1]),
        point_cloud=capture.point_cloud,
        notes=capture.notes,
    )


def _solve(rays: Rays, fit: "_Fitter", floor_height: float | None, progress: Progress) -> Solution:
    progress("Finding people", 0.0)
    owner = _renumbered(associate(rays))
    if (owner < 0).all():
        return Solution((), owner, floor_height or 0.0)

    # A first look finds the floor. A second, with the floor known, finds each person's size.
    pieces = fit.people(rays, owner)
    motions, footings = fit.survey(pieces, part(progress, 0.05, 0.2))
    if floor_height is None:
        floor_height = floor_from(footings).height
    motions = fit.measure(pieces, motions, floor_height, part(progress, 0.2, 0.35))

    owner, person = rematch(rays, owner, motions)
    if "reidentification" not in fit.skip:
        person = reidentify(motions, person)
    labels = without_ghosts(rays, np.where(owner < 0, -1, person[owner]))
    owner = _renumbered(labels)
    known = [[motions[m] for m in np.flatnonzero(person == labels[rows[0]])] for _, rows in groups(owner)]

    people, tracks = fit.people(rays, owner), list[Track]()
    shares = 0.35 + 0.65 * np.cumsum([0, *map(len, people)]) / max(sum(map(len, people)), 1)
    for number, (own, earlier) in enumerate(zip(people, known, strict=True)):
        middle = 0.35 * shares[number] + 0.65 * shares[number + 1]
        motion = fit.final(own, earlier, floor_height, part(progress, shares[number], middle))
        progress("Refining", middle)
        tracks.append(finish(number, motion, own, floor_height, shod(motion, own, floor_height), fit.skip)[0])
    return Solution(tuple(tracks), owner, floor_height)


def _renumbered(labels: Ints) -> Ints:
    """Labels as 0, 1, 2... in order of first appearance; -1 stays."""
    numbers = np.full(len(labels), -1)
    for number, rows in enumerate(sorted((rows for _, rows in groups(labels)), key=lambda rows: rows[0])):
        numbers[rows] = number
    return numbers


@dataclass(frozen=True)
class _Fitter:
    """The passes of the network over whole tracks."""

    network: Network
    skip: frozenset[str]

    def people(self, rays: Rays, owner: Ints) -> list[Rays]:
        people = [on_frames(rays[rows]) for _, rows in groups(owner)]
        return [best_view_only(own) for own in people] if "multiview" in self.skip else people

    def survey(self, people: Sequence[Rays], progress: Progress) -> tuple[list[Motion], list[Footing]]:
        """With nothing known."""
        plans = [
            [Window(cut(own, start), start) for start in window_starts(own, SURVEY_STRIDE)] for own in people
        ]
        answers = solve_windows(self.network, [window for plan in plans for window in plan], progress)
        motions, footings = [], []
        for own, plan in zip(people, plans, strict=True):
            solved = list(itertools.islice(answers, len(plan)))
            footings += [footing(answer, window.rays) for answer, window in zip(solved, plan, strict=True)]
            motions.append(_merged(solved, own))
        return motions, footings

    def measure(
        self, people: Sequence[Rays], motions: list[Motion], floor_height: float, progress: Progress
    ) -> list[Motion]:
        """With the floor known, for those whose size is in doubt."""
        doubtful = [
            p
            for p, m in enumerate(motions)
            if m.build.precision[0] < SURE_SIZE**-2 * len(m.frames) / WINDOW_FRAMES
        ]
        plans = {
            p: self._plan(people[p], [motions[p]], SURVEY_STRIDE, floor_height)
            for p in doubtful
            if "floor" not in self.skip
        }
        answers = solve_windows(
            self.network, [window for plan in plans.values() for window in plan], progress
        )
        measured = {
            p: _merged(list(itertools.islice(answers, len(plan))), people[p]) for p, plan in plans.items()
        }
        motions = [measured.get(p, motion) for p, motion in enumerate(motions)]
        if "build" in self.skip:
            return motions
        return [replace(m, build=measure_build(m, own)) for m, own in zip(motions, people, strict=True)]

    def final(self, rays: Rays, earlier: Sequence[Motion], floor_height: float, progress: Progress) -> Motion:
        """With the floor and the build known."""
        build = Build.pooled([motion.build for motion in earlier])
        stride = WINDOW_FRAMES if "smoothing" in self.skip else FINAL_STRIDE
        plan = self._plan(rays, earlier, stride, floor_height, None if "build" in self.skip else build)
        return average(solve_windows(self.network, plan, progress), tracked_frames(rays.frame), build)

    def _plan(
        self,
        rays: Rays,
        earlier: Sequence[Motion],
        stride: int,
        floor_height: float,
        build: Build | None = None,
    ) -> list[Window]:
        """Windows that are told the floor unless `earlier` motions show that the person is off it."""
        raised = np.unique(
            np.concatenate([motion.frames[~on_floor(motion, floor_height)] for motion in earlier])
        )
        windows = []
        for start in window_starts(rays, stride):
            own = cut(rays, start)
            nearby = raised[slice(*np.searchsorted(raised, [start, start + WINDOW_FRAMES]))]
            told = "floor" not in self.skip and np.isin(own.frame, nearby).mean() < 0.5
            windows.append(
                Window(
                    own,
                    start,
                    floor_height if told else None,
                    build.value if build else None,
                    len(windows) % 2 == 1,
                )
            )
        return windows


def _merged(windows: Sequence[Motion], rays: Rays) -> Motion:
    frames = tracked_frames(rays.frame)
    overlap = max(1.0, len(windows) * WINDOW_FRAMES / max(len(frames), WINDOW_FRAMES))
    return average(windows, frames, Build.pooled([window.build for window in windows], overlap))
