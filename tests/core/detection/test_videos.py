"""BlazePose on a few frames of real footage, against the keypoints that were saved with it."""

from dataclasses import replace
from functools import cache as once

import cv2
import numpy as np
import pytest

from lamp_mocap.core.capture import Camera, Capture, View
from lamp_mocap.core.detection.blazepose import BlazePose
from lamp_mocap.core.detection.sightings import look_closely
from lamp_mocap.core.detection.tumbling import trail
from lamp_mocap.core.detection.weights import blazepose_files
from lamp_mocap.core.detection.windows import Picture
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


def test_someone_who_turns_over_faster_than_a_window_can_follow_is_found_turned(cache):
    view, images = sample()
    people = view.detections.keypoints[view.detections.time < 1e-3]
    limbs = people[np.ptp(people[:, 5:17, 1], axis=1).argmax(), 5:17, :2]
    hips, pictures = limbs[6:8].mean(0), []
    for degrees in (0, 130, 260):
        turn = cv2.getRotationMatrix2D(hips.tolist(), degrees, 1)
        pictures.append(Picture(cv2.warpAffine(images[0], turn, images[0].shape[1::-1]), view.camera.lens))
    detector = BlazePose(*blazepose_files(cache, online=False), threads=1)
    window = pictures[0].rays(np.array([hips, hips - (0, 0.85 * np.ptp(limbs[:, 1]))]))
    first = look_closely(pictures[0], window, detector)

    def miss_px(found):
        pixels = pictures[2].pixels(found[2].rays[5:17]) if 2 in found else np.inf
        return np.median(np.linalg.norm(pixels - cv2.transform(limbs[None], turn)[0], axis=-1))

    assert miss_px(trail(pictures, first, detector, may_turn=True)) < 20
    assert miss_px(trail(pictures, first, detector, may_turn=False)) > 50


def test_two_who_hug_stay_two(tmp_path, cache):
    lens = Lens("pinhole", (1920, 1080), (1600, 1600), (959.5, 539.5))
    camera = Camera("hug", lens, np.eye(4), video=shared("data/real/videos/two_hug.avi"))
    images = [image[..., ::-1] for image in open_footage(camera).frames(range(30, 72))]
    save(tmp_path, camera, images, states_up=False)
    found = detect(tmp_path, cache).detections
    _, first, counts = np.unique(found.time, return_index=True, return_counts=True)
    assert counts.max() == 2 and (counts == 2).mean() > 0.85 and (counts[-6:] == 2).all()
    hips_x = found.keypoints[:, 11:13, 0].mean(1)
    assert abs(np.diff(hips_x))[first[counts == 2]].min() > 80
