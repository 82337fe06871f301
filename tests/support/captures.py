"""Simulated captures of known motion, for tests of tracking."""

from dataclasses import replace

import numpy as np

from lamp_mocap.core.body.skeleton import KEYPOINT_POINTS, LIMB_KEYPOINTS
from lamp_mocap.core.capture import Capture, View
from lamp_mocap.core.simulation.detector import DetectorFaults
from lamp_mocap.core.simulation.observe import observe
from lamp_mocap.core.simulation.rigs import preset


def film(tracks, cameras=None, rate=30.0, faults=DetectorFaults(), seed=0):  # noqa: B008
    """A capture of `tracks` (by the studio preset unless `cameras` are given), and who each detection was."""
    rng, cameras = np.random.default_rng(seed), cameras or preset("studio")
    end = max(track.time[-1] for track in tracks)
    views, owners = [], []
    for camera, camera_rate in zip(cameras, np.broadcast_to(rate, len(cameras)), strict=True):
        time = np.arange(0, end + 1e-6, 1 / camera_rate)
        points = np.stack([track.at(time).points[:, KEYPOINT_POINTS] for track in tracks])
        points[~np.stack([track.covers(time) for track in tracks])] = np.nan
        detections, owner = observe(camera, time, points, rng, faults)
        views.append(View(camera, detections))
        owners.append(owner)
    return Capture("Test", tuple(views)), owners


def only(capture, keep):
    """The capture with just the detections whose times `keep` accepts."""
    views = (replace(view, detections=view.detections[keep(view.detections.time)]) for view in capture.views)
    return replace(capture, views=tuple(views))


def error_m(found, true):
    """The mean distance of a track's limb keypoints from those of the true track."""
    return np.linalg.norm(found.keypoints - true.at(found.time).keypoints, axis=-1)[:, LIMB_KEYPOINTS].mean()


def nearest(take, true):
    return min(take.tracks, key=lambda track: error_m(track, true))
