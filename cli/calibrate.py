"""`lamp-mocap calibrate`."""

import argparse

from ..core.progress import Progress
from . import capture_options, outputs


def configure(parser: argparse.ArgumentParser) -> None:
    capture_options.configure(parser)
    outputs.add_file(parser, [".toml"], "the calibration to write, for --calibration on later takes")


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.formats.native import write_calibration

    capture = capture_options.load(args, progress)
    write_calibration(capture, args.output)
    count, moving = len(capture.views), [v.camera.name for v in capture.views if v.camera.trajectory]
    print(f"{args.output}: {count} camera{'s' * (count != 1)}")
    if moving:
        print(f"Only the lens is saved of a camera that moves ({', '.join(moving)}).")
    for note in capture.notes:
        print(note)
