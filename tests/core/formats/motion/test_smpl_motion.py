"""Real files of other tools, each against something that the reader does not use, and made-up ones."""

import json
import pickle
import shutil
from collections import defaultdict
from dataclasses import replace

import cv2
import numpy as np
import pytest

from lamp_mocap.core.arrays import norm
from lamp_mocap.core.body.model import default_body
from lamp_mocap.core.body.soles import posed_soles
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.footage import open_footage
from lamp_mocap.core.formats.motion.smpl import average_rest
from lamp_mocap.core.formats.motion.source import UPRIGHT, moved
from lamp_mocap.core.formats.motions import read_motion
from lamp_mocap.core.formats.pickles import read_pickle
from lamp_mocap.core.formats.result import read_result, write_result
from lamp_mocap.core.geometry.rotations import invert, look_along, matrix_from_rotvec, rigid
from support import shared
from support.takes import walking_take

WALK = walking_take(people=2, seconds=4)
TO_Y_UP = rigid(UPRIGHT["y"].T, np.array([0, -0.7, 0]))


def lowest_sole(track):
    return posed_soles(track.rest_points, track.turns(), track.joints)[..., 2].min((1, 2))


def reprojection_px(take):
    (view,), (track,) = take.views, take.tracks
    seen = view.detections.keypoints[:, :17]
    misses = norm(view.camera.project(view.detections.time, track.keypoints) - seen[..., :2])
    return np.median(misses[seen[..., 2] > 0.3])


@pytest.mark.parametrize(
    ("name", "frames", "rate"),
    [
        ("amass_smplh/dmpl_sample.npz", 235, 120),
        ("amass_smplx/C17_-_run_change_direction_stageii.npz", 366, 120),
        ("gvhmr_tennis/hmr4d_results.pt", 312, 30),
        ("aistpp/gWA_sFM_cAll_d27_mWA5_ch20.pkl", 720, 60),
        ("glamr/running_seed1.pkl", 203, 30),
        ("smplcodec/avatar.smpl", 601, 120),
        ("smplcodec/pose_avatar.smpl", 1, 30),
    ],
)
def test_each_sample_stands_on_the_floor_at_its_own_speed(cli, tmp_path, name, frames, rate):
    assert cli("convert", shared(f"data/motion/{name}"), "-o", tmp_path / "é out.npz")[0] == 0
    take = read_result(tmp_path / "é out.npz")
    (track,) = take.tracks
    assert np.allclose(track.time, np.arange(frames) / rate, atol=1e-5)
    assert abs(take.floor_height) < 0.006 and abs(np.percentile(lowest_sole(track), 20)) < 0.04
    assert 1.05 < np.median(track.joints[:, 15, 2]) < 1.7  # the .smpl person sits
    assert np.median(track.turns()[:, 9, 2, 1]) > 0.8


def test_amass_joints_lie_between_the_markers_that_were_captured():
    file = np.load(path := shared("data/motion/amass_smplh/dmpl_sample.npz"))
    markers, (track,) = (
        dict(zip(file["marker_labels"], file["marker_data"].swapaxes(0, 1), strict=True)),
        read_motion(path).tracks,
    )
    assert np.allclose(track.pose_rotvecs[:, 1:22].reshape(-1, 63), file["poses"][:, 3:66])
    for joint, pair in ((4, "LKNE LKNI"), (19, "RELB RELBIN"), (20, "LIWR LOWR")):
        middle = np.mean([markers[label.encode()] for label in pair.split()], 0)
        assert np.nanmean(norm(track.joints[:, joint] - middle)) < 0.05


def test_gvhmr_lands_on_its_own_2d_keypoints():
    take = read_motion(shared("data/motion/gvhmr_tennis/hmr4d_results.pt"))
    assert take.name == "gvhmr_tennis" and take.views[0].camera.lens.size == (812, 720)
    assert reprojection_px(take) < 11


def test_glamr_lands_where_its_own_smpl_body_does_through_a_moving_camera():
    take = read_motion(path := shared("data/motion/glamr/running_seed1.pkl"))
    camera, (track,) = take.views[0].camera, take.tracks
    assert norm(np.ptp(camera.trajectory.position, axis=0)) > 15 and reprojection_px(take) < 55
    theirs = read_pickle(path)["person_data"][0]["kp_2d_pred"][:, [4, 5, 7, 8, *range(20, 26)]]
    ours = camera.project(track.time, track.joints[:, [4, 5, 7, 8, *range(16, 22)]])
    assert np.median(norm(ours - theirs)) < 32  # the person is about 1000 px tall


def as_smpl(track, size=1.0):
    """The track's poses on SMPL's average skeleton, and SMPL's `transl` for it."""
    rest, pelvis = average_rest("SMPL")
    return replace(track, rest_points=rest * size), track.pelvis - pelvis


