"""Bringing a character's file into the scene, through Blender's own importers."""

import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ..core.errors import InputError
from ..core.files import note_input
from ..core.processes import muted
from .characters.character import guess_mapping
from .characters.top_node import remember_top_node
from .takes.armatures import leave_edit_modes
from .takes.lookup import remove_objects
from .takes.placement import frame_rate, set_frame_rate

CHARACTER_SUFFIXES = (".fbx", ".glb", ".gltf", ".vrm", ".blend")
_REMEDY = "Export the character again, with its skeleton"


@contextmanager
def blender_operator(path: Path, cause: str, remedy: str) -> Iterator[None]:
    """Keep an importer or an exporter from printing its log, and make its failure an InputError."""
    try:
        with muted(1), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    except (RuntimeError, OSError) as error:
        lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location")]
        raise InputError(path, f"{cause} ({''.join(lines[-1:]).strip()[:200]})", remedy) from error


def note_referred_files() -> None:
    """The open file's textures, footage and linked libraries are inputs too."""
    for referred in bpy.utils.blend_paths(absolute=True):
        note_input(Path(referred))


def import_character(path: Path) -> Object:
    """Add the file's objects to the current scene, and give the armature that is most like a humanoid."""
    if path.suffix.lower() not in CHARACTER_SUFFIXES:
        raise InputError(
            path, "is not a character of a supported kind", f"Choose {', '.join(CHARACTER_SUFFIXES)}"
        )
    scene: Any = bpy.context.scene
    rate, frames = frame_rate(scene), (scene.frame_start, scene.frame_end)
    try:
        return import_file(path)
    finally:
        set_frame_rate(scene, rate)  # or all else would be retimed
        scene.frame_start, scene.frame_end = frames


def import_file(path: Path) -> Object:
    """As `import_character`, but an FBX file gives the scene its frame rate."""
    if not path.is_file():
        raise InputError(path, "is not a file", "Check the path")
    leave_edit_modes()
    before, suffix = set(bpy.data.objects), path.suffix.lower()
    try:
        with blender_operator(path, "is cut short, or cannot be imported", _REMEDY):
            (_append if suffix == ".blend" else _import)(path)
        note_referred_files()
        armatures = [obj for obj in bpy.data.objects if obj not in before and obj.type == "ARMATURE"]
        if not armatures:
            raise InputError(path, "holds no armature", _REMEDY)
    except InputError:
        remove_objects([obj for obj in bpy.data.objects if obj not in before])
        raise
    for armature in armatures if suffix == ".fbx" else ():
        remember_top_node(armature)
    # A Rigify file also holds the metarig, which maps as well but moves no mesh.
    return max(
        armatures, key=lambda obj: (len(guess_mapping(obj)) // 10, len(obj.pose.bones if obj.pose else ()))
    )


def _import(path: Path) -> None:
    if path.suffix.lower() == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path))
        return
    given = path
    with tempfile.TemporaryDirectory() as folder:
        if path.suffix.lower() == ".vrm":  # binary glTF under another name
            path = Path(shutil.copyfile(path, Path(folder, path.with_suffix(".glb").name)))
        try:
            bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)
        except RuntimeError as error:
            raise _unsupported(given, str(error)) or error from None


def _unsupported(path: Path, complaint: str) -> InputError | None:
    """For a sound glTF file that needs what this Blender lacks."""
    if found := re.search("meshopt|draco", complaint.replace(str(path), ""), re.IGNORECASE):
        cause = f"is compressed with {found[0].lower()}, which this Blender cannot decode"
        return InputError(path, cause, "Unpack it with `npx @gltf-transform/cli copy IN.glb OUT.glb`")
    if found := re.search(r"Extension (\w+) is not available", complaint):
        cause = f"needs the glTF extension {found[1]}, which this Blender lacks"
        return InputError(path, cause, "Export the character again without it")
    return None


def _append(path: Path) -> None:
    """Its armatures and the objects that they carry. Cameras, lights and sets stay behind."""
    before: set[Any] = set(bpy.data.objects)
    load: Any = bpy.data.libraries.load
    with load(str(path)) as (offered, wanted):
        wanted.objects = offered.objects
    assert bpy.context.scene
    for obj in (obj for obj in bpy.data.objects if obj not in before):
        if obj.type == "ARMATURE" or obj.find_armature() or (obj.parent and obj.parent.type == "ARMATURE"):
            bpy.context.scene.collection.objects.link(obj)
    remove_objects([obj for obj in bpy.data.objects if obj not in before and not obj.users])
