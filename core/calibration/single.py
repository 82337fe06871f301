"""The tilt and height of one fixed camera, from how the people in it stand and where they put their feet."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, cross, norm, unit
from ..body.skeleton import HIP_KEYPOINTS, SHOULDER_KEYPOINTS, TRUNK_KEYPOINTS
from ..capture import View
from ..geometry.rotations import matrix_from_axes, rigid
from .bodies import fit_bodies
from .bundle.adjust import Adjustment, Freedom, adjust
from .worlds import moved_views

# A camera that was put down by hand looks a little downward, and is nearly level from side to side.
USUAL_PITCH, PITCH_SIGMA, ROLL_SIGMA = np.radians([-6, 25, 3])
MAX_PITCH = np.radians(80)
# The network stands people upright in whatever world it is given, so an adjustment corrects this share of
# an error in pitch, or as little as the second. The secant method finds the share.
USUAL_RESPONSE, MIN_RESPONSE = 0.6, 0.3
SETTLED = np.radians(0.3)
WINDOWS = 6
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


@dataclass(frozen=True)
class Levelled:
    view: View  # over the origin of a world whose floor is at zero, at the scale of the fitted bodies
    tilt: Tilt
    adjustment: Adjustment


def level_camera(view: View, expected: Tilt, rounds: int = 5) -> Levelled | None:
    """Fit bodies and adjust the floor to them, by turns, until the tilt stays. None if no body fits."""
    tilt, last, response = expected, None, USUAL_RESPONSE
    for _ in range(rounds):
        T_world_cam = tilt.T_world_cam
        posed = View(replace(view.camera, T_rig_cam=T_world_cam), view.detections)
        if not (bodies := fit_bodies([posed], WINDOWS)):
            return None
        up = T_world_cam[:3, :3] @ expected.up_cam
        prior = up[:2] / max(up[2], 0.3), np.array([expected.roll_sigma, expected.pitch_sigma])
        adjustment = adjust([posed], bodies, [Freedom()], prior, max_poses=100, max_steps=3)
        found = Tilt.of(adjustment.floor.up @ T_world_cam[:3, :3])
        step = found.pitch - tilt.pitch
        if abs(step) < SETTLED and abs(found.roll - tilt.roll) < 2 * SETTLED:
            break
        if last is not None:
            response = float(np.clip((last[1] - step) / (tilt.pitch - last[0] + 1e-9), MIN_RESPONSE, 1))
        last = tilt.pitch, step
        tilt = replace(found, pitch=float(np.clip(tilt.pitch + step / response, -MAX_PITCH, MAX_PITCH)))
    roll_sigma, pitch_sigma = adjustment.estimate.sigma[adjustment.bundle.at.tilt].tolist()
    found = replace(
        found, pitch_sigma=min(pitch_sigma / response, expected.pitch_sigma), roll_sigma=roll_sigma
    )
    return Levelled(moved_views([posed], adjustment.floor.T_level_world)[0], found, adjustment)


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
