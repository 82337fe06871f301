"""Who is who, from the rays alone.

Detections are first chained within each camera, where that is beyond doubt. The chains are then clustered on
all the evidence for and against their being one person: rays that meet, motion that continues, and images
that show both. Everything is compared in the world, so a turning head or a hand-off needs no special case.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints, dot, norm, unit
from ..body.skeleton import COCO, COCO_NAMES, mirrored
from ..geometry.rays import RAY_ERROR_M, closest_approach
from ..geometry.timing import nearest_sample
from .association.graphs import cluster, components, groups, measure, pairs_within
from .network.contract import RANGE_ERROR
from .rays import Rays

# Between two images, one person's pose may change this much, plus so much a second; and so may their place.
POSE_STEP_M, POSE_STEP_M_S, SHIFT_M, SHIFT_M_S = 0.12, 0.45, 0.3, 2.0
# A step's allowance grows with the differences beside it, from a walker's to the most that a flip gives.
HASTE, WALKING_PACE, MAX_PACE = 4.0, 0.65, 2.2
CLEAR_MARGIN = 0.65  # a link is beyond doubt if it costs less than this share of any rival's
LONE_MARGIN, LONE_ALLOWANCE = 0.4, 2.2  # and under this share, the step may be so many times as large
MAX_SKIP_S = 0.5  # one camera may lose a person for this long
CHAIN_S = 1.0  # chains are cut this short, so that other cameras can overrule a wrong link
# Two cameras' rays of one person pass closer than this on average, plus so much a second between them.
MEET_M, MEET_M_S = 0.085, 1.2
MAX_OFFSET_S = 0.06  # between images that are compared across cameras
SAMPLE_S = 0.1  # errors last longer than this, so comparing more often would add nothing
MAX_MISS_M = 0.25  # one wild keypoint counts as no worse than this
BODY_DEPTH_M = 0.35
# People whose logarithmic size is in this range lose at most this much affinity for being unusual.
POSSIBLE_SIZES, MAX_SIZE_COST = (-1.1, 0.45), 0.35
GAP_ERROR_M = 2.5 * RAY_ERROR_M  # between two cameras' rays, with their calibration's share
# The affinity of a perfect continuation, and of each image that shows both. A sample of meeting rays has 1.
CONTINUITY, SAME_IMAGE = 5.0, -1.5
MIN_AFFINITY = 0.7  # doubtful joins are left for re-identification, which knows place and build
# Fewer detections, or a shorter life, is taken for a false detection.
MIN_DETECTIONS, MIN_LIFE_S = 6, 0.2

_TWINS = mirrored(COCO_NAMES)


def associate(rays: Rays) -> Ints:
    """A person's number for each row, or -1 for a false detection. A long absence starts a new number."""
    if not len(rays):
        return np.zeros(0, int)
    coco = rays.directions[:, :COCO], rays.scores[:, :COCO]
    bodies = _Bodies(
        rays.time, rays.origins, *coco, rays.ranges(), np.full((2, len(rays)), np.nan), np.full(len(rays), -1)
    )
    cameras = [rows for _, rows in groups(rays.camera)]
    links = np.concatenate([_clear_links(bodies, rows) for rows in cameras], 1)
    chain = components(len(rays), *links)
    evidence = [part for rows in cameras for part in _within_camera(bodies, rows, chain)]
    # Each pair of a large rig is compared less often, so that the work grows only with the number of cameras.
    sample_s = SAMPLE_S * max(1, (len(cameras) - 1) / 4)
    samples = [_samples(rays.time, rows, chain, sample_s) for rows in cameras]
    for a, b in itertools.combinations(range(len(cameras)), 2):
        a, b = sorted((a, b), key=lambda camera: len(samples[camera]))
        evidence.append(_across_cameras(bodies, samples[a], cameras[b]))
    i, j, affinity = (np.concatenate(column) for column in zip(*evidence, strict=True))
    return without_ghosts(rays, cluster(chain.max() + 1, chain[i], chain[j], affinity, MIN_AFFINITY)[chain])


