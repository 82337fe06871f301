"""Upright, undistorted square views into a camera's image, which is all that the networks ever see.

A window is two unit rays [2, 3]: through its centre, and through the middle of its top edge. It projects
stereographically. That is a pinhole for someone far away, and keeps the proportions of someone very near.
Places in a window run from -1 to 1, rightward and downward.
"""

from copy import copy

import cv2
import numpy as np

from ..arrays import Bools, Floats, Image, cross, dot, norm, unit
from ..geometry.lens import Lens

# The lens is evaluated once in this many pixels of a window, and interpolated between.
GRID_PX = 8
# A window that spans more than twice this angle shows people too bent to recognise.
MAX_SEARCH_ANGLE = np.radians(50)
# Neighbouring search windows start this share of a window apart.
SEARCH_STRIDE = 0.7
# The networks miss people in dim images, as a headset's often are. Their highlights are raised to this.
LIT_LEVEL, MAX_GAIN = 200.0, 8.0
# What is painted out is filled in from around it at this size, so that no outline of a person is left.
FILL_PX = 64


def rays_through(window: Floats, places: Floats) -> Floats:
    """Unit rays [..., 3] through places [..., 2]."""
    axes, tangent = _frame(window)
    flat = places * tangent
    squared = dot(flat, flat)[..., None]
    return np.concatenate([2 * flat, 1 - squared], -1) / (1 + squared) @ axes


def places_of(window: Floats, rays: Floats) -> Floats:
    axes, tangent = _frame(window)
    local = rays @ axes.T
    return local[..., :2] / (1 + local[..., 2:]).clip(1e-9) / tangent


def _frame(window: Floats) -> tuple[Floats, float]:
    """The window's right, down and forward as rows, and the tangent of half the angle to its edge."""
    center, top = window
    down = unit(center * dot(center, top) - top)
    return np.stack([cross(down, center), down, center]), float(norm(center - top) / norm(center + top))


def upright(center: Floats, up: Floats, half_angle: float) -> Floats:
    """The window around a ray whose top is toward `up`."""
    up = up + 1e-6 * np.array([0.3, -0.9, 0.1])  # so that looking straight down has a top too
    return np.stack(
        [center, center * np.cos(half_angle) + unit(up - center * dot(center, up)) * np.sin(half_angle)]
    )


def reach(window: Floats) -> float:
    """From its centre to its top: nearly the angle between them."""
    return float(norm(window[1] - window[0]))


def turned(window: Floats, degrees: float) -> Floats:
    """The window with its top turned clockwise."""
    angle = np.radians(degrees)
    return rays_through(window, np.array([(0, 0), (np.sin(angle), -np.cos(angle))]))


def misframing(window: Floats, other: Floats) -> float:
    """How far the centre or the top of one window lies from the other's, in half heights of the other."""
    return float(norm(window - other).max()) / reach(other)


def distances_to(strokes: Floats, rays: Floats) -> Floats:
    """[N, S] from rays [N, 3] to the strokes between rays [S, 2, 3]."""
    offsets, spans = rays[:, None] - strokes[:, 0], strokes[:, 1] - strokes[:, 0]
    along = (dot(offsets, spans) / (dot(spans, spans) + 1e-18)).clip(0, 1)
    return norm(offsets - along[..., None] * spans)


def search_areas(lens: Lens, halvings: int) -> list[list[tuple[Floats, float]]]:
    """The centres and half angles of windows that cover the image: coarsely, and then ever more finely."""
    size = np.array(lens.size, float)
    side = min(
        size.max(), 2 * lens.focal[0] * (MAX_SEARCH_ANGLE if lens.is_fisheye else np.tan(MAX_SEARCH_ANGLE))
    )
    levels = []
    for _ in range(halvings + 1):
        counts = 1 + np.ceil((size - 1.15 * side).clip(0) / (SEARCH_STRIDE * side)).astype(int)
        spans = (size - side) / 2 * (counts > 1)
        xs, ys = (np.linspace(-span, span, count) for span, count in zip(spans, counts, strict=True))
        centers = lens.unproject(np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2) + size / 2)
        half = side / 2 / lens.focal[0]
        levels.append(
            [(ray, half if lens.is_fisheye else np.arctan(half)) for ray in centers if np.isfinite(ray[0])]
        )
        side *= 0.56
    return levels


