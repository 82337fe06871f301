"""A person's mesh. Drivers tie it to the armature: they need no Python, and stay right when keys change."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Object

from ...core.arrays import Floats
from ...core.body.dress import Skin, dress
from ...core.body.skeleton import JOINT_NAMES
from ..preferences import body_model
from .armatures import R_ARMATURE_BODY, TRACKED, armature_space
from .lookup import BODY, new_object, properties
from .materials import new_material, person_color
from .placement import Placement


def build_body(take: Collection, armature: Object, rest_points: Floats, placement: Placement) -> Object:
    skin, person = dress(body_model(), rest_points), properties(armature).index
    vertices = armature_space(skin.vertices, rest_points, placement.units_per_m)
    name = f"Body {person}"
    mesh = _mesh(name, vertices, skin)
    mesh.materials.append(new_material(name, person_color(person), 0.55))
    body: Any = new_object(take, name, mesh, BODY, person)
    body.parent, body.color = armature, person_color(person)
    for joint, weights in zip(JOINT_NAMES, skin.weights.T, strict=True):
        add = body.vertex_groups.new(name=joint).add
        held = np.flatnonzero(weights)
        for vertex, weight in zip(held.tolist(), weights[held].tolist(), strict=True):
            add((vertex,), weight, "REPLACE")
    modifier = body.modifiers.new("Armature", "ARMATURE")
    modifier.object = armature
    for switch in ("hide_viewport", "hide_render"):
        driver = _driver(body, switch, "tracked < 0.5")
        _target(driver, "tracked", "SINGLE_PROP", armature).data_path = f'["{TRACKED}"]'
    if skin.correctives is not None:
        offsets = np.moveaxis(skin.correctives, 2, 0) @ R_ARMATURE_BODY.T * placement.units_per_m
        _add_correctives(body, armature, vertices + offsets)
    return body


def _mesh(name: str, vertices: Floats, skin: Skin) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(vertices))
    mesh.vertices.foreach_set("co", vertices.astype(np.float32).ravel())
    mesh.loops.add(skin.faces.size)
    mesh.loops.foreach_set("vertex_index", skin.faces.astype(np.int32).ravel())
    mesh.polygons.add(len(skin.faces))
    mesh.polygons.foreach_set("loop_start", np.arange(0, skin.faces.size, skin.faces.shape[1], dtype="i"))
    mesh.update(calc_edges=True)
    if skin.uvs is not None:
        mesh.uv_layers.new().uv.foreach_set("vector", skin.uvs.astype(np.float32).ravel())
    return mesh


def _driver(owner: Any, path: str, expression: str) -> Any:
    curve = owner.driver_add(path)
    curve.keyframe_points.clear()
    curve.driver.expression = expression
    return curve.driver


def _target(driver: Any, name: str, kind: str, armature: Object) -> Any:
    variable = driver.variables.new()
    variable.name, variable.type = name, kind
    variable.targets[0].id = armature
    return variable.targets[0]


def _add_correctives(body: Any, armature: Any, shapes: Floats) -> None:
    """SMPL's 207 shape keys [207, V, 3]. Each follows one entry of a joint's rotation less the identity."""
    body.shape_key_add(name="Basis")
    for index, shape in enumerate(shapes):
        joint, (row, column) = JOINT_NAMES[1 + index // 9], divmod(index % 9, 3)
        key = body.shape_key_add(name=f"{joint} {row}{column}", from_mix=False)
        key.points.foreach_set("co", shape.astype(np.float32).ravel())
        key.slider_min = -2
        axes = np.array(armature.data.bones[joint].matrix_local)[:3, :3].T @ R_ARMATURE_BODY
        factors = _rotation_terms(axes)
        driver = _driver(
            key, "value", "".join(f"{m[row, column]:+.5f}*{term}" for term, m in factors.items())
        )
        for name in "wxyz":
            target = _target(driver, name, "TRANSFORMS", armature)
            target.bone_target, target.transform_space = joint, "LOCAL_SPACE"
            target.rotation_mode, target.transform_type = "QUATERNION", f"ROT_{name.upper()}"


def _rotation_terms(axes: Floats) -> dict[str, Floats]:
    """R - I = 2 (w [v]x + v v' - v'v I) in the body frame, as a [3, 3] factor for each product of two parts
    of the bone's quaternion. The rows of `axes` are the bone's axes in the body frame."""
    terms = {}
    for i, a in enumerate("xyz"):
        terms[f"w*{a}"] = 2 * np.cross(np.eye(3), axes[i])
        for j, b in enumerate("xyz"[i:], i):
            outer = np.outer(axes[i], axes[j])
            terms[f"{a}*{b}"] = 2 * (outer - np.eye(3) if i == j else outer + outer.T)
    return terms
