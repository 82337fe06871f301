"""Where to look in a keyframe for those who were seen just before it, in the direction of travel."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, unit
from .sightings import Sighting
from .timeline import Timeline
from .windows import misframing

# Someone is looked for this long after they were last surely seen.
PATIENCE_S = 0.7
# A window goes on at this share of its last speed. Its top, which jitters more, mostly goes with its centre.
MOMENTUM, TURN_MOMENTUM = 0.85, 0.4
# In half heights of a window: how far a steady person's strays from an even course, and how near to someone
# else's that of a missing person may come before they are taken to be hidden.
STEADY, HIDDEN = 0.06, 0.25


@dataclass(frozen=True)
class Prediction:
    window: Floats
    is_missing: bool = False  # they were not seen in the previous keyframe


def predict(timeline: Timeline, key: int, direction: int) -> dict[int, Prediction]:
    """By person, for those who are not yet sighted in it."""
    times, latest = timeline.key_times, key - direction
    history: dict[int, list[tuple[int, Sighting]]] = {}
    for past in range(latest, -1 if direction > 0 else len(times), -direction):
        if past != latest and abs(times[past] - times[key]) > PATIENCE_S:
            break
        for person, sighting in timeline.at_key(past).items():
            history.setdefault(person, []).append((past, sighting))
    here, steady, predictions = timeline.at_key(key), predict_steady(timeline, key, direction), {}
    for person, own in history.items():
        if person in here or not any(sighting.is_sure for _, sighting in own):
            continue
        is_missing = own[0][0] != latest
        window = _extrapolated(times[key], [(times[past], seen) for past, seen in own[: 2 + is_missing]])
        if person in steady and not is_missing and misframing(steady[person].window, window) < 2 * STEADY:
            predictions[person] = steady[person]
        elif not (is_missing and any(misframing(window, other.window) < HIDDEN for other in here.values())):
            predictions[person] = Prediction(window, is_missing)
    return predictions


def predict_steady(timeline: Timeline, key: int, direction: int) -> dict[int, Prediction]:
    """For a lone person who moves so evenly that the previous keyframe is not needed.

    Two keyframes can then be looked at at once. Several people are work enough for several cores.
    """
    pasts = [key - steps * direction for steps in (2, 3, 4)]
    newest, middle, oldest = (timeline.at_key(past) for past in pasts)
    if len(newest) != 1 or not 0 <= key < len(timeline.keys):
        return {}
    predictions = {}
    for person in newest.keys() & middle.keys() & oldest.keys():
        evenly = (newest[person].window + oldest[person].window) / 2
        if newest[person].is_sure and misframing(evenly, middle[person].window) < STEADY:
            times = timeline.key_times[pasts]
            own = [(times[0], newest[person]), (times[2], oldest[person])]
            predictions[person] = Prediction(_extrapolated(timeline.key_times[key], own))
    return predictions


def _extrapolated(time: float, sightings: list[tuple[float, Sighting]]) -> Floats:
    """The window at a time, from timed sightings that are ever further from it."""
    (near_s, near), (far_s, far) = sightings[0], sightings[-1]
    if near is far:
        return near.window
    steps = (near.window - far.window) * (time - near_s) / (near_s - far_s)
    return np.asarray(unit(near.window + MOMENTUM * steps[0] + TURN_MOMENTUM * (steps - steps[0])))