class Picture:
    """One frame, to cut windows out of. They are in the world's axes, to stay on people as a camera turns."""

    def __init__(self, image: Image, lens: Lens, R_world_cam: Floats | None = None) -> None:
        self.lens, self.R_world_cam = lens, np.eye(3) if R_world_cam is None else R_world_cam
        self._pyramid = {0: image}
        self._covers: tuple[Floats, Floats] = np.zeros((0, 2, 3)), np.zeros(0)

    def covering(self, strokes: Floats, radii: Floats) -> "Picture":
        """The same frame, with strokes between rays [S, 2, 3], of angular radii [S], painted out."""
        covered = copy(self)
        covered._covers = strokes, radii
        return covered

    def shows(self, rays: Floats) -> Bools:
        """[N] whether rays [N, 3] lie in the image, and are not painted out."""
        strokes, radii = self._covers
        return self.lens.contains(self.pixels(rays)) & (distances_to(strokes, rays) > radii).all(1)

    def pixels(self, rays: Floats) -> Floats:
        return self.lens.project(rays @ self.R_world_cam)

    def rays(self, pixels: Floats) -> Floats:
        return self.lens.unproject(pixels) @ self.R_world_cam.T

    def cut(self, window: Floats, side: int) -> Image:
        """[side, side, 3], black outside the image."""
        cells = -(-side // GRID_PX)
        ticks = (np.arange(-1, cells + 1) + 0.5) * (2 * GRID_PX / side) - 1  # a cell wider on every side
        grid = self.pixels(rays_through(window, np.stack(np.meshgrid(ticks, ticks), -1)))
        step = 4 * _frame(window)[1] * self.lens.focal[0] / side  # of the image, per pixel of the window
        level = int(np.clip(np.log2(step) + 0.25, 0, np.log2(min(self.lens.size) / 8).clip(0)))
        grid = np.nan_to_num((grid + 0.5) / 2**level - 0.5, nan=-3e4).clip(-3e4, 3e4).astype(np.float32)
        dense = cv2.resize(grid, None, fx=GRID_PX, fy=GRID_PX)[GRID_PX:, GRID_PX:][:side, :side]
        cut = cv2.remap(self.halved(level), dense[..., 0], dense[..., 1], cv2.INTER_LINEAR)
        if len(self._covers[0]):
            cut = _painted_out(np.asarray(cut, np.uint8), window, *self._covers)
        gain = LIT_LEVEL / np.clip(np.percentile(cut[::4, ::4], 99.5), LIT_LEVEL / MAX_GAIN, LIT_LEVEL)
        return np.asarray(cv2.convertScaleAbs(cut, alpha=gain), np.uint8)

    def halved(self, times: int) -> Image:
        """Sampling a large person straight from the image would alias."""
        if times not in self._pyramid:  # two threads may both do it, to the same end
            smaller = cv2.resize(self.halved(times - 1), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            self._pyramid[times] = np.asarray(smaller, np.uint8)
        return self._pyramid[times]


def _painted_out(cut: Image, window: Floats, strokes: Floats, radii: Floats) -> Image:
    side, mask = len(cut), np.zeros(cut.shape[:2], np.uint8)
    ends = ((places_of(window, strokes).clip(-9, 9) + 1) * side / 2).astype(int).tolist()
    for (start, end), width in zip(
        ends, np.ceil(radii / reach(window) * side).astype(int).tolist(), strict=True
    ):
        cv2.line(mask, start, end, (255,), width)
    small, holes = (cv2.resize(own, (FILL_PX, FILL_PX), interpolation=cv2.INTER_AREA) for own in (cut, mask))
    fill = cv2.resize(cv2.inpaint(small, holes, 3, cv2.INPAINT_TELEA), (side, side))
    return np.where(mask[..., None], fill, cut)
