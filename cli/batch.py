"""`lamp-mocap batch`."""

import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from pathlib import Path

from ..core.errors import InputError
from ..core.files import note_unnamed_outputs
from ..core.progress import Progress
from . import outputs, track, worker_options


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("captures", type=Path, nargs="+", metavar="CAPTURE", help="folders, as for `track`")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="gets NAME.npz for each capture")
    add("--resume", action="store_true", help="skip the captures that have a result already")
    outputs.add_overwrite(parser, "the results that are in DIR already")
    worker_options.configure(parser)
    add("--with", dest="options", nargs=REMAINDER, default=[], help="all that follows goes to `track`")


def run(args: Namespace, progress: Progress) -> None:
    from ..core.workers import open_workers

    checker = ArgumentParser(prog="lamp-mocap track")
    track.configure(checker)
    checker.parse_args(["CAPTURE", "-o", "OUT", *args.options])
    jobs = [(capture, out) for out, capture in _outputs(args.captures, args.output).items()]
    jobs = [(capture, out) for capture, out in jobs if not (args.resume and out.exists())]
    note_unnamed_outputs([out for _, out in jobs], args.overwrite)
    commands = [["track", str(capture), "-o", str(out), *args.options] for capture, out in jobs]
    failures = 0
    with open_workers(args.workers, args.scheduler) as workers:
        for index, failure in workers.run(commands, lambda share: progress("Tracking", share)):
            print(failure or jobs[index][1], file=sys.stderr if failure else sys.stdout, flush=True)
            failures += failure is not None
    if failures:
        cause = f"lacks the results of {failures} of {len(jobs)} captures"
        raise InputError(args.output, cause, "Mend what is listed above, and run again with --resume")


def _outputs(captures: list[Path], folder: Path) -> dict[Path, Path]:
    """Each result's capture. The paths are absolute, as a cluster's workers start in other folders."""
    named: dict[str, tuple[Path, Path]] = {}
    for capture in (path.resolve() for path in captures):
        name = (capture.parent if capture.is_file() else capture).name
        output = folder.resolve() / f"{name}.npz"
        if (other := named.setdefault(name.casefold(), (output, capture))[1]) != capture:
            raise InputError(capture, f"has the same name as {other}", "Track the two into different folders")
    return dict(named.values())
