"""One person in one frame: looking for them in a window, and telling whether two sightings share a body."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Image, dot, norm, unit
from ..body.skeleton import COCO, KEYPOINT_NAMES, mirrored
from .detector import Detector, PoseEstimate
from .skeletons import keypoint_pairs
from .windows import Picture, distances_to, misframing, rays_through, reach

# A sighting this present stands on its own. A fainter one counts only between two such.
SURE_PRESENCE, MIN_PRESENCE = 0.5, 0.3
MIN_KEYPOINTS, SEEN_SCORE = 6, 0.3
MIN_WINDOW_PX, MAX_REACH = 24, 1.6
# A person who turns out to lie this far from where the window expected them is looked at again.
MAX_MISFRAMING = 0.2
# Skeletons this near, in half heights of a window, are one person's.
SAME_SKELETON = 0.17
# So are skeletons of which one lies this near to the other's bones; or, if it is turned against the other,
# this much further.
ON_BONES, TURNED_ON_BONES = 0.06, 0.2
HIDING_PRESENCE, HIDING_SIZE = 0.55, 1.35
_MIRROR = mirrored(KEYPOINT_NAMES)[:COCO]
_BONES = keypoint_pairs(
    *("nose shoulder", "shoulder elbow", "elbow wrist", "shoulder hip", "hip knee", "knee ankle"),
    *("left_shoulder right_shoulder", "left_hip right_hip", "shoulder left_hip", "shoulder right_hip"),
)

# A body's flesh reaches this far from its bones, in half heights of its window.
_FLESH = {
    **{
        "ear nose": 0.1,
        "nose shoulder": 0.05,
        "shoulder elbow": 0.055,
        "elbow wrist": 0.05,
        "hip knee": 0.085,
    },
    **{
        "knee ankle": 0.065,
        "ankle big_toe": 0.05,
        "shoulder hip": 0.08,
        "left_shoulder right_shoulder": 0.06,
    },
    **{"left_shoulder right_hip": 0.09, "right_shoulder left_hip": 0.09, "left_hip right_hip": 0.09},
}
_FLESH_BONES = np.concatenate([keypoint_pairs(bone) for bone in _FLESH])
_FLESH_RADII = np.repeat(list(_FLESH.values()), [len(keypoint_pairs(bone)) for bone in _FLESH])


@dataclass(frozen=True)
class Sighting:
    rays: Floats  # [21, 3] in the world's axes
    scores: Floats  # [21]
    window: Floats  # [2, 3] that frames them
    presence: float

    @property
    def is_sure(self) -> bool:
        return self.presence >= SURE_PRESENCE

    @cached_property
    def size(self) -> float:
        return reach(self.window)

    @cached_property
    def seen(self) -> Bools:
        """[17]."""
        return self.scores[:COCO] > SEEN_SCORE

    def distances(self, rays: Floats) -> Floats:
        """[N] from rays [N, 3] to the nearest bone."""
        return np.asarray(distances_to(self.rays[_BONES], rays).min(1))


def look(picture: Picture, window: Floats, detector: Detector) -> Sighting | None:
    """Whoever the window frames, by the best model."""
    return _sight(picture, window, detector.pose, detector.pose_px)


def glance(picture: Picture, window: Floats, detector: Detector) -> Sighting | None:
    return _sight(picture, window, detector.glance, detector.pose_px)


def look_closely(picture: Picture, window: Floats, detector: Detector) -> Sighting | None:
    """As `look`, and once more if the window framed them badly."""
    first = look(picture, window, detector)
    if first is None or misframing(window, first.window) < MAX_MISFRAMING:
        return first
    second = look(picture, first.window, detector)
    return second if second and second.presence > 0.8 * first.presence else first


def look_past(
    picture: Picture, window: Floats, others: Sequence[Sighting], detector: Detector
) -> Sighting | None:
    """Whoever is left in the window with the others painted out. The model sees only the plainest person."""
    strokes = np.concatenate([other.rays[_FLESH_BONES] for other in others])
    radii = np.concatenate([other.size * _FLESH_RADII for other in others])
    is_seen = np.concatenate([other.scores[_FLESH_BONES].min(1) > SEEN_SCORE for other in others])
    found = look(picture.covering(strokes[is_seen], radii[is_seen]), window, detector)
    return (
        found if found and found.is_sure and not any(share_body(found, other) for other in others) else None
    )


def best(*sightings: Sighting | None) -> Sighting | None:
    return max(filter(None, sightings), key=lambda own: own.presence, default=None)


def _sight(
    picture: Picture, window: Floats, estimate: Callable[[Image], PoseEstimate], side_px: int
) -> Sighting | None:
    if not _is_usable(picture, window):
        return None
    pose = estimate(picture.cut(window, side_px))
    rays = rays_through(window, pose.keypoints[:, :2])
    scores = pose.keypoints[:, 2] * picture.shows(rays)
    sighting = Sighting(rays, scores, rays_through(window, pose.window), pose.presence)
    is_person = pose.presence >= MIN_PRESENCE and sighting.seen.sum() >= MIN_KEYPOINTS
    return sighting if is_person and _is_usable(picture, sighting.window) else None


def _is_usable(picture: Picture, window: Floats) -> bool:
    return MIN_WINDOW_PX / 2 / picture.lens.focal[0] < reach(window) < MAX_REACH


def share_body(a: Sighting, b: Sighting) -> bool:
    """One person may be seen twice: with left and right swapped, upside down, or as a part of themselves."""
    small, large = sorted((a, b), key=lambda sighting: sighting.size)
    if norm(a.window[0] - b.window[0]) > large.size:
        return False
    misses = (np.median(norm(a.rays[:COCO] - other)) for other in (b.rays[:COCO], b.rays[_MIRROR]))
    if min(misses) < SAME_SKELETON * small.size:
        return True
    is_turned = dot(*(unit(own.window[1] - own.window[0]) for own in (a, b))) < 0.5
    near = (TURNED_ON_BONES if is_turned else ON_BONES) * small.size
    return any(
        one.seen.any() and np.median(other.distances(one.rays[:COCO][one.seen])) < near
        for one, other in ((a, b), (b, a))
    )


def hides(a: Sighting, b: Sighting) -> bool:
    """Whether `a` is plainly there, and so much the larger that `b` is at best someone behind them."""
    return a.presence > HIDING_PRESENCE and a.size > HIDING_SIZE * b.size and share_body(a, b)


def distinct(sightings: Sequence[Sighting]) -> list[Sighting]:
    """Without those that are hidden, or share a body with an earlier one."""
    kept: list[Sighting] = []
    for own in sightings:
        if not any(hides(other, own) for other in sightings) and not any(share_body(own, k) for k in kept):
            kept.append(own)
    return kept
