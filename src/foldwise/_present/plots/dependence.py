"""More repeats shrink the standard error between repeats, and leave the real error."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from foldwise._present.plots.style import INK, Key, count_axis, finish, series
from foldwise._results.lab import DependenceStudy


def dependence(ax: Axes, study: DependenceStudy) -> None:
    key: Key = [
        (Line2D([], [], color=INK), "real error: how far the score lies from the refit's risk (root mean square)"),
        (Line2D([], [], color=INK, linestyle="--"), "standard error between repeats"),
    ]
    for index, row in enumerate(study.rows):
        real, between = np.array([row.real_error, row.repeat_se], dtype=float) / (row.real_error[0] or 1)
        ax.plot(row.repeats, between, **series(index, linestyle="--"))
        key.append((ax.plot(row.repeats, real, **series(index, linestyle="-"))[0], row.scenario))
    count_axis(ax, [count for row in study.rows for count in row.repeats])
    ax.set_ylim(bottom=0)
    finish(ax, "Repeats add no data", key, x="repeats", y="share of the first real error")
