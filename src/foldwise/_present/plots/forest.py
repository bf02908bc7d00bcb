"""A forest: one line per estimate, with its interval."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from foldwise._present.plots.style import BLUE, GREEN, GREY, PALE, VERMILION, Key, finish, tick_names
from foldwise._results.interval import Interval

MOST_NAMED = 30
_MOST_DOTS = 100  # per line
NO_INTERVAL = "estimate without an interval"

Dots = Sequence[float | None]

LOOKS: dict[str, dict[str, Any]] = {
    "plain": {"color": BLUE, "marker": "o"},
    "marked": {"color": VERMILION, "marker": "D"},
    "range": {"color": GREEN, "marker": "s"},
    "faint": {"color": GREY, "marker": "o", "markerfacecolor": "white"},
}


@dataclass(frozen=True)
class Line:
    name: str
    estimate: float | None
    limits: tuple[float, float] | None = None
    dots: Dots = ()
    look: str = "plain"


def line_of(name: str, estimate: float | None, interval: Interval | None, look: str = "plain", dots: Dots = ()) -> Line:
    """A line without an interval is faint."""
    if interval is None:
        return Line(name, estimate, None, dots, "faint")
    return Line(name, estimate, (interval.low, interval.high), dots, look)


def _dots(ax: Axes, lines: Sequence[Line], meaning: str) -> Key:
    """A strip under each interval, so that neither hides the other."""
    across, down, thinned = [], [], False
    for place, line in enumerate(lines, 1):
        dots = np.sort([dot for dot in line.dots if dot is not None and math.isfinite(dot)])
        if len(dots) > _MOST_DOTS:
            dots, thinned = dots[np.linspace(0, len(dots) - 1, _MOST_DOTS).round().astype(int)], True
        across += dots.tolist()
        down += [place + 0.27] * len(dots)
    if not across:
        return []
    drawn = ax.plot(across, down, linestyle="", marker="|", markersize=5, color=GREY, alpha=0.7)[0]
    return [(drawn, meaning + (f" ({_MOST_DOTS} quantiles)" if thinned else ""))]


def _bars(ax: Axes, lines: Sequence[Line], meanings: Mapping[str, str]) -> Key:
    width, size, alpha = (2.0, 6.0, 1.0) if len(lines) <= MOST_NAMED else (min(1.5, 160 / len(lines)), 2.5, 0.5)
    key = []
    for look, meaning in meanings.items():
        placed = [(place, line) for place, line in enumerate(lines, 1) if line.look == look]
        points = [(line.estimate, place) for place, line in placed if line.estimate is not None]
        bars = [(place, *line.limits) for place, line in placed if line.limits]
        if points:
            ax.plot(*np.transpose(points), linestyle="", markersize=size, zorder=4, **LOOKS[look])
            key.append((Line2D([], [], linewidth=2 if bars else 0, **LOOKS[look]), meaning))
        if bars:
            places, *limits = np.transpose(bars)
            # An unbounded side is drawn past zero and past every other bar, and ends in an arrow.
            finite = np.array([value for line in lines for value in (line.estimate, *(line.limits or ()))], float)
            finite = finite[np.isfinite(finite)]
            reach = np.ptp(finite) + 2 * np.abs(finite).max() or 1.0
            low, high = np.clip(limits, finite.min() - reach, finite.max() + reach)
            ax.hlines(places, low, high, color=LOOKS[look]["color"], linewidth=width, alpha=alpha, zorder=3)
            for limit, end, arrow in zip(limits, (low, high), "<>", strict=True):
                if (is_open := np.isinf(limit)).any():
                    ax.plot(end[is_open], places[is_open], arrow, color=LOOKS[look]["color"])
    return key


def forest(
    ax: Axes,
    lines: Sequence[Line],
    meanings: Mapping[str, str],
    *,
    title: str,
    x: str,
    dots: str = "",
    order: str = "rank",
    more: Key | None = None,
) -> None:
    """`meanings` says what each look stands for. Too many lines to name are numbered from the top, by `order`."""
    named = len(lines) <= MOST_NAMED
    key = _bars(ax, lines, meanings) + (_dots(ax, lines, dots) if named else []) + (more or [])
    ax.grid(axis="x", color=PALE)
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    if not named:
        ax.set_ylim(1.02 * len(lines) + 1, -0.02 * len(lines))
        ax.set_yticks([1, *(tick for tick in MaxNLocator(6).tick_values(1, len(lines)) if 1 < tick <= len(lines))])
        finish(ax, title, key, x=x, y=order, height=3.8)
        return
    finish(ax, title, key, x=x, height=name_lines(ax, [line.name for line in lines]))


def name_lines(ax: Axes, names: Sequence[str]) -> float:
    """Put names on the lines 1, 2, ... from the top, and return the height in inches that they need."""
    ticks = tick_names(names)
    ax.set_ylim(len(names) + 0.65, 0.45)
    ax.set_yticks(range(1, len(names) + 1), ticks, fontsize=9.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    pitch = max(0.42 if len(names) <= 8 else 0.28, 0.1 + 0.16 * max(tick.count("\n") + 1 for tick in ticks))
    return max(0.8, pitch * len(names))
