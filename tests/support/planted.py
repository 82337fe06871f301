"""Simulated captures with one fault planted in them, and whether a diagnosis finds it."""

from dataclasses import dataclass, replace

import numpy as np

from lamp_mocap.core.arrays import unit
from lamp_mocap.core.body.skeleton import KEYPOINT_NAMES, KEYPOINT_POINTS, mirrored
from lamp_mocap.core.capture import Capture, Detections, View
from lamp_mocap.core.geometry.rotations import matrix_from_rotvec, rigid
from lamp_mocap.core.simulation.observe import observe
from lamp_mocap.core.simulation.procedural import perform, random_rests
from lamp_mocap.core.simulation.rigs import carried, head_path, preset
from lamp_mocap.core.simulation.routes import Stage
from lamp_mocap.core.take import Take

FAULTS = ("camera_turned", "camera_late", "swap", "occlusion")
TURN_DEG, LAG_S, LASTING_S = 2.0, 0.1, 1.0
FIRST_LEG = KEYPOINT_NAMES.index("left_hip")


def observed_take(seed=0, rig="studio", people=2, seconds=6.0):
    """True motion with its simulated detections, the detector's usual faults included, and their owners."""
    rng, time = np.random.default_rng(seed), np.arange(round(seconds * 30)) / 30
    cameras, worn = preset(rig), rig != "studio"
    tracks = perform(random_rests(people + worn, rng), time, rng, Stage(radius=2.2), onlookers=int(worn))
    if worn:
        cameras, tracks = carried(cameras, head_path(tracks[-1])), tracks[:-1]
    keypoints = np.stack([track.points[:, KEYPOINT_POINTS] for track in tracks])
    detections, owners = zip(*(observe(camera, time, keypoints, rng) for camera in cameras), strict=True)
    return Take("Observed", tuple(tracks), 0.0, "given", tuple(map(View, cameras, detections)), owners)


def repeated(take, times):
    """A take of fixed cameras played over and over: a long one, quickly."""
    shifts = (take.time_range[1] + 1 / 30) * np.arange(times)[:, None]

    def again(rows):
        if isinstance(rows, Detections):
            return Detections((rows.time + shifts).ravel(), np.tile(rows.keypoints, (times, 1, 1)))
        return replace(rows[np.tile(np.arange(len(rows)), times)], time=(rows.time + shifts).ravel())

    views = tuple(View(view.camera, again(view.detections)) for view in take.views)
    owners = tuple(np.tile(own, times) for own in take.owners)
    return replace(take, tracks=tuple(map(again, take.tracks)), views=views, owners=owners)


def capture_of(take):
    return Capture(take.name, take.views)


@dataclass(frozen=True)
class Planted:
    take: Take  # the true motion, with the faulty views
    cause: str
    camera: str
    person: int
    start: float
    end: float

    def is_found_by(self, finding):
        """The right cause in the right place: that camera, or that person at that time."""
        if finding.cause != self.cause:
            return False
        if finding.is_of_a_camera:
            return finding.camera == self.camera
        true = self.take.tracks[self.person].at(np.array([finding.time])).pelvis[0]
        there = (
            self.start - 0.1 <= finding.time <= self.end + 0.1 and np.linalg.norm(true - finding.place) < 0.5
        )
        return there and (self.cause != "swap" or finding.camera == self.camera)


def plant(take, cause, seed):
    """Turn one camera, delay one, swap one person's legs in one for a second, or hide those legs from all.

    The camera, person and second are drawn at random among those in which the camera sees the person's legs.
    """
    rng, views = np.random.default_rng(seed), list(take.views)
    while True:
        index, person = rng.integers(len(views)), rng.integers(len(take.tracks))
        start = rng.uniform(0.5, take.time_range[1] - LASTING_S - 0.5)
        chosen = [
            (owners == person) & (view.detections.time >= start) & (view.detections.time < start + LASTING_S)
            for view, owners in zip(views, take.owners, strict=True)
        ]
        camera, detections = views[index].camera, views[index].detections
        if (detections.keypoints[chosen[index], FIRST_LEG:17, 2] > 0).sum() > 0.7 * 6 * 30 * LASTING_S:
            break
    if cause == "camera_turned":
        turn = matrix_from_rotvec(np.radians(TURN_DEG) * unit(rng.normal(size=3)))
        views[index] = View(
            replace(camera, T_rig_cam=camera.T_rig_cam @ rigid(turn, np.zeros(3))), detections
        )
    elif cause == "camera_late":
        views[index] = View(camera, replace(detections, time=detections.time + LAG_S))
    for each in {"swap": [index], "occlusion": range(len(views))}.get(cause, ()):
        keypoints, rows = views[each].detections.keypoints.copy(), chosen[each]
        twins = keypoints[rows][:, mirrored(KEYPOINT_NAMES)]
        keypoints[rows, FIRST_LEG:] = twins[:, FIRST_LEG:] if cause == "swap" else 0
        views[each] = View(views[each].camera, Detections(views[each].detections.time, keypoints))
    return Planted(replace(take, views=tuple(views)), cause, camera.name, person, start, start + LASTING_S)
