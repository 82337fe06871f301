"""Evaluating result files, one or a folder of them, and setting the figures out as JSON, text and CSV."""

import csv
import io
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..files import replacing
from ..names import natural_order
from ..take import Take
from .metrics import METRICS, Evaluation, figure, pooled

POOLED = "all"


@dataclass(frozen=True)
class Run:
    name: str
    evaluation: Evaluation
    take: Take | None = None  # if the result is more than points

    def notes(self) -> list[str]:
        """What was done to make the two comparable, as sentences."""
        comparison = self.evaluation.comparison
        points = int((~np.isnan(comparison.errors_m)).any(0).sum())
        kind = "joints" if comparison.point_set == "joints" else "keypoints"
        poses = f"{comparison.matched.sum()} of the truth's {len(comparison.time)} poses"
        notes = [f"Compared {points} {kind} in {poses}."]
        if comparison.offset_s:
            notes.append(f"Added {comparison.offset_s:.3f} s to the truth's clock.")
        if lag := comparison.better_offset_s:
            notes.append(f"The motions are out of step, which counts as error: --offset={lag:.4f} undoes it.")
        return [*notes, *comparison.result.notes, *comparison.truth.notes]


def are_rivals(runs: Sequence[Run]) -> bool:
    """Whether several results are held against one truth. Pooling those would mean nothing."""
    return len(runs) > 1 and len({run.evaluation.comparison.truth.name for run in runs}) == 1


def pair_files(results: Path, truths: Path) -> list[tuple[Path, Path]]:
    """Each result with its truth. Either may be a folder: see docs/metrics.md."""
    files = [results]
    if results.is_dir():
        found = (file for file in results.iterdir() if file.suffix.lower() == ".npz")
        files = sorted((file for file in found if not _is_truth(file, truths)), key=natural_order)
        if not files:
            raise InputError(results, "holds no result", "Choose a folder of .npz files")
    return [(file, _truth_of(file, truths, alone=len(files) == 1)) for file in files]


def _is_truth(file: Path, truths: Path) -> bool:
    return file.name.lower().split(".")[-2] == "truth" or file.resolve() == truths.resolve()


def _truth_of(result: Path, truths: Path, alone: bool) -> Path:
    if not truths.is_dir():
        return truths
    names = [f"{result.stem}.truth.npz", f"{result.stem}/truth.npz", result.name, *["truth.npz"] * alone]
    for name in names:
        if (truths / name).is_file() and not (result.exists() and (truths / name).samefile(result)):
            return truths / name
    raise InputError(truths, f"holds no truth for {result.name}", f"Name it {names[0]} or {names[1]}")


def as_json(runs: Sequence[Run], as_folder: bool) -> dict[str, Any]:
    """The metrics are top-level keys: of the one run, or pooled over a folder's."""
    entries = [
        {
            "name": run.name,
            **run.evaluation.metrics,
            "points": (comparison := run.evaluation.comparison).point_set,
            "clock_offset_s": comparison.offset_s,
            "poses": len(comparison.time),
            "people": [{"person": who, **run.evaluation.of_person(who)} for who in comparison.people],
            "notes": run.notes(),
        }
        for run in runs
    ]
    if are_rivals(runs):
        return {"results": entries}
    return pooled(run.evaluation for run in runs) | {"results": entries} if as_folder else entries[0]


def _table_rows(runs: Sequence[Run]) -> list[tuple[str, dict[str, float | None]]]:
    """Each run's name and metrics, and the pooled ones if they are of several truths."""
    rows = [(run.name, run.evaluation.metrics) for run in runs]
    return (
        [*rows, (POOLED, pooled(run.evaluation for run in runs))]
        if len(runs) > 1 and not are_rivals(runs)
        else rows
    )


def as_text(runs: Sequence[Run]) -> str:
    """A row for each metric and a column for each result, in blocks that fit a terminal."""
    rows, lines = _table_rows(runs), []
    for first in range(0, len(rows), 7):
        columns = [(max(len(name), 7) + 2, name, values) for name, values in rows[first : first + 7]]
        lines.append(" " * 32 + "".join(name.rjust(width) for width, name, _ in columns))
        for key, metric in METRICS.items():
            figures = "".join(figure(values[key]).rjust(width) for width, _, values in columns)
            lines.append(f"{metric.label:<22}{metric.unit:<10}{figures}")
            if key == "pcp10_percent":
                lines += _pcp_by_actor(runs[first : first + 7], [width for width, _, _ in columns])
        lines.append("")
    notes = [f"{run.name}: " * (len(runs) > 1) + " ".join(run.notes()) for run in runs]
    return "\n".join(lines + notes)


def _pcp_by_actor(runs: Sequence[Run], widths: Sequence[int]) -> list[str]:
    """The rows of a published table: actors count from 1."""
    tables = [run.evaluation.overall.get("pcp10_percent") for run in runs]
    columns: list[list[float]] = [[] if table is None else table.values.tolist() for table in tables]
    return [
        f"{f'  actor {actor}':<22}{'%':<10}" + "".join(map(str.rjust, map(figure, values), widths))
        for actor, values in enumerate(zip_longest(*columns), 1)
    ]


def write_outputs(
    runs: Sequence[Run], csv_path: Path | None = None, report_path: Path | None = None, footage: bool = False
) -> None:
    """Write the per-frame table, the report, or both. If either cannot be written, neither is.

    The report's pictures hold the cameras' footage only on request, since reports are sent around.
    """
    outputs = []
    for path, suffixes in ((csv_path, (".csv", ".txt")), (report_path, (".html", ".htm"))):
        if path and (path.suffix.lower() not in suffixes or path.is_dir()):
            raise InputError(path, f"is not a {suffixes[0]} file", f"End its name with {suffixes[0]}")
    if csv_path:
        outputs.append((csv_path, as_csv(runs)))
    if report_path:
        from .report import as_html

        shown = runs if footage else [replace(r, take=r.take and _without_footage(r.take)) for r in runs]
        outputs.append((report_path, as_html(shown, _table_rows(runs), are_rivals(runs))))
    with ExitStack() as files:
        for path, text in outputs:
            files.enter_context(replacing(path)).write_bytes(text.encode(errors="replace"))


def _without_footage(take: Take) -> Take:
    return replace(take, views=tuple(replace(v, camera=replace(v.camera, video=None)) for v in take.views))


def as_csv(runs: Sequence[Run]) -> str:
    """A row for each true person in each frame. A cell is empty where its metric does not apply."""
    keys = [key for key in METRICS if any(key in run.evaluation.per_frame for run in runs)]
    text = io.StringIO()
    csv.writer(text).writerow(["result", "time_s", "person", "track", *keys])
    for run in runs:
        comparison, per_frame = run.evaluation.comparison, run.evaluation.per_frame
        missing = np.full(len(comparison.time), np.nan)
        track = np.where(comparison.matched, comparison.track, np.nan)
        values = (per_frame[key].values if key in per_frame else missing for key in keys)
        table = np.column_stack([comparison.time, comparison.person, track, *values])
        pattern = ",%.6f,%d,%.0f" + ",%.3f" * len(keys) + "\r\n"
        name = _text_cell(run.name)
        text.writelines(name + (pattern % tuple(row)).replace("nan", "") for row in table.tolist())
    return text.getvalue()


def _text_cell(text: str) -> str:
    """Quoted, and with an apostrophe before anything that a spreadsheet would take for a formula."""
    guard = "'" if text.lstrip()[:1] in ("=", "+", "-", "@") else ""
    return '"' + guard + text.replace('"', '""') + '"'
