"""The room that a character's trunk and head take up, and how deep its arms go into that."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..arrays import Floats, Ints, dot, norm, runs, unit
from ..body.skeleton import COLLARS, ELBOWS, HANDS, HEAD, NECK, PELVIS, SHOULDERS, SPINE, WRISTS
from ..geometry.rotations import rotate
from ..quality.figure import SIDES, Figure
from ..quality.flags import Flag

# A part's size leaves out this share of its vertices at each end, in percent, and needs this many.
STRAY_PERCENT, MIN_VERTICES = 1, 8
# The trunk's slices reach this much further than their own height, so that they leave no groove between them.
SLICES, OVERLAP = 4, 2.0
# An arm presses into flesh and clothes by this share of its thickness before that shows.
GIVE = 0.5
# An arm that is deeper than this gets a flag, and one that is less than twice as deep a slight one.
FLAGGED_M = 0.01
THROUGH_BODY = "through_body"


@dataclass(frozen=True)
class Flesh:
    """Ellipsoids that ride on joints, in the body frame at rest."""

    carriers: list[int]  # [P]
    centres: Floats  # [P, 3] from each carrier
    radii: Floats  # [P, 3]
    arm_radius: float

    @classmethod
    def of_skin(cls, points: Floats, owners: Ints, rest_points: Floats) -> "Flesh | None":
        """From vertices [V, 3], each measured from the joint [V] that moves it most. None without a trunk."""
        trunk, ends = [PELVIS, *SPINE], (STRAY_PERCENT, 100 - STRAY_PERCENT)
        at_rest, shoulders = points + rest_points[owners], rest_points[SHOULDERS]
        # Skin past the shoulder joints goes with the arms, whatever its weights say.
        own = at_rest[np.isin(owners, [*trunk, *COLLARS]) & (abs(at_rest[:, 0]) < 1.3 * shoulders[0, 0])]
        if len(own) < SLICES * MIN_VERTICES:
            return None
        levels, parts = np.linspace(np.percentile(own[:, 1], ends[0]), shoulders[0, 1], SLICES + 1), []
        for low, high in pairwise(levels):
            if len(inside := own[(low <= own[:, 1]) & (own[:, 1] <= high)]) >= MIN_VERTICES:
                box = np.percentile(inside, ends, axis=0)
                box[:, 1] = (low + high) / 2 + np.array([-1, 1]) * OVERLAP * (high - low) / 2
                parts.append((trunk[abs(rest_points[trunk, 1] - box[:, 1].mean()).argmin()], box))
        on_head = (owners == HEAD) | ((owners == NECK) & (at_rest[:, 1] > rest_points[HEAD, 1]))
        if on_head.sum() >= MIN_VERTICES:
            parts.append((HEAD, np.percentile(at_rest[on_head], ends, axis=0)))
        forearms = norm(points[np.isin(owners, ELBOWS), 1:])
        return cls(
            [joint for joint, _ in parts],
            np.reshape([box.mean(0) - rest_points[joint] for joint, box in parts], (-1, 3)),
            np.reshape([np.ptp(box, axis=0) / 2 for _, box in parts], (-1, 3)),
            float(np.median(forearms)) if len(forearms) else 0.0,
        )

    def way_out(self, figure: Figure, points: Floats) -> Floats:
        """[T, K, 3] the move that takes each point of an arm out of the part that it is deepest in. It is
        along the ellipsoid's normal, and out of the trunk it is never up or down."""
        moves = np.zeros(points.shape)
        for joint, centre, radii in zip(self.carriers, self.centres, self.radii, strict=True):
            turns, radii = figure.turns[:, joint], radii + (1 - GIVE) * self.arm_radius + 1e-6
            local = ((points - figure.joints[:, joint, None]) @ turns - centre) / radii
            rows, which = np.nonzero(dot(local, local) < 1)
            inside = local[rows, which]
            normal = unit(inside / radii * (1, joint == HEAD, 1) + (0, 0, 1e-6))
            a, b = dot(normal / radii, normal / radii), dot(inside, normal / radii)
            depth = ((b * b + a * (1 - dot(inside, inside))) ** 0.5 - b) / a
            deeper = depth > norm(moves[rows, which])
            moves[rows[deeper], which[deeper]] = rotate(turns[rows], normal * depth[:, None])[deeper]
        return moves


def arm_points(figure: Figure, side: int) -> Floats:
    """[T, 4, 3] the elbow, the middle of the forearm, the wrist and the knuckles."""
    elbow, wrist, hand = (figure.joints[:, pair[side]] for pair in (ELBOWS, WRISTS, HANDS))
    return np.stack([elbow, (elbow + wrist) / 2, wrist, hand], 1)


class ArmFlag(Flag):
    """Of a kind that only a character with a mesh can have."""

    @property
    def size(self) -> str:
        return f"{100 * self.peak:.1f} cm"


def arm_flags(figure: Figure, flesh: Flesh) -> Iterator[Flag]:
    """Where a forearm or a hand is in the trunk or the head."""
    for side, name in enumerate(SIDES):
        depth = norm(flesh.way_out(figure, arm_points(figure, side))).max(1)
        for start, stop in runs(depth > FLAGGED_M):
            row = start + int(depth[start:stop].argmax())
            (first, last, when), peak = figure.time[[start, stop - 1, row]].tolist(), float(depth[row])
            yield ArmFlag(
                THROUGH_BODY, figure.person, f"{name}_arm", first, last, peak, when, peak < 2 * FLAGGED_M
            )
