"""Other tools' folders and keypoint files."""

import json
import shutil

import numpy as np
import pytest

from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.captures import read_capture, read_rig
from lamp_mocap.core.formats.keypoints.json_files import read_json_keypoints
from lamp_mocap.core.formats.options import CaptureOptions
from support import shared
from support.folders import PERSON, VIDEO, calibrate, openpose, put
from support.inputs import AS_WRITTEN


@pytest.mark.parametrize("demo", ["single", "multi"])
def test_pose2sims_demos_are_read_as_they_are(demo):
    folder = shared("data/footage/" + demo)
    capture = read_capture(folder, AS_WRITTEN)
    for view in capture.views:
        files = sorted((folder / f"pose/{view.camera.name}_json").iterdir())
        people = [person for file in files for person in json.loads(file.read_text())["people"]]
        assert len(view.detections) == len(people) and view.camera.video.stem == view.camera.name
        assert view.detections.time[-1] == pytest.approx(99 / 60) and view.camera.lens.size == (1088, 1920)
        assert view.detections.keypoints[0, 11] == pytest.approx(people[0]["pose_keypoints_2d"][33:36])
    assert capture.notes == ()


@pytest.mark.parametrize(
    ("names", "files", "pairs"),
    [
        (["cam_02", "cam_10"], ["videos/Cam10.mp4", "videos/Cam2.MP4"], [1, 0]),
        (["left", "front-left"], ["front-left.mp4", "left.mp4"], [1, 0]),
        (["cam_0", "cam_1", "cam_2"], ["take 2/port_0.mp4", "take 2/port_2.mp4"], [0, None, 1]),
        (["cam0", "cam1"], ["cam1.mp4", "cam2.mp4"], [0, 1]),
        (["a", "b"], ["b/video.mp4", "a/video.mp4"], [1, 0]),
        (["1", "2"], ["videos/1.mp4", "videos/2.mp4", "pose/1_pose.mp4", "calibration/x/1.mp4"], [0, 1]),
        (["Cam1"], ["synchronized_videos/Cam1.mp4", "annotated_videos/Cam1.mp4", "raw/Cam1.mp4"], [0]),
    ],
)
def test_footage_goes_to_the_right_camera(tmp_path, names, files, pairs):
    calibrate(tmp_path / "Calib.toml", names)
    for file in files:
        put(tmp_path / file, b"")
    expected = [None if pair is None else tmp_path / files[pair] for pair in pairs]
    assert [camera.video for camera in read_rig(tmp_path).cameras] == expected


def test_a_trial_takes_its_sessions_calibration_its_synced_keypoints_and_its_frame_rate(tmp_path):
    calibrate(tmp_path / "calibration/Calib_scene.toml", ["int_01", "int_02"])
    put(tmp_path / "trial/Config.toml", "[project]\nframe_rate = 50 # fps")
    for camera in ("cam1", "cam2"):
        openpose(tmp_path / f"trial/pose/{camera}_json", [0, 1, 2], camera)
        openpose(tmp_path / f"trial/pose-sync/{camera}_json", [9, 10], camera)
    capture = read_capture(tmp_path / "trial")
    assert [view.detections.time.tolist() for view in capture.views] == [[0.18, 0.2]] * 2
    assert capture.notes == ()


def test_an_unknown_frame_rate_is_reported_and_can_be_given(tmp_path):
    calibrate(tmp_path / "Calib.toml", ["a"])
    openpose(tmp_path / "a", [0, 3])
    assert "--fps" in read_capture(tmp_path).notes[0]
    capture = read_capture(tmp_path, CaptureOptions(frame_rate=100))
    assert (capture.views[0].detections.time[-1], capture.notes) == (0.03, ())


def test_what_is_ambiguous_is_refused(tmp_path):
    calibrate(tmp_path / "Calib.toml", ["a", "b"])
    for name in ("x", "y", "z"):
        put(tmp_path / f"{name}.mp4", b"")
    with pytest.raises(
        InputError, match=r"footage \(x, y, z\) that cannot be paired with the cameras \(a, b\)"
    ):
        read_capture(tmp_path)
    calibrate(tmp_path / "Calib_new.toml", ["x", "y", "z"])
    with pytest.raises(InputError, match=r"several calibrations.*--calibration"):
        read_capture(tmp_path)
    assert len(read_rig(tmp_path, CaptureOptions(calibration=tmp_path / "Calib_new.toml")).cameras) == 3


