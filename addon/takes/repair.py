"""Repairing a take's tracks in the scene."""

from collections.abc import Callable

from bpy.types import Collection

from ...core.take import Take
from ..cleanup.flags import check
from ..scene import read_take, remove_person, write_track
from .lookup import properties
from .storage import store_take


def repair_take(collection: Collection, change: Callable[[Take], Take]) -> None:
    """Apply one of core/quality/repair.py's changes. Only the people whom it touches are keyed again."""
    before = read_take(collection)
    after = change(before)
    for person in {track.person for track in before.tracks} - {track.person for track in after.tracks}:
        remove_person(collection, person)
    for track in after.tracks:
        if not any(track is old for old in before.tracks):
            write_track(collection, track)
    notes = properties(collection).notes
    store_take(collection, after)
    properties(collection).notes = notes
    check(collection, after.tracks)
