"""Any humanoid armature seen through its bone mapping, and its action read as a figure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import bpy
import numpy as np

from ...core.arrays import Floats, Ints, norm
from ...core.body.kinematics import poses_from_turns
from ...core.body.skeleton import HEAD, JOINT_NAMES, LEGS, PARENTS
from ...core.errors import InputError
from ...core.geometry.rotations import rotate, transform
from ...core.quality.figure import Figure, Soles
from ...core.retarget.bones import Bones
from ...core.retarget.flesh import Flesh
from ...core.retarget.footprint import footprint
from ...core.retarget.humanoid import Humanoid, humanoid_of, leg_length
from ...core.retarget.mapping import find_mapping
from ...core.retarget.rest_pose import SAMPLE_FRAMES, humanoid_in_motion, stands, with_flat_feet
from ...core.retarget.slots import Mapping
from ...core.take import Track
from ..animation.poses import bone_matrices
from ..takes.armatures import read_contacts, tracked_frames
from ..takes.placement import Placement
from . import rigify
from .mappings import stored_mapping

# The custom property of a bone that ik_controls.py added: the joint that it controls, or -1.
IK_CONTROL = "lamp_mocap_ik"
# The body's size is judged from about this many vertices of each mesh.
SKIN_POINTS = 4000


@dataclass(frozen=True)
class Character:
    armature: Any
    bones: Bones  # each under the bone that it follows, which for Rigify is not always its parent
    mapping: Mapping
    humanoid: Humanoid
    shown_by: dict[str, str]  # for a control, the bone that shows where its limb is

    @property
    def joint_bones(self) -> dict[int, str]:
        """The bone that shows each of our joints."""
        names = (self.bones.names[bone] for bone in self.humanoid.bones)
        return {joint: self.shown_by.get(name, name) for joint, name in enumerate(names)}

    @property
    def parents(self) -> dict[str, str]:
        """Those of a Rigify rig's bones. Any other rig's are its own."""
        names, parents = self.bones.names, self.bones.parents if self.shown_by else ()
        return {name: names[up] for name, up in zip(names, parents, strict=False) if up >= 0}

    def rest(self, name: str) -> Floats:
        return np.array(self.armature.data.bones[name].matrix_local)

    @cached_property
    def _soles(self) -> Soles:
        """In the armature's units: points of the meshes' feet, or our own body's if they have none."""
        feet = [_foot_vertices(self, leg[2], leg[3]) for leg in LEGS]
        if not all(len(vertices) for vertices, _ in feet):
            return Soles.of_body(self.humanoid.rest_points)
        joints, turns, parts = self.humanoid.joints, self.humanoid.turns, []
        for (vertices, toe_share), (_, _, ankle, ball) in zip(feet, LEGS, strict=True):
            from_ankle, from_ball = ((vertices - joints[joint]) @ turns[ankle] for joint in (ankle, ball))
            chosen = footprint(from_ball, toe_share)
            parts.append((from_ankle[chosen], from_ball[chosen], toe_share[chosen]))
        return Soles(*(np.array(part) for part in zip(*parts, strict=True)))

    def soles(self, metres_per_unit: float) -> Soles:
        own = self._soles
        return Soles(own.from_ankle * metres_per_unit, own.from_ball * metres_per_unit, own.toe_share)

    def flesh(self, metres_per_unit: float) -> Flesh | None:
        """None if no mesh shows it."""
        points, owners = _skin_points(self)
        return Flesh.of_skin(points * metres_per_unit, owners, self.humanoid.rest_points * metres_per_unit)

    def matrices(self, names: Sequence[str], frames: Floats) -> Floats:
        """[T, B, 4, 4] world matrices of bones."""
        return bone_matrices(self.armature, names, frames, self.parents)


def guess_mapping(armature: Any) -> Mapping:
    """As much of the armature's mapping as can be found without the user."""
    if rigify.is_rigify(armature):
        return rigify.control_mapping(armature)
    return find_mapping(_bones(armature, {}))


