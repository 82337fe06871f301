import ast
import inspect
import json
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import lamp_mocap
from support import ROOT
from support.examples import run_released_example

# What 0.2.0's manual names outside its examples, with the first parameters that it had.
RELEASED = {
    "analysis.positions.Positions": "name time person joints keypoints",
    "body.dress.dress": "model rest_points",
    "capture.Capture": "name views floor_height",
    "errors.InputError": "source cause remedy",
    "formats.footage.open_footage": "camera",
    "formats.motions.read_motion": "path body fps up",
    "formats.native.write_capture": "capture folder",
    "formats.truth.read_positions": "path",
    "quality.repair.delete": "take person",
    "quality.repair.fill_gap": "take person time",
    "quality.repair.merge": "take person other",
    "quality.repair.split": "take person time",
    "quality.repair.swap": "take person other time",
    "quality.repair.trim": "take person start end",
    "take.Take": "name tracks floor_height",
    "take.Track": "person rest_points time pose_rotvecs pelvis contacts",
}


def test_the_documented_examples_run_without_blender_and_teach_every_public_name(tmp_path):
    page = (ROOT / "docs/python-api.md").read_text("utf-8")
    examples = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    assert set(lamp_mocap.__all__) - set(re.findall(r"\blm\.(\w+)", examples)) == {"register", "unregister"}
    before = "import sys, lamp_mocap; assert 'numpy' not in sys.modules"
    after = "assert not {'bpy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"{before}\n{examples}\n{after}"], cwd=tmp_path, check=True)
    assert (tmp_path / "set/truth.npz").exists()


def test_type_checkers_see_the_names_that_are_loaded():
    nodes = ast.walk(ast.parse((ROOT / "__init__.py").read_text("utf-8")))
    imports = (n for n in nodes if isinstance(n, ast.ImportFrom) and n.module.startswith("core."))
    typed = {alias.asname: f"lamp_mocap.{node.module}" for node in imports for alias in node.names}
    public = set(dir(lamp_mocap)) - {"register", "unregister"}
    assert typed == {name: getattr(lamp_mocap, name).__module__ for name in public}
    assert not hasattr(lamp_mocap, "bl_info")  # Blender asks


def test_the_examples_of_release_0_2_run_unchanged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"folder": Path("capture")}
    for page in ("python-api", "captures", "result-format", "synthetic-data"):
        run_released_example(page, names)
    view = names["capture"].views[0]
    times = sorted(set(view.detections.time))[:20]
    names["images"] = [(view.camera, view.detections[view.detections.time == time]) for time in times]
    run_released_example("tracking", names)
    assert len(names["refined"]) > 30 and names["rest"] and (tmp_path / "report.html").exists()
    assert {"time", "pose_rotvecs", "pelvis", "joints", "keypoints", "points", "turns", "spans"} <= {
        *dir(names["person"])
    }


@pytest.mark.parametrize("name", RELEASED)
def test_a_name_of_release_0_2_is_defined_where_it_was(name):
    found = pkgutil.resolve_name(f"lamp_mocap.core.{name}")
    assert f"{found.__module__}.{found.__name__}" == f"lamp_mocap.core.{name}"
    parameters = RELEASED[name].split()
    assert list(inspect.signature(found).parameters)[: len(parameters)] == parameters


def test_a_result_records_what_made_it(tmp_path):
    take = lamp_mocap.track(lamp_mocap.demo_capture(1)[0], lamp_mocap.TrackSettings(floor_height=0.0))
    lamp_mocap.write_result(lamp_mocap.clean_take(take), tmp_path / "take.npz")
    record = json.loads(lamp_mocap.read_result(tmp_path / "take.npz").provenance)
    assert (
        record["version"] == tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    )
    assert (record["settings"]["floor_height"], record["detector"], len(record["weights_sha256"])) == (
        0,
        None,
        64,
    )
