"""How a camera is tilted, and what is expected of that before anything is measured."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, cross, norm, unit
from ..body.skeleton import HIP_KEYPOINTS, SHOULDER_KEYPOINTS, TRUNK_KEYPOINTS
from ..capture import View
from ..geometry.rotations import matrix_from_axes, rigid

# A camera that was put down by hand looks a little downward, and is nearly level from side to side.
USUAL_PITCH, PITCH_SIGMA, ROLL_SIGMA = np.radians([-6, 25, 3])
# In trunk lengths. Nobody who lies or crawls goes this far sideways.
SIDEWAYS_TRAVEL = 3.0


@dataclass(frozen=True)
class Tilt:
    """How a camera is tilted, and the standard deviations of that."""

    pitch: float = USUAL_PITCH  # of its axis over the horizon
    roll: float = 0.0  # of the vertical in its picture, toward the right
    pitch_sigma: float = PITCH_SIGMA
    roll_sigma: float = ROLL_SIGMA

    @staticmethod
    def of(up_cam: Floats) -> "Tilt":
        return Tilt(float(np.arcsin(up_cam[2])), float(np.arctan2(up_cam[0], -up_cam[1])))

    @property
    def up_cam(self) -> Floats:
        across = np.cos(self.pitch)
        return np.array([across * np.sin(self.roll), -across * np.cos(self.roll), np.sin(self.pitch)])

    @property
    def T_world_cam(self) -> Floats:
        """At the origin, heading along +Y."""
        right = unit(cross(np.eye(3)[2], self.up_cam))
        return rigid(matrix_from_axes(right, cross(self.up_cam, right)).T, np.zeros(3))


def usual_tilt(view: View) -> Tilt:
    """The picture's top is up, unless people go to and fro with their heads to its side or its bottom."""
    keypoints = view.detections.keypoints
    keypoints = keypoints[(keypoints[:, TRUNK_KEYPOINTS, 2] > 0).all(1), :, :2]
    hips = keypoints[:, HIP_KEYPOINTS].mean(1)
    trunks = keypoints[:, SHOULDER_KEYPOINTS].mean(1) - hips
    for roll in np.pi * np.array([0.5, -0.5, 1]) if len(trunks) else ():
        up, right = np.array([[np.sin(roll), -np.cos(roll)], [np.cos(roll), np.sin(roll)]])
        travel = np.ptp(np.percentile(hips @ right, [5, 95])) / np.median(norm(trunks))
        if np.mean(unit(trunks) @ up > 0.7) > 0.9 and travel > SIDEWAYS_TRAVEL:
            return Tilt(roll=roll)
    return Tilt()
