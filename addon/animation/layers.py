"""The actions that play on an object, from the lowest NLA strip to the active action, each with its clock."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import Bools, Floats
from .keys import SAME_FRAME, curves_in, is_muted, read_keys, snapped

# The custom property of an action that only corrects the layers under it: see editing.py.
CORRECTION = "lamp_mocap_correction"


@dataclass(frozen=True)
class Layer:
    holder: Any  # an NLA strip, or the animation data for its active action
    track: Any = None  # the strip's
    blend: str = "REPLACE"
    influence: float = 1.0
    extent: tuple[float, float] = (-math.inf, math.inf)  # the scene's frames in which its keys play
    reach: tuple[float, float] = (-math.inf, math.inf)  # those, and the frames in which it holds an end
    is_plain: bool = True  # whether each frame has a key of its own, which counts as much as any other
    is_saved: bool = True  # whether another action in its place would be: not in a library's own strip

    @property
    def is_editable(self) -> bool:
        return self.is_plain and self.is_saved

    @property
    def curves(self) -> list[Any]:
        return [curve for curve in curves_in(self.holder) if not is_muted(curve)]

    @cached_property
    def _components(self) -> set[tuple[str, int]]:
        return {(curve.data_path, curve.array_index) for curve in self.curves}

    @cached_property
    def paths(self) -> set[str]:
        return {path for path, _ in self._components}

    def keys(self, path: str, indices: range) -> bool:
        """Whether it animates any of these components of a channel."""
        return any((path, index) in self._components for index in indices)

    @property
    def replaces(self) -> bool:
        """Whether it hides what lower layers do to its channels."""
        return self.blend == "REPLACE" and self.influence == 1

    @property
    def scale(self) -> float:
        return float(self.holder.scale) if self.track else 1.0

    def covers(self, frames: Floats) -> Bools:
        return (self.extent[0] - SAME_FRAME <= frames) & (frames <= self.extent[1] + SAME_FRAME)

    def reaches(self, frames: Floats) -> Bools:
        return (self.reach[0] - SAME_FRAME <= frames) & (frames <= self.reach[1] + SAME_FRAME)

    def action_frames(self, frames: Floats) -> Floats:
        """The scene's frames on the clock of an editable layer's action."""
        if not self.track:
            return frames
        return snapped(self.holder.action_frame_start + (frames - self.extent[0]) / self.scale)

    def key_frames(self, curve: Any) -> Floats:
        """The scene's frames at which a curve's keys play, in order."""
        keys, strip = read_keys(curve)[:, 0].astype(float), self.holder
        if not self.track:
            return keys
        first, last = strip.action_frame_start, strip.action_frame_end
        keys = keys[(first - SAME_FRAME <= keys) & (keys <= last + SAME_FRAME)]
        offsets = (last - keys[::-1]) if strip.use_reverse else keys - first
        cycles = np.arange(math.ceil(strip.repeat))[:, None] * (last - first)
        frames = self.extent[0] + (cycles + offsets).ravel() * self.scale
        return snapped(frames[self.covers(frames) & (np.diff(frames, prepend=-np.inf) > SAME_FRAME)])


def layers_of(owner: Any) -> list[Layer]:
    """Those that play, from the bottom up."""
    if not (animation := owner.animation_data):
        return []
    tracks = list(animation.nla_tracks) if animation.use_nla else []
    solo = [track for track in tracks if track.is_solo]
    playing = solo or [track for track in tracks if not track.mute]
    layers = [layer for track in playing for layer in _strip_layers(track, list(track.strips), owner)]
    if animation.action is None or solo or animation.use_tweak_mode:
        return layers
    top = Layer(animation)
    if any(track.strips for track in playing):  # with no strip under it, Blender ignores how it blends
        first, last = animation.action.frame_range
        reach = _reach(animation.action_extrapolation, first, last, -math.inf, math.inf)
        top = Layer(animation, None, animation.action_blend_type, animation.action_influence, reach, reach)
    return [*layers, top]


def _strip_layers(track: Any, strips: list[Any], owner: Any) -> Iterator[Layer]:
    for place, strip in enumerate(strips):
        if strip.mute:
            continue
        if strip.type == "META":
            inner = _strip_layers(track, list(strip.strips), owner)
            yield from (replace(layer, is_plain=False) for layer in inner)
        elif strip.action is not None:
            first, last = strip.frame_start, strip.frame_end
            later = strips[place + 1].frame_start if place + 1 < len(strips) else math.inf
            reach = _reach(strip.extrapolation, first, last, first if place else -math.inf, later)
            levels = _influences(strip)
            is_plain = strip.repeat <= 1 and len(levels) == 1 and not strip.modifiers
            is_plain &= not (strip.use_reverse or strip.use_animated_time)
            is_saved = not (owner.override_library and track.is_override_data)
            yield Layer(strip, track, strip.blend_type, max(levels), (first, last), reach, is_plain, is_saved)


def _reach(extrapolation: str, first: float, last: float, before: float, after: float) -> tuple[float, float]:
    return before if extrapolation == "HOLD" else first, last if extrapolation == "NOTHING" else after


def _influences(strip: Any) -> set[float]:
    """The levels that a strip's influence goes through."""
    if not strip.use_animated_influence:
        return {0.0, 1.0} if strip.blend_in or strip.blend_out else {1.0}
    curve = strip.fcurves.find("influence")
    return set(read_keys(curve)[:, 1].clip(0, 1).tolist() if curve else ()) or {strip.influence}


def is_correction(action: Any) -> bool:
    return CORRECTION in action


def all_strips(owner: Any) -> list[Any]:
    """Muted or not, with those inside meta strips."""

    def within(parent: Any) -> list[Any]:
        return [each for strip in parent.strips for each in (strip, *within(strip))]

    return [strip for track in getattr(owner.animation_data, "nla_tracks", ()) for strip in within(track)]


def action_holders(owner: Any) -> list[Any]:
    """The strips, and the animation data, that have an action."""
    holders = [*all_strips(owner), owner.animation_data]
    return [holder for holder in holders if holder is not None and holder.action is not None]


def add_strip(owner: Any, action: Any, blend: str, above: Any = None) -> Any:
    """Play `action` at its own frames in a new track: over the track `above`, or else over all."""
    track = owner.animation_data.nla_tracks.new(prev=above)
    track.name, strip = action.name, track.strips.new(action.name, 0, action)
    strip.blend_type, strip.extrapolation, strip.select = blend, "HOLD", False
    show_frames(strip, *action.frame_range)
    return strip


def show_frames(strip: Any, first: float, last: float) -> None:
    """Let a strip that is alone in its track play these frames of its action, at the same of the scene."""
    place_strip(strip, (first, max(last, first + 1)), (first, max(last, first + 1)))


def place_strip(strip: Any, action_frames: Any, frames: Any) -> None:
    for _ in range(2):  # each end is kept on its side of the other
        strip.action_frame_start, strip.action_frame_end = action_frames
    strip.frame_start_raw, strip.frame_end_raw = frames
