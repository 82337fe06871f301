"""Reducing an armature's baked keys to a tolerance.

Each curve first gets a share of the tolerance, by how far its bone reaches. The motion is then read back as
Blender plays it, and keys are added wherever a joint is too far off or a flag has come up.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ..core.arrays import Bools, Floats, Ints, norm
from ..core.body.skeleton import ANCESTRY, BALLS, JOINTS, PARENTS
from ..core.errors import InputError
from ..core.quality.contacts import planted
from ..core.quality.figure import Figure
from ..core.quality.flags import FEET, MERGE_S, Flag, inspect
from ..core.quality.signals import widened
from ..core.retarget.curve_fitting import Curves
from .animation.editing import Edit, editing
from .animation.keys import CONSTANT, is_baked, read_keys
from .animation.layers import Layer
from .animation.poses import bone_matrices, is_pose_path
from .animation.posing import lineage
from .animation.splicing import all_keys, cubic_keys, set_keys
from .cleanup.flag_list import thresholds_of
from .cleanup.performers import Performer, read_ensemble
from .takes.placement import Placement
from .takes.track_edits import edit_contacts

# Each curve's share of the tolerance. Their errors seldom add up, so it is more than one over their number.
SHARE = 0.45
# What a curve may move a planted foot by: a sliding flag takes only a third of a millimetre a frame.
PLANTED_M = 1.5e-4
# A bone is taken to carry flesh at least this far out, so that heads and hands do not turn freely.
LEAST_REACH_M = 0.1
# A quaternion's length may be off by this.
LENGTH_SLACK = 0.01
# How far bones reach is judged from this many frames.
SAMPLE_FRAMES = 20
# Where the motion is off, the curves with this share of the worst error get keys, and more in each pass.
BLAME, TIGHTER, MAX_PASSES = 0.8, 0.6, 16


@dataclass(frozen=True)
class _Baked:
    """Curves of one action that have keys at the same frames."""

    curves: list[Any]
    keys: Any  # the first one's, as they were
    rows: Ints  # [T] the figure's nearest row to each key
    moves: Bools  # [C, 24] whether each curve moves each joint
    fitted: Curves


def reduce_keys(armature: Object, tolerance_m: float = 0.002) -> tuple[int, int]:
    """Replace baked keys by few Bezier ones, so that no joint moves by more than the tolerance and no flag is
    added. It goes into a copy of the action. Gives the number of keys before and after."""
    scene: Any = bpy.context.scene
    ensemble, thresholds = read_ensemble(scene, armature), thresholds_of(scene)
    (performer,), placement, ground = ensemble.performers, ensemble.placement, ensemble.ground
    frames, contacts = performer.frames(placement), planted(performer.figure, ground)
    figure = replace(performer.figure, contacts=contacts.astype(float))
    flags = inspect([figure], ground, thresholds)[0]
    with editing(armature, "Reduce Keys", kept_as="Reduced") as edit:
        edit_contacts(edit, frames, figure.contacts)  # or they would be judged anew from the new curves
        groups = [
            _baked(edit, layer, curves, replace(performer, figure=figure), placement, tolerance_m)
            for layer in edit.layers
            for curves in _baked_curves(edit, layer)
        ]
        if not groups:
            raise InputError(
                armature.name, "has no baked keys", "Nothing was changed: its keys are few already"
            )
        joints, turns, changed = figure.joints.copy(), figure.turns.copy(), np.ones(len(frames), bool)
        for count in range(MAX_PASSES):
            if changed.any():
                now = performer.at(frames[changed], placement).figure
                joints[changed], turns[changed], changed[:] = now.joints, now.turns, False
            found = inspect([replace(figure, joints=joints, turns=turns)], ground, thresholds)[0]
            off = (norm(joints - figure.joints) > tolerance_m) | _newly_flagged(figure, flags, found)
            if not off.any():
                break
            off = widened(off, count // 2)  # a fault may come from a step, or from a flag that it joins
            for group in groups:
                changed[_tighten(group, off, BLAME * TIGHTER**count)] = True
            changed = widened(changed, 1)
        else:
            cause = f"cannot be held to {1000 * tolerance_m:g} mm with fewer keys"
            raise InputError(armature.name, cause, "Nothing was changed. Allow more")
    kept = sum(len(curve.keyframe_points) for group in groups for curve in group.curves)
    return sum(group.fitted.samples.size for group in groups), kept


def _baked_curves(edit: Edit, layer: Layer) -> list[list[Any]]:
    """The layer's baked curves of bones, in a copy of its action, by the frames of their keys."""

    def found() -> list[Any]:
        return [
            c for c in layer.curves if is_pose_path(c.data_path) and c.is_valid and not c.lock and is_baked(c)
        ]

    if not (layer.is_editable and found()):
        return []
    edit.own(layer)
    groups = defaultdict(list)
    for curve in found():
        groups[read_keys(curve)[:, 0].tobytes()].append(curve)
    return list(groups.values())


