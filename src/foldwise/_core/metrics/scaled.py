"""Errors of forecasts that can be averaged over series of any size: MASE, RMSSE and sMAPE."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_count
from foldwise._core.metrics.base import NON_NEGATIVE, Influence, Metric, Sample, Scaling
from foldwise._core.types import Array

_POWERS: Mapping[str, int] = {"mase": 1, "rmsse": 2}
SMAPE_NOTE = "sMAPE is the mean of |y - forecast| / (|y| + |forecast|), from 0 to 1; the M4 figure is 200 times it."


def symmetric_percentage_error(sample: Sample) -> Array:
    size = np.abs(sample.y) + np.abs(sample.predicted)
    errors: Array = np.divide(np.abs(sample.y - sample.predicted), size, out=np.zeros(len(size)), where=size > 0)
    return errors


def _mean_over_series(scaling: Scaling, sample: Sample) -> Influence:
    """Each series is scored alone. It then counts by the mean weight of its rows, however many they are."""
    if scaling.scales is None or sample.series is None:
        raise FoldwiseError("A scaled error needs the history of each series. Use evaluate with time=, or mae or mse.")
    series, shares, power = sample.series, sample.shares, scaling.power
    losses = np.abs(sample.y - sample.predicted) ** power / scaling.scales[series]
    totals, counts = np.bincount(series, shares), np.maximum(np.bincount(series, shares > 0), 1)
    means = np.bincount(series, shares * losses) / np.where(totals > 0, totals, 1)
    scores, votes = means ** (1 / power), totals / counts
    value = float(votes @ scores / votes.sum())
    slopes = scores / (power * np.where(means > 0, means, 1))
    linear = (scores - slopes * means - value)[series] + slopes[series] * losses
    return value, linear / (counts * votes.sum())[series]


def with_scaling(metric: Metric, **changes: Any) -> Metric:
    assert metric.scaling is not None
    scaling = replace(metric.scaling, **changes)
    return replace(metric, scaling=scaling, influence=partial(_mean_over_series, scaling))


def scaled_error(name: str, season: Any = 1) -> Metric:
    """MASE or RMSSE, still without a history."""
    season = check_count(int(season) if isinstance(season, float) and season % 1 == 0 else season, "season", 1)
    earlier = "the value before it" if season == 1 else f"the value {season} steps before it"
    metric = Metric(
        name=name if season == 1 else f"{name}@{season}",
        title=name.upper() if season == 1 else f"{name.upper()} at season {season}",
        higher_is_better=False,
        bounds=NON_NEGATIVE,
        needs="value",
        shape="ratio",
        note=f"{name.upper()} is the mean over series of each one's error, divided by the error within its history "
        f"of forecasting each value by {earlier}.",
        scaling=Scaling(_POWERS[name], season),
        built_in=True,
    )
    return with_scaling(metric)
