"""Deleting people and takes, and nothing that the user made."""

from collections.abc import Hashable
from typing import Any

import bpy
from bpy.types import Collection, Object

from ..animation.keys import curves_in, read_keys
from ..animation.layers import action_holders, is_correction
from .armatures import MOTION_PATHS, TRACKED_PATH
from .lookup import RIG, bodies_of, is_borrowed, originals, properties, release_copies, remove_objects
from .materials import is_ours


def remove_person(take: Collection, armature: Object) -> None:
    """Delete a person of the take, or the user's copy of one, with their body."""
    release_copies(take)
    _remove([armature, *bodies_of(take, armature)])


def remove_take(take: Any) -> None:
    """Delete a take. Whatever else the user put in it, copies included, moves to the scene's own collection.
    A take from another file, or one that another scene has too, is only taken out of the scene."""
    assert bpy.context.scene
    top: Any = bpy.context.scene.collection
    if is_borrowed(take) or any(take in scene.collection.children_recursive for scene in _other_scenes()):
        for parent in (top, *top.children_recursive):
            if take in parent.children.values() and not parent.library:
                parent.children.unlink(take)
        return
    release_copies(take)
    for marker in shot_markers(take):
        bpy.context.scene.timeline_markers.remove(marker)
    _remove(originals(take))
    for obj in take.objects:
        if len(obj.users_collection) == 1:
            top.objects.link(obj)
    for child in take.children:
        if child.users == 1:
            top.children.link(child)
    bpy.data.collections.remove(take)


def shot_markers(take: Collection) -> list[Any]:
    """The timeline's markers that switch to the take's cameras at a video's cuts."""
    markers: Any = bpy.context.scene.timeline_markers if bpy.context.scene else ()
    objects = originals(take)
    return [each for each in markers if each.camera in objects and each.name == each.camera.data.name]


def _other_scenes() -> list[Any]:
    return [scene for scene in bpy.data.scenes if scene != bpy.context.scene]


def _remove(objects: list[Any]) -> None:
    """Their children stay where they are, and the user's actions and materials stay in the file. Those that
    the user has linked into another scene stay there."""
    assert bpy.context.view_layer and bpy.context.scene
    bpy.context.view_layer.update()
    top: Any = bpy.context.scene.collection
    theirs = {
        each for scene in _other_scenes() for each in (scene.collection, *scene.collection.children_recursive)
    }
    for obj in [
        obj for obj in objects if theirs.intersection(obj.users_collection) - set(top.children_recursive)
    ]:
        objects, properties(obj).is_copy = [each for each in objects if each != obj], True
        for collection in set(obj.users_collection) & {top, *top.children_recursive}:
            collection.objects.unlink(obj)
    for child in [obj for obj in bpy.data.objects if obj.parent in objects and obj not in objects]:
        place, child.parent = child.matrix_world.copy(), None
        child.matrix_world = place
    own = set()
    for obj in objects:
        for holder in action_holders(obj):
            if _own_keys(obj, holder):
                holder.action.use_fake_user = True
            own.add(holder.action)
        for material in filter(None, getattr(obj.data, "materials", ())):
            material.use_fake_user |= not is_ours(material)
    names = [action.name for action in own if not action.library]
    remove_objects(objects)
    left: list[Any] = [bpy.data.actions.get(name) for name in names]
    bpy.data.batch_remove([action for action in left if action and not action.users])


def _own_keys(obj: Any, holder: Any) -> set[Hashable]:
    """The curves that the user has added to an action, or all of them if it is one of their layers."""
    curves = list(curves_in(holder))
    if is_correction(holder.action):
        return set()
    if any(curve.data_path == TRACKED_PATH for curve in curves):
        curves = [curve for curve in curves if curve.data_path not in MOTION_PATHS]
    elif properties(obj).role == RIG and len(action_holders(obj)) == 1:
        curves = [curve for curve in curves if curve.data_path not in ("location", "rotation_quaternion")]
    return {(curve.data_path, curve.array_index, read_keys(curve).tobytes()) for curve in curves}


def additions(take: Collection, armature: Any) -> set[Hashable]:
    """What the user has added to a person or hung on them, in a form that is equal for an exact copy."""
    owners = {"": armature, **armature.pose.bones}
    users = bpy.data.user_map(subset=[armature], value_types={"OBJECT"})[armature]
    return {
        *owners,
        *(users - {armature, *bodies_of(take, armature)}),
        *(keys for holder in action_holders(armature) for keys in _own_keys(armature, holder)),
        *(curve.data_path for curve in getattr(armature.animation_data, "drivers", ())),
        *((name, each.name, each.type) for name, owner in owners.items() for each in owner.constraints),
        *((name, key) for name, owner in owners.items() for key in owner.keys() if _is_users(key)),  # noqa: SIM118
    }


def _is_users(name: str) -> bool:
    return f'["{name}"]' not in MOTION_PATHS and not name.startswith("lamp_mocap")
