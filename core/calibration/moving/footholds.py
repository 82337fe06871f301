"""What fitted bodies say of a camera's world: where feet were planted, and which way people stood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats, Ints, dot, norm, runs, unit
from ...body.skeleton import (
    ANKLE_KEYPOINTS,
    ANKLES,
    CHEST,
    CONTACT_JOINTS,
    PELVIS,
    SHOULDER_KEYPOINTS,
    sole_level,
)
from ...capture import View
from ...geometry.timing import nearest_sample
from ..bodies import Body, usual_stature
from ..ray_samples import least
from ..strides import MIN_STRIDES, Strides

PLANTED, MIN_SCORE = 0.5, 0.4
MIN_STANCE_FRAMES, MAX_STANCE_FRAMES = 3, 60
STEP_FRAMES, MAX_STEP_S = 20, 1.0  # in which a foot comes down, usually and at most
MAX_MISS_M = 0.15  # between a detected ankle and the fitted one
LEAN_FRAMES = 60  # over which a person's weight averages out above their feet
MIN_UPRIGHT_M = 0.65
STANDING_S = 0.5  # long enough for a camera to move further than a standing person sways


@dataclass(frozen=True)
class Footholds:
    """A row for each sighting of a planted heel or ball, with people at the height that they are given.
    Where none is seen, the fitted foot stands in at its lowest, as a stance of one sighting."""

    time: Floats  # [N]
    stance: Ints  # [N] numbered from zero
    offsets: Floats  # [N, 3] from the camera: along the detection's ray, as far as the fitted foot
    over_ground_m: Floats  # [N] the joint's height when it is planted
    leans: Floats  # [L, 3] unit vectors from the feet to the centre of mass, averaged over some seconds
    are_in_view: bool  # whether ankles are detected, planted or not

    def stance_means(self, values: Floats) -> Floats:
        """[S, 3] of values [N, 3]."""
        return np.column_stack([np.bincount(self.stance, axis) for axis in values.T]) / self.counts[:, None]

    @property
    def counts(self) -> Ints:
        """[S] sightings in each stance."""
        return np.bincount(self.stance)

    @property
    def is_guessed(self) -> Bools:
        """[S]."""
        return self.counts == 1


def find_footholds(view: View, bodies: Sequence[Body], height_m: float) -> Footholds:
    """`height_m` is the people's mean height."""
    size = _size(bodies, height_m)
    times: list[Floats] = [np.zeros(0)]
    offsets, clearances, leans = [np.zeros((0, 3))], [np.zeros(0)], []
    for body in bodies:
        leans += _leans(body)
        first = len(times)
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
        planted_s = np.concatenate(times[first:] or [np.zeros(0)])
        for time, offset, clearance in zip(*_lowest_steps(view, body), strict=True):
            if not (abs(planted_s - time) < MAX_STEP_S).any():
                times.append(np.array([time]))
                offsets.append(size * offset[None])
                clearances.append(np.array([size * clearance]))
    stance = np.repeat(np.arange(len(times) - 1), [len(each) for each in times[1:]])
    return Footholds(
        np.concatenate(times),
        stance,
        np.concatenate(offsets),
        np.concatenate(clearances),
        np.reshape(leans, (-1, 3)),
        bool((view.detections.keypoints[:, ANKLE_KEYPOINTS, 2] > MIN_SCORE).all(1).sum() >= STEP_FRAMES),
    )


def trunk_strides(view: View, bodies: Sequence[Body], height_m: float) -> Strides | None:
    """How people's shoulders moved, for when their feet are out of the picture. None if seldom seen."""
    owns, shifts = [np.zeros((0, 2, 3))], [np.zeros((0, 2, 3))]
    for body in bodies:
        seen = view.detections[body.rows[0]]
        shoulders = seen.keypoints[:, SHOULDER_KEYPOINTS]
        origins, rays = view.camera.rays(seen.time, shoulders[..., :2])
        reach = norm(
            body.keypoints[nearest_sample(body.time, seen.time)][:, SHOULDER_KEYPOINTS] - origins[:, None]
        )
        is_usable = (shoulders[..., 2] > MIN_SCORE).all(1) & np.isin(seen.time.round(1), body.time.round(1))
        later = nearest_sample(seen.time, seen.time + STANDING_S)
        i = np.flatnonzero(is_usable & is_usable[later] & (seen.time[later] - seen.time > STANDING_S / 2))
        sight, shift = unit(rays[i] + rays[later[i]]), (origins[later[i]] - origins[i])[:, None]
        owns.append((rays[later[i]] - rays[i]) * ((reach[i] + reach[later[i]]) / 2)[..., None])
        shifts.append(shift - sight * dot(shift, sight)[..., None])
    own = _size(bodies, height_m) * np.concatenate(owns)
    return Strides(own, np.concatenate(shifts)) if len(own) >= MIN_STRIDES else None


def _lowest_steps(view: View, body: Body) -> tuple[Floats, Floats, Floats]:
    """The time, offset from the camera and planted height of a fitted foot, at its lowest in each stretch."""
    over_soles = body.rest_points[CONTACT_JOINTS, 1] - sole_level(body.rest_points)
    feet = body.points[:, CONTACT_JOINTS]
    heights = feet[..., 2] - over_soles
    rows = least(np.arange(len(feet)) // STEP_FRAMES, heights.min(1))
    joints = heights[rows].argmin(1)
    offsets = feet[rows, joints] - view.camera.T_world_cam(body.time[rows])[:, :3, 3]
    return body.time[rows], offsets, over_soles[joints]


def _size(bodies: Sequence[Body], height_m: float) -> float:
    """The factor that gives the bodies that height."""
    return height_m / usual_stature(bodies) if bodies else 1.0


def _leans(body: Body) -> list[Floats]:
    weights = body.contacts + 1e-6
    support = (body.points[:, CONTACT_JOINTS] * weights[..., None]).sum(1) / weights.sum(1)[:, None]
    rises = 0.7 * body.points[:, PELVIS] + 0.3 * body.points[:, CHEST] - support
    rises = rises[(body.contacts.max(1) > PLANTED) & (rises[:, 2] > MIN_UPRIGHT_M)]
    count = round(len(rises) / LEAN_FRAMES)
    return [unit(part.mean(0)) for part in np.array_split(rises, count)] if count else []