def test_wham_people_keep_their_gaps_and_their_places(tmp_path):
    joblib, people = pytest.importorskip("joblib"), defaultdict(dict)
    T_cam_world = invert(rigid(look_along(np.array([0.0, 1, -0.2])), np.array([0, -6, 1.5])))
    for track, rows, heading in zip(WALK.tracks, (np.r_[0:120], np.r_[10:40, 60:90]), (0, 2.0), strict=True):
        own_world = TO_Y_UP @ rigid(matrix_from_rotvec(np.array([0, 0, heading])), -track.pelvis[rows[0]])
        own = people[np.int64(track.person)]
        for suffix, T in (("", T_cam_world), ("_world", own_world)):
            there, own[f"trans{suffix}"] = as_smpl(moved(track[rows], T))
            own[f"pose{suffix}"] = there.pose_rotvecs.reshape(-1, 72).astype(np.float32)
        own |= {"betas": np.zeros((len(rows), 10)), "verts": np.zeros((len(rows), 9, 3)), "frame_ids": rows}
    joblib.dump(people, tmp_path / "wham_output.pkl")
    first, second = read_motion(tmp_path / "wham_output.pkl", fps=30).tracks
    assert len(second.spans()) == 2 and second.time[0] == pytest.approx(1 / 3)
    apart = (second.pelvis - first.pelvis[rows]) - (WALK.tracks[1].pelvis - WALK.tracks[0].pelvis)[rows]
    assert abs(apart[:, :2]).max() < 1e-3
    assert all(abs(np.median(lowest_sole(track))) < 0.02 for track in (first, second))


def lamp_document(tracks):
    def state(track, row):
        T_w_pelvis = rigid(track.turns()[row, 0], track.pelvis[row] - average_rest("SMPL")[1])
        skeleton = {
            "kpWorld": track.joints[row].tolist(),
            "joints_rot_mat": matrix_from_rotvec(track.pose_rotvecs[row]).tolist(),
            "T_w_pelvis": T_w_pelvis.tolist(),
            "shape": [0.0] * 10,
        }
        return {
            "ts": 5 * 10**12 + round(track.time[row] * 1e9),
            "numFuses": 3,
            "detection2ds": [],
            "skeleton": skeleton,
        }

    people = [
        {"personId": 7 + t.person, "tsToStates": [state(t, r) for r in range(len(t))][::-1]} for t in tracks
    ]
    return {"vrs": "video.vrs", "all_timestamps": [], "num_tracks": len(people), "people": people}


def test_lamp_json_keeps_the_recordings_world_and_clock(tmp_path):
    truths = [
        replace(track[np.r_[0:30:3, 60:90:3]], pelvis=track.pelvis[np.r_[0:30:3, 60:90:3]] - 1.6)
        for track in WALK.tracks
    ]
    (tmp_path / "lamp.json").write_text(json.dumps(lamp_document(truths)))
    take = read_motion(tmp_path / "lamp.json")
    assert take.floor_height == pytest.approx(-1.6, abs=0.005) and [t.person for t in take.tracks] == [7, 8]
    for track, truth in zip(take.tracks, truths, strict=True):
        assert np.allclose(track.time, 5000 + truth.time) and len(track.spans()) == 2
        assert abs(track.joints - truth.joints).max() < 1e-6


def write_amass_like(path, track, **changes):
    poses = np.pad(track.pose_rotvecs[:, :22], ((0, 0), (0, 30), (0, 0))).reshape(len(track), -1)
    arrays = {
        "poses": poses,
        "trans": as_smpl(track)[1],
        "mocap_framerate": 30,
        "betas": np.ones(16),
    } | changes
    np.savez(path, **{key: value for key, value in arrays.items() if value is not None})
    return path


def test_a_y_up_file_in_amass_layout_is_stood_up_and_the_stride_gives_the_size(tmp_path):
    track, sizes = moved(WALK.tracks[0], TO_Y_UP), []
    for factor in (1, 1.1):
        take = read_motion(write_amass_like(tmp_path / "a.npz", replace(track, pelvis=track.pelvis * factor)))
        assert "along Y" in take.notes[0] and take.tracks[0].turns()[:, 9, 2, 1].min() > 0.9
        sizes.append(norm(take.tracks[0].rest_points[7]))
    assert sizes[1] / sizes[0] == pytest.approx(1.1, abs=0.025)


def test_a_licensed_model_gives_its_own_joints(tmp_path):
    body = replace(default_body(), family="SMPL")
    take = read_motion(write_amass_like(tmp_path / "a.npz", WALK.tracks[0]), body)
    joints = body.joint_regressor @ body.shaped(np.ones(16))
    assert np.allclose(take.tracks[0].rest_points[:24], joints - joints[0]) and not take.notes


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"poses": None}, "has no `root_orient`"),
        ({"trans": np.zeros((5, 3))}, "120 poses and 5 translations"),
        ({"trans": np.full((120, 3), np.nan)}, "`trans` holds NaN"),
        ({"poses": np.zeros((120, 30))}, "10 joints a pose"),
        ({"mocap_framerate": 0}, "0 frames a second"),
        ({"trans": np.zeros((1_000_001, 3), np.int8)}, "the limit is 1,000,000"),
        ({"trans": None}, "GVHMR.*BVH"),
    ],
)
def test_an_inconsistent_file_is_named(tmp_path, changes, words):
    with pytest.raises(InputError, match=f"a.npz.*{words}"):
        read_motion(write_amass_like(tmp_path / "a.npz", WALK.tracks[0], **changes))


