"""No command writes over what it read, over what a take refers to, or over a file that nobody named."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from lamp_mocap.core.formats.motion.amass import write_amass
from lamp_mocap.core.formats.result import read_result, write_result


@pytest.fixture
def folder(cli, tmp_path, monkeypatch):
    """The working folder: a capture, and a take of two people whose footage is a video and some images."""
    monkeypatch.chdir(tmp_path)
    cli("synth", "-o", "capture", "--no-images", "--rig", "stereo", "--seconds", 0.4, "--people", 2)
    take = read_result(tmp_path / "capture/truth.npz")
    (tmp_path / "frames").mkdir()
    cv2.imwrite("frames/0000.png", np.zeros((8, 8), np.uint8))
    for name in ("left.mp4", "walk_Person_1.npz", "demo.npz", "capture.npz", "lamp_net.onnx"):
        (tmp_path / name).write_text("the user's")
    footage = zip(take.views, ("left.mp4", "frames"), strict=True)
    views = tuple(replace(view, camera=replace(view.camera, video=tmp_path / own)) for view, own in footage)
    write_result(replace(take, views=views), tmp_path / "take.npz")
    write_result(take, tmp_path / "solo_Person_1.npz")
    write_amass(replace(take, tracks=take.tracks[:1]), [tmp_path / "amass.npz"])
    (tmp_path / "link.npz").hardlink_to(tmp_path / "take.npz")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_command_that_would_spoil_a_file_is_refused_and_touches_nothing(cli, folder):
    refusals = {
        "overlay take.npz -o left.mp4": "also an input",
        "overlay take.npz -o frames/0000.png": "among the images",
        "overlay take.npz -o frames/../frames/new.jpg": "among the images",
        "track capture -o capture/capture.toml": "End its name with .npz",
        "track capture -o take.fbx": "End its name with .npz",
        "retrack take.npz -o take": "End its name with .npz",
        "retrack take.npz -o link.npz": "also an input",
        "clean amass.npz -o amass.npz": "also an input",
        "convert amass.npz -o absent/../amass.npz": "also an input",
        "eval take.npz take.npz --report take.npz": "End its name with one of .html",
        "export take.npz -o take.npz": "also an input",
        "export take.npz -o walk.npz": "walk_Person_1.npz: exists already",
        "export solo_Person_1.npz -o solo.npz --overwrite": "solo_Person_1.npz: is also an input",
        "synth -o capture --no-images --motion capture/truth.npz": "is an input",
        "synth -o capture --no-images --rig capture": "is an input",
        "calibrate capture -o capture/capture.toml": "also an input",
        "demo -o . --result-only": "demo.npz: exists already",
        "batch capture -o .": "capture.npz: exists already",
        "train --motion take.npz": "lamp_net.onnx: exists already",
        "train --motion take.npz --init lamp_net.onnx --overwrite": "also an input",
        "train --motion take.npz -o weights.pt": "End its name with .onnx",
    }
    before = contents(folder)
    for command, cause in refusals.items():
        status, _, error = cli(*command.split())
        assert status == 2 and cause in error, command
        assert contents(folder) == before, command


def test_a_file_that_only_the_capture_names_is_spared(cli, folder):
    table = next((folder / "capture").glob("*.csv"))
    (folder / "keypoints.npz").hardlink_to(table)
    status, _, error = cli("track", "capture", "-o", "keypoints.npz")
    assert status == 2 and "also an input" in error


def test_a_named_file_is_replaced_and_so_are_the_others_if_allowed(cli, folder):
    assert cli("clean", "take.npz", "-o", "demo.npz")[0] == 0
    assert len(read_result(folder / "demo.npz").tracks) == 2
    assert cli("export", "take.npz", "-o", "walk.npz", "--overwrite")[0] == 0
    assert "poses" in np.load("walk_Person_1.npz")
