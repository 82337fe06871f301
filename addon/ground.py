"""The ground as the scene now has it: the floor, moved or tilted, and any mesh that stands on it."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils.bvhtree import BVHTree

from ..core.arrays import Floats, cross, unit
from ..core.errors import InputError
from ..core.geometry.rotations import transform
from ..core.quality.ground import Plane
from .placement import Placement

# A point up to this far under the mesh has sunk into it. Further down it is under a table or a bridge.
DEEPEST_M = 0.35
UP, DOWN = (0.0, 0.0, 1.0), (0.0, 0.0, -1.0)


def floor_plane(floor: Object, placement: Placement) -> Plane:
    """The plane of the floor object's own X and Y."""
    assert bpy.context.view_layer
    bpy.context.view_layer.update()
    matrix = np.array(floor.matrix_world)
    normal = unit(cross(matrix[:3, 0], matrix[:3, 1]))
    if abs(normal[2]) <= 0.5:
        raise InputError(
            floor.name, "is tilted by 60 degrees or more", "Nobody can stand on it: turn it back"
        )
    return Plane(placement.to_world(matrix[:3, 3]), normal * np.sign(normal[2]))


class MeshGround:
    """A mesh as it is in the current frame, modifiers included, with a floor wherever it is not underfoot.

    Rays go straight down, so it does not matter which way its faces point.
    """

    def __init__(self, obj: Object, floor: Plane, placement: Placement) -> None:
        evaluated: Any = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
        mesh = evaluated.to_mesh()
        vertices, triangles = np.empty((len(mesh.vertices), 3)), np.empty((len(mesh.loop_triangles), 3), int)
        mesh.vertices.foreach_get("co", vertices.ravel())
        mesh.loop_triangles.foreach_get("vertices", triangles.ravel())
        evaluated.to_mesh_clear()
        if not len(triangles):
            raise InputError(obj.name, "has no faces to stand on", "Choose another mesh as the ground")
        # The tree holds 32-bit floats, so it is kept near zero.
        self.floor, self.origin = floor, np.array(placement.origin)
        vertices = placement.to_world(transform(np.array(evaluated.matrix_world), vertices)) - self.origin
        self.tree: Any = BVHTree.FromPolygons(vertices.tolist(), triangles.tolist(), all_triangles=True)
        self.low, self.high = vertices.min(0) - (0, 0, DEEPEST_M), np.append(vertices.max(0)[:2], np.inf)

    def probe(self, points: Floats) -> tuple[Floats, Floats]:
        flat = points.reshape(-1, 3)
        clearance, normals = (np.array(part) for part in self.floor.probe(flat))
        local = flat - self.origin
        rows = np.flatnonzero(((self.low <= local) & (local <= self.high)).all(1))
        found = np.array([self._probe(*point) for point in local[rows].tolist()]).reshape(-1, 4)
        hit = np.isfinite(found[:, 0])
        clearance[rows[hit]], normals[rows[hit]] = found[hit, 0], found[hit, 1:]
        return clearance.reshape(points.shape[:-1]), normals.reshape(points.shape)

    def _probe(self, x: float, y: float, z: float) -> tuple[float, ...]:
        """Clearance and normal; an infinite clearance if the mesh is not underfoot."""
        top, normal, _, _ = self.tree.ray_cast((x, y, z + DEEPEST_M), DOWN)
        if top is not None and top.z > z + 1e-5:
            roof = self.tree.ray_cast((x, y, z), UP)[0]
            if roof is None or roof.z > top.z - 1e-5:
                nearest, _, _, depth = self.tree.find_nearest((x, y, z))
                way = (nearest.x - x, nearest.y - y, nearest.z - z)
                is_a_way_out = depth > 1e-6 and way[2] > -depth / 2  # not through the bottom of a solid
                return (-depth, *(part / depth for part in way)) if is_a_way_out else (z - top.z, *UP)
            top, normal, _, _ = self.tree.ray_cast((x, y, z), DOWN)  # it is under a slab, not in it
        if top is None:
            return np.inf, *UP
        normal = normal if normal.z > 0 else -normal
        return ((z - top.z) * normal.z, *normal) if normal.z > 0.5 else (z - top.z, *UP)
