"""Metrics that take a setting. Those without one are named by id, such as `metric="roc_auc"`."""

from collections.abc import Callable as _Callable
from typing import Any as _Any
from typing import Literal as _Literal

from foldwise._core import errors as _errors
from foldwise._core.metrics import base as _base
from foldwise._core.metrics import resolve as _resolve
from foldwise._core.metrics import table as _table
from foldwise._core.metrics.base import Metric
from foldwise._core.metrics.table import fbeta, pinball, recall_at_precision, top_k_accuracy, tweedie_deviance

__all__ = [
    "Metric",
    "accuracy",
    "balanced_accuracy",
    "error_rate",
    "f1",
    "fbeta",
    "loss",
    "mcc",
    "net_benefit",
    "npv",
    "pinball",
    "precision",
    "recall",
    "recall_at_precision",
    "sensitivity",
    "specificity",
    "top_k_accuracy",
    "tweedie_deviance",
]


def accuracy(threshold: float | None = None) -> Metric:
    """The share of rows that are labelled correctly.

    Parameters
    ----------
    threshold : float, optional
        The probability from which a row is called positive. By default the model's own labels are scored.
    """
    return _table.at_threshold("accuracy", threshold)


def error_rate(threshold: float | None = None) -> Metric:
    """The share of rows that are labelled wrongly.

    Parameters
    ----------
    threshold : float, optional
        The probability from which a row is called positive. By default the model's own labels are scored.
    """
    return _table.at_threshold("error_rate", threshold)


def precision(threshold: float | None = None) -> Metric:
    """The share of rows called positive that are positive.

    Parameters
    ----------
    threshold : float, optional
        The probability from which a row is called positive. By default the model's own labels are scored.
    """
    return _table.at_threshold("precision", threshold)


def recall(threshold: float | None = None) -> Metric:
    """The share of positive rows that are called positive.

    Parameters
    ----------
    threshold : float, optional
        The probability from which a row is called positive. By default the model's own labels are scored.
    """
    return _table.at_threshold("recall", threshold)


def sensitivity(threshold: float | None = None) -> Metric:
    """Recall, under its clinical name.

    Parameters
    ----------
    threshold : float, optional
        The probability from which a row is called positive. By default the model's own labels are scored.
    """
    return _table.at_threshold("sensitivity", threshold)


def specificity(threshold: float | None = None) -> Metric:
    """The share of negative rows that are called negative.

    Parameters
    ----------
    threshold : float, optional
        The probability from which a row is called positive. By default the model's own labels are scored.
    """
    return _table.at_threshold("specificity", threshold)


def npv(threshold: float | None = None) -> Metric:
    """The negative predictive value: the share of rows called negative that are negative.

    Parameters
    ----------
    threshold : float, optional
        The probability from which a row is called positive. By default the model's own labels are scored.
    """
    return _table.at_threshold("npv", threshold)


def net_benefit(threshold: float, horizon: float | None = None) -> Metric:
    """True positives less false positives weighted by the odds of `threshold`, per row.

    Parameters
    ----------
    threshold : float
        The risk from which a row is treated, between 0 and 1.
    horizon : float, optional
        For a censored outcome: the time by which the event counts.
    """
    if horizon is not None:
        raise _errors.FoldwiseError("horizon is for a censored outcome. Leave it out.")
    return _table.net_benefit(threshold)


def f1(threshold: float | None = None) -> Metric:
    """The harmonic mean of precision and recall.

    Parameters
    ----------
    threshold : float, optional
        The probability from which a row is called positive. By default the model's own labels are scored.
    """
    return _table.at_threshold("f1", threshold)


def balanced_accuracy(threshold: float | None = None) -> Metric:
    """The mean of the classes' recalls.

    Parameters
    ----------
    threshold : float, optional
        The probability from which a row is called positive. By default the model's own labels are scored.
    """
    return _table.at_threshold("balanced_accuracy", threshold)


def mcc(threshold: float | None = None) -> Metric:
    """Matthews' correlation between true and predicted labels.

    Parameters
    ----------
    threshold : float, optional
        The probability from which a row is called positive. By default the model's own labels are scored.
    """
    return _table.at_threshold("mcc", threshold)


def loss(
    function: _Callable[[_Any, _Any], _Any],
    *,
    name: str | None = None,
    range: tuple[float, float] | None = None,
    needs: _Literal["prediction", "probability", "score"] = "prediction",
) -> Metric:
    """Your own loss.

    Parameters
    ----------
    function : callable
        `function(y, prediction)` takes arrays and returns one value per row, lower is better.
    name : str, optional
        By default the function's.
    range : (float, float), optional
        The least and the greatest loss possible, known in advance.
    needs : {"prediction", "probability", "score"}
        What the function gets: the output of `predict`, or the positive class's probability or decision score.
    """
    if not callable(function):
        raise _errors.FoldwiseError(f"loss needs a function(y, prediction); got {function!r}.")
    if needs not in ("prediction", "probability", "score"):
        raise _errors.unknown("kind of prediction", needs, ["prediction", "probability", "score"])
    if range is not None and (len(range) != 2 or not range[0] < range[1]):
        raise _errors.FoldwiseError(f"range must be (least, greatest), such as (0, 1); got {range!r}.")
    bounds = _base.UNBOUNDED if range is None else (float(range[0]), float(range[1]))
    return _resolve.user_loss(function, name, bounds, needs)
