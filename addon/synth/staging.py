"""Building the scene of a synthetic data set. This replaces the open file, so it runs in a child process."""

import json
from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene
from mathutils import Vector

from ...core.arrays import Floats, cross, norm
from ...core.errors import InputError
from ...core.formats.result import write_result
from ...core.synthesis.coverage import obstacles_at
from ...core.synthesis.layout import Dataset
from ...core.synthesis.plan import plan, read_inputs, stream
from ...core.synthesis.room import Room, random_room
from .. import registration
from ..takes.armatures import leave_edit_modes
from ..takes.files import new_file, save_blend
from ..takes.floor import floor_height
from ..takes.lookup import placement_of, takes_in
from ..takes.placement import Placement, frame_rate, units_per_metre
from .extras import add_bodies, add_character, present_people
from .painting import painted_quads
from .surfaces import SurfaceReader
from .synth_settings import synth_settings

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


def staged_placement(scene: Any) -> Placement:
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
    present = present_people(scene, placement, inputs.time)
    take, occluders = plan(recipe, inputs, present, _furniture(scene, placement))
    added = take.tracks[len(present) :]
    if recipe.characters:
        files = cycle(map(Path, recipe.characters))
        added = tuple(add_character(next(files), track, placement, inputs.time) for track in added)
    else:
        add_bodies(added, placement, stream(recipe, "looks"))
    take = replace(take, tracks=take.tracks[: len(present)] + added)
    if not recipe.scene:
        _build_room(scene, random_room(take, occluders, stream(recipe, "room")))
    scene[_PLACEMENT] = json.dumps(asdict(placement))
    if recipe.scene:
        bpy.ops.file.make_paths_absolute()
    save_blend(dataset.scene)
    write_result(take, dataset.plan)


def scene_floor(scene: Scene) -> float:
    """The height in metres, in Blender's world, of the first take's floor, or else the panel's."""
    for take in takes_in(scene):
        if (height := floor_height(take)) is not None:
            return height - placement_of(take).origin[2]
    return synth_settings(scene).floor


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
