"""One frame's pictures and labels, from the scene's surfaces and each camera's own lens model."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np

from ..arrays import Floats, Ints, cross, norm, unit
from ..capture import Camera
from ..files import replacing
from ..geometry.rotations import invert
from ..take import Take
from .labels import annotate
from .layout import Dataset
from .raster import Raster

JPEG_QUALITY = 95
# Draft images have no samples to average, so their stair steps are blurred by this much.
DRAFT_BLUR_PX = 0.55
# Makes an image [H, W, 3] of 8-bit BGR for a lens at T_world_cam, in place of the draft one.
Renderer: TypeAlias = Callable[[Raster, Floats], Ints]


@dataclass(frozen=True)
class Surfaces:
    """All that can be seen at one instant."""

    vertices: Floats  # [V, 3] in the world
    triangles: Ints  # [N, 3]
    colors: Floats  # [N, 3] linear RGB
    instances: Ints  # [N] the person's id plus one, or 0
    to_sun: Floats  # [3]
    sky: Floats  # [3] linear RGB

    @cached_property
    def sides(self) -> Floats:
        """[3, N, 3] each triangle's edges."""
        corners = self.vertices.take(self.triangles.T, 0)
        return corners[[1, 2, 0]] - corners

    @cached_property
    def longest_edge(self) -> Floats:
        return norm(self.sides).max(0)

    @cached_property
    def palette(self) -> Ints:
        """[N + 1, 3] 8-bit BGR of each triangle under a soft light, and last the sky's."""
        facing = unit(cross(self.sides[0], self.sides[1])) @ self.to_sun
        light = 0.62 + 0.3 * facing + 0.35 * facing.clip(min=0)
        linear = np.vstack([self.colors * light[:, None], self.sky]).astype(np.float32)
        return (255 * linear[:, ::-1].clip(0, 1) ** (1 / 2.2)).astype(np.uint8)


class FrameWriter:
    def __init__(self, dataset: Dataset, take: Take, renderer: Renderer | None = None) -> None:
        self.dataset, self.take, self.renderer = dataset, take, renderer
        self._rasters = {lens: Raster(lens) for lens in {view.camera.lens for view in take.views}}

    def write(self, frame: int, surfaces: Surfaces) -> None:
        time = np.array([frame / self.dataset.recipe.fps])
        people = {
            track.person: track.at(time).keypoints[0] for track in self.take.tracks if track.covers(time)[0]
        }
        labels = []
        for index, view in enumerate(self.take.views):
            image, distance, mask = self._look(view.camera, time, surfaces)
            labels.append(annotate(view.camera, time, people, distance, mask))
            millimetres = np.where(distance < 65.535, distance * 1000 + 0.5, 0).astype(np.uint16)
            pictures = {"images": image, "depth": millimetres, "masks": mask}
            for layer in self.dataset.layers:
                write_picture(self.dataset.picture(layer, index, frame), pictures[layer])
        with replacing(self.dataset.labels(frame)) as scratch:
            scratch.write_text(json.dumps(labels, separators=(",", ":")))

    def _look(self, camera: Camera, time: Floats, surfaces: Surfaces) -> tuple[Ints, Floats, Ints]:
        """The image, each pixel's distance (NaN outside the image circle) and each pixel's instance."""
        raster, T_world_cam = self._rasters[camera.lens], camera.T_world_cam(time)[0]
        T = invert(T_world_cam)
        ids, distance = raster.draw(
            surfaces.vertices @ T[:3, :3].T + T[:3, 3], surfaces.triangles, surfaces.longest_edge
        )
        image: Any
        if self.renderer:
            image = self.renderer(raster, T_world_cam)
        else:
            image = cv2.GaussianBlur(surfaces.palette.take(ids, 0), (3, 3), DRAFT_BLUR_PX)
        image[~raster.is_lit], distance[~raster.is_lit] = 0, np.nan
        if self.dataset.recipe.grey:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        return image, distance, np.append(surfaces.instances, 0).astype(np.uint8).take(ids)


def write_picture(path: Path, picture: Ints) -> None:
    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY] if path.suffix == ".jpg" else []
    with replacing(path) as scratch:
        scratch.write_bytes(cv2.imencode(path.suffix, picture, options)[1].tobytes())


def read_picture(path: Path) -> Any:
    """8-bit BGR. OpenCV's own reader cannot open every path on Windows."""
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
