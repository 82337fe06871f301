"""A take: people's motion in a Z-up world, with the floor and the cameras. It is what a result file holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .arrays import Bools, Floats, Ints, spans_between
from .body.kinematics import posed_points, turns_from_poses
from .body.skeleton import COCO, JOINTS, KEYPOINT_POINTS
from .capture import View
from .geometry.rotations import quat_xyzw_from_rotvec, rotvec_from_quat_xyzw, slerp
from .geometry.timing import bracket, lerp

# Samples further apart than this many usual steps have a gap between them.
GAP_STEPS = 1.5


@dataclass(frozen=True)
class Shape:
    """A person's place in a body model's shape space."""

    family: str  # as BodyModel's
    gender: str  # of the model file: "neutral", "female" or "male"
    betas: Floats  # [B]
    pelvis: Floats  # [3] at rest, in the model's frame: SMPL's translation moves that frame


@dataclass(frozen=True)
class Track:
    """One person's motion. Times when they were not tracked have no row."""

    person: int
    rest_points: Floats  # [35, 3] their proportions: see body/skeleton.py
    time: Floats  # [T] strictly increasing, T >= 1
    pose_rotvecs: Floats  # [T, 24, 3] local; joint 0 is in the world
    pelvis: Floats  # [T, 3]
    contacts: Floats | None = None  # [T, 4] 0 to 1, as skeleton.CONTACT_NAMES; None if nobody has judged
    shape: Shape | None = None  # if the motion was imported as a body model's parameters

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Bools | Ints | slice) -> "Track":
        contacts = None if self.contacts is None else self.contacts[rows]
        time, poses, pelvis = self.time[rows], self.pose_rotvecs[rows], self.pelvis[rows]
        return replace(self, time=time, pose_rotvecs=poses, pelvis=pelvis, contacts=contacts)

    @staticmethod
    def join(parts: Sequence["Track"]) -> "Track":
        """One person's parts, in order of time, as one track."""
        time, poses, pelvis = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("time", "pose_rotvecs", "pelvis")
        )
        judged = [part.contacts for part in parts if part.contacts is not None]
        contacts = np.concatenate(judged) if len(judged) == len(parts) else None
        return replace(parts[0], time=time, pose_rotvecs=poses, pelvis=pelvis, contacts=contacts)

    def shifted(self, seconds: float) -> "Track":
        """The same motion, later."""
        return replace(self, time=self.time + seconds)

    def turns(self) -> Floats:
        """[T, 24, 3, 3] global rotations."""
        return turns_from_poses(self.pose_rotvecs)

    @cached_property
    def points(self) -> Floats:
        """[T, 35, 3] joints and markers in the world."""
        return posed_points(self.rest_points, self.turns(), self.pelvis)

    @property
    def joints(self) -> Floats:
        """[T, 24, 3]."""
        return self.points[:, :JOINTS]

    @property
    def keypoints(self) -> Floats:
        """[T, 17, 3] COCO's."""
        return self.points[:, KEYPOINT_POINTS[:COCO]]

    @cached_property
    def step_s(self) -> float:
        """The usual time between samples."""
        return float(np.median(np.diff(self.time))) if len(self) > 1 else 1 / 30

    def spans(self) -> list[slice]:
        """The runs of rows with no gap in them."""
        return spans_between(np.diff(self.time) > GAP_STEPS * self.step_s)

    def covers(self, time: Floats) -> Bools:
        """Whether the person is tracked at each time."""
        return bracket(self.time, time, GAP_STEPS * self.step_s)[3]

    def at(self, time: Floats) -> "Track":
        """The motion at other times. It bridges gaps and holds at the ends: ask `covers` first."""
        before, after, mix, _ = bracket(self.time, time, np.inf)
        a, b = (quat_xyzw_from_rotvec(self.pose_rotvecs[rows]) for rows in (before, after))
        poses = rotvec_from_quat_xyzw(slerp(a, b, mix[:, None]))
        contacts = None if self.contacts is None else lerp(self.contacts, before, after, mix)
        pelvis = lerp(self.pelvis, before, after, mix)
        return replace(self, time=time, pose_rotvecs=poses, pelvis=pelvis, contacts=contacts)


@dataclass(frozen=True)
class Take:
    name: str
    tracks: tuple[Track, ...]  # one a person, by increasing id
    floor_height: float
    floor_source: str = "estimated"  # or "given"
    views: tuple[View, ...] = ()  # the cameras, with the detections that were tracked
    owners: tuple[Ints, ...] = ()  # for each view, the person that each detection went to, or -1
    point_cloud: Floats | None = None  # [M, 3] of the scene
    notes: tuple[str, ...] = ()  # what was assumed or found wrong on the way, as sentences for the user
    provenance: str = ""  # JSON: the version, settings, detector and weights that tracked it

    @property
    def time_range(self) -> tuple[float, float]:
        """The first and last time at which anyone is tracked; zeros if nobody is."""
        starts, ends = [t.time[0] for t in self.tracks], [t.time[-1] for t in self.tracks]
        return float(min(starts, default=0)), float(max(ends, default=0))
