"""Drawing triangles through any lens: which triangle each pixel's ray meets first, and how far away.

Every pixel is tested with its own ray, so straight edges bend exactly as the lens bends them. A small
triangle is tested at the pixels between its projected corners. A large one, which may wrap around the
camera, is tested in the tiles whose cone of rays it touches.
"""

from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats, Ints, cross, dot, norm, unit
from ..geometry.lens import Lens

# Further from the axis than this, a calibration means little and real images are dark.
MAX_ANGLE = np.radians(108)
# A triangle is small if its edges are under both of these.
SMALL_PX, SMALL_RAD = 12, 0.04
# An edge of a small triangle bows out from between its corners by less than this.
BOW_PX = 0.15
TILE_PX, SPLIT, LEVELS = 8, 4, 3  # the smallest tiles; each level joins SPLIT by SPLIT of the one below
# Triangles, and tiles, handled at once: these bound the memory.
TRIANGLE_BATCH, TILE_BATCH = 30_000, 2048
_ON_EDGE = -1e-12


def pixel_rays(lens: Lens) -> Floats:
    """[H, W, 3] each pixel's unit ray; NaN outside the lens's image circle."""
    columns = np.arange(lens.size[0], dtype=float)
    bands = np.array_split(np.arange(lens.size[1]), -(-lens.size[1] // 32))
    rays = np.concatenate([lens.unproject(np.stack(np.meshgrid(columns, rows), -1)) for rows in bands])
    rays[~(rays[..., 2] > np.cos(min(0.97 * lens.max_angle, MAX_ANGLE)))] = np.nan
    return rays


class Raster:
    """What one lens needs to draw, worked out once."""

    def __init__(self, lens: Lens) -> None:
        self.lens, self.rays = lens, pixel_rays(lens)
        width, height = lens.size
        side = TILE_PX * SPLIT ** (LEVELS - 1)
        padding = ((0, -height % side), (0, -width % side))
        # Pixels in the order of nested tiles: tile i of a level holds tiles 16 i to 16 i + 15 of the next.
        pixels = np.pad(np.arange(width * height).reshape(height, width), padding, constant_values=-1)
        nest = (*[SPLIT] * (LEVELS - 1), TILE_PX)
        pixels = pixels.reshape(len(pixels) // side, *nest, -1, *nest)
        self._tile_pixels = pixels.transpose(
            np.arange(pixels.ndim).reshape(2, -1).T.ravel().tolist()
        ).reshape(-1, TILE_PX**2)
        rays = np.where(self._tile_pixels[..., None] < 0, np.nan, self.rays.reshape(-1, 3)[self._tile_pixels])
        self._tile_rays = np.ascontiguousarray(rays.swapaxes(1, 2))
        self._cones = [_cones(rays.reshape(-1, (side // SPLIT**level) ** 2, 3)) for level in range(LEVELS)]

    @cached_property
    def is_lit(self) -> Bools:
        """[H, W] inside the image circle."""
        return ~np.isnan(self.rays[..., 0])

    def draw(self, vertices_cam: Floats, triangles: Ints, longest_edge: Floats) -> tuple[Ints, Floats]:
        """For each pixel [H, W]: the nearest of the triangles [N, 3] or -1, and its distance or infinity."""
        nearest = np.zeros(self.is_lit.size, np.int64)  # the bits of 1 / distance, then the triangle's index
        corners = np.ascontiguousarray(triangles.T)
        is_small = (
            longest_edge < min(SMALL_PX / max(self.lens.focal), SMALL_RAD) * norm(vertices_cam)[corners[0]]
        )
        pixels = self.lens.project(vertices_cam).T.take(corners, 1)
        low = [np.ceil(axis.min(0) - BOW_PX).clip(min=0) for axis in pixels]
        high = [
            np.floor(axis.max(0) + BOW_PX).clip(max=n - 1)
            for axis, n in zip(pixels, self.lens.size, strict=True)
        ]
        small = np.flatnonzero(is_small & (low[0] <= high[0]) & (low[1] <= high[1]))
        for ids in _batches(small, TRIANGLE_BATCH):
            box = (axis[ids].astype(int) for axis in (*low, *high))
            self._draw_small(nearest, ids, _edges(vertices_cam[corners[:, ids]]), *box)
        for ids in _batches(np.flatnonzero(~is_small), TRIANGLE_BATCH // 10):
            self._draw_large(nearest, ids, vertices_cam[corners[:, ids]])
        nearest = nearest.reshape(self.is_lit.shape)
        with np.errstate(divide="ignore"):
            return (nearest & 0xFFFFFFFF) - 1, 1 / (nearest >> 32).astype(np.int32).view(np.float32)

    def _draw_small(
        self, nearest: Ints, ids: Ints, edges: Floats, left: Ints, top: Ints, right: Ints, bottom: Ints
    ) -> None:
        width = right - left + 1
        area = width * (bottom - top + 1)
        owner = np.repeat(np.arange(len(ids)), area)
        row, column = np.divmod(np.arange(len(owner)) - (area.cumsum() - area)[owner], width[owner])
        pixel = (top[owner] + row) * self.lens.size[0] + left[owner] + column
        weights = np.einsum("nij,nj->in", edges.take(owner, 0), self.rays.reshape(-1, 3).take(pixel, 0))
        hit = np.flatnonzero((weights > _ON_EDGE).all(0))
        _keep_nearest(nearest, pixel[hit], weights.sum(0)[hit], ids[owner[hit]])

    def _draw_large(self, nearest: Ints, ids: Ints, corners: Floats) -> None:
        edges = _edges(corners)
        normals, (middle, spread) = unit(edges), _cones(unit(corners).swapaxes(0, 1))
        spread[spread > 1] = 2  # a cone this wide does not hold its triangle
        owner, tile = np.arange(len(ids)), np.zeros(len(ids), int)
        for level, (centers, radii) in enumerate(self._cones):
            branches = SPLIT**2 if level else len(radii)
            axes, reach = centers.reshape(-1, branches, 3)[tile], radii.reshape(-1, branches)[tile]
            touched = (normals[owner] @ axes.swapaxes(1, 2) > -reach[:, None]).all(1)
            touched &= norm(axes - middle[owner, None]) < reach + spread[owner, None]
            pair, branch = np.nonzero(touched)
            owner, tile = owner[pair], tile[pair] * branches + branch
        for pairs in _batches(np.arange(len(owner)), TILE_BATCH):
            a, b, c = (edges[owner[pairs]] @ self._tile_rays[tile[pairs]]).swapaxes(0, 1)
            hit = (a > _ON_EDGE) & (b > _ON_EDGE) & (c > _ON_EDGE)
            hit_ids = np.repeat(ids[owner[pairs]], hit.sum(1))
            _keep_nearest(nearest, self._tile_pixels[tile[pairs]][hit], (a + b + c)[hit], hit_ids)


def _batches(items: Ints, size: int) -> list[Ints]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _cones(rays: Floats) -> tuple[Floats, Floats]:
    """The axis [K, 3] of each bundle of unit rays [K, n, 3], and the chord from it to the furthest ray."""
    axes = unit(np.nansum(rays, 1))
    return axes, np.fmax.reduce(norm(rays - axes[:, None]), 1) + 1e-9


def _edges(corners: Floats) -> Floats:
    """[N, 3, 3] from corners [3, N, 3]: the matrices that take a ray to its barycentric weights over its
    distance. It meets the triangle if all three are positive. NaN for a triangle seen edge on."""
    a, b, c = corners
    normals = np.stack([cross(b, c), cross(c, a), cross(a, b)], 1)
    volume = dot(a, normals[:, 0])
    return normals / np.where(abs(volume) > 1e-14, volume, np.nan)[:, None, None]


def _keep_nearest(nearest: Ints, pixels: Ints, nearness: Floats, ids: Ints) -> None:
    """Positive floats sort as their bits do, so one integer maximum settles both distance and triangle."""
    np.maximum.at(
        nearest, pixels, nearness.astype(np.float32).view(np.int32).astype(np.int64) << 32 | ids + 1
    )
