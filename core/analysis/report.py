"""The report: one HTML page that needs no other file and runs no script."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from string import Template
from typing import Protocol

import cv2
import numpy as np

from ..arrays import Floats, spans_between
from ..capture import Camera, View
from ..colors import GHOST, display_color
from ..geometry.lens import Lens
from ..geometry.rotations import look_along, rigid
from ..take import Take
from .diagnosis import Finding, diagnose
from .metrics import METRICS, Evaluation, figure
from .overlay import Overlay
from .plots import css_color, time_plot
from .positions import POINT_SETS, known_mean
from .residuals import ResidualStats, by_camera, by_keypoint, residuals_of

PLOTS = ("w_mpjpe_mm", "mpjpe_mm", "jitter_mm_per_frame", "foot_slip_cm_s", "sole_penetration_mm")
BY_PERSON = ("w_mpjpe_mm", "mpjpe_mm", "pa_mpjpe_mm", "pck_percent", "recall_percent", "identity_switches")
LISTED, PICTURED, PICTURED_IN_A_FOLDER = 10, 5, 2
COLUMNS = 7  # of metrics, in each of a folder's tables
MISSED_MM = 500  # what a method that missed the person counts as, in ranking differences
TILE = (196, 260)
TILES = 5  # the cameras that see the place come first, then views from two sides
_LEGEND = (
    "The result is in each person's colour and the truth in thin white lines. Marks are detected keypoints "
    "(dots on the left side, rings on the right), and red ones were rejected."
)


class Reported(Protocol):
    """What the report needs of a `runs.Run`."""

    @property
    def name(self) -> str: ...
    @property
    def evaluation(self) -> Evaluation: ...
    @property
    def take(self) -> Take | None: ...
    def notes(self) -> list[str]: ...


def as_html(
    runs: Sequence[Reported], rows: Sequence[tuple[str, dict[str, float | None]]], rivals: bool
) -> str:
    """`rows` are the names and metrics of the table at the top. `rivals` share one truth."""
    title = runs[0].name if len(runs) == 1 else f"{len(runs)} results"
    sections = [_run_section(run, alone=len(runs) == 1) for run in runs]
    page = Template(Path(__file__).with_suffix(".html").read_text("utf-8"))
    return page.substitute(
        title=escape(f"Evaluation of {title}"),
        body="\n".join([_metrics(rows), *(_rivalry(runs) if rivals else ()), *sections]),
    )


def _table(head: Sequence[str], rows: Iterable[Sequence[str]], words: Sequence[int] = ()) -> str:
    """All cells are text. Columns in `words` are set flush left."""

    def line(tag: str, cells: Sequence[str]) -> str:
        styles = (' class="words"' * (index in words) for index in range(len(cells)))
        return "".join(f"<{tag}{s}>{escape(cell)}</{tag}>" for s, cell in zip(styles, cells, strict=True))

    lines = "".join(f"<tr>{cells}</tr>" for cells in (line("th", head), *(line("td", row) for row in rows)))
    return f'<div class="wide"><table>{lines}</table></div>'


def _heading(key: str) -> str:
    return f"{METRICS[key].label}, {METRICS[key].unit}".removesuffix(", ")


def _metrics(rows: Sequence[tuple[str, dict[str, float | None]]]) -> str:
    if len(rows) > 1:
        tables = []
        for first in range(0, len(METRICS), COLUMNS):
            keys = list(METRICS)[first : first + COLUMNS]
            lines = [[name, *(figure(values[key]) for key in keys)] for name, values in rows]
            tables.append(_table(["Result", *map(_heading, keys)], lines))
        return "".join(tables)
    lines = [
        [metric.label, figure(rows[0][1][key]), metric.unit, metric.meaning]
        for key, metric in METRICS.items()
    ]
    return _table(["Metric", "Value", "Unit", "Meaning"], lines, words=(2, 3))


def _rivalry(runs: Sequence[Reported]) -> Iterable[str]:
    """Each true person's error under every method in one plot, and where the methods differ most."""
    swatches = (f'<span style="color:{css_color(k)}">■</span> {escape(r.name)}' for k, r in enumerate(runs))
    yield f"<h2>Side by side</h2><p>{' &nbsp; '.join(swatches)}</p>"
    first, seconds = runs[0].evaluation.comparison, []
    span = float(first.time.min()), float(first.time.max())
    for who in first.people:
        series, means = [], defaultdict[float, Floats](lambda: np.full(len(runs), np.nan))
        for place, run in enumerate(runs):
            rows = run.evaluation.comparison.people.get(who, slice(0))
            time, errors = (
                run.evaluation.comparison.time[rows],
                run.evaluation.per_frame["w_mpjpe_mm"].values[rows],
            )
            series.append((place, time, errors))
            for second in spans_between(np.diff(np.floor(time)) > 0) if len(time) else ():
                means[np.floor(time[second][0])][place] = known_mean(errors[second], 0)
        caption = f"<figcaption>{_heading('w_mpjpe_mm')}, of true person {who}</figcaption>"
        yield f"<figure>{caption}{time_plot(series, span)}</figure>"
        seconds += [(who, start, own) for start, own in means.items()]
    seconds.sort(key=lambda second: -np.ptp(np.nan_to_num(second[2], nan=MISSED_MM)))
    lines = [[str(who), f"{start:.0f} s", *map(figure, own)] for who, start, own in seconds[:LISTED]]
    yield "<h3>The seconds in which they differ most</h3>"
    yield _table(["True person", "From", *(f"{run.name}, mm" for run in runs)], lines)


