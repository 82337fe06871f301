"""The pickled results of GVHMR, WHAM and GLAMR, and AIST++'s motions. None of them states a frame rate."""

import glob
from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import Floats
from ...body.skeleton import COCO, JOINTS, KEYPOINT_NAMES, KEYPOINTS
from ...capture import Camera, Detections, View
from ...geometry.lens import Lens
from ...geometry.rotations import invert, matrix_from_axes, matrix_from_rotvec, rigid
from ...geometry.trajectory import Trajectory
from ...quality.floor import estimate_floor
from ...take import Take, Track
from ..footage import GVHMR_COPY
from ..limits import MAX_IMAGE_SIDE_PX
from ..pickles import read_pickle
from .smpl import Parameters, average_rest, smpl_track
from .source import UPRIGHT, Source, moved

AIST_FPS = 60.0
# Where GLAMR's 26 keypoints hold the left one of each pair. The right one is next.
_GLAMR_KEYPOINTS = {"hip": 1, "knee": 4, "ankle": 7, "shoulder": 20, "elbow": 22, "wrist": 24}


def read_aist(source: Source, data: dict[str, Any]) -> Take:
    poses = source.numbers(data, "smpl_poses", -1, JOINTS, 3)
    scaling = float(source.numbers(data, "smpl_scaling")) if "smpl_scaling" in data else 1.0
    if not scaling > 1e-3:
        raise source.error(f"has a `smpl_scaling` of {scaling:g}")
    translation = source.numbers(data, "smpl_trans", len(poses), 3) / scaling
    time = np.arange(len(poses)) / source.rate(None, AIST_FPS)
    return source.take([smpl_track(source, Parameters("SMPL", time, poses, translation), "y")], "y")


def read_gvhmr(source: Source, data: dict[str, Any]) -> Take:
    """It holds the person in the world and in the camera, which together give the camera's path."""
    world, seen = data["smpl_params_global"], data["smpl_params_incam"]
    count = len(body := source.numbers(world, "body_pose", -1, 21, 3))
    root, root_cam, translation, translation_cam = (
        source.numbers(part, key, count, 3) for key in ("global_orient", "transl") for part in (world, seen)
    )
    above = (
        source.path.resolve().parents
    )  # its demo writes outputs/demo/NAME, mostly from inputs/demo/NAME.mp4
    folders = [
        folder / within for folder in above[1:4] for within in ("", "inputs/demo", "docs/example_video")
    ]
    rate = source.rate_of_video(count, folders, glob.escape(above[0].name))
    time, betas = np.arange(count) / rate, source.numbers(world, "betas", count, -1)
    poses = np.concatenate([root[:, None], body], 1)
    track = smpl_track(source, Parameters("SMPL-X", time, poses, translation, betas))
    # SMPL turns about its pelvis, not about the point that the translation moves.
    T_cam_body = rigid(matrix_from_rotvec(root_cam), translation_cam + track.pelvis - translation)
    T_world_cam = rigid(matrix_from_rotvec(root), track.pelvis) @ invert(T_cam_body)
    camera = _camera(source, source.numbers(data, "K_fullimg", -1, 3, 3)[0], time, T_world_cam)
    if (video := source.path.with_name(GVHMR_COPY)).is_file():
        camera = replace(camera, video=video.resolve(), frame_rate=rate)
    detections = Detections()
    if (path := source.path.parent / "preprocess" / "vitpose.pt").is_file():
        keypoints = np.zeros((count, KEYPOINTS, 3), np.float32)
        keypoints[:, :COCO] = Source(path).numbers(
            {"keypoints": read_pickle(path)}, "keypoints", count, COCO, 3
        )
        keypoints[..., 2] = keypoints[..., 2].clip(0, 1)
        detections = Detections(time, keypoints)
    take = source.take([track], "y", [View(camera, detections)], [np.zeros(len(detections), int)])
    return replace(
        take, name=source.path.resolve().parent.name if take.name == "hmr4d_results" else take.name
    )


def read_glamr(source: Source, data: dict[str, Any]) -> Take:
    T_cam_world = source.numbers(data, "cam_pose", -1, 4, 4)
    count, people = len(T_cam_world), data["person_data"]
    source.check_people([count] * len(people))
    time, tracks, seen, owners = np.arange(count) / source.rate_of_video(count), [], [], []
    for person, own in people.items():
        root, pelvis = (
            source.numbers(own, key, count, 3) for key in ("smpl_orient_world", "root_trans_world")
        )
        poses = np.concatenate([root[:, None], source.numbers(own, "smpl_pose", count, 23, 3)], 1)
        rows, betas = (
            source.numbers(own, "exist_frames", count) > 0,
            source.numbers(own, "smpl_beta", count, -1),
        )
        if rows.any():
            parameters = Parameters("SMPL", time[rows], poses[rows], pelvis[rows], betas[rows], int(person))
            tracks.append(smpl_track(source, parameters, of_pelvis=True))
            seen.append(_glamr_detections(source, own, time))
            owners.append(np.full(len(seen[-1]), int(person)))
            intrinsics = source.numbers(own, "cam_K", count, 3, 3)[rows][0]
    source.check_people([len(track) for track in tracks])
    times = np.concatenate([each.time for each in seen])
    order = np.argsort(times, kind="stable")
    detections = Detections(times, np.concatenate([each.keypoints for each in seen]))[order]
    view = View(_camera(source, intrinsics, time, invert(T_cam_world)), detections)
    return source.take(tracks, "z", [view], [np.concatenate(owners)[order]])


