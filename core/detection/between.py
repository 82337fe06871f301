"""A person between keyframes: looked at where they move jerkily, and elsewhere interpolated.

A cubic through four sightings follows smooth motion about as well as the model agrees with itself. How smooth
it is shows in the third differences of the keypoints over the last keyframes.
"""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from ..arrays import Floats, norm, unit
from ..body.skeleton import LIMB_KEYPOINTS
from .detector import Detector
from .sightings import Sighting, look
from .windows import Picture

# In half heights of the window, which are about 1.1 m: a third difference that a cubic still follows, and how
# far off a straight line a look between keyframes may find a keypoint for its neighbours to need none.
MAX_JERK, MAX_BULGE = 0.17, 0.025
# Hips cannot get further than this off their course between keyframes: the model has seen a neighbour.
MAX_SWERVE = 0.2
# Two third differences, since one of an oscillation may happen to be zero.
HISTORY_KEYS = 5
# Keypoints that score less are guesses, which jump about however the person moves.
VISIBLE_SCORE = 0.5


def is_smooth(sightings: Sequence[Sighting]) -> bool:
    """Whether the frames between the last two of a person's consecutive keyframes can be interpolated."""
    if len(sightings) < HISTORY_KEYS - 1:
        return False
    jerks = np.diff([own.rays for own in sightings[-HISTORY_KEYS:]], 3, axis=0)
    return _largest(jerks, *sightings[-2:]) < MAX_JERK


def look_between(
    pictures: Sequence[Picture], first: Sighting, last: Sighting, detector: Detector
) -> dict[int, Sighting]:
    """By their index in `pictures`, in the first and the last of which the person was sighted. It bisects."""
    if len(pictures) < 3:
        return {}
    half = (len(pictures) - 1) // 2
    share = half / (len(pictures) - 1)
    window = unit(first.window + share * (last.window - first.window))
    middle = look(pictures[half], window, detector)
    if middle is None or norm(middle.window[0] - window[0]) > MAX_SWERVE * last.size:
        return {}
    if _largest(middle.rays - first.rays - share * (last.rays - first.rays), first, last) < MAX_BULGE:
        return {half: middle}
    before = look_between(pictures[: half + 1], first, middle, detector)
    after = look_between(pictures[half:], middle, last, detector)
    return {**before, half: middle, **{half + index: own for index, own in after.items()}}


def _largest(offsets: Floats, first: Sighting, last: Sighting) -> float:
    """Of offsets [..., 21, 3], over the limb keypoints that both sightings show, in half heights."""
    is_visible = np.minimum(first.scores, last.scores) > VISIBLE_SCORE
    return float((norm(offsets) * is_visible)[..., LIMB_KEYPOINTS].max()) / last.size


def interpolated(times: Floats, sightings: Sequence[Sighting], wanted: Floats) -> list[Sighting]:
    """A person at times within those of their sightings, on a Catmull-Rom spline."""
    rays = np.array([own.rays for own in sightings])
    rays = unit(CubicHermiteSpline(times, rays, np.gradient(rays, times, axis=0))(wanted))
    found = []
    for time, own, index in zip(wanted, rays, np.searchsorted(times, wanted), strict=True):
        first, last = sightings[index - 1 : index + 1]
        share = (time - times[index - 1]) / (times[index] - times[index - 1])
        scores = (first.scores + share * (last.scores - first.scores)) * (first.scores * last.scores > 0)
        window = unit(first.window + share * (last.window - first.window))
        found.append(Sighting(own, scores, window, min(first.presence, last.presence)))
    return found
