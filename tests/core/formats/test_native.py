import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from lamp_mocap.core.calibration.worlds import moved
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.native import write_capture
from support.inputs import AS_WRITTEN, FIXTURES, handheld, poses, studio, with_cameras

V1 = FIXTURES / "capture-v1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(V1, tmp_path / "prise d'été 1")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def edit_rows(path, change, separator=","):
    header, *lines = path.read_text().splitlines()
    rows = change(np.array([line.split(separator) for line in lines], float))
    path.write_text("\n".join([header, *(separator.join(map(repr, row)) for row in rows.tolist())]))


def test_the_version_1_fixture_opens_whole():
    capture = read_capture(V1)
    tripod, head = capture.views
    assert (capture.floor_height, capture.point_cloud.shape, capture.notes) == (0, (3, 3), ())
    assert (tripod.camera.name, head.camera.name, head.camera.lens.model) == (
        "tripod",
        "head left",
        "kannala-brandt",
    )
    assert tripod.detections.time == pytest.approx(np.arange(15) / 10)  # its offset is added
    assert tripod.detections.keypoints[0, 0] == pytest.approx([905.839, 396.969, 0.728])
    assert tripod.detections.keypoints[-1, 20] == pytest.approx([905.949, 687.989, 0.655])
    assert len(head.detections) == 15 and not head.detections.keypoints[:, 17:].any()
    assert head.camera.trajectory.position[0] == pytest.approx([-1.664587, 3.63719, 1.5])
    assert head.camera.T_rig_cam[0, 3] == -0.06


@pytest.mark.parametrize("make", [studio, handheld])
def test_what_is_written_reads_back(tmp_path, make):
    capture = with_cameras(make(), lambda c: replace(c, name=f'../é "{c.name}"\\😀', time_offset_s=0.5))
    write_capture(capture, tmp_path / "out")
    back = read_capture(tmp_path / "out", AS_WRITTEN)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    np.testing.assert_allclose(poses(back), poses(capture), atol=1e-5)
    for ours, theirs in zip(capture.views, back.views, strict=True):
        assert (theirs.camera.name, theirs.camera.lens) == (ours.camera.name, ours.camera.lens)
        np.testing.assert_allclose(theirs.detections.time, ours.detections.time, atol=1e-6)
        np.testing.assert_allclose(theirs.detections.keypoints, ours.detections.keypoints, atol=1e-3)


@pytest.mark.parametrize(("up", "z_in_file"), [("y", (0, -1, 0)), ("-Y", (0, 1, 0)), ("x", (-1, 0, 0))])
def test_a_stated_up_becomes_z(tmp_path, up, z_in_file):
    write_capture(replace(moved(handheld(), np.array(z_in_file, float)), floor_height=0.25), tmp_path)
    edit(tmp_path / "capture.toml", 'up = "z"', f'up = "{up}"')
    back = read_capture(tmp_path, AS_WRITTEN)
    np.testing.assert_allclose(poses(back), poses(handheld()), atol=1e-5)
    assert back.floor_height == 0.25


def test_unsorted_repeated_and_nan_rows_give_the_same_capture(folder):
    def spoil(rows):
        return np.vstack([rows[::-1], rows[:5], np.full(rows.shape[1], np.nan)])

    edit_rows(folder / "tripod.csv", spoil)
    edit_rows(folder / "rig.tum", spoil, " ")
    found, clean = read_capture(folder), read_capture(V1)
    np.testing.assert_array_equal(found.views[0].detections.keypoints, clean.views[0].detections.keypoints)
    np.testing.assert_array_equal(poses(found), poses(clean))


def test_a_keypoint_that_is_nan_or_far_outside_is_missing(folder):
    edit(folder / "tripod.csv", "905.839,396.969,0.728,905.214", "nan,396.969,0.728,1e9")
    first = read_capture(folder).views[0].detections.keypoints[0]
    assert not first[:2].any() and first[2].all()


@pytest.mark.parametrize(
    ("start", "per_second"), [(1.7e9, 1), (1.7e9, 1e3), (1.7e9, 1e9), (0, 1e6), (500, 1e9)]
)
def test_any_clock_is_read_as_seconds(folder, start, per_second):
    def restamp(rows):
        return np.column_stack([(rows[:, 0] + start) * per_second, rows[:, 1:]])

    edit_rows(folder / "tripod.csv", restamp)
    edit_rows(folder / "head_left.csv", lambda rows: restamp(rows[:2]))  # too few to show a unit
    edit_rows(folder / "rig.tum", restamp, " ")
    tripod, head = read_capture(folder).views
    np.testing.assert_allclose(tripod.detections.time - start, np.arange(15) / 10, atol=1e-5)
    np.testing.assert_allclose(head.detections.time - start, [0, 0.1], atol=1e-5)


def test_an_hours_gap_and_a_camera_that_sees_nobody_are_kept(folder):
    edit_rows(folder / "tripod.csv", lambda rows: rows + np.outer(rows[:, 0] > 0.5, np.eye(64)[0]) * 3600)
    edit_rows(folder / "head_left.csv", lambda rows: rows[:0])
    tripod, head = read_capture(folder).views
    assert (np.diff(tripod.detections.time).max(), len(head.detections)) == (pytest.approx(3600.1), 0)


