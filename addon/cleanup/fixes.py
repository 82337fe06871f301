"""Clean Up in the scene: each armature that changes gets a new action, and its old one is kept."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ...core.quality.cleanup import Scope, clean_figure
from ...core.quality.contacts import planted
from ...core.quality.flags import Flag, inspect
from ...core.quality.settings import FIXABLE
from ...core.quality.summary import Summary
from ..animation.keys import fcurves_of
from ..takes.armatures import key_contacts
from ..takes.lookup import Properties
from ..takes.placement import Placement
from .flag_list import Subject, flags_in, thresholds_of
from .flags import show_flags
from .performers import read_stage


def clean_up(
    subject: Subject,
    kinds: Sequence[str] = FIXABLE,
    frames: tuple[float, float] = (-math.inf, math.inf),
    item: Properties | None = None,
) -> tuple[Summary, Summary]:
    """Fix flags of these kinds within `frames`, or one `item` of the subject's list, and check again.

    Gives the figures before and after. The latter are measured on the keys that were written.
    """
    scene = bpy.context.scene
    assert scene
    stage, thresholds = read_stage(scene, subject), thresholds_of(scene)
    scope = Scope(kinds, None, *map(stage.placement.time, frames))
    if item is not None:
        scope = replace(scope, person=item.person, flag=_flag_of(item, stage.placement))
    _, before = inspect(stage.figures, stage.ground, thresholds)
    cleaned = [clean_figure(figure, stage.ground, thresholds, scope) for figure in stage.figures]
    for performer, figure in zip(stage.performers, cleaned, strict=True):
        if not (
            np.array_equal(figure.turns, performer.figure.turns)
            and np.array_equal(figure.joints, performer.figure.joints)
        ):
            with keeping_action(performer.armature, "Cleaned"):
                performer.key(figure)
    stage = read_stage(scene, subject)
    found, after = inspect(stage.figures, stage.ground, thresholds)
    show_flags(scene, subject, stage, found)
    rows = zip(before.lines().items(), after.lines().values(), strict=True)
    flags_in(subject).figures = "\n".join(f"{label}\t{was}\t{now}" for (label, was), now in rows)
    return before, after


def judge_contacts(subject: Subject) -> None:
    """Key everyone's contacts as the motion suggests them, unless they are keyed already."""
    assert bpy.context.scene
    stage = read_stage(bpy.context.scene, subject)
    for performer in stage.performers:
        armature, figure = performer.armature, performer.figure
        if figure.contacts is None and (curves := fcurves_of(armature)):
            key_contacts(
                armature,
                curves,
                stage.placement.frame(figure.time),
                planted(figure, stage.ground).astype(float),
            )


def _flag_of(item: Properties, placement: Placement) -> Flag:
    start, end, worst = map(placement.time, (item.start, item.end, item.worst))
    return Flag(item.kind, item.person, item.part, start, end, 0.0, worst)


@contextmanager
def keeping_action(armature: Any, suffix: str) -> Iterator[None]:
    """Keep the armature's action in the file, and name the one that the block gives it after that."""
    old = armature.animation_data and armature.animation_data.action
    if old:
        old.use_fake_user = True
    yield
    stem = re.sub(rf" {suffix}(\.\d+)?$", "", (old or armature).name)
    armature.animation_data.action.name = f"{stem} {suffix}"
