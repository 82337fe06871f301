"""The fixed geometry inside LAMP-Net: where the person roughly is, and what the rays say about an estimate.

It is part of the exported graph, so training and tracking cannot disagree about it. Vectors are kept as
tuples of their components, which compiles to fused kernels and exports to plain element-wise operations.
"""

from typing import TypeAlias

import torch
from torch import Tensor, nn

from ..body.skeleton import COCO, DEFAULT_REST, HIP_KEYPOINTS, KEYPOINT_POINTS
from ..tracking.network.contract import ACROSS_ERROR_M, FORESHORTENING, RANGE_ERROR, SPANS, WINDOW_FRAMES

Vector: TypeAlias = tuple[Tensor, ...]

# Offsets are given to the network at a fine and a coarse scale.
FIRST_SCALES_M, LATER_SCALES_M = (0.3, 1.0), (0.015, 0.12)
RAY_CHANNELS = 6
LEFT_HIP, RIGHT_HIP = HIP_KEYPOINTS
KEYPOINT_FEATURES, BODY_FEATURES = 27 + RAY_CHANNELS, 23


def vdot(a: Vector, b: Vector) -> Tensor:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def vcross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def times(a: Vector, factor: Tensor | float) -> Vector:
    return tuple(x * factor for x in a)


def length(a: Vector) -> Tensor:
    return (vdot(a, a) + 1e-10).sqrt()


def squash(a: Vector, scale: Tensor | float) -> Vector:
    """In units of `scale` when small, and at most 3 long."""
    return times(a, (vdot(a, a) / 9 + scale**2).rsqrt())


def across(u: Vector, weight: Tensor, along: Tensor | float = 0.0) -> Vector:
    """xx, yy, zz, xy, xz, yz of a precision: `weight` across the unit vector `u`, and `along` along it."""
    x, y, z = times(u, along - weight)
    return weight + x * u[0], weight + y * u[1], weight + z * u[2], x * u[1], x * u[2], y * u[2]


def solve(matrix: Vector, b: Vector, ridge: Tensor | float) -> Vector:
    """(matrix + ridge I)^-1 b, for a symmetric matrix given as `across` gives it."""
    xx, yy, zz, xy, xz, yz = matrix
    rows = ((xx + ridge, xy, xz), (xy, yy + ridge, yz), (xz, yz, zz + ridge))
    inverse = (vcross(rows[1], rows[2]), vcross(rows[2], rows[0]), vcross(rows[0], rows[1]))
    return times(tuple(vdot(row, b) for row in inverse), 1 / vdot(rows[0], inverse[0]))


def change(x: Tensor) -> Tensor:
    """The difference from the frame before, along axis 1."""
    return x - torch.cat([x[:, :1], x[:, :-1]], 1)


def _time_kernel(frames: float) -> Tensor:
    """A Gaussian with faint long tails, so that frames far from any ray still get an answer."""
    lag = (torch.arange(WINDOW_FRAMES)[:, None] - torch.arange(WINDOW_FRAMES)) / frames
    return (-(lag**2) / 2).exp() + 1e-3 / (1 + lag**2) ** 2


def _blend(kernel: Tensor, parts: Vector) -> Vector:
    """Each part [B, T] smoothed over time."""
    with torch.autocast(kernel.device.type, enabled=False):
        return tuple((kernel @ torch.stack(parts, -1)).unbind(-1))


