"""The people of a synthetic scene: those who are in it already, and those who are added.

Each one's meshes get the person's id plus one as their `pass_index`, which is their value in the masks.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene
from mathutils import Matrix

from ...core.arrays import Floats
from ...core.body.model import FACE, default_body
from ...core.body.skeleton import DEFAULT_REST, JOINT_NAMES
from ...core.errors import InputError
from ...core.geometry.rotations import transform
from ...core.retarget.humanoid import leg_length
from ...core.synthesis.looks import PARTS, random_look
from ...core.take import Take, Track
from ..character_files import import_character
from ..characters.character import character_of, read_character_track
from ..preferences import body_model
from ..retarget import retarget_track
from ..scene import build_take
from ..takes.armatures import armature_space, read_track
from ..takes.lookup import BODY, FLOOR, PERSON, members, properties, remove_objects
from ..takes.placement import Placement
from .painting import paint

# Frames further apart can have a footstep between them, so feet cannot be held from one to the next.
MAX_STANCE_STEP_S = 0.15
HEAD = JOINT_NAMES.index("head")


def _worn_meshes(armature: Any) -> list[Any]:
    """The meshes that an armature carries, if they are to be rendered."""
    assert bpy.context.view_layer
    meshes: list[Any] = [obj for obj in bpy.context.view_layer.objects if obj.type == "MESH"]
    carried = set(armature.children_recursive)
    meshes = [obj for obj in meshes if obj in carried or obj.find_armature() == armature]
    # A tracked body's own switch is driven: it is off only while the person is not tracked.
    meshes = [obj for obj in meshes if not obj.hide_render or properties(obj).role == BODY]
    return [obj for obj in meshes if not all(collection.hide_render for collection in obj.users_collection)]


def present_people(scene: Scene, placement: Placement, time: Floats) -> list[Track]:
    """The scene's own people: tracked bodies and humanoid characters. Their meshes get their mask index."""
    people: list[Track] = []
    for armature in sorted(
        (obj for obj in scene.objects if obj.type == "ARMATURE"), key=lambda obj: obj.name
    ):
        meshes = _worn_meshes(armature)
        track = _read_person(armature, placement, time) if meshes else None
        if track is not None and (shown := track.covers(time)).any():
            people.append(track.at(time[shown]))
            for mesh in meshes:
                mesh.pass_index = len(people)
    return people


def _read_person(armature: Object, placement: Placement, time: Floats) -> Track | None:
    if properties(armature).role == PERSON:
        return read_track(armature, placement)
    try:
        return _read_character(armature, placement, time)
    except InputError:  # an animal or a machine is scenery
        return None


def _read_character(armature: Any, placement: Placement, time: Floats) -> Track:
    """Rigs have no bones for the face's keypoints, so an average face is set against the head's skin."""
    character = character_of(armature)
    track, humanoid = read_character_track(character, placement, placement.frame(time)), character.humanoid
    skin = []
    for obj in _worn_meshes(armature):
        points = np.empty((len(obj.data.vertices), 3), np.float32)
        obj.data.vertices.foreach_get("co", points.ravel())
        skin.append(transform(np.linalg.inv(armature.matrix_world) @ obj.matrix_world, points))
    metres = leg_length(track.rest_points) / leg_length(humanoid.rest_points)
    own = (np.vstack(skin) - humanoid.joints[HEAD]) @ humanoid.turns[HEAD] * metres
    shift = _brow(own) - _brow(default_body().template - DEFAULT_REST[HEAD])
    rest = track.rest_points.copy()
    rest[FACE] = rest[HEAD] + DEFAULT_REST[FACE] - DEFAULT_REST[HEAD] + np.nan_to_num(shift)
    return replace(track, rest_points=rest, time=time)


def _brow(skin: Floats) -> Floats:
    """The height of the crown and the reach of the forehead, from vertices [V, 3] about the head joint."""
    head = skin[(skin[:, 1] > 0) & (abs(skin[:, [0, 2]]) < 0.25).all(1)]
    if not len(head):
        return np.full(3, np.nan)
    crown = head[:, 1].max()
    return np.array([0, crown, head[head[:, 1] > crown - 0.1, 2].max()])


def add_bodies(tracks: tuple[Track, ...], placement: Placement, rng: np.random.Generator) -> None:
    """As clothed bodies of random looks."""
    collection = build_take(Take("People", tracks, 0.0), placement)
    remove_objects(list(members(collection, FLOOR).values()))
    for track, body in zip(tracks, members(collection, BODY).values(), strict=True):
        look = random_look(body_model(), track.rest_points, rng)
        mesh: Any = body.data
        body.shape_key_clear()
        mesh.vertices.foreach_set(
            "co", armature_space(look.vertices, track.rest_points, placement.units_per_m).ravel()
        )
        paint(mesh, list(zip(PARTS, look.colors, strict=True)), look.parts)
        mesh.shade_smooth()
        body.pass_index = track.person + 1


def add_character(path: Path, track: Track, placement: Placement, time: Floats) -> Track:
    """Returns the motion of the character's own skeleton, which is what its pictures show.

    It is resized to the track's legs, so that it takes the track's path, which keeps clear of the others.
    """
    before = set(bpy.data.objects)
    armature = import_character(path.resolve())
    leg = leg_length(character_of(armature).humanoid.rest_points) * armature.matrix_world.median_scale
    resize = Matrix.Diagonal([leg_length(track.rest_points) * placement.units_per_m / leg] * 3 + [1.0])
    for obj in set(bpy.data.objects) - before:
        if not obj.parent:
            obj.matrix_world = resize @ obj.matrix_world
    retarget_track(track, 0.0, placement, armature, fix_contacts=track.step_s < MAX_STANCE_STEP_S)
    if not (meshes := _worn_meshes(armature)):
        raise InputError(path, "has a skeleton but no mesh to render", "Export the character with its skin")
    for mesh in meshes:
        mesh.pass_index = track.person + 1
    return replace(_read_character(armature, placement, time), person=track.person)
