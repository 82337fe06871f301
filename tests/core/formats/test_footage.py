"""The fixture videos show each frame's number in binary, as stripes."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from lamp_mocap.core.capture import Camera
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.footage import open_footage
from lamp_mocap.core.geometry.lens import Lens
from support.inputs import FIXTURES

VIDEOS = FIXTURES / "videos"
LENS = Lens("pinhole", (64, 48), (50, 50), (31.5, 23.5))


def footage(path, lens=LENS, **more):
    return open_footage(Camera("one", lens, np.eye(4), video=path, **more))


def number(image):
    return sum(int(image[32, 8 * bit + 4, 0] > 128) << bit for bit in range(7))


def test_a_variable_rate_gives_each_frame_its_own_time_in_any_order():
    video = footage(VIDEOS / "variable-rate.mp4", time_offset_s=10)
    times = np.r_[np.arange(30) / 60, 0.5 + np.arange(60) / 15]
    np.testing.assert_allclose(video.times, times, atol=1e-6)
    order = [0, 1, 89, 50, 20, 19, 19, 70, 3]
    assert [number(video.frame_at(times[k] + 10.004)) for k in order] == order
    assert video.frame_at(9.9) is None and video.frame_at(14.6) is None


def test_a_trimmed_video_starts_where_it_was_trimmed():
    video = footage(VIDEOS / "trimmed.mp4")
    assert (len(video.times), video.times[0], number(video.frame(0)), number(video.frame(80))) == (
        81,
        0,
        9,
        89,
    )


def test_a_video_trimmed_at_its_end_stops_there(tmp_path):
    data = bytearray((VIDEOS / "trimmed.mp4").read_bytes())
    duration = data.index(b"elst") + 12  # in its edit list, in ms
    data[duration : duration + 4] = (2000).to_bytes(4)
    (tmp_path / "short.mp4").write_bytes(data)
    video = footage(tmp_path / "short.mp4")
    assert list(map(number, video.frames(range(len(video.times))))) == list(range(9, 69))
    assert video.frame_at(2.3) is None and number(video.frame_at(1.9)) == 66


def test_a_video_with_a_rotation_tag_comes_as_it_was_calibrated():
    stored = footage(VIDEOS / "turned.mp4").frame(5)
    shown = footage(VIDEOS / "turned.mp4", replace(LENS, size=(48, 64))).frame(5)
    assert number(stored) == 5
    np.testing.assert_array_equal(shown, np.rot90(stored))  # the tag says 90 degrees anticlockwise


@pytest.mark.parametrize("size", [0, 100, 3500])
def test_a_video_that_is_cut_short_is_refused(tmp_path, size):
    (tmp_path / "é a.mp4").write_bytes((VIDEOS / "trimmed.mp4").read_bytes()[:size])
    with pytest.raises(InputError, match="cut short"):
        footage(tmp_path / "é a.mp4")


@pytest.mark.parametrize(
    ("names", "times"),
    [
        (["cam2_8.png", "cam2_9.png", "cam2_12.PNG"], [0.8, 0.9, 1.2]),
        (["1305031102.175304.png", "1305031102.211214.png"], [1305031102.175304, 1305031102.211214]),
        (["1520530308199447626.png", "1520530308249447626.png"], [1520530308.199447, 1520530308.249447]),
    ],
)
def test_images_are_timed_by_their_names_and_grey_ones_come_as_colour(tmp_path, names, times):
    for level, name in enumerate(names):
        cv2.imencode(".png", np.full((48, 64), level, np.uint8))[1].tofile(tmp_path / name)
    images = footage(tmp_path, frame_rate=10)
    np.testing.assert_allclose(images.times, times, rtol=0, atol=1e-5)
    assert images.size == (64, 48) and images.frame_at(times[-1])[0, 0].tolist() == [len(names) - 1] * 3


def test_missing_footage_and_a_broken_image_are_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.mp4: is missing"):
        footage(tmp_path / "gone.mp4")
    (tmp_path / "1.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"1\.png: is cut short"):
        footage(tmp_path).frame(0)