def _run_section(run: Reported, alone: bool) -> str:
    evaluation, comparison = run.evaluation, run.evaluation.comparison
    take = run.take or Take(run.name, (), comparison.result.floor_height or 0.0)
    findings = diagnose(take, comparison, LISTED)
    pictured = findings[: PICTURED if alone else PICTURED_IN_A_FOLDER]
    people = [
        [str(who), _tracks_of(run, rows), *(figure(evaluation.of_person(who)[key]) for key in BY_PERSON)]
        for who, rows in comparison.people.items()
    ]
    listed = [[str(rank), f.title, f.where, f.symptom, f.evidence] for rank, f in enumerate(findings, 1)]
    parts = [
        f"<h2>{escape('People' if alone else run.name)}</h2>",
        f"<p>{escape(' '.join([*run.notes(), *take.notes]))}</p>",
        _table(["True person", "Result's person", *map(_heading, BY_PERSON)], people),
        "<h3>Over time</h3>",
        *_plots(run, pictured, PLOTS if alone else PLOTS[:1]),
        "<h3>Worst intervals</h3>",
        _table(["", "Likely cause", "Where", "What", "Evidence"], listed, words=range(5)),
        f'<h3>Worst frames</h3><p class="quiet">{_LEGEND}</p>',
        *_pictures(run, take, pictured),
    ]
    if alone:
        parts.append(f'<h3>Where the error is</h3><div class="side-by-side">{_breakdowns(run, take)}</div>')
    return "\n".join(parts)


def _tracks_of(run: Reported, rows: slice) -> str:
    comparison = run.evaluation.comparison
    return ", ".join(map(str, np.unique(comparison.track[rows][comparison.matched[rows]]))) or "-"


def _plots(run: Reported, findings: Sequence[Finding], keys: Sequence[str]) -> Iterable[str]:
    comparison = run.evaluation.comparison
    tracks = np.unique(comparison.track[comparison.matched]).tolist()
    swatches = (f'<span style="color:{css_color(who)}">■</span> person {who}' for who in tracks)
    yield f"<p>{' &nbsp; '.join(swatches)} &nbsp; Shaded: the worst intervals.</p>"
    rows = {who: np.flatnonzero(comparison.matched & (comparison.track == who)) for who in tracks}
    rows = {who: own[comparison.time[own].argsort()] for who, own in rows.items()}
    span = float(comparison.time.min()), float(comparison.time.max())
    bands = [(rank, f.start, f.end) for rank, f in enumerate(findings, 1) if not f.is_of_a_camera]
    for key in keys:
        if run.evaluation.metrics[key] is not None:
            values = run.evaluation.per_frame[key].values
            plot = time_plot(
                [(who, comparison.time[own], values[own]) for who, own in rows.items()], span, bands
            )
            yield f"<figure><figcaption>{_heading(key)}</figcaption>{plot}</figure>"


def _pictures(run: Reported, take: Take, findings: Sequence[Finding]) -> Iterable[str]:
    comparison = run.evaluation.comparison
    ghosts = [(comparison.truth, GHOST), *[(comparison.result, display_color(0))] * (run.take is None)]
    overlay = Overlay(take, ghosts)
    for rank, finding in enumerate(findings, 1):
        time, place = finding.time, np.array(finding.place)
        views = overlay.views_of(time, place)
        views.sort(key=lambda view: take.views[view].camera.name != finding.camera)
        tiles = [overlay.picture(view, time, TILE, place) for view in views[:TILES]]
        sides = Overlay(replace(take, views=_side_views(place), owners=()), ghosts)
        tiles += [sides.picture(view, time, TILE, place) for view in range(2)]
        strip = np.hstack([np.pad(tile, ((0, 0), (0, 3), (0, 0))) for tile in tiles[:TILES]])
        data = base64.b64encode(cv2.imencode(".jpg", strip[..., ::-1])[1].tobytes()).decode()
        caption = escape(
            f"{rank}. {finding.title}: {finding.where}, {finding.symptom}. Shown at {time:.2f} s."
        )
        image = f'<img alt="{caption}" src="data:image/jpeg;base64,{data}">'
        yield f"<figure><figcaption>{caption}</figcaption>{image}</figure>"


def _side_views(place: Floats) -> tuple[View, ...]:
    lens = Lens("pinhole", (1000, 1000), (1000.0, 1000.0), (499.5, 499.5))
    forwards = {"along +Y": np.array([0, 1, -0.2]), "along +X": np.array([1, 0, -0.2])}
    return tuple(
        View(Camera(name, lens, rigid(look_along(v), place - 5 * v))) for name, v in forwards.items()
    )


def _breakdowns(run: Reported, take: Take) -> str:
    def residual_table(title: str, rows: list[ResidualStats]) -> str:
        numbers = ((row.name, row.median_px, row.median_mm, row.rejected_percent) for row in rows)
        lines = [[name, *map(figure, values)] for name, *values in numbers]
        return _table([title, "Residual, px", "mm", "Rejected, %"], lines) if rows else ""

    comparison, residuals = run.evaluation.comparison, residuals_of(take)
    errors = zip(POINT_SETS[comparison.point_set], 1e3 * known_mean(comparison.errors_m, 0), strict=True)
    points = _table(["Point", "W-MPJPE, mm"], [[name, figure(mm)] for name, mm in errors if not np.isnan(mm)])
    cameras = residual_table("Camera", by_camera(take, residuals))
    return points + f"<div>{cameras}{residual_table('Keypoint', by_keypoint(residuals))}</div>"
