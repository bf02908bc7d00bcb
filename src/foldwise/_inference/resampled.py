"""One model's scores on a bootstrap plan: on its resamples, on all the rows, and on the rows left out."""

import math
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.metrics.base import Metric, Sample
from foldwise._core.plan import Role
from foldwise._core.run import Run
from foldwise._core.types import Array
from foldwise._core.view import ModelView, weighted_mean

_MOST_PAIRS = 250_000  # of a row's truth with a prediction
_FEWEST_PREDICTIONS = 8


@dataclass(frozen=True)
class Resampled:
    apparent: float  # of the fit to all the rows, on those rows
    optimisms: Array  # by resample: its fit's score on it, less that on all the rows
    out_of_bag: float
    by_row: Array  # each row's value, averaged over the resamples that left it out

    @property
    def corrected(self) -> float:
        return self.apparent - float(self.optimisms.mean())

    @property
    def gap(self) -> float:
        return self.out_of_bag - self.apparent

    @property
    def point_632(self) -> float:
        return 0.368 * self.apparent + 0.632 * self.out_of_bag


def apparent_view(view: ModelView) -> ModelView:
    return ModelView(view.run.take_draws(view.plan.role == Role.APPARENT), view.metric, view.model)


def _score(metric: Metric, sample: Sample) -> float:
    if metric.influence is not None:
        return metric.influence(sample)[0]
    row_loss = (metric.root_of or metric).row_loss
    assert row_loss is not None
    return _from_mean(metric, weighted_mean(row_loss(sample), sample.weights))


def _from_mean(metric: Metric, mean: float) -> float:
    return math.sqrt(mean) if metric.root_of else mean


def _score_of_cells(view: ModelView, cells: Array) -> float:
    """A cell may be listed several times."""
    weights = None if view.run.cell_weights is None else view.run.cell_weights[cells]
    if not len(cells) or (weights is not None and not weights.any()):
        return math.nan
    if view.losses is not None:
        return _from_mean(view.metric, weighted_mean(view.losses[cells], weights))
    assert view.sample is not None
    return _score(view.metric, view.sample.take(cells))


def _resampled(view: ModelView) -> Resampled:
    run, metric, left_out = view.run, view.metric, view.run.main.plan.tested
    again = ModelView(run.take_draws(view.plan.role == Role.RESCORED), metric, view.model)
    (draws, count), whole = left_out.shape, apparent_view(view)
    own = [_score_of_cells(again, again.plan.train_rows(draw) + np.intp(draw * count)) for draw in range(draws)]
    optimisms, times = np.array(own) - again.scores, left_out.sum(axis=0)
    weights = (times > 0) * (1.0 if whole.run.cell_weights is None else whole.run.cell_weights)
    if (undefined := np.count_nonzero(~np.isfinite(optimisms))) or not np.isfinite(whole.scores[0]):
        where = f"in {undefined:,} of {draws:,} resamples" if undefined else "on all the rows"
        raise FoldwiseError(
            f"{metric.name} of {view.model!r} is undefined {where}, as when a class is never seen or never "
            "predicted, or the classes are fully separated. Use another metric, or the default cv."
        )
    if not weights.any():
        raise FoldwiseError("No resample left out a row that has weight. Use more draws.")

    def when_left_out(values: Array) -> Array:
        means = (values.reshape(draws, count) * left_out).sum(axis=0) / np.maximum(times, 1)
        return np.where(times > 0, means, weighted_mean(means, weights))

    if again.losses is not None:
        out_of_bag = _from_mean(metric, weighted_mean(when_left_out(again.losses), weights))
    else:
        scores = ModelView(run.main, metric, view.model).scores
        if not np.isfinite(scores).any():
            raise FoldwiseError(f"{metric.name} of {view.model!r} is undefined on the rows left out. Give more rows.")
        out_of_bag = float(scores[np.isfinite(scores)].mean())
    return Resampled(float(whole.scores[0]), optimisms, out_of_bag, when_left_out(again.values))


# `select` asks about each model once for every rival.
_KNOWN: WeakKeyDictionary[Run, dict[object, Resampled]] = WeakKeyDictionary()


def resampled(view: ModelView) -> Resampled:
    """`view` is on all the draws."""
    known, metric = _KNOWN.setdefault(view.run, {}), view.metric
    key = (view.model, metric, metric.row_loss, metric.influence)
    if key not in known:
        known[key] = _resampled(view)
    return known[key]


def no_information(view: ModelView) -> float:
    """The score of the fit to all the rows, were each row's truth paired with every row's prediction.

    Where the pairs are too many, evenly spaced quantiles stand for the predictions.
    """
    sample = apparent_view(view).sample
    assert sample is not None
    count = len(sample.y)
    predicted, kind = np.unique(sample.predicted, axis=0, return_inverse=True)
    shares: Array = np.bincount(kind.ravel(), sample.shares)
    most = max(_FEWEST_PREDICTIONS, _MOST_PAIRS // count)
    if len(shares) > most:
        predicted, shares = predicted[np.searchsorted(shares.cumsum(), (np.arange(most) + 0.5) / most)], np.ones(most)
    pairs = sample.take(np.repeat(np.arange(count), len(shares)))
    predicted = predicted[np.tile(np.arange(len(shares)), count)]
    return _score(view.metric, replace(pairs, predicted=predicted, weights=np.outer(sample.shares, shares).ravel()))
