"""A body model in SMPL's layout: a mesh, its shape space and its skinning weights on our 24 joints."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..arrays import Floats, Ints
from .skeleton import DEFAULT_REST, JOINTS, POINT_NAMES, POINT_PARENTS

DEFAULT_PATH = Path(__file__).with_name("default_body.npz")
FACE = slice(JOINTS, JOINTS + 5)
HIP_MARKERS = [POINT_NAMES.index(f"{side}_hip_marker") for side in ("left", "right")]


@dataclass(frozen=True, eq=False)
class BodyModel:
    family: str  # "default", "SMPL" (SMPL-H too: they share a mesh and a shape space) or "SMPL-X"
    template: Floats  # [V, 3] in the body frame, at rest
    shape_directions: Floats  # [V, 3, B] what one unit of each beta adds
    joint_regressor: Floats  # [24, V]
    weights: Floats  # [V, 24] rows sum to 1
    faces: Ints  # [F, 4] or [F, 3]
    face_vertices: Ints  # [5] nose, left and right eye, left and right ear
    uvs: Floats | None = None  # [F, 4 or 3, 2] at each corner
    pose_directions: Floats | None = None  # [V, 3, 207] pose correctives: see dress.Skin
    gender: str = "neutral"  # or "female" or "male": each has a shape space of its own

    def shaped(self, betas: Floats) -> Floats:
        """[V, 3] the mesh at rest. Betas that the model lacks are ignored, and missing ones are zero."""
        count = min(len(betas), self.shape_directions.shape[2])
        return self.template + self.shape_directions[..., :count] @ betas[:count]

    def points(self, vertices: Floats) -> Floats:
        """[35, 3] the joints and markers of a mesh at rest, in that mesh's frame."""
        points = with_markers(self.joint_regressor @ vertices)
        points[FACE] = vertices[self.face_vertices]
        return points


def with_markers(rest_joints: Floats) -> Floats:
    """Rest points [35, 3] for bare joints [24, 3]: the default markers, sized to the legs."""

    def leg(points: Floats) -> float:
        return float(np.linalg.norm(points[1] - points[7]))

    carriers = list(POINT_PARENTS[JOINTS:])
    offsets = (DEFAULT_REST[JOINTS:] - DEFAULT_REST[carriers]) * (leg(rest_joints) / leg(DEFAULT_REST))
    points = np.concatenate([rest_joints, rest_joints[carriers] + offsets])
    # Skeletons put the pelvis at all heights, and the hip markers belong beside the hips.
    points[HIP_MARKERS, 1:] = rest_joints[1:3, 1:]
    return points


@cache
def default_body() -> BodyModel:
    """The body that we ship, which scripts/build_body.py makes from MakeHuman's CC0 data."""
    with np.load(DEFAULT_PATH) as file:
        mesh = (file[key].astype(float) for key in ("v_template", "shapedirs", "J_regressor", "weights"))
        template, directions, regressor, weights = mesh
        faces, marks, uvs = file["quads"].astype(np.int32), file["face_vertices"], file["quad_uvs"]
    return BodyModel("default", template, directions, regressor, weights, faces, marks, uvs)
