"""Observed rates against predicted probabilities, in bins of equal size."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from foldwise._core.errors import FoldwiseError
from foldwise._core.metrics.base import effective_size
from foldwise._core.metrics.table import METRICS
from foldwise._core.view import ModelView
from foldwise._inference.method import quantile
from foldwise._inference.shapes import wilson
from foldwise._present.numbers import percent
from foldwise._present.plots.shown_models import ShownModels, class_in_words
from foldwise._present.plots.style import REFERENCE, Key, finish, series, upright_bar

_MOST_MODELS = 3
_MOST_BINS = 10
_LEAST_PER_BIN = 30


def _bins(view: ModelView, level: float) -> Iterator[tuple[float, float, float, float]]:
    """The mean prediction, the observed rate and Wilson's limits. A row or group counts once, however often tested."""
    sample, rows = view.sample, view.run.rows
    assert sample is not None and rows is not None and sample.positive is not None
    predicted, event, shares = sample.about(sample.positive), sample.y == sample.positive, sample.shares
    unit = view.plan.at_cells(np.arange(rows.count) if rows.groups is None else rows.groups)
    count = int(np.clip(np.count_nonzero(view.plan.tested.any(axis=0)) // _LEAST_PER_BIN, 3, _MOST_BINS))
    edges = np.quantile(predicted, np.linspace(0, 1, count + 1)[1:-1])
    # Ties share a bin. Cutting on the side nearer the middle keeps a tree's many 0s and 1s apart from the rest.
    places = np.searchsorted(np.where(edges < 0.5, edges, np.nextafter(edges, 0)), predicted)
    for place in np.unique(places[shares > 0]):
        inside = places == place
        mean, rate = (float(np.average(values[inside], weights=shares[inside])) for values in (predicted, event))
        trials = effective_size(np.bincount(unit[inside], shares[inside]))
        yield mean, rate, *wilson(min(rate, 1), trials, quantile(level))


def calibration(ax: Axes, shown: ShownModels) -> None:
    views = shown.predictions(METRICS["brier"], _MOST_MODELS, "A calibration curve needs probabilities of classes")
    rows = shown.run.rows
    if rows is None or rows.target.positive is None:
        raise FoldwiseError("Calibration is about one class. With several, make the run with pos_label.")
    key: Key = []
    most = 0.0
    for index, view in enumerate(views):
        look = series(index)
        mean, rate, low, high = np.transpose(sorted(_bins(view, shown.level)))
        ax.vlines(mean, low, high, color=look["color"], linewidth=1, alpha=0.6)
        key.append((ax.plot(mean, rate, linewidth=1.3, **look)[0], shown.names(70)[view.model]))
        most = max(most, mean.max(), high.max())
    units = "rows" if rows.groups is None else "groups"
    key.append(
        (upright_bar(), f"{percent(shown.level)} Wilson interval of one bin's rate, taking {units} as independent")
    )
    key.append((ax.plot([0, 1], [0, 1], **REFERENCE)[0], "perfect calibration"))
    ax.set(xlim=(-0.02 * most, 1.03 * most), ylim=(-0.02 * most, 1.03 * most))
    title = f"Calibration for {class_in_words(shown.run)}{shown.share(views)}"
    finish(ax, title, key, x="mean predicted probability in the bin", y="observed rate", height=3.6)
