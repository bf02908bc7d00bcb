"""What a survival model answers: a risk, and the probability of the event by each horizon."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.metrics.base import Metric, probability_by
from foldwise._core.targets.censored import probability_horizons
from foldwise._core.types import Array


def _last_step(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        return _last_step(estimator.steps[-1][1])
    return _last_step(estimator.estimator) if hasattr(estimator, "refit") else estimator


def _knows_one_event(estimator: Any) -> bool:
    return any(kind.__module__.startswith("sksurv.") for kind in type(_last_step(estimator)).__mro__)


def _gives_probabilities(final: Any) -> bool:
    return hasattr(final, "predict_incidence") or hasattr(final, "predict_survival_function")


def check_survival_model(name: str, estimator: Any, metrics: Sequence[Metric], y: Array) -> tuple[Diagnostic, ...]:
    final, horizons = _last_step(estimator), probability_horizons(metrics)
    if type(final).__module__.startswith("sklearn.") and not hasattr(final, "estimator"):
        raise FoldwiseError(
            f"y is censored, but model {name!r} is a {type(final).__name__}, which cannot be fitted to that. "
            "Use a model of scikit-survival, or a function(X_train, y_train, X_test) that returns risks."
        )
    if horizons and not _gives_probabilities(final):
        raise FoldwiseError(
            f"The metrics need the probability of the event by {horizons[0]:g}, but model {name!r} has no "
            "predict_survival_function. Its risk scores suit concordance and roc_auc."
        )
    if not (_knows_one_event(estimator) and y["event"].max() > 1 and any(m.horizon for m in metrics)):
        return ()
    message = (
        f"{name} knows one kind of event, so it was fitted with competing events as censored, and its probabilities "
        "overstate the risk. A model of the cumulative incidence can be given as a function."
    )
    return (Diagnostic("competing-as-censored", message),) if _gives_probabilities(final) else ()


def outcome_for(estimator: Any, y: Array) -> Array:
    """scikit-survival's models take a Boolean status, so for them a competing event ends follow-up."""
    if not y.dtype.names or y.dtype["event"].kind == "b" or not _knows_one_event(estimator):
        return y
    single = np.empty(len(y), [("event", bool), ("time", np.float64)])
    single["event"], single["time"] = y["event"] == 1, y["time"]
    return single


def risk_responses(final: Any, X: Any, metrics: Sequence[Metric]) -> dict[str, Array]:
    """Any metric's horizon gets its probabilities if the model has them, so that others can be asked for later."""
    responses = {"score": np.ravel(np.asarray(final.predict(X), dtype=np.float64))}
    horizons = sorted({metric.horizon for metric in metrics if metric.horizon is not None})
    if not horizons or not _gives_probabilities(final):
        return responses
    try:
        incidence = _incidence(final, X, horizons)
    except ValueError:  # scikit-survival offers the method to some models that cannot answer it
        if probability_horizons(metrics):
            raise
        return responses
    return responses | {probability_by(h): column.clip(0, 1) for h, column in zip(horizons, incidence.T, strict=True)}


def _incidence(final: Any, X: Any, horizons: list[float]) -> Array:
    if hasattr(final, "predict_incidence"):
        return np.asarray(final.predict_incidence(X, horizons))
    # Calling a step function would refuse a horizon past the last time of this training set.
    curves = final.predict_survival_function(X)
    steps = np.searchsorted(curves[0].x, horizons, side="right") - 1
    return np.array([np.where(steps < 0, 0, 1 - (curve.a * curve.y[steps] + curve.b)) for curve in curves])
