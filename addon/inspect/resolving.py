"""Solving part of a take again: what is left out, and where the second solution goes."""

import math
from contextlib import suppress
from dataclasses import replace

import bpy
from bpy.types import Collection

from ...core.analysis.inspection import Inspection
from ...core.analysis.positions import Positions, known_mean
from ...core.analysis.resolve import MARGIN_S, Exclusion, excerpt, without
from ...core.errors import InputError
from ...core.take import Take
from ...core.tracking.settings import STAGES
from ..animation.editing import require_saved
from ..cleanup.flags import check_again
from ..scene import build_take, read_take
from ..studies import analyzed, inspection_of
from ..takes.lookup import FLOOR, active_person, members, placement_of
from .findings import activate
from .inspect_settings import study
from .inspection import set_truth


def exclude(collection: Collection, camera: str, person: int | None, frames: tuple[int, int] | None) -> None:
    """Add to the list of what is left out, unless it names no detection. `frames` default to the range."""
    require_saved(collection, overrides=False)
    kept, take, placement = study(collection), inspection_of(collection).take, placement_of(collection)
    whole = [round(placement.frame(time)) for time in take.time_range]
    first, last = frames or ((kept.first_frame, kept.last_frame) if kept.has_range else whole)
    new = Exclusion(camera, person, placement.time(first), placement.time(last))
    without(take, [new])
    if not any(old == new or (old.camera, old.person) == (camera, None) for old in _exclusions(collection)):
        entry = kept.exclusions.add()
        entry.camera, entry.person = camera, -1 if person is None else person
        entry.first_frame, entry.last_frame = first, last


def _exclusions(collection: Collection) -> list[Exclusion]:
    time = placement_of(collection).time
    return [
        Exclusion(
            each.camera,
            None if each.person < 0 else each.person,
            time(each.first_frame),
            time(each.last_frame),
        )
        for each in study(collection).exclusions
    ]


def to_solve_again(collection: Collection) -> tuple[Take, list[str]]:
    """What is left of the take without its exclusions, and the options for `lamp-mocap retrack`."""
    kept, time = study(collection), placement_of(collection).time
    options = [f"--no-{stage.replace('_', '-')}" for stage in STAGES if not getattr(kept, f"stage_{stage}")]
    start, end = -math.inf, math.inf
    if kept.has_range:
        start, end = time(kept.first_frame - 0.01), time(kept.last_frame + 0.01)
        options += [f"--start={start!r}", f"--end={end!r}"]
    take = without(read_take(collection), _exclusions(collection))
    return excerpt(take, start - MARGIN_S, end + MARGIN_S), options


def build_beside(original: Collection | None, solved: Take) -> Collection:
    """Add a second solution. Its ghost is the original's truth, or else the original itself."""
    if not solved.tracks:
        raise InputError(solved.name, "holds nobody", "Exclude less, or widen the range")
    if original is None:
        check_again(collection := build_take(solved))
        return collection
    before, person = analyzed(original).inspection, active_person(bpy.context)
    check_again(
        collection := build_take(replace(solved, name=f"{original.name} Again"), placement_of(original))
    )
    activate(bpy.context, collection, person)
    if members(original, FLOOR):  # two floors at one height would flicker
        members(collection, FLOOR)[0].display_type = "WIRE"
    # A range may have no truth in it, and a solution may be too far from the original to compare.
    if before is not None:
        with suppress(InputError):
            _compare_with(before, original, collection, *solved.time_range)
    return collection


def _compare_with(
    before: Inspection, original: Collection, collection: Collection, start: float, end: float
) -> None:
    kept, comparison = study(original), before.comparison
    if comparison is None:
        set_truth(collection, Positions.of(excerpt(before.take, start, end)), original.name, 0)
        return
    set_truth(collection, comparison.truth.during(start, end), kept.truth_name, 0, kept.within)
    errors = comparison.errors_m[(comparison.time >= start) & (comparison.time <= end)]
    study(collection).truth_note = f"W-MPJPE in this range was {1e3 * known_mean(errors.ravel(), 0):.1f} mm."
