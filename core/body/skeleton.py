"""The skeleton: SMPL's 24 joints, and the markers that ride on them.

The body frame is X left, Y up, Z forward. At rest the body stands in a T-pose with its pelvis at the origin,
and every joint's frame equals the body frame. A person's proportions are their `rest_points` [35, 3]: the
joints, then the markers.
"""

import numpy as np

from ..arrays import AnyArray, Floats, library_of, like


def _sided(*parts: str) -> tuple[str, ...]:
    return tuple(f"{side}_{part}" for part in parts for side in ("left", "right"))


JOINT_NAMES = (
    *("pelvis", *_sided("hip"), "spine1", *_sided("knee"), "spine2", *_sided("ankle"), "spine3"),
    *(*_sided("foot"), "neck", *_sided("collar"), "head", *_sided("shoulder", "elbow", "wrist", "hand")),
)
PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21)
JOINTS = len(JOINT_NAMES)
PELVIS, CHEST, NECK, HEAD = map(JOINT_NAMES.index, ("pelvis", "spine3", "neck", "head"))
USUAL_HEIGHT_M = 1.72  # of the default body
SPINE = [JOINT_NAMES.index(f"spine{number}") for number in (1, 2, 3)]
# Pairs of joints: the left, then the right. SMPL's "foot" is the ball of the foot.
HIPS, KNEES, ANKLES, BALLS, COLLARS, SHOULDERS, ELBOWS, WRISTS, HANDS = (
    [JOINT_NAMES.index(name) for name in _sided(part)]
    for part in ("hip", "knee", "ankle", "foot", "collar", "shoulder", "elbow", "wrist", "hand")
)

# Points that detectors report and that are not joints. Their hips are wider apart than the hip joints.
MARKER_NAMES = ("nose", *_sided("eye", "ear", "hip_marker", "heel", "big_toe"))
POINT_NAMES = JOINT_NAMES + MARKER_NAMES
POINT_PARENTS = (*PARENTS, 15, 15, 15, 15, 15, 0, 0, 7, 8, 10, 11)

# What a detection holds: COCO's 17 keypoints, then heels and toes, whose score is 0 if the detector has none.
COCO_NAMES = ("nose", *_sided("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"))
KEYPOINT_NAMES = COCO_NAMES + _sided("heel", "big_toe")
COCO, KEYPOINTS = len(COCO_NAMES), len(KEYPOINT_NAMES)
KEYPOINT_POINTS = [POINT_NAMES.index(name.replace("hip", "hip_marker")) for name in KEYPOINT_NAMES]
FACE_KEYPOINTS, LIMB_KEYPOINTS, FOOT_KEYPOINTS = slice(0, 5), slice(5, COCO), slice(COCO, KEYPOINTS)
SHOULDER_KEYPOINTS, HIP_KEYPOINTS, KNEE_KEYPOINTS, ANKLE_KEYPOINTS = (
    [KEYPOINT_NAMES.index(name) for name in _sided(part)] for part in ("shoulder", "hip", "knee", "ankle")
)
TRUNK_KEYPOINTS = SHOULDER_KEYPOINTS + HIP_KEYPOINTS
# How hard each keypoint is to place, against a wrist: faces are sharp, hips are under clothes.
KEYPOINT_DIFFICULTY = (*[0.5] * 5, *[1.0] * 6, *[1.55] * 2, *[1.0] * 4, *[1.15] * 4)

# Columns of `contacts`: the left and right heel (judged at the ankle), then the left and right ball.
CONTACT_NAMES = _sided("heel", "ball")
CONTACT_JOINTS = ANKLES + BALLS
# Hip, knee, ankle and foot joints of the left leg, then of the right.
LEGS = tuple(zip(HIPS, KNEES, ANKLES, BALLS, strict=True))


def mirrored(names: tuple[str, ...]) -> list[int]:
    """For each name, the index of its twin on the other side of the body."""
    twins = {"left": "right", "right": "left"}
    return [names.index("_".join(twins.get(word, word) for word in name.split("_"))) for name in names]


