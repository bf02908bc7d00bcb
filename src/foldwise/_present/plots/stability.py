"""Whether the distance between fits falls as the rows grow."""

import numpy as np
from matplotlib.axes import Axes

from foldwise._present.plots.style import BLUE, REFERENCE, Key, count_axis, doubts_key, finish, short
from foldwise._results.stability import Stability


def stability(ax: Axes, result: Stability) -> None:
    sizes, distance = np.array(result.sizes), np.array(result.distance)
    bars = ax.errorbar(sizes, distance, np.array(result.distance_se), color=BLUE, marker="o", markersize=5)
    key: Key = [(bars, "distance from a reference fit, ±1 SE over the random draws from this data set")]
    count_axis(ax, result.sizes)
    if distance.min() > 0:
        regular = ax.plot(sizes, distance[0] * np.sqrt(sizes[0] / sizes), linestyle="--", **REFERENCE)[0]
        key.append((regular, "the fall expected of a linear model: 1 / sqrt(rows)"))
    ax.set_ylim(bottom=0)
    title = f"Do the fits of {short(result.model)} settle? Verdict: {result.verdict}"
    finish(ax, title, key + doubts_key(result), x="rows", y=f"mean absolute gap in {result._metric.label}")
