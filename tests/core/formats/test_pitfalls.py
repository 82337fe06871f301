"""Files that are easily taken for something else. Each is read right, or refused with the cause."""

import json
import re
import shutil
import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamp_mocap.core.capture import Detections
from lamp_mocap.core.detection.skeletons import SKELETONS, our_keypoints
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.captures import read_capture, read_rig
from lamp_mocap.core.formats.footage import open_footage
from lamp_mocap.core.formats.keypoints.sources import clean_detections
from lamp_mocap.core.formats.trajectories import read_trajectory
from support import shared
from support.folders import PERSON, VIDEO, calibrate, openpose, put
from support.inputs import AS_WRITTEN, FIXTURES, studio


def caliscope(folder, tracker, ids, start_s=0.0, rotation="[1.5, 0, 0]"):
    """A workspace with two frames of one camera, in which point k is at (k / 4 + 1, 20)."""
    lens = "size = [64, 48]\nmatrix = [[50, 0, 30], [0, 50, 25], [0, 0, 1]]\n"
    lens += "distortions = [0.1, 0, 0.01, 0.02, 0]"
    camera = f"[cameras.1]\nrotation_count = 0\n{lens}\nrotation = {rotation}\ntranslation = [0, 1, 3]"
    result = folder / "recordings/walk" / tracker
    for place in (folder, result):
        put(place / "camera_array.toml", camera)
    rows = [f"{frame},1,{start_s + frame / 10},{k},{k / 4 + 1},20" for frame in (0, 5) for k in ids]
    put(
        result / f"xy_{tracker}.csv",
        "\n".join(["sync_index,cam_id,frame_time,keypoint_id,img_loc_x,img_loc_y", *rows]),
    )
    return result.parent


@pytest.mark.parametrize(
    ("tracker", "ids", "skeleton"),
    [
        ("ONNX_rtmpose_t_halpe26", range(26), "HALPE-26"),
        ("ONNX_rtmpose_l_coco_wholebody", range(133), "COCO-WholeBody"),
        ("POSE", range(33), "BlazePose"),
        ("ONNX_mine", range(26), "HALPE-26"),
        ("ONNX_mine", range(133), "COCO-WholeBody"),
        ("ONNX_mine", range(17), "COCO-17"),
        ("renamed", [*range(33), *range(100, 121)], "BlazePose"),
    ],
)
def test_each_of_caliscopes_trackers_is_read_as_its_own_skeleton(tmp_path, tracker, ids, skeleton):
    caliscope(tmp_path, tracker, ids)
    x = read_capture(tmp_path, AS_WRITTEN).views[0].detections.keypoints[0, :, 0]
    assert (4 * (x[x > 0] - 1)).tolist() == list(SKELETONS[skeleton])


def test_caliscopes_hands_alone_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not hold the points of a known body"):
        read_capture(caliscope(tmp_path, "HAND", [*range(21), *range(100, 121)]), AS_WRITTEN)


def test_a_real_whole_body_table_gives_the_keypoints_that_it_was_made_from():
    ours = read_capture(shared("data/faults/captures/caliscope_wholebody/recordings/walk"), AS_WRITTEN)
    theirs = read_capture(shared("data/footage/single"), AS_WRITTEN).views[0].detections
    first = ours.views[0].detections.keypoints[0, 5:17]
    apart = abs(theirs.keypoints[theirs.time == 0][:, 5:17] - first)[:, first[:, 2] > 0, :2]
    assert apart.max((1, 2)).min() < 0.01


def test_caliscopes_footage_is_timed_by_its_log(tmp_path):
    recording = caliscope(tmp_path, "POSE", range(33), start_s=900.5)
    shutil.copy(FIXTURES / "videos/anamorphic.mp4", recording / "cam_1.mp4")
    rows = ["cam_id,frame_time", "0,900.0", *(f"1,{900.5 + k / 10}" for k in range(8))]
    put(recording / "timestamps.csv", "\n".join(rows))
    view = read_capture(recording, AS_WRITTEN).views[0]
    assert [open_footage(view.camera).index_at(time) for time in view.detections.time] == [0, 5]


