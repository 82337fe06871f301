"""Causal tracking: detections go in as they arrive, and motion comes out a fixed time later.

A few times a second the last four seconds are associated and fitted, as offline. Frames whose lookahead is
used up are then given out and never change. Nothing older than that window is kept but each person's build
and a bounded list of estimates of the floor.
"""

import math
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import Floats, Ints, norm, unit
from ..capture import Camera, Detections, View
from ..errors import InputError
from ..progress import Progress
from ..take import Track
from .associate import associate
from .association.graphs import groups
from .association.identity import MAX_ABSENCE_S, MAX_OVERLAP_S, TrackEnd, returns, track_end
from .fit import MAX_GAP_FRAMES, Build, Motion, Window, average, solve_windows, tracked_frames
from .footing import Footing, floor_from
from .inference import Network, load_network
from .network.contract import RATE_HZ, WINDOW_FRAMES
from .passes import Passes, is_raised, raised_frames
from .rays import Rays, for_network, lift
from .settings import MAX_LOOKAHEAD_S, TrackSettings
from .solution import Solution, finish
from .solver.refine import Posed

DEFAULT_LOOKAHEAD_S = 0.5
MAX_FOOTINGS, MAX_BUILDS = 400, 60
# Size and floor are measured often while someone is new, and seldom once they are known.
NEW_PROBES, NEW_PROBE_FRAMES, PROBE_FRAMES = 12, 15, 60
# The network is told the floor or a build only once it is this sure. Even a rough floor beats none.
KNOWN_FLOOR_M, KNOWN_SIZE = 0.15, 0.02
SIZE_ERROR_PER_M = 1.5  # of the floor's error: seen from head height, the two go together
MISFIT_PER_SIZE = 100.0  # a skeleton that is 1% off misses the rays by about their own error
# A body that is this many expected errors from its place slides there, over about so many frames.
ASTRAY, CATCH_UP_FRAMES = 0.7, 10


@dataclass
class _Person:
    first_frame: int
    # For each stretch of the track, the build that it gave and the floor that was assumed for it.
    builds: dict[int, tuple[Build, float]] = field(default_factory=dict)
    windows: deque[Motion] = field(default_factory=lambda: deque(maxlen=3))
    next_probe: float = -math.inf
    probes: int = 0
    raised: bool = False
    # A track has one skeleton and what was given out cannot change, so it is fixed at the first frame. Later,
    # better sizes still place the body: the skeleton is posed to reach their keypoints.
    rest_points: Floats | None = None
    given: tuple[int, Posed] | None = None  # the last frame given out
    last_seen: TrackEnd | None = None

    def stretch(self, now: int) -> int:
        """Windows of one stretch hold much the same rays, so only the latest of them counts as evidence."""
        return max(now - self.first_frame - WINDOW_FRAMES + PROBE_FRAMES, 0) // PROBE_FRAMES

    def build(self, floor_height: float) -> Build:
        """A size that was measured on another floor is that much less certain."""
        builds = []
        for build, assumed in self.builds.values():
            variance = 1 / build.precision
            variance[0] += (SIZE_ERROR_PER_M * (assumed - floor_height)) ** 2
            builds.append(Build(build.value, 1 / variance))
        return Build.pooled(builds, overlap=WINDOW_FRAMES / PROBE_FRAMES)


