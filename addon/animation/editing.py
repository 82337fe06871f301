"""Changing what an object's channels evaluate to, under whatever layers the user has put on them.

A change goes into the layer that the channel's motion comes from: the highest one that replaces it. Layers
over that one keep their keys and go on playing. If that layer has no key of its own for each frame, as in a
repeated strip, or is a pose that the user has keyed over the motion, the change goes into a new Combine
track. Only the difference is written, so nothing that the user added is baked in or applied twice.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy
import numpy as np

from ...core.arrays import Bools, Floats, dot, norm, runs, unit
from ...core.errors import InputError
from .keys import CONSTANT, LINEAR, SAME_FRAME, assign_action, curves_in, empty_action, new_curve, sample
from .layers import CORRECTION, Layer, add_strip, layers_of, show_frames
from .poses import channel_values
from .splicing import all_keys, cut, keyed_values, set_keys, splice

# Euler angles that differ by more than this from one sample to the next are two ways to write one rotation.
EULER_JUMP = 2.0
_CONJUGATE = np.array([1.0, -1, -1, -1])


def require_saved(block: Any, overrides: bool = True) -> None:
    """Refuse a data-block whose changes would be gone when the file is opened again."""
    override = block.override_library
    if block.library or (override and (override.is_system_override or not overrides)):
        remedy = "Make an editable library override of it" if overrides else "Make it local"
        cause = "comes from another file, so the change could not be saved"
        raise InputError(block.name, cause, f"{remedy}, or change it in its own file")


def require_editable(obj: Any) -> None:
    """Refuse an object that does not play as it will once the user is done with the NLA editor."""
    require_saved(obj)
    if (animation := obj.animation_data) and animation.use_tweak_mode:
        raise InputError(obj.name, "has a strip in tweak mode", "Leave that first: Tab in the NLA editor")
    if animation and any(track.is_solo for track in animation.nla_tracks):
        raise InputError(obj.name, "plays only one NLA track", "Switch that track's Solo star off")


@contextmanager
def editing(obj: Any, title: str, kept_as: str = "") -> Iterator["Edit"]:
    """An edit that is undone if the block fails. `title` names a track that it has to add.

    With `kept_as` the old actions stay in the file, and their edited copies get that word after their name.
    """
    require_editable(obj)
    with ExitStack() as undo:
        yield (edit := Edit(obj, title, bool(kept_as), undo))
        undo.pop_all()
    for old, copy in edit.copies if kept_as else ():
        old.use_fake_user = copy.use_fake_user = True  # so that going back and forth loses neither
        copy.name = re.sub(rf" {kept_as}(\.\d+)?$", "", old.name) + f" {kept_as}"


class Edit:
    def __init__(self, obj: Any, title: str, copies_all: bool, undo: ExitStack) -> None:
        self.obj, self.title, self.copies_all, self.undo = obj, title, copies_all, undo
        self.copies: list[tuple[Any, Any]] = []  # each action that was left alone, and its copy
        self.layers = layers_of(obj)  # as they were before the edit
        self.overridden: dict[str, Layer] = {}  # channels whose change is hidden by the user's active action
        self._track: Layer | None = None
        self._extent = math.inf, -math.inf  # of that track
        self._saved: set[int] = set()

    def is_keyable(self, path: str) -> bool:
        """Whether keys on this channel would have an effect."""
        animation = self.obj.animation_data
        if animation and any(each.data_path == path and not each.mute for each in animation.drivers):
            return False
        is_muted = any(c.data_path == path for layer in self.layers for c in curves_in(layer.holder))
        return not is_muted or any(path in layer.paths for layer in self.layers)

    def write(self, path: str, frames: Floats, ends: Bools, rows: Bools, had: Floats, wanted: Floats) -> None:
        """Make a channel that evaluates to `had` [T, C] at `frames` evaluate to `wanted`, in these rows.

        `ends` marks each sample that has a gap after it. Under unusual layers this only comes closer.
        """
        count = had.shape[1]  # a layer may replace only some components, but a quaternion is one value
        for indices in (
            [range(count)] if path.endswith("quaternion") else [range(i, i + 1) for i in range(count)]
        ):
            for layer, own in self._sources(path, indices, frames, rows):
                times, now, goal = layer.action_frames(frames), had[own][:, indices], wanted[own][:, indices]
                curves = [self._curve(layer, path, index, times[0], had[0, index]) for index in indices]
                values = np.column_stack([keyed_values(curve, times) for curve in curves])
                values[own] = self._keys_for(layer, path, indices, frames[own], values[own], now, goal)
                # The samples on either side of a change are keyed as they are, and the curve beyond stays.
                inside = layer.covers(frames)
                joined = np.append((own[:-1] | own[1:]) & ~ends[:-1] & inside[:-1] & inside[1:], False)
                parts = [slice(start, stop + 1) for start, stop in runs(joined)]
                parts += [slice(row, row + 1) for row in np.flatnonzero(own & ~joined & ~np.roll(joined, 1))]
                modes = np.where(ends | (joined & _flips(path, values)), CONSTANT, LINEAR)
                for curve, column in zip(curves, values.T, strict=True):
                    splice(curve, times, column, modes, parts)
                self._show(layer, times)

    def write_steps(self, name: str, frames: Floats, wanted: Floats, samples: Floats) -> None:
        """Make a custom property take these values from each of `frames` on, with a key where it changes.

        `samples` are the frames at which it matters.
        """
        path = f'["{name}"]'
        for layer, _ in self._sources(path, range(1), samples, np.ones(len(samples), bool))[:1]:
            probes = (frames + 2 * SAME_FRAME).clip(*layer.extent)
            had = channel_values(self.obj, [path], probes)[path]
            times = layer.action_frames(frames)
            curve = self._curve(layer, path, 0, times[0], had[0, 0])
            values = keyed_values(curve, layer.action_frames(probes)) + wanted - had[:, 0]
            keyed = np.diff(values, prepend=np.inf) != 0
            splice(curve, times, values, np.full(len(times), CONSTANT), [slice(0, len(times))])
            keys = all_keys(curve)
            needless = np.isin(keys["co"][:, 0], times[~keyed].astype(np.float32))
            set_keys(curve, keys[~needless])
            self._show(layer, times)

    def cut(self, layer: Layer, paths: Sequence[str], after: float, before: float) -> None:
        """Remove a layer's keys of these channels between two of the scene's frames."""
        if layer.is_editable and after < layer.extent[1] and layer.extent[0] < before:
            self.own(layer)
            ends = [
                layer.action_frames(np.array([end]))[0] if math.isfinite(end) else end
                for end in (after, before)
            ]
            for curve in layer.curves:
                if curve.data_path in paths:
                    cut(self._backed_up(curve), *ends)

    def add_property(self, name: str, value: Any) -> None:
        if name not in self.obj:
            self.obj[name] = value
            self.undo.callback(self.obj.pop, name)
            self.obj.update_tag()

    def own(self, layer: Layer) -> None:
        """See to it that changing the layer's action changes nothing else."""
        old = layer.holder.action
        if layer is self._track or any(old == copy for _, copy in self.copies):
            return
        if self.copies_all or is_shared(old):
            copy = old.copy()
            copy.use_fake_user = False
            self.undo.callback(bpy.data.actions.remove, copy)
            assign_action(layer.holder, copy)
            self.undo.callback(assign_action, layer.holder, old)
            self.copies.append((old, copy))

    def _sources(self, path: str, indices: range, frames: Floats, rows: Bools) -> list[tuple[Layer, Bools]]:
        """The layers that are to take a change, each with its rows."""
        found: list[tuple[Layer, Bools]] = []
        keying = [layer for layer in self.layers if layer.keys(path, indices)]
        # A channel that has no keys yet belongs with the motion, under all else.
        keying = keying or [layer for layer in self.layers if layer.replaces][:1]
        for layer in reversed(keying):
            own = rows & layer.reaches(frames)
            if not (layer.replaces and own.any()):
                continue
            lower = [each for each in keying[: keying.index(layer)] if each.replaces]
            count = (
                max(len(curve.keyframe_points) for curve in layer.curves if curve.data_path == path)
                if lower
                else 0
            )
            is_pose = lower and 2 * count < len(frames)  # keyed by hand, over other motion
            if layer.track and (is_pose or not (layer.is_editable and layer.covers(frames[rows]).all())):
                break
            if is_pose:  # no track can go over it, and its keys would be lost
                self.overridden[path] = layer
                continue
            found.append((layer, own))
            rows = rows & ~own
        return [*found, (self._new_track(), rows)] if rows.any() else found

    def _new_track(self) -> Layer:
        if self._track is None:
            tracks, action = self.obj.animation_data.nla_tracks, empty_action(self.obj, self.title)
            action[CORRECTION] = True
            self.undo.callback(bpy.data.actions.remove, action)
            self._track = Layer(add_strip(self.obj, action, "COMBINE"), blend="COMBINE")
            self.undo.callback(tracks.remove, tracks[-1])
        return self._track

    def _show(self, layer: Layer, frames: Floats) -> None:
        if layer is self._track:
            self._extent = min(self._extent[0], frames[0]), max(self._extent[1], frames[-1])
            show_frames(layer.holder, *self._extent)

    def _curve(self, layer: Layer, path: str, index: int, frame: float, now: float) -> Any:
        """The layer's curve of a component whose value is `now`. One that is added changes nothing yet."""
        self.own(layer)
        curves = curves_in(layer.holder)
        if (curve := curves.find(path, index=index)) is None:
            self.undo.callback(_set_value, self.obj, path, index, now)
            curve = new_curve(curves, path, index, _group_of(path))
            self.undo.callback(curves.remove, curve)
        if not self._backed_up(curve).keyframe_points:
            if any(each.keys(path, range(index, index + 1)) for each in self.layers):
                # Under all layers a channel is this, which is also what changes nothing in Combine.
                now = float(path.endswith("quaternion") and index == 0)
            curve.keyframe_points.insert(frame, now).interpolation = "CONSTANT"
        return curve

    def _backed_up(self, curve: Any) -> Any:
        is_new = any(curve.id_data == copy for _, copy in self.copies)
        if not is_new and curve.as_pointer() not in self._saved:
            self._saved.add(curve.as_pointer())
            self.undo.callback(set_keys, curve, all_keys(curve))
        return curve

    def _keys_for(
        self,
        layer: Layer,
        path: str,
        indices: range,
        frames: Floats,
        keyed: Floats,
        had: Floats,
        wanted: Floats,
    ) -> Floats:
        """What the layer must hold in place of `keyed`, for the layers over it to give `wanted`."""
        if layer is self._track:
            above = [each for each in self.layers if not each.track]
        else:
            above = self.layers[self.layers.index(layer) + 1 :]
        above = [each for each in above if each.keys(path, indices)]
        values = self._unblended(layer, path, above, frames, keyed, had, wanted)
        if path not in self.overridden:
            return values
        hidden = self.overridden[path].reaches(frames)[:, None]
        return np.where(hidden, keyed if layer is self._track else wanted, values)

    def _unblended(
        self,
        layer: Layer,
        path: str,
        above: list[Layer],
        frames: Floats,
        keyed: Floats,
        had: Floats,
        wanted: Floats,
    ) -> Floats:
        combined = [each for each in above if each.blend == "COMBINE"]
        if path.endswith("quaternion") and layer is self._track:
            # had = lower * keyed * upper, and the active action is all that is above.
            upper = _combined_rotation(combined[0], path, frames) if combined else np.eye(4)[:1]
            return quat_product(unit(keyed), upper, unit(had) * _CONJUGATE, unit(wanted), upper * _CONJUGATE)
        if path.endswith("quaternion") and (combined or self._track):
            return quat_product(unit(wanted), unit(had) * _CONJUGATE, keyed)  # had = keyed * upper
        gain = np.ones(len(frames))
        for each in above:
            if each.blend == "REPLACE" and each.influence < 1:
                gain[each.reaches(frames)] *= 1 - each.influence
        return keyed + (wanted - had) / gain[:, None]


