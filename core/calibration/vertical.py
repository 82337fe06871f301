"""Finding which way is up: people stand along it, and their feet are on a plane across it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, cross, dot, norm, unit
from ..body.skeleton import USUAL_HEIGHT_M
from .evidence import Evidence
from .ray_samples import ANKLES, HIPS, SHOULDERS, RaySamples, statures
from .stereo import Triangulations
from .worlds import UP

MIN_BODIES = 12
# How far a straight body leans at one moment, and how much of that no length of footage averages out.
SWAY, LEAN = np.radians(10), np.radians(1.5)
# A trunk alone says little: it may be a cyclist's.
TRUNK_LEAN = np.radians(20)
# The same two for the height of feet: placed by two cameras, and by one from a person's apparent size.
STEREO_FLOOR_M, MONO_FLOOR_M = (0.12, 0.02), (0.4, 0.1)
# Samples this close in time show the same lean.
MOMENT_S = 1.0
# One camera cannot see a lean toward itself. Then a person is taken to be roughly across its view.
UNSEEN_LEAN = np.radians(40)
# How many standard deviations from the people's vertical an axis may be, and still be taken for it.
MAX_ARBITRARY_SURPRISE, MAX_SURPRISE = 0.5, 2.5
AXES = {f"{sign}{name}": float(f"{sign}1") * np.eye(3)["XYZ".index(name)] for name in "ZYX" for sign in "+-"}


@dataclass(frozen=True)
class Vertical:
    up: Floats  # [3]
    of_bodies: Floats  # [3, 3] the inverse covariance of directions near it, from how people stand
    of_floor: Floats  # [3, 3] and from where their feet are
    feet: Floats  # [N, 3]

    def surprise(self, axis: Floats) -> float:
        """How many standard deviations `axis` is from the estimate.

        Feet on two levels look like a slope, so they only add to what the bodies say, and at most double it.
        """
        offset = unit(axis - self.up * dot(axis, self.up) + 1e-9) * np.arccos(dot(axis, self.up).clip(-1, 1))
        bodies, floor = offset @ self.of_bodies @ offset, offset @ self.of_floor @ offset
        return float(bodies + min(floor, 3 * bodies)) ** 0.5


def settle_vertical(evidence: Evidence, is_arbitrary: bool) -> Evidence:
    """For a world with no stated vertical. `is_arbitrary` is whether its axes mean nothing, as COLMAP's."""
    # Calibrations made with a hand-held board take one camera for the world.
    fixed = [camera.T_rig_cam for camera in evidence.cameras if camera.trajectory is None]
    is_arbitrary |= any(abs(T[:3, :3] - np.eye(3)).max() < 0.1 for T in fixed)
    limit = MAX_ARBITRARY_SURPRISE if is_arbitrary else MAX_SURPRISE
    found = find_vertical(evidence.ray_samples, evidence.triangulations)
    if found is None or found.surprise(UP) < limit:
        return evidence
    if not is_arbitrary and _cameras_vouch(evidence, found):
        return evidence
    name = min(AXES, key=lambda name: found.surprise(AXES[name]))
    if found.surprise(AXES[name]) < min(limit, MAX_SURPRISE):
        return evidence.changed(
            f"People stand along {name}, so the world was turned to make that +Z.", up=AXES[name]
        )
    note = (
        f"The world was levelled by {np.degrees(np.arccos(found.up[2])):.0f} degrees, from how people stand."
    )
    if evidence.capture.floor_height is not None:
        evidence = Evidence(replace(evidence.capture, floor_height=None))
        note += " The stated floor height no longer applies."
    return evidence.changed(note, up=found.up)


def _cameras_vouch(evidence: Evidence, found: Vertical) -> bool:
    """Whether the world may be right and the people lying or on their hands: its cameras are level in it."""
    poses = np.concatenate([own.T_world_cam for own in evidence.ray_samples])
    heights = np.concatenate([np.nanmax(own.rays[..., 2], 1) for own in evidence.ray_samples])
    is_level, down = abs(poses[:, 2, 0]) < np.sin(np.radians(15)), -poses[:, 2, 1]
    stay_low = not len(found.feet) or np.ptp(np.percentile(found.feet[:, 2], [10, 90])) < 1.0
    look_down_on = stay_low & (down > 0.1) & (heights < 0)
    # One camera is level in some other world too, so it must also look down on the people.
    is_upright = (down > 0.7) & (len(evidence.cameras) > 1 or found.up[2] < -0.5)
    return bool(found.up[2] < 0.65 and np.mean(is_level & (is_upright | look_down_on)) > 0.8)