def _glamr_detections(source: Source, person: dict[str, Any], time: Floats) -> Detections:
    pixels = source.numbers(person, "kp_2d", len(time), 26, 2)
    scores = source.numbers(person, "kp_2d_score", len(time), 26, 1).clip(0, 1)
    keypoints = np.zeros((len(time), KEYPOINTS, 3), np.float32)
    for part, theirs in _GLAMR_KEYPOINTS.items():
        ours = KEYPOINT_NAMES.index(f"left_{part}")
        keypoints[:, ours : ours + 2] = np.concatenate([pixels, scores], 2)[:, theirs : theirs + 2]
    return Detections(time, keypoints)[source.numbers(person, "visible_orig", len(time)) > 0]


def _camera(source: Source, K: Floats, time: Floats, T_world_cam: Floats) -> Camera:
    """Both tools put the principal point in the middle of the image, which gives its size."""
    (fx, _, cx), (_, fy, cy), _ = K.tolist()
    is_rigid = abs(np.linalg.det(T_world_cam[:, :3, :3]) - 1).max() < 0.01
    if min(fx, fy, cx, cy) < 1 or max(cx, cy) > MAX_IMAGE_SIDE_PX / 2 or not is_rigid:
        raise source.error("has no valid camera")
    lens = Lens("pinhole", (round(2 * cx), round(2 * cy)), (fx, fy), (cx, cy))
    return Camera("camera", lens, np.eye(4), Trajectory.from_poses(time, T_world_cam))


def read_wham(source: Source, people: dict[Any, Any]) -> Take:
    """Each person has a world of their own, so the others are placed by how the camera sees the first."""
    source.check_people([len(own["trans_world"]) for own in people.values()])
    last = max(np.max(own.get("frame_ids", own.get("frame_id", 0))) for own in people.values())
    rate, found = (
        source.rate_of_video(int(last) + 1, may_be_longer=source.path.with_name("output.mp4").exists()),
        [],
    )
    for person, own in people.items():
        count = len(poses := source.numbers(own, "pose_world", -1, JOINTS, 3))
        time = source.numbers(own, "frame_ids" if "frame_ids" in own else "frame_id", count) / rate
        translation, betas = (
            source.numbers(own, "trans_world", count, 3),
            source.numbers(own, "betas", -1, -1),
        )
        track = smpl_track(source, Parameters("SMPL", time, poses, translation, betas, int(person)))
        track = moved(track, rigid(UPRIGHT["y"], np.zeros(3)))
        track = replace(track, pelvis=track.pelvis - (0, 0, estimate_floor([track])))
        root_cam = source.numbers(own, "pose", count, JOINTS, 3)[:, 0]
        pelvis_cam = source.numbers(own, "trans", count, 3) + average_rest("SMPL")[1]
        T_world_body = rigid(matrix_from_rotvec(track.pose_rotvecs[:, 0]), track.pelvis)
        found.append((track, T_world_body @ invert(rigid(matrix_from_rotvec(root_cam), pelvis_cam))))
    found.sort(key=lambda pair: -len(pair[0]))
    tracks = [found[0][0], *(_beside(*found[0], *other) for other in found[1:])]
    return replace(source, up=None).take(tracks, "z")


def _beside(first: Track, T_first_cam: Floats, other: Track, T_other_cam: Floats) -> Track:
    """The other track, turned and moved along the floor so that both have one camera when it begins."""
    row = np.searchsorted(first.time, other.time[0]).clip(max=len(first) - 1)
    own = np.searchsorted(other.time, first.time[row]).clip(max=len(other) - 1)
    T_first_other = T_first_cam[row] @ invert(T_other_cam[own])
    turn = (
        matrix_from_axes(T_first_other[:3, 0] * (1, 1, 0) + (1e-9, 0, 0), np.array([0.0, 0, 1]))
        @ UPRIGHT["y"].T
    )
    spot = T_first_other[:3, :3] @ other.pelvis[own] + T_first_other[:3, 3]
    return moved(other, rigid(turn, (spot - turn @ other.pelvis[own]) * (1, 1, 0)))
