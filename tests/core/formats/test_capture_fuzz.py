"""Whatever happens to a file, reading gives a finite capture or an InputError."""

import os
import random
import re
import shutil

import numpy as np
import pytest

from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.captures import read_capture
from lamp_mocap.core.formats.options import CaptureOptions
from support import shared
from support.inputs import FIXTURES

ROUNDS = int(os.environ.get("LAMP_MOCAP_FUZZ_ROUNDS", 25))
TOKENS = [
    "",
    "0",
    "-1",
    "nan",
    "1e999",
    "1e19",
    "1e-30",
    "9" * 400,
    '"x"',
    "[]",
    "{}",
    "[[1]]",
    "null",
    "true",
    "\n",
    ",",
]
SAMPLES = {
    "capture.toml": None,
    "tripod.csv": None,
    "rig.tum": None,
    "Calib.toml": "footage/single",
    "camera_array.toml": "formats/caliscope_charuco",
    "kalibr_imucam_chain.yaml": "formats/kalibr_uzhfpv",
    "cameras.txt": "formats/colmap_text",
    "images.txt": "formats/colmap_text",
    "transforms.json": "formats/colmap_text",
    "gopro_calibrations.csv": "aria/egoexo_gopro_calib",
    "camera_models.json": "aria/quest3_hot3d",
    "calibration.json": "multiview/shelf_4dassoc",
    "online_calibration.jsonl": "aria/gen1_mps_sample",
    "cam01_000000.json": "footage/single/pose/cam01_json",
}


def spoil(text, rng):
    if rng.random() < 0.2:
        return text[: rng.randrange(len(text))]
    for _ in range(rng.randint(1, 3)):
        tokens = list(
            re.finditer(r'"[^"]*"|[-\w.]+|\[[^][]*\]|\S', text[:3000] if rng.random() < 0.5 else text)
        )
        token = rng.choice(tokens)
        text = text[: token.start()] + rng.choice([*TOKENS, rng.choice(tokens)[0]]) + text[token.end() :]
    return text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_spoilt_file_gives_a_finite_capture_or_a_message(tmp_path, name):
    shutil.copytree(FIXTURES / "capture-v1", tmp_path, dirs_exist_ok=True)
    file, target = tmp_path / name, tmp_path
    if SAMPLES[name]:
        for copied in {name, *["cameras.txt", "images.txt"] * name.endswith(".txt")}:
            lines = shared(f"data/{SAMPLES[name]}/{copied}").read_text().splitlines(keepends=True)
            (tmp_path / copied).write_text("".join(lines[: {"txt": 8, "jsonl": 1}.get(copied.split(".")[1])]))
        if name.startswith("cam01"):
            settings = (tmp_path / "capture.toml").read_text()
            (tmp_path / "capture.toml").write_text(settings.replace("tripod.csv", name))
        else:
            target = file
    text, rng, options = file.read_text(), random.Random(0), CaptureOptions(detect=False)
    assert read_capture(target, options).views
    for _ in range(ROUNDS):
        file.write_text(spoil(text, rng))
        try:
            capture = read_capture(target, options)
        except InputError as error:
            assert str(tmp_path) in str(error) and "\n" not in str(error)
            continue
        for view in capture.views:
            time, lens = view.detections.time, view.camera.lens
            assert (np.diff(time) >= 0).all() and np.isfinite(view.detections.keypoints).all()
            assert np.isfinite([*view.camera.T_world_cam(np.zeros(1)).flat, *lens.focal, *time]).all()
