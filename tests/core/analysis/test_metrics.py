"""Each expected value is worked out by hand in the test."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial.transform import Rotation

from lamp_mocap.core.analysis.matching import compare
from lamp_mocap.core.analysis.metrics import METRICS, aligned, evaluate, pooled
from lamp_mocap.core.analysis.positions import Positions
from lamp_mocap.core.body.skeleton import DEFAULT_REST
from lamp_mocap.core.formats.points.arrays import positions_arrays
from lamp_mocap.core.simulation.procedural import perform
from lamp_mocap.core.take import Take
from support import shared
from support.motion_points import STANDING, along_x, metrics, positions, standing


def test_a_shift_is_all_world_error():
    true = standing(40) + along_x(np.arange(40) / 30)
    values = metrics(true + np.array([0.03, 0.04, 0]), true)
    assert values["w_mpjpe_mm"] == approx(50)
    assert values["pck_percent"] == values["recall_percent"] == 100
    for key in ("mpjpe_mm", "pa_mpjpe_mm", "w_mpjpe100_mm", "wa_mpjpe100_mm", "rte_percent"):
        assert values[key] == approx(0, abs=1e-6)


def test_one_joint_off():
    found = standing(5)
    found[:, 20, 1] += 0.24
    values = metrics(found, standing(5))
    assert values["mpjpe_mm"] == approx(240 / 24)
    assert values["pck_percent"] == approx(100 * 23 / 24)


def test_the_pelvis_off_puts_every_other_joint_off():
    found = standing(5)
    found[:, 0, 1] += 0.024
    assert metrics(found, standing(5))["mpjpe_mm"] == approx(23)


def test_procrustes_of_a_warped_square():
    # The corners (±a, ±a) are lifted by ±a in turn. No turn helps, and the best scale is 2a² / 3a².
    # That leaves (a/3, a/3, 2a/3) at each corner.
    a, true = 0.3, np.full((1, 24, 3), np.nan)
    true[0, :4] = a * np.array([(1, 1, 0), (1, -1, 0), (-1, -1, 0), (-1, 1, 0)])
    found = np.nan_to_num(true)
    found[0, :4, 2] = a * np.array([1, -1, 1, -1])
    assert metrics(found, true)["pa_mpjpe_mm"] == approx(1e3 * a * 6**0.5 / 3)


@given(st.integers(0, 1000))
def test_alignment_undoes_any_similarity_but_no_mirror(seed):
    rng = np.random.default_rng(seed)
    true = rng.normal(size=(3, 9, 3))
    found = rng.uniform(0.5, 2) * true @ Rotation.random(random_state=seed).as_matrix() + rng.normal(size=3)
    assert aligned(found, true) == approx(true)
    assert abs(aligned(-found, true) - true).max() > 0.1


def test_chunks_are_aligned_on_their_first_two_frames():
    # Frames 2 to 99 are 10 cm off. The last 50 frames are 30 cm off throughout, which their own fit undoes.
    found = standing(150) + along_x(np.repeat([0, 0.1, 0.3], [2, 98, 50]))
    assert metrics(found, standing(150))["w_mpjpe100_mm"] == approx(100 * 98 / 150)


def test_chunks_are_aligned_on_all_their_frames():
    # Points r from their centre, in a plane, sway by ±d across it. The best scale is s = r² / (r² + d²),
    # which leaves (1 - s) r in the plane and s d across it: r d / sqrt(r² + d²) in all.
    angle = np.arange(24) * np.pi / 12
    true = np.tile(0.4 * np.column_stack([0 * angle, np.cos(angle), np.sin(angle)]), (100, 1, 1))
    assert metrics(true + along_x(np.tile([0.3, -0.3], 50)), true)["wa_mpjpe100_mm"] == approx(240)


def test_root_path_error():
    # A straight 10 m comes out 10% long. Centred, its 101 samples are off by 0.01 |i - 50| m.
    path = np.linspace(-5, 5, 101)
    values = metrics(standing(101) + along_x(1.1 * path), standing(101) + along_x(path))
    assert values["rte_percent"] == approx(100 * (0.01 * 50 * 51 / 101) / 10)


@pytest.mark.parametrize("fps", [25, 30, 60])
def test_jitter_in_both_senses_at_any_rate(fps):
    time = np.arange(fps) / fps
    cubic = standing(fps) + along_x(5 * time**3)  # its third derivative is 30 m/s³
    assert metrics(cubic, cubic, fps=fps)["jitter_10m_s3"] == approx(3)
    values = metrics(standing(fps) + along_x(-0.3 * time), standing(fps) + along_x(0.15 * time), fps=fps)
    assert values["jitter_mm_per_frame"] == approx((300 - 150) / 30)


def test_foot_sliding_in_both_senses():
    # The right foot swings. The left stands, but is found moving 6 cm/s sideways and 8 cm/s up.
    time, true = np.arange(30) / 30, standing(30)
    true[:, [8, 11]] += along_x(time)
    found = true.copy()
    found[:, [7, 10]] += time[:, None, None] * (0.06, 0, 0.08)
    values = metrics(found, true, floor_height=0.0)
    assert values["foot_sliding_mm_per_frame"] == approx(100 / 30)
    assert values["foot_slip_cm_s"] == approx(6)
    assert values["foot_sliding_cm_s"] == approx(2 * 6)


def test_penetration():
    # In 3 of 10 frames the body sinks 8 cm: the balls go 60 mm under, and the ankles 5 mm.
    found = standing(10)
    found[:3, :, 2] -= 0.08
    values = metrics(found, standing(10), floor_height=0.0)
    assert values["npp_percent"] == approx(70)
    assert values["mpe_mm"] == approx((60 + 5) / 2)
    clean = metrics(standing(10), standing(10), floor_height=0.0)
    assert (clean["npp_percent"], clean["mpe_mm"]) == (100, 0)
    assert metrics(standing(10), standing(10))["npp_percent"] is None


def test_soles_and_the_floor():
    result = positions(standing(4), floor_height=-0.01, lowest_sole=np.array([-0.01, -0.01, 0.02, 0.05]))
    values = evaluate(compare(result, positions(standing(4), floor_height=0.0))).metrics
    assert values["sole_penetration_mm"] == approx(2 * 10 / 4)
    assert values["floor_error_mm"] == approx(10)


def test_recall_ghosts_and_identity():
    # Two tracks trade people after 60 of 100 frames, one ends at 90, and a third stands for nobody for 10.
    here, there = standing(100), standing(100) + along_x(3.0)
    one, two = np.concatenate([here[:60], there[60:]]), np.concatenate([there[:60], here[60:90]])
    evaluation = evaluate(compare(positions(one, two, there[:10] + 5), positions(here, there)))
    values = evaluation.metrics
    assert values["recall_percent"] == approx(95)
    assert values["ghost_percent"] == approx(5)
    assert values["identity_percent"] == approx(100 * 120 / 190)
    assert values["identity_switches"] == 2
    assert evaluation.of_person(0)["recall_percent"] == approx(90)
    assert values["jitter_10m_s3"] == approx(0, abs=1e-6)  # a switch is no jerk


def test_correct_limbs():
    true = replace(positions(standing(2)), joints=None, keypoints=np.tile(STANDING[7:], (2, 1, 1)))
    found = true.keypoints.copy()
    found[0, 9] += 2  # one wrist spoils one of the 16 limbs
    assert evaluate(compare(replace(true, keypoints=found), true)).metrics["pcp_percent"] == approx(1500 / 16)


def test_pooling_weighs_frames():
    runs = [(standing(10) + along_x(0.01), standing(10)), (standing(30) + along_x(0.05), standing(30))]
    values = pooled(evaluate(compare(positions(a), positions(b))) for a, b in runs)
    assert values["w_mpjpe_mm"] == approx(40)
    assert list(values) == list(METRICS)


def test_agrees_with_the_benchmarks_scorer(tmp_path):
    scorer, rng = shared("bench/score.py"), np.random.default_rng(0)
    if int(np.__version__[0]) < 2:
        pytest.skip("the scorer needs NumPy 2")
    tracks = perform([DEFAULT_REST] * 3, np.arange(150) / 30, rng)
    truth = replace(Positions.of(Take("truth", tracks, 0.0)), visible=rng.random(450) > 0.1)
    noisy = [
        replace(t, pose_rotvecs=t.pose_rotvecs + rng.normal(0, 0.06, (150, 24, 3)), pelvis=t.pelvis + 0.02)
        for t in tracks
    ]
    ghost = replace(noisy[0][:20], person=8, pelvis=noisy[0].pelvis[:20] + 9)
    pieces = noisy[0][:100], noisy[1], noisy[2][::2], replace(noisy[0][120:], person=7), ghost
    result = Positions.of(Take("result", pieces, 0.03))
    np.savez(tmp_path / "a.truth.npz", **{k: v for k, v in positions_arrays(truth).items() if k != "partial"})
    np.savez(tmp_path / "a.npz", **positions_arrays(result))
    printed = subprocess.check_output([sys.executable, "-B", scorer, tmp_path, tmp_path, "--json"])
    theirs = json.loads(printed)["a"]
    limbs, joints = (evaluate(compare(result, truth, points)).metrics for points in ("limbs", "joints"))
    ours = {
        "recall%": limbs["recall_percent"],
        "world": limbs["w_mpjpe_mm"],
        "mpjpe": limbs["mpjpe_mm"],
        "pa": limbs["pa_mpjpe_mm"],
        "pcp%": limbs["pcp_percent"],
        "id%": limbs["identity_percent"],
        "ghost%": limbs["ghost_percent"],
        "jitter": limbs["jitter_mm_per_frame"],
        "slide": joints["foot_slip_cm_s"],
        "npp%": evaluate(result, replace(truth, floor_height=None)).metrics["npp_percent"],
        "floor": limbs["floor_error_mm"],
    }
    assert ours == approx(theirs, abs=0.006)
    assert not {0, 100} & set(theirs.values())
