"""`eval`, `diagnose`, `overlay` and `retrack`."""

import csv
import json
from dataclasses import replace
from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
from pytest import approx

from lamp_mocap.core.formats.result import read_result, write_result
from support.planted import observed_take, plant
from support.takes import moved

NAME = "<b>=1+1"


@pytest.fixture(scope="module")
def take():
    return observed_take(seconds=3)


@pytest.fixture
def files(take, tmp_path):
    """A result that is 5 cm off, and a truth file with no more than the format asks for."""
    views = (replace(take.views[0], camera=replace(take.views[0].camera, name=NAME)), *take.views[1:])
    write_result(replace(moved(take, (0.03, 0.04, 0)), views=views, notes=(NAME,)), tmp_path / "result.npz")
    write_result(take, tmp_path / "whole.npz")
    with np.load(tmp_path / "whole.npz") as whole:
        np.savez(tmp_path / "truth.npz", **{key: whole[key][::-1] for key in ("time", "person", "keypoints")})
    return tmp_path / "result.npz", tmp_path / "truth.npz"


def rewritten(path, **changes):
    with np.load(path) as stored:
        arrays = dict(stored)
    for key, change in changes.items():
        arrays[key] = change(arrays.get(key))
    np.savez(path, **{key: value for key, value in arrays.items() if value is not None})
    return path


