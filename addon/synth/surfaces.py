"""The scene's visible triangles at the current frame, with a colour each: what draft images, depth maps and
masks are drawn from. An object's `pass_index` is its instance in the masks."""

from typing import Any

import bpy
import numpy as np

from ...core.arrays import Floats, Ints, unit
from ...core.synthesis.pictures import Surfaces
from ..takes.placement import Placement

GREY = (0.6, 0.6, 0.6)
TEXTURE_PX = 256  # a triangle gets one colour, so more detail would be lost anyway


class SurfaceReader:
    def __init__(self, placement: Placement) -> None:
        self.placement = placement
        self._textures: dict[str, Floats] = {}

    def read(self) -> Surfaces:
        graph: Any = bpy.context.evaluated_depsgraph_get()
        empty = (np.zeros((0, 3)), np.zeros((0, 3), int), np.zeros((0, 3)), np.zeros(0, int))
        parts: list[tuple[Any, ...]] = [empty]
        count, to_sun = 0, np.array([0.3, -0.4, 0.87])
        meshes: dict[int, tuple[Floats, Ints, Floats]] = {}
        for instance in graph.object_instances:
            obj, matrix = instance.object, np.array(instance.matrix_world)
            owner = instance.parent or obj
            if owner.hide_render or not (owner.visible_camera and instance.show_self):
                continue
            if obj.type == "LIGHT" and obj.data.type == "SUN":
                to_sun = unit(matrix[:3, 2])
            elif obj.type == "MESH":  # curves and text come again as instances of meshes
                if (key := obj.data.as_pointer()) not in meshes:
                    meshes[key] = self._read_mesh(obj)
                points, corners, tints = meshes[key]
                points = self.placement.to_world(points @ matrix[:3, :3].T + matrix[:3, 3])
                parts.append((points, corners + count, tints, np.full(len(corners), owner.pass_index)))
                count += len(points)
        sky = np.array(graph.scene.world.color if graph.scene.world else (0, 0, 0))
        vertices, triangles, colors, instances = (
            np.concatenate(column) for column in zip(*parts, strict=True)
        )
        return Surfaces(vertices, triangles, colors, instances, to_sun, sky)

    def _read_mesh(self, obj: Any) -> tuple[Floats, Ints, Floats]:
        mesh, attributes = obj.data, obj.data.attributes
        if not mesh.polygons:
            return np.zeros((0, 3)), np.zeros((0, 3), int), np.zeros((0, 3))
        loops = _values(mesh.loop_triangles, "loops", np.uint32, 3)
        corners = _values(attributes[".corner_vert"].data, "value", np.int32, 1)[loops, 0]
        slots, colors = np.zeros(len(loops), int), np.full((len(loops), 3), GREY)
        if "material_index" in attributes:
            faces = _values(mesh.loop_triangle_polygons, "value", np.int32, 1)[:, 0]
            slots = _values(attributes["material_index"].data, "value", np.int32, 1)[faces, 0]
        for index, slot in enumerate(obj.material_slots):
            if slot.material:
                color, image = _base_color(slot.material)
                own = slots == index
                if image and image.size[0] and mesh.uv_layers:
                    uvs = _values(mesh.uv_layers.active.uv, "vector", np.float32, 2)[loops[own]].mean(1)
                    u, v = (uvs * TEXTURE_PX).astype(int).T % TEXTURE_PX
                    color = self._texture(image)[v, u]
                colors[own] = color
        return _values(attributes["position"].data, "vector", np.float32, 3), corners, colors

    def _texture(self, image: Any) -> Floats:
        """[TEXTURE_PX, TEXTURE_PX, 3] linear RGB."""
        if image.name_full not in self._textures:
            small = image.original.copy()
            small.scale(TEXTURE_PX, TEXTURE_PX)
            pixels = np.array(small.pixels[:]).reshape(TEXTURE_PX, TEXTURE_PX, -1)[..., :3]
            self._textures[image.name_full] = pixels if image.is_float else pixels**2.2
        return self._textures[image.name_full]


def _values(collection: Any, name: str, dtype: type, width: int) -> Any:
    values: Any = np.empty((len(collection), width), dtype)
    collection.foreach_get(name, values.ravel())
    return values


def _base_color(material: Any) -> tuple[Any, Any]:
    """The material's plain colour, and the first image that feeds its base colour, if one does."""
    nodes = material.node_tree.nodes if material.node_tree else ()
    base = next((node.inputs["Base Color"] for node in nodes if node.type == "BSDF_PRINCIPLED"), None)
    if base and not base.is_linked:
        return base.default_value[:3], None
    upstream = (
        [link.from_node for link in base.links] if base else [n for n in nodes if n.type == "TEX_IMAGE"]
    )
    for node in upstream:
        if node.type == "TEX_IMAGE":
            return material.diffuse_color[:3], node.image
        upstream += [
            link.from_node for i in node.inputs for link in i.links if link.from_node not in upstream
        ]
    return material.diffuse_color[:3], None
