"""For tests of flags and Clean Up in Blender."""

import bpy
import numpy as np

from lamp_mocap.addon.animation.poses import playing
from lamp_mocap.addon.characters.character import character_of, skinned_meshes
from lamp_mocap.addon.scene import build_take
from support.characters import character, heads, mesh_points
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
    return {item.kind for item in subject.lamp_mocap_flags.entries}


def select(*objects):
    """Select these, and make the first active."""
    bpy.context.view_layer.update()
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj in objects)
    bpy.context.view_layer.objects.active = objects[0]


def lowest_skin(armature, frames):
    """[T] the height of the lowest vertex of the meshes that Blender deforms with the armature."""
    skins = skinned_meshes(armature)
    return np.array([mesh_points(skins)[:, 2].min() for _ in playing(bpy.context.scene, frames)])


def joints_of(armature, frames):
    """[T, 24, 3] where Blender shows any humanoid's joints."""
    return heads(armature, list(character_of(armature).joint_bones.values()), frames)


def retargeted(take, kind):
    """A character of support/characters.py, active, with the motion of the take's first person."""
    build_take(take)
    bpy.context.scene.lamp_mocap_retarget.character = armature = character(kind)
    bpy.ops.lamp_mocap.retarget()
    return armature
