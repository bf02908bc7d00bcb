"""Each model's metric by its training rows, with the extrapolation set apart."""

import numpy as np
from matplotlib.axes import Axes

from foldwise._present.plots.style import PALE, Key, count_axis, doubts_key, finish, series, short_names, upright_bar
from foldwise._present.wording import interval_name
from foldwise._results.learning_curve import LearningCurve

_APART = 0.025  # on the log scale, so that no model's bar hides another's


def learning_curve(ax: Axes, curve: LearningCurve) -> None:
    names, measured = short_names(list(curve.intervals), 40), len(curve.sizes)
    sizes, key = curve.sizes + curve.projected_sizes, Key()
    for index, (model, intervals) in enumerate(curve.intervals.items()):
        shown, style = intervals + curve.projections.get(model, ()), series(index)
        low, estimate, high = np.array([(each.low, each.estimate, each.high) for each in shown]).T
        across = np.array(sizes) * np.exp(_APART * (index - (len(names) - 1) / 2))
        ax.vlines(across, low, high, color=style["color"], linewidth=1.2)
        key.append((ax.plot(across[:measured], estimate[:measured], **style)[0], names[model]))
        ax.plot(across[measured - 1 :], estimate[measured - 1 :], **series(index, linewidth=0.8, alpha=0.6))
    key.append((upright_bar(), f"{interval_name(curve.level)} ({curve.method})"))
    if curve.projected_sizes:
        beyond = ax.axvspan(1.1 * curve.sizes[-1], 1.15 * sizes[-1], color=PALE, alpha=0.6, linewidth=0, zorder=0)
        key.append((beyond, "extrapolated, a heuristic"))
    count_axis(ax, sizes)
    finish(ax, "Would more rows help?", key + doubts_key(curve), x="training rows", y=intervals[0]._metric.describe())
