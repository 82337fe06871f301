"""The result of Meta's release of LAMP. It keeps the recording's world and clock, and holds no cameras."""

from typing import Any

import numpy as np

from ...body.kinematics import rest_from_posed, turns_from_poses
from ...body.skeleton import JOINTS, POINT_NAMES
from ...geometry.rotations import matrix_from_axes, rotvec_from_matrix
from ...quality.floor import estimate_floor
from ...take import Take, Track
from ..text import MAX_MAGNITUDE
from .smpl import with_smpl_markers
from .source import Source


def read_lamp_json(source: Source, document: dict[str, Any]) -> Take:
    states: dict[int, list[Any]] = {}
    for person in document["people"]:
        solved = [state for state in person["tsToStates"] if (state.get("skeleton") or {}).get("kpWorld")]
        states.setdefault(int(person["personId"]), []).extend(solved)
    source.check_people([len(own) for own in states.values()])
    tracks = tuple(_track(source, person, own) for person, own in sorted(states.items()) if own)
    return Take(source.path.stem, tracks, estimate_floor(tracks))


def _track(source: Source, person: int, states: list[Any]) -> Track:
    """The pelvis comes from `kpWorld`: the translation in `T_w_pelvis` is SMPL's `transl`."""
    time, rows = np.unique([float(state["ts"]) / 1e9 for state in states], return_index=True)
    if not abs(time).max() < MAX_MAGNITUDE:
        raise source.error(f"has a time of person {person} that is not a number")
    columns = {key: [states[row]["skeleton"][key] for row in rows] for key in ("kpWorld", "joints_rot_mat")}
    joints = source.numbers(columns, "kpWorld", -1, JOINTS, 3)
    local = source.numbers(columns, "joints_rot_mat", -1, JOINTS, 3, 3)
    if abs(np.linalg.det(local) - 1).max() > 0.1:
        raise source.error(f"has a `joints_rot_mat` of person {person} that is not a rotation")
    poses = rotvec_from_matrix(matrix_from_axes(local[..., 0], local[..., 1]))
    points = np.pad(joints, ((0, 0), (0, len(POINT_NAMES) - JOINTS), (0, 0)))
    rest = np.median(rest_from_posed(points, turns_from_poses(poses))[:, :JOINTS], 0)
    return Track(person, with_smpl_markers(rest, "SMPL"), time, poses, joints[:, 0])
