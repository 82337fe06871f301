"""Repairing a take's tracks in the scene.

The scene afterwards shows what core/quality/repair.py makes of what it showed before. Only the keys of the
motion change: a person's other bones, properties, layers and constraints stay with their armature.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Object

from ...core.errors import InputError
from ...core.quality.repair import hand_over
from ...core.take import Take
from ..animation.editing import editing, require_editable, require_saved
from ..cleanup.flags import check_again
from .armatures import leave_edit_modes, read_track
from .bodies import build_body
from .floor import floor_height
from .lookup import PERSON, adopt, bodies_of, is_original, members, placement_of, properties, release_copies
from .removal import additions, remove_person
from .storage import store_owners, stored_take
from .track_edits import edit_track


def repair_people(
    collection: Collection, armatures: Sequence[Object], change: Callable[..., Take], title: str
) -> list[str]:
    """Apply `change(take, ids, free)` to these people, whole or not at all. Returns notes for the user.

    `ids` are theirs in that take, and `free` is one that nobody has: a track that gets it goes to a copy of
    the first armature. The user's copy of a person may be among them, and has no detections.
    """
    _prepare(collection, armatures)
    placement, take = placement_of(collection), stored_take(collection)
    free = 1 + max([*members(collection, PERSON), *(int(ids.max(initial=-1)) for ids in take.owners), -1])
    people = {
        properties(armature).index if is_original(collection, armature) else free + 1 + place: armature
        for place, armature in enumerate(armatures)
    }
    before = {}
    for person, armature in people.items():
        if (track := read_track(armature, placement)) is None:
            raise InputError(armature.name, "has no motion", "Choose another person")
        before[person] = replace(track, person=person)
    floor = floor_height(collection)
    take = replace(take, tracks=tuple(before[person] for person in sorted(before)))
    try:
        take = change(take if floor is None else replace(take, floor_height=floor), list(people), free)
    except InputError as error:
        raise InputError(" and ".join(obj.name for obj in armatures), error.cause, error.remedy) from error

    after, notes, first = {track.person: track for track in take.tracks}, [], next(iter(people))
    with ExitStack() as undo:
        if free in after:
            twin = _twin(collection, people[first], free, undo)
            people, before[free] = {free: twin} | people, before[first]  # first, to get the action's copy
        with ExitStack() as edits:
            for person in (person for person in people if person in after):
                edit = edits.enter_context(editing(people[person], title))
                notes += edit_track(edit, before[person], after[person], placement)
                for _, copy in edit.copies:
                    copy.name = people[person].name
        undo.pop_all()
    heir = people[next(iter(after))]
    for gone in (people[person] for person in people.keys() - after.keys()):
        notes += _retire(collection, gone, heir)
    if any(person < free for person in people):
        store_owners(collection, hand_over(take, {person: -1 for person in people if person > free}).owners)
    check_again(collection, () if notes else take.tracks)
    return notes


def delete_person(collection: Collection, armature: Object) -> None:
    _prepare(collection, [armature])
    if is_original(collection, armature):
        store_owners(collection, hand_over(stored_take(collection), {properties(armature).index: -1}).owners)
    remove_person(collection, armature)
    check_again(collection)


def _prepare(collection: Collection, armatures: Sequence[Any]) -> None:
    for armature in armatures:
        require_saved(armature, overrides=False)
        require_editable(armature)
    if any(is_original(collection, armature) for armature in armatures):
        require_saved(collection, overrides=False)  # it holds whose detections are whose
    if any(armature.mode == "EDIT" for armature in armatures):
        leave_edit_modes()
    release_copies(collection)


def _twin(collection: Collection, armature: Any, person: int, undo: ExitStack) -> Object:
    """A new person with all that the armature has, and a body of their own."""
    twin, is_member = armature.copy(), is_original(collection, armature)
    twin.data = armature.data.copy()
    for holder in armature.users_collection:
        holder.objects.link(twin)
    adopt(collection, twin, f"Person {person}" if is_member else armature.name, PERSON, person)
    twin.data.name = twin.name
    rest_points = np.array(json.loads(properties(twin).rest_points))
    body = build_body(collection, twin, rest_points, placement_of(collection))
    properties(twin).is_copy = properties(body).is_copy = not is_member
    undo.callback(remove_person, collection, twin)
    if twin.visible_get():
        twin.select_set(False)
    return twin


def _retire(collection: Collection, armature: Object, heir: Object) -> list[str]:
    """Remove a person whose motion another has taken over, unless something of the user's would go too."""
    if additions(collection, armature) <= additions(collection, heir):
        remove_person(collection, armature)
        return []
    for obj in (armature, *bodies_of(collection, armature)):
        properties(obj).is_copy = True
        if obj != armature and bpy.context.view_layer and obj.name in bpy.context.view_layer.objects:
            obj.driver_remove("hide_render")
            obj.hide_render = True
            obj.hide_set(True)
    return [f"{armature.name} is no longer one of the take's people, but stays: it carries work of yours"]
