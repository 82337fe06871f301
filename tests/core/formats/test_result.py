from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.result import read_result, write_result
from lamp_mocap.core.simulation.demo import demo_capture
from support import ROOT

FIXTURE = ROOT / "tests/fixtures/result-v1.npz"


@pytest.fixture
def saved(tmp_path):
    take = demo_capture(0.5)[1]
    filmed = replace(take.views[0], camera=replace(take.views[0].camera, video=tmp_path / "vidéo 1.mp4"))
    take = replace(take, views=(filmed, *take.views[1:]), notes=("A note.",), point_cloud=np.ones((2, 3)))
    write_result(take, tmp_path / "take.npz")
    return take, tmp_path / "take.npz"


def test_a_take_comes_back_whole(saved):
    take, path = saved
    read = read_result(path)
    assert (read.name, read.notes, read.floor_source) == (take.name, take.notes, take.floor_source)
    assert_array_equal(read.point_cloud, take.point_cloud)
    for a, b in zip(read.tracks, take.tracks, strict=True):
        assert_allclose(a.points, b.points, atol=1e-6)
        assert_array_equal(a.contacts, b.contacts)
    for a, b, owners, true in zip(read.views, take.views, read.owners, take.owners, strict=True):
        assert (a.camera.name, a.camera.lens, a.camera.video) == (
            b.camera.name,
            b.camera.lens,
            b.camera.video,
        )
        assert_allclose(a.camera.T_world_cam(b.detections.time), b.camera.T_world_cam(b.detections.time))
        assert_array_equal(a.detections.keypoints, b.detections.keypoints)
        assert_array_equal(owners, true)


def test_the_required_keys_alone_give_the_same_body_in_any_row_order(saved):
    take, path = saved
    arrays = dict(np.load(path))
    rows = {key: arrays[key][::-1] for key in ("time", "person", "poses", "joints", "keypoints")}
    np.savez(path, version=1, floor_height=0.0, **rows)
    for a, b in zip(read_result(path).tracks, take.tracks, strict=True):
        assert_allclose(a.joints, b.joints, atol=1e-5)
        assert_allclose(a.keypoints, b.keypoints, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "format version 2"),
        ({"poses": np.zeros((45, 72))}, "`poses` has shape"),
        ({"floor_height": np.nan}, "NaN"),
        ({"time": np.zeros(45)}, "two rows for one time"),
        ({"notes": np.array([print], object)}, "plain arrays"),
    ],
)
def test_an_inconsistent_file_is_refused_by_name(saved, change, cause):
    path = saved[1]
    np.savez(path, **dict(np.load(path)) | change)
    with pytest.raises(InputError, match=f"take.npz.*{cause}"):
        read_result(path)


@given(st.floats(0, 0.999), st.booleans())
def test_a_damaged_file_opens_unchanged_or_is_refused(tmp_path_factory, place, cut):
    data, path = bytearray(FIXTURE.read_bytes()), tmp_path_factory.mktemp("damaged") / "result.npz"
    at = int(place * len(data))
    data[at] ^= 0xFF
    path.write_bytes(data[:at] if cut else data)
    try:
        take = read_result(path)
    except InputError as error:
        assert error.source == path
    else:
        assert_array_equal(take.tracks[0].pose_rotvecs, read_result(FIXTURE).tracks[0].pose_rotvecs)


def test_a_version_1_result_opens_whole():
    take, stored = read_result(FIXTURE), np.load(FIXTURE)
    assert [len(track) for track in take.tracks] == [6, 6, 6]
    assert_allclose(np.concatenate([track.joints for track in take.tracks]), stored["joints"], atol=1e-5)
    assert_allclose(
        np.concatenate([track.keypoints for track in take.tracks]), stored["keypoints"], atol=1e-5
    )
    view, owners = take.views[0], take.owners[0]
    seen = view.detections[owners == 0]
    miss = view.camera.project(seen.time, take.tracks[0].at(seen.time).keypoints) - seen.keypoints[:, :17, :2]
    assert np.median(abs(miss[seen.keypoints[:, :17, 2] > 0])) < 2


def test_a_failed_write_leaves_the_old_file(saved, monkeypatch):
    take, path = saved
    before = path.read_bytes()

    def full_disk(file, data):
        file.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(path), "write_bytes", full_disk)
    with pytest.raises(InputError, match="No space left"):
        write_result(take, path)
    assert path.read_bytes() == before
    assert [entry.name for entry in path.parent.iterdir()] == ["take.npz"]