class Anchor(nn.Module):
    """A smooth path near the body, and the heading from which it is mostly seen, from the rays alone."""

    kernel: Tensor
    ends: Tensor
    lengths: Tensor

    def __init__(self) -> None:
        super().__init__()
        ends = torch.tensor(SPANS).T
        rest = torch.tensor(DEFAULT_REST[KEYPOINT_POINTS], dtype=torch.float32)
        self.register_buffer("kernel", _time_kernel(6), persistent=False)
        self.register_buffer("ends", ends, persistent=False)
        self.register_buffer("lengths", (rest[ends[0]] - rest[ends[1]]).norm(dim=-1), persistent=False)

    def forward(self, origins: Tensor, directions: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The path [B, T, 3], and the cosine and sine [B, 2] of the heading."""
        rays = directions.unbind(-1)
        sight = tuple((ray * scores).sum(-1) for ray in rays)
        sight = times(sight, 1 / length(sight))
        both = scores[..., self.ends[0]] * scores[..., self.ends[1]]
        angles = length(tuple(ray[..., self.ends[0]] - ray[..., self.ends[1]] for ray in rays))
        spanned = (both * self.lengths).sum(-1)
        reach = ((FORESHORTENING * spanned + 3e-3) / ((both * angles).sum(-1) + 1e-3)).clamp(0.3, 40)
        weight = scores.sum(-1) / COCO
        along = (weight * spanned.clamp(0.02, 1)) / (RANGE_ERROR * reach.clamp(min=1)) ** 2
        xx, yy, zz, xy, xz, yz = precision = across(sight, weight / ACROSS_ERROR_M**2, along)
        guess = minus(origins.unbind(-1), times(sight, -reach))
        moment = tuple(vdot(row, guess) for row in ((xx, xy, xz), (xy, yy, yz), (xz, yz, zz)))
        sums = _blend(self.kernel, tuple(part.sum(2) for part in (*precision, *moment)))
        scale = 1 / (sums[0] + sums[1] + sums[2] + 1e-20)
        path = solve(times(sums[:6], scale), times(sums[6:], scale), 1e-6)
        heading = torch.stack([(part * weight).sum((1, 2)) for part in sight[:2]], -1) + 1e-6
        return torch.stack(path, -1), heading / heading.norm(dim=-1, keepdim=True)


class RayReader(nn.Module):
    """Features of the rays about an estimate of the keypoints. Cameras are pooled, so any number will do.

    A ray is used in Plücker's form about its keypoint: its direction, and its moment, rearranged as the
    offset from the keypoint to the ray. A small network gives each one its weight.
    """

    first: Tensor
    scales: Tensor
    kernels: Tensor

    def __init__(self, first: bool) -> None:
        super().__init__()
        # Tensors, not Python values, so that one compiled graph serves every block.
        self.register_buffer("first", torch.tensor([first]), persistent=False)
        scales = FIRST_SCALES_M if first else LATER_SCALES_M
        self.register_buffer("scales", torch.tensor(scales)[:, None], persistent=False)
        self.ray_weights = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 1 + RAY_CHANNELS))
        self.register_buffer("kernels", torch.stack([_time_kernel(3), _time_kernel(16)]), persistent=False)

    def forward(
        self, origins: Tensor, directions: Tensor, scores: Tensor, estimate: Tensor, floor: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Features [B, T, 21, F] of each keypoint and [B, T, G] of the body, from keypoints [B, T, 21, 3].

        The first estimate is only the anchor, so offsets are measured across the rays themselves. Later
        they are measured across the lines of sight to the estimate, which keeps depth free of bias.
        """
        rays, points, seen = directions.unbind(-1), estimate.unbind(-1), (scores > 0).to(scores.dtype)
        to_point = tuple(
            x[:, :, None] - o[..., None] for x, o in zip(points, origins.unbind(-1), strict=True)
        )
        reach = length(to_point)
        sight = tuple(torch.where(self.first, ray, x / reach) for ray, x in zip(rays, to_point, strict=True))
        depth = torch.where(self.first, vdot(to_point, rays), reach / vdot(rays, sight).clamp(min=0.5))
        offset = times(minus(times(rays, depth), to_point), seen)
        near, far = self.scales.unbind(0)

        miss = length(offset)
        paired = seen * (1 - change(seen).abs())
        flicker = (length(tuple(change(part) for part in offset)) / 0.01).log1p() * paired
        log_miss, count = (miss / near).log1p(), seen.sum(3, keepdim=True) + 1e-3
        cues = (
            *(scores, log_miss, flicker, paired, reach.clamp(min=0.1).log() / 2),
            (log_miss.sum(3, keepdim=True) / count).expand_as(miss),
            (log_miss.sum(2, keepdim=True) / (seen.sum(2, keepdim=True) + 1e-3)).expand_as(miss),
            (log_miss.sum(1, keepdim=True) / (seen.sum(1, keepdim=True) + 1e-3)).expand_as(miss),
        )
        logits = self.ray_weights(torch.stack(cues, -1)).to(scores.dtype)
        weight = scores * logits[..., 0].sigmoid() * 2

        total = weight.sum(2)
        share = 1 / (total + 1e-2)
        precision = tuple(part.sum(2) for part in across(sight, weight))
        moment = tuple((part * weight).sum(2) for part in offset)
        step = solve(precision, moment, 0.05 * total + 1e-2)
        center = tuple((x[:, :, LEFT_HIP, None] + x[:, :, RIGHT_HIP, None]) / 2 for x in points)
        of_keypoints = (
            *squash(step, near),
            *squash(step, far),
            *squash(solve(precision, moment, 1e-3 * total + 1e-3), 0.4),  # depth from a narrow baseline
            *times(precision, share),
            *(total.log1p(), seen.sum(2).log1p()),
            *((part * weight).sum(2) * share for part in sight),
            *times(minus(points, center), 2.0),
            *squash(tuple(change(x) for x in points), 0.02),
            ((points[2] - floor[:, :1, None]) / 0.12).tanh() * floor[:, 1:, None],
        )
        learned = (logits[..., 1:] * seen[..., None]).sum(2) / (seen.sum(2)[..., None] + 1e-3)

        of_body: list[Tensor] = []
        sums = tuple(part.sum(2) for part in (*precision, *moment))
        for kernel in self.kernels.unbind(0):
            smooth = _blend(kernel, sums)
            trace = smooth[0] + smooth[1] + smooth[2] + 1e-3
            matrix = times(smooth[:6], 1 / trace)
            xx, yy, zz, xy, xz, yz = matrix
            volume = vdot((xx, xy, xz), vcross((xy, yy, yz), (xz, yz, zz)))
            of_body += [*squash(solve(matrix, times(smooth[6:], 1 / trace), 5e-5), far / 2), trace.log() / 5]
            of_body.append((volume.abs() + 1e-6).log() / 4 + 2)
        views = seen.amax(3)
        from_camera = tuple(c - o for c, o in zip(center, origins.unbind(-1), strict=True))
        of_body += [(part * views).sum(2) / (views.sum(2) + 1e-3) / 3 for part in from_camera]
        of_body.append((length(from_camera).log() * views).sum(2) / (views.sum(2) + 1e-3))
        # How the cameras move: with planted feet, that gives one moving camera its scale.
        steady = views * (1 - change(views).abs())
        motion = tuple((change(o) * steady).sum(2) / (steady.sum(2) + 1e-3) for o in origins.unbind(-1))
        of_body += [*squash(motion, 0.01), *(c[..., 0] / 2 for c in center)]
        of_body += [(center[2][..., 0] - floor[:, :1]) * floor[:, 1:], views.amax(2)]
        of_body.append(floor[:, 1:].expand_as(of_body[0]))
        return torch.cat([torch.stack(of_keypoints, -1), learned], -1), torch.stack(of_body, -1)
