"""What can be exported, and how the files of several people are named. Light enough for operators."""

from pathlib import Path

from ..errors import InputError
from ..files import note_unnamed_outputs

# Each kind's suffixes. The first is the usual one.
EXPORT_SUFFIXES = {
    "FBX": (".fbx",),
    "GLTF": (".glb",),
    "BVH": (".bvh",),
    "USD": (".usd", ".usda", ".usdc", ".usdz"),
    "AMASS": (".npz",),
    "MARKERS": (".trc", ".c3d"),
    "BLEND": (".blend",),
}
# Animations in these open as motion too, through Blender's importers.
ANIMATION_SUFFIXES = (".fbx", ".glb", ".gltf")
WITHOUT_BLENDER = ("AMASS", "MARKERS")  # these are written from a take's own arrays
ENGINES = ("unity", "unreal")
MIN_FPS, MAX_FPS = 1, 1000


def export_kind(path: Path) -> str:
    for kind, suffixes in EXPORT_SUFFIXES.items():
        if path.suffix.lower() in suffixes:
            return kind
    usual = ", ".join(suffixes[0] for suffixes in EXPORT_SUFFIXES.values())
    raise InputError(path, "is not a kind of file that can be exported", f"End its name with one of {usual}")


def path_of_each(path: Path, labels: list[str], overwrite: bool = False) -> list[Path]:
    """For formats that hold one skeleton: `path` for the first, and for each other one its label added."""
    labels = [f"{label}_{place}" if labels.count(label) > 1 else label for place, label in enumerate(labels)]
    others = [path.with_stem(f"{path.stem}_{label}") for label in labels[1:]]
    note_unnamed_outputs(others, overwrite)
    return [path, *others]
