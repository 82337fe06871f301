"""Following the people in one camera from keyframe to keyframe, forwards or backwards in time."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace

from ..arrays import Floats, dot, norm, unit
from .between import HISTORY_KEYS, is_smooth, look_between
from .detector import Detector, Proposal
from .prediction import Prediction, predict, predict_calm
from .search import Search
from .sightings import SURE_PRESENCE, Sighting, glance, hides, look, look_closely, share_body
from .timeline import Timeline
from .windows import Picture, misframing, reach, turned

MAX_FOLLOWED = 100
# A box that scores this much, and frames a faint sighting this well, makes it sure.
VOUCHING_SCORE, VOUCHING_MISFRAMING = 0.35, 0.4
# Someone who leans further than this cosine from upright may be tumbling. If faint, they are tried turned.
TUMBLING, TUMBLES_DEG = 0.7, (45, -45, 90, -90)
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
            for own in predict_calm(timeline, key + direction, direction).values()
            if ahead and len(previous) == 1  # or there is work for every core as it is
        }
        before = pictures[0] if len(pictures) > 1 else None
        finds = self.search.start(before, picture, list(previous.values())) if direction > 0 else []
        found = {person: own.result() for person, own in looks.items()}
        trails = {
            person: self.pool.submit(self._creep, pictures, last)
            for person, own in found.items()
            if (last := previous.get(person)) and self._slips(last, own, len(pictures))
        }
        for person, trail in trails.items():
            arrival = trail.result().get(len(pictures) - 1)
            found[person] = _best(found[person], arrival)
        self._admit(key, predictions, {person: own for person, own in found.items() if own})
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
        if prediction.is_missing:
            if (first := glance(picture, window, self.detector)) is None:
                return None
            window = first.window
        return look_closely(picture, window, self.detector)

    def _slips(self, last: Sighting, found: Sighting | None, frames: int) -> bool:
        """Whether someone may have moved too fast for keyframes."""
        if found and found.is_sure:
            return False
        return self._tumbles(last) or (last.is_sure and found is None and frames > 2)

    def _tumbles(self, person: Sighting) -> bool:
        center, top = person.window
        up = unit(self.search.state.up - center * dot(center, self.search.state.up))
        return bool(up.any() and dot(unit(top - center), up) < TUMBLING)

    def _creep(self, pictures: Sequence[Picture], last: Sighting) -> dict[int, Sighting]:
        """Follow someone from the first picture through each, for as far as that goes."""
        trail = {}
        for index, picture in enumerate(pictures[1:], 1):
            found = look_closely(picture, last.window, self.detector)
            for degrees in TUMBLES_DEG * self._tumbles(last):
                if not (found and found.is_sure):
                    found = _best(found, look(picture, turned(last.window, degrees), self.detector))
            if found is None:
                break
            trail[index] = last = found
        return trail

    def _admit(self, key: int, predictions: dict[int, Prediction], found: dict[int, Sighting]) -> None:
        """Of two who come down on one body, it is the one in front, or else the one expected there."""

        def surprise(person: int) -> tuple[bool, bool, float]:
            own, expected = found[person], predictions[person]
            is_hidden = any(hides(other, own) for other in found.values())
            return is_hidden, expected.is_missing, misframing(own.window, expected.window)

        for person in sorted(found, key=surprise):
            others = self.timeline.at_key(key).values()
            if not any(
                share_body(found[person], other) and not hides(found[person], other) for other in others
            ):
                self.timeline.add(self.timeline.keys[key], person, found[person])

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


def _best(*sightings: Sighting | None) -> Sighting | None:
    return max(filter(None, sightings), key=lambda own: own.presence, default=None)


def _vouches(proposal: Proposal, sighting: Sighting) -> bool:
    is_strong = proposal.is_box and proposal.score > VOUCHING_SCORE
    return is_strong and misframing(sighting.window, proposal.window) < VOUCHING_MISFRAMING


def _is_near(window: Floats, other: Floats) -> bool:
    return bool(norm(window[0] - other[0]) < 0.5 * reach(other) and 0.6 < reach(window) / reach(other) < 1.6)