@pytest.mark.parametrize(("kept", "left"), [(np.r_[:31], 11), (np.r_[:10, 30:46], 9)])
def test_detections_with_no_pose_are_left_out_and_reported(folder, kept, left):
    edit_rows(folder / "rig.tum", lambda rows: rows[kept], " ")
    capture = read_capture(folder)
    assert len(capture.views[1].detections) == left
    assert f"'head left' has no pose for {15 - left} of its 15" in capture.notes[0]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("capture.toml", "version = 1", "version = 2", "format version 2.*Update"),
        ("capture.toml", 'up = "z"', 'up = "north"', "`up` is 'north'"),
        ("capture.toml", '"tripod.csv"', '"gone.csv"', "gone.csv: cannot be read"),
        ("capture.toml", '"rig.tum"', '"tripod.csv"', "tripod.csv: is not a trajectory"),
        ("capture.toml", "time_offset", "time_ofset", "Spell it `time_offset`"),
        ("capture.toml", "time_offset", "floor_height", "belongs to the whole capture"),
        ("capture.toml", "time_offset = 0.25", "time_offset = 1.7e9", "clocks are .* hours apart"),
        ("capture.toml", 'trajectory = "', 'time_offset = 9\ntrajectory = "', "no pose at any detection"),
        ("capture.toml", '"head left"', '"tripod"', "two cameras named 'tripod'"),
        ("capture.toml", '"pinhole"', '"omni"', "camera 'tripod': the lens model 'omni' is unknown"),
        ("capture.toml", "[1100.0, 1100.0]", "[1100.0]", "`focal` must be 2 numbers"),
        ("capture.toml", "[1100.0, 1100.0]", "[nan, 1100.0]", "`focal` holds NaN"),
        ("capture.toml", "[1100.0, 1100.0]", "[4.2, 4.2]", "Give it in pixels"),
        ("capture.toml", "[1920, 1080]", "[640, 360]", "outside the 640 by 360 image"),
        ("capture.toml", "-0.012]", "-0.012, 0.5]", "has 5 distortion terms"),
        ("capture.toml", "[[1.0, 0.0, 0.0, -0.06]", "[[-1.0, 0.0, 0.0, -0.06]", "mirrored"),
        ("capture.toml", "[0.0, 0.0, 0.0, 1.0]", "[5.0, 0.0, 0.0, 1.0]", "row by row"),
        ("capture.toml", "size = [1920, 1080]", "size = [1920,", "cut short, or is not TOML"),
        ("tripod.csv", "left_heel_y", "other", "no column named `left_heel_y`"),
        ("rig.tum", "0.74035861", "3", "quaternion at time 0.000"),
    ],
)
def test_an_inconsistent_capture_is_refused_with_its_cause(folder, file, old, new, message):
    edit(folder / file, old, new)
    with pytest.raises(InputError, match=message):
        read_capture(folder)


def test_frame_numbers_must_be_called_so(folder):
    edit_rows(folder / "tripod.csv", lambda rows: np.column_stack([np.arange(15), rows[:, 1:]]))
    with pytest.raises(InputError, match="Name the column `frame`"):
        read_capture(folder)
    edit(folder / "tripod.csv", "time,", "frame,")
    edit(folder / "capture.toml", "time_offset = 0.25", "frame_rate = 10")
    assert read_capture(folder).views[0].detections.time == pytest.approx(np.arange(15) / 10)


def huge_table(folder):
    with (folder / "tripod.csv").open("ab") as file:
        file.truncate(3 << 30)


def many_rows(folder):
    with (folder / "tripod.csv").open("a") as file:
        file.write("0\n" * 4_000_000)


def many_cameras(folder):
    text = (folder / "capture.toml").read_text()
    (folder / "capture.toml").write_text(text + text[text.index("[[camera]]") :] * 130)


def many_people(folder):
    edit_rows(folder / "tripod.csv", lambda rows: rows[:1] + np.outer(np.arange(101), np.eye(64)[1]))


def many_days(folder):
    edit(folder / "tripod.csv", "\n-0.250000", "\n-100000")


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_DATA")
def test_input_past_a_limit_is_refused_in_half_a_gigabyte(tmp_path):
    spoilers = {huge_table: "bytes", many_rows: "values", many_cameras: "cameras"}
    spoilers |= {many_people: "people at one time", many_days: "seconds from first to last"}
    for spoil in spoilers:
        spoil(shutil.copytree(V1, tmp_path / spoil.__name__))
    script = (
        "import os, resource, sys; os.environ['OPENBLAS_NUM_THREADS'] = '1'\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (1 << 29, 1 << 29))\n"
        "from lamp_mocap.cli.main import main\n"
        "print([main(['info', folder]) for folder in sys.argv[1:]])"
    )
    folders = [tmp_path / spoil.__name__ for spoil in spoilers]
    run = subprocess.run([sys.executable, "-c", script, *folders], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[2, 2, 2, 2, 2]"
    for line, unit in zip(run.stderr.splitlines(), spoilers.values(), strict=True):
        assert f"{unit}, and the limit is" in line
