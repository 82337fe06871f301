"""Writing armatures through Blender's own exporters. It rebuilds the open file as it goes, so it is for
commands and scripts: the operator runs it in a child process, on a copy."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import bpy
import numpy as np
from bpy.types import Object

from ..core.arrays import Floats
from ..core.errors import InputError
from ..core.files import replacing
from ..core.formats.export_kinds import export_kind, path_of_each
from ..core.progress import Progress, silent
from ..core.quality.floor import estimate_floor
from ..core.take import Take
from . import registration
from .animation.keys import fcurves_of
from .character_files import blender_operator
from .characters.baking import Recording, bake, record
from .characters.character import character_of, read_character_track
from .scene import MAX_FRAME
from .takes.armatures import R_ARMATURE_BODY, leave_edit_modes, read_track, tracked_frames
from .takes.lookup import properties
from .takes.placement import Placement, frame_rate, set_frame_rate, units_per_metre


def export_armatures(
    armatures: Sequence[Object],
    path: Path,
    fps: float | None = None,
    engine: str = "unity",
    progress: Progress = silent,
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Write the armatures' animation and meshes at `fps`, or else at the scene's rate. `engine` is FBX's
    preset. Gives the files: BVH and Unreal take one skeleton a file."""
    assert bpy.context.scene
    kind, scene = export_kind(path), bpy.context.scene
    if kind == "USD" and not cast(Any, bpy.app.build_options).usd:
        raise InputError(path, "needs USD, which this build of Blender lacks", "Use Blender from blender.org")
    leave_edit_modes()
    fps, is_unreal = fps or frame_rate(scene), (kind, engine) == ("FBX", "unreal")
    frames = _frames(armatures, frame_rate(scene) / fps)
    # Units and axes go into the bones and meshes themselves, so that no node of the file is scaled or turned.
    metres_per_unit, T_file_scene = 0.01 if is_unreal else 1.0, np.eye(4)
    T_file_scene[:3, :3] = R_ARMATURE_BODY.T if kind in ("FBX", "BVH") and not is_unreal else np.eye(3)
    T_file_scene[:3, :3] /= metres_per_unit * units_per_metre(scene)
    progress("Reading the animation", 0.0)
    recordings = [record(armature, frames, T_file_scene, kind == "BVH") for armature in armatures]
    groups = [[each] for each in recordings] if kind == "BVH" or is_unreal else [recordings]
    paths = path_of_each(path, [bpy.path.clean_name(group[0].source.name) for group in groups], overwrite)
    with ExitStack() as outputs:
        for done, (group, own) in enumerate(zip(groups, paths, strict=True)):
            progress("Exporting", 0.1 + 0.9 * done / len(groups))
            _stage(group, path.stem, fps, metres_per_unit, is_unreal)
            scratch = outputs.enter_context(replacing(own))
            with blender_operator(own, "cannot be written", "Choose another path, or free some space"):
                _run_exporter(kind, str(scratch.absolute()), is_unreal)
    progress("Exporting", 1.0)
    return paths


def _frames(armatures: Sequence[Object], step: float) -> Floats:
    """The scene's frames, with their fractions, that become the file's."""
    known = np.concatenate([np.zeros(0), *map(tracked_frames, armatures)])
    if not len(known):
        names = ", ".join(armature.name for armature in armatures) or "The take"
        raise InputError(names, "has no animation to export", "Track, import or retarget a motion first")
    count = math.floor(np.ptp(known) / step + 0.5) + 1
    if count > MAX_FRAME:
        raise InputError(
            "The export", f"would have {count} frames, and Blender's most is {MAX_FRAME}", "Lower the rate"
        )
    return known.min() + step * np.arange(count)


