"""The top of a character's skeleton. Blender's FBX importer makes that node the armature's object, whether
it was a mere container, a Biped's `Bip01`, or the `root` bone of Unreal's mannequin."""

import re
from typing import Any

import bpy

from ...core.retarget.bones import Bones
from ...core.retarget.mapping import words_of
from ...core.retarget.slots import ROOT
from .character import guess_mapping
from .mappings import store_mapping, stored_mapping

# Unreal makes a bone of every node above the skeleton, unless it has just this name.
NO_BONE = "Armature"
_FBX_NAME = "lamp_fbx_top_node"


def _stem(name: str) -> str:
    """Without the number that Blender adds to a name that is taken."""
    return re.sub(r"\.\d{3}$", "", name)


def remember_top_node(armature: Any) -> None:
    """For an armature that has just come from an FBX file."""
    armature.data[_FBX_NAME] = _stem(armature.name)


def lost_root(armature: Any) -> str | None:
    """The name of the root bone that became the armature's object, if one did."""
    name = armature.data.get(_FBX_NAME) or _stem(armature.name)
    if "root" not in words_of(name) or name in armature.data.bones:
        return None
    return None if ROOT in (stored_mapping(armature) or guess_mapping(armature)) else str(name)


def restore_root(armature: Any) -> None:
    """Give the armature its `lost_root` back, at its origin. Its meshes and actions play as before."""
    layer = bpy.context.view_layer
    assert layer
    if not (name := lost_root(armature)) or armature.data.library or not armature.visible_get():
        return
    active, layer.objects.active = layer.objects.active, armature
    bpy.ops.object.mode_set(mode="EDIT")
    bones = armature.data.edit_bones
    tops, root = [bone for bone in bones if not bone.parent], bones.new(name)
    root.tail, root.use_deform = (0, max(bone.head.length for bone in bones) / 8 or 1, 0), False
    for bone in tops:
        bone.parent = root
    bpy.ops.object.mode_set(mode="OBJECT")
    layer.objects.active = active
    if mapping := stored_mapping(armature):
        store_mapping(armature, mapping | {ROOT: name})


def node_names(armature: Any, bones: Bones) -> list[str]:
    """The nodes above these bones in a file, from the top down: the armature's empties, and its object."""
    names = [] if _stem(armature.name) in bones.names else [armature.name]
    while (armature := armature.parent) and armature.type == "EMPTY":
        names.insert(0, armature.name)
    return names or [NO_BONE]


def unreal_node_name(armature: Any, bones: Bones) -> str:
    """The one node above the bones for Unreal: the one that the skeleton came with or needs, if any."""
    name = _stem(armature.name)
    is_of_skeleton = bones.parents.count(-1) > 1 or bones.names[0].startswith(f"{name} ")
    name = armature.data.get(_FBX_NAME) or (name if is_of_skeleton else NO_BONE)
    return NO_BONE if name in bones.names else str(name)
