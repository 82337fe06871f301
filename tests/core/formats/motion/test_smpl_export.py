import numpy as np
import pytest

from lamp_mocap import find_flags, read_motion, write_result
from lamp_mocap.core.arrays import norm
from lamp_mocap.core.body.skeleton import BUILD_NAMES, DEFAULT_REST, rest_from_build
from lamp_mocap.core.formats.motion.amass import write_amass
from lamp_mocap.core.formats.motion.smpl import average_rest
from lamp_mocap.core.formats.smpl_model import _gender
from lamp_mocap.core.quality.figure import Figure
from lamp_mocap.core.simulation.procedural import perform, random_rests
from lamp_mocap.core.take import Take

TIME = np.arange(90) / 30


def take_of(rests):
    return Take("walk", tuple(perform(rests, TIME, np.random.default_rng(1))), 0.0)


def test_smplx_poses_the_exported_parameters_onto_the_takes_joints(cli, tmp_path, monkeypatch):
    smplx, torch = pytest.importorskip("smplx"), pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    write_result(take := take_of(random_rests(2, np.random.default_rng(0))), "take.npz")
    assert cli("body", "-o", "body.pkl")[0] == 0
    assert cli("export", "take.npz", "-o", "a.npz", "--body", "body.pkl")[0] == 0
    for track, name in zip(take.tracks, ("a.npz", "a_Person_1.npz"), strict=True):
        with np.load(name) as file:
            poses, trans, betas = (torch.tensor(file[key]).float() for key in ("poses", "trans", "betas"))
        posed = smplx.SMPL("body.pkl")(betas[:10].expand(len(poses), -1), poses[:, 3:72], poses[:, :3], trans)
        joints = posed.joints[:, :24].detach().numpy()
        assert norm(joints - track.joints).mean() < 0.008
        assert abs(read_motion(name).tracks[0].joints - joints).max() < 1e-4


@pytest.mark.parametrize("size", [0.75, 1.0, 1.2])
def test_on_the_mean_shape_feet_stay_planted_on_the_floor(tmp_path, size):
    take = take_of(rest_from_build(np.log(size) * np.eye(len(BUILD_NAMES))[:1]))
    write_amass(take, [tmp_path / "a.npz"])
    opened = read_motion(tmp_path / "a.npz")
    assert np.allclose(opened.tracks[0].rest_points, average_rest("SMPL")[0])
    before, after = (Figure.of_track(each.tracks[0]).sole_points[..., 2].min(2) for each in (take, opened))
    assert abs(after - before)[before < 0.01].max() < 0.012
    assert not [flag for flag in find_flags(opened) if flag.kind in ("sliding", "floating")]


def test_files_share_a_clock_and_mark_the_tracked_frames(tmp_path):
    first, second = (track.shifted(100) for track in take_of(np.stack([DEFAULT_REST] * 2)).tracks)
    rows = np.r_[30:50, 60:80]
    write_amass(Take("late", (first, second[rows]), 0.0), paths := [tmp_path / "a.npz", tmp_path / "b.npz"])
    with np.load(paths[0]) as a, np.load(paths[1]) as b:
        assert a["poses"].shape == b["poses"].shape == (90, 156) and a["start_time"] == b["start_time"] == 100
        assert a["valid"].all() and np.array_equal(np.flatnonzero(b["valid"]), rows)
    assert np.allclose(read_motion(paths[1]).tracks[0].time, second.time[rows])


@pytest.mark.parametrize("joints", [52, 55])
def test_imported_parameters_come_out_as_they_went_in(cli, tmp_path, joints):
    (track,) = take_of(DEFAULT_REST[None]).tracks
    poses = np.pad(track.pose_rotvecs[:, :22], ((0, 0), (0, joints - 22), (0, 0))).reshape(len(track), -1)
    given = {"poses": poses, "trans": track.pelvis, "betas": np.linspace(-1, 1, 16), "gender": "female"}
    np.savez(tmp_path / "in.npz", **given, mocap_framerate=30)
    cli("convert", tmp_path / "in.npz", "-o", tmp_path / "take.npz")
    cli("export", tmp_path / "take.npz", "-o", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as out:
        assert np.array_equal(out["betas"], given["betas"]) and out["gender"] == "female"
        assert np.allclose(out["poses"], poses, atol=1e-5)
        assert np.allclose(out["trans"][:, :2], track.pelvis[:, :2])


def test_a_file_of_release_0_2_opens_on_its_own_skeleton(tmp_path):
    (track,) = take_of(1.1 * DEFAULT_REST[None]).tracks
    own = {"lamp_rest_points": track.rest_points, "lamp_floor_height": 0.0, "mocap_framerate": 30}
    trans = track.pelvis - average_rest("SMPL")[1]
    np.savez(tmp_path / "a.npz", poses=track.pose_rotvecs, trans=trans, betas=np.zeros(16), **own)
    assert np.allclose(read_motion(tmp_path / "a.npz").tracks[0].joints, track.joints)


def test_a_models_gender_is_read_from_its_name(tmp_path):
    names = ("SMPLX_FEMALE.npz", "basicmodel_m_lbs_10_207_0_v1.1.0.pkl", "male/model.npz", "SMPL_NEUTRAL.pkl")
    assert [_gender(tmp_path / name) for name in names] == ["female", "male", "male", "neutral"]
