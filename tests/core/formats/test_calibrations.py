"""Each real sample, against something that its reader does not use: another file's points, or its own."""

import json
import shutil

import cv2
import numpy as np
import pytest

from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.options import CaptureOptions
from lamp_mocap.core.geometry.rotations import invert
from support import shared
from support.inputs import AS_WRITTEN, nearest_px, poses

ZERO = np.zeros(1)


def cameras(relative, options=AS_WRITTEN):
    return [view.camera for view in read_capture(shared("data/" + relative), options).views]


def closest_approach(rig):
    """The point nearest to all the cameras' axes, and whether it is in front of each."""
    T = np.array([camera.T_rig_cam for camera in rig])
    across = np.eye(3) - T[:, :3, 2, None] * T[:, None, :3, 2]
    point = np.linalg.solve(across.sum(0), np.einsum("cij,cj->i", across, T[:, :3, 3]))
    return point, (((point - T[:, :3, 3]) * T[:, :3, 2]).sum(1) > 0).all()


def test_pose2sim_with_body_25b_reprojects_its_triangulated_markers():
    folder = shared("data/formats/pose2sim_body25b")
    lines = next(folder.glob("pose-3d/*.trc")).read_text().splitlines()
    names, table = lines[3].split()[2:], np.loadtxt(lines[5:])
    wanted = [side + part for part in ("Shoulder", "Elbow", "Wrist", "Hip", "Knee", "Ankle") for side in "LR"]
    wanted += ["LHeel", "RHeel", "LBigToe", "RBigToe"]
    points = table[:, 2:].reshape(len(table), -1, 3)[:, [names.index(name) for name in wanted]][
        ..., [2, 0, 1]
    ]
    capture = read_capture(folder)
    assert capture.notes == () or "Clocks" in capture.notes[0]
    for view, stated in zip(read_capture(folder, AS_WRITTEN).views, (11.9, 7.4, 21.1, 8.9), strict=True):
        misses = [nearest_px(view, k / 60, points[k], slice(5, 21)) for k in range(0, 100, 5)]
        assert np.median(misses) == pytest.approx(stated, abs=4)


def test_shelf_with_body_25_reprojects_its_labels():
    tokens = shared("data/multiview/shelf_4dassoc/gt.txt").read_text().split()
    labels = np.array(tokens[4:64], float).reshape(4, 15)[:3].T[[9, 8, 10, 7, 11, 6, 3, 2, 4, 1, 5, 0]]
    capture = read_capture(shared("data/multiview/shelf_openpose"), CaptureOptions(frame_rate=25))
    assert capture.notes == () and capture.views[0].detections.time[-1] == 12
    assert np.median([nearest_px(view, 0, labels) for view in capture.views]) < 15
    np.testing.assert_allclose(poses(read_capture(shared("data/multiview/shelf_4dassoc"))), poses(capture))


@pytest.mark.parametrize("file", ["camera_array.toml", "config.toml"])
def test_caliscope_reprojects_its_board_to_a_pixel(file):
    folder = shared("data/formats/caliscope_charuco/calibration/extrinsic/CHARUCO")
    flat, solid = (
        np.genfromtxt(folder / f"{n}_CHARUCO.csv", delimiter=",", skip_header=1) for n in ("xy", "xyz")
    )
    points = {(row[0], row[2]): row[3:6] for row in solid}
    rig, seen = cameras("formats/caliscope_charuco/" + file), [r for r in flat[::5] if (r[0], r[3]) in points]
    misses = [rig[int(r[1])].project(ZERO, points[r[0], r[3]][None, None])[0, 0] - r[4:6] for r in seen]
    assert np.median(np.linalg.norm(misses, axis=1)) == pytest.approx(1.1, abs=0.2)


