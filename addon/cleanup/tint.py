"""Tinting flagged feet in the viewport. It is drawn over the scene, so renders and files never have it."""

from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
from bpy.types import Scene, SpaceView3D

from ...core.arrays import Floats, dot, norm
from ..takes.lookup import Properties
from .flag_list import active_subject, armature_of, flag_settings, flags_in

COLORS = {"penetration": (1.0, 0.05, 0.05), "sliding": (1.0, 0.1, 0.9)}
OTHER_COLOR = (0.1, 0.9, 1.0)
# Depth test and opacity: what is hidden, as under the floor, shows faintly.
PASSES: Any = (("NONE", 0.2), ("LESS_EQUAL", 0.6))
_handles: list[Any] = []


def flagged_now(scene: Scene, flags: Properties) -> list[Properties]:
    """The listed flags of feet that cover the current frame: one for each foot."""
    starts, ends = np.empty((2, len(flags.entries)), np.float32)
    flags.entries.foreach_get("start", starts)
    flags.entries.foreach_get("end", ends)
    rows = np.flatnonzero(
        (starts - 0.5 <= scene.frame_current) & (scene.frame_current <= ends + 0.5)
    ).tolist()
    items = (flags.entries[row] for row in sorted(rows, key=lambda row: row == flags.index))
    return list({(item.person, item.part): item for item in items if item.bones}.values())


def foot_triangles(armature: Any, item: Properties) -> Iterator[Floats]:
    """For each mesh that the armature moves: [N, 3, 3] the world triangles of the flagged foot."""
    from ..characters.character import skinned_meshes

    bones, names = armature.pose.bones, item.bones.split("\n")
    if not (names[0] in bones and names[2] in bones):
        return
    feet = [
        np.array(
            [
                armature.matrix_world @ end
                for end in (bones[ankle].head, bones[ball].head if ball in bones else bones[ankle].tail)
            ]
        )
        for ankle, ball in (names[:2], names[2:])
    ]
    for obj in (obj for obj in skinned_meshes(armature) if obj.visible_get()):
        evaluated: Any = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
        mesh, matrix = evaluated.data, np.array(evaluated.matrix_world)
        points = np.empty((len(mesh.vertices), 3), np.float32)
        mesh.attributes["position"].data.foreach_get("vector", points.ravel())
        triangles = np.empty((len(mesh.loop_triangles), 3), np.int32)
        mesh.loop_triangles.foreach_get("vertices", triangles.ravel())
        points = points @ matrix[:3, :3].T + matrix[:3, 3]
        own, other = (_distance(points, *foot) for foot in feet)
        yield points[triangles[(own < other.clip(max=0.8))[triangles].all(1)]]


def _distance(points: Floats, ankle: Floats, ball: Floats) -> Floats:
    """How far points are from a foot's bone, in lengths of that bone."""
    bone = ball - ankle
    along = (dot(points - ankle, bone) / dot(bone, bone)).clip(0.1, 1.1)
    return norm(points - ankle - along[:, None] * bone) / norm(bone)


def _draw() -> None:
    import gpu
    from gpu_extras.batch import batch_for_shader

    context: Any = bpy.context
    subject = active_subject(context)
    if not (subject and flag_settings(context.scene).tint and context.space_data.overlay.show_overlays):
        return
    shader, eye = gpu.shader.from_builtin("UNIFORM_COLOR"), context.region_data.view_matrix.inverted()
    toward_eye = np.array(eye.col[2][:3]) * context.region_data.view_distance * 1e-3  # or it fights the skin
    gpu.state.blend_set("ALPHA")
    gpu.state.face_culling_set("BACK")
    for item in flagged_now(context.scene, flags_in(subject)):
        armature = armature_of(subject, item.person)
        for triangles in foot_triangles(armature, item) if armature else ():
            corners = (triangles.reshape(-1, 3) + toward_eye).astype(np.float32)
            for depth_test, alpha in PASSES if len(corners) else ():
                gpu.state.depth_test_set(depth_test)
                shader.uniform_float("color", (*COLORS.get(item.kind, OTHER_COLOR), alpha))
                batch_for_shader(shader, "TRIS", {"pos": corners}).draw(shader)
    gpu.state.face_culling_set("NONE")
    gpu.state.depth_test_set("NONE")
    gpu.state.blend_set("NONE")


def register() -> None:
    _handles.append(SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_VIEW"))


def unregister() -> None:
    SpaceView3D.draw_handler_remove(_handles.pop(), "WINDOW")
