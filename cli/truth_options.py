"""The arguments that say how a result is laid on the truth, for every command that takes one."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .numbers import finite, positive

if TYPE_CHECKING:
    from ..core.analysis.matching import Comparison
    from ..core.take import Take


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("matching the truth").add_argument
    points = "SMPL's 24 joints, COCO's 17 keypoints or its 12 limb points (default: the first that both have)"
    add("--points", choices=("joints", "keypoints", "limbs"), help=points)
    offset = "add this to the truth's times, or `auto` to find it from the motion (default: 0, so lag counts)"
    add("--offset", type=_offset, metavar="SECONDS", help=offset)
    fps = "the rate of a file that counts frames (default: that of the result's detections, or else 25)"
    add("--fps", type=positive, metavar="N", help=fps)
    within = "a track further than this from a person is somebody else (default: 1)"
    add("--within", type=finite, default=1.0, metavar="METRES", help=within)


def _offset(text: str) -> float | str:
    return text if text == "auto" else finite(text)


def frame_rate(take: "Take | None", args: argparse.Namespace) -> float | None:
    """A benchmark's truth counts the frames that were tracked."""
    from ..core.formats.clocks import steady_step

    steps = filter(None, (steady_step(view.detections.time) for view in (take.views if take else ())))
    return args.fps or next((round(1 / step, 6) for step in steps), None)


def compared(take: "Take", truth: Path, args: argparse.Namespace) -> "Comparison":
    from ..core.analysis.matching import compare
    from ..core.analysis.positions import Positions
    from ..core.formats.truth import read_positions

    positions = read_positions(truth, frame_rate(take, args))
    return compare(Positions.of(take), positions, args.points, args.offset, args.within)
