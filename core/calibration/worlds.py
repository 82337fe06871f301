"""Turning and scaling a capture's whole world."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, cross, norm, unit
from ..capture import Camera, Capture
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

    def in_world(T: Floats, rotation: Floats = turn) -> Floats:
        return rigid(rotation @ T[..., :3, :3], scale * T[..., :3, 3] @ rotation.T)

    paths: dict[int, Trajectory] = {}  # cameras on one rig go on sharing its trajectory
    views = []
    for view in capture.views:
        camera, path = view.camera, view.camera.trajectory
        if path is None:
            camera = replace(camera, T_rig_cam=in_world(camera.T_rig_cam))
        else:
            if id(path) not in paths:
                paths[id(path)] = Trajectory.from_poses(
                    path.time, in_world(rigid(matrix_from_quat_xyzw(path.quat_xyzw), path.position))
                )
            camera = replace(
                camera, T_rig_cam=in_world(camera.T_rig_cam, np.eye(3)), trajectory=paths[id(path)]
            )
        views.append(replace(view, camera=camera))
    floor, cloud = capture.floor_height, capture.point_cloud
    return replace(
        capture,
        views=tuple(views),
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
