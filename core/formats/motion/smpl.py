"""SMPL parameters as a track, with or without the licensed model that they were made for.

The poses are kept as they are. They turn bones that lie as SMPL's do at rest, so the skeleton's must too.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Floats, dot, norm
from ...body.model import FACE, default_body, with_markers
from ...body.skeleton import CONTACT_JOINTS, HANDS, HEAD, JOINT_NAMES, JOINTS, PARENTS, POINT_NAMES
from ...take import Shape, Track
from ..smpl_model import BODY_JOINTS
from .source import UPRIGHT, Source, thinned

# Roughly where an average body of each family has its joints, in cm from the parent joint (the nose from the
# head). The pelvis is placed from the model's origin, which is what a translation moves.
_BONES_CM = {
    #            SMPL            SMPL-X
    "pelvis":   ((0, -22, 3),    (0, -35, 1)),
    "hip":      ((7, -9, -1),    (6, -10, -2)),
    "knee":     ((3, -38, 0),    (5, -37, -1)),
    "ankle":    ((-1, -40, -4),  (-3, -41, -3)),
    "foot":     ((3, -5.5, 12),  (4, -6, 12)),
    "spine1":   ((0, 11, -3),    (0, 11, -3)),
    "spine2":   ((0, 14, 0),     (0, 13, -1)),
    "spine3":   ((0, 5, 3),      (0, 5, 3)),
    "neck":     ((0, 21, -4),    (0, 17, -3)),
    "head":     ((0, 7, 5),      (0, 16, 2)),
    "collar":   ((8, 12, -4),    (5, 8, -1)),
    "shoulder": ((9, 3, -1),     (11, 6, -1)),
    "elbow":    ((26, -1, -3),   (26, -5, -3)),
    "wrist":    ((25, 1, 0),     (25, 1, -1)),
    "hand":     ((8, -1, -1),    (11, -1, 0)),
    "nose":     ((0, 4, 10),     (0, 0, 11)),
}  # fmt: skip
FAMILIES = ("SMPL", "SMPL-X")
# The size is read off the stride. It counts as much as the average size once feet have been planted while the
# body went by them at 1 m/s for this long.
SIZE_PRIOR_S = 0.1
SIZE_RANGE = (0.8, 1.2)


def average_rest(family: str) -> tuple[Floats, Floats]:
    """The rest points [35, 3] of the family's average body, and its pelvis [3] in the model's frame."""
    column, joints = FAMILIES.index(family), np.zeros((JOINTS, 3))
    for joint, name in enumerate(JOINT_NAMES[1:], 1):
        side, _, part = name.rpartition("_")
        mirror = (-0.01 if side == "right" else 0.01, 0.01, 0.01)
        joints[joint] = joints[PARENTS[joint]] + np.multiply(_BONES_CM[part][column], mirror)
    return with_smpl_markers(joints, family), np.multiply(_BONES_CM["pelvis"][column], 0.01)


def with_smpl_markers(rest_joints: Floats, family: str) -> Floats:
    points = with_markers(rest_joints)
    nose = rest_joints[HEAD] + np.multiply(_BONES_CM["nose"][FAMILIES.index(family)], 0.01)
    points[FACE] += nose - points[POINT_NAMES.index("nose")]
    return points


@dataclass(frozen=True)
class Parameters:
    """One person, in the file's world."""

    family: str
    time: Floats  # [T]
    pose_rotvecs: Floats  # [T, 22 or more, 3]
    translation: Floats  # [T, 3]
    betas: Floats | None = None  # [B] or [T, B]
    person: int = 0
    gender: str = "neutral"

    @property
    def poses(self) -> Floats:
        """[T, 24, 3]. Past the wrists only SMPL itself has our joints."""
        if self.pose_rotvecs.shape[1] == JOINTS:
            return self.pose_rotvecs
        return np.pad(self.pose_rotvecs[:, :BODY_JOINTS], ((0, 0), (0, len(HANDS)), (0, 0)))


def smpl_track(
    source: Source, parameters: Parameters, up: str | None = None, of_pelvis: bool = False
) -> Track:
    """Give the axis that is `up` only if the translation was measured, so that the stride tells the size.
    It is SMPL's `transl`, unless it is said to be that `of_pelvis`."""
    family = parameters.family
    body = default_body() if family == "default" else source.body
    if parameters.pose_rotvecs.shape[1] < BODY_JOINTS:
        raise source.error(f"has {parameters.pose_rotvecs.shape[1]} joints a pose, and a body has 22 or more")
    if (np.diff(parameters.time) <= 0).any():
        raise source.error(f"has the frames of person {parameters.person} out of order")
    betas = None if parameters.betas is None else np.median(np.atleast_2d(parameters.betas), 0)
    motion = (parameters.time, parameters.poses, parameters.translation)
    if body is not None and body.family == family and betas is not None:
        points = body.points(body.shaped(betas))
        rest, pelvis = points - points[0], points[0]
    else:
        rest, pelvis = average_rest(family)
        if up and (betas is None or betas.any()):
            rest = rest * _size_from_stride(Track(0, rest, *motion), UPRIGHT[source.up or up][2])
        if betas is not None and betas.any():
            source.notes.append(
                f"Without your own {family} file the body has average proportions, not its shape."
            )
    shape = None if betas is None else Shape(family, parameters.gender, betas, pelvis)
    track = Track(parameters.person, rest, *motion, shape=shape)
    return replace(track, pelvis=track.pelvis + (0 if of_pelvis else pelvis))


def _size_from_stride(track: Track, up: Floats) -> float:
    """The factor on the skeleton with which planted feet slide least under the file's own translation."""
    track = thinned(track)[:20_000]
    feet = track.joints[:, CONTACT_JOINTS]
    travel = np.diff(track.pelvis, axis=0)[:, None] / track.step_s
    speeds = np.diff(feet, axis=0) / track.step_s
    rows, slowest = np.arange(len(speeds)), norm(speeds).argmin(1)
    slip, swing = speeds[rows, slowest], (speeds - travel)[rows, slowest]
    height = (feet[1:] @ up)[rows, slowest] - (feet[1:] @ up).min(1)
    planted = (norm(slip) < 0.3 * norm(swing)) & (height < 0.08)
    slip, swing = slip[planted], swing[planted]
    change = -dot(slip, swing).sum() / (dot(swing, swing).sum() + SIZE_PRIOR_S / track.step_s)
    return float(np.clip(1 + change, *SIZE_RANGE))
