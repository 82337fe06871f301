"""Rigify's generated rig. Motion goes on its FK controls, and is read from the bones that those drive."""

import re
from typing import Any

from ...core.retarget.slots import ROOT, SIDES, Mapping

_LIMB_CONTROLS = {
    **{"hip": "thigh_fk", "knee": "shin_fk", "ankle": "foot_fk", "foot": "toe_fk", "collar": "shoulder"},
    **{"shoulder": "upper_arm_fk", "elbow": "forearm_fk", "wrist": "hand_fk"},
}
# With these values every control simply follows the one above it.
_PLAIN_FK = {"IK_FK": 1, "FK_limb_follow": 0, "neck_follow": 1, "head_follow": 1, "torso_parent": 1}
# With these, IK controls follow the root, and poles aim the knees and elbows.
_PLAIN_FK |= {"IK_parent": 1, "pole_parent": 1, "pole_vector": 1}
_IK_CONTROLS = {
    **{"foot_ik": "ankle", "toe_ik": "foot", "thigh_ik_target": "knee"},
    **{"hand_ik": "wrist", "upper_arm_ik_target": "elbow"},
}
# Controls that bend the spine through constraints, on top of its FK chain.
SPINE_BENDERS = ("hips", "chest")


def is_rigify(armature: Any) -> bool:
    """An exported copy has the names and the switches, but no constraints for them to work through."""
    bones = armature.pose.bones
    return "torso" in bones and any("IK_FK" in b for b in bones) and any(b.constraints for b in bones)


def control_mapping(armature: Any) -> Mapping:
    bones = armature.data.bones
    mapping = {ROOT: "root", "pelvis": "torso", "neck": "neck", "head": "head"}
    for side, suffix in (("left", "L"), ("right", "R")):
        mapping |= {f"{side}_{part}": f"{stem}.{suffix}" for part, stem in _LIMB_CONTROLS.items()}
        if mapping[f"{side}_foot"] not in bones:  # older rigs share one toe between FK and IK
            mapping[f"{side}_foot"] = f"toe.{suffix}"
    above = bones["neck"].parent_recursive if "neck" in bones else []
    spine = [bone.name for bone in above if "_fk" in bone.name]
    mapping |= dict(zip(("spine3", "spine2", "spine1"), spine, strict=False))
    return {slot: name for slot, name in mapping.items() if name in bones}


def originals(armature: Any, mapping: Mapping) -> dict[str, str]:
    """For each limb control, the bone that shows the limb, whether FK or IK poses it."""
    limbs = (name for slot, name in mapping.items() if slot.startswith(("left", "right")))
    pairs = {name: "ORG-" + re.sub(r"_fk(?=\.|$)", "", name) for name in limbs}
    return {name: original for name, original in pairs.items() if original in armature.data.bones}


def constraint_parents(armature: Any, mapping: Mapping) -> dict[str, str]:
    """The bones that follow another through a constraint, in plain FK, and the one that each follows."""
    parents = {original: control for control, original in originals(armature, mapping).items()}
    for control in ("torso", *ik_controls(armature)):
        switch = armature.data.bones[control].parent
        if control.startswith("toe_ik"):  # through the heel's machinery
            parents[control] = control.replace("toe", "foot")
        elif switch and not switch.parent and switch.name != "root":
            parents[switch.name] = "root"
    return parents


def ik_controls(armature: Any) -> dict[str, str]:
    """The slot that each IK control and each pole goes with."""
    controls = {
        f"{stem}.{side[0].upper()}": f"{side}_{part}" for stem, part in _IK_CONTROLS.items() for side in SIDES
    }
    return {name: slot for name, slot in controls.items() if name in armature.data.bones}


def switches(armature: Any, names: tuple[str, ...] = tuple(_PLAIN_FK)) -> dict[str, float]:
    """The value for plain FK of each of these switches, by its data path."""
    return {
        f'{bone.path_from_id()}["{name}"]': _PLAIN_FK[name]
        for bone in armature.pose.bones
        for name in names
        if name in bone
    }
