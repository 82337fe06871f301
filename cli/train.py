"""`lamp-mocap train`."""

import argparse
import logging
from pathlib import Path

from ..core.errors import InputError
from ..core.files import note_unnamed_outputs
from ..core.progress import Progress
from . import outputs

DEFAULT_OUTPUT = Path("lamp_net.onnx")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--motion",
        type=Path,
        nargs="+",
        required=True,
        metavar="FILE",
        help="motion packs, results, or any file that `convert` opens",
    )
    outputs.add_file(parser, [".onnx"], f"weights to write (default: {DEFAULT_OUTPUT})", required=False)
    outputs.add_overwrite(parser, f"{DEFAULT_OUTPUT}, when there is no -o")
    add(
        "--minutes",
        type=float,
        default=20.0,
        help="of training in all, over any number of resumed runs (default: %(default)s)",
    )
    add("--rig", metavar="NAME_OR_FILE", help="fine-tune for this rig (default: random rigs)")
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--init", type=Path, metavar="WEIGHTS", help="start from these weights (default: the built-in ones)"
    )
    start.add_argument(
        "--size",
        choices=("tiny", "default", "large", "paper"),
        help="start from nothing, with a network of this size",
    )
    add("--batch", type=int, help="windows a step in each process (default: 384 on a GPU, else 8)")
    add("--learning-rate", type=float, help="default: 0.002 from nothing, 0.0001 from weights")
    add("--seed", type=int, default=0)


def run(args: argparse.Namespace, progress: Progress) -> None:
    for option in ("minutes", "batch", "learning_rate"):
        if (value := getattr(args, option)) is not None and not 0 < value < float("inf"):
            raise InputError("--" + option.replace("_", "-"), f"is {value}", "Give a number above 0")
    if not args.output:
        note_unnamed_outputs([DEFAULT_OUTPUT], args.overwrite)
    try:
        from ..core.training.train import TrainSettings, log, train
    except ModuleNotFoundError as error:
        remedy = 'Install the `train` extra: pip install ".[train]" in the checkout'
        raise InputError("train", f"needs the package {error.name}", remedy) from error
    from ..core.simulation.rigs import load_rig
    from ..core.tracking.inference import BUILT_IN_WEIGHTS

    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    settings = TrainSettings(
        motion=tuple(args.motion),
        minutes=args.minutes,
        init=None if args.size else args.init or BUILT_IN_WEIGHTS,
        size=args.size or "default",
        rig=load_rig(args.rig) if args.rig else (),
        batch=args.batch,
        learning_rate=args.learning_rate,
        seed=args.seed,
    )
    train(settings, args.output or DEFAULT_OUTPUT, progress)
