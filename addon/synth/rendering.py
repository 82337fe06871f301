"""Rendering frames of a synthetic data set. This replaces the open file, so it runs in a child process."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bpy
import cv2
import numpy as np
from mathutils import Matrix

from ...core.arrays import Floats, Ints
from ...core.formats.result import read_result
from ...core.geometry.lens import Lens
from ...core.progress import Progress
from ...core.synthesis.layout import Dataset
from ...core.synthesis.pictures import FrameWriter, read_picture
from ...core.synthesis.raster import Raster
from ..animation.poses import playing
from ..takes.cameras import FLIP
from ..takes.lenses import set_lens
from ..takes.placement import Placement
from .staging import open_scene, staged_placement
from .surfaces import SurfaceReader

# If Blender's nearest lens misses by more than this, an ideal one is rendered and remapped.
EXACT_PX = 0.1
# The ideal image is this much finer, so that remapping does not soften it.
OVERSAMPLING = 1.25
MAX_PERSPECTIVE_ANGLE = np.radians(60)


def render_frames(dataset: Dataset, frames: range, progress: Progress) -> None:
    """Those of `frames` that are not there yet."""
    missing = [frame for frame in frames if not dataset.is_rendered(frame)]
    scene = open_scene(dataset.scene)
    placement = staged_placement(scene)
    with TemporaryDirectory(prefix="lamp-mocap-") as scratch:
        is_draft = dataset.recipe.quality == "draft"
        cycles = None if is_draft else Cycles(scene, placement, dataset.recipe.samples, Path(scratch))
        writer, reader = FrameWriter(dataset, read_result(dataset.plan), cycles), SurfaceReader(placement)
        for done, _ in enumerate(playing(scene, placement.frame(dataset.time[missing]))):
            writer.write(missing[done], reader.read())
            progress("Rendering", (done + 1) / len(missing))


class Cycles:
    """Photographs the scene through any of our lenses."""

    def __init__(self, scene: Any, placement: Placement, samples: int, scratch: Path) -> None:
        self.scene, self.placement = scene, placement
        self._lenses: dict[Lens, tuple[Any, Lens, Floats | None]] = {}
        render, cycles = scene.render, scene.cycles
        render.engine, cycles.device, cycles.samples = "CYCLES", "CPU", samples
        cycles.time_limit, cycles.use_denoising = 0, samples > 1 and _can_denoise()
        cycles.denoising_quality, render.use_persistent_data = "BALANCED", True
        # Each of these would move pixels away from their labels, or draw over them.
        render.use_motion_blur = render.use_border = render.use_multiview = render.use_stamp = False
        render.use_compositing = render.use_sequencer = render.film_transparent = False
        if hasattr(render.image_settings, "media_type"):
            render.image_settings.media_type = "IMAGE"
        render.image_settings.file_format, render.filepath = "BMP", str(scratch / "image.bmp")
        scene.timeline_markers.clear()  # they may switch cameras
        scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
        scene.collection.objects.link(scene.camera)

    def __call__(self, raster: Raster, T_world_cam: Floats) -> Ints:
        if raster.lens not in self._lenses:
            self._lenses[raster.lens] = self._nearest_lens(raster)
        camera, render = self.scene.camera, self.scene.render
        camera.data, lens, sources = self._lenses[raster.lens]
        pose = T_world_cam @ FLIP
        pose[:3, 3] = self.placement.to_scene(pose[:3, 3])
        camera.matrix_world = Matrix(pose.tolist())
        render.resolution_x, render.resolution_y, render.resolution_percentage = *lens.size, 100
        render.pixel_aspect_x = render.pixel_aspect_y = 1
        bpy.ops.render.render(write_still=True, layer=bpy.context.view_layer.name)
        image = read_picture(Path(render.filepath))
        return image if sources is None else cv2.remap(image, sources[0], sources[1], cv2.INTER_LINEAR)

    def _nearest_lens(self, raster: Raster) -> tuple[Any, Lens, Floats | None]:
        """Blender's camera, its lens, and if that is not ours, where [2, H, W] our pixels are in it."""
        data, lens, sources = bpy.data.cameras.new("Lens"), raster.lens, None
        data.clip_start, data.clip_end = 0.005 * self.placement.units_per_m, 1e4 * self.placement.units_per_m
        if lens.focal[0] != lens.focal[1] or set_lens(data, lens) > EXACT_PX:
            is_narrow = np.nanmin(raster.rays[..., 2]) > np.cos(MAX_PERSPECTIVE_ANGLE)
            model, focal = "pinhole" if is_narrow else "kannala-brandt", OVERSAMPLING * max(lens.focal)
            sources = Lens(model, (1, 1), (focal, focal), (0, 0)).project(raster.rays)
            low, high = np.nanmin(sources, (0, 1)) - 2, np.nanmax(sources, (0, 1)) + 2
            width, height = np.ceil(high - low).astype(int).tolist()
            lens, sources = (
                Lens(model, (width, height), (focal, focal), (-low[0], -low[1])),
                np.nan_to_num(sources - low).astype(np.float32).transpose(2, 0, 1).copy(),
            )
            set_lens(data, lens)
        return data, lens, sources


def _can_denoise() -> bool:
    """Some distributions build Blender without OpenImageDenoise."""
    import _cycles  # type: ignore[import-not-found]

    return bool(_cycles.with_openimagedenoise)
