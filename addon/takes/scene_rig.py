"""The scene's own cameras, with the movie clips that they show, as a capture."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import Object, Scene

from ...core.arrays import Floats
from ...core.capture import Camera, Capture, View
from ...core.errors import InputError
from ...core.geometry.lens import Lens
from ...core.geometry.rotations import matrix_from_axes, rigid
from ...core.geometry.trajectory import Trajectory
from ..animation.poses import playing
from ..settings import user_path
from .cameras import FLIP
from .lenses import read_lens
from .lookup import properties
from .placement import Placement, frame_rate, units_per_metre


def scene_capture(scene: Scene) -> tuple[Capture, Placement]:
    """The capture, and the placement that lines its people up with those cameras and their clips."""
    cameras = [obj for obj in scene.objects if obj.type == "CAMERA" and not properties(obj).role]
    shots = [(obj, clip) for obj in cameras if (clip := _clip_of(obj, scene))]
    if not shots:
        remedy = "Give a camera a Background Image whose source is Movie Clip, or a Camera Solver constraint"
        raise InputError(scene.name, "has no camera that shows a movie clip", remedy)
    for _, clip in shots:
        if not clip.size[0]:
            raise InputError(
                user_path(clip.filepath), "cannot be read", f"Point the clip {clip.name!r} at it"
            )
    # Blender shows one frame of a clip on each frame of the scene, whatever their rates.
    rates = [clip.fps for _, clip in shots if clip.source == "MOVIE"] or [frame_rate(scene)]
    if np.ptp(rates) > 0.01:
        cause = f"has clips at {min(rates):.2f} and at {max(rates):.2f} frames a second, which drift apart"
        raise InputError(scene.name, cause, "Convert them to one rate, or track them from a folder")
    placement = Placement(0.0, rates[0], units_per_m=units_per_metre(scene))
    views = tuple(View(_camera(obj, clip, scene, placement)) for obj, clip in shots)
    return Capture(Path(shots[0][1].name).stem, views), placement


def _clip_of(camera: Any, scene: Scene) -> Any:
    solvers = [each for each in camera.constraints if each.type == "CAMERA_SOLVER" and each.enabled]
    backgrounds = [each for each in camera.data.background_images if each.source == "MOVIE_CLIP"]
    clips = [
        *(scene.active_clip if solver.use_active_clip else solver.clip for solver in solvers),
        *(scene.active_clip if image.use_camera_clip else image.clip for image in backgrounds),
    ]
    return next(filter(None, clips), None)


def _camera(obj: Any, clip: Any, scene: Scene, placement: Placement) -> Camera:
    # Focal length and shift are the camera's, which the user lined up; distortion is the clip's.
    lens = read_lens(obj, tuple(clip.size), 1 / clip.tracking.camera.pixel_aspect, _distortion(clip))
    path = user_path(clip.filepath)
    frames = clip.frame_start - clip.frame_offset + np.arange(clip.frame_duration)
    return replace(
        posed_camera(obj, lens, scene, placement, frames),
        video=path if clip.source == "MOVIE" else path.parent,
        time_offset_s=float(placement.time(frames[0])),
        frame_rate=placement.fps,
    )


def posed_camera(obj: Object, lens: Lens, scene: Scene, placement: Placement, frames: Floats) -> Camera:
    """A camera object as the scene plays it over `frames`. It has a trajectory only if it moves."""
    frames = frames if obj.parent or obj.constraints or obj.animation_data else frames[:1]
    matrices = np.array([np.array(obj.matrix_world) for _ in playing(scene, frames)])
    axes = matrix_from_axes(matrices[:, :3, 0], matrices[:, :3, 1])  # without the object's scale
    poses = rigid(axes, placement.to_world(matrices[:, :3, 3])) @ FLIP
    if np.ptp(poses, axis=0).max() < 1e-6:
        return Camera(obj.name, lens, poses[0])
    return Camera(obj.name, lens, np.eye(4), Trajectory.from_poses(placement.time(frames), poses))


def _distortion(clip: Any) -> tuple[float, ...]:
    """As OpenCV's k1, k2, p1, p2, k3, k4, k5, k6. The motion tracker's y is up, and its p1 is x's."""
    lens = clip.tracking.camera
    if lens.distortion_model == "POLYNOMIAL":
        return lens.k1, lens.k2, 0, 0, lens.k3
    if lens.distortion_model == "DIVISION":
        return 0, 0, 0, 0, 0, lens.division_k1, lens.division_k2, 0
    if lens.distortion_model == "BROWN" and not lens.brown_k4:
        return lens.brown_k1, lens.brown_k2, -lens.brown_p2, lens.brown_p1, lens.brown_k3
    remedy = "Solve it with the Polynomial or Divisions model, or with Brown's and no K4"
    raise InputError(clip.name, "has a lens distortion that cannot be used", remedy)
