"""`lamp-mocap`. Each command is a module here with `configure(parser)` and `run(args, progress)`."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from ..core.errors import InputError
from .outputs import guarded
from .progress import progress_display

COMMANDS = {
    "demo": "track the built-in capture and write a result, a scene and a picture",
    "info": "say what was understood of a capture or a calibration",
    "track": "turn video or keypoints into motion",
    "calibrate": "find the cameras of a capture, and save them for later takes",
    "batch": "track many captures, on local processes or a Dask cluster",
    "convert": "turn another tool's motion, or a BVH file, into a result",
    "check": "flag floor penetration, foot sliding and other faults in a result",
    "clean": "fix the flagged foot faults",
    "eval": "measure a result against the truth",
    "diagnose": "rank a result's worst intervals, with their likely causes",
    "overlay": "draw keypoints and bodies over every camera's footage, as a video",
    "retrack": "solve part of a result again, with cameras, detections or stages left out",
    "export": "write a result as a Blender scene or an animation file",
    "body": "write the default body as a model file in SMPL's layout",
    "clips": "take a folder of videos or motions to clips for a game",
    "synth": "make a synthetic capture with its truth",
    "rigs": "compare camera rigs by how well they track",
    "train": "train or fine-tune LAMP-Net",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="lamp-mocap", description="Multi-camera motion capture.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if name in argv[:1]:  # importing only the chosen command keeps --help quick
            module = importlib.import_module(f".{name}", __package__)
            module.configure(command)
            command.add_argument("--progress-json", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args(argv)
    try:
        with guarded(args), progress_display(args.progress_json) as progress:
            module.run(args, progress)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except InputError as error:
        print(f"lamp-mocap: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
