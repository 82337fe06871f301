"""The options that `export` and `clips` share."""

from argparse import Action, ArgumentParser, Namespace
from pathlib import Path

from ..core.errors import InputError
from ..core.formats.export_kinds import ENGINES, MAX_FPS, MIN_FPS
from .numbers import finite


def configure(parser: ArgumentParser) -> list[Action]:
    add = parser.add_argument
    return [
        add("--fps", type=finite, metavar="N", help="the file's frame rate (default: the motion's own)"),
        add(
            "--engine",
            choices=ENGINES,
            default="unity",
            type=str.lower,
            help="FBX's axes and units (default: unity)",
        ),
        add(
            "--keep-world",
            action="store_true",
            help="keep the capture's heights (default: the ground that each person stands on is at zero)",
        ),
        add(
            "--character",
            type=Path,
            metavar="FILE",
            help="retarget to this .fbx, .glb, .gltf, .vrm or .blend",
        ),
        add(
            "--mapping",
            type=Path,
            metavar="FILE",
            help="the character's bone mapping, saved from the sidebar",
        ),
        add(
            "--travel",
            choices=("root", "hips", "in-place"),
            default="root",
            help="what carries the path of a character or a loop (default: root)",
        ),
        add("--origin", action="store_true", help="start over the origin, heading along Blender's -Y"),
        add("--loop", action="store_true", help="cut the best cycle, and close it"),
        add("--no-mesh", action="store_true", help="write only the skeleton and its animation"),
    ]


def check(args: Namespace) -> None:
    if args.fps is not None and not MIN_FPS <= args.fps <= MAX_FPS:
        raise InputError("--fps", f"is {args.fps:g}", f"Give a rate from {MIN_FPS} to {MAX_FPS}")
    if not args.character and (args.mapping or (args.travel != "root" and not args.loop)):
        raise InputError("--mapping and --travel", "are for a character", "Give one with --character")


def as_arguments(args: Namespace) -> list[str]:
    """These options again, for another command."""
    values = ((each.option_strings[0], getattr(args, each.dest)) for each in configure(ArgumentParser()))
    return [flag if value is True else f"{flag}={value}" for flag, value in values if value]
