"""`lamp-mocap body`."""

import argparse

from ..core.progress import Progress
from . import outputs


def configure(parser: argparse.ArgumentParser) -> None:
    outputs.add_file(parser, [".pkl"], "the model to write, for `export --body` and the smplx package")


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.formats.smpl_model import write_default_body

    write_default_body(args.output)
    print(f"Wrote {args.output}")
