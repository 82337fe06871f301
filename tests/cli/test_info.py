import json
import shutil
import subprocess
import sys

import pytest

from support import shared
from support.inputs import FIXTURES


def test_json_describes_each_camera(cli):
    status, out, _ = cli("info", FIXTURES / "capture-v1", "--json")
    tripod, head = json.loads(out)["cameras"]
    assert status == 0 and (tripod["moving"], head["moving"], head["detections"]) == (False, True, 15)
    lens = [head[key] for key in ("name", "model", "size", "focal", "center", "distortion")]
    assert lens == [
        "head left",
        "kannala-brandt",
        [512, 512],
        [245, 245],
        [255.1, 257.3],
        [0.033, -0.03, 0.02, -0.012],
    ]
    assert [row[3] for row in tripod["T_world_cam"]] == pytest.approx([5.7320189, 1.7731212, 2, 1])


def test_a_calibration_alone_is_accepted_but_not_tracked(cli, tmp_path):
    file = shared("data/footage/single/Calib.toml")
    status, out, _ = cli("info", file)
    assert status == 0 and "Pose2Sim" in out and out.count("1088 x 1920") == 4
    status, _, err = cli("track", file, "-o", tmp_path / "out.npz")
    assert status == 2 and "no footage and no keypoints" in err and not list(tmp_path.iterdir())


def test_bad_input_is_one_line_and_status_2(cli, tmp_path):
    status, out, err = cli("info", tmp_path / "nothing")
    assert (status, out, err.count("\n")) == (2, "", 1) and "nothing: does not exist" in err


def test_ffmpeg_adds_nothing_to_the_message_about_a_broken_video(tmp_path):
    shutil.copytree(FIXTURES / "capture-v1", tmp_path, dirs_exist_ok=True)
    settings = (tmp_path / "capture.toml").read_text()
    (tmp_path / "capture.toml").write_text(settings.replace('keypoints = "tripod.csv"', 'video = "a.mp4"'))
    (tmp_path / "a.mp4").write_bytes((FIXTURES / "videos/turned.mp4").read_bytes()[:-900])
    run = subprocess.run(
        [sys.executable, "-m", "lamp_mocap", "info", tmp_path], capture_output=True, text=True
    )
    assert (run.returncode, run.stderr.count("\n")) == (2, 1) and "a.mp4: is cut short" in run.stderr
