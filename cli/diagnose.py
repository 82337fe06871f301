"""`lamp-mocap diagnose`."""

import argparse
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..core.progress import Progress
from . import truth_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", type=Path, help="a result, or any motion that `convert` reads")
    parser.add_argument("truth", type=Path, nargs="?", help="rank by the error against this, if given")
    parser.add_argument("--top", type=int, default=10, metavar="N", help="how many to list (default: 10)")
    parser.add_argument("--json", action="store_true", help="print it all as JSON")
    truth_options.configure(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.analysis.diagnosis import diagnose
    from ..core.analysis.inspection import Inspection
    from ..core.formats.motions import read_motion

    take = read_motion(args.result, fps=args.fps)
    comparison = truth_options.compared(take, args.truth, args) if args.truth else None
    progress("Weighing the evidence", 0.1)
    findings = diagnose(take, comparison, max(args.top, 0))
    progress("Measuring residuals", 0.6)
    inspection = Inspection(take)
    tables = {"cameras": inspection.cameras, "keypoints": inspection.keypoints}
    progress("Measuring residuals", 1.0)
    if args.json:
        lists: dict[str, list[Any]] = {"findings": findings, **tables}
        print(json.dumps({key: [_plain(row) for row in rows] for key, rows in lists.items()}, indent=2))
        return
    for rank, finding in enumerate(findings, 1):
        print(f"{rank:2}. {finding.title}: {finding.where}, {finding.symptom}\n    {finding.evidence}")
    if not findings:
        print("Nothing stands out." if take.tracks else "Nobody is in this take.")
    for title, rows in tables.items():
        if rows:
            print(f"\n{title:<20}{'rays':>9}{'median, px':>12}{'median, mm':>12}{'rejected, %':>13}")
        for row in rows:
            line = f"{row.rays:9}{row.median_px:12.1f}{row.median_mm:12.1f}{row.rejected_percent:13.1f}"
            print(f"{row.name:<20}{line.replace('nan', '  -')}")


def _plain(row: Any) -> dict[str, Any]:
    """JSON has no NaN."""
    return {key: None if isinstance(v, float) and math.isnan(v) else v for key, v in asdict(row).items()}
