"""Clean-up: fixing flagged faults, and leaving the rest of the motion exactly as it was."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, norm
from ..body.skeleton import ANKLES, BALLS
from ..errors import InputError
from ..geometry.timing import SAME_TIME_S
from ..progress import Progress, silent
from ..take import Take
from .faults import Faults
from .figure import Figure
from .flags import FEET, Flag, flags_of
from .ground import Ground, Plane, push_out, way_out
from .limbs import NO_MOVE_M, ROUNDING_S, TRUNK, bend_toes, lift_hands, pose_legs, trunk_lift
from .settings import FIXABLE, Thresholds
from .signals import blurred, eased, grown, lasting, vector_envelope
from .smoothing import smoothed
from .stances import EASE_S, Feet, hold, holdable

# The body's rise is carried evenly across this long without a stance, so that a jump keeps its arc.
FLIGHT_S = 1.2
# No error of tracking keeps a body deep in the floor for this long.
SUNK_S = 0.5
DOWN_M = (0.12, 0.22)  # a joint under the first height rests on the ground, and one over the second is clear


@dataclass(frozen=True)
class Scope:
    """Which flags to fix. By default, all."""

    kinds: Sequence[str] = FIXABLE
    person: int | None = None
    start: float = -np.inf  # seconds
    end: float = np.inf
    flag: Flag | None = None  # only this one, though with the whole of its stance

    def covers(self, flag: Flag) -> bool:
        if (only := self.flag) is not None:
            overlaps = flag.start <= only.end + SAME_TIME_S and flag.end >= only.start - SAME_TIME_S
            return overlaps and (flag.kind, flag.part) == (only.kind, only.part)
        return flag.kind in self.kinds


def clean_take(
    take: Take, thresholds: Thresholds | None = None, scope: Scope | None = None, progress: Progress = silent
) -> Take:
    """The take with its flags fixed, and with the contacts that were held."""
    ground, tracks = Plane.level(take.floor_height), []
    for index, track in enumerate(take.tracks):
        progress("Cleaning up", index / len(take.tracks))
        figure = Figure.of_track(track)
        cleaned = clean_figure(figure, ground, thresholds or Thresholds(), scope or Scope())
        tracks.append(cleaned.onto(track, figure))
    progress("Cleaning up", 1.0)
    return replace(take, tracks=tuple(tracks))


def clean_figure(figure: Figure, ground: Ground, thresholds: Thresholds, scope: Scope) -> Figure:
    if scope.person not in (None, figure.person):
        return figure
    spans = [figure[rows] for rows in figure.spans()]
    for _ in range(2):  # now and then a fix uncovers another fault
        spans = [_clean_span(span, ground, thresholds, scope) for span in spans]
    joints, turns, contacts = (
        np.concatenate([getattr(span, name) for span in spans]) for name in ("joints", "turns", "contacts")
    )
    return replace(figure, joints=joints, turns=turns, contacts=contacts)


def _clean_span(original: Figure, ground: Ground, thresholds: Thresholds, scope: Scope) -> Figure:
    faults = Faults.of(original, ground, thresholds)
    flags = [flag for flag in flags_of(faults) if scope.covers(flag)]
    within = (original.time >= scope.start - SAME_TIME_S) & (original.time <= scope.end + SAME_TIME_S)
    if any(flag.kind == "penetration" for flag in flags):
        _check_floor(faults, within)

    def frames(kinds: Sequence[str], parts: Collection[str] | None = None) -> Bools:
        marked = np.zeros(len(original), bool)
        for flag in flags:
            if flag.kind in kinds and (parts is None or flag.part in parts):
                marked[slice(*np.searchsorted(original.time, (flag.start, flag.end + SAME_TIME_S)))] = True
        return marked & within

    figure = smoothed(original, frames(["pop"]), frames(["jitter"]))
    if figure is not original:
        faults = Faults.of(figure, ground, thresholds)
    moved = norm(figure.joints - original.joints) > NO_MOVE_M
    was_smoothed = moved.any(1)
    at_fault = np.column_stack([frames(FIXABLE, [foot]) for foot in FEET]) | moved[:, BALLS]
    sunk = frames(["penetration"], {flag.part for flag in flags} - set(FEET)) | was_smoothed
    contacts = faults.contacts
    if at_fault.any() or sunk.any():
        figure, contacts = _replant(faults, at_fault, sunk, within | was_smoothed)
    own = contacts.astype(float) if original.contacts is None else original.contacts
    return replace(figure, contacts=np.where(contacts == faults.contacts, own, 0.0))


def _check_floor(faults: Faults, within: Bools) -> None:
    """Lifting someone far would spoil motion that is more likely right than the floor is."""
    figure, depth = (
        faults.figure,
        -np.minimum(faults.clearance.min(1), faults.joint_clearance[:, TRUNK].min(1)),
    )
    sunk = lasting(within & (depth > faults.thresholds.deepest_m), figure.frames(SUNK_S))
    if sunk.any():
        usual_m = np.median(depth[sunk])
        cause = (
            f"stays {100 * usual_m:.0f} cm under the floor from {figure.time[sunk][0]:.1f} s, so the floor"
        )
        remedy = (
            f"Lower the floor by {usual_m:.2f} m, or raise the Deepest threshold to lift them all the same"
        )
        raise InputError(f"Person {figure.person}", f"{cause} is likely too high", remedy)


def _replant(faults: Faults, at_fault: Bools, sunk: Bools, within: Bools) -> tuple[Figure, Bools]:
    """Fix the feet in frames [T, 2] and the rest of the body in frames [T]. Also gives the new contacts."""
    figure, ground = faults.figure, faults.ground
    wanted = np.column_stack([grown(at_fault[:, side], faults.stance[:, side] & within) for side in range(2)])
    held, contacts, step_lift = holdable(faults, wanted)
    faults = replace(faults, contacts=contacts)
    feet, stance = hold(faults, held), faults.stance
    pelvis_shift = (_rise(feet, stance) * _share_on_feet(faults))[:, None] * (0, 0, 1)
    for _ in range(4):  # a knee does not rise as far as the pelvis does
        placed = _swing(feet, pelvis_shift, stance, step_lift)
        changed = (norm(placed.shift) > NO_MOVE_M) | (abs(placed.turn - np.eye(3)).max((2, 3)) > NO_MOVE_M)
        placed = _clear_of_ground(placed, faults, wanted & faults.grounded, at_fault | changed)
        posed = pose_legs(placed, pelvis_shift, stance)
        sunk = sunk | (posed.joints != figure.joints).any((1, 2))
        posed = lift_hands(posed, ground, sunk)
        lift = trunk_lift(posed, ground, sunk)
        if norm(lift).max() < faults.thresholds.penetration_m / 2:
            break
        pelvis_shift = pelvis_shift + lift
    return posed, contacts


def _rise(feet: Feet, stance: Bools) -> Floats:
    """[T] the body rises or sinks with the feet that carry it, so that its knees bend as they did."""
    frames, carried = feet.figure.frames, stance.any(1)
    rise = eased((feet.shift[..., 2] * stance).sum(1) / stance.sum(1).clip(min=1), carried, frames(FLIGHT_S))
    rise = eased(rise, ~lasting(~carried, frames(FLIGHT_S)), frames(EASE_S))
    return blurred(rise, frames(ROUNDING_S))


def _share_on_feet(faults: Faults) -> Floats:
    """[T] 1 where the feet alone carry the body, and 0 where it is down on its hands, knees or back."""
    lowest = np.delete(faults.joint_clearance, ANKLES + BALLS, 1).min(1)
    return blurred(np.interp(lowest, DOWN_M, (0, 1)), faults.figure.frames(EASE_S))


def _swing(feet: Feet, pelvis_shift: Floats, stance: Bools, step_lift: Floats) -> Feet:
    """Let a foot in the air go with the body, easing out of one stance and into the next."""
    frames, own = feet.figure.frames(EASE_S), feet.shift - pelvis_shift[:, None]
    shift = np.stack([eased(own[:, side], stance[:, side], frames) for side in range(2)], 1)
    return replace(feet, shift=shift + pelvis_shift[:, None] + step_lift[..., None] * (0, 0, 1))


def _clear_of_ground(feet: Feet, faults: Faults, settled: Bools, frames: Bools) -> Feet:
    """Take the feet out of the ground in these frames [T, 2], and put the `settled` ones down on it."""
    ground, stance, radius = faults.ground, faults.stance, feet.figure.frames(ROUNDING_S)
    feet = bend_toes(feet, ground, frames)
    points, shift = feet.points, np.zeros_like(feet.shift)
    for side in range(2):
        own, rows, move = points[:, side], frames[:, side], shift[:, side]
        down = rows & stance[:, side]
        gap, direction = way_out(ground, own[down])
        highest = np.where(settled[down, side] & np.isfinite(gap), faults.thresholds.floating_m / 2, np.inf)
        move[down] = direction * np.where(gap > highest, highest - gap, (-gap).clip(min=0))[:, None]
        move[:] = eased(move, stance[:, side], 2 * radius)
        airborne = 1 - eased(np.ones(len(own)), stance[:, side], radius)
        for smooth in (True, True, False, False):  # the way out of a stair changes as the foot moves
            rows = (rows | move.any(1)) & ~stance[:, side]
            need = np.zeros_like(move)
            need[rows] = push_out(ground, own[rows] + move[rows, None])
            if norm(need).max() < 100 * NO_MOVE_M:
                break
            move += vector_envelope(need[:, None], radius) * airborne[:, None] if smooth else need
    return replace(feet, shift=feet.shift + shift)
