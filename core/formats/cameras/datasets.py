"""The calibrations of public data sets: Ego-Exo4D's GoPros, HOT3D's headsets and 4D Association's Shelf."""

from itertools import islice
from pathlib import Path

import numpy as np

from ...capture import Camera
from ...geometry.rotations import invert
from ...names import natural_order
from ..limits import MAX_CAMERAS, check_limit
from ..rig import (
    Z_UP,
    Rig,
    checked_lens,
    fisheye624_lens,
    lens_from_matrix,
    pose_from_matrix,
    pose_from_quaternion,
)
from ..tables import open_table
from ..text import Entry, read_json
from ..trajectories import in_world, pose_columns, worlds_in


def read_gopro_table(path: Path) -> Rig:
    table = open_table(path)
    names = list(islice(table.texts(table.find("cam_uid") or "gopro_uid"), MAX_CAMERAS + 1))
    check_limit(path, len(names), MAX_CAMERAS, "or more cameras")
    poses = table.numbers(pose_columns(table) or ["tx_world_cam"])
    lenses = table.numbers(["image_width", "image_height", *(f"intrinsics_{index}" for index in range(8))])
    quality = table.numbers(["quality"])[:, 0] if table.find("quality") else np.ones(len(names))
    placed = quality > 0
    if len(worlds := worlds_in(table)) > 1:
        placed &= in_world(table, worlds[0])
    cameras, notes = [], []
    for name, pose, values, is_placed in zip(names, poses, lenses, placed, strict=True):
        if not is_placed:
            notes.append(f"Camera {name!r} is left out: it could not be located among the others.")
            continue
        entry = Entry({}, path, f"camera {name!r}")
        lens = checked_lens(entry, "kannala-brandt", values[:2], values[2:4], values[4:6], values[6:])
        cameras.append(Camera(name, lens, pose_from_quaternion(entry, pose[3:], pose[:3])))
    return Rig(path, "Ego-Exo4D", tuple(cameras), up=Z_UP, notes=tuple(notes))


def read_hot3d(path: Path) -> Rig:
    cameras = []
    for model in read_json(path):
        entry = Entry(model | model["T_Device_Camera"], path, f"camera {model['label']!r}")
        if not entry.text("projectionModelType").endswith("FISHEYE624"):
            raise entry.error("its lens is not FISHEYE624", "Describe the cameras in a capture.toml")
        size = entry.number("imageWidth"), entry.number("imageHeight")
        lens = fisheye624_lens(entry, size, entry.numbers("projectionParams", -1))
        quat_xyzw = np.roll(entry.numbers("quaternion_wxyz", 4), -1)
        T_rig_cam = pose_from_quaternion(entry, quat_xyzw, entry.numbers("translation_xyz", 3))
        cameras.append(Camera(entry.text("label"), lens, T_rig_cam))
    return Rig(path, "HOT3D", tuple(cameras))


def read_shelf(path: Path) -> Rig:
    """`K`, `RT` and `imgSize`: in one file under each camera's name, or in a folder with a file for each."""
    tables = {name: (table, path) for name, table in read_json(path).items()}
    if "K" in tables:
        files = sorted(path.parent.glob("*.json"), key=natural_order)
        tables = {file.stem: (read_json(file), file) for file in files}
    cameras = []
    for name, (table, file) in tables.items():
        entry = Entry(table, file, f"camera {name!r}")
        distortion = entry.numbers("distCoeff", -1) if "distCoeff" in entry else np.zeros(0)
        lens = lens_from_matrix(
            entry, "pinhole", entry.numbers("imgSize", 2), entry.numbers("K", 3, 3), distortion
        )
        cameras.append(Camera(name, lens, invert(pose_from_matrix(entry, "RT"))))
    return Rig(path, "4D Association", tuple(cameras))
