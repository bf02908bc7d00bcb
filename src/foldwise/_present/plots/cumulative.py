"""The running sum of a difference in loss: it shows when one model gained on another."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from foldwise._core.errors import FoldwiseError
from foldwise._core.view import ModelView
from foldwise._present.plots.differences import MINUS
from foldwise._present.plots.shown_models import ShownModels
from foldwise._present.plots.style import PALE, REFERENCE, SERIES, Key, finish, series

_MOST_POINTS = 1500


def cumulative(ax: Axes, shown: ShownModels) -> None:
    """The first model against each of the next few."""
    run, metric = shown.run.main, shown.metric.root_of or shown.metric
    views = [ModelView(run, metric, model) for model in shown.models[: len(SERIES) + 1]]
    if run.rows is None or not run.is_timed or len(views) < 2 or any(view.losses is None for view in views):
        raise FoldwiseError(
            "A cumulative difference needs two models, rows in time order, and a metric that is a mean over rows, "
            "such as mse. Use evaluate with time=, or from_losses."
        )
    time = np.arange(1, run.rows.count + 1) if run.rows.time is None else run.rows.time
    moments, step = np.unique(run.plan.at_cells(time), return_inverse=True)
    drawn_at = np.unique(np.linspace(0, len(moments) - 1, _MOST_POINTS).round().astype(int))
    if moments.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]
    elif moments.dtype.kind == "m":
        moments = moments / np.timedelta64(1, "D")
    weights = 1 if run.cell_weights is None else run.cell_weights / run.cell_weights.mean()
    (first, *others), names = views, shown.names(36)
    key: Key = []
    for index, other in enumerate(others):
        sums = np.cumsum(np.bincount(step, (first.values - other.values) * weights)) / run.plan.n_repeats
        drawn = ax.plot(moments[drawn_at], sums[drawn_at], linewidth=1.4, **series(index, marker=""))[0]
        key.append((drawn, f"{names[first.model]} {MINUS} {names[other.model]}"))
    gains = {True: "rises", False: "falls", None: ""}[metric.higher_is_better]
    words = "no difference" + (f"; while a line {gains}, the first model does better" if gains else "")
    key.append((ax.axhline(0, **REFERENCE), words))
    ax.grid(axis="y", color=PALE)
    x = "row" if run.rows.time is None else "time in days" if time.dtype.kind == "m" else "time"
    finish(ax, f"The running sum of the difference{shown.share(views)}", key, x=x, y=f"summed {metric.label}")
