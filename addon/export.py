"""Writing armatures through Blender's own exporters, from copies that are removed afterwards."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
from ..core.retarget.humanoid import rotations_of
from ..core.take import Take
from . import registration
from .animation.editing import require_editable
from .animation.keys import SAME_FRAME, fcurves_of
from .animation.poses import bone_matrices
from .animation.snapshots import keyed_paths, play_alone, restoring
from .character_files import blender_operator, note_referred_files
from .characters.baking import open_scratch_scene
from .characters.character import character_of, read_character_track
from .characters.clip_list import kept_clips
from .characters.recording import RecordedRig, joined, record
from .characters.top_node import node_names, unreal_node_name
from .scene import MAX_FRAME
from .takes.armatures import R_ARMATURE_BODY, leave_edit_modes, read_track, tracked_frames
from .takes.lookup import properties
from .takes.placement import Placement, frame_rate, set_frame_rate, units_per_metre

# Motion in which every bone ends turned as it started, to within this, is a loop.
LOOP_RAD = 5e-3


def export_armatures(
    armatures: Sequence[Object],
    path: Path,
    fps: float | None = None,
    engine: str = "unity",
    progress: Progress = silent,
    *,
    keep_world: bool = False,
    overwrite: bool = False,
    labels: Sequence[str] = (),
    mesh: bool = True,
) -> list[Path]:
    """Write the armatures' animation within the scene's frame range, with their meshes, sockets and props, at
    `fps` or else at the scene's rate. `engine` is FBX's preset. Each stands on its own ground at zero, unless
    `keep_world`. Without `mesh`, only skeletons and sockets are written.

    Gives the files. BVH and Unreal take one skeleton a file: all but the first are named after `labels`, or
    else their armatures, and replace no file unless `overwrite`.
    """
    assert bpy.context.scene
    kind, scene = export_kind(path), bpy.context.scene
    if kind in ("AMASS", "MARKERS", "BLEND"):
        raise InputError(path, "is not a kind of file for armatures", "Choose .fbx, .glb, .bvh or .usd")
    if kind == "USD" and not cast(Any, bpy.app.build_options).usd:
        raise InputError(path, "needs USD, which this build of Blender lacks", "Use Blender from blender.org")
    fps, is_unreal = fps or frame_rate(scene), (kind, engine) == ("FBX", "unreal")
    named = dict(zip(armatures, labels or [armature.name for armature in armatures], strict=True))
    armatures = _in_range(armatures)
    frames = _frames(armatures, _range(armatures), frame_rate(scene) / fps)
    groups = [[each] for each in armatures] if kind == "BVH" or is_unreal else [armatures]
    paths = path_of_each(path, [bpy.path.clean_name(named[group[0]]) for group in groups], overwrite)
    with _in_object_mode(), ExitStack() as outputs:
        for done, (group, own) in enumerate(zip(groups, paths, strict=True)):
            progress("Exporting", done / len(groups))
            recordings: list[RecordedRig] = []
            for armature in group:
                taken = [each.source for recording in recordings for each in recording.attachments]
                recordings.append(record(armature, frames, keep_world, kind == "BVH", taken))
            _write(recordings, own, outputs.enter_context(replacing(own)), path.stem, fps, is_unreal, mesh)
    progress("Exporting", 1.0)
    return paths


def export_clips(
    armature: Any,
    path: Path,
    fps: float | None = None,
    engine: str = "unity",
    progress: Progress = silent,
    *,
    keep_world: bool = False,
    mesh: bool = True,
) -> None:
    """As `export_armatures`, for the clips that were kept of one armature, each under its name."""
    assert bpy.context.scene
    kind, rate, clips = export_kind(path), frame_rate(bpy.context.scene), kept_clips(armature).values()
    if kind not in ("FBX", "GLTF"):
        raise InputError(path, "holds only one clip", "Choose .glb or .fbx")
    if not clips:
        raise InputError(armature.name, "has no kept clips", "Press Keep as Clip for each")
    if len({clip.name for clip in clips} - {""}) < len(clips):
        raise InputError(armature.name, "has clips without names of their own", "Rename them in the list")
    require_editable(armature)
    fps, recordings, keyed = fps or rate, {}, keyed_paths(armature)
    with _in_object_mode(), replacing(path) as scratch:
        with restoring(armature):
            keyed = keyed.union(*(play_alone(armature, clip.action, ()) for clip in clips))
            for done, clip in enumerate(clips):
                progress("Exporting", done / (len(clips) + 1))
                play_alone(armature, clip.action, keyed)
                frames = _frames([armature], clip.action.frame_range[:], rate / fps)
                recording = record(armature, frames, keep_world, False, [])
                recordings[clip.name] = recording if mesh else recording.without_meshes()
        _write([joined(recordings)], path, scratch, path.stem, fps, (kind, engine) == ("FBX", "unreal"), mesh)
    progress("Exporting", 1.0)


def _write(
    recordings: list[RecordedRig],
    path: Path,
    scratch: Path,
    name: str,
    fps: float,
    is_unreal: bool,
    mesh: bool,
) -> None:
    kind, recordings = export_kind(path), [each if mesh else each.without_meshes() for each in recordings]
    with (
        _staged(recordings, name, fps, kind, is_unreal),
        blender_operator(path, "cannot be written", "Choose another path, or free some space"),
    ):
        _run_exporter(kind, str(scratch.absolute()), is_unreal, bool(recordings[0].parts))


@contextmanager
def _in_object_mode() -> Iterator[None]:
    mode = bpy.context.object.mode if bpy.context.object else "OBJECT"
    leave_edit_modes()
    try:
        yield
    finally:
        if mode != "OBJECT":
            bpy.ops.object.mode_set(mode=mode)


def _in_range(armatures: Sequence[Object]) -> list[Object]:
    """Without those whose animation lies wholly outside the scene's frame range."""
    assert bpy.context.scene
    start, end = bpy.context.scene.frame_start, bpy.context.scene.frame_end
    known = {armature: frames for armature in armatures if len(frames := tracked_frames(armature))}
    absent = [each for each, frames in known.items() if not ((start - 1 < frames) & (frames < end + 1)).any()]
    names = ", ".join(armature.name for armature in armatures) or "The take"
    if not known:
        raise InputError(names, "has no animation to export", "Track, import or retarget a motion first")
    if len(absent) == len(known):
        cause = f"has no animation in the scene's frames, {start} to {end}"
        raise InputError(names, cause, "Set the scene's frame range to what you want to export")
    return [armature for armature in armatures if armature not in absent]


