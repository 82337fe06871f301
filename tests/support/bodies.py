"""SMPL's arithmetic that the product leaves to Blender's drivers."""

import numpy as np

from lamp_mocap.core.geometry.rotations import matrix_from_rotvec


def corrective_values(pose_rotvecs):
    """[..., 207] SMPL's pose feature: each local rotation but the root's, less the identity."""
    change = matrix_from_rotvec(pose_rotvecs[..., 1:, :]) - np.eye(3)
    return change.reshape(*change.shape[:-3], -1)
