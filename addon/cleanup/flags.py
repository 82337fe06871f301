"""Checking a take or a character as the scene now has it."""

from collections.abc import Sequence

import bpy
from bpy.types import Scene

from ...core.body.skeleton import ANKLES, BALLS, JOINT_NAMES
from ...core.errors import InputError
from ...core.quality.flags import FEET, Flag, inspect
from ...core.take import Track
from .flag_list import (
    Subject,
    clear_flags,
    flag_settings,
    flags_in,
    thresholds_of,
    write_markers,
)
from .performers import Ensemble, read_ensemble

# Markers have little room.
MARKER_WORDS = {
    "penetration": "Sink",
    "sliding": "Slide",
    "floating": "Float",
    "root_jump": "Jump",
    "close_pass": "Pass",
    "through_body": "Arm",
}


def check(subject: Subject, known: Sequence[Track] = ()) -> list[Flag]:
    """Find the subject's flags, list them, and put them on the timeline in place of its old ones.

    `known` are tracks that were just keyed, and so need not be read back.
    """
    scene = bpy.context.scene
    assert scene
    ensemble = read_ensemble(scene, subject, known)
    found, _ = inspect(ensemble.figures, ensemble.ground, thresholds_of(scene))
    return show_flags(scene, subject, ensemble, found)


def check_again(subject: Subject, known: Sequence[Track] = ()) -> None:
    """After a change that has succeeded: a subject that cannot be checked loses its flags, and says why."""
    try:
        check(subject, known)
    except InputError as error:
        assert bpy.context.scene
        clear_flags(bpy.context.scene, subject)
        flags_in(subject).status = str(error)


def show_flags(scene: Scene, subject: Subject, ensemble: Ensemble, found: list[Flag]) -> list[Flag]:
    """Gives them, with those of arms that go through a character's body."""
    found = [*found, *(flag for each in ensemble.performers for flag in each.arm_flags())]
    listed = [flag for flag in found if flag_settings(scene).list_slight or not flag.slight]
    bones = {performer.figure.person: performer.bones for performer in ensemble.performers}
    figures = {figure.person: figure for figure in ensemble.figures}
    flags, names = flags_in(subject, to_change=True), []
    flags.entries.clear()
    for flag in sorted(listed, key=lambda flag: flag.peak_time):
        item = flags.entries.add()
        who = f"{flag.person}: " if len(bones) > 1 else ""
        item.name, item.size, item.slight = who + flag.title, flag.size, flag.slight
        figure = figures[flag.person]
        joint = JOINT_NAMES.index(flag.part) if flag.part in JOINT_NAMES else 0
        item.spot = ensemble.placement.to_scene(
            figure.joints[figure.time.searchsorted(flag.peak_time), joint]
        )
        item.kind, item.part, item.person = flag.kind, flag.part, flag.person
        item.start, item.end, item.worst = map(
            ensemble.placement.frame, (flag.start, flag.end, flag.peak_time)
        )
        side = ""
        if flag.part in FEET:
            foot, side = FEET.index(flag.part), f" {flag.part[0].upper()}"
            joints = [pair[each] for each in (foot, 1 - foot) for pair in (ANKLES, BALLS)]
            item.bones = "\n".join(bones[flag.person].get(joint, "") for joint in joints)
        names.append(who + MARKER_WORDS.get(flag.kind, flag.kind.title()) + side)
    slight = f", and {len(found) - len(listed)} slight" if len(listed) < len(found) else ""
    flags.index, flags.status = -1, f"Flags: {len(listed)}{slight}" if found else "No flags"
    write_markers(scene, subject, names)
    return found
