"""`lamp-mocap clean`."""

import argparse
import math

from ..core.errors import InputError
from ..core.progress import Progress
from ..core.quality.settings import FIXABLE
from . import flag_options, outputs
from .numbers import finite


def configure(parser: argparse.ArgumentParser) -> None:
    flag_options.configure(parser)
    outputs.add_file(parser, [".npz"], "the cleaned result")
    parser.add_argument("--person", type=int, metavar="ID", help="clean only this person")
    parser.add_argument(
        "--start", type=finite, default=-math.inf, metavar="S", help="clean only from this time"
    )
    parser.add_argument(
        "--end", type=finite, default=math.inf, metavar="S", help="clean only up to this time"
    )
    parser.add_argument(
        "--only", action="append", choices=FIXABLE, help="fix only this kind of flag; may be repeated"
    )


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.formats.result import write_result
    from ..core.quality.cleanup import Scope, clean_take
    from ..core.quality.flags import inspect_take

    take, thresholds = flag_options.load(args)
    people, (first, last) = [track.person for track in take.tracks], take.time_range
    if args.person not in (None, *people):
        raise InputError(args.result, f"has no person {args.person}", f"Choose one of {people}")
    if max(args.start, first) > min(args.end, last):
        cause = f"has no frame between --start and --end: it runs from {first:.2f} to {last:.2f} s"
        raise InputError(args.result, cause, "Give times on that clock, the earlier first")
    cleaned = clean_take(
        take, thresholds, Scope(args.only or FIXABLE, args.person, args.start, args.end), progress
    )
    write_result(cleaned, args.output)
    before, after = (inspect_take(each, thresholds)[1].lines() for each in (take, cleaned))
    print(f"{'':<12}{'before':>12}{'after':>12}")
    for label in before:
        print(f"{label:<12}{before[label]:>12}{after[label]:>12}")
    print(f"Wrote {args.output}")
