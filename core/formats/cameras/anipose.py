"""anipose's calibration TOML, and the forms of it that Pose2Sim, FreeMoCap and Caliscope write."""

from pathlib import Path

from ...capture import Camera
from ...geometry.rotations import invert, matrix_from_rotvec
from ..rig import Rig, checked_pose, lens_from_matrix
from ..text import Entry, read_toml

_LENS_KEYS = {"matrix", "distortions", "size"}


def read_anipose(path: Path) -> Rig:
    document = read_toml(path)
    tables = document.get("cameras", document)
    tables = {key: t for key, t in tables.items() if isinstance(t, dict) and t.keys() & _LENS_KEYS}
    is_caliscope = any("rotation_count" in table for table in tables.values())
    cameras, notes = [], []
    for key, table in tables.items():
        name = str(table.get("name") or (f"cam_{key}" if key.isdigit() else key))
        entry = Entry(table, path, f"camera {name!r}")
        if is_caliscope and (table.get("ignore") or table.get("rotation", "null") == "null"):
            notes.append(f"Camera {name!r} is left out: Caliscope has it ignored or not calibrated.")
            continue
        model = "kannala-brandt" if table.get("fisheye") is True else "pinhole"
        size, K = entry.numbers("size", 2), entry.numbers("matrix", 3, 3)
        lens = lens_from_matrix(entry, model, size, K, entry.numbers("distortions", -1))
        is_rotvec = len(entry.numbers("rotation", -1)) == 3
        R = matrix_from_rotvec(entry.numbers("rotation", 3)) if is_rotvec else entry.numbers("rotation", 3, 3)
        cameras.append(Camera(name, lens, invert(checked_pose(entry, R, entry.numbers("translation", 3)))))
    tool = "FreeMoCap" if "charuco_square_size" in document.get("metadata", {}) else "Pose2Sim or anipose"
    return Rig(path, "Caliscope" if is_caliscope else tool, tuple(cameras), notes=tuple(notes))
