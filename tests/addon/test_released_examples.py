from pathlib import Path

import bpy

from lamp_mocap.addon.importing import add_take
from lamp_mocap.addon.scene import read_take
from lamp_mocap.addon.studies import inspection_of
from lamp_mocap.core.formats.native import write_capture
from lamp_mocap.core.simulation.demo import demo_capture
from support import shared
from support.examples import run_released_example
from support.takes import walking_take


def test_the_blender_examples_of_release_0_2_run_unchanged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("walk.bvh").symlink_to(shared("data/faults/motion/hips.bvh"))
    Path("hero.glb").symlink_to(next(shared("data/characters/ue_mannequin_names").glob("*.glb")))
    write_capture(demo_capture(1)[0], tmp_path / "session-3")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    add_take(walking_take(seconds=1))
    names = {"bpy": bpy, "Path": Path}
    run_released_example("blender", names)
    assert len(read_take(names["take"]).tracks) == 1 and inspection_of(names["take"]).evidence
    run_released_example("retarget-export", names)
    assert Path("walk.glb").read_bytes().startswith(b"glTF")
