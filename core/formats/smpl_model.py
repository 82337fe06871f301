"""A user's own SMPL, SMPL-H or SMPL-X file, as downloaded. It is known by its arrays, not by its name."""

import pickle
import re
from pathlib import Path

import numpy as np

from ..body.model import DEFAULT_PATH, BodyModel, default_body
from ..body.skeleton import HANDS, JOINTS, PARENTS, WRISTS
from ..files import replacing
from .npz import read_npz
from .pickles import read_pickle
from .text import Entry

_KEYS = ("v_template", "shapedirs", "posedirs", "J_regressor", "weights", "kintree_table", "f")
# By the count of vertices: the family, and the vertices of the nose, the eyes and the ears.
_MESHES = {6890: ("SMPL", (332, 2800, 6260, 583, 4071)), 10475: ("SMPL-X", (9120, 9448, 9929, 6, 616))}
# By the count of joints: the left and right middle knuckle, which stand for SMPL's hand joints.
_HANDS = {24: (22, 23), 52: (25, 40), 55: (28, 43)}
# Joints up to the wrists are the same in the whole family.
BODY_JOINTS = 22
MAX_BETAS = 16


def read_body(path: Path, correctives: bool = False) -> BodyModel:
    """Fingers, jaw and eyes are folded into the hands and the head, and stay at rest."""
    arrays = read_npz(path, _KEYS.__contains__) if path.suffix.lower() == ".npz" else read_pickle(path)
    remedy = "Choose an SMPL, SMPL-H or SMPL-X model as downloaded: a .pkl or an .npz file"
    file = Entry(arrays if isinstance(arrays, dict) else {}, path, remedy=remedy)
    template, tree = file.array("v_template", -1, 3).astype(float), file.array("kintree_table", 2, -1)
    vertices, joints, parents = len(template), tree.shape[1], tree[0].astype(int).tolist()
    if np.array_equal(template, default_body().template):
        return default_body()
    if vertices not in _MESHES or joints not in _HANDS:
        raise file.error(f"has {vertices} vertices and {joints} joints, as no body of the SMPL family has")
    is_ordered = all(0 <= parent < joint for joint, parent in enumerate(parents) if joint)
    faces = file.array("f", -1, 3, kinds="iu").astype(np.int32)
    if not is_ordered or tuple(parents[1:BODY_JOINTS]) != PARENTS[1:BODY_JOINTS]:
        raise file.error("has another tree of joints than SMPL's")
    if not (faces.size and 0 <= faces.min() <= faces.max() < vertices):
        raise file.error("has faces on vertices that it does not have")

    merged_into = list(range(BODY_JOINTS))
    for parent in parents[BODY_JOINTS:]:
        merged_into.append(dict(zip(WRISTS, HANDS, strict=True)).get(parent, merged_into[parent]))
    pose_directions = None
    if correctives:
        pose_directions = np.zeros((vertices, 3, 9 * (JOINTS - 1)), np.float32)
        shared = 9 * ((JOINTS if joints == JOINTS else BODY_JOINTS) - 1)
        pose_directions[..., :shared] = file.array("posedirs", vertices, 3, 9 * (joints - 1))[..., :shared]
    family, face_vertices = _MESHES[vertices]
    directions = file.array("shapedirs", vertices, 3, -1)
    betas = (
        10 if family == "SMPL-X" and directions.shape[2] == 20 else MAX_BETAS
    )  # 1.0's last are expressions
    return BodyModel(
        family,
        template,
        directions[..., :betas].astype(float),
        file.array("J_regressor", joints, vertices)[[*range(BODY_JOINTS), *_HANDS[joints]]].astype(float),
        file.array("weights", vertices, joints) @ np.eye(JOINTS)[merged_into],
        faces,
        np.array(face_vertices),
        pose_directions=pose_directions,
        gender=_gender(path),
    )


def _gender(path: Path) -> str:
    """The files say it only in their names: SMPLX_FEMALE.npz, basicmodel_m_lbs_..., male/model.npz."""
    name = path.parent.name if path.stem == "model" else path.stem
    words = set(re.split("[^a-z]+", name.lower()))
    return "female" if words & {"f", "female"} else "male" if words & {"m", "male"} else "neutral"


def write_default_body(path: Path) -> None:
    """As a pickle of plain arrays, the one form in which the smplx package opens a body of 24 joints."""
    arrays = read_npz(DEFAULT_PATH, _KEYS.__contains__)
    arrays["posedirs"] = np.zeros((len(arrays["v_template"]), 3, 9 * (JOINTS - 1)), np.int8)
    with replacing(path) as scratch:
        scratch.write_bytes(pickle.dumps(arrays, protocol=4))