def test_eval_prints_top_level_metrics(cli, files):
    status, out, _ = cli("eval", *files, "--json")
    values = json.loads(out)
    assert status == 0
    keys = ("mpjpe_mm", "pa_mpjpe_mm", "w_mpjpe_mm", "pck_percent", "clock_offset_s")
    assert [values[key] for key in keys] == approx([0, 0, 50, 100, 0], abs=1e-3)
    assert ["W-MPJPE", "mm", "50.0"] in [line.split() for line in cli("eval", *files)[1].splitlines()]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"time": lambda time: time + 100}, "shares no time"),
        ({"time": lambda time: (30 * time).round()}, "as if in frames"),
        ({"keypoints": lambda points: points * 1e200}, "holds values over"),
        ({"keypoints": lambda points: points + 30}, "shares no person"),
        ({"keypoints": lambda points: points * 1000}, "in metres"),
        ({"keypoints": lambda points: points * np.nan}, "all NaN"),
        ({"keypoints": lambda points: points[:, :12]}, "has shape (180, 12, 3)"),
        ({"person": lambda person: 0 * person}, "two rows"),
        ({"person": lambda person: None}, "has no `person`"),
        ({"version": lambda _: 99}, "Update"),
        (dict.fromkeys(("time", "person", "keypoints"), lambda column: column[:0]), "holds nobody"),
    ],
)
def test_bad_truth_gets_an_error_and_no_output(cli, files, tmp_path, changes, message):
    status, out, err = cli("eval", files[0], rewritten(files[1], **changes), "--report", tmp_path / "r.html")
    assert (status, out) == (2, "")
    assert message in err and "truth.npz" in err
    assert not (tmp_path / "r.html").exists()


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(("name", "cell"), [(NAME, NAME), ("=1+1", "'=1+1"), ('a,"b" nan', 'a,"b" nan')])
def test_names_stay_text_in_the_report_and_the_table(cli, files, tmp_path, name, cell):
    result = files[0].rename(tmp_path / f"{name}.npz")
    assert cli("eval", result, files[1], "--report", tmp_path / "r.html", "--csv", tmp_path / "r.csv")[0] == 0
    page = Page((tmp_path / "r.html").read_text("utf-8"))
    assert {"table", "svg", "img"} <= page.tags and not {"b", "script", "link"} & page.tags
    assert name in page.text and NAME in page.text
    assert all(link.startswith("data:image/jpeg") for link in page.links)
    with (tmp_path / "r.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 180
    assert {(row["result"], row["w_mpjpe_mm"]) for row in rows} == {(cell, "50.000")}


def test_an_output_never_replaces_an_input(cli, files):
    before = files[0].read_bytes()
    assert cli("eval", *files, "--csv", files[0])[0] == cli("retrack", files[0], "-o", files[0])[0] == 2
    assert files[0].read_bytes() == before


def test_another_methods_bare_points_get_a_report(cli, files, tmp_path):
    assert cli("eval", files[1], files[0], "--report", tmp_path / "r.html")[0] == 0
    assert "img" in Page((tmp_path / "r.html").read_text("utf-8")).tags


def test_a_folder_gives_one_table(cli, take, tmp_path):
    for name, off in (("a", 0.01), ("b", 0.03)):
        write_result(moved(take, (off, 0, 0)), tmp_path / f"{name}.npz")
        write_result(take, tmp_path / f"{name}.truth.npz")
    for truth in (tmp_path, tmp_path / "a.truth.npz"):
        values = json.loads(cli("eval", tmp_path, truth, "--json", "--report", tmp_path / "r.html")[1])
        assert {row["name"]: round(row["w_mpjpe_mm"]) for row in values["results"]} == {"a": 10, "b": 30}
        assert values.get("w_mpjpe_mm") == (approx(20) if truth.is_dir() else None)  # rivals are not pooled
        assert ("Side by side" in (tmp_path / "r.html").read_text("utf-8")) != truth.is_dir()
    (tmp_path / "b.truth.npz").unlink()
    assert "no truth for b.npz" in cli("eval", tmp_path, tmp_path)[2]


def test_diagnose(cli, take, tmp_path):
    planted = plant(take, "camera_late", seed=0)
    write_result(planted.take, tmp_path / "late.npz")
    found = json.loads(cli("diagnose", tmp_path / "late.npz", "--json")[1])
    assert (found["findings"][0]["cause"], found["findings"][0]["camera"]) == ("camera_late", planted.camera)
    assert max(found["cameras"], key=lambda row: row["median_mm"])["name"] == planted.camera
    assert cli("diagnose", tmp_path / "late.npz")[1].startswith(" 1. Camera out of step")


def test_overlay_writes_every_frame(cli, files, tmp_path):
    video = tmp_path / "all cámeras.mp4"
    assert (
        cli("overlay", files[0], "-o", video, "--start=1", "--end=1.2", "--width=960", "--truth", files[1])[0]
        == 0
    )
    decoder = cv2.VideoCapture(str(video))
    assert (decoder.get(cv2.CAP_PROP_FRAME_COUNT), decoder.get(cv2.CAP_PROP_FPS)) == (7, 30)
    assert "outside the times" in cli("overlay", files[0], "-o", video, "--start=50")[2]


def test_retrack_solves_a_range_without_what_is_excluded(cli, take, tmp_path):
    renamed = tuple(replace(track, person=track.person + 4) for track in take.tracks)
    owners = tuple(np.where(own < 0, -1, own + 4) for own in take.owners)
    write_result(replace(take, tracks=renamed, owners=owners), tmp_path / "in.npz")
    arguments = ["retrack", tmp_path / "in.npz", "-o", tmp_path / "out.npz", "--start=1", "--end=2"]
    left_out = ["--without-camera", "cam4", "--without-detections", "cam1", 5, 1, 2, "--no-refinement"]
    assert cli(*arguments, *left_out)[0] == 0
    again = read_result(tmp_path / "out.npz")
    assert [view.camera.name for view in again.views] == ["cam1", "cam2", "cam3"]
    assert again.time_range == approx((1, 2), abs=0.04)
    assert 5 not in again.owners[0] and 5 in again.owners[1]
    for old, new in zip(renamed, again.tracks, strict=True):
        assert new.person == old.person
        assert np.abs(old.at(new.time).pelvis - new.pelvis).mean() < 0.1
    assert "Choose from cam1, cam2" in cli(*arguments, "--without-camera", "cam9")[2]
