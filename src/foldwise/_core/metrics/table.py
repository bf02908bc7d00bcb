"""The built-in metrics by id. A metric with a setting is named `id@setting`, such as `recall@0.2`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_fraction
from foldwise._core.metrics import calibration, confusion, losses, ranking
from foldwise._core.metrics.base import NON_NEGATIVE, UNIT, Metric, Response, Sample
from foldwise._core.types import Array


def _loss(name: str, title: str, needs: Response, row_loss: Callable[[Sample], Array], **more: Any) -> Metric:
    usual: dict[str, Any] = {"higher_is_better": False, "bounds": NON_NEGATIVE}
    return Metric(name=name, title=title, needs=needs, row_loss=row_loss, built_in=True, **(usual | more))


def _score(name: str, title: str, needs: Response, **more: Any) -> Metric:
    usual: dict[str, Any] = {"higher_is_better": True, "bounds": UNIT}
    return Metric(name=name, title=title, needs=needs, built_in=True, **(usual | more))


def _ratio(name: str, title: str, ratio: confusion.Ratio, macro: bool = False) -> Metric:
    influence = partial(confusion.mean_ratio, ratio, macro)
    return _score(name, title, "label", influence=influence, trials=partial(confusion.ratio_trials, ratio, macro))


def _calibration(term: str, ideal: float, influence: Any) -> Metric:
    name, title = f"calibration_{term}", f"calibration {term}"
    return Metric(name=name, title=title, ideal=ideal, needs="probability", influence=influence, built_in=True)


_MSE = _loss("mse", "mean squared error", "value", losses.squared_error)
_BALANCED_ACCURACY = _ratio("balanced_accuracy", "balanced accuracy", confusion.recall, macro=True)

METRICS = {
    metric.name: metric
    for metric in (
        _MSE,
        replace(_MSE, name="rmse", title="root mean squared error", row_loss=None, root_of=_MSE),
        _loss("mae", "mean absolute error", "value", losses.absolute_error),
        _score("r2", "R²", "value", bounds=(-math.inf, 1.0), influence=losses.r2),
        _loss("poisson_deviance", "Poisson deviance", "value", losses.poisson_deviance),
        _loss("gamma_deviance", "gamma deviance", "value", losses.gamma_deviance),
        _loss("binomial_deviance", "binomial deviance", "probability", losses.binomial_deviance),
        _score("accuracy", "accuracy", "label", row_loss=losses.correct, zero_one=True),
        _loss("error_rate", "error rate", "label", losses.wrong, bounds=UNIT, zero_one=True),
        _loss("log_loss", "log loss", "probability", losses.log_loss),
        _loss("brier", "Brier score", "probability", losses.brier, bounds=UNIT),
        _score("roc_auc", "ROC AUC", "score", influence=ranking.roc_auc, per_fold=True, trials=ranking.auc_trials),
        _score(
            "average_precision",
            "average precision",
            "score",
            influence=ranking.average_precision,
            trials=ranking.positive_trials,
        ),
        _ratio("precision", "precision", confusion.precision),
        _ratio("recall", "recall", confusion.recall),
        _ratio("sensitivity", "sensitivity", confusion.recall),
        _ratio("specificity", "specificity", confusion.specificity),
        _ratio("f1", "F1", confusion.f1),
        _BALANCED_ACCURACY,
        _score(
            "mcc",
            "Matthews correlation",
            "label",
            bounds=(-1.0, 1.0),
            influence=confusion.mcc,
            trials=_BALANCED_ACCURACY.trials,
        ),
        _ratio("precision_macro", "macro precision", confusion.precision, macro=True),
        _ratio("recall_macro", "macro recall", confusion.recall, macro=True),
        _ratio("f1_macro", "macro F1", confusion.f1, macro=True),
        _calibration("slope", 1.0, calibration.slope),
        _calibration("intercept", 0.0, calibration.intercept),
    )
}

# scikit-learn's scorer names, less any "neg_".
_SCORER_NAMES = {
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
    "mean_poisson_deviance": "poisson_deviance",
    "mean_gamma_deviance": "gamma_deviance",
    "brier_score": "brier",
    "matthews_corrcoef": "mcc",
}


def at_threshold(name: str, threshold: float | None) -> Metric:
    """A metric of labels, where a probability of `threshold` or more is called positive."""
    metric = METRICS[name]
    if threshold is None:
        return metric
    if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
        raise FoldwiseError(f"threshold is a probability from 0 to 1, such as 0.2; got {threshold!r}.")
    cut = float(threshold)
    return replace(metric, name=f"{name}@{cut}", title=f"{metric.title} at threshold {cut}", threshold=cut)


def pinball(quantile: float) -> Metric:
    """The loss of a predicted quantile: `quantile` per unit too low, 1 - `quantile` per unit too high.

    Parameters
    ----------
    quantile : float
        Between 0 and 1.
    """
    at = check_fraction(quantile, "quantile", 0.9)
    return _loss(f"pinball@{at}", f"pinball loss at quantile {at}", "value", partial(losses.pinball, at))


def find(name: str) -> Metric | None:
    """The built-in metric that an id or a scikit-learn scorer name means."""
    stem, _, setting = name.lower().removeprefix("neg_").partition("@")
    stem = _SCORER_NAMES.get(stem, stem)
    if stem == "pinball" and not setting:
        raise FoldwiseError("The pinball loss needs its quantile. Write it as 'pinball@0.9'.")
    if not setting:
        return METRICS.get(stem)
    try:
        value = float(setting)
    except ValueError:
        return None
    if stem == "pinball":
        return pinball(value)
    return at_threshold(stem, value) if stem in METRICS and METRICS[stem].needs == "label" else None
