"""A mapping says which bone plays each of our joints."""

from typing import TypeAlias

from ..body.skeleton import JOINT_NAMES

# A bone's name for each slot that has one.
Mapping: TypeAlias = dict[str, str]
# The bone above the pelvis that carries root motion.
ROOT = "root"
SLOTS = (ROOT, *JOINT_NAMES)
SIDES = ("left", "right")
LEG, ARM = ("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist")
REQUIRED = ("pelvis", *(f"{side}_{part}" for side in SIDES for part in LEG + ARM))
# SMPL names joints, and animators name the bones that start at them.
_BONE_WORDS = {
    **{"pelvis": "hips", "spine1": "lower spine", "spine2": "middle spine", "spine3": "chest"},
    **{"hip": "thigh", "knee": "shin", "ankle": "foot", "foot": "toes", "collar": "clavicle"},
    **{"shoulder": "upper arm", "elbow": "forearm", "wrist": "hand", "hand": "fingers"},
}


def label(slot: str) -> str:
    return " ".join(_BONE_WORDS.get(word, word) for word in slot.split("_"))


def mapping_fault(mapping: Mapping, names: tuple[str, ...]) -> str | None:
    """Why the mapping cannot be used on a rig with these bones, if it cannot."""
    if unknown := [repr(name) for name in mapping.values() if name not in names]:
        return f"has no bone named {', '.join(unknown)}"
    if missing := [label(slot) for slot in REQUIRED if slot not in mapping]:
        return f"has no bone that could be mapped to: {', '.join(missing)}"
    used = list(mapping.values())
    if twice := [label(slot) for slot, name in mapping.items() if used.count(name) > 1]:
        return f"has one bone mapped to more than one of: {', '.join(twice)}"
    return None
