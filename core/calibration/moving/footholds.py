"""What fitted bodies say of a camera's world: where feet were planted, and which way people stood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints, dot, norm, runs, unit
from ...body.skeleton import (
    ANKLE_KEYPOINTS,
    ANKLES,
    CHEST,
    CONTACT_JOINTS,
    KEYPOINT_POINTS,
    LIMB_KEYPOINTS,
    PELVIS,
    sole_level,
)
from ...capture import View
from ...geometry.timing import nearest_sample
from ..bodies import Body
from ..glimpses import statures

PLANTED, MIN_SCORE = 0.5, 0.4
MIN_STANCE_FRAMES, MAX_STANCE_FRAMES = 3, 60
MAX_MISS_M = 0.15  # between a detected ankle and the fitted one
LEAN_FRAMES = 60  # over which a person's weight averages out above their feet
MIN_UPRIGHT_M = 0.7


@dataclass(frozen=True)
class Footholds:
    """A row for each sighting of a planted heel or ball, with people at the height that they are given."""

    time: Floats  # [N]
    stance: Ints  # [N] numbered from zero
    offsets: Floats  # [N, 3] from the camera: along the detection's ray, as far as the fitted foot
    over_ground_m: Floats  # [N] the joint's height when it is planted
    leans: Floats  # [L, 3] unit vectors from the feet to the centre of mass, averaged over some seconds

    def stance_means(self, values: Floats) -> Floats:
        """[S, 3] of values [N, 3]."""
        return np.column_stack([np.bincount(self.stance, axis) for axis in values.T]) / self.counts[:, None]

    @property
    def counts(self) -> Ints:
        """[S] sightings in each stance."""
        return np.bincount(self.stance)


def find_footholds(view: View, bodies: Sequence[Body], height_m: float) -> Footholds:
    """`height_m` is the people's mean height."""
    heights = [statures(body.rest_points[None, KEYPOINT_POINTS][:, LIMB_KEYPOINTS])[0] for body in bodies]
    size = height_m / np.average(heights, weights=[len(body.time) for body in bodies]) if bodies else 1.0
    times: list[Floats] = [np.zeros(0)]
    offsets, clearances, leans = [np.zeros((0, 3))], [np.zeros(0)], []
    for body in bodies:
        leans += _leans(body)
        seen = view.detections[body.rows[0]]
        row = nearest_sample(body.time, seen.time)
        ankles = seen.keypoints[:, ANKLE_KEYPOINTS]
        origins, rays = view.camera.rays(seen.time, ankles[..., :2])
        fitted = body.points[row][:, ANKLES] - origins[:, None]
        reached = rays * dot(rays, fitted)[..., None]
        usable = (ankles[..., 2] > MIN_SCORE) & (norm(reached - fitted) < MAX_MISS_M)
        usable &= (abs(body.time[row] - seen.time) < 0.03)[:, None]
        is_planted = body.contacts > PLANTED
        is_planted[:, 2:] &= ~is_planted[:, :2]  # the ball stands in where the heel is up, as a runner's is
        for contact, joint in enumerate(CONTACT_JOINTS):
            side, over_sole = contact % 2, body.rest_points[joint, 1] - sole_level(body.rest_points)
            places = reached[:, side] + body.points[row, joint] - body.points[row, ANKLES[side]]
            for start, stop in runs(is_planted[:, contact]):
                rows = np.flatnonzero(usable[:, side] & (row >= start) & (row < stop))
                for stance in np.array_split(rows, len(rows) // MAX_STANCE_FRAMES + 1):
                    if len(stance) >= MIN_STANCE_FRAMES:
                        times.append(seen.time[stance])
                        offsets.append(size * places[stance])
                        clearances.append(np.full(len(stance), size * over_sole))
    stance = np.repeat(np.arange(len(times) - 1), [len(each) for each in times[1:]])
    return Footholds(
        np.concatenate(times),
        stance,
        np.concatenate(offsets),
        np.concatenate(clearances),
        np.reshape(leans, (-1, 3)),
    )


def _leans(body: Body) -> list[Floats]:
    weights = body.contacts + 1e-6
    support = (body.points[:, CONTACT_JOINTS] * weights[..., None]).sum(1) / weights.sum(1)[:, None]
    rises = 0.7 * body.points[:, PELVIS] + 0.3 * body.points[:, CHEST] - support
    rises = rises[(body.contacts.max(1) > PLANTED) & (norm(rises) > MIN_UPRIGHT_M)]
    count = round(len(rises) / LEAN_FRAMES)
    return [unit(part.mean(0)) for part in np.array_split(rises, count)] if count else []