# A 1.72 m adult: each point's offset from its parent in mm, and the proportions that stretch it along X, Y
# and Z. The right side mirrors the left.
_BONES = {
    "pelvis": ((0, 0, 0), ""),
    "hip": ((70, -90, -5), "pelvis_width size size"),
    "knee": ((0, -400, 0), "thigh"),
    "ankle": ((0, -415, 0), "shin"),
    "foot": ((15, -55, 125), "foot size foot"),
    "spine1": ((0, 110, -25), "trunk"),
    "spine2": ((0, 135, 0), "trunk"),
    "spine3": ((0, 55, 20), "trunk"),
    "neck": ((0, 200, -35), "trunk"),
    "head": ((0, 85, 35), "neck"),
    "collar": ((80, 110, -25), "shoulder_width shoulder_height size"),
    "shoulder": ((100, 20, -10), "shoulder_width shoulder_height size"),
    "elbow": ((275, 0, 0), "upper_arm"),
    "wrist": ((255, 0, 0), "forearm"),
    "hand": ((85, 0, 0), "forearm"),
    "nose": ((0, 3, 119), "head"),
    "eye": ((30, 40, 92), "head"),
    "ear": ((73, 20, 3), "head"),
    "hip_marker": ((102, -90, 0), "hip_marker_width hip_marker_height size"),
    "heel": ((0, -48, -50), "foot size foot"),
    "big_toe": ((-15, -2, 55), "foot"),
}
# A `build` [..., 14] holds the logarithm of each of these factors. "size" scales every bone.
BUILD_NAMES = (
    *("size", "thigh", "shin", "foot", "pelvis_width", "trunk", "neck", "head"),
    *("shoulder_width", "shoulder_height", "upper_arm", "forearm", "hip_marker_width", "hip_marker_height"),
)
# Mean and standard deviation of each logarithm in an adult's build.
ADULT_BUILD = {
    **{"size": (-0.005, 0.06), "trunk": (-0.02, 0.06), "shoulder_width": (-0.02, 0.07)},
    **{"upper_arm": (-0.015, 0.06), "forearm": (-0.015, 0.06), "shoulder_height": (-0.03, 0.11)},
    **{"thigh": (0, 0.025), "shin": (0, 0.025), "foot": (0, 0.05), "pelvis_width": (0.03, 0.11)},
    **{"neck": (0, 0.13), "head": (0, 0.045), "hip_marker_width": (0, 0.1), "hip_marker_height": (0, 0.16)},
}
# The factors that vary most plainly from one person to the next.
TELLING_BUILD = ("size", "trunk", "shoulder_width", "upper_arm", "forearm")


def _template() -> tuple[Floats, Floats]:
    bones, stretch = np.zeros((len(POINT_NAMES), 3)), np.zeros((len(BUILD_NAMES), len(POINT_NAMES), 3))
    stretch[0] = 1
    for point, name in enumerate(POINT_NAMES):
        offset, factors = _BONES[name.removeprefix("left_").removeprefix("right_")]
        bones[point] = np.multiply(offset, (-1e-3 if name.startswith("right") else 1e-3, 1e-3, 1e-3))
        for axis, factor in enumerate((factors.split() * 3)[:3]):
            stretch[BUILD_NAMES.index(factor), point, axis] = 1
    return bones, stretch.reshape(len(BUILD_NAMES), -1)


def _ancestry() -> Floats:
    table = np.eye(len(POINT_NAMES))
    for point, parent in enumerate(POINT_PARENTS[1:], 1):
        table[point] += table[parent]
    return table


TEMPLATE_BONES, STRETCH = _template()
# [35, 35]: 1 where the column's bone lies between the pelvis and the row's point.
ANCESTRY = _ancestry()


def rest_from_build(build: AnyArray) -> AnyArray:
    """Rest points [..., 35, 3] of builds [..., 14]."""
    factors = library_of(build).exp(build @ like(STRETCH, build)).reshape(*build.shape[:-1], -1, 3)
    return like(ANCESTRY, build) @ (like(TEMPLATE_BONES, build) * factors)


DEFAULT_REST: Floats = rest_from_build(np.zeros(len(BUILD_NAMES)))


def stature(rest_points: AnyArray) -> float:
    """A skeleton's standing height, in proportion to that of its ears."""
    ear = POINT_NAMES.index("left_ear")
    own, usual = (rest[ear, 1] - sole_level(rest) for rest in (rest_points, DEFAULT_REST))
    return float(USUAL_HEIGHT_M * own / usual)


def sole_level(rest_points: AnyArray) -> AnyArray:
    """Y of the soles in the rest pose [...]: on a flat foot the ankle is 75 mm up where the ball is 20."""
    ankle, ball = rest_points[..., ANKLES[0], 1], rest_points[..., BALLS[0], 1]
    return ball - (ankle - ball) * (20 / 55)
