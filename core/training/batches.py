"""Training windows, simulated on the training device: performers, seen by rigs, through a faulty detector."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..arrays import cross, dot, like, norm, unit
from ..body.skeleton import KEYPOINT_POINTS, KEYPOINTS
from ..capture import Camera
from ..simulation.detector import DetectorFaults, corrupt
from ..tracking.fit import MAX_GAP_FRAMES
from ..tracking.network.contract import RATE_HZ, WINDOW_FRAMES, NetworkInput, NetworkOutput
from .library import Library
from .performers import Performance, perform
from .rigs import given_rig, random_rig
from .sampler import TorchSampler

# Rough windows add what real footage has: errors of calibration and sync, bias, and hidden far sides.
ROUGH_SHARE = 0.4
# As in tracking, a window is fitted several times, and told more each time: the shares for floor and build.
KNOWN_SHARES = ((0.45, 0.25), (0.82, 0.5), (0.9, 0.85))
RAISED_SHARE = 0.04  # people who stand on something while the floor below is known
FLOOR_ERROR_M, BUILD_ERROR = 0.012, 0.008


class Batch(NamedTuple):
    given: NetworkInput
    truth: Performance

    def at_pass(self, number: int, draft: NetworkOutput | None = None) -> "Batch":
        """With the floor and the build withheld from those windows that do not know them yet."""
        floor, build = self.given.floor, self.given.build.clone()
        if draft:
            # Tracking pools proportions from drafts, and a short track leaves more of their error in them.
            # The window's draw stands for that share.
            build[:, 1:-1] += build[:, -1:] * (draft.fitted_build - self.truth.build)[:, 1:]
        floor, build = (
            torch.cat([values[:, :-1], torch.ones_like(values[:, :1])], 1) * (values[:, -1:] < share)
            for values, share in zip((floor, build), KNOWN_SHARES[number], strict=True)
        )
        return Batch(self.given._replace(floor=floor, build=build), self.truth)


def simulate(library: Library, count: int, slots: int, rig: Sequence[Camera], sampler: TorchSampler) -> Batch:
    """`count` windows, seen by the cameras of `rig`, or else by random rigs of up to `slots` cameras.

    In place of a flag, the floor and the build end in a draw, which `at_pass` turns into one.
    """
    truth = perform(library, count, sampler)
    pelvis = truth.points[:, :, 0]
    origins, forward, half_angle = (
        given_rig(rig, pelvis, sampler) if rig else random_rig(pelvis, slots, sampler)
    )
    slots = origins.shape[2]
    rough = sampler.chance(ROUGH_SHARE, count, 1, 1) * sampler.between(0.2, 1, count, 1, 1)

    def by_view(per_window: Tensor) -> Tensor:
        return per_window.repeat_interleave(slots, 0)

    def views_first(per_slot: Tensor) -> Tensor:
        return per_slot.transpose(1, 2).flatten(0, 1)

    # Detectors' keypoints are not quite the joints, and are off in the same way in every view.
    keypoints = truth.points[:, :, KEYPOINT_POINTS] + 0.009 * rough[..., None] * sampler.sway(
        8.0, count, KEYPOINTS, 3
    )
    rate_hz = _draw_rates(count, slots, sampler)
    points = _misalign(by_view(keypoints), views_first(origins), by_view(rough), rate_hz, sampler)
    in_view = dot(unit(points), views_first(forward)[:, :, None]) > views_first(half_angle)[..., None].cos()
    ticks = ((sampler.seconds[:, None] * rate_hz + sampler.uniform(len(points), 1, 1)) + 1e-3).floor()
    in_view &= (ticks.diff(dim=1, prepend=ticks[:, :1] - 1) > 0) & by_view(_tracked(truth.present, sampler))[
        ..., None
    ]
    hidden = _hidden(points, by_view(truth.turns[:, :, 15, :, 2]), by_view(rough), sampler)
    faults = DetectorFaults(**{name: by_view(value) for name, value in _draw_faults(rough, sampler).items()})
    found, scores = corrupt(points, in_view, hidden, 1 / RATE_HZ, faults, sampler)
    found = _mistake_identity(found, sampler)

    scores = scores.unflatten(0, (count, slots)).transpose(1, 2)
    directions = unit(found).unflatten(0, (count, slots)).transpose(1, 2) * (scores > 0)[..., None]
    floor = FLOOR_ERROR_M * sampler.normal(count, 1) * sampler.between(0.2, 1.5, count, 1)
    floor -= sampler.chance(RAISED_SHARE, count, 1) * sampler.log_between(0.06, 1.2, count, 1)
    build = truth.build + BUILD_ERROR * sampler.normal(*truth.build.shape) * sampler.between(
        0.2, 1.5, count, 1
    )
    known = (torch.cat([values, sampler.uniform(count, 1)], 1) for values in (floor, build))
    return Batch(NetworkInput(*(x.contiguous() for x in (origins, directions, scores, *known))), truth)


def as_draft(answer: NetworkOutput, given: NetworkInput) -> NetworkOutput:
    """An answer as tracking would give it back: held at the nearest pose wherever the track has a gap."""
    seen = given.scores.amax((2, 3)) > 0
    frame = torch.arange(WINDOW_FRAMES, device=seen.device)
    before = torch.where(seen, frame, -WINDOW_FRAMES).cummax(1).values
    after = torch.where(seen, frame, 2 * WINDOW_FRAMES).flip(1).cummin(1).values.flip(1)
    nearest = torch.where(frame - before <= after - frame, before, after)
    rows = torch.where(after - before <= MAX_GAP_FRAMES + 1, frame, nearest).clamp(0, WINDOW_FRAMES - 1)
    at = torch.arange(len(seen), device=seen.device)[:, None], rows
    return NetworkOutput(*(x.detach()[at] for x in answer[:-2]), *(x.detach() for x in answer[-2:]))


def _draw_rates(count: int, slots: int, sampler: TorchSampler) -> Tensor:
    """Images a second for each view. Faster cameras reach the network averaged down to its own rate."""
    kind = sampler.uniform(count, 1)
    rates = torch.where(kind < 0.1, sampler.between(10, 30, count, 1), sampler.between(9, 33, count, slots))
    return torch.where(kind < 0.3, rates, RATE_HZ).clamp(10, RATE_HZ).reshape(-1, 1, 1)


def _tracked(present: Tensor, sampler: TorchSampler) -> Tensor:
    """Tracks start, end and break within a window; a causal window has no future."""
    count, place = len(present), sampler.seconds * RATE_HZ / WINDOW_FRAMES
    early = place < sampler.chance(0.1, count, 1) * sampler.uniform(count, 1) * 0.95
    late = place > 1 - sampler.chance(0.06, count, 1) * sampler.uniform(count, 1) * 0.8
    return present & ~early & ~late & ~sampler.bursts(present.shape, 0.02, 12)


def _misalign(
    keypoints: Tensor, origins: Tensor, rough: Tensor, rate_hz: Tensor, sampler: TorchSampler
) -> Tensor:
    """Keypoints relative to each camera, with its clock and calibration a little wrong."""
    views = len(keypoints)
    late_s = 0.016 * rough * sampler.normal(views, 1, 1)
    late_s = late_s + 0.004 * (rate_hz < RATE_HZ) * sampler.normal(views, WINDOW_FRAMES, 1)
    points = (
        keypoints + torch.gradient(keypoints, dim=1)[0] * RATE_HZ * late_s[..., None] - origins[:, :, None]
    )
    twist = (
        0.003
        * rough[..., None]
        * sampler.normal(views, 1, 1, 3)
        * sampler.log_between(0.2, 2, views, 1, 1, 1)
    )
    return points + cross(twist, points)


def _hidden(points: Tensor, facing: Tensor, rough: Tensor, sampler: TorchSampler) -> Tensor:
    """Keypoints behind other people (one side of the body, for a while) and behind the performer."""
    views, frames = points.shape[:2]
    chest = points[:, :, [5, 6, 11, 12]].mean(2, keepdim=True)
    sight = unit(chest)
    depth = dot(points - chest, sight)
    across = points - chest - depth[..., None] * sight
    cover = 0.3 * sampler.sway(3.0, views, 1, 3) + like((0, 0, -0.15), points)
    passing = sampler.bursts((views, frames, 1), sampler.between(-0.1, 0.45, views, 1, 1), 30)
    behind_other = passing & (norm((across - cover) * like((1, 1, 0.45), points)) < 0.3)
    behind_self = (depth > 0.1) & (norm(across * like((1, 1, 0.4), points)) < 0.17)
    behind_self[:, :, :3] = (dot(facing[:, :, None], sight) > 0.3).expand(-1, -1, 3)
    return behind_other | (behind_self & (rough > 0))


def _draw_faults(rough: Tensor, sampler: TorchSampler) -> dict[str, Tensor]:
    """A detector for each window: good to poor, with scores that mean much or little."""
    each = rough.shape
    grade = (0.22 * sampler.normal(*each) * (1 + 1.5 * rough)).exp()
    blunt = (rough > 0) & sampler.chance(0.4, *each)  # scores near 1 whatever is seen
    return {
        "drift_m": 0.0125 * grade,
        "drift_s": 0.4 * (0.35 * sampler.normal(*each)).exp(),
        "bias_m": 0.022 * rough * sampler.uniform(*each),
        "flicker_m": 0.005 * grade * (0.3 * sampler.normal(*each) * (1 + 2 * rough)).exp(),
        "flicker_rad": sampler.log_between(0.0002, 0.0025, *each),
        "hidden_factor": sampler.between(1.8, 3.8, *each),
        "outlier_share": sampler.between(0, 0.03, *each),
        "stray_share": 0.05 * rough * sampler.uniform(*each),
        "outlier_m": sampler.log_between(0.08, 0.25, *each),
        "swapped_legs_share": sampler.between(0, 0.03, *each) * (1 + 2 * rough),
        "flipped_share": 0.03 * rough * sampler.uniform(*each),
        "missing_keypoint_share": sampler.between(-0.02, 0.08, *each),
        "missing_shins_share": sampler.between(-0.02, 0.12, *each),
        "missing_person_share": sampler.between(-0.01, 0.06, *each),
        "score": torch.where(
            blunt, 0.99, sampler.between(0.8, 0.92, *each) - 0.2 * rough * sampler.uniform(*each)
        ),
        "hidden_score": torch.where(
            blunt, sampler.between(0.5, 0.95, *each), sampler.between(0.25, 0.5, *each)
        ),
        "score_spread": torch.where(
            blunt, sampler.between(0, 0.04, *each), sampler.between(0.05, 0.13, *each)
        ),
        "min_score": sampler.between(0.15, 0.38, *each),
        "has_feet": 1.0 * sampler.chance(0.3, *each),
    }


def _mistake_identity(found: Tensor, sampler: TorchSampler) -> Tensor:
    """Now and then association hands a view someone else who stands in line with the performer."""
    views, frames = found.shape[:2]
    center = found.mean(2, keepdim=True)
    stranger = (found - center).roll(views // 2 + 1, 0) + center + 0.2 * sampler.normal(views, 1, 1, 3)
    mistaken = sampler.bursts((views, frames, 1), sampler.between(-0.03, 0.03, views, 1, 1), 4)
    return torch.where(mistaken[..., None], stranger, found)
