"""The tuning curve: the best score, both one-SE choices and the confidence set."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from foldwise._errors import FoldwiseError
from foldwise._plots.candidates import set_in_words
from foldwise._plots.forest import LOOKS
from foldwise._plots.style import GREEN, GREY, INK, PALE, VERMILION, Key, doubts_key, finish, short
from foldwise._results.selection import Selection


def _curve(ax: Axes, selection: Selection, places: Mapping[str, float]) -> Key:
    """`places` puts each candidate on the x axis."""
    ordered = sorted(selection.candidates, key=lambda item: places[item.model])
    x, y, se = np.array([(places[item.model], item.estimate, item.naive_se) for item in ordered], dtype=float).T
    in_set, size = np.array([item.in_set for item in ordered]), 5 if len(ordered) <= 50 else 3
    key: Key = []
    for chosen, look, meaning in ((in_set, "plain", set_in_words(selection)), (~in_set, "faint", "ruled out")):
        if chosen.any():
            key.append((ax.plot(x[chosen], y[chosen], linestyle="", markersize=size, **LOOKS[look])[0], meaning))
    if np.isfinite(se).any():
        ax.vlines(x, y - se, y + se, color=GREY, linewidth=0.8, alpha=0.6, zorder=1)
        bar = Line2D([], [], linestyle="", marker="|", markersize=10, color=GREY)
        key.append((bar, "±1 naive SE: what the one-SE rule uses, not a confidence interval"))
    # The dashes interleave, so that all three show where they coincide.
    choices = [
        ("best score", selection.best, {"color": INK, "linestyle": "-", "linewidth": 1}),
        ("one-SE rule", selection.one_se, {"color": VERMILION, "linestyle": (0, (4, 4)), "linewidth": 1.8}),
        ("paired one-SE rule", selection.one_se_paired, {"color": GREEN, "linestyle": (3, (1, 3)), "linewidth": 1.8}),
    ]
    key += [(ax.axvline(places[name], **look), f"{rule}: {short(name, 52)}") for rule, name, look in choices if name]
    ax.grid(axis="y", color=PALE)
    return key


def selection_tuning(ax: Axes, selection: Selection) -> None:
    if selection._simplicity is None:
        raise FoldwiseError("A tuning curve needs the order of the candidates. Plot select(run, simplicity=...).")
    key = _curve(ax, selection, {name: place for place, name in enumerate(selection._simplicity, 1)})
    ax.locator_params(axis="x", integer=True)
    x, y = "candidates, from the simplest to the most complex", selection._metric.describe()
    finish(ax, "Tuning curve", key + doubts_key(selection), x=x, y=y)