def test_a_lens_follows_a_resized_video_but_not_a_cropped_one(tmp_path):
    shutil.copy(VIDEO, tmp_path / "a.mp4")
    calibrate(tmp_path / "Calib.toml", ["a"], (128, 96))
    lens = read_capture(tmp_path, AS_WRITTEN).views[0].camera.lens
    assert (lens.size, lens.focal, lens.center) == ((64, 48), (25, 25), (15.5, 11.5))
    calibrate(tmp_path / "Calib.toml", ["a"], (128, 48))
    with pytest.raises(InputError, match="is 64 by 48, but camera 'a' was calibrated at 128 by 48"):
        read_capture(tmp_path, AS_WRITTEN)


@pytest.mark.parametrize("tool", ["OpenPose", "AlphaPose", "MMPose", "MMPose's inferencer", "EasyMocap"])
def test_frames_are_timed_by_the_video_whichever_tool_numbered_them(tmp_path, tool):
    calibrate(tmp_path / "Calib.toml", ["a"])
    shutil.copy(VIDEO, tmp_path / "a.mp4")
    instance = {"keypoints": PERSON[:, :2].tolist(), "keypoint_scores": PERSON[:, 2].tolist()}
    frames = [[instance] * (k in (3, 45)) for k in range(90)]
    if tool == "OpenPose":
        openpose(tmp_path / "a_json", [3, 45])
    elif tool == "EasyMocap":
        for k in (3, 45):
            put(tmp_path / f"annots/a/{k:06d}.json", json.dumps({"annots": [{"keypoints": PERSON.tolist()}]}))
    elif tool == "AlphaPose":
        entries = [{"image_id": f"{k}.jpg", "keypoints": PERSON.ravel().tolist()} for k in (3, 45)]
        put(tmp_path / "a/alphapose-results.json", json.dumps(entries))
    elif tool == "MMPose":  # its demo scripts count from 1
        entries = [{"frame_id": k, "instances": people} for k, people in enumerate(frames, 1)]
        put(tmp_path / "results_a.json", json.dumps({"meta_info": {}, "instance_info": entries}))
    else:
        put(tmp_path / "a.json", json.dumps([{"frame_id": k, "instances": p} for k, p in enumerate(frames)]))
    detections = read_capture(tmp_path).views[0].detections
    assert detections.time == pytest.approx([0.05, 1.5])
    np.testing.assert_array_equal(detections.keypoints[:, :17], [PERSON] * 2)


@pytest.mark.parametrize(
    ("file", "people", "frames"),
    [("alphapose_halpe26/alphapose-results.json", 810, 809), ("mmpose_wholebody/results_test.json", 6, 1)],
)
def test_real_keypoint_files_give_bodies_with_their_feet_on_the_right_legs(file, people, frames):
    found = read_json_keypoints([shared("data/formats/" + file)])
    assert (len(found.stamps), len(np.unique(found.stamps))) == (people, frames)
    x, y = found.keypoints[..., 0], found.keypoints[..., 1]
    assert (np.diff(np.median(y[:, [0, 5, 11, 13, 15]], 0)) > 0).all()  # nose down to ankle
    for left, right in ((17, 18), (19, 20)):
        assert np.median((x[:, left] - x[:, right]) * (x[:, 15] - x[:, 16])) > 0


def test_an_unknown_skeleton_and_a_cut_file_are_named(tmp_path):
    calibrate(tmp_path / "Calib.toml", ["a"])
    put(tmp_path / "a_json/a_000.json", json.dumps({"people": [{"pose_keypoints_2d": [1] * 45}]}))
    with pytest.raises(InputError, match=r"15 keypoints a person.*BODY_25"):
        read_capture(tmp_path)
    put(tmp_path / "a_json/a_001.json", '{"people": [{"pose_keyp')
    with pytest.raises(InputError, match=r"a_001\.json: is cut short"):
        read_capture(tmp_path)


def test_a_reconstruction_takes_the_clock_of_its_video_unless_frames_were_skipped(tmp_path):
    def solve(count):
        frames = [
            {"file_path": f"{k + 1:04d}.jpg", "transform_matrix": np.eye(4).tolist()} for k in range(count)
        ]
        put(tmp_path / "transforms.json", json.dumps({"w": 64, "h": 48, "fl_x": 50, "frames": frames}))
        return read_capture(tmp_path, AS_WRITTEN)

    shutil.copy(VIDEO, tmp_path / "shot.mp4")
    assert solve(90).views[0].camera.trajectory.time[[0, 3, 45]] == pytest.approx([0, 0.05, 1.5])
    with pytest.raises(InputError, match="has 90 frames, but the solved images"):
        solve(30)