def test_caliscope_keypoints_match_its_own_3d_and_the_sitter_is_set_upright():
    folder = shared("data/formats/caliscope_holistic")
    solid = np.loadtxt(next(folder.rglob("xyz_*.csv")), delimiter=",", skiprows=1)
    trunk = np.array(
        [solid[(solid[:, 1] == 0) & (solid[:, 2] == k)][0, 3:] for k in (11, 12, 13, 14, 15, 16)]
    )
    written = read_capture(folder, AS_WRITTEN)
    for view in (written.views[k] for k in (0, 2, 3)):
        assert nearest_px(view, view.detections.time[0], trunk, slice(5, 11)) < 30
        assert np.ptp(view.detections.time) == pytest.approx(8.9, abs=0.1)
    settled = read_capture(folder / "recordings/recording_1")
    turn = (poses(settled)[0, 0] @ invert(poses(written)[0, 0]))[:3, :3]
    spine = turn @ (np.median(solid[solid[:, 2] == 11, 3:], 0) - np.median(solid[solid[:, 2] == 23, 3:], 0))
    assert spine[2] > 0.95 * np.linalg.norm(spine)


def test_freemocap_is_converted_from_millimetres_and_its_cameras_face_one_place():
    rig = cameras("formats/freemocap_calib", CaptureOptions())
    stated_mm = np.linalg.norm([-2512.7486, -645.7398, 738.9233])
    assert np.linalg.norm(rig[1].T_rig_cam[:3, 3]) == pytest.approx(stated_mm / 1000)
    point, is_ahead = closest_approach(rig)
    assert is_ahead and 1 < np.linalg.norm(point) < 5


def test_easymocap_projects_as_opencv_does_with_the_same_files():
    folder = shared("data/formats/easymocap_calib")
    lenses, placed = (
        cv2.FileStorage(str(folder / f"{n}tri.yml"), cv2.FILE_STORAGE_READ) for n in ("in", "ex")
    )
    rig, point = cameras("formats/easymocap_calib/intri.yml"), np.array([[0.2, 0.5, 1.0]])
    assert [camera.name for camera in rig][:3] == ["7", "9", "11"] and len(rig) == 11
    for camera in rig:
        values = [
            file.getNode(f"{key}_{camera.name}").mat()
            for file, key in [(placed, "R"), (placed, "T"), (lenses, "K"), (lenses, "dist")]
        ]
        np.testing.assert_allclose(
            camera.project(ZERO, point[None]), cv2.projectPoints(point, *values)[0], atol=1e-6
        )


def test_kalibr_takes_the_imus_trajectory_from_beside_it():
    left, right = cameras("formats/kalibr_tum_vi")
    assert left.trajectory is right.trajectory and np.ptp(left.trajectory.time) == pytest.approx(141, abs=1)
    assert (invert(left.T_rig_cam) @ right.T_rig_cam)[:3, 3] == pytest.approx([0.101, 0, 0], abs=0.003)
    downs = left.T_world_cam(left.trajectory.time[::100])[:, 2, 1]
    assert np.median(downs) < -0.8 and left.lens.model == "kannala-brandt"  # it is carried upright


def test_kalibrs_chain_without_an_imu_gives_the_same_baseline(tmp_path):
    text = shared("data/formats/kalibr_uzhfpv/kalibr_imucam_chain.yaml").read_text()
    (tmp_path / "camchain.yaml").write_text(text.replace("T_cam_imu", "unused").replace("    - [", "  - ["))
    left, right = cameras("formats/kalibr_uzhfpv")
    chained = read_capture(tmp_path).views[1].camera
    np.testing.assert_allclose(chained.T_rig_cam, invert(left.T_rig_cam) @ right.T_rig_cam, atol=1e-6)
    assert left.time_offset_s == pytest.approx(-0.016684572)


def test_colmap_reprojects_its_own_points():
    folder = shared("data/formats/colmap_text")
    capture = read_capture(folder)
    rows = [line.split() for line in (folder / "images.txt").read_text().splitlines()[4:]]
    ids = [line.split()[0] for line in (folder / "points3D.txt").read_text().splitlines()[3:]]
    points, misses = dict(zip(map(float, ids), capture.point_cloud, strict=True)), []
    for image, features in zip(rows[::2], rows[1::2], strict=True):
        seen = np.array([row for row in np.array(features, float).reshape(-1, 3) if row[2] >= 0])
        time, world = np.array([int(image[9][:4]) / 30]), np.array([[points[k] for k in seen[:, 2]]])
        misses.append(capture.views[0].camera.project(time, world)[0] + 0.5 - seen[:, :2])
    assert np.median(np.linalg.norm(np.vstack(misses), axis=1)) == pytest.approx(1.2, abs=0.1)
    assert abs(np.median(np.vstack(misses), 0)).max() < 0.2  # the half pixel


