"""For tests of flags and Clean Up in Blender."""

import bpy
import numpy as np

from lamp_mocap.addon.poses import playing
from support.faults import moved, swell, walker


def sunk_walker(seconds=5, seed=0, during=(2, 3)):
    track = walker(seconds, seed)
    return moved(track, np.outer(swell(track.time, *during), (0, 0, -0.04)))


def terrain():
    """Rolling ground of 12,800 triangles, 5 cm up and down."""
    bpy.ops.mesh.primitive_grid_add(size=16, x_subdivisions=80, y_subdivisions=80)
    for vertex in bpy.context.object.data.vertices:
        vertex.co.z = 0.05 * np.sin(2 * vertex.co.x) * np.cos(1.5 * vertex.co.y)
    return bpy.context.object


def kinds(subject):
    return {item.kind for item in subject.lamp_flags.entries}


def select(*objects):
    """Select these, and make the first active."""
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj in objects)
    bpy.context.view_layer.objects.active = objects[0]


def played(armature, names, frames):
    """[T, B, 3] the world heads of bones, as Blender itself evaluates them."""
    bones = armature.pose.bones
    return np.array(
        [
            [armature.matrix_world @ bones[name].head for name in names]
            for _ in playing(bpy.context.scene, frames)
        ]
    )


def skin_vertices(armature, frames):
    """For each frame, the world vertices [V, 3] of the meshes that Blender deforms with the armature."""
    skins = [
        obj for obj in bpy.context.scene.objects if obj.type == "MESH" and obj.find_armature() == armature
    ]
    for _ in playing(bpy.context.scene, frames):
        parts = []
        for skin in skins:
            evaluated = skin.evaluated_get(bpy.context.evaluated_depsgraph_get())
            points, matrix = (
                np.empty((len(evaluated.data.vertices), 3), np.float32),
                np.array(evaluated.matrix_world),
            )
            evaluated.data.vertices.foreach_get("co", points.ravel())
            parts.append(points @ matrix[:3, :3].T + matrix[:3, 3])
        yield np.concatenate(parts)
