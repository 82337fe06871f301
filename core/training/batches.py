"""Training windows, simulated on the training device: performers, seen by rigs, through a faulty detector."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..arrays import cross, dot, unit
from ..body.skeleton import FACE_KEYPOINTS, HEAD, KEYPOINT_POINTS, PELVIS
from ..capture import Camera
from ..geometry.rotations import rotate
from ..tracking.fit import MAX_GAP_FRAMES
from ..tracking.network.contract import RATE_HZ, WINDOW_FRAMES, NetworkInput, NetworkOutput
from ..tracking.network.mirror import mirror_input
from .detectors import detect
from .library import Library
from .performers import Performance, perform
from .rigs import FEW_CAMERAS, given_rig, random_rig, wearer_rig
from .sampler import TorchSampler

# Lifelike windows have what real footage has: freer motion, a trained detector's errors, and calibration and
# sync that are a little off.
LIFELIKE_SHARE = 0.58
WEARER_SHARE = 0.05  # of random rigs
HEADSET_SLIP_M, HEADSET_SLIP_RAD = 0.012, 0.06  # how far a headset sits from where it is said to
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

    def rows(self, rows: slice) -> "Batch":
        return Batch(
            NetworkInput(*(x[rows] for x in self.given)), Performance(*(x[rows] for x in self.truth))
        )

    def mirrored(self) -> "Batch":
        return Batch(mirror_input(self.given), self.truth.mirrored())


def simulate(
    library: Library,
    count: int,
    slots: int,
    rig: Sequence[Camera],
    sampler: TorchSampler,
    lifelike_share: float = LIFELIKE_SHARE,
) -> Batch:
    """`count` windows, seen by the cameras of `rig`, or else by random rigs of up to `slots` cameras.

    In place of a flag, the floor and the build end in a draw, which `at_pass` turns into one.
    """
    lifelike = sampler.chance(lifelike_share, count, 1, 1)
    truth = perform(library, lifelike.flatten(), sampler)
    pelvis, keypoints = truth.points[:, :, PELVIS], truth.points[:, :, KEYPOINT_POINTS]
    views = given_rig(rig, pelvis, sampler) if rig else random_rig(pelvis, slots, sampler)
    worn = sampler.chance(WEARER_SHARE * (not rig and slots == FEW_CAMERAS), count)
    face, head = keypoints[worn, :, FACE_KEYPOINTS], truth.turns[worn, :, HEAD]
    if len(face):
        for values, own in zip(views, wearer_rig(face[:, :, 1:3].mean(2), head, sampler), strict=True):
            values[worn] = own
    origins, forward, half_angle = (values.transpose(1, 2) for values in views)  # [B, K, T, ...]

    rate_hz = _draw_rates(count, origins.shape[1], sampler)
    points = _misalign(keypoints, origins, lifelike * sampler.uniform(count, 1, 1), rate_hz, sampler)
    in_view = dot(unit(points), forward[..., None, :]) > half_angle[..., None].cos()
    ticks = (sampler.seconds * rate_hz + sampler.uniform(*rate_hz.shape) + 1e-3).floor()
    exposed = (ticks.diff(prepend=ticks[..., :1] - 1) > 0) & (
        tracked := _tracked(truth.present, sampler)[:, None]
    )
    found, scores = detect(truth, points, in_view & exposed[..., None], lifelike, sampler)
    if len(face):
        found[worn, 2:, :, FACE_KEYPOINTS] = (
            _slipped(face, head, sampler)[:, None] - origins[worn, 2:, :, None]
        )
        scores[worn, 2:, :, FACE_KEYPOINTS] = tracked[worn, ..., None].float()
    rays = (x.transpose(1, 2) for x in (origins, unit(found) * (scores > 0)[..., None], scores))

    floor = FLOOR_ERROR_M * sampler.normal(count, 1) * sampler.between(0.2, 1.5, count, 1)
    floor -= sampler.chance(RAISED_SHARE, count, 1) * sampler.log_between(0.06, 1.2, count, 1)
    build = truth.build + BUILD_ERROR * sampler.normal(*truth.build.shape) * sampler.between(
        0.2, 1.5, count, 1
    )
    known = (torch.cat([values, sampler.uniform(count, 1)], 1) for values in (floor, build))
    return Batch(NetworkInput(*(x.contiguous() for x in (*rays, *known))), truth)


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
    return torch.where(kind < 0.3, rates, RATE_HZ).clamp(10, RATE_HZ)[..., None]


def _tracked(present: Tensor, sampler: TorchSampler) -> Tensor:
    """Tracks start, end and break within a window; a causal window has no future."""
    count, place = len(present), sampler.seconds * RATE_HZ / WINDOW_FRAMES
    early = place < sampler.chance(0.1, count, 1) * sampler.uniform(count, 1) * 0.95
    late = place > 1 - sampler.chance(0.06, count, 1) * sampler.uniform(count, 1) * 0.8
    return present & ~early & ~late & ~sampler.bursts(present.shape, 0.02, 12)


def _misalign(
    keypoints: Tensor, origins: Tensor, amount: Tensor, rate_hz: Tensor, sampler: TorchSampler
) -> Tensor:
    """Keypoints [B, K, T, 21, 3] relative to each camera, with its clock and calibration a little wrong."""
    each = origins.shape[:2]
    late_s = 0.016 * amount * sampler.normal(*each, 1)
    late_s = late_s + 0.004 * (rate_hz < RATE_HZ) * sampler.normal(*each, WINDOW_FRAMES)
    velocity = torch.gradient(keypoints, dim=1)[0] * RATE_HZ
    points = keypoints[:, None] + velocity[:, None] * late_s[..., None, None] - origins[..., None, :]
    twist = 0.003 * amount * sampler.normal(*each, 3) * sampler.log_between(0.2, 2, *each, 1)
    return points + cross(twist[:, :, None, None], points)


def _slipped(face: Tensor, head: Tensor, sampler: TorchSampler) -> Tensor:
    """The face's keypoints [B, T, 5, 3] as a headset's pose gives them."""
    shift, turn = (
        rotate(head, x * sampler.normal(len(face), 1, 3)) for x in (HEADSET_SLIP_M, HEADSET_SLIP_RAD)
    )
    return face + shift[:, :, None] + cross(turn[:, :, None], face - face.mean(2, keepdim=True))
