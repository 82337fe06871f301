"""SMPL parameters in .npz archives: AMASS's layout, which is also written, and Meshcapade's .smpl."""

import io
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Floats, norm, unit
from ...body.kinematics import poses_from_turns, turns_from_poses
from ...body.skeleton import ANKLES, CHEST, JOINTS, POINT_NAMES, POINT_PARENTS
from ...files import replacing
from ...retarget.humanoid import LIMBS, shortest_turn
from ...take import Take, Track
from ..limits import check_limit
from ..smpl_model import BODY_JOINTS
from .smpl import Parameters, average_rest, smpl_track
from .source import MAX_FRAMES, Source

_RATE_KEYS = ("mocap_framerate", "mocap_frame_rate", "fps", "frame_rate")
# What we add to a file that we write, so that it opens with the same skeleton on the same floor.
_OWN_KEYS = ("lamp_rest_points", "lamp_floor_height")
# Only these are read: other keys hold pickled objects.
AMASS_KEYS = ("poses", "root_orient", "pose_body", "trans", "betas", *_RATE_KEYS, *_OWN_KEYS)
SMPL_FILE_KEYS = ("smplVersion", "frameRate", "bodyPose", "bodyTranslation", "shapeParameters")
# By a .smpl file's `smplVersion`. SUPR and SMPL-XS have SMPL-X's skeleton.
_SMPL_FILE_FAMILIES = {0: "SMPL", 1: "SMPL", 2: "SMPL-X", 3: "SMPL-X", 7: "SMPL-X"}
_SMPLH_JOINTS = 52
MIN_DEPTH_M = 1.2  # nobody who is nearer to a camera fits in its image


def read_amass(source: Source, arrays: dict[str, Any]) -> Take:
    count = len(translation := source.numbers(arrays, "trans", -1, 3))
    if "poses" in arrays:
        poses = source.numbers(arrays, "poses", -1, -1, 3)
    else:
        parts = (
            source.numbers(arrays, key, count, size, 3)
            for key, size in (("root_orient", 1), ("pose_body", 21))
        )
        poses = np.concatenate(list(parts), 1)
    if len(poses) != count:
        raise source.error(f"has {len(poses)} poses and {count} translations")
    stated = next((float(source.numbers(arrays, key)) for key in _RATE_KEYS if key in arrays), None)
    family = "SMPL" if poses.shape[1] in (JOINTS, _SMPLH_JOINTS) else "SMPL-X"
    time = np.arange(count) / source.rate(stated)
    parameters = Parameters(family, time, poses, translation, _betas(source, arrays, "betas"))
    if _OWN_KEYS[0] not in arrays:
        return _standing(source, parameters, "z")
    rest, floor = (
        source.numbers(arrays, _OWN_KEYS[0], len(POINT_NAMES), 3),
        source.numbers(arrays, _OWN_KEYS[1]),
    )
    track = Track(0, rest, time, parameters.poses, translation + average_rest(family)[1])
    return Take(source.path.stem, (track,), float(floor), "given")


def read_smpl_file(source: Source, arrays: dict[str, Any]) -> Take:
    version = int(source.numbers(arrays, "smplVersion"))
    if version not in _SMPL_FILE_FAMILIES:
        raise source.error(
            f"is for a body with another skeleton (smplVersion {version})", "Export it as SMPL-X"
        )
    poses = source.numbers(arrays, "bodyPose", -1, -1, 3)
    translation: Floats = np.zeros((len(poses), 3))
    if "bodyTranslation" in arrays:
        translation = source.numbers(arrays, "bodyTranslation", len(poses), 3)
    stated = float(source.numbers(arrays, "frameRate")) if "frameRate" in arrays else None
    time = np.arange(len(poses)) / source.rate(stated) if len(poses) > 1 else np.zeros(1)
    betas = _betas(source, arrays, "shapeParameters")
    return _standing(source, Parameters(_SMPL_FILE_FAMILIES[version], time, poses, translation, betas), "y")


