"""`lamp-mocap rigs`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..core.errors import InputError
from ..core.progress import Progress, part
from ..core.simulation.presets import MOUNTS, PRESETS
from ..core.synthesis.recipe import Recipe

BUILT_IN = "built-in"
COLUMNS = {
    "seen_percent": "seen %",
    "w_mpjpe_mm": "world mm",
    "mpjpe_mm": "MPJPE mm",
    "recall_percent": "recall %",
    "ghost_percent": "ghosts %",
}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "rigs",
        nargs="*",
        metavar="NAME_OR_FILE",
        help=f"calibrations or presets (default: {' '.join(PRESETS)})",
    )
    add(
        "--weights",
        nargs="+",
        default=[BUILT_IN],
        metavar="FILE",
        help=f"a row for each; `{BUILT_IN}` is ours",
    )
    add("--mount", choices=MOUNTS, help="how every rig is carried (default: as it usually is)")
    add(
        "--motion",
        nargs="+",
        default=[],
        metavar="FILE",
        help="any that `convert` reads (default: procedural)",
    )
    add("--people", type=int, metavar="N", help="(default: those of --motion, or 3)")
    add("--seconds", type=float, metavar="N", help="of each take (default: the longest motion's, or 10)")
    add(
        "--takes", type=int, default=3, metavar="N", help="for each rig, each with the next seed (default: 3)"
    )
    add("--seed", type=int, default=0, metavar="N")
    add("--json", action="store_true", help="print the rows as JSON")


def run(args: Namespace, progress: Progress) -> None:
    from ..core.synthesis.comparison import score_rig

    if args.takes < 1:
        raise InputError("--takes", f"is {args.takes}", "Give a number above 0")
    rigs, rows = args.rigs or list(PRESETS), []
    weights = [None if name == BUILT_IN else Path(name) for name in args.weights]
    shared = {name: getattr(args, name) for name in ("mount", "people", "seconds", "seed")}
    for index, rig in enumerate(rigs):
        recipe = Recipe(rig, motions=tuple(args.motion), quality="none", **shared)
        scores = score_rig(
            recipe, weights, args.takes, part(progress, index / len(rigs), (index + 1) / len(rigs))
        )
        rows += [{"rig": rig, "weights": name, **own} for name, own in zip(args.weights, scores, strict=True)]
    progress("Done", 1)
    if args.json:
        return print(json.dumps(rows, indent=1))
    table = [["rig", "weights", *COLUMNS.values()]]
    table += [[row["rig"], row["weights"], *(_figure(row[key]) for key in COLUMNS)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        print("  ".join(f"{cell:{'<' if at < 2 else '>'}{widths[at]}}" for at, cell in enumerate(line)))


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"
