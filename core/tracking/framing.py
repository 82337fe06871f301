"""Showing LAMP-Net anyone at a size and a range that it was trained on.

Rays say the same of a world that is scaled, so a toddler is shown at an adult's size. A distant camera is
moved up along its line of sight.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..arrays import Floats, dot, norm, unit
from ..body.skeleton import DEFAULT_REST, KEYPOINT_POINTS
from ..geometry.rays import across, closest_approach
from .network.contract import ACROSS_ERROR_M, RANGE_ERROR, SPANS
from .rays import Rays

USUAL_SIZES = (-0.2, 0.14)  # logarithms. Anyone beyond them is shown at an adult's mean size
MAX_RANGE_M, SHOWN_RANGE_M = 12.0, 7.0
WIDE_PARALLAX_RAD, MIN_PAIRS = np.radians(10), 8  # for limbs to be measured by triangulation
PATH_SMOOTHING_FRAMES = 10

_LIMBS = np.array(SPANS[:10]).T
_LIMB_LENGTHS_M = norm(np.subtract(*DEFAULT_REST[KEYPOINT_POINTS][_LIMBS]))


def shown_scale(size: float | None) -> float:
    """By how much to divide the world for a person of this logarithmic size, if it is known."""
    return 1.0 if size is None or USUAL_SIZES[0] < size < USUAL_SIZES[1] else float(np.exp(size))


def triangulated_size(rays: Rays) -> float | None:
    """The logarithmic size of a person's limbs, if their rays on frames are far enough apart."""
    pairs = np.flatnonzero(np.diff(rays.frame) == 0)
    pairs = pairs[:: 1 + len(pairs) // 100]
    a, b = rays[pairs], rays[pairs + 1]
    reach = closest_approach(a.directions.astype(float), b.directions, (b.origins - a.origins)[:, None])[0]
    crosses = (a.scores * b.scores > 0) & (abs(dot(a.directions, b.directions)) < np.cos(WIDE_PARALLAX_RAD))
    points, known = a.directions * reach[..., None], crosses[:, _LIMBS].all(1)
    if known.any(1).sum() < MIN_PAIRS:
        return None
    ratios = norm(points[:, _LIMBS[0]] - points[:, _LIMBS[1]]) / _LIMB_LENGTHS_M
    return float(np.log(np.median(ratios[known]).clip(0.25, 2)))


def rough_places(rays: Rays) -> Floats:
    """[N, 3] about where the person is at each row: each view's guess from their apparent size, fused."""
    sight, reach = unit((rays.scores[:, None] @ rays.directions)[:, 0]).astype(float), rays.ranges()
    precision = across(sight) / ACROSS_ERROR_M**2 + np.eye(3) / (RANGE_ERROR * np.median(reach)) ** 2
    center = rays.origins.mean(0)
    guesses = rays.origins - center + sight * reach[:, None]
    _, first, frame = np.unique(rays.frame, return_index=True, return_inverse=True)
    places = np.linalg.solve(
        *(np.add.reduceat(x, first) for x in (precision, precision @ guesses[..., None]))
    )
    return center + gaussian_filter1d(places[..., 0], PATH_SMOOTHING_FRAMES, axis=0)[frame]


def brought_near(rays: Rays, places: Floats, scale: float) -> tuple[Rays, float]:
    """The rays from cameras that are no further from `places` [N, 3] than the network knows, and how many
    times further away than that the nearest camera really is. Each ray still passes the same point."""
    origins, directions, zooms = rays.origins.copy(), rays.directions.copy(), []
    for rows in (rays.camera == camera for camera in np.unique(rays.camera)):
        to_person = places[rows] - origins[rows]
        reach = float(norm(to_person.mean(0))) / scale
        zooms.append(reach / SHOWN_RANGE_M if reach > MAX_RANGE_M else 1.0)
        if zooms[-1] > 1:
            step = to_person.mean(0) * (1 - 1 / zooms[-1])
            through = directions[rows] * norm(to_person)[:, None, None]
            origins[rows] += step
            directions[rows] = unit(through - step) * (rays.scores[rows] > 0)[..., None]
    return replace(rays, origins=origins, directions=directions), min(zooms)
