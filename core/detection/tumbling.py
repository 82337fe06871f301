"""Following someone from frame to frame where keyframes lose them: in a flip, a roll or a sudden dash.

The networks know people only upright. Of windows in all turns, the one that stands a person on their feet has
the hottest heat maps.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..arrays import Floats, dot, unit
from .detector import Detector
from .sightings import MAX_MISFRAMING, MIN_PRESENCE, Sighting, best, look, look_closely
from .windows import Picture, misframing, turned

# Someone who leans further than this cosine from upright is tilted.
TILTED = 0.7
# They tumble if their window also moves this many half heights from one keyframe to the next, or less if
# they are faint. Someone who lies still is not worth eight looks a frame.
TUMBLING_STEP, FAINT_STEP = 0.3, 0.1
# Turns are tried in this order, until someone is this present. A wrong turn seldom scores as much.
TURNS_DEG, PLAIN_PRESENCE = (0, 45, -45, 90, -90, 135, -135, 180), 0.66
# The best of so many tries may score this much by luck. Were that sure, a ghost would be followed for ever.
LUCKY_PRESENCE = 0.56


def tumbles(recent: Sequence[Sighting], found: Sighting | None, up: Floats) -> bool:
    """Whether someone who was seen in the `recent` keyframes, and is now `found`, is turning over."""
    if not any(is_tilted(own.window, up) for own in recent):
        return False
    return found is None or misframing(found.window, recent[-1].window) > (
        TUMBLING_STEP if found.is_sure else FAINT_STEP
    )


def is_tilted(window: Floats, up: Floats) -> bool:
    center, top = window
    return bool(up.any() and dot(unit(top - center), unit(up - center * dot(center, up))) < TILTED)


def trail(
    pictures: Sequence[Picture], last: Sighting, detector: Detector, may_turn: bool
) -> dict[int, Sighting]:
    """By index, someone who was `last` seen in the first picture, for as far as they can be followed."""
    found = {}
    for index, picture in enumerate(pictures[1:], 1):
        if own := (look_turning if may_turn else look_closely)(picture, last.window, detector):
            found[index] = last = own
        elif not may_turn:
            break
    return found


def look_turning(picture: Picture, window: Floats, detector: Detector) -> Sighting | None:
    """Whoever the window frames, in the turn in which they are plainest."""
    found = None
    for degrees in TURNS_DEG:
        own = look(picture, tried := turned(window, degrees), detector)
        if own and best(found, own) is own:
            found, framing = own, tried
            if own.presence >= PLAIN_PRESENCE:
                break
    if found and misframing(framing, found.window) > MAX_MISFRAMING:
        found = best(found, look(picture, found.window, detector))
    if found and found.is_sure and found.presence < LUCKY_PRESENCE:
        return replace(found, presence=MIN_PRESENCE)
    return found
