"""Finding which way is up: people stand along it, and their feet are on a plane across it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, cross, dot, norm, unit
from .glimpses import ANKLES, HIPS, SHOULDERS, USUAL_HEIGHT_M, Glimpses, statures
from .stereo import Meetings

MIN_BODIES = 12
# How far all the people in a capture may lean one way: more samples do not average this out.
LEAN = np.radians(3)
# One person at one moment. Those who lean much more are bending, and count for little.
SWAY = np.radians(8)
# The same for the height of feet: placed by two cameras, and by one from a person's apparent size.
STEREO_FLOOR_M, MONO_FLOOR_M = 0.06, 0.2
# One camera cannot see a lean toward itself. Then a person is taken to be roughly across its view.
UNSEEN_LEAN = np.radians(40)


@dataclass(frozen=True)
class Vertical:
    up: Floats  # [3]
    information: Floats  # [3, 3] the inverse covariance of directions near it

    def surprise(self, axis: Floats) -> float:
        """How many standard deviations `axis` is from the estimate."""
        offset = axis - self.up * dot(axis, self.up)
        return float(offset @ self.information @ offset) ** 0.5 if dot(axis, self.up) > 0 else np.inf


def find_vertical(glimpses: Sequence[Glimpses], meetings: Sequence[Meetings]) -> Vertical | None:
    """The world must be in metres. None if too few people are seen, or they agree on no direction."""
    rays = np.concatenate([own.rays for own in glimpses])
    top, middle, bottom = (rays[:, part].mean(1) for part in (SHOULDERS, HIPS, ANKLES))
    is_straight = dot(unit(top - middle), unit(middle - bottom)) > np.cos(np.radians(20))
    is_straight &= norm(middle - bottom) > 1.2 * norm(top - middle)
    bottom = np.where(is_straight[:, None], bottom, middle)
    seen = np.isfinite(top - bottom).all(1)
    if seen.sum() < MIN_BODIES:
        return None
    # Each body and its camera span a plane that holds the vertical.
    normals, trust = unit(cross(top, bottom))[seen], np.where(is_straight, 1.0, 0.3)[seen]
    apparent = unit(unit(top - bottom)[seen].T @ trust)
    prior = (np.eye(3) - np.outer(apparent, apparent)) / UNSEEN_LEAN**2
    ankles, floor_m = _ankles(glimpses, meetings)
    up = apparent
    for sway in SWAY * np.array([4, 2, 1, 1, 1, 1]):
        weights = trust / (1 + (normals @ up / sway) ** 2) ** 2
        information = prior + 2 * (normals.T * weights) @ normals / len(normals) / LEAN**2
        if len(ankles) >= MIN_BODIES:
            feet = ankles[np.arange(len(ankles)), (ankles @ up).argmin(1)]
            floor = float(np.median(feet @ up))
            weights = 1 / (1 + ((feet @ up - floor) / (floor_m * sway / SWAY)) ** 2) ** 2
            feet = feet - np.average(feet, 0, weights + 1e-12)
            information = information + (feet.T * weights) @ feet / len(feet) / floor_m**2
        best = np.linalg.eigh(information)[1][:, 0]
        up = best * np.sign(best @ apparent)
    return Vertical(up, information) if np.median(abs(normals @ up)) < 2 * SWAY else None


def _ankles(glimpses: Sequence[Glimpses], meetings: Sequence[Meetings]) -> tuple[Floats, float]:
    """Pairs of ankles [N, 2, 3] in the world, and how well their height is known."""

    def whole(parts: list[Floats]) -> Floats:
        ankles = np.concatenate([np.zeros((0, 2, 3)), *parts])
        return ankles[np.isfinite(ankles).all((1, 2))]

    if len(met := whole([meeting.points[meeting.is_wide, ANKLES] for meeting in meetings])) >= MIN_BODIES:
        return met, STEREO_FLOOR_M
    distances = [USUAL_HEIGHT_M / statures(own.rays_cam).clip(1e-6) for own in glimpses]
    pairs = zip(glimpses, distances, strict=True)
    return whole(
        [own.origins[:, None] + own.rays[:, ANKLES] * far[:, None, None] for own, far in pairs]
    ), MONO_FLOOR_M
