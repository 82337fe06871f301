"""Which detections are whose, for the camera check and the diagnosis."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..body.skeleton import KEYPOINT_POINTS, LIMB_KEYPOINTS
from ..take import Take, Track
from .positions import known_mean
from .residuals import frame_step, nearest_rows, owners_of, points_at, ray_miss

LIMB_POINTS = KEYPOINT_POINTS[LIMB_KEYPOINTS]
# A detection that the tracker gave to nobody may still show a person whom its rays pass this near.
ASSIGN_M = 0.4
# A frame speaks for the times within this share of a step: a little over half, as clocks wobble.
REACH_STEPS = 0.6


def detections_of(take: Take, view: int, track: Track, time: Floats) -> Ints:
    """The row of a view's detection of a person at each time, or -1."""
    detected = take.views[view].detections.time
    own = np.flatnonzero(owners_of(take, view) == track.person)
    return np.append(own, -1)[nearest_rows(detected[own], time, REACH_STEPS * frame_step(detected))]


def with_unowned_assigned(take: Take) -> Take:
    """The take with each unowned detection given to a nearby person who has none from that camera.

    The tracker drops what disagrees with it, which is the very evidence that a diagnosis needs.
    """
    views = range(len(take.views))
    return replace(
        take, owners=tuple(_assign_to_nearest(take, v, np.flatnonzero(owners_of(take, v) < 0)) for v in views)
    )


def _assign_to_nearest(take: Take, view: int, unowned: Ints) -> Ints:
    owners = owners_of(take, view).copy()
    detections = take.views[view].detections[unowned]
    keypoints = detections.keypoints[:, LIMB_KEYPOINTS]
    origin, direction = take.views[view].camera.rays(detections.time, keypoints[..., :2])
    direction[keypoints[..., 2] <= 0] = np.nan
    best = np.full(len(unowned), ASSIGN_M)
    for track in take.tracks:
        rows = np.flatnonzero(track.covers(detections.time))
        rows = rows[detections_of(take, view, track, detections.time[rows]) < 0]
        points = points_at(track, detections.time[rows], LIMB_POINTS)[0]
        miss = known_mean(ray_miss(direction[rows], points - origin[rows, None]), 1)
        nearer = miss < best[rows]
        best[rows[nearer]], owners[unowned[rows[nearer]]] = miss[nearer], track.person
    return owners
