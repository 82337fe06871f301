import shutil

import numpy as np
import pytest

from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.footage import open_footage
from support import shared
from support.inputs import AS_WRITTEN


@pytest.fixture
def aria():
    return pytest.importorskip(
        "projectaria_tools.core", reason="projectaria-tools needs Python 3.12 or older"
    )


def cameras(path):
    return {view.camera.name: view.camera for view in read_capture(path, AS_WRITTEN).views}


def test_mps_output_alone_gives_the_walk_the_lenses_and_the_points():
    capture = read_capture(shared("data/aria/gen1_mps_sample"))
    left, _, colour = (view.camera for view in capture.views)
    path = left.trajectory
    assert np.ptp(path.time) == pytest.approx(11.4, abs=0.1)
    assert np.linalg.norm(np.diff(path.position, axis=0), axis=1).sum() == pytest.approx(7.6, abs=0.2)
    assert (left.lens.size, colour.lens.size) == ((640, 480), (2880, 2880))
    assert np.median(left.T_world_cam(path.time)[:, 2, 0]) < -0.8  # its images lie on their side
    assert 10_000 < len(capture.point_cloud) < 99_472


def test_mps_output_agrees_with_projectaria_tools(aria):
    folder = shared("data/aria/gen1_mps_sample")
    pose = aria.mps.read_closed_loop_trajectory(str(folder / "closed_loop_trajectory.csv"))[5001]
    theirs = aria.mps.read_online_calibration(str(folder / "online_calibration.jsonl"))[61].camera_calibs[1]
    point = np.array([0.4, -0.3, 2.0])
    world = (pose.transform_world_device @ theirs.get_transform_device_camera() @ point).reshape(1, 1, 3)
    ours = cameras(folder)["camera-slam-right"].project(
        np.array([pose.tracking_timestamp.total_seconds()]), world
    )
    np.testing.assert_allclose(ours[0, 0], theirs.project(point), atol=0.1)


def test_gen2_uses_its_own_odometry_and_says_nothing_on_the_terminal(aria, capfd):
    rig = cameras(shared("data/aria/gen2_vrs"))
    left, right = rig["slam-front-left"], rig["slam-front-right"]
    assert len(rig) == 5 and rig["camera-rgb"].lens.size == (2016, 1512)
    assert np.linalg.norm(left.T_rig_cam[:3, 3] - right.T_rig_cam[:3, 3]) == pytest.approx(0.135, abs=0.002)
    footage = open_footage(left)
    assert len(footage.times) == 9 and left.is_posed(footage.times).all()
    assert footage.frame_at(footage.times[4]).shape == (512, 512, 3)
    assert capfd.readouterr() == ("", "")


def test_a_y_up_recording_is_turned_by_its_gravity_and_sees_its_labelled_skeleton(aria):
    import json

    folder = shared("data/aria/gen1_adt")
    camera = cameras(folder)["camera-rgb"]
    time = open_footage(camera).times[:1]
    assert camera.T_world_cam(time)[0, 2, 3] == pytest.approx(1.56, abs=0.02)
    joints = np.array(json.loads((folder / "Skeleton_T.json").read_text())["frames"][0]["joints"])
    joints = joints[:, [0, 2, 1]] * (1, -1, 1)  # Y up to Z up
    assert (
        np.linalg.norm(joints - camera.T_world_cam(time)[0, :3, 3], axis=1).min() < 0.25
    )  # the wearer's head


def test_gen1_without_poses_is_described_but_not_tracked(aria):
    folder = shared("data/aria/gen1_vrs")
    rig = cameras(folder)
    assert [camera.lens.focal[0] for camera in rig.values()] == pytest.approx([610, 241, 240], abs=1)
    assert open_footage(rig["camera-rgb"]).frame(3).shape == (1408, 1408, 3)
    with pytest.raises(InputError, match=r"closed_loop_trajectory\.csv"):
        read_capture(folder)


def test_the_online_calibration_refines_a_recordings(aria, tmp_path):
    shutil.copy(next(shared("data/aria/gen1_vrs").glob("*.vrs")), tmp_path / "video.vrs")
    shutil.copytree(shared("data/aria/gen1_mps_sample"), tmp_path / "mps_video_vrs/slam")
    rig, online = cameras(tmp_path), cameras(shared("data/aria/gen1_mps_sample"))
    assert rig["camera-slam-left"].lens == online["camera-slam-left"].lens
    assert rig["camera-rgb"].lens.size == (1408, 1408) and rig["camera-rgb"].lens.focal[0] < 620
    np.testing.assert_array_equal(rig["camera-rgb"].T_rig_cam, online["camera-rgb"].T_rig_cam)
    with pytest.raises(InputError, match="no pose at any"):  # they are of different days
        read_capture(tmp_path)


@pytest.mark.parametrize("size", [0, 3000])
def test_a_recording_that_is_cut_short_is_refused(aria, tmp_path, size):
    (tmp_path / "video.vrs").write_bytes(shared("data/aria/gen1_adt/video.vrs").read_bytes()[:size])
    with pytest.raises(InputError, match="cut short"):
        read_capture(tmp_path)
