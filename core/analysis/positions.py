"""Motion as bare points: all that a truth file, or another method's output, has to hold."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..body.skeleton import (
    COCO,
    COCO_NAMES,
    HIP_KEYPOINTS,
    JOINT_NAMES,
    JOINTS,
    KEYPOINTS,
    LIMB_KEYPOINTS,
    PARENTS,
    PELVIS,
)
from ..detection.skeletons import keypoint_pairs
from ..errors import InputError
from ..geometry.timing import SAME_TIME_S, bracket, lerp
from ..quality.figure import Figure
from ..take import GAP_STEPS, Take

# The sets of points that can be compared, by the names of their points.
POINT_SETS = {"joints": JOINT_NAMES, "keypoints": COCO_NAMES, "limbs": COCO_NAMES[LIMB_KEYPOINTS]}
# Points are interpolated across gaps up to this long, or across their usual step if that is longer.
MAX_BRIDGE_S = 0.21
_LIMBS = ("shoulder elbow", "elbow wrist", "hip knee", "knee ankle")  # those that PCP counts
LIMB_BONES = keypoint_pairs(*_LIMBS)
_COCO_BONES = (
    *_LIMBS,
    "left_shoulder right_shoulder",
    "left_hip right_hip",
    "shoulder hip",
    "nose eye",
    "eye ear",
)
# The pairs of points that make a stick figure, by the number of points: COCO's, with feet, and joints.
BONES = {
    COCO: keypoint_pairs(*_COCO_BONES),
    KEYPOINTS: keypoint_pairs(*_COCO_BONES, "ankle heel", "heel big_toe"),
    JOINTS: np.array(list(enumerate(PARENTS))[1:]),
}


@dataclass(frozen=True)
class Positions:
    """A row per person per time, sorted by person and then by time. Unlabelled points are NaN."""

    name: str
    time: Floats  # [N]
    person: Ints  # [N]
    joints: Floats | None = None  # [N, 24, 3]
    keypoints: Floats | None = None  # [N, 17, 3]
    floor_height: float | None = None
    visible: Bools | None = None  # [N] whether any camera detected the person. Other rows are not scored
    partial: bool = False  # some people are unlabelled, so a track near nobody may still be right
    lowest_sole: Floats | None = None  # [N] z of the lowest point of either sole
    head: Floats | None = None  # [N, 2, 3] the bottom and the top of the head, as Shelf labels them
    notes: tuple[str, ...] = ()  # what was assumed or changed, as sentences for the user

    @classmethod
    def of(cls, take: Take) -> "Positions":
        def rows(parts: list[Floats], *shape: int) -> Floats:
            return np.concatenate([np.zeros((0, *shape)), *parts])

        tracks = take.tracks
        return cls(
            take.name,
            rows([t.time for t in tracks]),
            np.repeat([t.person for t in tracks], [len(t) for t in tracks]).astype(int),
            rows([t.joints for t in tracks], JOINTS, 3),
            rows([t.keypoints for t in tracks], COCO, 3),
            take.floor_height,
            lowest_sole=lowest_soles(take),
        )

    def points(self, point_set: str) -> Floats | None:
        """[N, J, 3] of a key of POINT_SETS, or None if this motion has no such points."""
        if point_set == "joints":
            return self.joints
        return None if self.keypoints is None else self.keypoints[:, -len(POINT_SETS[point_set]) :]

    @cached_property
    def people(self) -> dict[int, slice]:
        """Each person's rows."""
        return rows_by_person(self.person)

    @cached_property
    def bridges_s(self) -> dict[int, float]:
        """For each person, the longest gap across which their points are interpolated."""
        steps = {who: np.diff(self.time[own]) for who, own in self.people.items()}
        usual = {who: float(np.median(step)) if len(step) > 1 else 0 for who, step in steps.items()}
        return {who: max(MAX_BRIDGE_S, GAP_STEPS * step) for who, step in usual.items()}

    def place(self, person: int, time: Floats) -> tuple[Ints, Ints, Floats, Bools]:
        """`timing.bracket` among a person's samples, with rows of the whole table."""
        own = self.people[person]
        before, after, mix, known = bracket(self.time[own], time, self.bridges_s[person])
        return before + own.start, after + own.start, mix, known

    def poses_at(self, time: float) -> dict[int, Floats]:
        """The joints, or failing that the keypoints, of everyone who is there at one time."""
        points = self.keypoints if self.joints is None else self.joints
        assert points is not None
        places = {who: self.place(who, np.array([time])) for who in self.people}
        return {who: lerp(points, *place[:3])[0] for who, place in places.items() if place[3][0]}

    def during(self, start_s: float, end_s: float) -> "Positions":
        rows = (self.time >= start_s - SAME_TIME_S) & (self.time <= end_s + SAME_TIME_S)
        values = (getattr(self, field.name) for field in fields(self))
        kept: list[Any] = [value[rows] if isinstance(value, np.ndarray) else value for value in values]
        return Positions(*kept)

    def scored_during(self, spans_s: Sequence[Sequence[float]]) -> "Positions":
        """With only the rows in these (start, end) spans scored."""
        inside = np.any(
            [(self.time > a - SAME_TIME_S) & (self.time < b + SAME_TIME_S) for a, b in spans_s], 0
        )
        if not inside.any():
            raise InputError(self.name, "has no pose in those seconds", "Change or leave out --during")
        return replace(self, visible=inside if self.visible is None else inside & self.visible)

    def shifted(self, seconds: float) -> "Positions":
        return replace(self, time=self.time + seconds)


def lowest_soles(take: Take) -> Floats:
    """[N] z of the lowest point of either sole, for the rows of `Positions.of`."""
    heights = (Figure.of_track(track).sole_points[..., 2].min((1, 2)) for track in take.tracks)
    return np.concatenate([np.zeros(0), *heights])


def rows_by_person(person: Ints) -> dict[int, slice]:
    """The rows of each id in a sorted column of ids."""
    ids, starts, counts = (part.tolist() for part in np.unique(person, return_index=True, return_counts=True))
    return {who: slice(start, start + count) for who, start, count in zip(ids, starts, counts, strict=True)}


def root_of(points: Floats) -> Floats:
    """[..., 3] the pelvis of joints [..., 24, 3], or the middle of the hips of COCO's keypoints."""
    hips = np.subtract(HIP_KEYPOINTS, COCO)  # counted from the end, so that they fit the limbs alone too
    return points[..., PELVIS, :] if points.shape[-2] == JOINTS else points[..., hips, :].mean(-2)


def known_mean(values: Floats, axis: int) -> Floats:
    """The mean of the values that are not NaN; NaN, without a warning, where there are none."""
    known = ~np.isnan(values)
    if known.all() and values.shape[axis]:
        return values.mean(axis)
    count = known.sum(axis)
    return np.where(count > 0, np.where(known, values, 0).sum(axis) / count.clip(1), np.nan)
