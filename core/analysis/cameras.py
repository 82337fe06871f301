"""Naming the camera of a result that disagrees with the rest, and how: turned, or out of step.

Calibration's bundle adjustment does the measuring, with the result's people in place of a first fit.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import cross, dot, norm, unit
from ..body.skeleton import LIMB_KEYPOINTS
from ..calibration.bodies import Body, seen_by_all
from ..calibration.refinement import adjust_some, suspects, turn_deg
from ..geometry.rays import across, cauchy_weight
from ..take import Take

# Smaller faults than these are within what a good calibration and a good detector leave.
MIN_TURN_DEG, MIN_MISS_MM, MIN_LAG_S = 1.0, 30, 0.03
MIN_GAIN = 0.15  # the share of a camera's part of the cost that its turn and delay must explain
# Another camera is as good a suspect if correcting it would remove this much of the same misfit.
RIVAL_SHARE = 0.75
# No camera is suspected while the mean loss of each is under this, and under this many times the least.
SOUND_LOSS, SOUND_RATIO = 1.2, 1.25
SUSPECTS, MAX_FAULTS = 4, 3
# The fitted bodies absorb much of a fault, so the quick look doubts a camera at this share of the least one.
QUICK_SHARE, QUICK_SAMPLES, MIN_OWNED = 0.18, 200, 0.75
ROLL_SHARE = 0.3  # a turn about the line of sight moves rays this much less


@dataclass(frozen=True)
class CameraCheck:
    view: int
    name: str
    miss_mm: float  # the median distance of its rays from where the other cameras put the keypoints
    turn_deg: float  # the turn that would best reconcile it with them
    lag_s: float  # and how late its clock is; negative if early
    rivals: tuple[str, ...] = ()  # cameras whose fault it could as well be

    @property
    def is_turned(self) -> bool:
        return self.turn_deg >= MIN_TURN_DEG and self.miss_mm >= MIN_MISS_MM

    @property
    def is_late(self) -> bool:
        return abs(self.lag_s) >= MIN_LAG_S

    def sentence(self) -> str:
        faults, remedies = [], []
        if self.is_turned:
            faults.append(f"turned by {self.turn_deg:.1f}°")
            remedies.append("calibrate it again")
        if self.is_late:
            faults.append(f"{1e3 * abs(self.lag_s):.0f} ms {'late' if self.lag_s > 0 else 'early'}")
            remedies.append(f"add {-self.lag_s:.3f} to its time_offset")
        doubt = f" (or the fault is in {' or '.join(self.rivals)})" if self.rivals else ""
        return (
            f"Camera {self.name} misses the other cameras' keypoints by {self.miss_mm:.0f} mm, as if "
            f"{' and '.join(faults)}{doubt}: {' and '.join(remedies)}, or leave it out."
        )


def camera_notes(take: Take) -> tuple[str, ...]:
    """The adjustment takes as long as tracking did, so it runs only if a quick look leaves a doubt."""
    if len(take.views) < 2 or all(_seems_sound(take, index) for index in range(len(take.owners))):
        return ()
    return tuple(check.sentence() for check in faulty_cameras(take))


def _seems_sound(take: Take, index: int) -> bool:
    """Whether a camera's detections went to people, and the turn and lag that best explain their misses are
    slight. Those minimise a Cauchy loss of miss - turn x offset - lag velocity, across the rays."""
    view, owners = take.views[index], take.owners[index]
    if not len(owners) or (owners >= 0).mean() < MIN_OWNED:
        return not len(owners)
    normal, moment = np.eye(4), np.zeros(4)
    for track in take.tracks:
        rows = np.flatnonzero(owners == track.person)
        seen = view.detections[rows[:: 1 + len(owners) // QUICK_SAMPLES]]
        if not len(seen):
            continue
        now, later = (track.at(seen.time + s).keypoints[:, LIMB_KEYPOINTS] for s in (0, MIN_LAG_S))
        origins, rays = view.camera.rays(seen.time, seen.keypoints[:, LIMB_KEYPOINTS, :2])
        offsets = now - origins[:, None]
        misses = np.nan_to_num(rays * norm(offsets)[..., None] - offsets, nan=1.0)
        axes = view.camera.T_world_cam(seen.time)[:, None, :3, :3]
        by_turn = cross(axes.swapaxes(2, 3), offsets[:, :, None]).swapaxes(2, 3) * np.radians(MIN_TURN_DEG)
        design = across(unit(offsets)) @ np.concatenate([by_turn, (later - now)[..., None]], 3)
        weight = (
            (seen.keypoints[:, LIMB_KEYPOINTS, 2] > 0) * cauchy_weight(dot(misses, misses), 0.1) / 0.03**2
        )
        normal += np.einsum("nk,nkia,nkib->ab", weight, design, design)
        moment += np.einsum("nk,nkia,nki->a", weight, design, misses)
    turn, lag = np.split(np.linalg.solve(normal, moment), [3])  # in units of the least that is reported
    return bool(norm(turn * (1, 1, ROLL_SHARE)) < QUICK_SHARE and abs(lag[0]) < QUICK_SHARE)


def check_cameras(take: Take) -> list[CameraCheck]:
    """Each camera against all the others. One that shares too little with them is left out."""
    views = list(take.views)
    bodies = [seen_by_all(Body.of(track), views) for track in take.tracks if len(track) > 1]
    seeing = [index for index, view in enumerate(views) if len(view.detections)]
    checks = []
    for index in seeing if bodies and len(seeing) > 1 else ():
        adjustment = adjust_some(views, bodies, [index])
        if len(misses_m := adjustment.first_misses_m(index)):
            old, fixed = views[index], adjustment.views[index]
            lag_s = old.camera.time_offset_s - fixed.camera.time_offset_s
            miss_mm = 1e3 * float(np.median(misses_m))
            checks.append(CameraCheck(index, old.camera.name, miss_mm, turn_deg(old, fixed), lag_s))
    return checks


def faulty_cameras(take: Take) -> list[CameraCheck]:
    """The cameras that are turned or out of step, worst first. Each is mended before the next is sought."""
    views, faulty = list(take.views), list[CameraCheck]()
    people = [Body.of(track) for track in take.tracks if len(track) > 1]
    while people and sum(len(view.detections) > 0 for view in views) > 1 and len(faulty) < MAX_FAULTS:
        bodies = [seen_by_all(body, views) for body in people]
        held = adjust_some(views, bodies)
        losses = (losses := held.mean_losses())[np.isfinite(losses)]
        if not len(losses) or losses.max() < min(SOUND_LOSS, SOUND_RATIO * float(losses.min())):
            break
        found = suspects(views, bodies, held, SUSPECTS)
        if found[0].gain < MIN_GAIN * held.estimate.cost / len(views):
            break
        index, first = found[0].index, found[0].adjustment
        # A delay is measured as if keypoints went straight, so a long one takes a second look.
        fixed = adjust_some(first.views, [seen_by_all(b, first.views) for b in people], [index]).views[index]
        old, rivals = views[index], [s.index for s in found[1:] if s.gain > RIVAL_SHARE * found[0].gain]
        check = CameraCheck(
            index,
            old.camera.name,
            1e3 * float(np.median(first.first_misses_m(index))),
            turn_deg(old, fixed),
            old.camera.time_offset_s - fixed.camera.time_offset_s,
            tuple(views[k].camera.name for k in rivals),
        )
        if not (check.is_turned or check.is_late) or any(other.view == index for other in faulty):
            break
        views[index] = fixed
        faulty.append(check)
    return faulty
