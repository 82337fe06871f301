"""Calibrations in YAML: EasyMocap's and Kalibr's."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Floats
from ...capture import Camera
from ...geometry.rotations import invert, matrix_from_rotvec
from ...names import natural_order
from ..limits import MAX_SETTINGS_BYTES
from ..rig import Rig, checked_lens, checked_pose, lens_from_matrix, pose_from_matrix
from ..text import Entry, read_text

_KALIBR_MODELS = {"radtan": "pinhole", "none": "pinhole", "equidistant": "kannala-brandt"}
MAX_YAML_DEPTH = 16  # parsing takes time with the square of the depth


def read_easymocap(path: Path) -> Rig:
    """`path` is intri.yml or extri.yml. The cameras are those that have a pose."""
    lenses, poses = (_read_opencv(path.with_stem(stem)) for stem in ("intri", "extri"))
    cameras, guessed = [], set()
    for name in sorted(map(str, poses.get("names")), key=natural_order):
        size: Floats | None = None
        if f"W_{name}" in lenses and lenses.number(f"W_{name}") > 0:
            size = np.array([lenses.number(f"W_{name}"), lenses.number(f"H_{name}")])
        else:
            guessed.add(name)
        K, distortion = lenses.numbers(f"K_{name}", 3, 3), lenses.numbers(f"dist_{name}", -1)
        has_rotvec = f"R_{name}" in poses  # EasyMocap's own reader goes by it
        R = (
            matrix_from_rotvec(poses.numbers(f"R_{name}", 3))
            if has_rotvec
            else poses.numbers(f"Rot_{name}", 3, 3)
        )
        T_cam_world = checked_pose(poses, R, poses.numbers(f"T_{name}", 3))
        cameras.append(
            Camera(name, lens_from_matrix(lenses, "pinhole", size, K, distortion), invert(T_cam_world))
        )
    return Rig(poses.path, "EasyMocap", tuple(cameras), guessed_sizes=frozenset(guessed))


def read_kalibr(path: Path) -> Rig:
    """The rig's frame is the IMU's, or the first camera's if the chain has no IMU."""
    document = _read_yaml(path)
    cameras: list[Camera] = []
    for name in sorted(filter(re.compile(r"cam\d+").fullmatch, document), key=natural_order):
        entry = Entry(document[name], path, f"camera {name!r}")
        projection, distortion = entry.text("camera_model").lower(), entry.text("distortion_model").lower()
        if projection != "pinhole" or distortion not in _KALIBR_MODELS:
            cause = f"the model {projection}-{distortion} is not supported"
            raise entry.error(cause, "Calibrate as pinhole-equi or pinhole-radtan")
        size, (fx, fy, cx, cy) = entry.numbers("resolution", 2), entry.numbers("intrinsics", 4)
        terms = entry.numbers("distortion_coeffs", -1)
        lens = checked_lens(entry, _KALIBR_MODELS[distortion], size, (fx, fy), (cx, cy), terms)
        if "T_imu_cam" in entry:  # as OpenVINS also writes it
            T_rig_cam = pose_from_matrix(entry, "T_imu_cam")
        elif "T_cam_imu" in entry:
            T_rig_cam = invert(pose_from_matrix(entry, "T_cam_imu"))
        elif cameras:
            T_rig_cam = cameras[-1].T_rig_cam @ invert(pose_from_matrix(entry, "T_cn_cnm1"))
        else:
            T_rig_cam = np.eye(4)
        cameras.append(Camera(name, lens, T_rig_cam, time_offset_s=entry.number("timeshift_cam_imu", 0.0)))
    return Rig(path, "Kalibr", tuple(cameras))


def _read_opencv(path: Path) -> Entry:
    """A file of OpenCV's, with each matrix as the list of its numbers."""
    items = _read_yaml(path).items()
    return Entry({key: value["data"] if isinstance(value, dict) else value for key, value in items}, path)


def _read_yaml(path: Path) -> dict[str, Any]:
    """Every value is text, and tags are ignored, so nothing is constructed."""
    import yaml

    text = re.sub(r"(?m)^%YAML.*", "", read_text(path, MAX_SETTINGS_BYTES))  # OpenCV's is not valid YAML
    try:
        depth = 0
        for event in yaml.parse(text, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise ValueError(f"it is nested over {MAX_YAML_DEPTH} deep")
            if isinstance(event, yaml.AliasEvent):
                raise ValueError(
                    "aliases are not supported"
                )  # a few nested ones expand to billions of values
        return dict(yaml.load(text, yaml.CBaseLoader) or {})
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error