def _betas(source: Source, arrays: dict[str, Any], key: str) -> Floats | None:
    if not np.size(arrays.get(key, ())):
        return None
    return source.numbers({key: np.atleast_2d(arrays[key])}, key, -1, -1)


def _standing(source: Source, parameters: Parameters, usual_up: str) -> Take:
    """Many tools write these layouts, and not all with the same axis up."""
    sample = parameters.poses[:: len(parameters.time) // 1000 + 1]
    up = usual_up
    if sample.shape[1] == JOINTS:
        turns = turns_from_poses(sample)
        if (
            (up := source.up_axis(usual_up, turns)) == usual_up
            and not source.up
            and _is_in_camera(parameters, turns, up)
        ):
            source.notes.append(
                "The person stands along -Y, as in a camera's frame, so that was taken to be up."
            )
            up = "-y"
    return source.take([smpl_track(source, parameters, up)], up)


def _is_in_camera(parameters: Parameters, turns: Floats, usual_up: str) -> bool:
    """Whether the person stands along -Y, rather than lies on a Z-up floor or is inverted on a Y-up one."""
    down = turns[..., 1, 1]  # how far each joint's top points along +Y
    x, y, z = parameters.translation.T
    is_in_view = bool(np.mean(z > np.maximum(MIN_DEPTH_M, np.hypot(x, y))) > 0.9)
    is_flat_footed = usual_up == "z" and np.median(down[:, ANKLES].min(1)) < -0.9
    return bool(np.median(down[:, CHEST]) < -0.55 and (is_in_view or is_flat_footed))


def write_amass(take: Take, paths: Sequence[Path], fps: float | None = None) -> None:
    """A file of SMPL-H parameters for each person, at `fps` or else at their own rate."""
    with ExitStack() as outputs:
        for track, path in zip(take.tracks, paths, strict=True):
            rate = fps or round(1 / track.step_s, 3)
            count = round((track.time[-1] - track.time[0]) * rate) + 1
            check_limit(path, count, MAX_FRAMES, "frames")
            arrays = _amass_arrays(track.at(track.time[0] + np.arange(count) / rate), take.floor_height, rate)
            np.savez(archive := io.BytesIO(), **arrays)  # on a full disk NumPy would print a traceback
            outputs.enter_context(replacing(path)).write_bytes(archive.getbuffer())


def _amass_arrays(track: Track, floor_height: float, fps: float) -> dict[str, Any]:
    """With these parameters an average body's limbs point as the track's do."""
    track, pelvis = _with_limbs_as_smpl(track), average_rest("SMPL")[1]
    poses = np.zeros((len(track), _SMPLH_JOINTS, 3))
    poses[:, :BODY_JOINTS] = track.pose_rotvecs[:, :BODY_JOINTS]
    return {
        "poses": poses.reshape(len(track), -1),
        "trans": track.pelvis - pelvis,
        "betas": np.zeros(16),
        "dmpls": np.zeros((len(track), 8)),
        "gender": "neutral",
        "mocap_framerate": fps,
        **dict(zip(_OWN_KEYS, (track.rest_points, floor_height), strict=True)),
    }


def _with_limbs_as_smpl(track: Track) -> Track:
    """The same joints in the world, from a skeleton whose limbs lie at rest as SMPL's do."""
    smpl, rest, turns = average_rest("SMPL")[0], track.rest_points.copy(), track.turns()
    bones = rest - rest[list(POINT_PARENTS)]
    for joint, end in LIMBS:
        laid = unit(smpl[end] - smpl[joint]) * norm(bones[end])
        turns[:, joint] = turns[:, joint] @ shortest_turn(laid, bones[end])
        bones[end] = laid
    for point, parent in enumerate(POINT_PARENTS[1:], 1):
        rest[point] = rest[parent] + bones[point]
    return replace(track, rest_points=rest, pose_rotvecs=poses_from_turns(turns))
