"""The metrics of a censored outcome. One at a horizon is named `id@horizon`, such as `brier@365`."""

import math
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from foldwise._core.errors import FoldwiseError
from foldwise._core.metrics import concordance, horizon
from foldwise._core.metrics.base import UNIT, Metric, written

AT_HORIZON = (
    "concordance",
    "roc_auc",
    "brier",
    "scaled_brier",
    "observed_expected",
    "ici",
    "calibration_slope",
    "calibration_intercept",
)

CONCORDANCE = Metric(
    name="concordance",
    title="Harrell's concordance",
    higher_is_better=True,
    bounds=UNIT,
    needs="score",
    influence=concordance.harrell,
    per_fold=True,  # risks from different fits are not on one scale
    trials=partial(concordance.trials, None),
    censored=True,
    built_in=True,
)


def check_horizon(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise FoldwiseError(f"horizon is a time above zero, in the unit of the follow-up time; got {value!r}.")
    return float(value)


def _arithmetic(metric: Metric, time: float) -> dict[str, Any]:
    stem, _, setting = metric.name.partition("@")
    if stem == "concordance":
        return {"influence": partial(concordance.uno, time), "trials": partial(concordance.trials, time)}
    if stem == "observed_expected":
        return {"influence": partial(horizon.observed_expected, time)}
    if stem == "net_benefit":
        return {"influence": partial(horizon.net_benefit, float(setting), time)}
    if metric.row_loss is not None:
        return {"influence": partial(horizon.mean_loss, metric.row_loss, time), "shape": "ratio"}
    assert metric.influence is not None
    trials = metric.trials and partial(horizon.trials, metric.trials, time)
    return {"influence": partial(horizon.of_classes, metric.influence, time), "trials": trials}


def at_horizon(metric: Metric, until: float | None) -> Metric:
    """One of `AT_HORIZON`, or a net benefit, for the event by that time."""
    if until is None:
        return metric
    time = check_horizon(until)
    title = "Uno's concordance up to" if metric.censored else f"{metric.title} at"
    return replace(
        metric,
        name=f"{metric.name}@{written(time)}",
        title=f"{title} time {written(time)}",
        censored=True,
        horizon=time,
        row_loss=None,
        **_arithmetic(metric, time),
    )
