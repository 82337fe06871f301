"""Which bones of a character carry each of our joints, and where a figure puts them."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Floats, dot, norm, unit
from ...core.body.skeleton import ANKLES, ELBOWS, JOINT_NAMES, JOINTS, KNEES, PARENTS, WRISTS
from ...core.geometry.rotations import matrix_from_quat_xyzw, quat_xyzw_from_matrix, slerp
from ...core.quality.figure import Figure
from ...core.retarget.clips import IK_NEAR
from ...core.retarget.humanoid import leg_length
from ...core.retarget.mapping import words_of
from ..animation.poses import channel_values, rotation_path
from ..animation.posing import Goal
from ..animation.snapshots import keyed_paths
from ..takes.placement import Placement
from . import rigify
from .character import IK_CONTROL, Character

# A bone, the joint that it moves with, and whether it needs a place because no parent carries it there.
Control = tuple[str, int, bool]
# The ends of Rigify's limbs: the joint, its IK control, the bone with the limb's switch, and the FK joints.
_RIGIFY_LIMBS = (
    ({"ankle": "foot_ik", "foot": "toe_ik"}, "thigh_parent", ("hip", "knee", "ankle", "foot")),
    ({"wrist": "hand_ik"}, "upper_arm_parent", ("shoulder", "elbow", "wrist")),
)
# A knee that is out of line by less than this share of its pole's distance says little about its direction.
STRAIGHT = 0.01


def fk_controls(character: Character) -> Iterator[Control]:
    humanoid, tree = character.humanoid, character.bones
    for joint in (joint for joint in range(JOINTS) if humanoid.owners[joint] == joint):
        line = tree.lineage(humanoid.bones[joint])
        is_carried = joint > 0 and humanoid.bones[PARENTS[joint]] in line
        # A Biped hangs its thighs from the spine and its clavicles from the neck, which must not swing them.
        if is_carried and not character.armature.data.bones[tree.names[line[-1]]].use_connect:
            is_carried = set(humanoid.bones).isdisjoint(
                tree.between(humanoid.bones[PARENTS[joint]], line[-1])
            )
        while not is_carried and character.armature.data.bones[tree.names[line[-1]]].use_connect:
            yield tree.names[line.pop()], joint, False  # a connected bone cannot move, so its parent does
        yield tree.names[line[-1]], joint, not is_carried


def ik_controls(character: Character) -> list[Control]:
    """The bones that mark where hands and feet are: Rigify's IK controls and poles, our own controls, and
    bones such as Unreal's `ik_foot_l`."""
    armature, humanoid, tree = character.armature, character.humanoid, character.bones
    if character.shown_by:
        slots = rigify.ik_controls(armature).items()
        return [(name, JOINT_NAMES.index(slot), not slot.endswith("foot")) for name, slot in slots]
    ends, carrying = [*WRISTS, *ANKLES], {above for bone in humanoid.bones for above in tree.lineage(bone)}
    controls = []
    for bone, name in enumerate(tree.names):
        gaps, own = norm(humanoid.joints[ends] - tree.heads[bone]), armature.data.bones[name]
        is_marker = "ik" in words_of(name) and gaps.min() < IK_NEAR * leg_length(humanoid.joints)
        is_free = bone not in carrying and not (own.use_connect or armature.pose.bones[name].constraints)
        if own.get(IK_CONTROL, -1) >= 0 or (is_marker and is_free):
            controls.append((name, ends[gaps.argmin()], True))
    return controls


def controls_in_use(character: Character, frames: Floats) -> list[Control]:
    """As `fk_controls`, but a Rigify limb that is animated with IK is moved by its IK controls. IK
    controls that have keys go along either way."""
    controls, bones = list(fk_controls(character)), character.armature.pose.bones
    for side in ("left", "right") if character.shown_by else ():
        suffix = f".{side[0].upper()}"
        for handles, switch, parts in _RIGIFY_LIMBS:
            if "IK_FK" not in bones.get(switch + suffix, ()):
                continue
            path = f'{bones[switch + suffix].path_from_id()}["IK_FK"]'
            fk_share = channel_values(character.armature, [path], frames)[path]
            if not fk_share.any():
                idle = [f"{side}_{part}" for part in parts]
                controls = [
                    each for each in controls if JOINT_NAMES[each[1]] not in idle or "_fk" not in each[0]
                ]
            controls += [
                (name + suffix, JOINT_NAMES.index(f"{side}_{part}"), part != "foot")
                for part, name in handles.items()
                if (fk_share < 1).any() and name + suffix in bones
            ]
    keyed = keyed_paths(character.armature)
    idle_controls = (each for each in ik_controls(character) if each not in controls)
    return controls + [each for each in idle_controls if rotation_path(bones[each[0]]) in keyed]


def joint_goals(character: Character, figure: Figure, placement: Placement) -> dict[str, Goal]:
    """For each mapped bone, to play the figure from the rest pose."""
    humanoid, goals = character.humanoid, {}
    scale = figure.leg_length * placement.units_per_m / leg_length(humanoid.rest_points)
    for name, joint, is_placed in (*fk_controls(character), *(handles := ik_controls(character))):
        turn, rest = figure.turns[:, joint] @ humanoid.turns[joint].T, character.rest(name)
        head = (
            placement.to_scene(figure.joints[:, joint])
            + turn @ (rest[:3, 3] - humanoid.joints[joint]) * scale
        )
        if (name, joint, True) in handles and joint in (*KNEES, *ELBOWS):
            head = _pole(placement.to_scene(figure.joints), joint, head)
        goals[name] = Goal(turn @ rest[:3, :3], head if is_placed else None)
    return goals


def _pole(joints: Floats, middle: int, carried: Floats) -> Floats:
    """[T, 3] in the plane of the limb, or if that is straight, where its `middle` has `carried` the pole."""
    top, bend, end = (joints[:, joint] for joint in (PARENTS[middle], middle, PARENTS.index(middle)))
    along, reach = unit(end - top), carried - bend
    out = bend - top + STRAIGHT * reach
    return bend + unit(out - along * dot(out, along)[:, None]) * norm(reach)[:, None]


def spare_goals(character: Character, goals: dict[str, Goal]) -> dict[str, Goal]:
    """For a spine or a neck with more bones than ours: they share the bend with their neighbours."""
    tree, humanoid, spare = character.bones, character.humanoid, {}

    def turn(bone: int) -> Floats:
        name = tree.names[bone]
        return quat_xyzw_from_matrix(goals[name].rotation @ character.rest(name)[:3, :3].T)

    for joint in map(JOINT_NAMES.index, ("spine1", "spine2", "spine3", "neck", "head")):
        top, bottom = humanoid.bones[joint], humanoid.bones[PARENTS[joint]]
        links = [] if character.shown_by else tree.between(bottom, top)  # Rigify's are its machinery
        for place, bone in enumerate(links, 1):
            blend = matrix_from_quat_xyzw(slerp(turn(bottom), turn(top), np.array(place / (len(links) + 1))))
            spare[tree.names[bone]] = Goal(blend @ character.rest(tree.names[bone])[:3, :3])
    return spare
