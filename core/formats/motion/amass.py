"""SMPL parameters in .npz archives: AMASS's layout, which is also written, and Meshcapade's .smpl."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Bools, Floats, norm
from ...body.kinematics import turns_from_poses
from ...body.model import BodyModel
from ...body.skeleton import ANKLES, CHEST, JOINTS, POINT_NAMES
from ...take import Shape, Take, Track
from ..per_person import write_each
from ..smpl_model import BODY_JOINTS, MAX_BETAS
from .smpl import Parameters, smpl_track
from .smpl_fit import on_model
from .source import Source

_RATE_KEYS = ("mocap_framerate", "mocap_frame_rate", "fps", "frame_rate")
# Our own files are Z up and state their floor. Those of release 0.2 also hold their skeleton.
_FLOOR_KEY, _REST_KEY = "lamp_floor_height", "lamp_rest_points"
_MODEL_TYPES = {"SMPL": "smplh", "SMPL-X": "smplx", "default": "lamp_mocap"}
# Only these are read: other keys hold pickled objects.
AMASS_KEYS = (
    *("poses", "root_orient", "pose_body", "trans", "betas", *_RATE_KEYS),
    *("start_time", "valid", _FLOOR_KEY, _REST_KEY),
)
AMASS_LABELS = ("gender", "surface_model_type")  # which some tools pickle
SMPL_FILE_KEYS = ("smplVersion", "frameRate", "bodyPose", "bodyTranslation", "shapeParameters")
# By a .smpl file's `smplVersion`. SUPR and SMPL-XS have SMPL-X's skeleton.
_SMPL_FILE_FAMILIES = {0: "SMPL", 1: "SMPL", 2: "SMPL-X", 3: "SMPL-X", 7: "SMPL-X"}
_SMPLH_JOINTS, _SMPLX_JOINTS = 52, 55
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
    if str(arrays.get("surface_model_type")) == _MODEL_TYPES["default"]:
        family = "default"
    time = np.arange(count) / source.rate(stated)
    time += source.numbers(arrays, "start_time") if "start_time" in arrays else 0
    rows = np.ones(count, bool)
    if "valid" in arrays and _FLOOR_KEY in arrays:
        rows = np.asarray(arrays["valid"]).astype(bool).reshape(count)
        source.check_people([int(rows.sum())])
    gender = re.search("female|male|$", str(arrays.get("gender")).lower())
    betas = _betas(source, arrays, "betas")
    parameters = Parameters(
        family, time[rows], poses[rows], translation[rows], betas, gender=(gender and gender[0]) or "neutral"
    )
    if _FLOOR_KEY not in arrays:
        return _standing(source, parameters, "z")
    track = smpl_track(source, parameters, "z")
    if _REST_KEY in arrays:
        track = replace(track, rest_points=source.numbers(arrays, _REST_KEY, len(POINT_NAMES), 3), shape=None)
    floor = float(source.numbers(arrays, _FLOOR_KEY))
    return Take(source.path.stem, (track,), floor, "given", notes=tuple(source.notes))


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


def write_amass(
    take: Take, paths: Sequence[Path], fps: float | None = None, body: BodyModel | None = None
) -> list[float]:
    """A file of SMPL parameters for each person, all on one clock: at `fps`, or else at the take's rate.

    It gives, for each person, the mean distance from the joints that the file stands for to the take's.
    """
    misses_m = []

    def encode(track: Track, valid: Bools, rate: float) -> bytes:
        fitted, shape = on_model(track, body)
        misses_m.append(float(norm(fitted.joints - track.joints)[valid].mean()))
        own = {
            "mocap_framerate": rate,
            "start_time": track.time[0],
            "valid": valid,
            _FLOOR_KEY: take.floor_height,
        }
        np.savez(archive := io.BytesIO(), **(_amass_arrays(fitted, shape) | own))
        return archive.getvalue()

    write_each(take, paths, fps, encode)
    return misses_m


def _amass_arrays(track: Track, shape: Shape) -> dict[str, Any]:
    poses = np.zeros((len(track), _SMPLX_JOINTS if shape.family == "SMPL-X" else _SMPLH_JOINTS, 3))
    poses[:, :BODY_JOINTS] = track.pose_rotvecs[:, :BODY_JOINTS]
    return {
        "poses": poses.reshape(len(track), -1),
        "trans": track.pelvis - shape.pelvis,
        "betas": np.pad(shape.betas, (0, max(MAX_BETAS - len(shape.betas), 0))),
        "dmpls": np.zeros((len(track), 8)),
        "gender": shape.gender,
        "surface_model_type": _MODEL_TYPES[shape.family],
    }
