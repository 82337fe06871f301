"""The options that `export` and `clips` share."""

from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from ..core.errors import InputError
from ..core.formats.export_kinds import ENGINES, MAX_FPS, MIN_FPS
from ..core.retarget.adjustments import Adjustments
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
        add("--arm-spacing", type=finite, default=0, metavar="DEG", help="swing a character's arms outward"),
        add(
            "--offset",
            action="append",
            default=[],
            metavar="JOINT=X,Y,Z",
            help="degrees by which to turn a character's joint in every frame; may be repeated",
        ),
        add("--no-keep-out", action="store_true", help="let a character's arms go through its body"),
        add("--origin", action="store_true", help="start over the origin, heading along Blender's -Y"),
        add("--loop", action="store_true", help="cut the best cycle, and close it"),
        add("--no-mesh", action="store_true", help="write only the skeleton and its animation"),
    ]


def check(args: Namespace) -> None:
    if args.fps is not None and not MIN_FPS <= args.fps <= MAX_FPS:
        raise InputError("--fps", f"is {args.fps:g}", f"Give a rate from {MIN_FPS} to {MAX_FPS}")
    is_adjusted = adjustments(args) != Adjustments()
    if not args.character and (args.mapping or is_adjusted or (args.travel != "root" and not args.loop)):
        raise InputError(
            "--mapping, --travel and adjustments", "are for a character", "Give one with --character"
        )


def adjustments(args: Namespace) -> Adjustments:
    offsets = {}
    for text in args.offset:
        joint, _, angles = text.partition("=")
        try:
            x, y, z = map(finite, angles.split(","))
        except (ValueError, ArgumentTypeError) as error:
            raise InputError(
                "--offset", f"is {text!r}", "Give a joint and three angles: head=10,0,0"
            ) from error
        offsets[joint] = x, y, z
    return Adjustments(args.arm_spacing, offsets, not args.no_keep_out)


def as_arguments(args: Namespace) -> list[str]:
    """These options again, for another command."""
    values = ((each.option_strings[0], getattr(args, each.dest)) for each in configure(ArgumentParser()))
    pairs = (
        (flag, each) for flag, value in values for each in (value if isinstance(value, list) else [value])
    )
    return [flag if value is True else f"{flag}={value}" for flag, value in pairs if value]
