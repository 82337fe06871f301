"""What a character carries besides its skin: sockets and props, held by a parent or by a constraint."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...core.arrays import Floats, norm
from ..animation.poses import playing
from ..takes.lookup import properties

_KINDS = ("EMPTY", "MESH")
_HOLDING = ("CHILD_OF", "COPY_TRANSFORMS", "COPY_LOCATION", "ARMATURE")
# A prop that moves in its holder by less than this share of its distance from the origin is fixed to it.
FIXED = 2e-5


@dataclass(frozen=True)
class Attachment:
    source: Object
    holder: str | Object | None  # a bone, an earlier attachment, or None for the armature itself
    poses: Floats  # [T or 1, 4, 4] in the holder's frame, or for None in the world; in the scene's units
    size: Floats  # [3] the scale that was taken out of `poses`, and belongs in the mesh


def is_shown(obj: Any) -> bool:
    """Our bodies are hidden by a driver while their person is untracked."""
    if obj.animation_data and obj.animation_data.drivers.find("hide_render"):
        return True
    return not (obj.hide_render or all(collection.hide_render for collection in obj.users_collection))


def _holds(obj: Any) -> list[tuple[Object, str]]:
    """The objects that carry this one, each with its bone or with ""."""
    constraints = [each for each in obj.constraints if each.enabled and each.type in _HOLDING]
    targets = [target for each in constraints for target in getattr(each, "targets", [each])]
    parent = (obj.parent, obj.parent_bone if obj.parent_type == "BONE" else "")
    return [*((target.target, target.subtarget) for target in targets), parent]


def attached(
    armature: Any, skins: Sequence[Object], taken: Sequence[Object]
) -> dict[Object, tuple[Object, str]]:
    """Each object that the armature carries and that is not `taken`, with its holder. Holders come first."""
    assert bpy.context.scene
    waiting = [
        obj
        for obj in bpy.context.scene.objects
        if obj.type in _KINDS and not properties(obj).role and obj not in taken and not obj.find_armature()
    ]
    found: dict[Object, tuple[Object, str]] = {}
    for holder in (holders := [armature, *skins]):
        for obj in waiting:
            hold = next((hold for hold in _holds(obj) if hold[0] == holder), None)
            if hold and obj not in found and (obj.type == "EMPTY" or is_shown(obj)):
                found[obj] = hold
                holders.append(obj)
    return found


def world_matrices(objects: Sequence[Any], frames: Floats) -> Floats:
    """[T, N, 4, 4] as the scene plays them, or [1, N, 4, 4] if none of them can move."""
    scene = bpy.context.scene
    assert scene
    frames = frames if any(map(_can_move, objects)) else frames[:1]
    with ExitStack() as restore:
        for obj in (
            obj for obj in objects if obj.hide_viewport and not obj.library
        ):  # or it is not evaluated
            obj.hide_viewport = False
            restore.callback(setattr, obj, "hide_viewport", True)
        return np.array(
            [[np.array(obj.matrix_world, float) for obj in objects] for _ in playing(scene, frames)]
        )


def _can_move(obj: Any) -> bool:
    return bool(obj.animation_data or obj.constraints or (obj.parent and _can_move(obj.parent)))


def in_parent(obj: Any) -> Floats:
    """[4, 4] a child in its parent's frame, or in its parent bone's."""
    bone = obj.parent.data.bones.get(obj.parent_bone) if obj.parent_type == "BONE" else None
    return np.array(
        Matrix.Translation((0, bone.length if bone else 0, 0)) @ obj.matrix_parent_inverse @ obj.matrix_basis
    )


def record_attachments(
    holds: dict[Object, tuple[Object, str]], frames: Floats, bones: dict[str, Floats], bone_size: Floats
) -> list[Attachment]:
    """`bones` are the world matrices [T, 4, 4] of the file's bones, less their `bone_size` [3]."""
    known: dict[Any, tuple[Floats, Floats]] = {name: (poses, bone_size) for name, poses in bones.items()}
    fixed = [
        obj for obj, (holder, bone) in holds.items() if _is_fixed(obj) and (bone in bones or holder in holds)
    ]
    moving = [obj for obj in holds if obj not in fixed]
    played = dict(zip(moving, world_matrices(moving, frames).swapaxes(0, 1), strict=True)) if moving else {}
    attachments = []
    for obj, (owner, bone) in holds.items():
        holder: Any = owner if owner in holds else bone or None
        if obj in fixed:
            poses, size = known[holder]
            world = poses * np.append(size, 1) @ in_parent(obj)
        else:
            world = played[obj]
        if bone and holder not in known:  # a control, which the file does not get
            holder = min(bones, key=lambda name: _looseness(bones[name], world))
        size = norm(world[:, :3, :3].swapaxes(1, 2)).max(0).clip(1e-9)
        size[0] *= -1 if np.linalg.det(world[:, :3, :3]).sum() < 0 else 1
        known[obj] = world / np.append(size, 1), size
        poses = known[obj][0] if holder is None else np.linalg.pinv(known[holder][0]) @ known[obj][0]
        if obj in fixed or abs(poses - poses[0]).max() < FIXED * max(1, abs(world[:, :3, 3]).max()):
            poses = poses[:1]
        elif isinstance(holder, str):  # the glTF exporter misplaces the keys of a bone's child
            holder, poses = None, known[obj][0]
        attachments.append(Attachment(obj, holder, poses, size))
    return attachments


def _looseness(bone: Floats, prop: Floats) -> float:
    """How much a prop moves in a bone's frame. Of bones that hold it equally well, the nearest is least."""
    local = np.linalg.pinv(bone) @ prop
    return float(np.ptp(local, axis=0).max() + 1e-3 * norm(local[0, :3, 3]))


def _is_fixed(obj: Any) -> bool:
    """Whether its parent is all that moves it."""
    bone = obj.parent_type == "BONE" and obj.parent and obj.parent.data.bones.get(obj.parent_bone)
    is_plain = obj.parent_type == "OBJECT" or (bone and not bone.use_relative_parent)
    return bool(is_plain) and not (obj.animation_data or obj.constraints)
