"""The floor: a plane whose height the user may change by moving it."""

import bpy
import numpy as np
from bpy.types import Collection, Object

from ...core.take import Take
from .lookup import FLOOR, members, new_object, placement_of
from .materials import new_material, shader_of
from .placement import Placement

MARGIN_M = 2.0


def build_floor(collection: Collection, take: Take, placement: Placement) -> Object:
    """A plane under everyone's path, with squares of one metre when rendered."""
    paths = np.concatenate([track.pelvis for track in take.tracks] or [np.array([placement.origin])])[:, :2]
    low, high = np.floor(paths.min(0) - MARGIN_M), np.ceil(paths.max(0) + MARGIN_M)
    centre = ((low + high) / 2).round()
    (left, front), (right, back) = (np.stack([low, high]) - centre) * placement.units_per_m
    mesh = bpy.data.meshes.new("Floor")
    mesh.from_pydata([(left, front, 0), (right, front, 0), (right, back, 0), (left, back, 0)], [], [range(4)])
    mesh.materials.append(_checkered(placement.units_per_m))
    floor = new_object(collection, "Floor", mesh, FLOOR)
    floor.location = placement.to_scene(np.append(centre, take.floor_height)).tolist()
    floor["source"] = take.floor_source
    return floor


def _checkered(square: float) -> bpy.types.Material:
    material = new_material("Floor", (0.25, 0.25, 0.27, 1.0), 0.8)
    nodes, links = material.node_tree.nodes, material.node_tree.links
    place, checker = nodes.new("ShaderNodeTexCoord"), nodes.new("ShaderNodeTexChecker")
    place.location, checker.location = (-600, 300), (-400, 300)
    checker.inputs["Scale"].default_value = 1 / square
    checker.inputs["Color1"].default_value = (0.28, 0.28, 0.3, 1.0)
    checker.inputs["Color2"].default_value = (0.22, 0.22, 0.24, 1.0)
    links.new(place.outputs["Object"], checker.inputs["Vector"])
    links.new(checker.outputs["Color"], shader_of(material).inputs["Base Color"])
    return material


def floor_height(collection: Collection) -> float | None:
    """The floor's height now, in the capture's world; None if the user deleted the floor."""
    floor = members(collection, FLOOR).get(0)
    if floor is None:
        return None
    assert bpy.context.view_layer
    bpy.context.view_layer.update()
    return float(placement_of(collection).to_world(np.array(floor.matrix_world.translation))[2])