def find_vertical(
    ray_samples: Sequence[RaySamples], triangulations: Sequence[Triangulations]
) -> Vertical | None:
    """The world must be in metres. None if too few people are seen, or they agree on no direction."""
    rays = np.concatenate([own.rays for own in ray_samples])
    top, middle, bottom = (rays[:, part].mean(1) for part in (SHOULDERS, HIPS, ANKLES))
    is_straight = dot(unit(top - middle), unit(middle - bottom)) > np.cos(np.radians(20))
    is_straight &= norm(middle - bottom) > 1.2 * norm(top - middle)
    bottom = np.where(is_straight[:, None], bottom, middle)
    seen = np.isfinite(top - bottom).all(1)
    if seen.sum() < MIN_BODIES:
        return None
    # Each body and its camera span a plane that holds the vertical.
    normals, is_straight = unit(cross(top, bottom))[seen], is_straight[seen]
    apparent = unit(unit(top - bottom)[seen].sum(0))
    prior = (np.eye(3) - np.outer(apparent, apparent)) / UNSEEN_LEAN**2
    moments = _moments(ray_samples)
    lean = np.sqrt(LEAN**2 + SWAY**2 / max(moments * is_straight.mean(), 0.1))
    trust = np.where(
        is_straight, lean**-2 / max(is_straight.sum(), MIN_BODIES), TRUNK_LEAN**-2 / len(normals)
    )
    ankles, (rough_m, least_m) = _ankles(ray_samples, triangulations)
    up, of_floor, feet = apparent, np.zeros((3, 3)), ankles[:, 0]
    for slack in (4, 2, 1, 1, 1, 1):
        weights = trust / (1 + (normals @ up / (2 * slack * SWAY)) ** 2) ** 2
        of_bodies = prior + 2 * (normals.T * weights) @ normals
        if len(ankles) >= MIN_BODIES:
            feet = ankles[np.arange(len(ankles)), (ankles @ up).argmin(1)]
            weights = 1 / (1 + ((feet @ up - np.median(feet @ up)) / (slack * rough_m / 2)) ** 2) ** 2
            spread = feet - np.average(feet, 0, weights + 1e-12)
            of_floor = (spread.T * weights) @ spread / len(feet) / (least_m**2 + rough_m**2 / moments)
        best = np.linalg.eigh(of_bodies + of_floor)[1][:, 0]
        up = best if best @ apparent >= 0 else -best
    return Vertical(up, of_bodies, of_floor, feet) if np.median(abs(normals @ up)) < 1.5 * SWAY else None


def _moments(ray_samples: Sequence[RaySamples]) -> float:
    """Roughly how many separate moments of separate people there are."""
    seen = [own for own in ray_samples if len(own.time)]
    people = max(len(own.instant) / len(np.unique(own.instant)) for own in seen)
    return people * len(np.unique(np.concatenate([own.time for own in seen]) // MOMENT_S))


def _ankles(
    ray_samples: Sequence[RaySamples], triangulations: Sequence[Triangulations]
) -> tuple[Floats, tuple[float, float]]:
    """Pairs of ankles [N, 2, 3] in the world, and how well their height is known."""

    def whole(parts: list[Floats]) -> Floats:
        ankles = np.concatenate([np.zeros((0, 2, 3)), *parts])
        return ankles[np.isfinite(ankles).all((1, 2))]

    if len(met := whole([shared.points[shared.is_wide, ANKLES] for shared in triangulations])) >= MIN_BODIES:
        return met, STEREO_FLOOR_M
    distances = [USUAL_HEIGHT_M / statures(own.rays_cam).clip(1e-6) for own in ray_samples]
    pairs = zip(ray_samples, distances, strict=True)
    return whole(
        [own.origins[:, None] + own.rays[:, ANKLES] * far[:, None, None] for own, far in pairs]
    ), MONO_FLOOR_M
