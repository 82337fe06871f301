"""`lamp-mocap export`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.formats.export_kinds import ENGINES, EXPORT_SUFFIXES, MAX_FPS, MIN_FPS, export_kind, path_of_each
from ..core.progress import Progress, part
from . import outputs
from .blender import require_blender
from .numbers import finite

if TYPE_CHECKING:
    from ..core.take import Take


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "result",
        type=Path,
        metavar="RESULT",
        help="a result, any motion that `convert` reads, or a .blend file",
    )
    suffixes = [suffix for own in EXPORT_SUFFIXES.values() for suffix in own]
    outputs.add_file(parser, suffixes, ".blend, .fbx, .glb, .bvh, .usd, or .npz for AMASS's layout")
    outputs.add_overwrite(parser, "the files beside OUT that further people go into")
    add("--fps", type=finite, metavar="N", help="the file's frame rate (default: the motion's own)")
    add(
        "--engine",
        choices=ENGINES,
        default="unity",
        type=str.lower,
        help="FBX's axes and units (default: unity)",
    )
    add(
        "--keep-world",
        action="store_true",
        help="keep the capture's heights (default: the ground that each person stands on is at zero)",
    )
    add("--person", type=int, metavar="ID", help="export only this person")
    add("--body", type=Path, metavar="FILE", help="for .npz: fit the betas and poses of this body model")
    add("--character", type=Path, metavar="FILE", help="retarget to this .fbx, .glb, .gltf, .vrm or .blend")
    add("--mapping", type=Path, metavar="FILE", help="the character's bone mapping, saved from the sidebar")
    add(
        "--travel",
        choices=("root", "hips", "in-place"),
        default="root",
        help="what carries the character's path (default: root)",
    )
    add("--clean", action="store_true", help="run Clean Up on the character after retargeting")
    add(
        "--armature",
        action="append",
        default=[],
        metavar="NAME",
        help="of a .blend file, export this one; may be repeated (default: all that are animated)",
    )


def run(args: argparse.Namespace, progress: Progress) -> None:
    kind, from_blend = export_kind(args.output), args.result.suffix.lower() == ".blend"
    _check(args, kind, from_blend)
    if from_blend:
        require_blender(str(args.result))
        paths, notes = _from_blend(args, kind, progress)
    elif kind == "AMASS":
        paths, notes = _write_parameters(_read(args), args)
    else:
        require_blender(str(args.output))
        paths, notes = _through_blender(_read(args), args, kind, progress)
    print(*notes, *(f"Wrote {path}" for path in paths), sep="\n")


def _check(args: argparse.Namespace, kind: str, from_blend: bool) -> None:
    if args.fps is not None and not MIN_FPS <= args.fps <= MAX_FPS:
        raise InputError("--fps", f"is {args.fps:g}", f"Give a rate from {MIN_FPS} to {MAX_FPS}")
    if not args.character and (args.mapping or args.clean or args.travel != "root"):
        raise InputError(
            "--mapping, --travel and --clean", "are for a character", "Give one with --character"
        )
    if args.body and kind != "AMASS":
        raise InputError("--body", "is for SMPL parameters", "End the output's name with .npz")
    if args.character and kind == "AMASS":
        raise InputError(args.output, "holds SMPL parameters, not a character", "Leave out --character")
    if from_blend and (args.character or args.person is not None or kind == "BLEND"):
        raise InputError(
            args.result, "is exported as it is", "Choose with --armature, and retarget in Blender"
        )
    if args.armature and not from_blend:
        raise InputError("--armature", "is for a .blend file", "Choose with --person")


def _read(args: argparse.Namespace) -> "Take":
    from ..core.formats.motions import read_motion

    take = read_motion(args.result)
    people = [track.person for track in take.tracks]
    if args.person not in (None, *people):
        raise InputError(args.result, f"has no person {args.person}", f"Choose one of {people}")
    if not people and (args.character or export_kind(args.output) != "BLEND"):
        raise InputError(
            args.result, "holds nobody's motion", "Choose a result in which somebody was tracked"
        )
    return replace(take, tracks=tuple(t for t in take.tracks if args.person in (None, t.person)))


def _write_parameters(take: "Take", args: argparse.Namespace) -> tuple[list[Path], list[str]]:
    from ..core.formats.motion.amass import write_amass
    from ..core.formats.smpl_model import read_body

    paths = path_of_each(args.output, [f"Person_{track.person}" for track in take.tracks], args.overwrite)
    misses_m = write_amass(take, paths, args.fps, args.body and read_body(args.body))
    fits = zip(take.tracks, misses_m, strict=True)
    return paths, [f"Person {t.person}: joints are {1e3 * m:.0f} mm from the take's." for t, m in fits]


def _through_blender(
    take: "Take", args: argparse.Namespace, kind: str, progress: Progress
) -> tuple[list[Path], list[str]]:
    from ..addon.importing import add_take
    from ..addon.scene import build_take
    from ..addon.takes.files import new_file, rate_of, save_blend
    from ..addon.takes.lookup import PERSON, members

    progress("Building the scene", 0.0)
    new_file(args.fps if args.fps and kind == "BLEND" else rate_of(take))
    collection = (
        add_take(take)
        if kind == "BLEND"
        else build_take(replace(take, views=(), owners=(), point_cloud=None))
    )
    armatures = members(collection, PERSON)
    notes: list[str] = []
    if args.character:
        for done, person in enumerate(armatures):
            progress("Retargeting", 0.1 + 0.3 * done / len(armatures))
            armatures[person] = _on_character(collection, person, args, notes)
    if kind == "BLEND":
        save_blend(args.output)
        return [args.output], notes
    labels = [f"{'Character' if args.character else 'Person'} {person}" for person in armatures]
    return _export(list(armatures.values()), args, part(progress, 0.4, 1), labels), notes


def _export(
    armatures: list[Any], args: argparse.Namespace, progress: Progress, labels: Sequence[str] = ()
) -> list[Path]:
    from ..addon.export import export_armatures

    choices = {"keep_world": args.keep_world, "overwrite": args.overwrite}
    return export_armatures(armatures, args.output, args.fps, args.engine, progress, labels=labels, **choices)


def _on_character(take: Any, person: int, args: argparse.Namespace, notes: list[str]) -> Any:
    from ..addon.character_files import import_character
    from ..addon.characters.mappings import store_mapping
    from ..addon.cleanup.fixes import clean_up
    from ..addon.retarget import retarget
    from ..core.formats.mappings import read_mapping

    armature = import_character(args.character)
    if args.mapping:
        store_mapping(armature, read_mapping(args.mapping))
    try:
        notes += retarget(take, person, armature, args.travel.upper().replace("-", "_"))
    except InputError as error:
        raise InputError(args.character, f"{error.source!r} {error.cause}", error.remedy) from error
    if args.clean:
        clean_up(armature)
    return armature


def _from_blend(args: argparse.Namespace, kind: str, progress: Progress) -> tuple[list[Path], list[str]]:
    from ..addon.export import open_animated, take_of

    armatures = open_animated(args.result, args.armature)
    if kind == "AMASS":
        return _write_parameters(take_of(armatures), args)
    return _export(armatures, args, progress), []