def half_turned_video(path):
    data = bytearray((FIXTURES / "videos/trimmed.mp4").read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = struct.pack(">5i", -1 << 16, 0, 0, 0, -1 << 16)
    put(path, bytes(data))


def test_a_caliscope_camera_sees_the_same_rays_in_footage_with_a_half_turn(tmp_path):
    recording = caliscope(tmp_path, "POSE", range(33))
    shutil.copy(FIXTURES / "videos/trimmed.mp4", recording / "cam_1.mp4")
    stored = read_capture(recording, AS_WRITTEN).views[0]
    frame = open_footage(stored.camera).frame(3)
    half_turned_video(recording / "cam_1.mp4")
    shown = read_capture(recording, AS_WRITTEN).views[0]
    np.testing.assert_array_equal(open_footage(shown.camera).frame(3), frame[::-1, ::-1])
    np.testing.assert_allclose(
        shown.detections.keypoints[..., :2], (63, 47) - stored.detections.keypoints[..., :2]
    )
    a, b = (v.camera.rays(v.detections.time, v.detections.keypoints[..., :2]) for v in (stored, shown))
    np.testing.assert_allclose(a[0], b[0], atol=1e-9)
    np.testing.assert_allclose(a[1], b[1], atol=1e-5)


@pytest.mark.parametrize("rotation", ["[1.5, 0, 0]", "[0, 2.2, 2.2]"])
def test_another_tools_camera_is_upright_whether_or_not_it_applied_the_half_turn(tmp_path, rotation):
    calibrate(tmp_path / "Calib.toml", ["a", "b"])
    put(tmp_path / "Calib.toml", (tmp_path / "Calib.toml").read_text().replace("[1.5, 0, 0]", rotation, 1))
    half_turned_video(tmp_path / "a.mp4")
    shutil.copy(VIDEO, tmp_path / "b.mp4")
    assert all(view.camera.T_rig_cam[2, 1] < -0.9 for view in read_capture(tmp_path, AS_WRITTEN).views)


def test_a_camera_that_is_still_to_be_found_keeps_its_half_turn(tmp_path):
    half_turned_video(tmp_path / "a.mp4")
    put(tmp_path / "capture.toml", 'up = "y"\n[[camera]]\nname = "a"\nvideo = "a.mp4"')
    assert "180" not in " ".join(read_capture(tmp_path, AS_WRITTEN).notes)


@pytest.mark.parametrize("shift", [-7, -1, 0, 4])
def test_synced_keypoints_find_their_own_frames_of_the_footage(tmp_path, shift):
    calibrate(tmp_path / "Calib.toml", ["a"])
    put(tmp_path / "videos/a.mp4", (FIXTURES / "videos/anamorphic.mp4").read_bytes())
    for frame in range(8):
        text = json.dumps(
            {"people": [{"pose_keypoints_2d": (np.add(PERSON, (frame, 0, 0))).ravel().tolist()}]}
        )
        put(tmp_path / f"pose/a_json/a_{frame:06d}.json", text)
        if frame > shift:
            put(tmp_path / f"pose-sync/a_json/a_{frame - shift:06d}.json", text)
    view = read_capture(tmp_path, AS_WRITTEN).views[0]
    frames = view.detections.keypoints[:, 0, 0] - PERSON[0, 0]
    assert view.detections.time == pytest.approx((frames - shift) / 30)
    assert list(map(open_footage(view.camera).index_at, view.detections.time)) == frames.tolist()
    shutil.rmtree(tmp_path / "pose")
    capture = read_capture(tmp_path, AS_WRITTEN)
    assert capture.views[0].camera.video is None and "offset is unknown" in capture.notes[0]


def test_a_camera_with_no_video_takes_the_rate_of_the_other_videos(tmp_path):
    calibrate(tmp_path / "Calib.toml", ["a"])
    openpose(tmp_path / "pose/a_json", [0, 30])
    shutil.copy(shared("data/footage/single/videos/cam01.mp4"), tmp_path / "pose/a_pose.mp4")
    capture = read_capture(tmp_path, AS_WRITTEN)
    assert (capture.views[0].detections.time[-1], capture.notes) == (0.5, ())


def test_mmposes_long_header_does_not_hide_its_keypoints(tmp_path):
    calibrate(tmp_path / "Calib.toml", ["a"])
    instance = {"keypoints": np.resize(PERSON[:, :2], (133, 2)).tolist(), "keypoint_scores": [0.9] * 133}
    put(
        tmp_path / "a.json",
        json.dumps({"meta_info": {"sigmas": [0.025] * 5000}, "instance_info": [instance]}),
    )
    assert len(read_capture(tmp_path, AS_WRITTEN).views[0].detections) == 1


def test_3d_keypoints_are_named_and_2d_ones_need_no_scores(tmp_path):
    calibrate(tmp_path / "Calib.toml", ["a"])
    put(tmp_path / "a.json", json.dumps([{"keypoints": PERSON.tolist(), "keypoint_scores": [1] * 17}]))
    with pytest.raises(InputError, match=r"a\.json: holds 3D keypoints"):
        read_capture(tmp_path, AS_WRITTEN)
    put(tmp_path / "a.json", json.dumps([{"keypoints": PERSON[:, :2].tolist()}]))
    assert read_capture(tmp_path, AS_WRITTEN).views[0].detections.keypoints[0, 16].tolist() == [26, 36, 1]


def test_a_function_can_be_the_detector(tmp_path):
    calibrate(tmp_path / "Calib.toml", ["a"])
    half_turned_video(tmp_path / "a.mp4")
    shapes = []

    def every_other(frame):
        shapes.append(frame.shape)
        return [PERSON] * (len(shapes) % 2)

    capture = read_capture(tmp_path, replace(AS_WRITTEN, detect=True, detector=every_other))
    (view,) = capture.views
    assert set(shapes) == {(*view.camera.lens.size[::-1], 3)} and capture.detector == "every_other"
    assert np.array_equal(view.detections.time, open_footage(view.camera).times[::2])
    assert np.allclose(view.detections.keypoints[:, :17], PERSON)
    with pytest.raises(InputError, match=r"shape \[17, 3\] for frame 0 of a"):
        read_capture(tmp_path, replace(AS_WRITTEN, detect=True, detector=lambda frame: PERSON))


def test_detections_take_cocos_17_points_and_name_any_other_shape():
    assert Detections(np.zeros(1), PERSON[None]).keypoints[0].tolist() == [*PERSON.tolist(), *[[0, 0, 0]] * 4]
    with pytest.raises(InputError, match=r"shape \[1, 17, 2\].*x, y and score"):
        Detections(np.zeros(1), PERSON[None, :, :2])


def as_human36m(coco):
    points = np.zeros_like(coco)
    points[:, SKELETONS["Human3.6M"][5:]] = coco[:, 5:]
    points[:, 0], points[:, 8] = coco[:, 11:13].mean(1), coco[:, 5:7].mean(1)
    points[:, 7], points[:, 9], points[:, 10] = points[:, [0, 8]].mean(1), coco[:, 0], coco[:, 1:3].mean(1)
    points[:, [0, 7, 8], :2] += np.random.default_rng(0).normal(0, 3, (len(coco), 3, 2))
    return points


@given(st.integers(0, 3), st.integers(0, 400), st.integers(10, 100))
def test_human36ms_17_points_are_told_from_cocos(view, start, count):
    coco = studio().views[view].detections.keypoints[:, :17]
    coco = np.roll(coco[(coco[:, 5:, 2] > 0).all(1)], start, 0)[:count]
    np.testing.assert_array_equal(our_keypoints(coco, "a")[:, :17], coco)
    found = our_keypoints(as_human36m(coco), "a")
    assert np.array_equal(found[:, 5:17], coco[:, 5:]) and not found[:, :5].any()


@pytest.mark.parametrize("demo", ["single", "multi"])
def test_portrait_keypoints_are_refused_for_a_landscape_calibration(tmp_path, demo):
    folder = shared(f"data/footage/{demo}")
    (tmp_path / "pose").symlink_to(folder / "pose")
    text = next(folder.rglob("Calib*.toml")).read_text()
    put(tmp_path / "Calib.toml", re.sub(r"size = .*", "size = [1920, 1088]", text))
    with pytest.raises(InputError, match=r"outside the 1920 by 1088 image.*would fit one of 1088 by 1920"):
        read_capture(tmp_path)


def test_unsure_guesses_at_legs_below_the_image_are_no_misfit():
    view = studio().views[0]
    keypoints = view.detections.keypoints.copy()
    keypoints[..., 0] /= 2
    keypoints[:, 13:, 1:] = 1500, 0.2
    assert len(clean_detections(view.detections.time, keypoints, view.camera, FIXTURES)) == len(keypoints)


def trajectory(path, header, stamps, tail=""):
    put(
        path,
        "\n".join([f"{header},x,y,z,qx,qy,qz,qw", *(f"{stamp},0,0,0,0,0,0,1{tail}" for stamp in stamps)]),
    )
    return read_trajectory(path)


@pytest.mark.parametrize(
    ("header", "start", "per_s", "rate"),
    [
        ("timestamp", 637231091329427631, 10**7, 90),  # .NET
        ("timestamp", 132552243331890816, 10**7, 30),  # FILETIME, as HoloLens writes it
        ("timestamp", 132552243331890816, 10**7, 250),
        ("timestamp", 17 * 10**15, 10**7, 30),
        ("timestamp", 17 * 10**15, 10**9, 30),  # 197 days of uptime
        ("timestamp", 17 * 10**14, 10**6, 5),
        ("timestamp", 0, 10**6, 10),
        ("time_100ns", 0, 10**7, 30),
        ("time_us", 0, 10**6, 3),
    ],
)
def test_the_unit_of_time_is_found(tmp_path, header, start, per_s, rate):
    time = trajectory(tmp_path / "t.csv", header, [start + k * per_s // rate for k in range(31)]).time
    assert np.ptp(time) == pytest.approx(30 / rate, abs=1e-4)


def test_stamps_that_may_be_ticks_or_microseconds_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"microseconds \(3.0 Hz\) or ticks of 100 ns \(30 Hz\).*time_100ns"):
        trajectory(tmp_path / "t.csv", "time", [k * 333333 for k in range(31)])


def test_a_real_trajectory_in_ticks_has_its_length():
    assert np.ptp(read_trajectory(shared("data/faults/captures/ticks/t.csv")).time) == pytest.approx(
        74.8, abs=0.05
    )


def test_only_the_longest_of_arias_worlds_is_used(tmp_path):
    sample = shared("data/aria/gen1_mps_sample")
    shutil.copy(sample / "online_calibration.jsonl", tmp_path)
    header, *rows = (sample / "closed_loop_trajectory.csv").read_text().splitlines()[:1001]
    rows[:300] = ["other," + row.partition(",")[2] for row in rows[:300]]
    put(tmp_path / "closed_loop_trajectory.csv", "\n".join([header, *rows]))
    points = [f"{row.partition(',')[0]},{x},0,0,0,0" for x, row in enumerate((rows[0], rows[-1]))]
    put(
        tmp_path / "semidense_points.csv",
        "\n".join(["graph_uid,px_world,py_world,pz_world,inv_dist_std,dist_std", *points]),
    )
    capture = read_capture(tmp_path, AS_WRITTEN)
    assert capture.views[0].camera.trajectory.time[0] == pytest.approx(int(rows[300].split(",")[1]) / 1e6)
    assert capture.point_cloud.tolist() == [[1, 0, 0]] and "2 unrelated worlds" in capture.notes[0]


@pytest.mark.parametrize("within", ["", "downscaled/448"])
def test_an_ego_exo4d_take_gives_its_gopros(tmp_path, within):
    shutil.copytree(
        shared("data/aria/gen1_mps_sample"), tmp_path / "trajectory", copy_function=shutil.copyfile
    )
    (tmp_path / "trajectory").chmod(0o755)
    shutil.copy(
        shared("data/aria/egoexo_gopro_calib/gopro_calibrations.csv"),
        tmp_path / "trajectory/gopro_calibs.csv",
    )
    videos = tmp_path / "frame_aligned_videos" / within
    for name in ("aria01_214-1", "aria01_1201-1", "aria01_1201-2", "cam01", "cam02", "cam04", "collage"):
        put(videos / f"{name}.mp4", b"")
    for name in ("aria01.vrs", "aria01_noimagestreams.vrs", "ego_preview.mp4"):
        put(tmp_path / name, b"")
    found = {camera.name: camera.video for camera in read_rig(tmp_path).cameras}
    assert found == {"cam03": None} | {name: videos / f"{name}.mp4" for name in ("cam01", "cam02", "cam04")}


@pytest.mark.parametrize(
    ("files", "cameras"),
    [
        (["a/000-color", "a/001-color", "a/005-color"], {"camera": 3}),
        (["846112073799", "801212071244", "f1150952"], {"801212071244": 0, "846112073799": 0, "f1150952": 0}),
        (["21334181", "21334190"], {"21334181": 0, "21334190": 0}),
        (["0001_cam1", "0001_cam2", "0002_cam1", "0002_cam2"], {"cam1": 2, "cam2": 2}),
        (["01_0001", "01_0002", "02_0001", "02_0002", "03_0001"], {"01": 2, "02": 2, "03": 0}),
        (["cam1", "cam2"], {"cam1": 0, "cam2": 0}),
        (["l/1520530308199447626", "l/1520530308249447626", "r/0001"], {"l": 2, "r": 0}),
    ],
)
def test_a_reconstructions_images_are_grouped_into_cameras(tmp_path, files, cameras):
    frames = [{"file_path": f"{file}.png", "transform_matrix": np.eye(4).tolist()} for file in files]
    put(tmp_path / "transforms.json", json.dumps({"w": 64, "h": 48, "fl_x": 50, "frames": frames}))
    found = read_rig(tmp_path).cameras
    assert {c.name: len(c.trajectory.time) if c.trajectory else 0 for c in found} == cameras


def test_a_real_reconstruction_has_one_moving_camera_and_three_fixed():
    found = read_rig(shared("data/faults/captures/nerfstudio")).cameras
    assert len(found) == 4 and [(c.name, len(c.trajectory.time)) for c in found if c.trajectory] == [
        ("robot", 39)
    ]


@pytest.mark.parametrize("nest", ["[", "{a: ", "- "])
def test_deeply_nested_yaml_is_refused_before_it_is_parsed(tmp_path, nest):
    put(tmp_path / "camchain.yaml", "cam0:\n  " + nest * 100_000)
    with pytest.raises(InputError, match=r"nested over 16 deep|maximum nesting depth"):
        read_capture(tmp_path)


def test_links_that_lead_back_are_not_followed(tmp_path):
    calibrate(tmp_path / "other/Calib.toml", ["b"])
    calibrate(tmp_path / "take/Calib.toml", ["a"])
    openpose(tmp_path / "elsewhere/a", [0, 1])
    for link, target in {
        "take/loop": ".",
        "take/up": "..",
        "take/a": "../elsewhere/a",
        "elsewhere/a/back": "../../take",
    }.items():
        (tmp_path / link).symlink_to(target)
    assert len(read_capture(tmp_path / "take", AS_WRITTEN).views[0].detections) == 2
