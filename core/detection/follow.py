"""Following the people in one camera from keyframe to keyframe, forwards or backwards in time."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace

from ..arrays import Floats, norm
from .between import HISTORY_KEYS, is_smooth, look_between
from .detector import Detector, Proposal
from .prediction import Prediction, predict, predict_steady
from .search import Search
from .sightings import SURE_PRESENCE, Sighting, best, glance, hides, look_closely, look_past, share_body
from .timeline import Timeline
from .tumbling import is_tilted, look_turning, trail, tumbles
from .windows import Picture, misframing, reach

MAX_FOLLOWED = 100
# A box that scores this much, and frames a faint sighting this well, makes it sure.
VOUCHING_SCORE, VOUCHING_MISFRAMING = 0.35, 0.4
# Someone who was tilted this many keyframes ago may still be turning over.
TILTED_KEYS = 3
# Following runs no further ahead than this many gaps between keyframes, each of which holds its frames.
MAX_OPEN_GAPS = 4


class Follower:
    def __init__(self, detector: Detector, timeline: Timeline, search: Search, pool: Executor) -> None:
        self.detector, self.timeline, self.search, self.pool = detector, timeline, search, pool
        self._gaps: deque[tuple[int, range, Future[dict[int, Sighting]]]] = deque()
        self._early: dict[bytes, Future[Sighting | None]] = {}  # looks into the next keyframe, by window

    def step(
        self, key: int, direction: int, pictures: Sequence[Picture], ahead: Picture | None = None
    ) -> None:
        """Follow everyone into a keyframe, and going forwards, search it for newcomers.

        `pictures` lead from the previous keyframe to it, both included. `ahead` is the next keyframe.
        """
        timeline, picture = self.timeline, pictures[-1]
        predictions, previous = predict(timeline, key, direction), timeline.at_key(key - direction)
        looks = {
            person: self._early.get(own.window.tobytes()) or self.pool.submit(self._follow, picture, own)
            for person, own in predictions.items()
        }
        self._early = {
            own.window.tobytes(): self.pool.submit(self._follow, ahead, own)
            for own in predict_steady(timeline, key + direction, direction).values()
            if ahead
        }
        before = pictures[0] if len(pictures) > 1 else None
        finds = self.search.start(before, picture, list(previous.values())) if direction > 0 else []
        found = {person: own.result() for person, own in looks.items()}
        trails, tumblers = self._start_trails(key, direction, pictures, found)
        for person, own in trails.items():
            found[person] = best(found[person], own.result().get(len(pictures) - 1))
        self._admit(key, predictions, {person: own for person, own in found.items() if own}, tumblers)
        for person in self._look_past_neighbours(key, picture, predictions):
            del found[person]  # a look between keyframes would see the neighbour too
        if direction > 0:
            self._meet_newcomers(key, picture, predictions, finds)
        self._fill_gap(key, direction, pictures, found, trails)

    def finish(self, leaving: int = 0) -> None:
        """Wait for the looks between keyframes."""
        while len(self._gaps) > leaving or (self._gaps and self._gaps[0][2].done()):
            person, frames, looks = self._gaps.popleft()
            for index, sighting in looks.result().items():
                if index < len(frames):
                    self.timeline.add(frames[index], person, sighting)

    def _follow(self, picture: Picture, prediction: Prediction) -> Sighting | None:
        window = prediction.window
        if prediction.is_missing and is_tilted(window, self.search.state.up):
            return look_turning(picture, window, self.detector)
        if prediction.is_missing:
            if (first := glance(picture, window, self.detector)) is None:
                return None
            window = first.window
        return look_closely(picture, window, self.detector)

    def _start_trails(
        self, key: int, direction: int, pictures: Sequence[Picture], found: dict[int, Sighting | None]
    ) -> tuple[dict[int, Future[dict[int, Sighting]]], set[int]]:
        """Begin to follow from frame to frame those who slipped away or tumble. Also who tumbles."""
        trails, tumblers = {}, set[int]()
        for person in sorted(found.keys() & self.timeline.at_key(key - direction).keys()):
            recent = self.timeline.leading_to(key - direction, direction, person, TILTED_KEYS)
            if may_turn := tumbles(recent, found[person], self.search.state.up):
                tumblers.add(person)
            if may_turn or (recent[-1].is_sure and found[person] is None and len(pictures) > 2):
                trails[person] = self.pool.submit(trail, pictures, recent[-1], self.detector, may_turn)
        return trails, tumblers

    def _admit(
        self, key: int, predictions: dict[int, Prediction], found: dict[int, Sighting], tumblers: set[int]
    ) -> None:
        """Of two who come down on one body, it is the one in front, or else the one expected there.

        Nobody expects a tumbler anywhere, so one who is nearest of all to the camera goes first.
        """
        largest = max((own.size for own in found.values()), default=0)

        def precedence(person: int) -> tuple[bool, bool, bool, float]:
            own, expected = found[person], predictions[person]
            is_hidden = any(hides(other, own) for other in found.values())
            may_wait = person not in tumblers or own.size < largest
            return is_hidden, may_wait, expected.is_missing, misframing(own.window, expected.window)

        for person in sorted(found, key=precedence):
            others = self.timeline.at_key(key).values()
            if not any(
                share_body(found[person], other) and not hides(found[person], other) for other in others
            ):
                self.timeline.add(self.timeline.keys[key], person, found[person])

    def _look_past_neighbours(
        self, key: int, picture: Picture, predictions: dict[int, Prediction]
    ) -> list[int]:
        """Look again for those who were missed beside someone else, or mistaken for them. Who was found."""
        timeline, recovered = self.timeline, []
        for person in sorted(predictions.keys() - timeline.at_key(key).keys()):
            window, here = predictions[person].window, timeline.at_key(key).values()
            others = [other for other in here if norm(other.window[0] - window[0]) < reach(window)]
            if others and (found := look_past(picture, window, others, self.detector)):
                timeline.add(timeline.keys[key], person, found)
                recovered.append(person)
        return recovered

    def _meet_newcomers(
        self,
        key: int,
        picture: Picture,
        predictions: dict[int, Prediction],
        finds: list[Future[list[Proposal]]],
    ) -> None:
        timeline, search, frame = self.timeline, self.search, self.timeline.keys[key]
        here, previous = timeline.at_key(key), timeline.at_key(key - 1)
        for person, prediction in predictions.items():
            was_sure = person in previous and previous[person].is_sure
            if was_sure and not (person in here and here[person].is_sure):
                finds += search.start_near(picture, prediction.window)
        proposals = [proposal for find in finds for proposal in find.result()]
        for person, sighting in here.items():
            if not sighting.is_sure and any(_vouches(proposal, sighting) for proposal in proposals):
                timeline.add(frame, person, replace(sighting, presence=SURE_PRESENCE))
        people, time = list(timeline.at_key(key).values()), timeline.key_times[key]
        newcomers = search.newcomers(picture, time, proposals, people) if len(people) < MAX_FOLLOWED else []
        if key == 0 and not newcomers:
            proposals = [proposal for find in search.start_turned(picture) for proposal in find.result()]
            newcomers = search.newcomers(picture, time, proposals, people)
        for newcomer in newcomers:
            lost = {p: own.window for p, own in predictions.items() if p not in timeline.at_key(key)}
            near = (person for person, window in lost.items() if _is_near(window, newcomer.window))
            timeline.add(frame, next(near, timeline.people), newcomer)
        search.learn_up([*people, *newcomers])

    def _fill_gap(
        self,
        key: int,
        direction: int,
        pictures: Sequence[Picture],
        found: dict[int, Sighting | None],
        trails: dict[int, Future[dict[int, Sighting]]],
    ) -> None:
        """Begin the looks between the previous keyframe and this one, at those who need any."""
        timeline = self.timeline
        here, previous = timeline.at_key(key), timeline.at_key(key - direction)
        for person in sorted(found.keys() & previous.keys()) if len(pictures) > 2 else ():
            frames = range(timeline.keys[key - direction], timeline.keys[key], direction)
            # A track may run into one that begins here.
            own = found[person]
            heirs = (
                other for p, other in here.items() if own and p not in previous and share_body(own, other)
            )
            last = here.get(person) or next(heirs, None)
            if person in trails:
                self._gaps.append((person, frames, trails[person]))
            elif last and not is_smooth(timeline.leading_to(key, direction, person, HISTORY_KEYS)):
                looks = self.pool.submit(look_between, pictures, previous[person], last, self.detector)
                self._gaps.append((person, frames, looks))
        self.finish(MAX_OPEN_GAPS + len(here))


def _vouches(proposal: Proposal, sighting: Sighting) -> bool:
    is_strong = proposal.is_box and proposal.score > VOUCHING_SCORE
    return is_strong and misframing(sighting.window, proposal.window) < VOUCHING_MISFRAMING


def _is_near(window: Floats, other: Floats) -> bool:
    return bool(norm(window[0] - other[0]) < 0.5 * reach(other) and 0.6 < reach(window) / reach(other) < 1.6)
