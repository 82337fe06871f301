"""`lamp-mocap overlay`."""

import argparse
import math
import sys
from pathlib import Path

from ..core.progress import Progress
from . import outputs, truth_options
from .numbers import finite


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("result", type=Path, help="a result, or any motion that `convert` reads")
    kinds = [".mp4", ".mov", ".avi", ".png", ".jpg", ".jpeg"]
    outputs.add_file(parser, kinds, ".mp4, .mov or .avi; or .png or .jpg for one frame")
    add("--start", type=finite, default=-math.inf, metavar="SECONDS", help="on the capture's clock")
    add("--end", type=finite, default=math.inf, metavar="SECONDS")
    add("--width", type=int, choices=(960, 1280, 1920, 2560, 3840), default=1920, help="at most, in pixels")
    add("--truth", type=Path, metavar="FILE", help="draw this truth, or other result, as a ghost")
    truth_options.configure(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.analysis.overlay import Overlay
    from ..core.analysis.overlay_video import write_overlay
    from ..core.formats.motions import read_motion

    take = read_motion(args.result, fps=args.fps)
    truth = truth_options.compared(take, args.truth, args).truth if args.truth else None
    overlay = Overlay.with_truth(take, truth)
    write_overlay(overlay, args.output, args.start, args.end, (args.width, args.width * 9 // 16), progress)
    for problem in overlay.problems.values():
        print(f"Drawn without footage: {problem}", file=sys.stderr)
    print(f"Wrote {args.output}")
