"""Finding takes and their objects. Cheap enough for `poll` and `draw`.

A take is a collection whose `lamp_mocap.version` is set. Its objects are known by their `lamp_mocap.role`,
never by name, so users may rename or delete any of them. A duplicate inherits that role, but is the user's.
"""

import json
import uuid
from dataclasses import asdict
from typing import Any, TypeAlias

import bpy
from bpy.props import (
    BoolProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Collection, Context, Object, Scene

from ...core.errors import InputError
from ..settings import path_property
from .placement import Placement

# Of what a take keeps in a .blend file.
VERSION = 1
# An object's role. PERSON is an armature and BODY its mesh; RIG is the empty that carries moving cameras.
PERSON, BODY, FLOOR, CAMERA, RIG = "PERSON", "BODY", "FLOOR", "CAMERA", "RIG"
# Blender's type stubs cannot know the properties that extensions add.
Properties: TypeAlias = Any


class TakeProperties(bpy.types.PropertyGroup):
    __annotations__ = {
        "version": IntProperty(),
        "token": StringProperty(),  # its objects have the same
        "placement": StringProperty(),  # JSON, as Blender's floats are too coarse
        "data": StringProperty(subtype="BYTE_STRING"),  # see storage.py
        "revision": StringProperty(),  # changes with `data`: a key for caches
        "notes": StringProperty(),  # one a line
        "footage_folder": path_property("Footage", "Folder that holds the take's videos", "DIR_PATH"),
    }


class ObjectProperties(bpy.types.PropertyGroup):
    __annotations__ = {
        "role": StringProperty(),
        "token": StringProperty(),  # that of the take which it was made for
        "given_name": StringProperty(),  # the name that it was made with, which a duplicate cannot have too
        "is_copy": BoolProperty(),  # set once it is known to be the user's duplicate
        "index": IntProperty(),  # the person's id, or the camera's place in `views`
        "rest_points": StringProperty(),  # a person's proportions, as JSON
        "step_frames": FloatProperty(default=1),  # between a person's samples
        "image_size": FloatVectorProperty(size=3),  # a camera's width, height and fx / fy
    }


def properties(owner: Any) -> Properties:
    """What the extension keeps on a scene, a collection or an object."""
    return owner.lamp_mocap


def is_borrowed(block: Any) -> bool:
    """Whether it comes from another file, so that our properties on it would not be saved."""
    return bool(block.library or block.override_library)


def kept_for(block: Any, own: Properties, in_scene: Properties, to_change: bool = False) -> Properties:
    """A data-block's `own` properties, or for a borrowed one its entry in a list that the scene keeps.
    That entry is added when they are first wanted `to_change`."""
    if not is_borrowed(block):
        return own
    name = f"{block.id_type} {block.name_full}"
    if to_change and name not in in_scene:
        in_scene.add().name = name
    return in_scene.get(name, own)


def is_take(collection: Collection) -> bool:
    return bool(properties(collection).version)


def takes_in(scene: Any) -> list[Collection]:
    return [collection for collection in scene.collection.children_recursive if is_take(collection)]


def active_take(context: Context) -> Collection | None:
    """The take chosen in the sidebar, or the last one if that is gone."""
    assert context.scene
    chosen, takes = properties(context.scene).take, takes_in(context.scene)
    return chosen if chosen in takes else next(reversed(takes), None)


def placement_of(take: Collection) -> Placement:
    if (version := properties(take).version) > VERSION:
        cause = f"is a take in format version {version}, and this release reads up to {VERSION}"
        raise InputError(take.name, cause, "Update LAMP Mocap")
    fields = json.loads(properties(take).placement)
    return Placement(**fields | {"origin": tuple(fields["origin"])})


def set_placement(take: Collection, placement: Placement) -> None:
    properties(take).placement = json.dumps(asdict(placement))


def new_take(name: str, placement: Placement, scene: Scene) -> Collection:
    take = bpy.data.collections.new(name)
    properties(take).version, properties(take).token = VERSION, uuid.uuid4().hex
    set_placement(take, placement)
    scene.collection.children.link(take)
    return take


def new_object(take: Collection, name: str, data: Any, role: str, index: int = 0) -> Object:
    obj = bpy.data.objects.new(role, data)
    take.objects.link(obj)
    adopt(take, obj, name, role, index)
    return obj


def adopt(take: Collection, obj: Object, name: str, role: str, index: int) -> None:
    """A name that another object has gets the take's added, which says more than Blender's ".001"."""
    obj.name = f"{name} ({take.name})" if name in bpy.data.objects else name
    kept = properties(obj)
    kept.role, kept.index, kept.token, kept.given_name = role, index, properties(take).token, obj.name


def originals(take: Collection) -> list[Object]:
    """The take's own objects. Of several alike, that is the one with the given name, or else the oldest."""
    found: dict[tuple[str, int], Object] = {}
    for obj in take.all_objects:
        kept = properties(obj)
        is_candidate = kept.role and not kept.is_copy and kept.token == properties(take).token
        if is_candidate and ((kept.role, kept.index) not in found or kept.given_name == obj.name):
            found[kept.role, kept.index] = obj
    return [found[key] for key in sorted(found)]


def members(take: Collection, role: str) -> dict[int, Object]:
    """The take's objects of one role, by increasing person id or camera index. Copies are left out."""
    return {properties(obj).index: obj for obj in originals(take) if properties(obj).role == role}


def is_original(take: Collection | None, obj: Object) -> bool:
    return take is not None and obj in originals(take)


def release_copies(take: Collection) -> None:
    """Mark the user's duplicates, so that none takes the place of an original that is about to go."""
    for obj in set(take.all_objects) - set(originals(take)):
        if properties(obj).role and properties(obj).token == properties(take).token:
            properties(obj).is_copy = True


def take_holding(context: Context, obj: Object) -> Collection | None:
    """The take that an object is one of, or else the one that it was copied from, or else the active one."""
    takes, active = takes_in(context.scene), active_take(context)
    takes.sort(
        key=lambda take: (
            is_original(take, obj),
            properties(take).token == properties(obj).token,
            take == active,
        )
    )
    return next(reversed(takes), None)


def bodies_of(take: Collection | None, armature: Any) -> list[Object]:
    """The mesh of a person, or those of the user's copy of one."""
    if take is not None and is_original(take, armature):
        return [body for person, body in members(take, BODY).items() if person == properties(armature).index]
    return [obj for obj in armature.children if properties(obj).role == BODY and not is_original(take, obj)]


def person_of(context: Context, obj: Object | None) -> Object | None:
    """The armature, if `obj` is a person, the user's copy of one, or the body of either."""
    if obj is None or properties(obj).role not in (PERSON, BODY):
        return None
    if properties(obj).role == PERSON:
        return obj
    armature = obj.find_armature()
    return armature if armature and obj in bodies_of(take_holding(context, armature), armature) else None


def active_person(context: Context) -> int | None:
    """The id of the active take's person whose armature or body is the active object."""
    armature = person_of(context, context.active_object)
    return properties(armature).index if armature and is_original(active_take(context), armature) else None


def remove_objects(objects: list[Object]) -> None:
    """Delete objects, and the data, materials and actions that only they used."""
    doomed: set[Any] = set(objects)
    while doomed:
        used = {part for owner in doomed for part in _parts(owner) if part is not None}
        bpy.data.batch_remove(list(doomed))
        doomed = {part for part in used if not part.users}


def _parts(owner: Any) -> list[Any]:
    animated: Any = (owner, getattr(owner, "shape_keys", None))
    actions = [each.animation_data.action for each in animated if getattr(each, "animation_data", None)]
    return [
        *(getattr(owner, name, None) for name in ("data", "custom_shader")),
        *getattr(owner, "materials", ()),
        *actions,
    ]


CLASSES = (TakeProperties, ObjectProperties)


def register() -> None:
    setattr(Collection, "lamp_mocap", PointerProperty(type=TakeProperties))
    setattr(Object, "lamp_mocap", PointerProperty(type=ObjectProperties))


def unregister() -> None:
    delattr(Collection, "lamp_mocap")
    delattr(Object, "lamp_mocap")
