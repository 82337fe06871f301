"""Clean Up in the scene: each action that changes is replaced by a copy, and stays in the file."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import bpy
import numpy as np

from ...core.quality.cleanup import Scope, clean_figure
from ...core.quality.contacts import planted
from ...core.quality.flags import Flag, inspect
from ...core.quality.settings import FIXABLE
from ...core.quality.summary import Summary
from ..animation.editing import editing
from ..animation.keys import snapped
from ..takes.lookup import Properties
from ..takes.placement import Placement
from ..takes.track_edits import edit_contacts
from .flag_list import Subject, flags_in, thresholds_of
from .flags import show_flags
from .performers import read_ensemble


def clean_up(
    subject: Subject,
    kinds: Sequence[str] = FIXABLE,
    frames: tuple[float, float] = (-math.inf, math.inf),
    item: Properties | None = None,
) -> tuple[Summary, Summary, list[str]]:
    """Fix flags of these kinds within `frames`, or one `item` of the subject's list, and check again.

    Everyone is fixed, or nobody. Gives the figures before, those measured on the keys that were written, and
    notes for the user.
    """
    scene = bpy.context.scene
    assert scene
    ensemble, thresholds = read_ensemble(scene, subject), thresholds_of(scene)
    scope = Scope(kinds, None, *map(ensemble.placement.time, frames))
    if item is not None:
        scope = replace(scope, person=item.person, flag=_flag_of(item, ensemble.placement))
    _, before = inspect(ensemble.figures, ensemble.ground, thresholds)
    cleaned = [clean_figure(figure, ensemble.ground, thresholds, scope) for figure in ensemble.figures]
    notes = []
    with ExitStack() as edits:
        for performer, figure in zip(ensemble.performers, cleaned, strict=True):
            was = performer.figure
            if not (np.array_equal(figure.turns, was.turns) and np.array_equal(figure.joints, was.joints)):
                edit = edits.enter_context(editing(performer.armature, "Clean Up", kept_as="Cleaned"))
                notes += performer.key(edit, figure, ensemble.placement)
        ensemble = read_ensemble(scene, subject)
    found, after = inspect(ensemble.figures, ensemble.ground, thresholds)
    show_flags(scene, subject, ensemble, found)
    rows = zip(before.lines().items(), after.lines().values(), strict=True)
    flags_in(subject).figures = "\n".join(f"{label}\t{was}\t{now}" for (label, was), now in rows)
    return before, after, notes


def judge_contacts(subject: Subject) -> None:
    """Key everyone's contacts as the motion suggests them, unless they are keyed already."""
    assert bpy.context.scene
    ensemble = read_ensemble(bpy.context.scene, subject)
    with ExitStack() as edits:
        for performer in (each for each in ensemble.performers if each.figure.contacts is None):
            edit, figure = edits.enter_context(editing(performer.armature, "Contacts")), performer.figure
            frames = snapped(ensemble.placement.frame(figure.time))
            edit_contacts(edit, frames, planted(figure, ensemble.ground).astype(float))


def _flag_of(item: Properties, placement: Placement) -> Flag:
    start, end, worst = map(placement.time, (item.start, item.end, item.worst))
    return Flag(item.kind, item.person, item.part, start, end, 0.0, worst)
