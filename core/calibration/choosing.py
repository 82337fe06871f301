"""Keeping only the people whom the user pointed at, and sizing the world by them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats, norm
from ..body.skeleton import stature
from ..capture import Capture, View
from ..errors import InputError
from ..progress import Progress, silent
from ..take import Take
from ..tracking.pipeline import track
from ..tracking.rays import MIN_SCORE
from ..tracking.settings import TrackSettings
from .worlds import moved

# A click reaches this far in time, and this far outside a person's keypoints as a share of their extent.
REACH_S, MARGIN = 0.25, 0.15


def keep_people(
    capture: Capture,
    clicks: Sequence[Sequence[float]],
    height_m: float | None = None,
    progress: Progress = silent,
) -> Capture:
    """The capture with only the detections of those clicked. A click is (x, y, seconds) in the first camera's
    footage. With `height_m`, the world is scaled to make that their mean height."""
    take = track(capture, TrackSettings(frozenset({"refinement"})), progress)
    people = sorted({person_at(take, *click) for click in clicks})
    views = tuple(
        View(view.camera, view.detections[np.isin(owners, people)])
        for view, owners in zip(take.views, take.owners, strict=True)
    )
    note = f"Only those who were chosen are tracked: {len(people)} of the {len(take.tracks)} found."
    kept = replace(capture, views=views, notes=(*capture.notes, note))
    heights = [stature(each.rest_points) for each in take.tracks if each.person in people]
    return (
        replace(moved(kept, scale=height_m / float(np.mean(heights))), height_m=height_m)
        if height_m
        else kept
    )


def person_at(take: Take, x: float, y: float, time_s: float = 0.0) -> int:
    """Who is at a pixel of the first camera's footage: of several, the one whose middle is nearest."""
    time, keypoints, owners = _sightings(take)
    rows = np.flatnonzero(abs(time - time_s) <= REACH_S)
    low, high = _boxes(keypoints[rows])
    offsets, extents = (x, y) - (low + high) / 2, (high - low).max(1) + 1
    is_inside = (abs(offsets) <= (high - low) / 2 + MARGIN * extents[:, None]).all(1)
    if not is_inside.any():
        cause = f"shows nobody who was found at pixel ({x:g}, {y:g}) at {time_s:g} s"
        raise InputError(
            take.name, cause, "Point at the person's trunk, at a time when they are in plain view"
        )
    costs = norm(offsets) / extents + abs(time[rows] - time_s) / REACH_S
    return int(owners[rows[is_inside][costs[is_inside].argmin()]])


def click_on(take: Take, person: int) -> tuple[float, float, float] | None:
    """The click for a person where they are best seen; None if the first camera never sees them."""
    time, keypoints, owners = _sightings(take)
    if not len(rows := np.flatnonzero(owners == person)):
        return None
    best = rows[keypoints[rows, :, 2].sum(1).argmax()]
    x, y = np.mean(_boxes(keypoints[[best]]), (0, 1)).tolist()
    return x, y, float(time[best])


def _sightings(take: Take) -> tuple[Floats, Floats, Floats]:
    """The time, keypoints and person of what was tracked in the first camera's footage, in all its shots."""
    first = take.views[0].camera
    parts = [
        (view.detections.time[owners >= 0], _as_filmed(view)[owners >= 0], owners[owners >= 0])
        for view, owners in zip(take.views, take.owners, strict=True)
        if view.camera is first or (first.video and view.camera.video == first.video)
    ]
    time, keypoints, owners = map(np.concatenate, zip(*parts, strict=True))
    return time, keypoints, owners


def _as_filmed(view: View) -> Floats:
    """The detections' keypoints, where the footage shows them as it zooms."""
    keypoints, center = view.detections.keypoints.copy(), view.camera.lens.center
    zoom = view.camera.zoom_at(view.detections.time)[:, None, None]
    keypoints[..., :2] = center + zoom * (keypoints[..., :2] - center)
    return keypoints


def _boxes(keypoints: Floats) -> tuple[Floats, Floats]:
    """The least and greatest pixel [N, 2] of each detection."""
    pixels = np.where(keypoints[..., 2:] >= MIN_SCORE, keypoints[..., :2], np.nan)
    return np.nanmin(pixels, 1), np.nanmax(pixels, 1)
