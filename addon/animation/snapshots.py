"""What an object plays as one action of its own, and playing such an action in place of all else."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ...core.arrays import Floats
from ...core.geometry.rotations import continuous
from .keys import CONSTANT, LINEAR, assign_action, curves_of_slot, empty_action, write_keys
from .layers import layers_of
from .poses import TRANSFORMS, channel_values, is_pose_path, present_values

_AT_REST = dict(zip(TRANSFORMS, ((0, 0, 0), (1, 0, 0, 0), (0, 0, 0), (0, 0, 1, 0), (1, 1, 1)), strict=True))


def snapshot(obj: Any, name: str, frames: Floats) -> Any:
    """A new action that plays as all of the object's layers do at `frames`, which are its range."""
    layers = layers_of(obj)
    if len(layers) == 1 and not layers[0].track:
        action = layers[0].holder.action.copy()
        action.name, action.use_fake_user = name, False
    else:
        action = empty_action(obj, name)
        for path, values in channel_values(obj, sorted(keyed_paths(obj)), frames).items():
            values = continuous(values) if path.endswith("quaternion") else values
            write_keys(curves_of_slot(action), path, frames, values, CONSTANT if path[0] == "[" else LINEAR)
    action.use_frame_range, action.frame_range = True, (frames[0], frames[-1])
    return action


@contextmanager
def restoring(obj: Any) -> Iterator[None]:
    """Afterwards the object has the active action, the layers and the unkeyed pose that it had."""
    animation = obj.animation_data_create()
    with ExitStack() as undo:
        for owner in (obj, *obj.pose.bones):
            for name in TRANSFORMS:
                undo.callback(setattr, owner, name, present_values(owner, name))
        for name in ("action_slot", "action", "use_nla"):
            if hasattr(animation, name) and (name != "action_slot" or animation.action):
                undo.callback(setattr, animation, name, getattr(animation, name))
        yield


def play_alone(obj: Any, action: Any, keyed: Collection[str]) -> set[str]:
    """Play only this action, with the bones' channels among `keyed` at rest unless it keys them. Gives
    the data paths that it keys."""
    obj.animation_data.use_nla = False
    assign_action(obj.animation_data, action)
    for bone, _, name in (path.rpartition(".") for path in keyed if is_pose_path(path)):
        setattr(obj.path_resolve(bone), name, _AT_REST[name])
    return keyed_paths(obj)


def keyed_paths(obj: Any) -> set[str]:
    return {curve.data_path for layer in layers_of(obj) for curve in layer.curves if curve.is_valid}
