"""Giving a character a new action in place of its motion, under the user's layers and beside their keys."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ..animation.editing import is_shared
from ..animation.keys import BAKED_STEP, CONSTANT, assign_action, curves_in, empty_action, write_keys
from ..animation.layers import Layer, add_strip, is_correction, layers_of
from ..animation.poses import TRANSFORMS, present_values
from ..takes.armatures import CONTACT_PATHS, TRACKED_PATH


def start_motion(
    armature: Any, name: str, chain: Collection[str], legs: Collection[str], switches: Collection[str]
) -> tuple[Any, list[str]]:
    """Gives the strip or the animation data that holds the new action, and notes for the user.

    The action is to key the bones of `chain` and the data paths `switches`. It takes the place of every layer
    that replaces the pose of `legs`, the bones that carry the body. Their actions stay in the file, and
    whatever else they key goes on playing.
    """
    animation, layers = armature.animation_data_create(), layers_of(armature)
    carrying = _transform_paths(armature, legs)
    taken = {*_transform_paths(armature, chain), *switches, TRACKED_PATH, *CONTACT_PATHS}
    old = [
        layer
        for layer in layers
        if is_correction(layer.holder.action)
        or (layer.blend == "REPLACE" and layer.paths & {TRACKED_PATH, *carrying})
    ]
    if old:
        above = [layer for layer in layers[layers.index(old[-1]) :] if layer.track != old[-1].track]
    else:
        above = [layer for layer in layers if not (layer.track or layer.replaces)]
    if not above:
        old += [top for top in layers if not top.track and top not in old]

    rest = {layer: _other_paths(layer, taken, carrying) for layer in old if layer.is_saved}
    for layer in old:
        _put_aside(armature, layer, switches, rest.get(layer, set()))
    muted = [layer for layer in old if layer.track and not rest.get(layer)]
    for layer in muted:
        is_alone = all(each in muted for each in layers if each.track == layer.track)
        (layer.track if is_alone else layer.holder).mute = True
    notes = [f"Muted {len(muted)} NLA strips, which held the character's old motion"] if muted else []
    if above:
        notes.append(f"The new action is an NLA strip, and {len(above)} of your layers play on top of it")
        return add_strip(
            armature, empty_action(armature, name), "REPLACE", old[-1].track if old else None
        ), notes
    if not any(paths for layer, paths in rest.items() if not layer.track):
        assign_action(animation, empty_action(armature, name))
    animation.action.name, animation.action_extrapolation = name, "HOLD"
    animation.action_blend_type, animation.action_influence = "REPLACE", 1
    return animation, notes


def key_switches(curves: Any, values: dict[str, float], frame: float) -> None:
    """Hold properties of the rig at these values for as long as the action plays."""
    for path, value in values.items():
        write_keys(curves, path, np.array([frame]), np.array([value]), CONSTANT, "Switches")


def _transform_paths(armature: Any, names: Collection[str]) -> set[str]:
    """Those of the named bones, and the object's own."""
    bones = armature.pose.bones
    return {*TRANSFORMS, *(bones[name].path_from_id(part) for name in names for part in TRANSFORMS)}


def _other_paths(layer: Layer, taken: set[str], carrying: set[str]) -> set[str]:
    """What an old action keys besides the motion, and besides bones that were baked along with that."""
    if is_correction(layer.holder.action):
        return set()
    counts = {curve.data_path: len(curve.keyframe_points) for curve in curves_in(layer.holder)}
    body = max((counts[path] for path in carrying & counts.keys()), default=0)
    if TRACKED_PATH in counts or (body - 1) * BAKED_STEP <= np.ptp(layer.holder.action.frame_range):
        return counts.keys() - taken
    return {
        path for path, count in counts.items() if 2 * count < body or not path.endswith(TRANSFORMS)
    } - taken


def _put_aside(armature: Any, layer: Layer, switches: Collection[str], rest: set[str]) -> None:
    """Keep the layer's action in the file. The layer gets a copy of the `rest`, which goes on playing."""
    action, curves = layer.holder.action, curves_in(layer.holder)
    if layer.replaces and curves and not is_shared(action):
        # Or going back to this action would leave the switches as the new one sets them.
        unkeyed = set(switches) - {curve.data_path for curve in curves}
        values = {path: present_values(armature, path)[0] for path in unkeyed}
        key_switches(curves, values, action.frame_range[0])
    if rest or not layer.track:
        action.use_fake_user = True
    if rest:
        assign_action(layer.holder, copy := action.copy())
        copy.name, copy.use_fake_user, curves = f"{action.name} Extras", False, curves_in(layer.holder)
        for curve in [curve for curve in curves if curve.data_path not in rest]:
            curves.remove(curve)
