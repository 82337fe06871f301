"""Small captures with known truth, for tests of reading and calibration."""

from dataclasses import replace
from functools import cache

import numpy as np

from lamp_mocap.core.body.skeleton import KEYPOINT_POINTS
from lamp_mocap.core.capture import Camera, Capture, View
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.native import write_capture
from lamp_mocap.core.formats.options import CaptureOptions
from lamp_mocap.core.geometry.lens import Lens
from lamp_mocap.core.geometry.rotations import look_along, rigid
from lamp_mocap.core.geometry.trajectory import Trajectory
from lamp_mocap.core.simulation.observe import observe
from lamp_mocap.core.simulation.procedural import perform, random_rests
from support import ROOT

FIXTURES = ROOT / "tests/fixtures"
AS_WRITTEN = CaptureOptions(detect=False, settle=False, sync="off")
LENS = Lens("pinhole", (1920, 1080), (1100.0, 1100.0), (959.5, 539.5), (-0.05, 0.01, 0.0, 0.0, 0.0))
TIME = np.arange(300) / 30


@cache
def walkers():
    """Keypoints [2, 300, 21, 3] of two people."""
    rng = np.random.default_rng(3)
    return np.stack([track.points[:, KEYPOINT_POINTS] for track in perform(random_rests(2, rng), TIME, rng)])


def ring_pose(angle, radius=6.0, height=2.0):
    place = np.stack([radius * np.cos(angle), radius * np.sin(angle), height + 0 * angle], -1)
    return rigid(look_along([0, 0, 0.9] - place), place)


def filmed(cameras, keypoints):
    rng = np.random.default_rng(0)
    return Capture("test", tuple(View(c, observe(c, TIME, keypoints, rng)[0]) for c in cameras))


def ring(count=4):
    return [Camera(f"cam{k}", LENS, ring_pose(np.array(0.3 + 1.4 * k))) for k in range(count)]


@cache
def studio(count=4):
    return filmed(ring(count), walkers())


@cache
def handheld():
    path = Trajectory.from_poses(TIME, ring_pose(0.15 * TIME, height=1.5))
    return filmed([Camera("phone", LENS, np.eye(4), path)], walkers())


def with_cameras(capture, change, only=None):
    """`change` is applied to the camera with the index `only`, or to all."""
    views = [
        View(change(v.camera), v.detections) if only in (None, k) else v for k, v in enumerate(capture.views)
    ]
    return replace(capture, views=tuple(views))


def reread(capture, folder, without=(), **options):
    """Written and read back, `without` those keys of capture.toml."""
    write_capture(capture, folder)
    lines = (folder / "capture.toml").read_text().splitlines(keepends=True)
    (folder / "capture.toml").write_text("".join(x for x in lines if x.split(" = ")[0] not in without))
    return read_capture(folder, CaptureOptions(**options))


def poses(capture, time=(1.0, 8.0)):
    return np.array([view.camera.T_world_cam(np.array(time)) for view in capture.views])


def nearest_px(view, time, points_world, keypoints=slice(5, 17)):
    """The median distance from projected points [J, 3] to the nearest person's keypoints at one time."""
    found = view.detections.keypoints[abs(view.detections.time - time) < 1e-3][:, keypoints]
    pixels = view.camera.project(np.array([time]), points_world[None])[0]
    misses = np.where(found[..., 2] > 0.3, np.linalg.norm(found[..., :2] - pixels, axis=-1), np.nan)
    return min((np.nanmedian(miss) for miss in misses if np.isfinite(miss).any()), default=np.nan)