def test_convert_refuses_without_touching_anything(cli, tmp_path):
    source = write_amass_like(tmp_path / "a.npz", WALK.tracks[0])
    (tmp_path / "b.c3d").write_text("x")
    before = source.read_bytes()
    for given, words in (("a.npz", "also an input"), ("b.c3d", "AIST++"), ("none.pkl", "cannot be read")):
        status, _, message = cli("convert", tmp_path / given, "-o", source)
        assert status == 2 and words in message and source.read_bytes() == before


def damaged(data, rng):
    """Cut short, or with a few bytes changed, mostly near the start where the structure is."""
    if rng.random() < 0.3:
        return data[: rng.integers(len(data))]
    data = bytearray(data)
    for place in (rng.random(3) ** 3 * len(data)).astype(int):
        data[place] = rng.choice([rng.integers(256), data[rng.integers(len(data))]])
    return bytes(data)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["a.pkl", "a.json", "a.npz"])
def test_damaged_files_give_motion_or_one_error(tmp_path, name):
    track, rng, path = WALK.tracks[0][:2], np.random.default_rng(0), tmp_path / name
    aist = {"smpl_scaling": np.ones(1), "smpl_trans": track.pelvis, "smpl_poses": track.pose_rotvecs}
    original = {
        "a.pkl": pickle.dumps(aist),
        "a.json": json.dumps(lamp_document([track])).encode(),
        "a.npz": write_amass_like(tmp_path / "a.npz", track).read_bytes(),
    }[name]
    refused = 0
    for _ in range(ROUNDS := 150):
        path.write_bytes(damaged(original, rng))
        try:
            assert all(np.isfinite(each.points).all() for each in read_motion(path).tracks)
        except InputError:
            refused += 1
    assert refused > ROUNDS / 3


def blank_video(path, frames, rate):
    path.parent.mkdir(parents=True, exist_ok=True)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, (32, 32))
    for _ in range(frames):
        video.write(np.zeros((32, 32, 3), np.uint8))
    video.release()


@pytest.mark.parametrize(("fps", "original", "rate"), [(60, 312, 60), (None, 312, 50), (None, 400, 30)])
def test_gvhmrs_copy_of_the_video_keeps_step_at_the_given_or_the_originals_rate(
    tmp_path, fps, original, rate
):
    blank_video(tmp_path / "outputs/demo/tennis/0_input_video.mp4", 312, 30)
    blank_video(tmp_path / "inputs/demo/tennis.mp4", original, 50)
    path = shutil.copy(shared("data/motion/gvhmr_tennis/hmr4d_results.pt"), tmp_path / "outputs/demo/tennis")
    write_result(read_motion(path, fps=fps), tmp_path / "take.npz")
    take = read_result(tmp_path / "take.npz")
    assert take.tracks[0].time[300] == pytest.approx(300 / rate)
    assert open_footage(take.views[0].camera).index_at(300 / rate) == 300


@pytest.mark.parametrize("pitch", [0, 0.4])
@pytest.mark.parametrize("suffix", [".npz", ".smpl"])
def test_motion_in_a_cameras_frame_stands_up(tmp_path, pitch, suffix):
    track = WALK.tracks[0]
    forward = np.array([0, np.cos(pitch), -np.sin(pitch)])
    T_cam_world = invert(rigid(look_along(forward), track.pelvis.mean(0) - 6 * forward))
    seen, translation = as_smpl(moved(track, T_cam_world))
    arrays = {"poses": seen.pose_rotvecs, "trans": translation, "fps": 30}
    if suffix == ".smpl":
        arrays = {"smplVersion": 0, "bodyPose": seen.pose_rotvecs, "bodyTranslation": translation}
    with (tmp_path / f"a{suffix}").open("wb") as file:
        np.savez(file, **arrays)
    (found,) = read_motion(tmp_path / f"a{suffix}").tracks
    tilt = np.arccos((found.turns()[:, 0, 2] * track.turns()[:, 0, 2]).sum(1).clip(max=1))
    assert np.degrees(tilt).max() < (5 if pitch else 0.01)


def test_a_handstand_in_a_y_up_file_is_not_taken_for_a_cameras_frame(tmp_path):
    poses = np.zeros((30, 24, 3))
    poses[:, 0, 0] = np.pi
    with (tmp_path / "a.smpl").open("wb") as file:
        np.savez(file, smplVersion=0, bodyPose=poses, bodyTranslation=np.tile([0, 1.4, 0.5], (30, 1)))
    (track,) = read_motion(tmp_path / "a.smpl").tracks
    assert track.joints[0, 15, 2] < track.pelvis[0, 2]
