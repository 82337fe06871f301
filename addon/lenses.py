"""Giving a Blender camera a calibrated lens.

Blender has two lenses to offer: a perspective one without distortion, and a panoramic one whose angle is a
quartic in the radius. Only Cycles renders the second; the viewport and EEVEE show it without distortion.
"""

from typing import Any

import numpy as np
from bpy.types import Camera

from ..core.arrays import Floats, norm, unit
from ..core.geometry.lens import Lens

SENSOR_WIDTH_MM = 36.0
TOLERANCE_PX = 0.5
# A fisheye's polynomial means little further from the axis than this, where the image is dark anyway.
MAX_FISHEYE_ANGLE = np.radians(110)


def set_lens(camera: Camera, lens: Lens) -> float:
    """Returns the worst error in pixels, when the scene has the lens's size and pixel aspect."""
    (width, height), (fx, fy), (cx, cy) = lens.size, lens.focal, lens.center
    pixels = np.stack(np.meshgrid(*(np.linspace(0, side - 1, 41) for side in lens.size)), -1).reshape(-1, 2)
    rays = lens.unproject(pixels)
    seen = rays[:, 2] > np.cos(min(0.98 * lens.max_angle, MAX_FISHEYE_ANGLE))
    offsets, rays = (pixels[seen] - lens.center) * (1, fx / fy), rays[seen]  # in pixels as wide as high
    ideal = np.inf if lens.is_fisheye else norm(rays[:, :2] / rays[:, 2:] * fx - offsets).max(initial=0)

    camera.sensor_fit, camera.sensor_width = "HORIZONTAL", SENSOR_WIDTH_MM
    camera.lens = fx * SENSOR_WIDTH_MM / width
    camera.shift_x = (width / 2 - 0.5 - cx) / width
    if ideal > TOLERANCE_PX and len(rays):
        angles = np.arctan2(norm(rays[:, :2]), rays[:, 2])
        quartic, error = _fit_quartic(offsets, rays, angles)
        if error < ideal / 2:
            panorama: Any = camera
            panorama.type, panorama.panorama_type = "PANO", "FISHEYE_LENS_POLYNOMIAL"
            panorama.fisheye_fov = 2 * min(1.03 * angles.max(), lens.max_angle)
            for power, value in enumerate(quartic):
                scaled = -value * (width / SENSOR_WIDTH_MM) ** power
                setattr(panorama, f"fisheye_polynomial_k{power}", scaled)
            camera.shift_y = (cy + 0.5 - height / 2) / height
            return error
    camera.type = "PERSP"
    camera.shift_y = (cy + 0.5 - height / 2) * fx / fy / width
    return float(ideal)


def _fit_quartic(offsets: Floats, rays: Floats, angles: Floats) -> tuple[Floats, float]:
    """Coefficients of the angle in the radius in pixels, lowest first, and the worst error in pixels.

    Lawson's reweighting turns least squares into the fit whose worst error is least.
    """
    radii = norm(offsets)
    reach, powers = radii.max(), np.arange(1, 5)
    terms = (radii[:, None] / reach) ** powers
    weights, px_per_radian = np.ones(len(radii)), np.ones(len(radii))
    for _ in range(30):
        scale = np.sqrt(weights) * px_per_radian
        fit = np.linalg.lstsq(terms * scale[:, None], angles * scale, rcond=None)[0]
        px_per_radian = reach / abs((radii[:, None] / reach) ** (powers - 1) @ (fit * powers))
        outward = (angles - terms @ fit) * px_per_radian
        weights = weights * (abs(outward) + 1e-9)
        weights /= weights.mean()
    error = norm(unit(rays[:, :2]) * (radii + outward)[:, None] - offsets).max()
    return np.append(0, fit / reach**powers), float(error)