def test_transforms_json_has_the_motion_of_the_colmap_model_it_was_made_from():
    (solved,), (made,) = cameras("formats/colmap_text"), cameras("formats/colmap_text/transforms.json")
    a, b = (
        invert(T[0]) @ T for T in (camera.T_world_cam(solved.trajectory.time) for camera in (solved, made))
    )
    np.testing.assert_allclose(a[:, :3, :3], b[:, :3, :3], atol=1e-6)
    np.testing.assert_allclose(a[:, :3, 3] * b[-1, 0, 3] / a[-1, 0, 3], b[:, :3, 3], atol=1e-6)
    assert made.lens.center == solved.lens.center


def test_nerfstudio_is_normalised_and_circles_its_subject():
    (camera,) = cameras("formats/nerfstudio")
    assert len(camera.trajectory.time) == 360
    T = camera.T_world_cam(camera.trajectory.time)
    inward = T[:, :3, 3].mean(0) - T[:, :3, 3]
    assert ((T[:, :3, 2] * inward).sum(1) > 0.8 * np.linalg.norm(inward, axis=1)).all()


def test_images_named_as_cameras_are_fixed_cameras(tmp_path):
    frames = [{"file_path": f"images/cam{k}.jpg", "transform_matrix": np.eye(4).tolist()} for k in (2, 10)]
    (tmp_path / "transforms.json").write_text(
        json.dumps({"w": 800, "h": 600, "camera_angle_x": np.pi / 2, "frames": frames})
    )
    rig = [view.camera for view in read_capture(tmp_path).views]
    assert [(camera.name, camera.trajectory) for camera in rig] == [("cam2", None), ("cam10", None)]
    assert (*rig[0].lens.focal, *rig[0].lens.center) == pytest.approx((400, 400, 399.5, 299.5))


def test_the_gopros_stand_upright_around_one_place():
    rig = cameras("aria/egoexo_gopro_calib")
    point, is_ahead = closest_approach(rig)
    assert is_ahead and all(camera.lens.contains(camera.project(ZERO, point[None, None])) for camera in rig)
    assert all(camera.T_rig_cam[2, 1] < -0.9 and camera.lens.is_fisheye for camera in rig)


def test_hot3d_has_a_quest_3s_baseline_and_follows_its_trajectory():
    left, right = cameras("aria/quest3_hot3d")
    assert np.linalg.norm(left.T_rig_cam[:3, 3] - right.T_rig_cam[:3, 3]) == pytest.approx(0.064, abs=0.002)
    assert left.T_rig_cam[:3, 2] @ right.T_rig_cam[:3, 2] > 0.99
    assert left.trajectory.time[0] == pytest.approx(43124.4)


def test_unsupported_input_says_what_is_supported(tmp_path):
    (tmp_path / "take.c3d").write_bytes(b"\2P")
    for path in (tmp_path, tmp_path / "take.c3d"):
        with pytest.raises(InputError, match=r"Supported: .*Pose2Sim.*Kalibr"):
            read_capture(path)
    (tmp_path / "cameras.bin").write_bytes(b"\1")
    with pytest.raises(InputError, match="model_converter"):
        read_capture(tmp_path)


def test_a_missing_partner_file_is_named(tmp_path):
    shutil.copy(shared("data/formats/easymocap_calib/extri.yml"), tmp_path)
    with pytest.raises(InputError, match=r"intri\.yml: cannot be read"):
        read_capture(tmp_path)


def test_yaml_neither_runs_code_nor_expands_aliases(tmp_path):
    for text in (f"cam0: !!python/object/apply:os.mkdir ['{tmp_path}/ran']", "cam0: &a [1]\ncam1: [*a, *a]"):
        (tmp_path / "camchain.yaml").write_text(text)
        with pytest.raises(InputError):
            read_capture(tmp_path)
    assert not (tmp_path / "ran").exists()
