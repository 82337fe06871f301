"""Tracks that are nobody: a second body found inside a first, a reflection, or a picture on a screen.
And the converse: detections that are in no track."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints, dot, norm, unit
from ...body.skeleton import KEYPOINT_NAMES, KEYPOINT_POINTS, LIMB_KEYPOINTS, mirrored
from ...capture import Camera
from ..fit import Motion, Person
from ..network.contract import RATE_HZ
from ..rays import Rays

MOST = 0.85  # of a track's detections or frames: what is said of it must hold for this share
BRIEF_S = 2.0  # two people may embrace for long, so only a shorter track is taken for a part of another
BODY_RADIUS_M = 0.25  # a line of sight that passes nearer to a joint than this goes through that person
SAMPLES = 40  # of a track's detections, to fit a mirror to
# A reflection's rays miss the mirrored body by less than this, and by less than this share of what they miss
# a body that holds its mean pose: people who stand or walk side by side are each other's mirror image too.
REFLECTION_M, REFLECTION_SHARE = 0.04, 0.7
ROUGH_REFLECTION_M = 0.12  # with the mirror put halfway between the two, before it is fitted
UNFOLLOWED_SHARE = 0.1
WITNESSES = 2  # cameras that have a clear view of where someone would be, and see nobody
WITNESS_REACH = 1.3  # a witness is at most this many times as far away as the camera that saw them

_TWINS = mirrored(KEYPOINT_NAMES)


class Cameras(NamedTuple):
    """A capture's cameras, as seen from the rays' clock and scale."""

    each: Sequence[Camera]
    start_s: float
    scale: float

    def view(self, index: int, motion: Motion) -> tuple[Floats, Bools]:
        """Where a camera is in each frame of a motion [T, 3], and whether its image holds the whole body."""
        camera, time = self.each[index], motion.frames / RATE_HZ + self.start_s
        is_inside = camera.lens.contains(camera.project(time, self.scale * motion.points)).all(1)
        return camera.T_world_cam(time)[:, :3, 3] / self.scale, is_inside & camera.is_posed(time)


def find_phantoms(people: Sequence[Person], cameras: Cameras) -> dict[int, str]:
    """For each of `people` who is nobody, a note that says so."""
    first, last = np.array([person.motion.frames[[0, -1]] for person in people]).reshape(-1, 2).T
    notes = {}
    for number, suspect in reversed(list(enumerate(people))):
        meanwhile = np.flatnonzero((first <= last[number]) & (last >= first[number])).tolist()
        others = [people[n] for n in meanwhile if n != number and n not in notes]
        if cause := _cause(suspect, others, cameras):
            span = "from {:.1f} to {:.1f} s".format(*(suspect.rays.time[[0, -1]] + cameras.start_s))
            notes[number] = f"A figure seen {span} was left out: {cause}."
    return notes


def unfollowed_notes(rays: Rays, owner: Ints, start_s: float) -> list[str]:
    """A note if much of what a lone camera detected went to nobody. Several cameras have their own check."""
    if np.ptp(rays.camera) or (share := (owner < 0).mean()) < UNFOLLOWED_SHARE:
        return []
    first, last = np.percentile(rays.time[owner < 0], (5, 95)) + start_s
    return [
        f"{share:.0%} of the figures that were detected, most from {first:.1f} to {last:.1f} s, could not be "
        "followed. People who are small, half hidden or very fast are missing there."
    ]


def _cause(suspect: Person, others: Sequence[Person], cameras: Cameras) -> str | None:
    beside = [other for other in others if np.isin(suspect.rays.frame, other.motion.frames).mean() >= MOST]
    if any(_is_part_of(suspect, other) for other in beside):
        return "it lies within another person"
    known = [other for other in beside if np.bincount(other.rays.camera).max() < MOST * len(other.rays)]
    if any(_is_reflection_of(suspect, other) for other in known):
        return "it is another person's reflection"
    if known and _is_denied(suspect, known, others, cameras):
        return "other cameras see nobody there, as with a screen or a mirror"
    return None


def _is_part_of(suspect: Person, other: Person) -> bool:
    frames = len(suspect.motion.frames)
    if frames > BRIEF_S * RATE_HZ or len(other.motion.frames) < 2 * frames:
        return False
    rays = suspect.rays[np.isin(suspect.rays.frame, other.motion.frames)]
    joints = other.motion.points[np.searchsorted(other.motion.frames, rays.frame)]
    is_inside = _passes_through(rays.origins[:, None], rays.directions, joints[:, None])
    return bool(np.average(is_inside, weights=rays.scores) >= MOST)


def _is_reflection_of(suspect: Person, other: Person) -> bool:
    """Fits a mirror's plane by least squares on the misses of the suspect's rays, with a soft L1 loss."""
    rays = suspect.rays[np.isin(suspect.rays.frame, other.motion.frames)]
    rays = rays[np.unique(np.linspace(0, len(rays) - 1, SAMPLES).astype(int))]
    real, seeming = (
        m.points[np.searchsorted(m.frames, rays.frame).clip(max=len(m.frames) - 1)]
        for m in (other.motion, suspect.motion)
    )
    real, seeming = real[:, KEYPOINT_POINTS][:, _TWINS], seeming[:, KEYPOINT_POINTS]
    scores = np.zeros_like(rays.scores)
    scores[:, LIMB_KEYPOINTS] = rays.scores[:, LIMB_KEYPOINTS]
    anchor = real.mean((0, 1))

    def misses(plane: Floats, points: Floats) -> Floats:
        """The plane is its point nearest to the anchor, relative to that."""
        beyond = (points - anchor) @ unit(plane) - norm(plane)
        return rays.moments(points - 2 * beyond[..., None] * unit(plane)) * (scores > 0)[..., None]

    start = (seeming.mean((0, 1)) - anchor) / 2
    if not scores.any() or np.average(norm(misses(start, real)), weights=scores) > ROUGH_REFLECTION_M:
        return False
    from scipy.optimize import least_squares  # slow to import, and seldom needed

    plane = least_squares(
        lambda x: misses(x, real).ravel(),
        start,
        loss="soft_l1",
        f_scale=REFLECTION_M,
        diff_step=1e-3,
        max_nfev=15,
    ).x
    middle = real.mean(1, keepdims=True)
    moving, stiff = (
        np.average(norm(misses(plane, points)), weights=scores)
        for points in (real, middle + (real - middle).mean(0))
    )
    is_behind = ((rays.origins - anchor) @ unit(plane) < norm(plane)).all()
    return bool(is_behind and moving < min(REFLECTION_M, REFLECTION_SHARE * stiff))


def _is_denied(
    suspect: Person,
    known: Sequence[Person],
    others: Sequence[Person],
    cameras: Cameras,
) -> bool:
    """Whether one camera alone sees the suspect, where cameras that agree with it on others see nobody."""
    own = int(np.bincount(suspect.rays.camera).argmax())
    trusted = {
        int(camera) for other in known if own in other.rays.camera for camera in np.unique(other.rays.camera)
    }
    if (suspect.rays.camera != own).any() or len(trusted) <= WITNESSES:
        return False
    motion = suspect.motion[:: RATE_HZ // 3]
    witnesses = np.zeros(len(motion.frames))
    reach = WITNESS_REACH * norm(motion.pelvis - cameras.view(own, motion)[0])
    for index in trusted - {own}:
        origins, sees = cameras.view(index, motion)
        sees &= norm(motion.pelvis - origins) < reach
        for other in others:
            rows = np.searchsorted(other.motion.frames, motion.frames).clip(max=len(other.motion.frames) - 1)
            hides = _passes_through(origins, unit(motion.pelvis - origins), other.motion.points[rows])
            sees &= ~(hides & (other.motion.frames[rows] == motion.frames))
        witnesses += sees
    return bool((witnesses >= WITNESSES).mean() >= MOST)


def _passes_through(origins: Floats, directions: Floats, joints: Floats) -> Bools:
    """[...] for lines of sight [..., 3] and bodies [..., J, 3]."""
    to_joints = joints - origins[..., None, :]
    along = dot(to_joints, directions[..., None, :])
    return ((along > 0) & (dot(to_joints, to_joints) - along**2 < BODY_RADIUS_M**2)).any(-1)
