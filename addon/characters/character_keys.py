"""Which bones of a character carry each of our joints, and where a figure puts them."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Floats
from ...core.body.skeleton import JOINT_NAMES, JOINTS, PARENTS
from ...core.geometry.rotations import matrix_from_quat_xyzw, quat_xyzw_from_matrix, slerp
from ...core.quality.figure import Figure
from ...core.retarget.humanoid import leg_length
from ..animation.poses import channel_values
from ..animation.posing import Goal
from ..takes.placement import Placement
from .character import Character

# A bone, the joint that it moves with, and whether it needs a place because no parent carries it there.
Control = tuple[str, int, bool]
# The ends of Rigify's limbs: the joint, its IK control, the bone with the limb's switch, and the FK joints.
_RIGIFY_LIMBS = (
    ({"ankle": "foot_ik", "foot": "toe_ik"}, "thigh_parent", ("hip", "knee", "ankle", "foot")),
    ({"wrist": "hand_ik"}, "upper_arm_parent", ("shoulder", "elbow", "wrist")),
)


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


def controls_in_use(character: Character, frames: Floats) -> list[Control]:
    """As `fk_controls`, but a Rigify limb that is animated with IK is moved by its IK controls."""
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
    return controls


def joint_goals(character: Character, figure: Figure, placement: Placement) -> dict[str, Goal]:
    """For each mapped bone, to play the figure from the rest pose."""
    humanoid, goals = character.humanoid, {}
    scale = figure.leg_length * placement.units_per_m / leg_length(humanoid.rest_points)
    for name, joint, is_placed in fk_controls(character):
        turn, rest = figure.turns[:, joint] @ humanoid.turns[joint].T, character.rest(name)
        head = (
            placement.to_scene(figure.joints[:, joint])
            + turn @ (rest[:3, 3] - humanoid.joints[joint]) * scale
        )
        goals[name] = Goal(turn @ rest[:3, :3], head if is_placed else None)
    return goals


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
