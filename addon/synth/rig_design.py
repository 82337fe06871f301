"""A rig as cameras in the scene: adding one, reading it back as the user has placed it, and its coverage."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Object, Scene

from ...core.capture import Camera, Capture, View
from ...core.errors import InputError
from ...core.formats.native import write_capture
from ...core.geometry.lens import Lens
from ...core.simulation.presets import PRESETS
from ...core.simulation.rigs import rig_and_mount
from ...core.synthesis.coverage import floor_coverage
from ..settings import user_path
from ..takes.cameras import build_cameras
from ..takes.lenses import read_lens
from ..takes.lookup import CAMERA, members, properties, remove_objects, takes_in
from ..takes.scene_rig import posed_camera
from .painting import painted_quads
from .staging import scene_floor, scene_placement
from .synth_settings import FILE, SCENE_CAMERAS, USUAL, calibrated_lens, lens_settings, synth_settings

COVERAGE = "COVERAGE"  # the role of the map's object
# Seen by one, two, three, and four or more cameras. They grow lighter, so they read without colour too.
COVERAGE_COLORS = {
    "1 camera": (0.06, 0.04, 0.25),
    "2 cameras": (0.02, 0.22, 0.3),
    "3 cameras": (0.08, 0.55, 0.15),
    "4 or more cameras": (0.9, 0.8, 0.03),
}


def chosen_rig(scene: Scene) -> tuple[tuple[Camera, ...], str]:
    """The panel's rig over a floor at zero, and its mount."""
    settings = synth_settings(scene)
    if settings.rig == SCENE_CAMERAS:
        cameras, mount = _read_cameras(scene), "fixed"
    elif settings.rig == FILE and not settings.rig_file:
        raise InputError("Calibration", "is empty", "Choose a file, or another rig")
    else:
        cameras, mount = rig_and_mount(user_path(settings.rig_file) if settings.rig == FILE else settings.rig)
    return cameras, mount if settings.mount == USUAL else settings.mount


def save_rig(scene: Scene, folder: Path) -> str:
    """Write the panel's rig as a capture without detections. Returns its mount, which that leaves out."""
    cameras, mount = chosen_rig(scene)
    if any(folder.glob("[!.]*")):
        raise InputError(folder, "is not empty", "Choose an empty folder, or type the name of a new one")
    write_capture(Capture("Rig", tuple(map(View, cameras)), floor_height=0.0), folder)
    return mount


def add_rig(scene: Scene) -> Collection:
    """Turn the panel's preset or calibration into cameras of the scene, which then are the panel's rig."""
    settings = synth_settings(scene)
    cameras, settings.mount = chosen_rig(scene)
    collection = bpy.data.collections.new(PRESETS.get(settings.rig, ("Rig",))[0].partition(":")[0])
    scene.collection.children.link(collection)
    build_cameras(collection, cameras, scene_placement(scene, scene_floor(scene)))
    for obj, camera in zip(members(collection, CAMERA).values(), cameras, strict=True):
        lens, kept = camera.lens, lens_settings(obj)
        kept.size, kept.focal, kept.shift = (
            lens.size,
            lens.focal,
            np.subtract(lens.center, (np.array(lens.size) - 1) / 2),
        )
        kept.distortion[: len(lens.distortion)] = lens.distortion
        kept.model, obj.rotation_mode = lens.model, "XYZ"
    settings.rig, settings.cameras = SCENE_CAMERAS, collection
    return collection


def _read_cameras(scene: Scene) -> tuple[Camera, ...]:
    settings = synth_settings(scene)
    tracked = {obj for take in takes_in(scene) for obj in take.all_objects}
    objects = settings.cameras.all_objects if settings.cameras else set(scene.objects) - tracked
    objects = sorted((obj for obj in objects if obj.type == "CAMERA"), key=lambda obj: obj.name)
    if not objects:
        raise InputError((settings.cameras or scene).name, "has no camera", "Add one, or choose a preset")
    placement = scene_placement(scene, scene_floor(scene))
    frames = placement.frame(np.arange(int(settings.seconds * settings.fps) + 1) / settings.fps)
    return tuple(posed_camera(obj, _lens_of(obj, scene), scene, placement, frames) for obj in objects)


def _lens_of(camera: Object, scene: Scene) -> Lens:
    render = scene.render
    width, height = (
        side * render.resolution_percentage // 100 for side in (render.resolution_x, render.resolution_y)
    )
    aspect = render.pixel_aspect_y / render.pixel_aspect_x
    return calibrated_lens(lens_settings(camera)) or read_lens(camera, (width, height), aspect)


def show_coverage(scene: Scene) -> dict[str, float]:
    """Lay a map on the floor, in place of any earlier one. Returns the square metres of each colour."""
    coverage = floor_coverage(chosen_rig(scene)[0])
    hide_coverage(scene)
    counts = coverage.cameras.round().clip(max=len(COVERAGE_COLORS)).astype(int)
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * coverage.cell_m / 2
    quads = np.pad(coverage.xy[counts > 0, None] + square, ((0, 0), (0, 0), (0, 1)), constant_values=0.005)
    quads = scene_placement(scene, scene_floor(scene)).to_scene(quads)
    obj: Any = painted_quads("Coverage", quads, list(COVERAGE_COLORS.items()), counts[counts > 0] - 1)
    properties(obj).role, obj.hide_render, obj.hide_select = COVERAGE, True, True
    scene.collection.objects.link(obj)
    return {name: (counts == n).sum() * coverage.cell_m**2 for n, name in enumerate(COVERAGE_COLORS, 1)}


def hide_coverage(scene: Scene) -> None:
    remove_objects([obj for obj in scene.objects if properties(obj).role == COVERAGE])
