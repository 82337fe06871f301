"""Solving part of a take again, from the detections that it holds, with something left out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..arrays import Bools, Floats, norm
from ..capture import Capture, View
from ..errors import InputError
from ..geometry.timing import SAME_TIME_S
from ..progress import Progress, silent
from ..take import Take
from ..tracking.settings import TrackSettings
from .matching import WITHIN_M
from .residuals import frame_step, nearest_rows, owners_of

# The tracker also sees this much on either side of the range, as it did the first time.
MARGIN_S = 2.0


@dataclass(frozen=True)
class Exclusion:
    """A whole camera, or its detections of one person from `start` to `end`: one frame if they are equal."""

    camera: str
    person: int | None = None
    start: float = -np.inf
    end: float = np.inf


def without(take: Take, exclusions: Iterable[Exclusion]) -> Take:
    """The take with those cameras and detections removed, and a note for each."""
    names = [view.camera.name for view in take.views]
    kept = {index: np.ones(len(view.detections), bool) for index, view in enumerate(take.views)}
    dropped, notes = set(), []
    for exclusion in exclusions:
        if exclusion.camera not in names:
            raise InputError(
                take.name, f"has no camera {exclusion.camera!r}", f"Choose from {', '.join(names)}"
            )
        index = names.index(exclusion.camera)
        if exclusion.person is None:
            dropped.add(index)
            notes.append(f"Camera {exclusion.camera} was left out.")
        else:
            rows = _excluded_rows(take, index, exclusion)
            kept[index] &= ~rows
            notes.append(
                f"{rows.sum()} of {exclusion.camera}'s detections of person {exclusion.person} were left out."
            )
    return replace(
        _keeping(take, {i: rows for i, rows in kept.items() if i not in dropped}), notes=tuple(notes)
    )


def _excluded_rows(take: Take, view: int, exclusion: Exclusion) -> Bools:
    time = take.views[view].detections.time
    half = frame_step(time) / 2
    during = (time > exclusion.start - half) & (time <= exclusion.end + half)
    if not (rows := during & (owners_of(take, view) == exclusion.person)).any():
        cause = f"camera {exclusion.camera!r} has no detection of person {exclusion.person} at those times"
        raise InputError(take.name, cause, "Exclude another camera, person or time")
    return rows


def _keeping(take: Take, rows: dict[int, Bools]) -> Take:
    views = tuple(View(take.views[i].camera, take.views[i].detections[own]) for i, own in rows.items())
    return replace(take, views=views, owners=tuple(owners_of(take, i)[own] for i, own in rows.items()))


def excerpt(take: Take, start_s: float, end_s: float) -> Take:
    """The tracks and detections from one time to another."""

    def during(time: Floats) -> Bools:
        return (time >= start_s - SAME_TIME_S) & (time <= end_s + SAME_TIME_S)

    tracks = tuple(track[during(track.time)] for track in take.tracks if during(track.time).any())
    rows = {index: during(view.detections.time) for index, view in enumerate(take.views)}
    return replace(_keeping(take, rows), tracks=tracks)


def solve_again(
    take: Take,
    start_s: float = -np.inf,
    end_s: float = np.inf,
    settings: TrackSettings | None = None,
    progress: Progress = silent,
) -> Take:
    """A new take of that range, on the same floor. People keep the ids that they had."""
    from ..tracking.pipeline import track

    settings = settings or TrackSettings()
    if not any(len(view.detections) for view in excerpt(take, start_s, end_s).views):
        raise InputError(take.name, "has no detections to solve from", "Widen the range, or exclude less")
    views = excerpt(take, start_s - MARGIN_S, end_s + MARGIN_S).views
    floor = None if "floor" in settings.skip and take.floor_source != "given" else take.floor_height
    solved = excerpt(track(Capture(f"{take.name} again", views, floor), settings, progress), start_s, end_s)
    return replace(_with_ids_of(take, solved), notes=(*take.notes, *solved.notes))


def _with_ids_of(original: Take, solved: Take) -> Take:
    nearness = np.zeros((len(solved.tracks), len(original.tracks)))
    for (row, column), _ in np.ndenumerate(nearness):
        new, old = solved.tracks[row], original.tracks[column]
        rows = nearest_rows(old.time, new.time, old.step_s)
        nearness[row, column] = (WITHIN_M - norm(old.pelvis[rows] - new.pelvis)[rows >= 0]).clip(0).sum()
    fresh = max((track.person for track in original.tracks), default=-1) + 1
    ids = {track.person: fresh + index for index, track in enumerate(solved.tracks)}
    for row, column in zip(*linear_sum_assignment(-nearness), strict=True):
        if nearness[row, column] > 0:
            ids[solved.tracks[row].person] = original.tracks[column].person
    tracks = sorted((replace(t, person=ids[t.person]) for t in solved.tracks), key=lambda t: t.person)
    owners = tuple(np.array([ids.get(who, -1) for who in own.tolist()], int) for own in solved.owners)
    return replace(solved, tracks=tuple(tracks), owners=owners)
