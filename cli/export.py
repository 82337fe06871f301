"""`lamp-mocap export`."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.formats.export_kinds import EXPORT_SUFFIXES, WITHOUT_BLENDER, export_kind, path_of_each
from ..core.progress import Progress, part
from . import clip_options, outputs
from .blender import require_blender
from .motion_input import load_motion
from .numbers import finite, positive

if TYPE_CHECKING:
    from ..core.take import Take


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "results",
        type=Path,
        nargs="+",
        metavar="RESULT",
        help="a result, any motion that `convert` reads, or a .blend file; several become named clips",
    )
    suffixes = [suffix for own in EXPORT_SUFFIXES.values() for suffix in own]
    outputs.add_file(
        parser, suffixes, ".blend, .fbx, .glb, .bvh, .usd, .trc, .c3d, or .npz for AMASS's layout"
    )
    outputs.add_overwrite(parser, "the files beside OUT that further people go into")
    who = parser.add_mutually_exclusive_group().add_argument
    who("--person", type=int, metavar="ID", help="export only this person")
    who("--first-person", action="store_true", help="export only the first, who was best seen")
    add("--animation", metavar="NAME", help="of an FBX or glTF file, read this one (default: the longest)")
    add("--body", type=Path, metavar="FILE", help="for .npz: fit the betas and poses of this body model")
    add("--start", type=finite, default=-math.inf, metavar="S", help="export only from this time")
    add("--end", type=finite, default=math.inf, metavar="S", help="export only up to this time")
    clip_options.configure(parser)
    add("--clean", action="store_true", help="run Clean Up, after any retargeting")
    add(
        "--reduce",
        type=positive,
        metavar="M",
        help="in a .blend, reduce keys to this tolerance, such as 0.002",
    )
    add(
        "--armature",
        action="append",
        default=[],
        metavar="NAME",
        help="of a .blend file, export this one; may be repeated (default: all that are animated)",
    )
    add("--ik-controls", action="store_true", help="in a .blend, give the character hand and foot controls")
    add("--clips", action="store_true", help="of a .blend file, export the armature's kept clips")


def run(args: argparse.Namespace, progress: Progress) -> None:
    kind, from_blend = export_kind(args.output), any(path.suffix.lower() == ".blend" for path in args.results)
    _check(args, kind, from_blend)
    notes: list[str] = []
    is_edited = args.origin or args.loop or args.clean or _has_range(args)
    if kind in WITHOUT_BLENDER and not (from_blend or is_edited):
        paths = _write_parameters(_read(args.results[0], args, notes), args, notes)
    else:
        require_blender(str(args.results[0] if from_blend else args.output))
        armatures, labels = _from_blend(args, notes) if from_blend else _from_motion(args, notes, progress)
        paths = _write(armatures, labels, args, notes, part(progress, 0.4, 1))
    print(*notes, *(f"Wrote {path}" for path in paths), sep="\n")


def _has_range(args: argparse.Namespace) -> bool:
    return math.isfinite(args.start) or math.isfinite(args.end)


def _check(args: argparse.Namespace, kind: str, from_blend: bool) -> None:
    clip_options.check(args)
    first, is_several = args.results[0], len(args.results) > 1
    if args.body and kind != "AMASS":
        raise InputError("--body", "is for SMPL parameters", "End the output's name with .npz")
    if args.character and kind in WITHOUT_BLENDER:
        raise InputError(args.output, "holds a person, not a character", "Leave out --character")
    if from_blend and (args.character or args.person is not None or kind == "BLEND" or is_several):
        raise InputError(first, "is exported as it is", "Choose with --armature, and retarget in Blender")
    if (args.armature or args.clips) and not from_blend:
        raise InputError("--armature" if args.armature else "--clips", "is for a .blend file", "Leave it out")
    if args.clips and (args.origin or args.loop or args.clean or _has_range(args)):
        raise InputError(
            "--clips", "writes them as they were kept", "Leave out the options that change motion"
        )
    if args.reduce and kind != "BLEND":
        raise InputError(args.output, "gets a key a frame", "Write a .blend file, or leave out --reduce")
    if args.ik_controls and not (kind == "BLEND" and args.character):
        raise InputError("--ik-controls", "is for a character in a .blend file", "Leave it out")
    if args.no_mesh and kind == "BLEND":
        raise InputError(args.output, "is a whole scene", "Leave out --no-mesh")
    if is_several and not args.character:
        raise InputError("Several motions", "become clips of one character", "Give it with --character")
    if is_several and kind not in ("FBX", "GLTF", "BLEND"):
        raise InputError(args.output, "holds only one clip", "Choose .glb or .fbx")
    stems = [path.stem for path in args.results]
    if twice := [path for path in args.results if stems.count(path.stem) > 1]:
        raise InputError(twice[0], f"would give its clip the same name as {twice[1]}", "Rename one of them")


def _read(path: Path, args: argparse.Namespace, notes: list[str]) -> "Take":
    take = load_motion(path, animation=args.animation)
    people = [track.person for track in take.tracks]
    if args.person not in (None, *people):
        raise InputError(path, f"has no person {args.person}", f"Choose one of {people}")
    if not people and (
        args.character or args.loop or args.origin or args.first_person or export_kind(args.output) != "BLEND"
    ):
        raise InputError(path, "holds nobody's motion", "Choose a result in which somebody was tracked")
    tracks = tuple(track for track in take.tracks if args.person in (None, track.person))
    if len(tracks) > 1 and (args.first_person or args.loop or len(args.results) > 1):
        tracks = tracks[:1]
        notes.append(f"{path.name}: person {people[0]} was taken. Choose another of {people} with --person.")
    within = tuple(track for track in tracks if ((args.start <= track.time) & (track.time <= args.end)).any())
    if tracks and not within:
        first, last = replace(take, tracks=tracks).time_range
        cause = f"has no frame between --start and --end: it runs from {first:.2f} to {last:.2f} s"
        raise InputError(path, cause, "Give times on that clock, the earlier first")
    return replace(take, tracks=within)


def _from_motion(
    args: argparse.Namespace, notes: list[str], progress: Progress
) -> tuple[list[Any], list[str]]:
    """Build a new scene. Gives the armatures to write, and a label for each."""
    from ..addon.clips import keep_clip
    from ..addon.importing import add_take
    from ..addon.scene import build_take, show_times
    from ..addon.takes.files import new_file, rate_of
    from ..addon.takes.lookup import PERSON, members, placement_of

    takes, is_scene = [_read(path, args, notes) for path in args.results], export_kind(args.output) == "BLEND"
    new_file(args.fps if args.fps and (is_scene or args.loop) else rate_of(takes[0]))
    armatures: list[Any] = []
    for done, (path, take) in enumerate(zip(args.results, takes, strict=True)):
        progress("Retargeting" if args.character else "Building the scene", 0.4 * done / len(takes))
        bare = replace(take, views=(), owners=(), point_cloud=None)
        collection = add_take(take) if is_scene else build_take(bare)
        people = members(collection, PERSON)
        if args.character:
            armatures = armatures or [_import(args) for _ in people]
            for person, armature in zip(people, armatures, strict=True):
                _retarget(collection, person, armature, args, notes)
        else:
            armatures = list(people.values())
        if take.tracks and (_has_range(args) or len(takes) > 1):
            first, last = take.time_range
            show_times(placement_of(collection), max(first, args.start), min(last, args.end))
        try:
            _edit(armatures, armatures if args.character else [collection], args, notes)
        except InputError as error:
            raise InputError(path, error.cause, error.remedy) from error
        if len(takes) > 1:
            keep_clip(armatures[0], path.stem)
    return armatures, [f"{'Character' if args.character else 'Person'} {person}" for person in people]


def _from_blend(args: argparse.Namespace, notes: list[str]) -> tuple[list[Any], list[str]]:
    import bpy

    from ..addon.export import open_animated
    from ..addon.scene import show_times
    from ..addon.takes.placement import Placement, frame_rate

    armatures, scene = open_animated(args.results[0], args.armature), bpy.context.scene
    assert scene
    if (args.loop or args.clips) and len(armatures) > 1:
        names = [armature.name for armature in armatures]
        raise InputError(
            args.results[0], "has several animated armatures", f"Choose one of {names} with --armature"
        )
    if _has_range(args):
        clock = Placement(0.0, frame_rate(scene))
        first, last = clock.time(scene.frame_start), clock.time(scene.frame_end)
        show_times(
            clock,
            *(own if math.isfinite(own) else end for own, end in ((args.start, first), (args.end, last))),
        )
    _edit(armatures, armatures, args, notes)
    return armatures, []


def _import(args: argparse.Namespace) -> Any:
    from ..addon.character_files import import_character
    from ..addon.characters.ik_controls import add_ik_controls
    from ..addon.characters.mappings import store_mapping
    from ..core.formats.mappings import read_mapping

    armature = import_character(args.character)
    if args.mapping:
        store_mapping(armature, read_mapping(args.mapping))
    if args.ik_controls:
        add_ik_controls(armature)
    return armature


def _retarget(take: Any, person: int, armature: Any, args: argparse.Namespace, notes: list[str]) -> None:
    from ..addon.retarget import retarget

    # A loop takes its own travel out, once its feet are planted.
    travel = "hips" if args.loop and args.travel == "in-place" else args.travel
    try:
        notes += retarget(
            take, person, armature, travel.upper().replace("-", "_"), clip_options.adjustments(args)
        )
    except InputError as error:
        raise InputError(args.character, f"{error.source!r} {error.cause}", error.remedy) from error


def _edit(armatures: list[Any], subjects: list[Any], args: argparse.Namespace, notes: list[str]) -> None:
    """`subjects` hold the armatures' flags: their take, or they themselves."""
    from ..addon.cleanup.fixes import clean_up
    from ..addon.cleanup.flags import check_again
    from ..addon.clips import make_loop, start_at_origin
    from ..addon.reduction import reduce_keys

    for subject in subjects if args.clean else ():
        notes += clean_up(subject)[2]
    if args.loop:
        notes += make_loop(armatures[0], args.travel == "in-place", args.origin)
    elif args.origin:
        notes += start_at_origin(armatures)
    for armature in armatures if args.reduce else ():
        notes.append("{}: {:,} keys became {:,}".format(armature.name, *reduce_keys(armature, args.reduce)))
    if export_kind(args.output) == "BLEND" and (args.loop or args.origin or args.reduce):
        for subject in subjects:
            check_again(subject)


