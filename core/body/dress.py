"""Fitting a body model's mesh to a skeleton, whatever its proportions."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, norm
from ..geometry.rotations import rotate
from .model import BodyModel
from .skeleton import JOINT_NAMES, JOINTS, LEGS, MARKER_NAMES, POINT_NAMES
from .soles import rest_soles

BETAS = 10
# A landmark this far from its place costs as much as one standard deviation of a beta.
LANDMARK_ERROR_M = 0.02
MAX_BETA = 2.0
# A part keeps its proportions in any direction in which its landmarks span less than about this.
STIFFNESS_M = 0.003
# The back of the heel and the tip of the toes, as soles.rest_soles takes an outline.
_FOOT_ENDS = np.array([[0.0, -0.44], [0.0, 1.54]])

_NAMES = (*POINT_NAMES, "left_heel_end", "left_toe_end", "right_heel_end", "right_toe_end")
_HIPS, _SHOULDERS = "left_hip_marker right_hip_marker", "left_shoulder right_shoulder"
_FACE = " ".join(MARKER_NAMES[:5])
# The landmarks that place the skin of each joint; a bare name means the joint's own side. The pelvis, spine,
# collar and hip joints are only pivots: skeletons disagree on them, and the surface does not show them.
_PARTS = {
    **dict.fromkeys(("pelvis", "spine1", "spine2", "spine3", "collar"), f"{_HIPS} {_SHOULDERS}"),
    "neck": f"{_SHOULDERS} left_ear right_ear",
    "head": _FACE,
    "hip": "hip_marker knee",
    "knee": "knee ankle",
    **dict.fromkeys(("ankle", "foot"), "ankle heel_end toe_end"),
    "shoulder": "shoulder elbow",
    "elbow": "elbow wrist",
    **dict.fromkeys(("wrist", "hand"), "wrist"),
}


def _landmarks_of(joint: str) -> list[int]:
    side, _, part = joint.rpartition("_")
    return [_NAMES.index(name if name in _NAMES else f"{side}_{name}") for name in _PARTS[part].split()]


_LANDMARKS = [_landmarks_of(joint) for joint in JOINT_NAMES]
_FITTED = sorted({point for points in _LANDMARKS for point in points if point < len(POINT_NAMES)})


@dataclass(frozen=True)
class Skin:
    """A mesh that stands on a skeleton's rest points, to be posed by linear blend skinning."""

    vertices: Floats  # [V, 3] in the body frame
    faces: Ints  # [F, 4] or [F, 3]
    uvs: Floats | None  # [F, 4 or 3, 2] at each corner
    weights: Floats  # [V, 24]
    correctives: Floats | None = None  # [V, 3, 207] added at rest, times the entries of each R - I


def dress(model: BodyModel, rest_points: Floats) -> Skin:
    """The model's nearest shape, warped so that its limbs, face and soles lie on rest points [35, 3]."""
    scale, betas = fit_shape(model, rest_points)
    vertices = warp(model, scale * model.shaped(betas), rest_points)
    correctives = None if model.pose_directions is None else model.pose_directions * np.float32(scale)
    return Skin(vertices, model.faces, model.uvs, model.weights, correctives)


def warp(model: BodyModel, vertices: Floats, rest_points: Floats) -> Floats:
    """One of the model's shapes [V, 3], stretched part by part onto rest points [35, 3]."""
    feet = [model.weights[:, leg[2:]].sum(1) > 0.5 for leg in LEGS]
    points = model.points(vertices)
    ends = [_foot_ends(vertices[foot], points[list(leg[2:])]) for foot, leg in zip(feet, LEGS, strict=True)]
    source = np.concatenate([points, *ends])
    target = np.concatenate([rest_points, *rest_soles(rest_points, _FOOT_ENDS)])
    maps = np.array([_affine(source[marks], target[marks]) for marks in _LANDMARKS])
    vertices = _blend(model.weights, maps, vertices)
    for foot, level in zip(feet, rest_soles(rest_points)[:, 0, 1], strict=True):
        vertices[foot, 1] += level - vertices[foot, 1].min()
    return vertices


def fit_shape(model: BodyModel, rest_points: Floats) -> tuple[float, Floats]:
    """The overall scale and the betas that bring the model's landmarks nearest to the skeleton's."""

    def centred(points: Floats) -> Floats:
        return (points[_FITTED] - points[_FITTED].mean(0)).ravel()

    count = min(BETAS, model.shape_directions.shape[2])
    mean, goal = centred(model.points(model.template)), centred(rest_points)
    scale = float(norm(goal) / norm(mean))
    effects = np.array([centred(model.points(model.shaped(unit))) - mean for unit in np.eye(count)])
    normal = effects @ effects.T + LANDMARK_ERROR_M**2 * np.eye(count)
    return scale, np.linalg.solve(normal, effects @ (goal / scale - mean)).clip(-MAX_BETA, MAX_BETA)


def posed_vertices(skin: Skin, rest_points: Floats, turns: Floats, joints: Floats) -> Floats:
    """[..., V, 3] in the world, from global rotations [..., 24, 3, 3] and world joints [..., 24, 3]."""
    shifts = joints - rotate(turns, rest_points[:JOINTS])
    return _blend(skin.weights, np.concatenate([turns, shifts[..., None]], -1), skin.vertices)


def _blend(weights: Floats, maps: Floats, vertices: Floats) -> Floats:
    """Vertices [V, 3] moved by their weighted mean of the joints' affine maps [..., 24, 3, 4]."""
    blended = (weights @ maps.reshape(*maps.shape[:-2], 12)).reshape(*maps.shape[:-3], -1, 3, 4)
    return rotate(blended[..., :3], vertices) + blended[..., 3]


def _affine(source: Floats, target: Floats) -> Floats:
    """[3, 4] the map nearest to a plain shift that takes one set of points [N, 3] to another."""
    spread, change = source - source.mean(0), target - source
    normal = spread.T @ spread + STIFFNESS_M**2 * np.eye(3)
    linear = np.eye(3) + np.linalg.solve(normal, spread.T @ change).T
    return np.column_stack([linear, target.mean(0) - linear @ source.mean(0)])


def _foot_ends(vertices: Floats, ankle_and_ball: Floats) -> Floats:
    """[2, 3] the rearmost and foremost reach of a foot's vertices, at the height of the lowest."""
    ankle, ball = ankle_and_ball
    forward = (ball - ankle) * (1, 0, 1)
    along = (vertices - ankle) @ forward / (forward @ forward)
    ends = ankle + np.outer([along.min(), along.max()], forward)
    ends[:, 1] = vertices[:, 1].min()
    return ends
