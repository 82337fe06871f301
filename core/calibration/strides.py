"""What planted feet say of a moving camera: they stay put only if its path and its scale are right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, dot, norm, unit
from ..body.skeleton import USUAL_HEIGHT_M
from ..capture import Camera, View
from .ray_samples import ANKLES, RaySamples, directions, instants_of, least, sample_rays, statures, together

# Shorter than a walker's foot stays down, and long enough for a camera to move.
INTERVAL_S = 0.2
SAMPLES = 240
MIN_STRIDES = 25
# An ankle's apparent movement in that time while it is planted: the detector's noise.
STILL_M = 0.03
# At the right scale, people who walk or stand are still in more of the samples than this.
MIN_STILLNESS = 0.45
SCALES = np.geomspace(1e-4, 1e3, 400)


@dataclass(frozen=True)
class Strides:
    """For each ankle [N, 2, 3], how it moved across the line of sight: `own + scale * camera`."""

    own: Floats  # metres
    camera: Floats  # the world's units

    def stillness(self, scales: Floats) -> Floats:
        """For each scale, the share of samples in which a foot stayed put."""
        s = scales[:, None, None]
        moved = (
            dot(self.own, self.own)
            + 2 * s * dot(self.own, self.camera)
            + s**2 * dot(self.camera, self.camera)
        )
        return (1 / (1 + moved.min(-1) / STILL_M**2)).mean(-1)


def sample_strides(views: Sequence[View]) -> list[tuple[RaySamples, RaySamples]]:
    """For each moving camera, people at some instants and a moment later."""
    moving = [view for view in views if view.camera.trajectory is not None]
    instants = [instants_of(view.detections.time, SAMPLES // len(moving) + 1) for view in moving]
    return [
        (sample_rays(view, at), sample_rays(view, at + INTERVAL_S))
        for view, at in zip(moving, instants, strict=True)
    ]


def strides_of(samples: Sequence[tuple[RaySamples, RaySamples]], cameras: Sequence[Camera]) -> Strides | None:
    """With the cameras posed as given; None if feet are seen too seldom."""
    by_name = {camera.name: camera for camera in cameras}
    owns: list[Floats] = [np.zeros((0, 2, 3))]
    shifts = owns.copy()
    for sample in samples:
        a, b = (ray_samples.seen_by(by_name[ray_samples.camera.name]) for ray_samples in sample)
        i, j = together(a.instant, b.instant)
        same = least(
            i, norm(directions(a)[i] - directions(b)[j]) / a.sizes[i] + abs(np.log(a.sizes[i] / b.sizes[j]))
        )
        i, j = i[same], j[same]
        apparent = (statures(a.rays_cam[i]) + statures(b.rays_cam[j])) / 2
        sight = unit(a.rays[i, ANKLES] + b.rays[j, ANKLES])
        shift = (b.origins[j] - a.origins[i])[:, None]
        owns.append(
            (b.rays[j, ANKLES] - a.rays[i, ANKLES]) * (USUAL_HEIGHT_M / apparent.clip(1e-6))[:, None, None]
        )
        shifts.append(shift - sight * dot(shift, sight)[..., None])
    own, camera = np.concatenate(owns), np.concatenate(shifts)
    seen = np.isfinite(own).all((1, 2))
    return Strides(own[seen], camera[seen]) if seen.sum() >= MIN_STRIDES else None
