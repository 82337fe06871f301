"""Searching one camera for people who are not followed yet: where to look next, and whom to believe."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from itertools import cycle, islice

import numpy as np

from ..arrays import Floats, norm, unit
from ..geometry.lens import Lens
from .detector import Detector, Finder, Proposal
from .movement import moving_blobs
from .sightings import HIDING_SIZE, SURE_PRESENCE, Sighting, glance, hides, look_closely, share_body
from .windows import MAX_SEARCH_ANGLE, Picture, misframing, rays_through, reach, search_areas, turned, upright

# Searching may cost this much of following one person, and this much more for each further one. Little is
# enough, since whoever is found late is followed back to where they came in.
EFFORT, EFFORT_PER_PERSON, IDLE_EFFORT = 0.17, 0.2, 0.5
# A newcomer must be this present, less this much for each unit of the score of their box, or furniture that
# was once mistaken for a person is followed for ever. Someone who is not upright must be surer.
NEWCOMER_PRESENCE, BOX_CREDIT, TURNED_PRESENCE = 0.68, 0.45, 0.6
# Boxes that score this much, and have this share of the largest person's size, are also tried turned.
TURN_SCORE, TURN_SIZE = 0.3, 0.6
MIN_NEWCOMER_PX = 48
# A proposal whose centre lies this near to someone's bones, in half heights of its window, is of them.
ON_PERSON = 0.12
# A place that was turned down is not tried again for this long.
REFUSAL_S, SAME_PLACE = 2.0, 0.15
# A search around something that moves, or where someone was lost, is this many times their size.
SURROUNDINGS, MIN_AREA_PX = 3.0, 200
# Where up may be in an image: the top, either side, the bottom.
TURNS = np.array([(0.0, -1, 0), (-1, 0, 0), (1, 0, 0), (0, 1, 0)])


@dataclass
class SearchState:
    """All that one search hands to the next, so that a run can go on from where another stopped."""

    up: Floats  # [3] in the world's axes, as stated or as people were last seen; zero if unknown
    searches: float = 0.0  # that were due so far
    refused: Floats = field(default_factory=lambda: np.zeros((0, 2, 3)))  # windows
    refused_s: Floats = field(default_factory=lambda: np.zeros(0))  # when


class Search:
    def __init__(
        self, detector: Detector, lens: Lens, state: SearchState, knows_up: bool, pool: Executor
    ) -> None:
        self.detector, self.state, self.pool, self._knows_up = detector, state, pool, knows_up
        self._levels = [search_areas(lens, finder.halvings) for finder in detector.finders]
        areas = [
            [(finder, *area) for level in levels for area in level]
            for finder, levels in zip(detector.finders, self._levels, strict=True)
        ]
        self._everywhere = [area for own in areas for area in own]
        # Small people are far away and stay long, so the many finest windows get only every other turn.
        first = self._levels[0]
        fine = areas[0][-len(first[-1]) :]
        coarse = areas[0][: -len(fine)] + [area for own in areas[1:] for area in own] or fine
        count = max(len(fine), len(coarse))
        pairs = zip(islice(cycle(coarse), count), islice(cycle(fine), count), strict=True)
        self._sweep = [area for pair in pairs for area in pair]

    def start(
        self, before: Picture | None, picture: Picture, known: Sequence[Sighting]
    ) -> list[Future[list[Proposal]]]:
        """Begin this keyframe's share of searching. `known` were seen `before`, in the previous keyframe.

        The first is searched all over. After that, turns alternate between a sweep and whatever moves.
        Until it is known which way is up, the sweep tries each turn of the image.
        """
        state = self.state
        if before is None:
            return [
                self.pool.submit(self._sweep_over, picture, *area, self._up(picture))
                for area in self._everywhere
            ]
        effort = EFFORT + EFFORT_PER_PERSON * (len(known) - 1) if known else IDLE_EFFORT
        done, state.searches = state.searches, state.searches + effort / self.detector.search_cost
        return [
            self.pool.submit(self._take_turn, turn, before, picture, known)
            for turn in range(int(done), int(state.searches))
        ]

    def start_near(self, picture: Picture, window: Floats) -> list[Future[list[Proposal]]]:
        """Begin to search around where someone was lost."""
        angle, up = min(SURROUNDINGS / 2 * reach(window), MAX_SEARCH_ANGLE), self._up(picture)
        return [self.pool.submit(self._find, picture, f, window[0], angle, up) for f in self.detector.finders]

    def start_turned(self, picture: Picture) -> list[Future[list[Proposal]]]:
        """Begin to search the image on either side and upside down, unless it is known which way is up."""
        areas = [area for level in self._levels[0][:2] for area in level] * (not self.state.up.any())
        finder, ups = self.detector.finders[0], TURNS[1:] @ picture.R_world_cam.T
        return [
            self.pool.submit(self._sweep_over, picture, finder, *area, up) for up in ups for area in areas
        ]

    def _take_turn(
        self, turn: int, before: Picture, picture: Picture, known: Sequence[Sighting]
    ) -> list[Proposal]:
        laps, place = divmod(turn // 2, len(self._sweep))
        if turn % 2 == 0:
            return self._sweep_over(picture, *self._sweep[place], self._up(picture, laps))
        centers, sizes = moving_blobs(before, picture, known)
        if not len(sizes):
            return []
        blob = turn // 2 % min(len(sizes), len(known) + 2)
        half = max(SURROUNDINGS * sizes[blob], MIN_AREA_PX) / 2 / picture.lens.focal[0]
        angle = min(np.arctan(half), self._levels[0][0][0][1])
        ray = picture.rays(centers[blob])
        up = self._up(picture, turn // 2)
        return self._find(picture, self.detector.finders[0], ray, angle, up) if np.isfinite(ray[0]) else []

    def _up(self, picture: Picture, attempt: int = 0) -> Floats:
        """Unless it was stated, every other attempt doubts it: those who were seen may be lying down."""
        if self._knows_up or (self.state.up.any() and attempt % 2 == 0):
            return self.state.up
        return picture.R_world_cam @ TURNS[0 if self.state.up.any() else (0, 1, 0, 2, 0, 3)[attempt % 6]]

    def _sweep_over(
        self, picture: Picture, finder: Finder, ray_cam: Floats, angle: float, up: Floats
    ) -> list[Proposal]:
        return self._find(picture, finder, picture.R_world_cam @ ray_cam, angle, up)

    def _find(
        self, picture: Picture, finder: Finder, ray: Floats, angle: float, up: Floats
    ) -> list[Proposal]:
        area = upright(ray, up, angle)
        found = finder(picture.cut(area, finder.side_px))
        return [replace(proposal, window=rays_through(area, proposal.window)) for proposal in found]

    def newcomers(
        self, picture: Picture, time: float, proposals: Sequence[Proposal], people: Sequence[Sighting]
    ) -> list[Sighting]:
        """The proposals that turn out to be people, and are none of `people`."""
        state = self.state
        is_recent = state.refused_s > time - REFUSAL_S
        state.refused, state.refused_s = state.refused[is_recent], state.refused_s[is_recent]
        waiting = [
            proposal
            for proposal in sorted(proposals, key=lambda proposal: (not proposal.is_box, -proposal.score))
            if 2 * reach(proposal.window) * picture.lens.focal[0] > MIN_NEWCOMER_PX
            and not any(misframing(proposal.window, window) < SAME_PLACE for window in state.refused)
        ]
        found: list[Sighting] = []
        while waiting := [p for p in waiting if not any(_is_of(p, person) for person in (*people, *found))]:
            batch, waiting = _apart(waiting)
            known = (*people, *found)
            for proposal, person in zip(
                batch,
                self.pool.map(lambda p, known=known: self._verify(picture, p, known), batch),
                strict=True,
            ):
                if person is None:
                    state.refused = np.append(state.refused, [proposal.window], 0)
                    state.refused_s = np.append(state.refused_s, time)
                elif _is_new(person, found):
                    found.append(person)
        return found

    def _verify(self, picture: Picture, proposal: Proposal, known: Sequence[Sighting]) -> Sighting | None:
        needed = NEWCOMER_PRESENCE - BOX_CREDIT * proposal.score * proposal.is_box
        is_large = reach(proposal.window) > TURN_SIZE * max((own.size for own in known), default=0)
        is_promising = proposal.is_box and proposal.score > TURN_SCORE and is_large
        for degrees in (0, 180, 90, -90) if is_promising else (0,):
            first = glance(picture, turned(proposal.window, degrees), self.detector)
            if first is None or any(
                share_body(first, own) and first.size < HIDING_SIZE * own.size for own in known
            ):
                continue
            person = look_closely(picture, first.window, self.detector)
            is_plain = person and person.presence >= max(needed, TURNED_PRESENCE * bool(degrees))
            if person and is_plain and _is_new(person, known):
                return replace(person, presence=max(person.presence, SURE_PRESENCE))
        return None

    def learn_up(self, people: Sequence[Sighting]) -> None:
        if people and not self._knows_up:
            lean = unit(sum(unit(person.window[1] - person.window[0]) for person in people))
            self.state.up = unit(0.9 * self.state.up + 0.1 * lean)


def _is_new(person: Sighting, known: Sequence[Sighting]) -> bool:
    return all(hides(person, other) or not share_body(person, other) for other in known)


def _is_of(proposal: Proposal, person: Sighting) -> bool:
    """Whether the proposal is of the person, or of a part of them."""
    size = reach(proposal.window)
    return bool(
        size < HIDING_SIZE * person.size and person.distances(proposal.window[:1])[0] < ON_PERSON * size
    )


def _apart(proposals: Sequence[Proposal]) -> tuple[list[Proposal], list[Proposal]]:
    """Those that can be tried side by side, and those that may be of the same people and so wait."""
    batch: list[Proposal] = []
    rest: list[Proposal] = []
    for proposal in proposals:
        is_near = any(norm(proposal.window[0] - p.window[0]) < 0.6 * reach(p.window) for p in batch)
        (rest if is_near else batch).append(proposal)
    return batch, rest
