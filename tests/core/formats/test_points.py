"""Other tools' 3D points, and the published protocols that score them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.io import savemat

from lamp_mocap import InputError, evaluate, read_positions, write_result
from lamp_mocap.core.analysis.positions import Positions
from lamp_mocap.core.analysis.world_alignment import aligned_world
from lamp_mocap.core.formats.trajectories import read_trajectory
from lamp_mocap.core.geometry.rotations import matrix_from_rotvec
from support import shared
from support.planted import observed_take


@pytest.fixture(scope="module")
def take():
    return observed_take(seconds=2)


def test_campus_gives_cross_view_trackings_published_table(cli):
    files = (shared(f"data/multiview/campus/{name}_3d.json") for name in ("result", "annotation"))
    values = json.loads(cli("eval", *files, "--during", 14, 18.8, "--during", 26, 30, "--json")[1])
    assert [own["pcp10_percent"] for own in values["people"]] == approx([97.14, 94.13, 98.62], abs=0.1)
    assert [own["pcp_percent"] for own in values["people"]] == approx([96.43, 92.66, 98.37], abs=0.01)


def test_shelfs_labels_read_alike_from_text_and_from_matlab(tmp_path):
    labels, tracks = (read_positions(shared(f"data/multiview/shelf_4dassoc/{n}.txt")) for n in ("gt", "skel"))
    evaluation = evaluate(tracks, labels)
    assert [evaluation.of_person(k)["pcp_percent"] for k in range(3)] == approx([99.7, 89.2, 98.1], abs=0.1)
    points = np.hstack([labels.keypoints[:, [16, 14, 12, 11, 13, 15, 10, 8, 6, 5, 7, 9]], labels.head])
    actors = np.empty((1, 4), object)
    for who in range(4):
        poses = dict(
            zip((25 * labels.time[labels.people[who]]).round(), points[labels.people[who]], strict=True)
        )
        actors[0, who] = np.empty((301, 1), object)
        for frame in range(301):
            actors[0, who][frame, 0] = poses.get(frame, np.zeros((1, 0)))
    savemat(tmp_path / "actorsGT.mat", {"actor3D": actors})
    assert evaluate(tracks, read_positions(tmp_path / "actorsGT.mat")).metrics == approx(evaluation.metrics)


def test_a_digital_twins_skeleton_is_under_its_glasses():
    folder = shared("data/aria/gen1_adt")
    wearer, path = read_positions(folder / "Skeleton_T.json"), read_trajectory(folder / "aria_trajectory.csv")
    x, y, z = path.position[0]
    shoulders = wearer.keypoints[abs(wearer.time - path.time[0]).argmin(), 5:7].mean(0)
    assert abs(wearer.time[0] - path.time[0]) < 0.1 and shoulders == approx((x, -z, y - 0.2), abs=0.3)


@pytest.mark.parametrize(("name", "frames", "rate"), [("p2s.trc", 100, 60), ("actor.c3d", 63, 24)])
def test_real_marker_files_stand_upright_in_metres(name, frames, rate):
    points = read_positions(shared(f"data/faults/motion/{name}"))
    assert len(points.time) == frames and np.diff(points.time) == approx(1 / rate)
    assert np.nanmedian(points.keypoints[:, 5, 2] - points.keypoints[:, 15, 2]) == approx(1.3, abs=0.2)


@pytest.mark.parametrize("suffix", [".trc", ".c3d"])
def test_exported_markers_open_again_with_their_gaps(cli, take, tmp_path, suffix):
    late = take.tracks[1][20:]
    write_result(replace(take, tracks=(take.tracks[0], late)), tmp_path / "take.npz")
    assert cli("export", tmp_path / "take.npz", "-o", tmp_path / f"a{suffix}")[0] == 0
    points = read_positions(path := tmp_path / f"a_Person_1{suffix}")
    assert np.isnan(points.keypoints[:20]).all() and points.time[20:] == approx(late.time, abs=1e-5)
    assert points.keypoints[20:] == approx(late.keypoints, abs=1e-5)
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(InputError, match="cut short"):
        read_positions(path)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.txt", "21 1 0", "21 points a person"),
        ("a.txt", "15 2 1 0 0.5", "cut short"),
        ("a.json", "[]", "holds nobody"),
        ("a.mat", "text", "actorsGT"),
        ("a.c3d", "text", "C3D"),
        ("a.trc", "PathFileType\t4\nUnits\nin\nFrame#\tTime\tA\n\n1\t0\t1\t2\t3", "unit 'in'"),
        ("a.trc", "PathFileType\t4\nUnits\nm\nFrame#\tTime\tA\n\n1\t0\t1\t2\t3", "named as joints"),
    ],
)
def test_other_points_are_refused_with_the_cause(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=words):
        read_positions(tmp_path / name)


@pytest.mark.parametrize("size", [1, 100])
def test_a_result_in_a_world_of_its_own_is_aligned(take, size):
    truth, turn = Positions.of(take), matrix_from_rotvec(np.array([1.5, 0.3, 2.0]))
    noisy = truth.joints + np.random.default_rng(0).normal(0, 0.01, truth.joints.shape)
    other = Positions("other", truth.time, truth.person, size * (noisy @ turn.T + 7))
    expected = evaluate(replace(other, joints=noisy), truth).metrics["w_mpjpe_mm"]
    assert evaluate(aligned_world(other, truth, size != 1), truth).metrics["w_mpjpe_mm"] == approx(
        expected, abs=0.1
    )


def test_penetration_is_against_the_truths_floor(take):
    sunk = replace(take, tracks=tuple(replace(t, pelvis=t.pelvis - (0, 0, 0.07)) for t in take.tracks))
    assert evaluate(replace(sunk, floor_height=take.floor_height - 0.07), take).metrics["npp_percent"] < 20
