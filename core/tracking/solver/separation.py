"""Keeping people out of each other, where the cameras leave their places in doubt.

A trunk, a head and two thighs are a few spheres. For each encounter in which two people's spheres overlap,
one level direction n is chosen for its whole length, so that they pass on one side. It minimises

    max_t s_t(n)^2 n^T (C_a + C_b)^-1 n,

where s_t(n) is the least shift along n that parts the spheres, and C is the covariance of a person's place:
long along the line of sight, if only one camera sees them. Each moves by their share of the covariance.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ...arrays import Floats, Ints, dot, norm, spans_between, unit
from ...body.skeleton import CHEST, HEAD, HIPS, KNEES, PELVIS, SPINE
from ...geometry.rays import RAY_ERROR_M, across
from ..fit import Motion, Person
from ..rays import Rays

# Each sphere lies halfway between two joints. Its radius is a slim adult's, so that people may embrace.
_ENDS = np.array(
    [(PELVIS, PELVIS), (SPINE[0], CHEST), (CHEST, CHEST), (HEAD, HEAD), *zip(HIPS, KNEES, strict=True)]
)
_RADII_M = np.array([0.1, 0.1, 0.1, 0.08, 0.06, 0.06])
NEAR_M = 1.5  # between pelvises, beyond which no spheres touch
EASE_FRAMES = 12  # people are moved aside over about this long
MAX_ERRORS = 4.0  # if parting them takes more than this many of their errors, they were seen to be that close
_ANGLES = np.linspace(0, 2 * np.pi, 36, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES])


def separated(people: Sequence[Person]) -> list[Person]:
    """With each person moved aside where they would pass through another."""
    motions, rays = [person.motion for person in people], [person.rays for person in people]
    for a, b in itertools.combinations(range(len(motions)), 2):
        frames, *rows = np.intersect1d(motions[a].frames, motions[b].frames, True, True)
        near = norm(motions[a].pelvis[rows[0]] - motions[b].pelvis[rows[1]]) < NEAR_M
        frames, pair = frames[near], [motions[n][own[near]] for n, own in zip((a, b), rows, strict=True)]
        offsets, reach = _sphere_offsets(*pair)
        touches = (norm(offsets) < reach).any(1)
        frames, offsets = frames[touches], offsets[touches]
        for span in spans_between(np.diff(frames) > 2 * EASE_FRAMES) if len(frames) else ():
            covariances = [_covariance(motions[n], rays[n], frames[span]) for n in (a, b)]
            precision = np.linalg.inv(sum(covariances))
            shifts = np.stack([_parting(offsets[span], reach, n) for n in _DIRECTIONS])
            costs = shifts.max(1) ** 2 * dot(_DIRECTIONS @ precision, _DIRECTIONS)
            if costs[best := costs.argmin()] < MAX_ERRORS**2:
                for n, covariance, sign in zip((a, b), covariances, (1, -1), strict=True):
                    step = sign * covariance @ precision @ _DIRECTIONS[best] * (1, 1, 0)
                    eased = _eased(motions[n].frames, frames[span], shifts[best])
                    motions[n] = replace(motions[n], pelvis=motions[n].pelvis + eased[:, None] * step)
    return list(map(Person, motions, rays))


def _sphere_offsets(a: Motion, b: Motion) -> tuple[Floats, Floats]:
    """For two motions on the same frames: [T, S * S, 3] from each of b's spheres to each of a's, and
    [S * S] the distance at which they touch."""
    centres = [motion.points[:, _ENDS].mean(2) for motion in (a, b)]
    radii = [_RADII_M * np.exp(motion.build.value[0]) for motion in (a, b)]
    reach = np.add.outer(*radii).ravel()
    return (centres[0][:, :, None] - centres[1][:, None]).reshape(-1, len(reach), 3), reach


def _parting(offsets: Floats, reach: Floats, direction: Floats) -> Floats:
    """[T] the least shift along `direction` beyond which no spheres overlap."""
    along = offsets @ direction
    room = reach**2 - dot(offsets, offsets) + along**2
    return np.where(room > 0, np.sqrt(abs(room)) - along, 0).max(1).clip(min=0)


def _covariance(motion: Motion, rays: Rays, frames: Ints) -> Floats:
    """[3, 3] of a person's place about these frames: the network's error, narrowed across lines of sight."""
    rows = np.searchsorted(motion.frames, frames)
    seen = rays[(rays.frame >= frames[0] - EASE_FRAMES) & (rays.frame <= frames[-1] + EASE_FRAMES)]
    sights = across(unit(motion.pelvis[rows].mean(0) - seen.origins)).sum(0) / len(
        np.unique([0, *seen.frame])
    )
    return np.linalg.inv(
        np.eye(3) / motion.pelvis_error_m[rows].mean() ** 2 + sights / (2 * RAY_ERROR_M) ** 2
    )


def _eased(frames: Ints, at: Ints, shifts: Floats) -> Floats:
    """[T] a smooth curve on `frames` that is about as high as `shifts` at the frames `at`, or higher."""
    curve = np.zeros(frames[-1] - frames[0] + 1)
    curve[at - frames[0]] = shifts
    return gaussian_filter1d(maximum_filter1d(curve, 4 * EASE_FRAMES), EASE_FRAMES)[frames - frames[0]]