def _write(
    armatures: list[Any],
    labels: Sequence[str],
    args: argparse.Namespace,
    notes: list[str],
    progress: Progress,
) -> list[Path]:
    from ..addon.export import export_armatures, export_clips, take_of
    from ..addon.takes.files import save_blend

    kind, choices = export_kind(args.output), {"keep_world": args.keep_world, "mesh": not args.no_mesh}
    if kind in WITHOUT_BLENDER and not args.clips:
        return _write_parameters(take_of(armatures), args, notes)
    if kind == "BLEND":
        save_blend(args.output)
    elif args.clips or len(args.results) > 1:
        export_clips(armatures[0], args.output, args.fps, args.engine, progress, **choices)
    else:
        choices["overwrite"] = args.overwrite
        return export_armatures(
            armatures, args.output, args.fps, args.engine, progress, labels=labels, **choices
        )
    return [args.output]


def _write_parameters(take: "Take", args: argparse.Namespace, notes: list[str]) -> list[Path]:
    from ..core.formats.motion.amass import write_amass
    from ..core.formats.points.markers import write_markers
    from ..core.formats.smpl_model import read_body

    paths = path_of_each(args.output, [f"Person_{track.person}" for track in take.tracks], args.overwrite)
    if export_kind(args.output) == "MARKERS":
        write_markers(take, paths, args.fps)
        return paths
    misses_m = write_amass(take, paths, args.fps, args.body and read_body(args.body))
    for track, miss_m in zip(take.tracks, misses_m, strict=True):
        notes.append(f"Person {track.person}: joints are {1e3 * miss_m:.0f} mm from the take's.")
    return paths
