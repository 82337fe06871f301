import json

import numpy as np
import pytest

from lamp_mocap.core.formats.result import write_result
from support.faults import moved, swell, take_of, walker


@pytest.fixture
def sunk(tmp_path):
    track, path = walker(5), tmp_path / "prise n° 1.npz"
    write_result(take_of(moved(track, np.outer(swell(track.time, 2, 3), (0, 0, -0.04)))), path)
    return path


def flags(cli, *args):
    status, out, _ = cli("check", *args, "--json")
    assert status == 0
    return json.loads(out)["flags"]


def test_check_lists_flags(cli, sunk):
    found = flags(cli, sunk)
    assert {(flag["kind"], flag["person"]) for flag in found} == {("penetration", 0)}
    assert all(2 <= flag["start"] <= flag["end"] <= 3 for flag in found)
    assert max(flag["peak"] for flag in found) == pytest.approx(0.04, abs=1e-3)
    assert "Penetration, left foot" in cli("check", sunk)[1]
    assert flags(cli, sunk, "--penetration", 0.05) == flags(cli, sunk, "--floor", -0.5) == []


def test_clean_writes_a_result_without_flags(cli, sunk, tmp_path):
    status, out, _ = cli("clean", sunk, "-o", tmp_path / "clean.npz")
    assert status == 0 and "40.0 mm" in out
    assert flags(cli, tmp_path / "clean.npz") == []
    cli("clean", sunk, "-o", tmp_path / "part.npz", "--end", 1)
    assert len(flags(cli, tmp_path / "part.npz")) == len(flags(cli, sunk))


def test_a_take_with_nobody(cli, tmp_path):
    write_result(take_of(), path := tmp_path / "empty.npz")
    assert cli("check", path)[:2] == (0, "Nobody is in this take.\n")
    assert cli("clean", path, "-o", tmp_path / "out.npz")[0] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--person", 7], "no person 7"),
        (["--start", 9], "no frame between"),
        (["-o", "x.fbx"], "End its name with .npz"),
    ],
)
def test_bad_options_write_nothing(cli, sunk, tmp_path, options, cause):
    status, _, error = cli("clean", sunk, "-o", tmp_path / "out.npz", *options)
    assert status == 2 and cause in error and not (tmp_path / "out.npz").exists()


def test_a_file_cut_short(cli, sunk):
    sunk.write_bytes(sunk.read_bytes()[:5000])
    status, _, error = cli("check", sunk)
    assert status == 2 and sunk.name in error