def _range(armatures: Sequence[Object]) -> tuple[float, float]:
    """The first and the last frame of their animation, cut to the scene's range."""
    assert bpy.context.scene
    start, end = bpy.context.scene.frame_start, bpy.context.scene.frame_end
    known = np.concatenate([tracked_frames(armature) for armature in armatures])
    first, last = float(known.min()), float(known.max())
    # The scene's range is in whole frames, so it cannot say that a key just outside it is wanted.
    return first if first > start - 1 else start, last if last < end + 1 else end


def _frames(armatures: Sequence[Object], ends: tuple[float, float], step: float) -> Floats:
    """The scene's frames, with their fractions, that become the file's. A loop is stretched to fit."""
    first, last = ends
    count = math.floor((last - first) / step + 0.5) + 1
    if count > MAX_FRAME:
        raise InputError(
            "The export", f"would have {count} frames, and Blender's most is {MAX_FRAME}", "Lower the rate"
        )
    if abs(first + step * (count - 1) - last) > SAME_FRAME and all(
        _is_loop(each, ends) for each in armatures
    ):
        return np.linspace(first, last, count)
    return first + step * np.arange(count)


def _is_loop(armature: Any, ends: tuple[float, float]) -> bool:
    poses = rotations_of(bone_matrices(armature, armature.data.bones.keys(), np.array(ends)))
    return bool(abs(poses[0] - poses[1]).max() < LOOP_RAD)


@contextmanager
def _staged(
    recordings: list[RecordedRig], name: str, fps: float, kind: str, is_unreal: bool
) -> Iterator[None]:
    """Meanwhile the current scene holds copies of these alone. Exporters name the clip after it."""
    assert bpy.context.scene
    metres_per_unit = 0.01 if is_unreal else 1.0
    R_file_scene = R_ARMATURE_BODY.T if kind in ("FBX", "BVH") and not is_unreal else np.eye(3)
    scale = 1 / (metres_per_unit * units_per_metre(bpy.context.scene))
    # Names are read first, since each copy takes over its source's.
    names = {obj: obj.name for obj in bpy.context.scene.objects}
    nodes = [
        [unreal_node_name(each.source, each.clip.bones)]
        if is_unreal
        else node_names(each.source, each.clip.bones)
        for each in recordings
    ]
    with open_scratch_scene(name, R_file_scene, scale) as scratch:
        scene = bpy.context.scene
        set_frame_rate(scene, fps)
        scene.unit_settings.scale_length = metres_per_unit
        scene.frame_start, scene.frame_current, scene.frame_end = 0, 0, len(recordings[0].clip.poses) - 1
        for recording, own in zip(recordings, nodes, strict=True):
            scratch.bake(
                replace(recording, skins=[], attachments=[]) if kind == "BVH" else recording, own, names
            )
        yield


def _run_exporter(kind: str, scratch: str, is_unreal: bool, has_clips: bool) -> None:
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
            bake_anim_use_nla_strips=has_clips,
            bake_anim_simplify_factor=0,
            path_mode="COPY",
            embed_textures=True,
        )
    elif kind == "GLTF":
        operators.export_scene.gltf(
            filepath=scratch,
            export_format="GLB",
            use_active_scene=True,
            export_animation_mode="ACTIONS" if has_clips else "ACTIVE_ACTIONS",
            export_nla_strips_merged_animation_name=Path(scratch).stem,
            export_force_sampling=False,
            export_anim_single_armature=False,  # or it takes every action in the file that fits the bones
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
    note_referred_files()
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
    for place, armature in enumerate(_in_range(armatures), first):
        _in_range([armature])  # which refuses one with no animation
        start, end = map(placement.time, _range([armature]))
        track = read_track(armature, placement) if properties(armature).role else None
        track = track or replace(
            read_character_track(
                character_of(armature), placement, _frames([armature], _range([armature]), 1)
            ),
            person=place,
        )
        tracks.append(track[abs(track.time - (start + end) / 2) < (end - start) / 2 + 0.99 / placement.fps])
    return Take(scene.name, tuple(tracks), estimate_floor(tracks))
