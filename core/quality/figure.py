"""A moving humanoid as flags and clean-up see it, whether it is one of our bodies or someone's character."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats, norm, spans_between
from ..body.kinematics import posed_points
from ..body.skeleton import ANCESTRY, ANKLES, BALLS, CONTACT_JOINTS, HIPS, JOINTS, KNEES, PARENTS
from ..body.soles import SOLE_CARRIERS, rest_soles
from ..geometry.rotations import rotate, rotvec_from_matrix
from ..take import GAP_STEPS, Track

SIDES = ("left", "right")


@dataclass(frozen=True)
class Soles:
    """K points of each foot's underside, in the body frame at rest."""

    from_ankle: Floats  # [2, K, 3]
    from_ball: Floats  # [2, K, 3]
    toe_share: Floats  # [2, K] how much each follows the toes rather than the foot

    @classmethod
    def of_body(cls, rest_points: Floats) -> "Soles":
        points = rest_soles(rest_points)
        on_toes = np.isin(SOLE_CARRIERS, BALLS).astype(float)
        return cls(points - rest_points[ANKLES, None], points - rest_points[BALLS, None], on_toes)

    def posed(self, ankles: Floats, feet: Floats, balls: Floats, toes: Floats) -> Floats:
        """[T, 2, K, 3] from the joints [T, 2, 3] and the global rotations [T, 2, 3, 3] that carry them."""
        on_foot = ankles[:, :, None] + self.from_ankle @ feet.swapaxes(-1, -2)
        on_toes = balls[:, :, None] + self.from_ball @ toes.swapaxes(-1, -2)
        return on_foot + (on_toes - on_foot) * self.toe_share[..., None]


@dataclass(frozen=True)
class Figure:
    person: int
    time: Floats  # [T] strictly increasing
    joints: Floats  # [T, 24, 3] in the world
    turns: Floats  # [T, 24, 3, 3] global rotations, as in body/kinematics.py
    soles: Soles
    contacts: Floats | None = None  # [T, 4] as in Track

    @classmethod
    def of_track(cls, track: Track) -> "Figure":
        turns, soles = track.turns(), Soles.of_body(track.rest_points)
        joints = posed_points(track.rest_points, turns, track.pelvis)[:, :JOINTS]
        return cls(track.person, track.time, joints, turns, soles, track.contacts)

    def onto(self, track: Track, was: "Figure") -> Track:
        """The track whose figure `was`, moving as this one does. Poses that did not change stay exact."""
        poses, changed = track.pose_rotvecs.copy(), (self.turns != was.turns).any((2, 3))
        rows, joints = np.nonzero(changed | changed[:, [0, *PARENTS[1:]]])
        if len(rows):
            parents = np.where(joints[:, None, None], self.turns[rows, np.array(PARENTS)[joints]], np.eye(3))
            poses[rows, joints] = rotvec_from_matrix(parents.swapaxes(-1, -2) @ self.turns[rows, joints])
        return replace(track, pose_rotvecs=poses, pelvis=self.joints[:, 0], contacts=self.contacts)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice) -> "Figure":
        contacts = None if self.contacts is None else self.contacts[rows]
        time, joints, turns = self.time[rows], self.joints[rows], self.turns[rows]
        return replace(self, time=time, joints=joints, turns=turns, contacts=contacts)

    @cached_property
    def step_s(self) -> float:
        return float(np.median(np.diff(self.time))) if len(self) > 1 else 1 / 30

    def frames(self, seconds: float) -> int:
        """How many samples last this long; at least one."""
        return int(np.clip(round(seconds / self.step_s), 1, len(self)))

    @cached_property
    def sole_points(self) -> Floats:
        """[T, 2, K, 3] in the world."""
        joints, turns = self.joints, self.turns
        return self.soles.posed(joints[:, ANKLES], turns[:, ANKLES], joints[:, BALLS], turns[:, BALLS])

    @property
    def contact_points(self) -> Floats:
        """[T, 4, 3] the joints that each column of `contacts` holds still."""
        return self.joints[:, CONTACT_JOINTS]

    @cached_property
    def leg_length(self) -> float:
        pose = self.joints[0]
        return float((norm(pose[KNEES] - pose[HIPS]) + norm(pose[ANKLES] - pose[KNEES])).mean())

    @cached_property
    def jumps(self) -> Floats:
        """[T - 1] how far the pelvis goes between two samples if nobody could have gone so far, else 0."""
        # In leg lengths, for characters of any size: a sprinter covers 12 a second, and cannot stop at once.
        moves, steps = np.diff(self.joints[:, 0], axis=0), np.diff(self.time)
        velocity = np.pad(moves / steps[:, None], ((1, 1), (0, 0)), mode="reflect") if len(moves) else moves
        surprise = np.minimum(*(norm(moves - v * steps[:, None]) for v in (velocity[:-2], velocity[2:])))
        allowed = self.leg_length * np.maximum(0.3, 8 * steps)
        return np.where((surprise > allowed) & (norm(moves) > allowed), norm(moves), 0)

    def spans(self) -> list[slice]:
        """The runs of rows with no gap and no root jump in them."""
        return spans_between((np.diff(self.time) > GAP_STEPS * self.step_s) | (self.jumps > 0))

    def reposed(self, turns: Floats, pelvis: Floats) -> "Figure":
        """The figure with other global rotations and another path. Each bone keeps its length."""
        rows = (turns != self.turns).any((1, 2, 3)) | (pelvis != self.joints[:, 0]).any(1)
        old, parents = self.joints[rows], list(PARENTS[1:])
        at_rest = rotate(self.turns[rows][:, parents].swapaxes(-1, -2), old[:, 1:] - old[:, parents])
        joints = self.joints.copy()
        joints[rows] = pelvis[rows, None] + ANCESTRY[:JOINTS, 1:JOINTS] @ rotate(
            turns[rows][:, parents], at_rest
        )
        return replace(self, joints=joints, turns=turns)
