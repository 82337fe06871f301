"""The options that `check` and `clean` share."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.quality.settings import THRESHOLD_HELP, Thresholds
from .motion_input import load_motion
from .numbers import finite, positive

if TYPE_CHECKING:
    from ..core.take import Take


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "result", type=Path, metavar="RESULT", help="a result, or any motion that `convert` reads"
    )
    parser.add_argument(
        "--floor", type=finite, metavar="Z", help="the floor's height, in place of the result's"
    )
    group = parser.add_argument_group("thresholds")
    for field, text in THRESHOLD_HELP.items():
        name, _, unit = field.partition("_")
        group.add_argument(
            f"--{name}",
            dest=field,
            type=positive,
            default=getattr(Thresholds, field),
            metavar=unit.upper().replace("_", "/"),
            help=f"{text[0].lower()}{text[1:]} (default %(default)s)",
        )


def load(args: argparse.Namespace) -> tuple["Take", Thresholds]:
    take = load_motion(args.result)
    if args.floor is not None:
        take = replace(take, floor_height=args.floor, floor_source="given")
    return take, Thresholds(**{field: getattr(args, field) for field in THRESHOLD_HELP})