def _stage(
    recordings: list[Recording], name: str, fps: float, metres_per_unit: float, is_unreal: bool
) -> None:
    """Make a new scene of these alone the current one. Exporters name the clip after it."""
    assert bpy.context.window_manager
    _free_name(bpy.data.scenes, name)
    scene = bpy.data.scenes.new(name)
    for window in bpy.context.window_manager.windows:
        window.scene = scene
    set_frame_rate(scene, fps)
    scene.unit_settings.scale_length = metres_per_unit
    scene.frame_start, scene.frame_current, scene.frame_end = 0, 0, len(recordings[0].poses) - 1
    for recording in recordings:
        # Unreal makes a bone of the armature's object unless it has just this name.
        wanted = "Armature" if is_unreal else recording.source.name
        _free_name(bpy.data.objects, wanted)
        bake(recording, wanted)


def _free_name(blocks: Any, name: str) -> None:
    if holder := blocks.get(name):
        holder.name = f"{name} source"


def _run_exporter(kind: str, scratch: str, is_unreal: bool) -> None:
    operators: Any = bpy.ops
    if kind == "FBX":
        operators.export_scene.fbx(
            filepath=scratch,
            use_space_transform=False,
            axis_up="Z" if is_unreal else "Y",
            axis_forward="Y" if is_unreal else "-Z",
            apply_scale_options="FBX_SCALE_ALL",
            add_leaf_bones=False,
            mesh_smooth_type="FACE",
            bake_anim_use_all_actions=False,
            bake_anim_use_nla_strips=False,
            bake_anim_simplify_factor=0,
            path_mode="COPY",
            embed_textures=True,
        )
    elif kind == "GLTF":
        operators.export_scene.gltf(
            filepath=scratch,
            export_format="GLB",
            use_active_scene=True,
            export_animation_mode="ACTIVE_ACTIONS",
            export_nla_strips_merged_animation_name=Path(scratch).stem,
            export_force_sampling=False,
        )
    elif kind == "BVH":
        moving = [
            curve.data_path for curve in fcurves_of(bpy.context.object) if "location" in curve.data_path
        ]
        is_rigid = len(set(moving)) <= 1  # then only the hips need position channels
        operators.export_anim.bvh(filepath=scratch, rotate_mode="YXZ", root_transform_only=is_rigid)
    else:
        # Copies of textures would be left behind in the scratch folder, unless they go into the archive.
        kept = bpy.app.version >= (4, 3) and not scratch.lower().endswith("z")
        textures = {"export_textures_mode": "KEEP", "relative_paths": False} if kept else {}
        operators.wm.usd_export(filepath=scratch, export_animation=True, export_armatures=True, **textures)
        # It leaves a file cut short without a word when the disk fills, so see that there is room left.
        with Path(scratch).open("ab", buffering=0) as file:
            size = file.tell()
            file.writelines([bytes(1 << 16)] * 2)
            file.truncate(size)


def open_animated(path: Path, names: Sequence[str]) -> list[Object]:
    """Open a .blend file without running its scripts, and give the named armatures, or all animated ones."""
    registration.register()
    try:
        bpy.ops.wm.open_mainfile(filepath=str(path.absolute()), load_ui=False, use_scripts=False)
    except RuntimeError as error:
        raise InputError(path, "is missing, cut short or no .blend file", "Check the path") from error
    assert bpy.context.scene
    found = {obj.name: obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"}
    if missing := [repr(name) for name in names if name not in found]:
        raise InputError(path, f"has no armature {', '.join(missing)}", f"Choose from {list(found)}")
    if not (names := names or [name for name, obj in found.items() if len(tracked_frames(obj))]):
        raise InputError(path, "has no animated armature", "Track, import or retarget a motion first")
    return [found[name] for name in names]


def take_of(armatures: Sequence[Object]) -> Take:
    """The armatures as they are animated, people of takes and characters alike, in Blender's world."""
    scene: Any = bpy.context.scene
    placement, tracks = Placement(0.0, frame_rate(scene), units_per_m=units_per_metre(scene)), []
    first = 1 + max((properties(each).index for each in armatures if properties(each).role), default=-1)
    for place, armature in enumerate(armatures, first):
        frames = _frames([armature], 1)
        track = read_track(armature, placement) if properties(armature).role else None
        tracks.append(
            track or replace(read_character_track(character_of(armature), placement, frames), person=place)
        )
    return Take(scene.name, tuple(tracks), estimate_floor(tracks))
