"""Lenses: camera-frame points to pixels and back. OpenCV's axes; (0, 0) is the first pixel's centre.

Every model bends a radius by a polynomial. For a pinhole that radius is the tangent of the angle from the
axis; for a fisheye it is the angle itself, so rays at and past 90 degrees need no special case.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, norm, unit

# The distortion coefficients of each model, in order. Missing ones are zero.
MODELS = {
    "pinhole": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"),
    "kannala-brandt": ("k1", "k2", "k3", "k4"),
    "fisheye624": ("k0", "k1", "k2", "k3", "k4", "k5", "p0", "p1", "s0", "s1", "s2", "s3"),
}
MAX_PINHOLE_ANGLE = np.radians(85)
MAX_ITERATIONS = 20
TOLERANCE_PX = 1e-5


@dataclass(frozen=True)
class Lens:
    model: str  # a key of MODELS
    size: tuple[int, int]  # width, height
    focal: tuple[float, float]
    center: tuple[float, float]
    distortion: tuple[float, ...] = ()

    @property
    def is_fisheye(self) -> bool:
        return self.model != "pinhole"

    @property
    def max_angle(self) -> float:
        """The angle from the axis beyond which the model folds back on itself and means nothing."""
        radius = self._radial_table[0][-1]
        return float(radius if self.is_fisheye else np.arctan(radius))

    def resized(self, size: tuple[int, int]) -> "Lens":
        """The lens of the same images, stretched to `size`."""
        scale = np.divide(size, self.size)
        (fx, fy), (cx, cy) = (scale * self.focal).tolist(), (scale * np.add(self.center, 0.5) - 0.5).tolist()
        return replace(self, size=size, focal=(fx, fy), center=(cx, cy))

    def project(self, points_cam: Floats) -> Floats:
        """Pixels [..., 2] of points [..., 3]; NaN beyond `max_angle`. They may lie outside the image."""
        xy = points_cam[..., :2]
        angle = np.arctan2(norm(xy), points_cam[..., 2])
        angle = np.where(angle <= self.max_angle, angle, np.nan)
        return self._distort(unit(xy) * (angle if self.is_fisheye else np.tan(angle))[..., None])

    def unproject(self, pixels: Floats) -> Floats:
        """Unit rays [..., 3] through pixels [..., 2]; NaN where no ray lands on the pixel.

        FRAME's fixed-point iteration on the angle, with each step taken through a table of the radial
        polynomial's inverse, so that it converges at the rim of a strong fisheye too.
        """
        radii, bent = self._radial_table
        target: Floats = (np.asarray(pixels, float) - self.center) / self.focal
        goal = target
        for _ in range(MAX_ITERATIONS):
            ideal = unit(target) * np.interp(norm(target)[..., None], bent, radii, right=np.nan)
            miss = goal - (self._distort(ideal) - self.center) / self.focal
            unsettled = norm(miss) * self.focal[0] > TOLERANCE_PX
            if not unsettled.any():
                break
            target = target + miss
        radius = np.where(norm(miss) * self.focal[0] < 0.01, norm(ideal), np.nan)[..., None]
        angle = radius if self.is_fisheye else np.arctan(radius)
        return np.concatenate([unit(ideal) * np.sin(angle), np.cos(angle)], -1)

    def contains(self, pixels: Floats) -> Bools:
        """Whether each pixel [..., 2] is in the image."""
        return ((pixels >= -0.5) & (pixels <= np.array(self.size) - 0.5)).all(-1)

    @cached_property
    def _coefficients(self) -> Floats:
        return np.pad(np.array(self.distortion, float), (0, len(MODELS[self.model]) - len(self.distortion)))

    def _gain(self, squared: Floats) -> Floats:
        """The factor by which the lens stretches a radius, from its square."""
        k = self._coefficients
        if self.is_fisheye:
            return np.polyval([*k[:6][::-1], 1], squared)
        return np.polyval([k[4], k[1], k[0], 1], squared) / np.polyval([k[7], k[6], k[5], 1], squared)

    @cached_property
    def _radial_table(self) -> tuple[Floats, Floats]:
        """Radii and what the lens bends them to, as far as that keeps growing."""
        angles = np.linspace(0, np.pi if self.is_fisheye else MAX_PINHOLE_ANGLE, 4096)
        radii = angles if self.is_fisheye else np.tan(angles)
        bent = radii * self._gain(radii**2)
        count = 1 + np.append(np.diff(bent) > 0, False).argmin()
        return radii[:count], bent[:count]

    def _distort(self, ideal: Floats) -> Floats:
        """Pixels of points [..., 2] whose length is the unbent radius."""
        k = self._coefficients
        xy = ideal * self._gain(norm(ideal) ** 2)[..., None]
        if self.model == "pinhole":
            xy = xy + _tangential(ideal, k[[3, 2]])
        elif self.model == "fisheye624":
            squared = norm(xy)[..., None] ** 2
            xy = xy + _tangential(xy, k[6:8]) + squared * (k[[8, 10]] + squared * k[[9, 11]])
        return xy * self.focal + self.center


def _tangential(xy: Floats, p: Floats) -> Floats:
    return 2 * (xy @ p)[..., None] * xy + norm(xy)[..., None] ** 2 * p
