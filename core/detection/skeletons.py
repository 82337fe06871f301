"""The skeletons that detectors number their keypoints by."""

from pathlib import Path

import numpy as np

from ..arrays import Floats, Ints, norm
from ..body.skeleton import COCO, KEYPOINT_NAMES, KEYPOINTS
from ..errors import InputError

# Where each of KEYPOINT_NAMES is in other skeletons, or -1. A shorter list has no heels or toes.
_COCO = tuple(range(COCO))
SKELETONS = {
    "COCO-17": _COCO,
    "Human3.6M": (-1, -1, -1, -1, -1, 11, 14, 12, 15, 13, 16, 4, 1, 5, 2, 6, 3),
    "COCO-18": (0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10),
    "BODY_25": (0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11, 21, 24, 19, 22),
    "BODY_25B": (*_COCO, 21, 24, 19, 22),
    "HALPE-26": (*_COCO, 24, 25, 20, 21),
    "BlazePose": (0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32),
    "COCO-WholeBody": (*_COCO, 19, 22, 17, 20),
}
_BY_COUNT = {
    **{17: "COCO-17", 18: "COCO-18", 23: "COCO-WholeBody", 25: "BODY_25", 26: "HALPE-26", 33: "BlazePose"},
    **{68: "HALPE-26", 133: "COCO-WholeBody", 135: "BODY_25B", 136: "HALPE-26"},
}


def keypoint_pairs(*bones: str) -> Ints:
    """[B, 2] the keypoints at the ends of bones such as "hip knee": the left one, then the right."""
    named = (
        tuple(KEYPOINT_NAMES.index(end if end in KEYPOINT_NAMES else f"{side}_{end}") for end in bone.split())
        for bone in bones
        for side in ("left", "right")
    )
    return np.array(list(dict.fromkeys(named)))


# These are close together if the skeleton is the right one.
_NEIGHBOURS = keypoint_pairs("nose eye", "eye ear", "ankle heel").T
# In Human3.6M the pelvis is midway between the hips, and the spine between the pelvis and the thorax.
_H36M_MIDPOINTS = np.array([(0, 1, 4), (7, 0, 8)]).T


def skeleton_of_count(count: int, source: Path) -> str:
    """The usual skeleton with that many points."""
    if count not in _BY_COUNT:
        cause = f"has {count} keypoints a person, which is no known skeleton"
        raise InputError(source, cause, f"Use one of {', '.join(SKELETONS)}")
    return _BY_COUNT[count]


def our_keypoints(points: Floats, source: Path) -> Floats:
    """[N, 21, 3] from [N, J, 3]. Skeletons that have the same number of points are told apart by anatomy."""
    if not len(points):
        return np.zeros((0, KEYPOINTS, 3), np.float32)
    name, sample = skeleton_of_count(points.shape[1], source), points[:: len(points) // 500 + 1]
    if name == "BODY_25":
        name = min(("BODY_25", "BODY_25B"), key=lambda name: _spread(pick(sample, name)))
    elif name == "COCO-17" and _off_midpoints(sample) < 0.5 * _spread(pick(sample, name)) < np.inf:
        name = "Human3.6M"
    return pick(points, name)


def pick(points: Floats, skeleton: str) -> Floats:
    """[N, 21, 3] from [N, J, 3] in the named skeleton."""
    order = np.array(SKELETONS[skeleton])
    keypoints = np.zeros((len(points), KEYPOINTS, 3), np.float32)
    keypoints[:, np.flatnonzero(order >= 0)] = points[:, order[order >= 0]]
    return keypoints


def _spread(keypoints: Floats) -> float:
    a, b = keypoints[:, _NEIGHBOURS[0]], keypoints[:, _NEIGHBOURS[1]]
    return _mean_length(a - b, a, b)


def _off_midpoints(points: Floats) -> float:
    middle, a, b = (points[:, column] for column in _H36M_MIDPOINTS)
    return _mean_length(middle - (a + b) / 2, middle, a, b)


def _mean_length(vectors: Floats, *ends: Floats) -> float:
    """Of the vectors whose ends were all detected; infinite if there are none."""
    lengths = norm(vectors[..., :2])[np.all([end[..., 2] > 0 for end in ends], 0)]
    return float(np.nanmean(lengths)) if np.isfinite(lengths).any() else np.inf
