"""Repairing who is who in a take. Each function gives a new take, whose detections follow their people."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, norm
from ..errors import InputError
from ..geometry.timing import SAME_TIME_S
from ..take import Take, Track
from .contacts import estimate_contacts
from .figure import Figure

# Tracks that are this far apart at the same time, for this long, are two people.
APART_M, APART_S = 1.0, 0.5
# Across a longer gap, a straight blend is not the person's motion any more.
MAX_FILL_S = 10.0


def trim(take: Take, person: int, start: float = -np.inf, end: float = np.inf) -> Take:
    """Keep the person only from `start` to `end`."""
    track = _track(take, person)
    kept = _from(track.time, start) & (track.time <= end + SAME_TIME_S)
    if not kept.any():
        raise InputError(
            f"Person {person}", "would have no frame left", "Choose another frame, or delete them"
        )
    take = hand_over(hand_over(take, {person: -1}, end=start), {person: -1}, start=end + track.step_s / 2)
    return _with_tracks(take, [person], [track[kept]])


def delete(take: Take, person: int) -> Take:
    return _with_tracks(hand_over(take, {person: -1}), [_track(take, person).person], [])


def split(take: Take, person: int, time: float, new: int | None = None) -> Take:
    """Make the person's motion from `time` on a new person's, whose id is `new` or else the next free one."""
    track = _track(take, person)
    later, new = _from(track.time, time), take.tracks[-1].person + 1 if new is None else new
    if later.all() or not later.any():
        raise InputError(
            f"Person {person}", "is not tracked on both sides of this frame", "Go to another frame"
        )
    parts = [track[~later], replace(track[later], person=new)]
    return _with_tracks(hand_over(take, {person: new}, time), [person], parts)


def merge(take: Take, person: int, other: int) -> Take:
    """Give the person the other's motion, wherever they have none of their own."""
    own, theirs = _pair(take, person, other)
    both = own.covers(theirs.time)
    if both.any():
        apart = norm(own.at(theirs.time[both]).pelvis - theirs.pelvis[both]) > APART_M
        if apart.sum() * theirs.step_s > APART_S:
            cause = "are in two places at once"
            raise InputError(f"Persons {person} and {other}", cause, "Trim one of them first, or swap them")
    owners = tuple(
        np.where(ids == other, np.where(own.covers(view.detections.time), -1, person), ids)
        for view, ids in zip(take.views, take.owners, strict=False)
    )
    return _with_tracks(
        replace(take, owners=owners), [person, other], [_joined(take, own, [own, theirs[~both]])]
    )


def swap(take: Take, person: int, other: int, time: float) -> Take:
    """Let two people trade their motion from `time` on. Each keeps their own body."""
    pair = _pair(take, person, other)
    if not any(_from(track.time, time).any() for track in pair):
        raise InputError(
            f"Persons {person} and {other}", "are not tracked from this frame on", "Go to an earlier frame"
        )
    tracks = [
        _joined(take, own, [own[~_from(own.time, time)], theirs[_from(theirs.time, time)]])
        for own, theirs in (pair, pair[::-1])
    ]
    return _with_tracks(hand_over(take, {person: other, other: person}, time), [person, other], tracks)


def fill_gap(take: Take, person: int, time: float) -> Take:
    """Blend across the person's gap that is nearest to `time`. No foot is planted in it."""
    track = _track(take, person)
    gaps = [track.time[span.start - 1 : span.start + 1] for span in track.spans()[1:]]
    if not gaps:
        raise InputError(f"Person {person}", "has no gap", "Merge their tracks first if they have several")
    before, after = min(gaps, key=lambda gap: abs(np.clip(time, *gap) - time))
    if after - before > MAX_FILL_S:
        cause = f"is gone for {after - before:.0f} s, and gaps over {MAX_FILL_S:.0f} s are not filled"
        raise InputError(f"Person {person}", cause, "Animate the gap, or leave it")
    blend = track.at(np.linspace(before, after, round((after - before) / track.step_s) + 1)[1:-1])
    if blend.contacts is not None:
        blend = replace(blend, contacts=np.zeros_like(blend.contacts))
    return _with_tracks(take, [person], [_joined(take, track, [track, blend])])


def _track(take: Take, person: int) -> Track:
    for track in take.tracks:
        if track.person == person:
            return track
    raise InputError(take.name, f"has no person {person}", f"Choose one of {[t.person for t in take.tracks]}")


def _pair(take: Take, person: int, other: int) -> tuple[Track, Track]:
    if person == other:
        raise InputError(f"Person {person}", "was given twice", "Choose two people")
    return _track(take, person), _track(take, other)


def _from(times: Floats, time: float) -> Bools:
    return times >= time - SAME_TIME_S


def hand_over(take: Take, heirs: dict[int, int], start: float = -np.inf, end: float = np.inf) -> Take:
    """Hand each person's detections, from `start` until just before `end`, to their heir."""
    owners = []
    for view, ids in zip(take.views, take.owners, strict=False):
        during = _from(view.detections.time, start) & ~_from(view.detections.time, end)
        owners.append(np.select([during & (ids == old) for old in heirs], list(heirs.values()), ids))
    return replace(take, owners=tuple(owners))


def _with_tracks(take: Take, gone: Sequence[int], added: Sequence[Track]) -> Take:
    tracks = [track for track in take.tracks if track.person not in gone] + [t for t in added if len(t)]
    return replace(take, tracks=tuple(sorted(tracks, key=lambda track: track.person)))


def _joined(take: Take, body: Track, parts: Sequence[Track]) -> Track:
    """One track of all the parts' rows, with the id and the proportions of `body`."""
    if not (parts := [_fitted(part, body.rest_points) for part in parts if len(part)]):
        return body[:0]
    if any(part.contacts is not None for part in parts):
        floor = take.floor_height
        parts = [replace(p, contacts=estimate_contacts(p, floor)) if p.contacts is None else p for p in parts]
    whole = replace(Track.join(parts), person=body.person)
    return whole[np.argsort(whole.time)]


def _fitted(track: Track, rest_points: Floats) -> Track:
    """The motion on a body of other proportions, raised or lowered to keep the height of its soles."""
    if track.rest_points is rest_points:
        return track
    fitted = replace(track, rest_points=rest_points)
    was, now = (Figure.of_track(each).sole_points[..., 2].mean((1, 2)) for each in (track, fitted))
    return replace(fitted, pelvis=track.pelvis + (was - now)[:, None] * (0, 0, 1))
