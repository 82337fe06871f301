"""Building the scene of a synthetic data set. This replaces the open file, so it runs in a child process."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object, Scene
from mathutils import Vector

from ..core.arrays import Floats, cross, norm
from ..core.errors import InputError
from ..core.formats.result import write_result
from ..core.synthesis.coverage import obstacles_at
from ..core.synthesis.layout import Dataset
from ..core.synthesis.looks import PARTS, random_look
from ..core.synthesis.plan import plan, read_inputs, stream
from ..core.synthesis.room import Room, random_room
from ..core.take import Take, Track
from . import registration
from .armatures import armature_space, leave_edit_modes, read_track
from .files import new_file, save_blend
from .floor import floor_height
from .painting import paint, painted_quads
from .placement import Placement, frame_rate, units_per_metre
from .preferences import body_model
from .scene import build_take
from .surfaces import SurfaceReader
from .takes import BODY, FLOOR, PERSON, members, placement_of, properties, remove_objects, takes_in

_PLACEMENT = "lamp_mocap_placement"
# What people cannot walk through lies between these heights.
FURNITURE_M, FURNITURE_CELL_M, MAX_FURNITURE_SAMPLES = (0.12, 1.9), 0.2, 500_000


def open_scene(path: Path) -> Any:
    """No script in the file is run."""
    try:
        bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=False, use_scripts=False)
    except RuntimeError as error:
        cause = f"is not a whole .blend file that Blender {bpy.app.version_string} can open"
        raise InputError(path, cause, "Save it again, or use the Blender that saved it") from error
    return bpy.context.scene


def scene_placement(scene: Scene, floor_m: float) -> Placement:
    """A data set's clock starts at the scene's first frame, and its world has the floor at zero."""
    fps = frame_rate(scene)
    return Placement((1 - scene.frame_start) / fps, fps, (0, 0, -floor_m), units_per_metre(scene))


def staged_placement(scene: Scene) -> Placement:
    """Where the data set's world and clock are in its scene."""
    return Placement(**json.loads(scene[_PLACEMENT]))


def stage(dataset: Dataset) -> None:
    """Write the data set's scene and its plan."""
    recipe = dataset.recipe
    registration.register()
    if recipe.scene:
        scene = open_scene(Path(recipe.scene).resolve())
        _show_as_rendered(scene)
        floor = scene_floor(scene) if recipe.scene_floor is None else recipe.scene_floor
    else:
        scene, floor = new_file(recipe.fps), 0.0
    placement, inputs = scene_placement(scene, floor), read_inputs(recipe)
    present = _present_people(scene, placement, inputs.time)
    take, occluders = plan(recipe, inputs, present, _furniture(scene, placement))
    take = _add_people(take, len(present), placement, dataset)
    if not recipe.scene:
        _build_room(scene, random_room(take, occluders, stream(recipe, "room")))
    scene[_PLACEMENT] = json.dumps(asdict(placement))
    if recipe.scene:
        bpy.ops.file.make_paths_absolute()
    save_blend(dataset.scene)
    write_result(take, dataset.plan)


def scene_floor(scene: Scene) -> float:
    """The height in metres, in Blender's world, of the first take's floor; zero if there is none."""
    for take in takes_in(scene):
        if (height := floor_height(take)) is not None:
            return height - placement_of(take).origin[2]
    return 0.0


def _show_as_rendered(scene: Any) -> None:
    """Surfaces are read as the viewport has them, so make it show what a render would."""
    leave_edit_modes()
    scene.render.simplify_subdivision = scene.render.simplify_subdivision_render
    for collection in scene.collection.children_recursive:
        collection.hide_viewport = collection.hide_render
    for obj in scene.objects:
        obj.hide_viewport, obj.pass_index = False, 0
        for modifier in obj.modifiers:
            modifier.show_viewport = modifier.show_render
            if hasattr(modifier, "render_levels"):
                modifier.levels = modifier.render_levels


def _worn_meshes(armature: Object) -> list[Object]:
    """The meshes that an armature carries, if they are to be rendered."""
    assert bpy.context.view_layer
    meshes = [obj for obj in bpy.context.view_layer.objects if obj.type == "MESH"]
    carried = set(armature.children_recursive)
    meshes = [obj for obj in meshes if obj in carried or obj.find_armature() == armature]
    # A tracked body's own switch is driven: it is off only while the person is not tracked.
    meshes = [obj for obj in meshes if not obj.hide_render or properties(obj).role == BODY]
    return [obj for obj in meshes if not all(collection.hide_render for collection in obj.users_collection)]


def _present_people(scene: Scene, placement: Placement, time: Floats) -> list[Track]:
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
    return None


def _furniture(scene: Scene, placement: Placement) -> Floats:
    """Discs [N, 3] over whatever stands on the floor at the first frame."""
    scene.frame_set(scene.frame_start)
    surfaces, rng = SurfaceReader(placement).read(), np.random.default_rng(0)
    corners = surfaces.vertices[surfaces.triangles[surfaces.instances == 0]]
    corners = corners[(corners[..., 2].max(1) > FURNITURE_M[0]) & (corners[..., 2].min(1) < FURNITURE_M[1])]
    area = norm(cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])) / 2
    density = min(4 / FURNITURE_CELL_M**2, MAX_FURNITURE_SAMPLES / max(area.sum(), 1))
    corners = np.repeat(corners, np.ceil(area * density).astype(int), 0)
    points = (corners * rng.dirichlet(np.ones(3), len(corners))[..., None]).sum(1)
    return obstacles_at(
        points[(points[:, 2] > FURNITURE_M[0]) & (points[:, 2] < FURNITURE_M[1]), :2], FURNITURE_CELL_M
    )


def _add_people(take: Take, first: int, placement: Placement, dataset: Dataset) -> Take:
    """Build the tracks from `first` on, as clothed bodies."""
    collection = build_take(replace(take, tracks=take.tracks[first:], views=()), placement)
    remove_objects(list(members(collection, FLOOR).values()))
    rng = stream(dataset.recipe, "looks")
    for person, body in members(collection, BODY).items():
        rest = take.tracks[person].rest_points
        look = random_look(body_model(), rest, rng)
        mesh: Any = body.data
        body.shape_key_clear()
        mesh.vertices.foreach_set("co", armature_space(look.vertices, rest, placement.units_per_m).ravel())
        paint(mesh, list(zip(PARTS, look.colors, strict=True)), look.parts)
        mesh.shade_smooth()
        body.pass_index = person + 1
    return take


def _build_room(scene: Any, room: Room) -> None:
    walls = painted_quads("Room", room.quads, [("Room", color) for color in room.colors], room.shades)
    light: Any = bpy.data.lights.new("Sun", "SUN")
    light.energy, light.angle = room.sun_strength, 0.3
    sun = bpy.data.objects.new("Sun", light)
    sun.rotation_euler = Vector(room.to_sun.tolist()).to_track_quat("Z", "Y").to_euler()
    for obj in (walls, sun):
        scene.collection.objects.link(obj)
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.color = room.sky
    if scene.world.node_tree:
        background = next(node for node in scene.world.node_tree.nodes if node.type == "BACKGROUND")
        background.inputs["Color"].default_value = (*room.sky, 1)
    scene.view_settings.view_transform, scene.cycles.max_bounces = "Standard", 3
