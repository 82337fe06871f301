import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.mappings import read_mapping
from lamp_mocap.core.retarget.bones import Bones
from lamp_mocap.core.retarget.humanoid import humanoid_of
from lamp_mocap.core.retarget.mapping import find_mapping
from support.humanoids import made_up_bones

PARTS = ("Thigh", "Calf", "Foot", "Toe", "Clavicle", "Arm", "Forearm", "Forearm_Twist", "Hand", "Finger")
SLOTS = {"hip": "Thigh", "knee": "Calf", "ankle": "Foot", "foot": "Toe", "collar": "Clavicle"}
SLOTS |= {"shoulder": "Arm", "elbow": "Forearm", "wrist": "Hand"}
EXPECTED = {
    f"{side}_{slot}": f"{part}_{side[0].upper()}"
    for slot, part in SLOTS.items()
    for side in ("left", "right")
}
EXPECTED |= {"root": "Ground", "pelvis": "Hips", "neck": "Neck", "head": "Head"}
EXPECTED |= {"spine1": "Back0", "spine2": "Back1", "spine3": "Back2"}
# Each rig's pattern, its words for the sides, and its words for PARTS.
RIGS = {
    "VRoid": (
        "J_Bip_{0}_{1}",
        "L R",
        "UpperLeg LowerLeg Foot ToeBase Shoulder UpperArm LowerArm Twist Hand Index1",
    ),
    "Biped": (
        "Bip01 {0} {1}",
        "L R",
        "Thigh Calf Foot Toe0 Clavicle UpperArm Forearm ForeTwist Hand Finger1",
    ),
    "Genesis": (
        "{0}{1}",
        "l r",
        "ThighBend Shin Foot Toe Collar ShldrBend ForearmBend ForearmTwist Hand Mid1",
    ),
    "metarig": ("{1}.{0}", "L R", "thigh shin foot toe shoulder upper_arm forearm forearm.001 hand palm.01"),
    "CMU": ("{0}{1}", "l r", "femur tibia foot toes clavicle humerus radius roll hand fingers"),
    "Mixamo": (
        "mixamorig7:{0}{1}",
        "Left Right",
        "UpLeg Leg Foot ToeBase Shoulder Arm ForeArm ArmRoll Hand HandIndex1",
    ),
}


def bones_of(table, rename=str, turn=np.eye(3)):  # noqa: B008
    names, heads = list(table), np.array([head for _, head in table.values()]) @ turn.T
    parents = tuple(names.index(parent) if parent else -1 for parent, _ in table.values())
    return Bones(tuple(map(rename, names)), parents, heads, heads + 0.01)


@pytest.mark.parametrize("rig", RIGS)
def test_naming_schemes_map_past_their_helper_bones(rig):
    pattern, sides, words = RIGS[rig]
    names = {
        f"{part}_{ours}": pattern.format(side, word)
        for part, word in zip(PARTS, words.split(), strict=True)
        for ours, side in zip("LR", sides.split(), strict=True)
    }
    table = made_up_bones() | {"ik_hand_l": ("Ground", (0.8, 0, 1.4)), "Foot.L": ("Ground", (0.2, 0, 0.1))}
    table |= {"Heel.L": ("Foot_L", (0.2, 0.3, 0)), "HeadTop_End": ("Head", (0, 0, 1.7))}
    if rig == "metarig":
        del table["Foot.L"]
    found = find_mapping(bones_of(table, lambda name: names.get(name, name)))
    assert found == {slot: names.get(name, name) for slot, name in EXPECTED.items()}


@given(st.integers(0, 1000), st.floats(0, 70))
def test_a_nameless_rig_maps_by_its_shape_however_it_is_turned(seed, arms_down):
    table = made_up_bones(arms_down=arms_down) | {
        "Tail": ("Hips", (0, 0.3, 0.7)),
        "Bag": ("Back2", (0, 0.2, 1.2)),
    }
    for side in "LR":
        del table[f"Forearm_Twist_{side}"]
        table[f"Hand_{side}"] = (f"Forearm_{side}", table[f"Hand_{side}"][1])
    number = {name: f"骨{place}" for place, name in enumerate(table)}
    bones = bones_of(table, number.get, Rotation.random(rng=seed).as_matrix())
    assert find_mapping(bones) == {slot: number[name] for slot, name in EXPECTED.items()}


def test_thighs_that_hang_from_the_spine_leave_the_pelvis_its_place():
    table = made_up_bones()
    for side in "LR":
        table[f"Thigh_{side}"] = ("Back0", table[f"Thigh_{side}"][1])
    for rename in (str, lambda name: name.replace("Hips", "Bone")):
        assert find_mapping(bones_of(table, rename)) == {
            slot: rename(name) for slot, name in EXPECTED.items()
        }


def test_limbs_named_after_their_ends_map_by_shape():
    names = {f"{part}_{side}": f"foot.{side}.{k}" for side in "LR" for k, part in enumerate(PARTS[:4])}
    names |= {f"{part}_{side}": f"hand.{side}.{k}" for side in "LR" for k, part in enumerate(PARTS[4:])}
    table = {name: bone for name, bone in made_up_bones().items() if "Twist" not in name}
    table |= {f"Hand_{side}": (f"Forearm_{side}", table[f"Hand_{side}"][1]) for side in "LR"}
    found = find_mapping(bones_of(table, lambda name: names.get(name, name)))
    assert found == {slot: names.get(name, name) for slot, name in EXPECTED.items()}


def test_feet_that_hang_from_the_root_continue_the_shins_that_point_at_them():
    table = made_up_bones()
    table |= {f"Foot_{side}": ("Ground", table[f"Foot_{side}"][1]) for side in "LR"}
    bones = bones_of(table)
    for side in "LR":
        bones.tails[bones.names.index(f"Calf_{side}")] = table[f"Foot_{side}"][1]
    assert find_mapping(bones) == EXPECTED


@given(st.floats(0, 80), st.integers(1, 6))
def test_any_rest_pose_gives_the_same_t_pose(arms_down, spine):
    rests = []
    for lowered in (0, arms_down):
        bones = bones_of(made_up_bones(spine, lowered))
        rests.append(humanoid_of(bones, find_mapping(bones), "rig").rest_points)
    assert np.allclose(*rests) and np.allclose(rests[0][20] - rests[0][16], (0.63, 0, 0))
    assert np.allclose((rests[0][7] - rests[0][1])[[0, 2]], 0)


def test_a_wrong_mapping_is_explained():
    bones = bones_of(made_up_bones())
    for change, words in (({"head": "Skull"}, "no bone named 'Skull'"), ({"neck": "Head"}, "neck, head")):
        with pytest.raises(InputError, match=words):
            humanoid_of(bones, EXPECTED | change, "rig")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"version": 2, "bones": {}}', "version 2"),
        ('{"version": 1, "bones": {"tail": "a"}}', "cannot map 'tail'"),
        ('{"version": 1, "bones": {"head": 3}}', "cannot map 'head'"),
        ('{"version": 1, "bo', "cut short"),
        ("[]", "not a bone mapping"),
    ],
)
def test_a_bad_mapping_file_is_named(tmp_path, text, words):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=words):
        read_mapping(tmp_path / "a.json")
