from dataclasses import replace

import cv2
import numpy as np
import pytest

from lamp_mocap.core.capture import Camera, Capture, Detections, View
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.options import CaptureOptions
from lamp_mocap.core.geometry.lens import Lens
from support import shared
from support.inputs import handheld, reread, studio


def late(views, delays):
    pairs = zip(views, delays, strict=True)
    return Capture(
        "late", tuple(View(v.camera, replace(v.detections, time=v.detections.time + d)) for v, d in pairs)
    )


def offsets(capture):
    return [view.camera.time_offset_s for view in capture.views]


@pytest.mark.parametrize("delays", [(0.3, 0, 0, 0), (0, 2.1, -1.25, 0.15)])
def test_keypoints_bring_cameras_into_step(tmp_path, delays):
    capture = reread(late(studio().views, delays), tmp_path)
    assert offsets(capture) == pytest.approx(np.negative(delays), abs=0.012)
    assert len(capture.notes) == 1 and "Clocks were shifted" in capture.notes[0]
    assert not any(offsets(read_capture(tmp_path, CaptureOptions(sync="off", settle=False))))


def test_a_moving_camera_keeps_its_clock(tmp_path):
    capture = reread(late(studio(2).views + handheld().views, (0.5, 0.5, 0)), tmp_path)
    assert offsets(capture) == pytest.approx([-0.5, -0.5, 0], abs=0.015)


def test_real_keypoints_give_back_a_known_delay(tmp_path):
    shelf = read_capture(shared("data/multiview/shelf_openpose"), CaptureOptions(frame_rate=25))
    capture = reread(late(shelf.views, (0, 0, 1.0, 0, -0.4)), tmp_path)
    assert offsets(capture) == pytest.approx([0, 0, -1.0, 0, 0.4], abs=0.02)


def lit(folder, name, start, rate, dark=(2.0, 3.1)):
    """A camera that starts at `start`, in a room that is dark for a while. Its shutter is open throughout."""
    writer = cv2.VideoWriter(str(folder / f"{name}.avi"), cv2.VideoWriter.fourcc(*"MJPG"), rate, (64, 48))
    for time in start + np.arange(4 * rate) / rate:
        exposure = time + np.linspace(-0.5, 0.5, 50) / rate
        level = np.where((dark[0] < exposure) & (exposure < dark[1]), 20, 160).mean()
        writer.write(np.full((48, 64, 3), level, np.uint8))
    writer.release()
    lens = Lens("pinhole", (64, 48), (50, 50), (32, 24))
    return View(Camera(name, lens, np.eye(4), video=folder / f"{name}.avi"), Detections())


def test_the_lights_give_offsets_finer_than_a_frame(tmp_path):
    views = (lit(tmp_path, "a", 0, 30), lit(tmp_path, "b", 1.213, 25), lit(tmp_path, "c", 2.5, 60))
    capture = reread(Capture("lit", views), tmp_path, sync="lights", detect=False)
    assert offsets(capture) == pytest.approx([0, 1.213, 2.5], abs=0.003)


def test_footage_with_no_toggle_is_named(tmp_path):
    views = (lit(tmp_path, "a", 0, 30), lit(tmp_path, "b", 5, 30))
    with pytest.raises(InputError, match=r"b\.avi: shows no toggle"):
        reread(Capture("lit", views), tmp_path, sync="lights", detect=False)
