"""Where two cameras' rays meet: people placed in the world with no knowledge of identity or scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints, cross, dot, norm, unit
from ..geometry.rays import closest_approach
from .ray_samples import HIPS, RaySamples, least, together, typical

# Misses are shares of the person's height. Real detectors and calibrations stay under 0.03.
MAX_MISS = 0.04
# Under this angle between the rays, depth is noise; over the next, each keypoint's own depth can be used.
MIN_PARALLAX, WIDE_PARALLAX = np.radians(1.5), np.radians(15)
# Through a calibration that is a little off, one person's keypoints still miss alike, and not by very much.
MAX_SCATTER, MAX_SHIFT, SHIFT_COST = 0.02, 0.5, 0.05
MIN_PEOPLE = 12


@dataclass(frozen=True)
class Triangulations:
    """The people that two cameras both see."""

    pair: tuple[int, int]
    chances: int  # how many instants both saw anyone at
    instant: Ints  # [M] sorted
    points: Floats  # [M, 12, 3]
    is_wide: Bools  # [M] whether the cameras are far enough apart to give the body's shape

    @property
    def share(self) -> float:
        """Of the chances, those at which they met."""
        return len(np.unique(self.instant)) / max(self.chances, 1)


def partners(count: int) -> list[tuple[int, int]]:
    """Pairs of cameras: all of them in a small rig, and a few for each camera in a large one."""
    pairs = {(k, (k + step) % count) for k in range(count) for step in (1, 2, count // 3)}
    return sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})


def meet_all(ray_samples: Sequence[RaySamples]) -> list[Triangulations]:
    return [_meet(ray_samples[a], ray_samples[b], (a, b)) for a, b in partners(len(ray_samples))]


def _meet(a: RaySamples, b: RaySamples, pair: tuple[int, int]) -> Triangulations:
    i, j = together(a.instant, b.instant)
    baseline, u, v = (b.origins[j] - a.origins[i])[:, None], a.rays[i], b.rays[j]
    cosine, (from_a, from_b, gap) = dot(u, v), closest_approach(u, v, baseline)
    depth, other_depth, parallax = typical(from_a), typical(from_b), np.arccos(typical(cosine).clip(-1, 1))
    usable = np.flatnonzero(
        np.isfinite(depth) & (np.minimum(depth, other_depth) > 0) & (parallax > MIN_PARALLAX)
    )
    heights = np.stack([(depth * a.sizes[i])[usable], (other_depth * b.sizes[j])[usable]])
    miss = np.where(heights.max(0) < 1.6 * heights.min(0), typical(gap[usable]) / heights.mean(0), np.inf)
    best = np.intersect1d(least(i[usable], miss), least(j[usable], miss))
    rows = usable[best[miss[best] < MAX_MISS]]
    is_wide = parallax[rows] > WIDE_PARALLAX
    shaped = (from_a[rows, :, None] * u[rows] + baseline[rows] + from_b[rows, :, None] * v[rows]) / 2
    flat = depth[rows, None, None] * u[rows]
    points = a.origins[i[rows], None] + np.where(is_wide[:, None, None], shaped, flat)
    return Triangulations(pair, len(np.unique(a.instant[i])), a.instant[i[rows]], points, is_wide)


def miss_of(index: int, own: RaySamples, triangulations: Sequence[Triangulations]) -> float | None:
    """How far a camera's detections usually are from the people that other pairs of cameras place.

    Infinite if those people are never in its view, and None if there are too few to judge by.
    """
    rows: list[Floats] = [np.zeros((0, 3))]
    for shared in [shared for shared in triangulations if index not in shared.pair][:12]:
        wide = np.flatnonzero(shared.is_wide)
        i, j = together(own.instant, shared.instant[wide])
        rays = unit(shared.points[wide[j]] - own.origins[i, None]) @ own.T_world_cam[i, :3, :3]
        misses = typical(norm(rays - own.rays_cam[i])) / own.sizes[i]
        in_view = own.camera.lens.contains(own.camera.lens.project(np.nanmean(rays, 1)))
        rows.append(np.column_stack([own.instant[i], misses, in_view]))
    table = np.concatenate(rows)
    instant, miss, seen = table[:, 0].astype(int), table[:, 1], table[:, 2] > 0
    if len(np.unique(instant)) < 8:
        return None
    best = miss[seen][least(instant[seen], miss[seen])]
    return float(np.median(best)) if len(best) >= 8 else np.inf


def epipolar_bias(ray_samples: Sequence[RaySamples]) -> float:
    """The most by which a pair of cameras usually see a whole person, or a person's top against their bottom,
    to one side of where the other says, as a share of that person's height. Noise averages out of it."""
    biases = [0.0]
    for a, b in ((ray_samples[first], ray_samples[second]) for first, second in partners(len(ray_samples))):
        i, j = together(a.instant, b.instant)
        normals = unit(cross(a.rays[i], (b.origins[j] - a.origins[i])[:, None]))
        misses = dot(b.rays[j], normals) / b.sizes[j, None]
        shift = typical(misses)
        scatter = typical(abs(misses - np.where(np.isfinite(shift), shift, 0)[:, None]))
        cost = scatter + SHIFT_COST * abs(shift)
        best = np.intersect1d(least(i, cost), least(j, cost))
        best = best[(scatter[best] < MAX_SCATTER) & (abs(shift[best]) < MAX_SHIFT)]
        if len(best) >= MIN_PEOPLE:
            top, bottom = typical(misses[best].reshape(-1, 2, HIPS.start).swapaxes(0, 1).reshape(2, -1))
            biases += [float(np.median(abs(shift[best]))), float(abs(top - bottom))]
    return max(biases)
