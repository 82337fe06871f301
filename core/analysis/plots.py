"""Plots over time, as SVG."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..colors import display_color

WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 1000, 170, 48, 16, 22
MAX_BREAK_S = 0.25  # a line is broken across a longer gap


def css_color(person: int) -> str:
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in display_color(person))


def time_plot(
    series: Sequence[tuple[int, Floats, Floats]],
    span: tuple[float, float],
    bands: Sequence[tuple[int, float, float]] = (),
) -> str:
    """A line for each (person, times, values), over shaded (number, start, end) intervals.

    Where samples are denser than pixels, each pixel shows its largest, so no spike is lost.
    """
    start, length = span[0], max(span[1] - span[0], 1e-3)
    ticks = _ticks(max((float(np.nanmax(values, initial=0)) for _, _, values in series), default=0), 4)
    floor = HEIGHT - BOTTOM

    def x(time: Floats) -> Floats:
        return LEFT + (time - start) / length * (WIDTH - LEFT - 20)

    def y(value: Floats) -> Floats:
        return floor - value / ticks[-1] * (floor - TOP)

    parts = []
    for number, *ends in bands:
        left, right = x(np.array(ends))
        size = f'width="{max(right - left, 2):.1f}" height="{floor - TOP}"'
        parts.append(f'<rect class="band" x="{left:.1f}" y="{TOP}" {size}/>')
        parts.append(f'<text x="{(left + right) / 2:.1f}" y="{TOP - 4}" text-anchor="middle">{number}</text>')
    for value, at in zip(ticks, y(ticks), strict=True):
        parts.append(f'<line class="rule" x1="{LEFT}" x2="{WIDTH - 20}" y1="{at:.1f}" y2="{at:.1f}"/>')
        parts.append(f'<text x="{LEFT - 6}" y="{at + 4:.1f}" text-anchor="end">{value:g}</text>')
    step = _ticks(length, 4 if start > 1e5 else 10)[1]
    seconds = np.arange(np.ceil(start / step), np.floor((start + length) / step) + 1) * step
    for value, at in zip(seconds, x(seconds), strict=True):
        parts.append(f'<text x="{at:.1f}" y="{HEIGHT - 5}" text-anchor="middle">{value + 0:.13g} s</text>')
    for person, time, values in series:
        time, values = time[~np.isnan(values)], values[~np.isnan(values)]
        if len(time):
            firsts = np.flatnonzero(np.diff(x(time).round(), prepend=-1))
            gap_s = max(MAX_BREAK_S, 2 * float(np.median(np.diff(time)))) if len(time) > 1 else 0
            breaks = np.diff(time, prepend=-np.inf)[firsts] > gap_s
            points = zip(breaks, x(time[firsts]), y(np.maximum.reduceat(values, firsts)), strict=True)
            path = "".join(f"M{a:.0f} {b:.1f}h0" if new else f"L{a:.0f} {b:.1f}" for new, a, b in points)
            parts.append(f'<path stroke="{css_color(person)}" d="{path}"/>')
    return f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" role="img">{"".join(parts)}</svg>'


def _ticks(top: float, count: int) -> Floats:
    """Round values from 0 to at least `top`, in at most `count` steps."""
    top = max(top, 1e-2)
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(top / count))
    step = steps[steps * count >= top * (1 - 1e-9)][0]
    return np.arange(np.ceil(top / step) + 1) * step
