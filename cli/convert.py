"""`lamp-mocap convert`."""

import argparse
from pathlib import Path

from ..core.formats.motion_kinds import MOTION_KINDS
from ..core.progress import Progress
from . import outputs
from .motion_input import load_motion
from .numbers import finite


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("motion", type=Path, metavar="MOTION", help=f"{MOTION_KINDS}; or FBX or glTF")
    outputs.add_file(parser, [".npz"], "the result")
    parser.add_argument("--fps", type=finite, metavar="N", help="the frame rate of a file that states none")
    parser.add_argument(
        "--up", choices=("y", "z", "-y"), type=str.lower, help="the file's up axis, if it is misjudged"
    )
    parser.add_argument(
        "--animation", metavar="NAME", help="of FBX or glTF, read this one (default: the longest)"
    )
    parser.add_argument(
        "--body", type=Path, metavar="FILE", help="your own SMPL, SMPL-H or SMPL-X model, for true shapes"
    )


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.formats.result import write_result
    from ..core.formats.smpl_model import read_body

    progress("Reading motion", 0.0)
    take = load_motion(args.motion, args.body and read_body(args.body), args.fps, args.up, args.animation)
    write_result(take, args.output)
    progress("Reading motion", 1.0)
    first, last = take.time_range
    people = f"{len(take.tracks)} {'person' if len(take.tracks) == 1 else 'people'}"
    print(*take.notes, f"Wrote {args.output}: {people}, {last - first:.2f} s", sep="\n")
