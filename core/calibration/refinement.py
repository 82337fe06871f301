"""Refining a stated calibration that is a little off, and leaving a right one exactly as it is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, norm
from ..capture import View
from ..geometry.rotations import rigid, rotvec_from_matrix
from ..tracking.network.contract import RATE_HZ
from .bodies import Body, fit_bodies, seen_by_all
from .bundle.adjust import Adjustment, Freedom, adjust
from .worlds import levelling, moved_views

# How far off every camera of a careless calibration may be, and one camera that was knocked or started late.
# A centre's freedom is a share of the long side here.
CARELESS = Freedom(np.radians(1.5), 0.04, focal=0.03, distortion=0.01, center_px=0.008, clock_s=0.02)
KNOCKED = Freedom(np.radians(6), 0.03, focal=0.01, clock_s=0.1)
# Detectors' habits let any real calibration be improved a little, and more so in a take of a few poses. A
# wrong one gives up this share of its cost, plus the second over the seconds that people are seen.
MIN_GAIN, HABIT_S = 0.2, 0.7
# One camera takes the blame if freeing it alone gains this share of what freeing them all does.
BLAME_SHARE = 0.8
# The median miss of a camera that fits: in standard deviations (right ones have under 1), and over the usual.
MAX_MISS, MAX_MISS_RATIO = 2.5, 1.8
# A tilt is proven if it is over this angle, and is known better than one person's lean could say.
MIN_TILT, MAX_TILT_SIGMA, LEVELLING_ROUNDS = np.radians(3), np.radians(1), 3
MAX_SURPRISE = 5.0  # a camera that must move by more standard deviations is not a little off, but wrong
WINDOWS, SIGHTINGS = 8, 400


@dataclass(frozen=True)
class Suspect:
    """One camera, adjusted while all the others are held."""

    index: int
    adjustment: Adjustment
    gain: float  # by how much that lowers the cost


def refine_cameras(views: Sequence[View], may_shift_clocks: bool) -> tuple[tuple[View, ...], list[str]]:
    """The views, refined if bundle adjustment clearly improves on them; and a note for each that changed."""
    if not (bodies := _bodies(views)):
        return tuple(views), []
    changed, held = list(range(len(views))), adjust_some(views, bodies)
    best = adjust_some(views, bodies, changed, CARELESS, may_shift_clocks)
    before, gain = held.median_misses(), held.estimate.cost - best.estimate.cost
    seen_s = len(np.unique(np.concatenate([np.round(body.time * RATE_HZ) for body in bodies]))) / RATE_HZ
    if not (before > MAX_MISS).any() and gain < (MIN_GAIN + HABIT_S / seen_s) * held.estimate.cost:
        return tuple(views), []
    if np.isfinite(before).sum() > 2:
        (worst,) = suspects(views, bodies, held, 1, may_shift_clocks)
        if worst.gain > BLAME_SHARE * gain:
            best, changed = worst.adjustment, [worst.index]
    if best.surprise() > MAX_SURPRISE:
        return tuple(views), []
    # The first bodies were bent by the fault, and some were split in two.
    if changed[1:] and (bodies := _bodies(best.views)):
        best = adjust_some(views, bodies, changed, CARELESS, may_shift_clocks)
    after = best.median_misses()
    if (after[changed] > min(MAX_MISS, MAX_MISS_RATIO * float(np.median(after[np.isfinite(after)])))).any():
        return tuple(views), []
    refined = tuple(best.views[k] if k in changed else view for k, view in enumerate(views))
    return refined, [_describe(views[k], refined[k]) for k in changed if np.isfinite(before[k])]


def proven_vertical(views: Sequence[View]) -> Floats | None:
    """The vertical that fitted bodies show, if it is clearly not Z. The network stands people upright in the
    world that it is given, so they are fitted again in the levelled one."""
    turn = np.eye(3)
    for _ in range(LEVELLING_ROUNDS):
        turned = moved_views(views, rigid(turn, np.zeros(3)))
        if not (bodies := _bodies(turned)):
            return None
        found = adjust_some(turned, bodies)
        turn = levelling(found.floor.up) @ turn
        sigma = found.estimate.sigma[found.bundle.at.tilt].max()
        if not found.has_floor or sigma > MAX_TILT_SIGMA or np.arccos(turn[2, 2].clip(max=1)) < MIN_TILT:
            return None
    return turn[2]


def suspects(
    views: Sequence[View], bodies: Sequence[Body], held: Adjustment, count: int, may_shift_clocks: bool = True
) -> list[Suspect]:
    """The `count` cameras that fit worst when all are `held`, with the one that gains most first."""
    costs, found = held.mean_losses(), []
    for index in np.argsort(-costs)[: min(count, np.isfinite(costs).sum())].tolist():
        alone = adjust_some(views, bodies, [index], KNOCKED, may_shift_clocks)
        found.append(Suspect(index, alone, held.estimate.cost - alone.estimate.cost))
    return sorted(found, key=lambda suspect: -suspect.gain)


def adjust_some(
    views: Sequence[View],
    bodies: Sequence[Body],
    free: Collection[int] = (),
    freedom: Freedom = KNOCKED,
    may_shift_clocks: bool = True,
) -> Adjustment:
    """With the cameras whose indices are not in `free` held."""
    freedoms = []
    for index, view in enumerate(views):
        own = replace(freedom, center_px=freedom.center_px * max(view.camera.lens.size))
        if view.camera.trajectory:  # its lens and place on its rig came from a factory
            own = Freedom(mount=own.turn, clock_s=own.clock_s * (len(free) == 1), is_on_rig=True)
        if not may_shift_clocks or (not index and len(free) > 1):
            own = replace(own, clock_s=0.0)
        freedoms.append(own if index in free else Freedom())
    poses = max(SIGHTINGS // len(views), 60)
    return adjust(views, bodies, freedoms, max_poses=poses, max_steps=10 if free else 4)


def turn_deg(old: View, new: View) -> float:
    turn = old.camera.T_rig_cam[:3, :3].T @ new.camera.T_rig_cam[:3, :3]
    return float(np.degrees(norm(rotvec_from_matrix(turn))))


def _bodies(views: Sequence[View]) -> list[Body]:
    return [seen_by_all(body, views) for body in fit_bodies(views, WINDOWS)]


def _describe(old: View, new: View) -> str:
    a, b = old.camera, new.camera
    moved_cm = 100 * norm(b.T_rig_cam[:3, 3] - a.T_rig_cam[:3, 3])
    zoom, center_px = b.lens.focal[0] / a.lens.focal[0] - 1, norm(np.subtract(b.lens.center, a.lens.center))
    late_ms = 1e3 * (b.time_offset_s - a.time_offset_s)
    changes = [
        f"turned by {turn_deg(old, new):.1f}°",
        *[f"moved by {moved_cm:.0f} cm"] * bool(moved_cm >= 0.5),
        *[f"focal length {zoom:+.1%}"] * bool(abs(zoom) >= 0.002),
        *[f"centre moved by {center_px:.0f} px"] * bool(center_px >= 1),
        *[f"clock {late_ms:+.0f} ms"] * bool(abs(late_ms) >= 2),
    ]
    return f"Camera {a.name} did not agree with the people, and was refined: {', '.join(changes)}."
