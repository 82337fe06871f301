"""Imports point one way: panels, operators and cli, to addon, to core; and within core, by ORDER."""

import ast
import tomllib
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from support import ROOT

MAY_IMPORT = {
    "core": {"core"},
    "addon": {"addon", "core"},
    "operators": {"operators", "addon", "core"},
    "panels": {"panels", "operators", "addon", "core"},
    "cli": {"cli", "addon", "core"},
}
# Each part of core imports only from its own line and those above it.
ORDER = (
    ("arrays", "colors", "errors", "files", "names", "processes", "progress", "workers"),
    ("geometry",),
    ("body",),
    ("capture", "footage", "take"),
    *zip(("quality", "retarget", "tracking", "detection", "calibration", "analysis", "formats")),
    *zip(("simulation", "synthesis", "training")),
)
# `Inspection(take).overlay` shows footage that nobody handed to it, and `formats.truth` returns analysis's
# `Positions`. Both are released, so this one import points up.
UPWARD = {("core/analysis/overlay.py", "formats")}


@cache
def imports_of(layer):
    """Each (file, imported name) of a layer, inside functions too."""
    return list(_imports_of(layer))


def _imports_of(layer):
    for path in sorted((ROOT / layer).rglob("*.py")):
        file = path.relative_to(ROOT)
        package = ".".join(("lamp_mocap", *file.parent.parts))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file.as_posix(), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level or not node.module.startswith("lamp_mocap"), (
                    f"{file}: use a relative import"
                )
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((file.as_posix(), f"{module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_below_it(layer):
    found = [(file, name.split(".")[1]) for file, name in imports_of(layer) if name.startswith("lamp_mocap.")]
    assert found
    assert [(file, other) for file, other in found if other in MAY_IMPORT.keys() - MAY_IMPORT[layer]] == []


def test_cores_packages_import_in_order():
    rank = {part: line for line, parts in enumerate(ORDER) for part in parts}
    upward = set()
    for file, name in imports_of("core"):
        if name.startswith("lamp_mocap.core."):
            own, other = file.split("/")[1].removesuffix(".py"), name.split(".")[2]
            assert {own, other} <= rank.keys(), "add the new part to ORDER"
            if rank[other] > rank[own]:
                upward.add((file, other))
    assert upward == UPWARD


def test_no_files_import_each_other():
    graph = TopologicalSorter()
    for file, name in (entry for layer in MAY_IMPORT for entry in imports_of(layer)):
        if name.startswith("lamp_mocap."):
            path = "/".join(name.split(".")[1:])
            graph.add(file, f"{path}.py", f"{path.rpartition('/')[0]}.py")
    graph.prepare()  # raises a CycleError that lists the files


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for layer in MAY_IMPORT for path in (ROOT / layer).rglob("*.py")}
    assert set(listed) == {"lamp_mocap", *(".".join(("lamp_mocap", *folder.parts)) for folder in folders)}


def test_core_never_imports_blender():
    blender = {"bpy", "bpy_extras", "mathutils", "bmesh", "gpu", "blf"}
    assert [file for file, name in imports_of("core") if name.split(".")[0] in blender] == []


def test_only_training_imports_torch_and_only_its_command_imports_training():
    found = [entry for layer in MAY_IMPORT for entry in imports_of(layer)]
    outside = [(file, name) for file, name in found if not file.startswith("core/training/")]
    assert [file for file, name in outside if name.split(".")[0] == "torch"] == []
    assert {file for file, name in outside if name.startswith("lamp_mocap.core.training")} == {"cli/train.py"}