def _baked(
    edit: Edit,
    layer: Layer,
    curves: list[Any],
    performer: Performer,
    placement: Placement,
    tolerance_m: float,
) -> _Baked:
    armature, frames, keys = edit.obj, performer.frames(placement), all_keys(curves[0])
    played = layer.action_frames(frames)
    rows = np.searchsorted((played[1:] + played[:-1]) / 2, keys["co"][:, 0])
    movers: dict[str, Bools] = defaultdict(lambda: np.zeros(JOINTS, bool))
    for name, joint, is_placed in performer.controls(frames):
        top = PARENTS[joint] if is_placed and joint else joint  # an IK control moves the knee too
        for above in (name, *lineage(armature, name, performer.parents)):
            movers[above] |= ANCESTRY[:JOINTS, top] > 0
    contacts = np.asarray(performer.figure.contacts) > 0.5
    stance = widened(contacts[:, :2] | contacts[:, 2:], 1)[rows]
    reaches = _reaches(performer, frames[:: len(frames) // SAMPLE_FRAMES + 1], placement)
    samples, moves, tolerance = np.array([read_keys(curve)[:, 1] for curve in curves], float), [], []
    for curve, values in zip(curves, samples, strict=True):
        path, _, channel = curve.data_path.rpartition(".")
        bone = armature.path_resolve(path)
        reach = reaches[bone.name]
        if channel == "rotation_quaternion":  # Blender scales it to length one
            reach = 2 * reach * (1 - values**2).clip(min=0.01) ** 0.5
        elif channel == "location":
            reach = (armature.matrix_world @ bone.matrix).median_scale / placement.units_per_m
        moves.append(movers[bone.name])
        is_planted = stance[:, movers[bone.name][BALLS]].any(1)
        allowed = np.where(is_planted, min(PLANTED_M, SHARE * tolerance_m), SHARE * tolerance_m)
        tolerance.append(allowed / reach)
    if len(edit.layers) == 1:  # layers that add up would feel a quaternion's length
        _smooth_largest_components(curves, samples)
    held = np.flatnonzero(keys["interpolation"][:-1] == CONSTANT)  # over a gap, or a flip
    group = _Baked(
        curves, keys, rows, np.array(moves), Curves(samples, np.array(tolerance), np.r_[held, held + 1])
    )
    _write(group, np.arange(len(curves)))
    return group


def _smooth_largest_components(curves: list[Any], samples: Floats) -> None:
    """Scale each quaternion's samples so that its largest component needs few keys. It turns as before."""
    places = defaultdict(list)
    for place, curve in enumerate(curves):
        places[curve.data_path].append(place)
    quats = [own for path, own in places.items() if path.endswith("quaternion") and len(own) == 4]
    largest = {own[abs(samples[own]).min(1).argmax()]: own for own in quats}
    if not (smoothed := [place for place in largest if abs(samples[place]).min() > 0.5]):
        return
    fitted = Curves(samples[smoothed], np.full(samples[smoothed].shape, LENGTH_SLACK), np.zeros(0, int))
    for place, values in zip(smoothed, fitted.values, strict=True):
        samples[largest[place]] *= values / samples[place]


def _reaches(performer: Performer, frames: Floats, placement: Placement) -> dict[str, Any]:
    """For each bone, how far in metres the bones that it carries usually are."""
    armature: Any = performer.armature
    names, parents = armature.pose.bones.keys(), performer.parents
    heads = dict(
        zip(names, bone_matrices(armature, names, frames, parents)[..., :3, 3].swapaxes(0, 1), strict=True)
    )
    reaches = dict.fromkeys(names, LEAST_REACH_M)
    for below in names:
        for name in lineage(armature, below, parents)[:-1]:
            reaches[name] = max(
                reaches[name], norm(heads[below] - heads[name]).mean() / placement.units_per_m
            )
    return reaches


def _tighten(group: _Baked, off: Bools, blame: float) -> Ints:
    """Where a joint is `off` [T, 24], add keys to its curves that have this share of the worst error.
    Gives the figure's rows that have changed."""
    rows, joints = np.nonzero(off[group.rows])
    errors = group.fitted.errors(rows) * group.moves[:, joints]
    curves, faults = np.nonzero(errors > np.maximum(blame * errors.max(0), 1e-3))
    changed = group.fitted.tighten(curves, rows[faults], TIGHTER)
    _write(group, np.unique(curves))
    return group.rows[changed]


def _write(group: _Baked, indices: Ints) -> None:
    for index in indices:
        rows, slopes = group.fitted.segments(index)
        frames, is_held = group.keys["co"][rows, 0], group.keys["interpolation"][rows] == CONSTANT
        rises = slopes * np.diff(rows)[:, None]
        set_keys(group.curves[index], cubic_keys(frames, group.fitted.samples[index, rows], rises, is_held))


def _newly_flagged(figure: Figure, old: list[Flag], new: list[Flag]) -> Bools:
    """[T, 24] the joints at fault where a flag has come up, grown, or become plain to see."""
    off, waiting = np.zeros((len(figure), JOINTS), bool), defaultdict(list)
    for flag in old:
        waiting[flag.kind, flag.part].append(flag)
    for flag in new:
        others = waiting[flag.kind, flag.part]
        while others and others[0].end < flag.start:
            others.pop(0)
        times = [(flag.start - figure.step_s, flag.end + figure.step_s)]
        if others and others[0].start <= flag.end and flag.slight >= (was := others.pop(0)).slight:
            times = [(flag.start, was.start - MERGE_S), (was.end + MERGE_S, flag.end)]
        joints = [BALLS[FEET.index(flag.part)]] if flag.part in FEET else slice(None)
        for start, end in times:
            off[figure.time.searchsorted(start) : figure.time.searchsorted(end, "right"), joints] = True
    return off
