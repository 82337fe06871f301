import subprocess
import sys
import tomllib

import bpy

import lamp_mocap
from support import ROOT


def hooks():
    """All that an extension can leave behind, but for draw handlers, which Blender does not list."""
    lists = {name: getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers)}
    found = [f.__module__ for functions in lists.values() if isinstance(functions, list) for f in functions]
    for name in dir(bpy.types):
        kind = getattr(bpy.types, name)
        found += [
            getattr(kind, "__module__", ""),
            *(f.__module__ for f in getattr(getattr(kind, "draw", 0), "_draw_funcs", ())),
        ]
        if name in ("Scene", "Collection", "Object", "Camera", "Armature", "WindowManager"):
            found += kind.bl_rna.properties.keys()
    return [name for name in found if name.startswith("lamp_")]


def test_disabling_removes_everything():
    assert len(hooks()) > 20
    lamp_mocap.unregister()
    assert hooks() == []


def test_enabling_imports_no_heavy_library_and_python_can_end():
    script = "import sys, lamp_mocap; lamp_mocap.register(); print('loaded:', *sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    ).stdout
    loaded = set(printed.partition("loaded:")[2].split())
    assert "lamp_mocap.panels.track" in loaded
    assert not loaded & {"scipy", "cv2", "onnxruntime", "torch"}


def test_the_manifest_and_the_package_agree():
    manifest = tomllib.loads((ROOT / "blender_manifest.toml").read_text("utf-8"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert (manifest["id"], manifest["version"]) == (project["name"], project["version"])
