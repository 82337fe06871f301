"""The options of every command that tracks."""

import argparse
import math
from pathlib import Path

from ..core.errors import InputError
from ..core.tracking.settings import MAX_LOOKAHEAD_S, STAGES, TrackSettings


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tracking").add_argument
    add("--floor", type=float, metavar="Z", help="the floor's height in metres (default: estimated)")
    add(
        "--lookahead",
        type=float,
        metavar="SECONDS",
        help=f"track causally, seeing at most this far ahead (0 to {MAX_LOOKAHEAD_S:g})",
    )
    add("--rate", type=float, metavar="HZ", help="poses a second, up to the cameras' rate (default: 30)")
    add("--weights", type=Path, metavar="FILE", help="an .onnx file from `train` (default: the built-in one)")
    add = parser.add_argument_group("stages to switch off").add_argument
    for stage, summary in STAGES.items():
        flag = "--no-" + stage.replace("_", "-")
        add(
            flag,
            dest="skip",
            action="append_const",
            const=stage,
            help="do not " + summary[0].lower() + summary[1:],
        )


def settings_from(args: argparse.Namespace) -> TrackSettings:
    if args.floor is not None and not math.isfinite(args.floor):
        raise InputError("--floor", f"is {args.floor}", "Give a height in metres")
    return TrackSettings(frozenset(args.skip or ()), args.floor, args.lookahead, args.weights, args.rate)
