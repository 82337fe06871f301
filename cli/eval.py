"""`lamp-mocap eval`."""

import argparse
import json
from pathlib import Path

from ..core.progress import Progress
from . import outputs, truth_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", type=Path, help="a result, another method's points, or a folder of them")
    parser.add_argument("truth", type=Path, help="a truth file, another result, or a folder of truth files")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    outputs.add_file(parser, [".csv", ".txt"], "write each frame's values", "--csv")
    outputs.add_file(parser, [".html", ".htm"], "write tables, plots and pictures", "--report")
    truth_options.configure(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.analysis.metrics import evaluate
    from ..core.analysis.runs import Run, as_json, as_text, pair_files, write_outputs
    from ..core.formats.truth import read_run

    pairs, runs = pair_files(args.result, args.truth), []
    for index, (result, truth) in enumerate(pairs):
        progress(f"Measuring {result.name}", index / (len(pairs) + bool(args.report)))
        positions, take = read_run(result)
        runs.append(Run(result.stem, evaluate(truth_options.compared(positions, truth, args)), take))
    write_outputs(runs, args.csv, args.report)
    progress("Measuring", 1.0)
    print(json.dumps(as_json(runs, args.result.is_dir()), indent=2) if args.json else as_text(runs))
