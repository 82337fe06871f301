"""The fixture videos show each frame's number in binary, as stripes."""

import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamp_mocap.core.capture import Camera
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.footage import Recorder
from lamp_mocap.core.formats.footage import open_footage
from lamp_mocap.core.formats.quicktime import read_movie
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


def test_anamorphic_video_has_square_pixels_unless_it_was_calibrated_as_stored():
    shown = footage(VIDEOS / "anamorphic.mp4")
    assert shown.size == (64, 48) and [number(shown.frame(k)) for k in (5, 2)] == [5, 2]
    assert footage(VIDEOS / "anamorphic.mp4", replace(LENS, size=(32, 48))).frame(5).shape == (48, 32, 3)


def test_av1_is_decoded_or_refused_by_name():
    """OpenCV 4.11 for Linux has no decoder for it."""
    video = footage(VIDEOS / "av1.mp4")
    try:
        assert list(map(number, video.frames(range(8)))) == list(range(8))
    except InputError as error:
        assert cv2.__version__.startswith(("4.11", "4.12", "4.13")) and "codec (AV1)" in error.cause


@pytest.mark.parametrize(("kept", "cause"), [(0, "is damaged"), (0.5, "damaged.* s on")])
def test_a_download_that_is_filled_with_zeros_is_refused(tmp_path, kept, cause):
    data = bytearray((VIDEOS / "variable-rate.mp4").read_bytes())
    start = data.index(b"mdat") + 4
    end = start - 8 + int.from_bytes(data[start - 8 : start - 4])
    start += int(kept * (end - start))
    data[start:end] = bytes(end - start)
    (tmp_path / "a.mp4").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        list(footage(tmp_path / "a.mp4").frames(range(90)))


def box(kind, *parts):
    return (8 + sum(map(len, parts))).to_bytes(4) + kind + b"".join(parts)


@pytest.mark.parametrize(
    ("kind", "value", "focal"),
    [(1, b"26", 26), (21, b"\0\x1a", 26), (23, struct.pack(">f", 26), 26), (1, b"0", None)],
)
def test_an_iphones_focal_length_is_found_in_its_video_track(tmp_path, kind, value, focal):
    keys = box(
        b"keys", bytes(7), b"\1", box(b"mdta", b"com.apple.quicktime.camera.focal_length.35mm_equivalent")
    )
    items = box(b"ilst", box((1).to_bytes(4), box(b"data", kind.to_bytes(4), bytes(4), value)))
    meta = box(b"meta", box(b"hdlr", bytes(26)), keys, items)
    (tmp_path / "a.mov").write_bytes(box(b"mdat", b"x") + box(b"moov", box(b"trak", meta)))
    assert read_movie(tmp_path / "a.mov").recorder.focal_35mm == focal


def test_a_video_names_its_device_or_says_nothing():
    assert footage(VIDEOS / "anamorphic.mp4").recorder == Recorder("Apple iPhone 15", 26)
    assert footage(VIDEOS / "turned.mp4").recorder == Recorder()


@given(st.lists(st.tuples(st.integers(-1100, -1), st.integers(0, 255)), min_size=5, max_size=60))
def test_damaged_metadata_gives_no_error_and_no_impossible_lens(tmp_path_factory, changes):
    data = bytearray((VIDEOS / "anamorphic.mp4").read_bytes())
    for place, value in changes:
        data[place] = value
    (path := tmp_path_factory.getbasetemp() / "damaged.mp4").write_bytes(data)
    assert 5 <= (read_movie(path).recorder.focal_35mm or 26) <= 2000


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
