"""The skeletons that detectors number their keypoints by."""

from pathlib import Path

import numpy as np

from ..arrays import Floats, Ints, norm
from ..body.skeleton import COCO, KEYPOINT_NAMES, KEYPOINTS
from ..errors import InputError

# Where each of skeleton.KEYPOINT_NAMES is in other skeletons. A shorter list has no heels or toes.
_COCO = tuple(range(COCO))
SKELETONS = {
    "COCO-17": _COCO,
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


def our_keypoints(points: Floats, source: Path) -> Floats:
    """[N, 21, 3] from [N, J, 3] in whichever skeleton has J points."""
    count = points.shape[1]
    if not len(points):
        return np.zeros((0, KEYPOINTS, 3), np.float32)
    if count not in _BY_COUNT:
        cause = f"has {count} keypoints a person, which is no known skeleton"
        raise InputError(source, cause, f"Use one of {', '.join(SKELETONS)}")
    if count == 25:
        sample = points[:: len(points) // 500 + 1]
        return pick(points, min(("BODY_25", "BODY_25B"), key=lambda name: _spread(pick(sample, name))))
    return pick(points, _BY_COUNT[count])


def pick(points: Floats, skeleton: str) -> Floats:
    """[N, 21, 3] from [N, J, 3] in the named skeleton."""
    order = list(SKELETONS[skeleton])
    keypoints = np.zeros((len(points), KEYPOINTS, 3), np.float32)
    keypoints[:, : len(order)] = points[:, order]
    return keypoints


def _spread(keypoints: Floats) -> float:
    a, b = keypoints[:, _NEIGHBOURS[0]], keypoints[:, _NEIGHBOURS[1]]
    lengths = norm(a[..., :2] - b[..., :2])[(a[..., 2] > 0) & (b[..., 2] > 0)]
    return float(np.nanmean(lengths)) if np.isfinite(lengths).any() else np.inf
