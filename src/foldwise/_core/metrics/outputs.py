"""Any metric of one output, as its mean over the columns of y."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from foldwise._core.metrics.base import Influence, Metric, Sample
from foldwise._core.types import Array


def _columns(sample: Sample) -> Iterator[Sample]:
    classes = () if sample.positive is None else (0, 1)
    for y, predicted in zip(sample.y.T, sample.predicted.T, strict=True):
        yield replace(sample, y=y, predicted=predicted, classes=classes)


def _mean_loss(row_loss: Callable[[Sample], Array], sample: Sample) -> Array:
    return np.asarray(sum(map(row_loss, _columns(sample))) / sample.y.shape[1])


def _mean_influence(influence: Callable[[Sample], Influence], sample: Sample) -> Influence:
    values, influences = zip(*map(influence, _columns(sample)), strict=True)
    return float(np.mean(values)), np.mean(influences, axis=0)


def _trials(trials: Callable[[Sample, float], float], sample: Sample, value: float) -> float:
    """As if the outputs were independent. Where they are not, the rows' own variance is the tighter limit."""
    return float(sample.y.shape[1] ** 2 / sum(1 / trials(column, value) for column in _columns(sample)))


def _root(row_loss: Callable[[Sample], Array], sample: Sample) -> Influence:
    losses = row_loss(sample)
    root = float(np.sqrt(sample.shares @ losses))
    return root, (losses - root**2) / (2 * root) if root else losses


def over_outputs(metric: Metric, noun: str) -> Metric:
    """Each output counts alike, as under scikit-learn's "uniform_average" and "macro"."""
    if metric.root_of and metric.root_of.row_loss:
        metric = replace(metric, root_of=None, influence=partial(_root, metric.root_of.row_loss), shape="ratio")
    if metric.zero_one:
        metric = replace(metric, zero_one=False, shape="bounded")
    return replace(
        metric,
        title=f"{metric.label}, mean over {noun}",
        row_loss=metric.row_loss and partial(_mean_loss, metric.row_loss),
        influence=metric.influence and partial(_mean_influence, metric.influence),
        trials=metric.trials and partial(_trials, metric.trials),
    )
