"""The ground as the scene now has it: the floor, moved or tilted, and any mesh that stands on it."""

from itertools import chain
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Vector
from mathutils.bvhtree import BVHTree

from ...core.arrays import Floats, cross, unit
from ...core.errors import InputError
from ...core.geometry.rotations import transform
from ...core.quality.ground import Plane
from ..takes.placement import Placement

# A point up to this far under the mesh has sunk into it. Further down it is under a table or a bridge.
DEEPEST_M = 0.35
# Up to this deep, the way out is straight up. Deeper, it may be through a riser.
SHALLOW_M = 0.05
# Nothing this far over the mesh's top is planted, floating or sunk, so no ray is spent on it.
CLEAR_M = 0.3
UP = np.array([0.0, 0.0, 1.0])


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
        self.tree: Any = BVHTree.FromPolygons(
            vertices.tolist(), triangles.tolist(), all_triangles=True, epsilon=0.0
        )
        a, b, c = vertices[triangles].swapaxes(0, 1)
        normals = unit(cross(b - a, c - a))
        self.normals = np.where(abs(normals[:, 2:]) > 0.5, normals * np.sign(normals[:, 2:]), UP)
        self.low, self.high = vertices.min(0) - (0, 0, DEEPEST_M), vertices.max(0)

    def probe(self, points: Floats) -> tuple[Floats, Floats]:
        flat = points.reshape(-1, 3)
        clearance, normals = (np.array(part) for part in self.floor.probe(flat))
        local = flat - self.origin
        over = (self.low <= local).all(1) & (local[:, :2] <= self.high[:2]).all(1)
        clear = over & (local[:, 2] > self.high[2] + CLEAR_M)
        clearance[clear] = local[clear, 2] - self.high[2]
        rows = np.flatnonzero(over & ~clear)
        depths, ups = self._below(local[rows], DEEPEST_M)
        for row in np.flatnonzero(depths > SHALLOW_M):
            depths[row], ups[row] = self._inside(local[rows[row]], depths[row])
        hit = np.isfinite(depths)
        clearance[rows[hit]], normals[rows[hit]] = -depths[hit], ups[hit]
        return clearance.reshape(points.shape[:-1]), normals.reshape(points.shape)

    def _below(self, points: Floats, above: float) -> tuple[Floats, Floats]:
        """How deep points [N, 3] are under the first face met from `above` over them (NaN for none), and its
        normal."""
        cast, down = self.tree.ray_cast, Vector((0, 0, -1))
        # No list or tuple outlives its ray: keeping them all makes the garbage collector the main cost.
        starts = zip(*(points + above * UP).T.tolist(), strict=True)
        found = np.fromiter(chain.from_iterable(cast(start, down)[2:] for start in starts), float).reshape(
            -1, 2
        )
        normals = self.normals[np.nan_to_num(found[:, 0]).astype(int)]
        return (above - found[:, 1]) * normals[:, 2], normals

    def _inside(self, point: Floats, depth: float) -> tuple[float, Floats]:
        """The depth and the way out of a point that has a face well above it."""
        roof = self.tree.ray_cast(point, UP)[0]
        if (
            roof is not None
            and self.tree.ray_cast((*point[:2], roof.z + 1e-4), UP, point[2] + DEEPEST_M - roof.z)[0]
        ):
            depths, normals = self._below(point[None], 0)  # it is under a slab, not in it
            return depths[0], normals[0]
        nearest, _, _, distance = self.tree.find_nearest(point)
        way = unit(np.array(nearest) - point)
        return (distance, way) if way[2] > -0.5 else (depth, UP)  # never through the bottom of a solid
