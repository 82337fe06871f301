import cv2
import pytest

from lamp_mocap.core.formats.result import read_result
from lamp_mocap.core.simulation import demo

bpy = pytest.importorskip("bpy")


def test_demo_writes_a_result_a_scene_and_a_picture(cli, tmp_path, monkeypatch):
    short = demo.demo_capture(2.0)
    monkeypatch.setattr(demo, "demo_capture", lambda: short)
    monkeypatch.setattr("lamp_mocap.addon.takes.showcase.SIZE", (96, 48))
    status, printed, _ = cli("demo", "-o", tmp_path / "demo")
    assert status == 0 and "3 people" in printed
    assert sorted(path.name for path in (tmp_path / "demo").iterdir()) == [
        "demo.blend",
        "demo.npz",
        "demo.png",
    ]
    assert len(read_result(tmp_path / "demo/demo.npz").tracks) == 3
    saturation = cv2.cvtColor(cv2.imread(str(tmp_path / "demo/demo.png")), cv2.COLOR_BGR2HSV)[..., 1]
    assert 0.01 < (saturation > 100).mean() < 0.5  # coloured people on a grey floor
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "demo/demo.blend"))
    assert len(bpy.data.armatures) == 3 and bpy.context.scene.camera.name == "Overview"
