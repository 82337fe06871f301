import json

import pytest

from lamp_mocap.core.formats.result import read_result


def test_a_bad_capture_does_not_stop_the_batch_and_options_reach_track(cli, tmp_path):
    good, bad, out = tmp_path / "take 1.5", tmp_path / "empty", tmp_path / "results"
    cli("synth", "-o", good, "--no-images", "--rig", "studio", "--seconds", 1, "--people", 1)
    bad.mkdir()
    status, _, error = cli("batch", bad, good, "-o", out, "--workers", 2, "--with", "--floor", "0.01")
    assert status == 2 and str(bad) in error and "1 of 2" in error
    result = read_result(out / "take 1.5.npz")
    assert (len(result.tracks), result.floor_height) == (1, 0.01)
    assert cli("batch", good, "-o", out, "--resume")[:2] == (0, "")


def test_two_captures_of_one_name_are_refused(cli, tmp_path):
    status, _, error = cli("batch", tmp_path / "a/take", tmp_path / "b/Take", "-o", tmp_path / "results")
    assert status == 2 and "same name" in error


def test_a_malformed_scheduler_address_is_one_message(cli, tmp_path):
    pytest.importorskip("distributed")
    status, _, error = cli("batch", tmp_path, "-o", tmp_path, "--scheduler", "nonsense://127.0.0.1")
    assert status == 2 and "dask scheduler" in error


def test_a_studio_ring_tracks_better_than_a_stereo_pair(cli):
    status, out, _ = cli("rigs", "studio", "stereo", "--takes", 1, "--seconds", 3, "--people", 1, "--json")
    studio, stereo = json.loads(out)
    assert status == 0
    assert 0 < studio["w_mpjpe_mm"] < min(50, stereo["w_mpjpe_mm"])
