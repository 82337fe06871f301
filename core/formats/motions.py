"""Opening any motion: a result of ours, or another tool's."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..body.model import BodyModel
from ..errors import InputError
from ..take import Take
from .export_kinds import ANIMATION_SUFFIXES
from .motion.amass import AMASS_KEYS, AMASS_LABELS, SMPL_FILE_KEYS, read_amass, read_smpl_file
from .motion.bvh_take import read_bvh
from .motion.estimators import read_aist, read_glamr, read_gvhmr, read_wham
from .motion.lamp_json import read_lamp_json
from .motion.source import Source
from .motion_kinds import MOTION_KINDS
from .npz import read_npz
from .pickles import read_pickle
from .result import read_result
from .text import read_json, reading

# The reader of a file that has each key.
_READERS: dict[str, Callable[[Source, dict[Any, Any]], Take]] = {
    "trans": read_amass,
    "smplVersion": read_smpl_file,
    "smpl_params_global": read_gvhmr,
    "person_data": read_glamr,
    "smpl_poses": read_aist,
    "all_timestamps": read_lamp_json,
    "num_tracks": read_lamp_json,
}


def read_motion(
    path: Path | str, body: BodyModel | None = None, fps: float | None = None, up: str | None = None
) -> Take:
    """The take in a file, upright and with its floor.

    With `body`, a licensed model of the file's family, people have their true shapes. `fps` is the rate of a
    file that states none, and `up` ("y", "z" or "-y") overrides the axis that is taken to be up.
    """
    path = Path(path)
    source, suffix, data = Source(path, body, fps, up), path.suffix.lower(), None
    with reading(path, "motion that can be read"):
        path.stat()
        if suffix == ".bvh":
            return read_bvh(source)
        if suffix in (".npz", ".smpl"):
            if read_npz(path, ("person", "floor_height").__contains__):
                return read_result(path)
            data = read_npz(path, (AMASS_KEYS + SMPL_FILE_KEYS).__contains__)
            with suppress(InputError):
                data |= read_npz(path, AMASS_LABELS.__contains__)
        elif suffix in (".pt", ".pkl", ".json"):
            data = read_json(path) if suffix == ".json" else read_pickle(path)
        if isinstance(data, dict):
            if reader := next((reader for key, reader in _READERS.items() if key in data), None):
                return reader(source, data)
            if data and all(isinstance(own, dict) and "trans_world" in own for own in data.values()):
                return read_wham(source, data)
    if suffix in ANIMATION_SUFFIXES:
        remedy = "Make a result of it with `lamp-mocap convert`, or use addon.motion_files.read_motion"
        raise InputError(path, "is read only through Blender", remedy)
    raise InputError(path, "is not motion of a supported kind", f"Choose {MOTION_KINDS}")
