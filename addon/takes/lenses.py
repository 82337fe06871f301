"""Between calibrated lenses and the lenses of Blender's cameras.

Blender has two lenses to offer: a perspective one without distortion, and a panoramic one whose angle is a
quartic in the radius. Only Cycles renders the second; the viewport and EEVEE show it without distortion.
"""

from typing import Any

import numpy as np
from bpy.types import Camera

from ...core.arrays import Floats, norm, unit
from ...core.errors import InputError
from ...core.geometry.lens import Lens
from ..animation.keys import fcurves_of

SENSOR_WIDTH_MM = 36.0
TOLERANCE_PX = 0.5
# A fisheye's polynomial means little further from the axis than this, where the image is dark anyway.
MAX_FISHEYE_ANGLE = np.radians(110)
# Close to where a calibration folds back on itself, it no longer describes the real lens.
FOLD_MARGIN = 0.9
_CHANNELS = ("lens", "sensor_width", "sensor_height", "shift_x", "shift_y")


def set_lens(camera: Camera, lens: Lens) -> float:
    """Returns the worst error in pixels, when the scene has the lens's size and pixel aspect."""
    (width, height), (fx, fy) = lens.size, lens.focal
    pixels, rays = sample_rays(lens)
    offsets = (pixels - lens.center) * (1, fx / fy)  # in pixels as wide as high
    ideal = np.inf if lens.is_fisheye else norm(rays[:, :2] / rays[:, 2:] * fx - offsets).max(initial=0)
    set_perspective(camera, lens)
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
            camera.shift_y = (lens.center[1] + 0.5 - height / 2) / height
            return error
    return float(ideal)


def set_perspective(camera: Camera, lens: Lens) -> None:
    """The lens without its distortion."""
    (width, height), (fx, fy), (cx, cy) = lens.size, lens.focal, lens.center
    camera.type, camera.sensor_fit, camera.sensor_width = "PERSP", "HORIZONTAL", SENSOR_WIDTH_MM
    camera.lens = fx * SENSOR_WIDTH_MM / width
    camera.shift_x, camera.shift_y = (width / 2 - 0.5 - cx) / width, (cy + 0.5 - height / 2) * fx / fy / width


def sample_rays(lens: Lens) -> tuple[Floats, Floats]:
    """Pixels [N, 2] all over the part of the image that the lens describes, and their rays [N, 3]."""
    pixels = np.stack(np.meshgrid(*(np.linspace(0, side - 1, 41) for side in lens.size)), -1).reshape(-1, 2)
    rays = lens.unproject(pixels)
    seen = rays[:, 2] > np.cos(min(FOLD_MARGIN * lens.max_angle, MAX_FISHEYE_ANGLE))
    return pixels[seen], rays[seen]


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


def read_lens(
    obj: Any, size: tuple[int, int], fx_over_fy: float = 1, distortion: tuple[float, ...] = ()
) -> Lens:
    """The lens of a perspective camera object, for images of `size`."""
    camera, (width, height) = obj.data, size
    if camera.type != "PERSP":
        raise InputError(obj.name, "is not a perspective camera", "Describe its lens in a calibration file")
    if any(curve.data_path in _CHANNELS and len(curve.keyframe_points) > 1 for curve in fcurves_of(camera)):
        raise InputError(obj.name, "has an animated lens", "Use a shot without zoom")
    sensor = camera.sensor_height if camera.sensor_fit == "VERTICAL" else camera.sensor_width
    spans = {"HORIZONTAL": width, "VERTICAL": height * fx_over_fy, "AUTO": max(width, height * fx_over_fy)}
    span = spans[camera.sensor_fit]  # of the sensor, in pixels' widths
    focal = camera.lens / sensor * span
    center = (width / 2 - 0.5 - camera.shift_x * span, height / 2 - 0.5 + camera.shift_y * span / fx_over_fy)
    return Lens("pinhole", size, (focal, focal / fx_over_fy), center, distortion)
