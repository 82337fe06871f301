"""The arguments that say how a result is laid on the truth, for every command that takes one."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .numbers import finite

if TYPE_CHECKING:
    from ..core.analysis.matching import Comparison
    from ..core.analysis.positions import Positions


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("matching the truth").add_argument
    points = "SMPL's 24 joints, COCO's 17 keypoints or its 12 limb points (default: the first that both have)"
    add("--points", choices=("joints", "keypoints", "limbs"), help=points)
    offset = "add this to the truth's times (default: 0, unless the motions are plainly out of step)"
    add("--offset", type=finite, metavar="SECONDS", help=offset)
    within = "a track further than this from a person is somebody else (default: 1)"
    add("--within", type=finite, default=1.0, metavar="METRES", help=within)


def compared(result: "Positions", truth: Path, args: argparse.Namespace) -> "Comparison":
    from ..core.analysis.matching import compare
    from ..core.formats.truth import read_positions

    return compare(result, read_positions(truth), args.points, args.offset, args.within)
