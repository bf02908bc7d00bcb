"""The tuning curve: the best score, both one-SE choices and the confidence set."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from foldwise._core.errors import FoldwiseError
from foldwise._inference.selection.select import select
from foldwise._present.numbers import number
from foldwise._present.plots.candidates import set_in_words
from foldwise._present.plots.forest import LOOKS
from foldwise._present.plots.style import (
    GREEN,
    GREY,
    INK,
    PALE,
    VERMILION,
    Key,
    doubts_key,
    finish,
    short_names,
    upright_bar,
)
from foldwise._results.path import ElasticNetPath
from foldwise._results.selection import Selection

# The dashes interleave, so that all three show where they coincide.
_RULES: dict[str, dict[str, Any]] = {
    "best score": {"color": INK, "linewidth": 1},
    "one-SE rule": {"color": VERMILION, "linestyle": (0, (4, 4)), "linewidth": 1.8},
    "paired one-SE rule": {"color": GREEN, "linestyle": (5, (2, 6)), "linewidth": 1.8},
}


class _Point(NamedTuple):
    place: float
    score: float
    naive_se: float | None
    name: str


def _curve(ax: Axes, points: dict[str, _Point], selection: Selection | None, choices: Sequence[str | None]) -> Key:
    """`points` are by model, and `choices` holds the model that each of the rules picks."""
    x, y, se = np.array([point[:3] for point in points.values()], dtype=float).T
    in_set = np.array([selection is None or model in selection.confidence_set for model in points])
    inside = "score" if selection is None else set_in_words(selection, int(in_set.sum()))
    key: Key = []
    for chosen, look, meaning in ((in_set, "plain", inside), (~in_set, "faint", "ruled out")):
        if chosen.any():
            dots = ax.plot(x[chosen], y[chosen], linestyle="", markersize=5 if len(x) <= 50 else 3, **LOOKS[look])
            key.append((dots[0], meaning))
    if np.isfinite(se).any():
        ax.vlines(x, y - se, y + se, color=GREY, linewidth=0.8, alpha=0.6, zorder=1)
        key.append((upright_bar(), "±1 naive SE: what the one-SE rule uses, not a confidence interval"))
    for (rule, style), model in zip(_RULES.items(), choices, strict=True):
        if model is not None:
            key.append((ax.axvline(points[model].place, **style), f"{rule}: {points[model].name}"))
    ax.grid(axis="y", color=PALE)
    return key


def selection_tuning(ax: Axes, selection: Selection) -> None:
    if (order := selection._simplicity) is None:
        raise FoldwiseError("A tuning curve needs the order of the candidates. Plot select(run, simplicity=...).")
    names = short_names(order, 52)
    points = {
        item.model: _Point(order.index(item.model) + 1, item.estimate, item.naive_se, names[item.model])
        for item in selection.candidates
    }
    key = _curve(ax, points, selection, [selection.best, selection.one_se, selection.one_se_paired])
    ax.locator_params(axis="x", integer=True)
    x, y = "candidates, from the simplest to the most complex", selection._metric.describe()
    finish(ax, "Tuning curve", key + doubts_key(selection), x=x, y=y)


def path_tuning(ax: Axes, path: ElasticNetPath) -> None:
    """The curve and two of its choices are the path's own. `select` adds the set and the paired rule."""
    try:
        selection = select(path.run, simplicity=path.run.models)
    except FoldwiseError:
        selection = None
    columns = zip(path.run.models, path.lambdas, path.mean, path.naive_se, path.nonzero, strict=True)
    points = {
        model: _Point(penalty, mean, se, f"lambda {number(penalty)}, {nonzero:,} nonzero")
        for model, penalty, mean, se, nonzero in columns
    }
    if (positive := path.lambdas[path.lambdas > 0]).size == path.lambdas.size:
        ax.set_xscale("log")
    elif positive.size:
        ax.set_xscale("symlog", linthresh=positive.min())
    paired = None if selection is None else selection.one_se_paired
    key = _curve(ax, points, selection, [path.model("min"), path.model("1se"), paired])
    x, y = "lambda (simpler models lie to the right)", path.run.metrics[0].describe()
    finish(ax, "Tuning curve", key + doubts_key(path, selection), x=x, y=y)
