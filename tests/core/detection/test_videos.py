"""BlazePose on a few frames of real footage, against the keypoints that were saved with it."""

from dataclasses import replace
from functools import cache as once

import cv2
import numpy as np
import pytest

from lamp_mocap.core.capture import Camera, Capture, View
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.footage import open_footage
from lamp_mocap.core.formats.native import write_capture
from lamp_mocap.core.formats.options import CaptureOptions
from lamp_mocap.core.geometry.lens import Lens
from lamp_mocap.core.geometry.rotations import matrix_from_rotvec, rigid
from lamp_mocap.core.geometry.trajectory import Trajectory
from support import shared
from support.inputs import AS_WRITTEN


@once
def sample():
    """A view of three people, and its first frames."""
    view = read_capture(shared("data/footage/multi"), AS_WRITTEN).views[1]
    footage = open_footage(view.camera)
    return view, [footage.frame(index) for index in (0, 2, 4, 6)]


def save(folder, camera, images, states_up=True):
    (folder / "frames").mkdir()
    for index, image in enumerate(images):
        cv2.imwrite(str(folder / f"frames/{index:03d}.bmp"), image)
    write_capture(Capture("x", (View(replace(camera, video=folder / "frames", frame_rate=30)),)), folder)
    if not states_up:
        (folder / "capture.toml").write_text((folder / "capture.toml").read_text().replace('up = "z"', ""))


def detect(folder, cache):
    return read_capture(folder, CaptureOptions(cache=cache, online=False, settle=False)).views[0]


def misses_degrees(view, time):
    """For each saved person, the mean angle to the limbs of the nearest who was found."""

    def rays(own):
        people = own.detections[abs(own.detections.time - time) < 1e-3]
        return own.camera.rays(people.time, people.keypoints[:, 5:17, :2])[1]

    return np.degrees(np.median(np.linalg.norm(rays(sample()[0])[:, None] - rays(view), axis=-1), -1)).min(1)


def test_it_finds_the_three_people_and_their_feet_and_nobody_else(tmp_path, cache):
    view, images = sample()
    save(tmp_path, view.camera, [image[..., ::-1] for image in images[:2]])
    found = detect(tmp_path, cache)
    assert found.detections.time.tolist() == pytest.approx([0] * 3 + [1 / 30] * 3)
    assert misses_degrees(found, 1 / 30).max() < 0.4
    ankles, heels = found.detections.keypoints[:, 15], found.detections.keypoints[:, 17]
    assert 0 < np.median(heels[:, 1] - ankles[:, 1]) < 60


@pytest.mark.parametrize("states_up", [True, False])
def test_it_follows_people_in_a_dim_grey_fisheye_that_lies_on_its_side_and_turns(tmp_path, cache, states_up):
    view, images = sample()
    lens = Lens("kannala-brandt", (1280, 960), (560, 560), (639.5, 479.5), (0.03, -0.02))
    turns = matrix_from_rotvec(np.radians([(0, 25, 0), (10, -5, 0)])) @ matrix_from_rotvec(
        np.radians([0, 0, 90])
    )
    rays = lens.unproject(np.stack(np.meshgrid(np.arange(0.0, 1280, 4), np.arange(0.0, 960, 4)), -1) + 1.5)
    grey, frames = cv2.blur(cv2.cvtColor(images[0], cv2.COLOR_RGB2GRAY), (3, 3)) // 3, []
    for turn in turns:
        source = np.nan_to_num(view.camera.lens.project(rays @ turn.T), nan=-9e3).astype(np.float32)
        frames.append(cv2.remap(grey, cv2.resize(source, lens.size), None, cv2.INTER_LINEAR))
    path = Trajectory.from_poses(np.arange(2) / 30, view.camera.T_rig_cam @ rigid(turns, np.zeros(3)))
    save(tmp_path, Camera("side", lens, np.eye(4), path), frames, states_up)
    assert (misses_degrees(detect(tmp_path, cache), 1 / 30) < 0.6).sum() >= 2


def test_it_finds_someone_on_their_head_and_nobody_inside_them(tmp_path, cache):
    view, images = sample()
    upright = view.detections.keypoints[view.detections.time < 1e-3]
    tallest = upright[np.ptp(upright[:, 5:17, 1], axis=1).argmax(), 5:17, :2]
    save(tmp_path, view.camera, [images[0][::-1, ::-1, ::-1]])
    found = np.subtract(images[0].shape[1::-1], 1) - detect(tmp_path, cache).detections.keypoints[:, 5:17, :2]
    misses_px = np.sort(np.median(np.linalg.norm(found - tallest, axis=-1), -1))
    assert misses_px[0] < 15 and (misses_px[1:] > 100).all()
