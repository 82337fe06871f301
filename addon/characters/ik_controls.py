"""IK controls for the hands and feet of a rig that has none.

Each limb gets a control, and a hidden bone that ends at its wrist or ankle and reaches for that. The solver
starts from the FK pose, so with the control where FK puts the limb nothing moves, and FK still aims the knee.
"""

from typing import Any

import bpy
import numpy as np

from ...core.arrays import norm
from ...core.body.skeleton import ANKLES, JOINT_NAMES, PARENTS, WRISTS
from ...core.errors import InputError
from ...core.retarget.humanoid import leg_length, rotations_of
from ...core.retarget.slots import ROOT, label
from ...core.take import GAP_STEPS
from ..animation.editing import editing, require_editable, require_saved
from ..animation.posing import Goal, reach
from ..takes.armatures import leave_edit_modes, tracked_frames
from ..takes.placement import units_per_metre
from .character import IK_CONTROL, Character, character_of
from .mappings import store_mapping


def add_ik_controls(armature: Any) -> None:
    """Add them, and key them so that the armature plays as it did. Exports leave them out."""
    assert bpy.context.scene and bpy.context.view_layer
    require_editable(armature)
    require_saved(armature.data, overrides=False)
    character, frames = character_of(armature), tracked_frames(armature)
    ends = {joint: character.joint_bones[joint] for joint in (*ANKLES, *WRISTS)}
    _check(character, ends)
    shown = character.matrices(list(ends.values()), frames).swapaxes(0, 1) if len(frames) else ()
    store_mapping(armature, character.mapping)  # so that the new bones cannot be taken for limbs
    leave_edit_modes()
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    added = {joint: _add_bones(character, joint) for joint in ends}
    bpy.ops.object.mode_set(mode="OBJECT")
    if len(frames):
        goals = {
            control: Goal(rotations_of(own), own[:, :3, 3])
            for (control, _), own in zip(added.values(), shown, strict=True)
        }
        steps = np.diff(frames, append=np.inf)
        with editing(armature, "IK Controls", kept_as="IK") as edit:
            gaps, new = steps > GAP_STEPS * np.median(steps), np.ones(len(frames), bool)
            reach(
                edit,
                goals,
                frames,
                gaps | np.isinf(steps),
                goals,
                units_per_metre(bpy.context.scene),
                new=new,
            )
    for joint, (control, helper) in added.items():
        _constrain(character, joint, control, helper)


def _check(character: Character, ends: dict[int, str]) -> None:
    armature = character.armature
    if character.shown_by or any(IK_CONTROL in bone for bone in armature.data.bones):
        raise InputError(armature.name, "has IK controls already", "Retarget keys them")
    if not armature.visible_get() or armature.data.users > 1:
        cause = "is hidden, or shares its bones with another object"
        raise InputError(armature.name, cause, "Show it, or use Object > Relations > Make Single User")
    for joint, name in ends.items():
        top = character.joint_bones[PARENTS[PARENTS[joint]]]
        line = [armature.pose.bones[name], *armature.pose.bones[name].parent_recursive]
        if top not in (names := [bone.name for bone in line]) or any(
            bone.constraints for bone in line[: names.index(top) + 1]
        ):
            cause = f"has its {label(JOINT_NAMES[joint])} held by constraints, or loose from its limb"
            raise InputError(armature.name, cause, "Use the rig's own controls")


def _add_bones(character: Character, joint: int) -> tuple[str, str]:
    bones, side = character.armature.data.edit_bones, JOINT_NAMES[joint][0].upper()
    end, middle = (bones[character.joint_bones[each]] for each in (joint, PARENTS[joint]))
    stem = f"{'foot' if joint in ANKLES else 'hand'}_control"
    control, helper = bones.new(f"{stem}.{side}"), bones.new(f"{stem}_reach.{side}")
    size = 0.25 * leg_length(character.humanoid.joints)
    control.head, control.tail, control.roll = (
        end.head,
        end.head + end.vector * size / norm(np.array(end.vector)),
        end.roll,
    )
    control.parent = bones.get(character.mapping.get(ROOT, ""))
    helper.head, helper.tail, helper.parent = middle.head, end.head, middle
    control.use_deform = helper.use_deform = False
    control[IK_CONTROL], helper[IK_CONTROL] = joint, -1
    return control.name, helper.name


def _constrain(character: Character, joint: int, control: str, helper: str) -> None:
    armature = character.armature
    reacher, end = armature.pose.bones[helper], armature.pose.bones[character.joint_bones[joint]]
    top, middle = (
        armature.pose.bones[character.joint_bones[j]] for j in (PARENTS[PARENTS[joint]], PARENTS[joint])
    )
    count = reacher.parent_index(top)
    for bone in (reacher, *reacher.parent_recursive[:count]):  # twist bones stay as they are keyed
        bone.lock_ik_x = bone.lock_ik_y = bone.lock_ik_z = bone not in (top, middle)
    reacher.bone.hide = True
    solver, turn = reacher.constraints.new("IK"), end.constraints.new("COPY_ROTATION")
    solver.chain_count, solver.use_stretch = count + 1, False
    for constraint in (solver, turn):
        constraint.target, constraint.subtarget = armature, control
