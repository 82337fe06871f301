"""`lamp-mocap eval`."""

import argparse
import json
from pathlib import Path

from ..core.progress import Progress
from . import outputs, truth_options
from .numbers import finite


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", type=Path, nargs="+", help="results, other methods' points, or a folder")
    parser.add_argument("truth", type=Path, help="a truth file, another result, or a folder of truth files")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    outputs.add_file(parser, [".csv", ".txt"], "write each frame's values", "--csv")
    outputs.add_file(parser, [".html", ".htm"], "write tables, plots and pictures", "--report")
    add = parser.add_argument
    add("--footage", action="store_true", help="let the report's pictures show the cameras' footage")
    align = "fit a result that has a world of its own to the truth, by one transform (default: none)"
    add("--align", choices=("none", "rigid", "similarity"), default="none", help=align)
    during = "score only these seconds of the truth; may be repeated"
    add("--during", type=finite, nargs=2, action="append", metavar=("START", "END"), help=during)
    truth_options.configure(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.analysis.matching import compare
    from ..core.analysis.metrics import evaluate
    from ..core.analysis.runs import Run, as_json, as_text, pair_files, write_outputs
    from ..core.analysis.world_alignment import aligned_world
    from ..core.formats.truth import read_positions, read_run

    pairs, runs = [pair for results in args.result for pair in pair_files(results, args.truth)], []
    stems = [result.stem for result, _ in pairs]
    rates: dict[Path, float | None] = {}  # a result with no rate of its own takes the last one's
    for index, (result, path) in enumerate(pairs):
        progress(f"Measuring {result.name}", index / (len(pairs) + bool(args.report)))
        positions, take = read_run(result, args.fps or rates.get(path))
        rates[path] = truth_options.frame_rate(take, args) or rates.get(path)
        truth = read_positions(path, rates[path])
        truth = truth.scored_during(args.during) if args.during else truth
        if args.align != "none":  # the take's cameras stay in their own world, so it is set aside
            scale = args.align == "similarity"
            positions, take = aligned_world(positions, truth, scale, args.points, args.offset), None
        evaluation = evaluate(compare(positions, truth, args.points, args.offset, args.within))
        runs.append(Run(result.stem if stems.count(result.stem) == 1 else str(result), evaluation, take))
    write_outputs(runs, args.csv, args.report, args.footage)
    progress("Measuring", 1.0)
    several = len(runs) > 1 or args.result[0].is_dir()
    print(json.dumps(as_json(runs, several), indent=2) if args.json else as_text(runs))