class _Stream:
    def __init__(self, network: Network, settings: TrackSettings, floor_height: float | None) -> None:
        lookahead_s = DEFAULT_LOOKAHEAD_S if settings.lookahead_s is None else settings.lookahead_s
        if not 0 <= lookahead_s <= MAX_LOOKAHEAD_S:
            remedy = f"Give 0 to {MAX_LOOKAHEAD_S:g} seconds, or none to use the whole capture"
            raise InputError("lookahead", f"is {lookahead_s:g} s", remedy)
        self.passes, self.skip = Passes(network, settings.skip), settings.skip
        self.lag = int(lookahead_s * RATE_HZ + 1e-6)
        self.hop = min(max(self.lag // 3, 1), 15)
        self.floor_is_given = floor_height is not None
        self.floor = Footing(floor_height or 0.0, 0.0 if self.floor_is_given else math.inf)
        self.footings: dict[tuple[int, int], Footing] = {}  # by person and stretch
        self.people: dict[int, _Person] = {}
        self.born = 0
        self.now = 0  # the frame of the next step, which sees rays up to its instant
        self.rays, self.owner = Rays.join([]), np.zeros(0, int)

    def feed(self, rays: Rays) -> tuple[list[Track], Ints]:
        """Add rays later than any step so far, and take the steps that they make due. Returns the motion that
        became final, and the owners of the oldest rows, which are now forgotten."""
        tracks, owners = [], [np.zeros(0, int)]
        joined = Rays.join([self.rays, rays])
        order = np.argsort(joined.time, kind="stable")
        self.rays, self.owner = joined[order], np.append(self.owner, np.full(len(rays), -1))[order]
        while len(self.rays) and self.rays.time[-1] > self.now / RATE_HZ + 1e-4:
            tracks += self._step()
            owners.append(self._forget())
        return tracks, np.concatenate(owners)

    def flush(self) -> tuple[list[Track], Ints]:
        """The rest, when no more rays will come."""
        tracks = []
        while len(self.rays) and self.now - self.lag <= self.rays.frame[-1]:
            tracks += self._step()
        return tracks, self.owner

    def _forget(self) -> Ints:
        old = np.searchsorted(self.rays.frame, self.now - WINDOW_FRAMES, "right")
        owners, self.rays, self.owner = self.owner[:old], self.rays[old:], self.owner[old:]
        if len(self.rays):  # skip the steps of a long pause
            self.now += max(int(self.rays.frame[0]) - self.now, 0) // self.hop * self.hop
        oldest_s = self.now / RATE_HZ - MAX_ABSENCE_S
        self.people = {n: p for n, p in self.people.items() if p.last_seen and p.last_seen.time > oldest_s}
        return owners

    def _step(self) -> list[Track]:
        now, self.now = self.now, self.now + self.hop
        edges = np.array([now - WINDOW_FRAMES + 0.6, now + 3e-3]) / RATE_HZ
        rows = slice(*np.searchsorted(self.rays.time, edges))
        rays, start, due = self.rays[rows], now + 1 - WINDOW_FRAMES, now - self.lag
        self.owner[rows] = owner = self._identify(rays, self.owner[rows], start, due)
        active = {
            n: for_network(rays[own], self.skip)
            for n, own in groups(owner)
            if rays.frame[own[-1]] >= due - MAX_GAP_FRAMES
        }
        self._probe({n: own for n, own in active.items() if self.people[n].next_probe <= now}, start)
        plan = [self._window(self.people[n], own, start) for n, own in active.items()]
        tracks = []
        for (number, own), answer in zip(
            active.items(), solve_windows(self.passes.network, plan), strict=True
        ):
            person = self.people[number]
            if "smoothing" in self.skip:
                person.windows.clear()
            person.windows.append(answer)
            frames = tracked_frames(own.frame)
            motion = average(person.windows, frames, person.build(self.floor.height))
            person.last_seen = track_end(motion, last=True)
            if ((frames >= due) & (frames < due + self.hop)).any():
                tracks.append(self._give(number, motion, own, due))
        return tracks

    def _give(self, number: int, motion: Motion, rays: Rays, due: int) -> Track:
        """Settle the frames from `due`, going on from the last one given out."""
        person = self.people[number]
        if person.rest_points is None:
            person.rest_points = motion.rest_points
        goes_on = person.given is not None and person.given[0] == due - 1 and due - 1 in motion.frames
        part = motion[np.flatnonzero(motion.frames >= due - goes_on)]
        before = person.given[1] if person.given and goes_on else None
        floor_height = -1e9 if self._known_floor is None else self._known_floor
        # Rays would draw a skeleton that proved too small towards the camera, so they then count for less.
        misfit = np.log(np.ptp(person.rest_points[:, 1]) / np.ptp(motion.rest_points[:, 1]))
        rays = replace(rays, scores=rays.scores / np.float32(np.hypot(1, MISFIT_PER_SIZE * misfit)))
        drift: Floats = np.zeros(3)
        if before is not None:
            drift = _astray(before, part) * min(self.hop / CATCH_UP_FRAMES, 1)
            before = Posed(before.turns, before.pelvis + drift)
        track, pose = finish(number, part, rays, floor_height, person.rest_points, self.skip, before=before)
        stop = int(np.searchsorted(part.frames, due + self.hop))
        person.given = int(part.frames[stop - 1]), pose[stop - 1 : stop]
        track = track[int(goes_on) : stop]
        return replace(track, pelvis=track.pelvis - np.linspace(drift, 0, len(track) + 1)[1:])

    @property
    def _known_floor(self) -> float | None:
        return self.floor.height if self.floor.error_m < KNOWN_FLOOR_M else None

    def _window(self, person: _Person, rays: Rays, start: int) -> Window:
        build = person.build(self.floor.height) if person.builds else None
        known = build.value if build and build.precision[0] > KNOWN_SIZE**-2 else None
        floor_height = None if person.raised else self._known_floor
        return self.passes.window(rays, start, floor_height, known, self.now // self.hop)

    def _probe(self, active: dict[int, Rays], start: int) -> None:
        """The passes that find the floor and these people's builds, on the latest window."""
        if not active:
            return
        passes, rays = replace(self.passes, latest=start), list(active.values())
        people = [self.people[number] for number in active]
        stretches = [person.stretch(self.now) for person in people]
        drafts, footings = passes.survey(rays, windows=[stretch + 1 for stretch in stretches])
        for key, found in zip(zip(active, stretches, strict=True), footings, strict=True):
            _remember(self.footings, key, found, MAX_FOOTINGS)
        if not self.floor_is_given:
            self.floor = floor_from(list(self.footings.values()))
        measured = passes.measure(rays, drafts, self._known_floor)
        for person, own, draft, motion in zip(people, rays, drafts, measured, strict=True):
            person.raised = is_raised(own, raised_frames(draft, self.floor.height))
            _remember(person.builds, person.stretch(self.now), (motion.build, self.floor.height), MAX_BUILDS)
            person.probes += 1
            person.next_probe = (
                self.now + (NEW_PROBE_FRAMES if person.probes < NEW_PROBES else PROBE_FRAMES) - self.hop
            )

    def _identify(self, rays: Rays, before: Ints, start: int, due: int) -> Ints:
        """Each row's person. A cluster keeps the number that most of its rows had; a new one is someone
        who has come back, or else a newcomer. That is decided as late as the lookahead allows."""
        owner, newcomers = np.full(len(rays), -1), []
        for _, rows in sorted(groups(associate(rays)), key=lambda group: -len(group[1])):
            if len(earlier := before[rows][before[rows] >= 0]):
                numbers, votes = np.unique(earlier, return_counts=True)
                number = int(numbers[votes.argmax()])
                if np.isin(rays.frame[rows], rays.frame[owner == number]).sum() <= MAX_OVERLAP_S * RATE_HZ:
                    owner[rows] = number
                    continue
            if rays.frame[rows[0]] < due + self.hop <= rays.frame[rows[-1]] + self.hop:
                newcomers.append(rows)
        names = self._name([for_network(rays[rows], self.skip) for rows in newcomers], start)
        for rows, number in zip(newcomers, names, strict=True):
            owner[rows] = number
        return owner

    def _name(self, newcomers: Sequence[Rays], start: int) -> list[int]:
        if not newcomers:
            return []
        numbers: dict[int, int] = {}
        known = [(n, p.last_seen, p.build(self.floor.height)) for n, p in self.people.items() if p.last_seen]
        if known and "reidentification" not in self.skip:
            plan = [self._window(_Person(start), own, start) for own in newcomers]
            answers = list(solve_windows(self.passes.network, plan))
            firsts = [
                track_end(a[tracked_frames(own.frame) - start], last=False)
                for a, own in zip(answers, newcomers, strict=True)
            ]
            lost, ends, builds = zip(*known, strict=True)
            pairs = returns(ends, builds, firsts, [answer.build for answer in answers], MAX_ABSENCE_S)
            numbers = {int(new): lost[old] for old, new in zip(*pairs, strict=True)}
        for index in range(len(newcomers)):
            if index not in numbers:
                numbers[index], self.people[self.born] = self.born, _Person(int(newcomers[index].frame[0]))
                self.born += 1
        return [numbers[index] for index in range(len(newcomers))]


def _astray(given: Posed, motion: Motion) -> Floats:
    """[3] the level step from a frame that was given out to near where `motion` now has it. Without it, a
    planted foot would hold an early, wrong guess of the place for as long as the person stands."""
    step = (motion.pelvis[0] - given.pelvis[0]) * (1, 1, 0)
    return unit(step) * max(norm(step) - ASTRAY * motion.pelvis_error_m[0], 0)


def _remember(store: dict[Any, Any], key: Hashable, value: object, most: int) -> None:
    store[key] = value
    if len(store) > most:
        del store[next(iter(store))]


def solve_causally(
    rays: Rays, network: Network, settings: TrackSettings, floor_height: float | None, progress: Progress
) -> Solution:
    """A whole capture's rays, played through the stream."""
    stream, parts = _Stream(network, settings, floor_height), []
    for _, rows in groups((rays.time // 1).astype(int)):
        progress("Tracking", rows[0] / len(rays))
        parts.append(stream.feed(rays[rows]))
    parts.append(stream.flush())
    pieces = [track for tracks, _ in parts for track in tracks]
    people = groups(np.array([track.person for track in pieces], int))
    tracks = tuple(Track.join([pieces[index] for index in own]) for _, own in people)
    owner = np.concatenate([owners for _, owners in parts])
    return Solution(
        tracks, np.where(np.isin(owner, [t.person for t in tracks]), owner, -1), stream.floor.height
    )


class StreamingTracker:
    """Tracks detections as they arrive, in constant memory.

    The lookahead is `settings.lookahead_s`, or half a second. Each call returns the motion that has become
    final, as short tracks in order of time; `Track.join` makes one of a person's.
    """

    def __init__(self, settings: TrackSettings = TrackSettings()) -> None:  # noqa: B008
        self._stream = _Stream(load_network(settings.weights), settings, settings.floor_height)
        self._cameras: dict[str, int] = {}
        self._start_s: float | None = None

    @property
    def floor_height(self) -> float:
        """The floor as it is known so far."""
        return self._stream.floor.height

    def push(self, camera: Camera, detections: Detections) -> list[Track]:
        """Add a camera's newest detections. Cameras are told apart by name, so a moving one can come with
        only its latest pose, as `T_rig_cam`. Push in order of time: what is late helps only later frames."""
        if not len(detections):
            return []
        if self._start_s is None:
            self._start_s = float(detections.time[0])
        rays = lift([View(camera, detections)], self._start_s)[0]
        index = self._cameras.setdefault(camera.name, len(self._cameras))
        return self._on_clock(self._stream.feed(replace(rays, camera=rays.camera + index))[0])

    def finish(self) -> list[Track]:
        """The motion that was still waiting for its lookahead."""
        return self._on_clock(self._stream.flush()[0])

    def _on_clock(self, tracks: list[Track]) -> list[Track]:
        return [track.shifted(self._start_s or 0.0) for track in tracks]
