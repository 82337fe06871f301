"""`lamp-mocap retrack`."""

import argparse
import math
from pathlib import Path

from ..core.errors import InputError
from ..core.progress import Progress
from . import outputs, track_options
from .numbers import finite


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("result", type=Path, help="a result of `lamp-mocap track`")
    outputs.add_file(parser, [".npz"], "the new result, of that range")
    add("--start", type=finite, default=-math.inf, metavar="SECONDS", help="on the capture's clock")
    add("--end", type=finite, default=math.inf, metavar="SECONDS")
    add("--without-camera", action="append", default=[], metavar="NAME", help="leave a camera out")
    detections = "leave out a camera's detections of a person between two times; one frame if they are equal"
    fields = ("CAMERA", "PERSON", "FROM", "TO")
    add("--without-detections", action="append", default=[], nargs=4, metavar=fields, help=detections)
    track_options.configure(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.analysis.resolve import Exclusion, solve_again, without
    from ..core.formats.result import read_result, write_result

    exclusions = [Exclusion(name) for name in args.without_camera]
    try:
        exclusions += [
            Exclusion(name, int(who), float(a), float(b)) for name, who, a, b in args.without_detections
        ]
    except ValueError as error:
        remedy = "Give a camera's name, a person's number and two times in seconds"
        raise InputError("--without-detections", str(error), remedy) from error
    take = without(read_result(args.result), exclusions)
    solved = solve_again(take, args.start, args.end, track_options.settings_from(args), progress)
    write_result(solved, args.output)
    start, end = solved.time_range
    people = ", ".join(str(track.person) for track in solved.tracks) or "none"
    print(f"{args.output}: from {start:.2f} to {end:.2f} s; people: {people}", *solved.notes, sep="\n")