def character_of(armature: Any, in_motion: bool = True) -> Character:
    """Raises an InputError that names the missing bones if the armature cannot be mapped.

    Without `in_motion`, a rest pose that stands is trusted, whatever the action shows.
    """
    if armature.mode == "EDIT":
        armature.update_from_editmode()
    assert bpy.context.view_layer
    bpy.context.view_layer.update()
    scales = np.linalg.svd(np.array(armature.matrix_world)[:3, :3], compute_uv=False)
    if armature.matrix_world.is_negative or not scales[0] < 1.001 * scales[2]:
        cause = "is mirrored, or scaled more along one axis than another"
        raise InputError(armature.name, cause, "Use Object > Apply > Scale on it")
    mapping, parents, shown_by = stored_mapping(armature) or guess_mapping(armature), {}, {}
    if rigify.is_rigify(armature):
        parents, shown_by = rigify.constraint_parents(armature, mapping), rigify.originals(armature, mapping)
    bones = _bones(armature, parents)
    character = Character(armature, bones, mapping, humanoid_of(bones, mapping, armature.name), shown_by)
    is_standing = stands(character.humanoid.joints)
    # Nobody has seen to it that the rest pose of a bare skeleton, such as a BVH file's, is a person standing.
    if shown_by or skinned_meshes(armature) or (is_standing and not in_motion):
        return character
    frames = tracked_frames(armature)
    if not len(frames):
        if not is_standing:
            raise InputError(
                armature.name, "does not stand at rest", "Make a T-pose or an A-pose its rest pose"
            )
        return character
    moves = character.matrices(bones.names, frames[:: len(frames) // SAMPLE_FRAMES + 1])
    moves = moves @ np.linalg.inv([character.rest(name) for name in bones.names])
    humanoid = humanoid_in_motion(bones, mapping, armature.name, moves)
    return replace(character, humanoid=with_flat_feet(humanoid, moves, np.array([0.0, 0, 1])))


def read_figure(character: Character, placement: Placement, frames: Floats | None = None) -> Figure:
    """The character as it is now animated, at `frames` or else at those that hold its keys."""
    armature, names = character.armature, list(character.joint_bones.values())
    frames = tracked_frames(armature) if frames is None else frames
    if not len(frames):
        raise InputError(armature.name, "has no keys", "Give it an action, or retarget a take to it")
    moves = character.matrices(names, frames) @ np.linalg.inv([character.rest(name) for name in names])
    joints, turns = character.humanoid.posed(moves)
    soles = character.soles(float(np.median(norm(moves[:, LEGS[0][2], :3, 0]))) / placement.units_per_m)
    contacts = read_contacts(armature, frames)
    return Figure(0, placement.time(frames), placement.to_world(joints), turns, soles, contacts)


def read_character_track(character: Character, placement: Placement, frames: Floats) -> Track:
    """The character as a track of its own proportions. Its face markers are placed as on an average head."""
    figure, rest = read_figure(character, placement, frames), character.humanoid.rest_points
    rest = rest * figure.leg_length / leg_length(rest)
    return Track(0, rest, figure.time, poses_from_turns(figure.turns), figure.joints[:, 0], figure.contacts)


def skinned_meshes(armature: Any) -> list[Any]:
    assert bpy.context.scene
    meshes = (obj for obj in bpy.context.scene.objects if obj.type == "MESH")
    return [obj for obj in meshes if obj.find_armature() == armature]


def _bones(armature: Any, parents: dict[str, str]) -> Bones:
    """`parents` takes the place of the named bones' own."""
    bones = armature.data.bones
    above = {bone.name: bone.parent and bone.parent.name for bone in bones} | parents

    def depth(name: str | None) -> int:
        return 1 + depth(above[name]) if name else 0

    names = sorted(above, key=depth)
    heads, tails = (
        np.array([getattr(bones[n], end)[:] for n in names]) for end in ("head_local", "tail_local")
    )
    index = {name: place for place, name in enumerate(names)}
    return Bones(tuple(names), tuple(index.get(above[name], -1) for name in names), heads, tails)


def _vertices(armature: Any, obj: Any) -> Floats:
    """[V, 3] a mesh at rest in the armature."""
    own = np.empty((len(obj.data.vertices), 3), np.float32)
    obj.data.vertices.foreach_get("co", own.ravel())
    return transform(np.linalg.inv(armature.matrix_world) @ obj.matrix_world, own)


def _skin_points(character: Character) -> tuple[Floats, Ints]:
    """Vertices [V, 3] in the body frame, each from the joint [V] that moves it most. Those of further bones,
    such as a skirt's or a ponytail's, count only if those lie between two joints, or right on the head."""
    armature, humanoid, tree = character.armature, character.humanoid, character.bones
    joint_of = {name: joint for joint, name in reversed(character.joint_bones.items())}
    for joint, bone in enumerate(humanoid.bones[1:], 1):
        links = tree.between(humanoid.bones[PARENTS[joint]], bone)
        joint_of |= {tree.names[link]: humanoid.owners[PARENTS[joint]] for link in links}
    joint_of |= {tree.names[child]: humanoid.owners[HEAD] for child in tree.children[humanoid.bones[HEAD]]}
    for bone in armature.data.bones if character.shown_by else ():  # Rigify deforms with bones of its own
        if bone.name.startswith("DEF-"):
            middle = np.add(bone.head_local, bone.tail_local) / 2
            joint_of[bone.name] = _nearest_bone(humanoid.joints, middle)
    points, owners = list[Floats]([np.zeros((0, 3))]), []
    for obj in skinned_meshes(armature):
        joints, rows = [joint_of.get(group.name, -1) for group in obj.vertex_groups], []
        for vertex in list(obj.data.vertices)[:: len(obj.data.vertices) // SKIN_POINTS + 1]:
            held = max(vertex.groups, key=lambda held: held.weight, default=None)
            if held and held.group < len(joints) and joints[held.group] >= 0:
                rows.append(vertex.index)
                owners.append(joints[held.group])
        points.append(_vertices(armature, obj)[rows])
    own = np.array(owners, int)
    return rotate(humanoid.turns[own].swapaxes(1, 2), np.concatenate(points) - humanoid.joints[own]), own


def _nearest_bone(joints: Floats, point: Floats) -> int:
    """The joint at the start of the nearest bone, or the head for a point past it."""
    middles = np.vstack([(joints[1:] + joints[list(PARENTS[1:])]) / 2, joints[HEAD]])
    return (*PARENTS[1:], HEAD)[norm(middles - point).argmin()]


def _foot_vertices(character: Character, ankle: int, ball: int) -> tuple[Floats, Floats]:
    """[V, 3] at rest in the armature, and [V] how much each follows the toes rather than the foot."""
    armature, humanoid = character.armature, character.humanoid

    def group_names(joint: int) -> set[str]:
        bone = armature.data.bones[character.joint_bones[joint]]
        return {each.name.replace("ORG-", "DEF-") for each in (bone, *bone.children_recursive)}

    toes = group_names(ball) if JOINT_NAMES[ball] in character.mapping else set()
    foot, rows = group_names(ankle) | toes, []
    for obj in skinned_meshes(armature):
        points, names = _vertices(armature, obj), [group.name for group in obj.vertex_groups]
        for vertex in np.flatnonzero((points - humanoid.joints[ankle]) @ humanoid.turns[ankle, :, 1] < 0):
            groups = obj.data.vertices[vertex].groups
            weights = {names[held.group]: held.weight for held in groups if held.group < len(names)}
            total = sum(weight for name, weight in weights.items() if name in armature.data.bones)
            if sum(weights[name] for name in foot & weights.keys()) > total / 2:
                rows.append([*points[vertex], sum(weights[name] for name in toes & weights.keys()) / total])
    table = np.reshape(rows, (-1, 4))
    return table[:, :3], table[:, 3]
