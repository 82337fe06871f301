"""Finding takes and their objects. Cheap enough for `poll` and `draw`.

A take is a collection whose `lamp_mocap.version` is set. Its objects are known by their `lamp_mocap.role`,
never by name, so users may rename or delete any of them.
"""

import json
from dataclasses import asdict
from typing import Any, TypeAlias

import bpy
from bpy.props import FloatProperty, FloatVectorProperty, IntProperty, PointerProperty, StringProperty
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
        "placement": StringProperty(),  # JSON, as Blender's floats are too coarse
        "data": StringProperty(subtype="BYTE_STRING"),  # see storage.py
        "revision": StringProperty(),  # changes with `data`: a key for caches
        "notes": StringProperty(),  # one a line
        "footage_folder": path_property("Footage", "Folder that holds the take's videos", "DIR_PATH"),
    }


class ObjectProperties(bpy.types.PropertyGroup):
    __annotations__ = {
        "role": StringProperty(),
        "index": IntProperty(),  # the person's id, or the camera's place in `views`
        "rest_points": StringProperty(),  # a person's proportions, as JSON
        "step_frames": FloatProperty(default=1),  # between a person's samples
        "image_size": FloatVectorProperty(size=3),  # a camera's width, height and fx / fy
    }


def properties(owner: Any) -> Properties:
    """What the extension keeps on a scene, a collection or an object."""
    return owner.lamp_mocap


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
    properties(take).version = VERSION
    set_placement(take, placement)
    scene.collection.children.link(take)
    return take


def _free_name(take: Collection, name: str) -> str:
    """`name`, with the take's if another object has it: that says more than Blender's ".001"."""
    return f"{name} ({take.name})" if name in bpy.data.objects else name


def new_object(take: Collection, name: str, data: Any, role: str, index: int = 0) -> Object:
    obj = bpy.data.objects.new(_free_name(take, name), data)
    properties(obj).role, properties(obj).index = role, index
    take.objects.link(obj)
    return obj


def members(take: Collection, role: str) -> dict[int, Object]:
    """The take's objects of one role, by increasing person id or camera index. Copies are left out."""
    found: dict[int, Object] = {}
    for obj in take.all_objects:
        if properties(obj).role == role:
            found.setdefault(properties(obj).index, obj)
    return dict(sorted(found.items()))


def active_person(context: Context) -> int | None:
    """The id of the active take's person whose armature or body is the active object."""
    take, obj = active_take(context), context.active_object
    if take is None or obj is None or properties(obj).role not in (PERSON, BODY):
        return None
    return properties(obj).index if take.all_objects.get(obj.name) == obj else None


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


def remove_take(take: Any) -> None:
    """Delete a take. Objects that the user put in it move to the scene's own collection."""
    remove_objects([obj for obj in take.all_objects if properties(obj).role])
    assert bpy.context.scene
    for obj in take.objects:
        if len(obj.users_collection) == 1:
            bpy.context.scene.collection.objects.link(obj)
    for child in take.children:
        if child.users == 1:
            bpy.context.scene.collection.children.link(child)
    bpy.data.collections.remove(take)


CLASSES = (TakeProperties, ObjectProperties)


def register() -> None:
    setattr(Collection, "lamp_mocap", PointerProperty(type=TakeProperties))
    setattr(Object, "lamp_mocap", PointerProperty(type=ObjectProperties))


def unregister() -> None:
    delattr(Collection, "lamp_mocap")
    delattr(Object, "lamp_mocap")