def is_shared(action: Any) -> bool:
    """Whether an action has a second user, or belongs to another file."""
    return bool(action.users - action.use_fake_user > 1 or action.library or action.override_library)


def quat_product(*quats_wxyz: Floats) -> Floats:
    """Of quaternions [T, 4]. It keeps their signs and lengths, which matter once layers add them up."""
    a, *others = quats_wxyz
    for b in others:
        vector = a[:, :1] * b[:, 1:] + b[:, :1] * a[:, 1:] + np.cross(a[:, 1:], b[:, 1:])
        a = np.column_stack([a[:, 0] * b[:, 0] - dot(a[:, 1:], b[:, 1:]), vector])
    return a


def _combined_rotation(layer: Layer, path: str, frames: Floats) -> Floats:
    """[T, 4] the turn that the active action adds."""
    quats = np.tile(np.eye(4)[0], (len(frames), 1))
    for curve in layer.curves:
        if curve.data_path == path:
            quats[:, curve.array_index] = sample(curve, frames)
    half = np.arctan2(norm(quats[:, 1:]), quats[:, 0]) * layer.influence * layer.reaches(frames)
    return np.column_stack([np.cos(half), unit(quats[:, 1:]) * np.sin(half)[:, None]])


def _flips(path: str, values: Floats) -> Bools:
    """[T] the keys that must not blend into the next, as that would spin the bone the long way round."""
    if path.endswith("quaternion"):
        return np.append(dot(values[:-1], values[1:]) < 0, False)
    return np.append((abs(np.diff(values, axis=0)) > EULER_JUMP).any(1) & ("rotation" in path), False)


def _group_of(path: str) -> str:
    return bpy.utils.unescape_identifier(path.partition('["')[2].rpartition('"].')[0])


def _set_value(obj: Any, path: str, index: int, value: float) -> None:
    if path.startswith("pose"):
        obj.path_resolve(path)[index] = value
