"""The options of the commands that share their work out."""

from argparse import ArgumentParser


def configure(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("workers").add_mutually_exclusive_group()
    group.add_argument("--workers", type=int, metavar="N", help="local processes (default: one a core)")
    group.add_argument(
        "--scheduler", metavar="ADDRESS", help="use the workers of this Dask scheduler instead"
    )