def without_ghosts(rays: Rays, person: Ints) -> Ints:
    """`person` with those who were hardly seen set to -1. A very short capture asks for less."""
    person = person.copy()
    enough = min(MIN_DETECTIONS, (len(np.unique(rays.time)) + 1) // 2)
    long_enough_s = min(MIN_LIFE_S, float(np.ptp(rays.time)) / 2) - 1e-3
    for _, rows in groups(person):
        if len(rows) < enough or np.ptp(rays.time[rows]) < long_enough_s:
            person[rows] = -1
    return person


@dataclass(frozen=True)
class _Bodies:
    time: Floats
    origins: Floats
    directions: Floats
    scores: Floats
    ranges: Floats
    pace: Floats  # [2, N] each row's difference from itself in the images before and after; NaN if in doubt
    successor: Ints  # [N] the row in the next image that is by far the most like each, or -1

    def step_cost(self, i: Ints, j: Ints) -> Floats:
        """How much row j differs from the earlier row i of the same camera; 1 is the most for one person."""
        return self.difference(i, j) / self.allowance(i, j)

    def allowance(self, i: Ints, j: Ints) -> Floats:
        """Over 1 for someone who moves fast just before and just after, as in a sprint or a flip, and for a
        step that nobody else could have taken."""
        haste = np.fmax(1, 1 + HASTE * (np.fmin(self.pace[0, i], self.pace[1, j]) - WALKING_PACE))
        return np.where(self.successor[i] == j, haste.clip(min=LONE_ALLOWANCE), haste)

    def difference(self, i: Ints, j: Ints) -> Floats:
        """The change of pose and of place, each as a share of the most at an ordinary pace."""
        moved = (self.origins[i] - self.origins[j]).astype(np.float32)
        reach = np.minimum(self.ranges[i], self.ranges[j]).astype(np.float32)[:, None, None]
        expected, found = (
            unit(self.directions[i] * reach + moved[:, None]) * reach,
            self.directions[j] * reach,
        )
        weight = self.scores[i] * self.scores[j]
        share = weight / (weight.sum(1, keepdims=True) + 1e-9)
        shift = share[:, None] @ (found - expected)
        straight = norm(found - expected - shift)
        swapped = norm(found[:, _TWINS] - expected - shift) + 0.03
        change = dot(np.minimum(straight, swapped).clip(max=MAX_MISS_M), share)
        apart = self.time[j] - self.time[i]
        cost = change / (POSE_STEP_M + POSE_STEP_M_S * apart) + norm(shift[:, 0]) / (
            SHIFT_M + SHIFT_M_S * apart
        )
        return np.where((weight > 0).sum(1) >= 3, cost, np.nan)

    def agreement(self, i: Ints, j: Ints) -> Floats:
        """Up to 1 if rows of two cameras meet in a body of a likely size; negative if they do not."""
        a, b = self.directions[i], self.directions[j]
        baseline = (self.origins[j] - self.origins[i]).astype(np.float32)[:, None]
        weight = self.scores[i] * self.scores[j]
        share = weight / (weight.sum(1, keepdims=True) + 1e-9)
        guess = self.ranges[i, None], self.ranges[j, None]
        centers = unit(share[:, None] @ a), unit(share[:, None] @ b)
        *reach, _ = closest_approach(
            *centers, baseline, guess, (GAP_ERROR_M / RANGE_ERROR) ** 2 / (guess[0] * guess[1])
        )
        first, second = (np.log(r.clip(min=0.01) / g)[:, 0] for r, g in zip(reach, guess, strict=True))
        size, spread = (first + second) / 2, (4 * RANGE_ERROR) ** 2
        is_possible = (POSSIBLE_SIZES[0] < size) & (size < POSSIBLE_SIZES[1])
        odd_size = np.minimum(2 * size**2 / spread, np.where(is_possible, MAX_SIZE_COST, np.inf))
        odd_size += (first - second) ** 2 / (2 * spread)
        reach = [r.clip(min=0.3).astype(np.float32) for r in reach]
        gaps = closest_approach(a, b, baseline, (reach[0], reach[1]), (GAP_ERROR_M / BODY_DEPTH_M) ** 2)[2]
        allowed = MEET_M + MEET_M_S * abs(self.time[i] - self.time[j])
        fit = 1 - dot(gaps.clip(max=MAX_MISS_M), share) / allowed - odd_size
        return fit.clip(min=-1.5) * ((weight > 0).sum(1) / 10).clip(max=1) ** 2


def _clear_links(bodies: _Bodies, rows: Ints) -> Ints:
    """[2, L] rows of consecutive images of one camera that can only be each other. It fills in their
    pace and successors."""
    time = bodies.time[rows]
    image = np.unique(time, return_inverse=True)[1].astype(float)
    i, j = pairs_within(image + 1, image + 1, image)
    same_chain = time[i] // CHAIN_S == time[j] // CHAIN_S
    i, j = rows[i], rows[j]
    cost = np.nan_to_num(measure(bodies.difference, i, j), nan=np.inf)
    is_next = (cost < MAX_PACE) & _unrivalled(i, cost) & _unrivalled(j, cost)
    bodies.pace[0, j[is_next]] = bodies.pace[1, i[is_next]] = cost[is_next]
    is_lone = is_next & _unrivalled(i, cost, LONE_MARGIN) & _unrivalled(j, cost, LONE_MARGIN)
    if len(rows) == len(bodies.time):  # with other cameras to bridge the step, it is not worth a wrong link
        bodies.successor[i[is_lone]] = j[is_lone]
    i, j = i[same_chain], j[same_chain]
    cost = cost[same_chain] / bodies.allowance(i, j)
    clear = (cost < 0.7) & _unrivalled(i, cost) & _unrivalled(j, cost)
    clear &= bodies.time[j] - bodies.time[i] <= MAX_SKIP_S / 2
    return np.stack([i[clear], j[clear]])


def _unrivalled(owner: Ints, cost: Floats, margin: float = CLEAR_MARGIN) -> Bools:
    """Which pairs cost clearly less than every other pair with the same owner."""
    order = np.lexsort((cost, owner))
    owner, cost = owner[order], cost[order]
    rival = np.where(np.diff(owner, append=-1) == 0, np.roll(cost, -1), np.inf)
    best = np.empty(len(order), bool)
    best[order] = (np.diff(owner, prepend=-1) != 0) & (cost < margin * rival)
    return best


def _within_camera(bodies: _Bodies, rows: Ints, chain: Ints) -> list[tuple[Ints, Ints, Floats]]:
    """Evidence from one camera: chains that go on from each other, and chains that share an image."""
    starts = np.sort(rows[np.unique(chain[rows], return_index=True)[1]])
    ends = rows[::-1][np.unique(chain[rows[::-1]], return_index=True)[1]]
    e, s = pairs_within(bodies.time[ends] + 1e-6, bodies.time[ends] + MAX_SKIP_S, bodies.time[starts])
    ends, starts = ends[e], starts[s]
    fading = 1 - 0.8 * (bodies.time[starts] - bodies.time[ends]) / MAX_SKIP_S
    continuity = np.nan_to_num(1 - measure(bodies.step_cost, ends, starts)).clip(min=-0.4) * fading
    continuity[(continuity < 0) & (bodies.allowance(ends, starts) > 1)] = 0  # they may have got anywhere
    # A flickering detection leaves many short chains in a row. Going on to them all is one piece of evidence.
    support = continuity.clip(min=0)
    continuity -= support * (1 - np.minimum(_share_of_best(ends, support), _share_of_best(starts, support)))
    time = bodies.time[rows]
    i, j = pairs_within(time, time, time)
    i, j = rows[i[i < j]], rows[j[i < j]]
    return [(ends, starts, CONTINUITY * continuity), (i, j, np.full(len(i), SAME_IMAGE))]


def _share_of_best(owner: Ints, support: Floats) -> Floats:
    """For each pair, the factor that makes its owner's pairs add up to the best of them."""
    owner = np.unique(owner, return_inverse=True)[1]
    best = np.zeros(len(owner))
    np.maximum.at(best, owner, support)
    return best[owner] / (np.bincount(owner, support)[owner] + 1e-9)


def _samples(time: Floats, rows: Ints, chain: Ints, every_s: float) -> Ints:
    """The first row of each chain in each stretch of `every_s`."""
    stretch = np.unique((time[rows] + 1e-3) // every_s, return_inverse=True)[1]
    return rows[np.unique(chain[rows].astype(np.int64) * len(rows) + stretch, return_index=True)[1]]


def _across_cameras(bodies: _Bodies, samples: Ints, rows: Ints) -> tuple[Ints, Ints, Floats]:
    """Evidence from comparing one camera's samples with everyone in another's nearest image."""
    time, wanted = bodies.time[rows], bodies.time[samples]
    nearest = time[nearest_sample(time, wanted)]
    i, j = pairs_within(nearest, np.where(abs(nearest - wanted) <= MAX_OFFSET_S, nearest, -np.inf), time)
    return samples[i], rows[j], measure(bodies.agreement, samples[i], rows[j])
