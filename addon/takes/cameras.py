"""The rig's cameras as objects. Moving ones are children of an empty that carries their rig's trajectory."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Collection, Object, Scene
from mathutils import Matrix

from ...core.capture import Camera
from ...core.geometry.lens import Lens
from ...core.geometry.rotations import continuous
from ...core.geometry.trajectory import Trajectory
from ..animation.keys import new_action, write_keys
from .lens_shader import can_shade_lenses, set_shader_lens
from .lenses import TOLERANCE_PX, set_lens
from .lookup import CAMERA, RIG, new_object, properties
from .placement import Placement

# Between OpenCV's camera axes and Blender's, in either direction.
FLIP = np.diag([1.0, -1, -1, 1])
# A headset logs its pose at 1 kHz. Keys at this rate follow a head to a fifth of a milliradian.
KEY_RATE_HZ = 120


def build_cameras(take: Collection, cameras: Sequence[Camera], placement: Placement) -> list[str]:
    """Returns a note on the lenses that Blender cannot follow, if there are any."""
    rigs: dict[int, Object] = {}
    errors = {}
    for index, camera in enumerate(cameras):
        data = bpy.data.cameras.new(camera.name)
        errors[camera.name] = _set_true_lens(data, camera.lens)
        data.display_size = (0.3 if camera.trajectory is None else 0.08) * placement.units_per_m
        data.clip_start, data.clip_end = 0.02 * placement.units_per_m, 1000 * placement.units_per_m
        obj = new_object(take, camera.name, data, CAMERA, index)
        properties(obj).image_size = _image_size(camera.lens)
        pose = camera.T_rig_cam @ FLIP
        if camera.trajectory is None:
            pose[:3, 3] = placement.to_scene(pose[:3, 3])
        else:
            if id(camera.trajectory) not in rigs:
                rigs[id(camera.trajectory)] = _build_rig(take, len(rigs), camera.trajectory, placement)
            obj.parent = rigs[id(camera.trajectory)]
            pose[:3, 3] *= placement.units_per_m
        obj.rotation_mode = "QUATERNION"
        obj.matrix_basis = Matrix(pose.tolist())
    worst = max(errors, key=errors.__getitem__, default="")
    if not errors or errors[worst] <= TOLERANCE_PX:
        return []
    return [f"Blender renders lenses up to {errors[worst]:.1f} px off ({worst}). Tracking is not affected."]


def _set_true_lens(camera: bpy.types.Camera, lens: Lens) -> float:
    """The plainest lens that is true to half a pixel. Returns its worst error.

    A distorted pinhole gets a shader even if a panoramic lens would do: it stays centred in the viewport.
    """
    error = set_lens(camera, lens)
    is_suited = error <= TOLERANCE_PX and (camera.type == "PANO") == lens.is_fisheye
    return set_shader_lens(camera, lens) if can_shade_lenses() and not is_suited else error


def _build_rig(take: Collection, index: int, path: Trajectory, placement: Placement) -> Object:
    rig = new_object(take, "Rig", None, RIG, index)
    rig.empty_display_size, rig.rotation_mode = 0.05 * placement.units_per_m, "QUATERNION"
    step_s = np.median(np.diff(path.time)) if len(path.time) > 1 else 1
    rows = np.arange(len(path.time))
    rows = np.union1d(rows[:: max(int(1 / (KEY_RATE_HZ * step_s)), 1)], rows[-1:])
    frames, curves = placement.frame(path.time[rows]), new_action(rig, rig.name)
    write_keys(curves, "location", frames, placement.to_scene(path.position[rows]))
    write_keys(curves, "rotation_quaternion", frames, np.roll(continuous(path.quat_xyzw[rows]), 1, 1))
    return rig


def _image_size(lens: Lens) -> tuple[float, float, float]:
    return *lens.size, lens.focal[0] / lens.focal[1]


def look_through(scene: Scene, camera: Object) -> None:
    """Make one of a take's cameras the scene's. Resolution and pixel aspect are part of a lens, but Blender
    keeps them in the scene, so they are set too."""
    width, height, fx_over_fy = properties(camera).image_size
    scene.camera, render = camera, scene.render
    render.resolution_x, render.resolution_y, render.resolution_percentage = round(width), round(height), 100
    render.pixel_aspect_x, render.pixel_aspect_y = max(1, 1 / fx_over_fy), max(1, fx_over_fy)
