"""`lamp-mocap demo`."""

import argparse
from pathlib import Path

from ..core.files import note_unnamed_outputs
from ..core.processes import muted
from ..core.progress import Progress, part
from . import outputs
from .blender import require_blender


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="folder to write in")
    parser.add_argument("--result-only", action="store_true", help="write demo.npz alone, without Blender")
    outputs.add_overwrite(parser, "the files of an earlier demo")


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.formats.result import write_result
    from ..core.simulation.demo import demo_capture
    from ..core.tracking.pipeline import track

    written = [args.output / name for name in ("demo.npz", "demo.blend", "demo.png")]
    if args.result_only:
        del written[1:]
    else:
        require_blender("demo.blend")
    note_unnamed_outputs(written, args.overwrite)
    progress("Simulating the capture", 0)
    take = track(demo_capture()[0], progress=part(progress, 0.05, 1 if args.result_only else 0.3))
    write_result(take, written[0])
    if not args.result_only:
        from ..addon.takes.showcase import write_showcase

        with muted(1):  # Cycles prints a line for each step
            write_showcase(take, written[1], written[2], part(progress, 0.3, 1))
    progress("Done", 1)
    print(f"Tracked {len(take.tracks)} people. Wrote {', '.join(map(str, written))}.")
