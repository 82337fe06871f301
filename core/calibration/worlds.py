"""Moving cameras to another world, or to another clock."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats, cross, norm, unit
from ..capture import Camera, Capture, Detections, View
from ..geometry.rotations import matrix_from_quat_xyzw, matrix_from_rotvec, rigid
from ..geometry.trajectory import Trajectory

UP = np.array([0.0, 0.0, 1.0])


def levelling(up: Floats) -> Floats:
    """The shortest turn that takes the unit vector `up` to +Z."""
    axis = cross(up, UP)
    angle = np.arctan2(norm(axis), up[2])
    return matrix_from_rotvec(angle * (unit(axis) if norm(axis) > 1e-9 else np.array([1.0, 0, 0])))


def moved(capture: Capture, up: Floats = UP, scale: float = 1.0) -> Capture:
    """The capture with `up` turned to +Z and all lengths multiplied. A stated floor lies along `up`."""
    if scale == 1 and (up == UP).all():
        return capture
    turn = levelling(up)
    views = moved_views(capture.views, rigid(turn, np.zeros(3)), scale)
    floor, cloud = capture.floor_height, capture.point_cloud
    return replace(
        capture,
        views=views,
        floor_height=None if floor is None else floor * scale,
        point_cloud=None if cloud is None else scale * cloud @ turn.T,
    )


def moved_camera(camera: Camera, T_new_old: Floats, scale: float = 1.0) -> Camera:
    """The camera once its world is scaled about the origin, and then moved."""

    def scaled(T: Floats) -> Floats:
        return rigid(T[..., :3, :3], scale * T[..., :3, 3])

    if (path := camera.trajectory) is None:
        return replace(camera, T_rig_cam=T_new_old @ scaled(camera.T_rig_cam))
    poses = T_new_old @ scaled(rigid(matrix_from_quat_xyzw(path.quat_xyzw), path.position))
    return replace(
        camera, T_rig_cam=scaled(camera.T_rig_cam), trajectory=Trajectory.from_poses(path.time, poses)
    )


def moved_views(views: Sequence[View], T_new_old: Floats, scale: float = 1.0) -> tuple[View, ...]:
    """As `moved_camera`. Cameras on one rig go on sharing its trajectory."""
    paths: dict[int, Trajectory | None] = {}
    cameras = [moved_camera(view.camera, T_new_old, scale) for view in views]
    return tuple(
        View(
            replace(new, trajectory=paths.setdefault(id(view.camera.trajectory), new.trajectory)),
            view.detections,
        )
        for view, new in zip(views, cameras, strict=True)
    )


def retimed(
    view: View, seconds: float, drift: float = 0.0, about_s: float = 0.0, with_path: bool = False
) -> View:
    """The view with `seconds` added to its clock at the time `about_s`, and `drift` more each second."""

    def shift(time: Floats) -> Floats:
        return time + seconds + drift * (time - about_s)

    camera = replace(view.camera, time_offset_s=view.camera.time_offset_s + seconds)
    if with_path and camera.trajectory:
        camera = replace(camera, trajectory=replace(camera.trajectory, time=shift(camera.trajectory.time)))
    return View(camera, Detections(shift(view.detections.time), view.detections.keypoints))
