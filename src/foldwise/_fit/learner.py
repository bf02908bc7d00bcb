"""One model, ready to be fitted many times with little overhead."""

import copy
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.metrics.base import Metric
from foldwise._core.rows import Rows
from foldwise._core.targets.base import Target
from foldwise._core.targets.censored import Censored
from foldwise._core.types import Array
from foldwise._fit import estimators, risks
from foldwise._fit.data import Dataset


@dataclass(frozen=True)
class Tested:
    """One fitted model on one test set."""

    responses: dict[str, Array]
    scores: dict[str, float]


class Learner:
    def __init__(self, name: str, estimator: Any, metrics: Sequence[Metric], rows: Rows) -> None:
        self.name = name
        self.estimator = clone(estimator, safe=False)
        self.scorers = {metric.name: metric.scorer for metric in metrics if metric.scorer}
        self.pairwise = estimators.is_pairwise(self.estimator)
        self.weight_argument = None if rows.weights is None else estimators.weight_argument(self.estimator)
        self.wants_scores = any(metric.needs == "score" for metric in metrics)
        self.diagnostics = tuple(self._doubts(rows))
        self.metrics_at_horizons = [metric for metric in metrics if metric.horizon is not None]
        if isinstance(rows.target, Censored) and rows.y is not None:
            self.diagnostics += risks.check_survival_model(name, self.estimator, metrics, rows.y)
        else:
            self._refuse_missing_responses(metrics)
        # Copied together, so that the copies of the unseeded parts are at hand.
        self._template = (self.estimator, estimators.unseeded_parts(self.estimator))

    @cached_property
    def _pickled(self) -> bytes | None:
        """Unpickling our own bytes is several times faster than `clone`."""
        try:
            return pickle.dumps(self._template)
        except (pickle.PicklingError, AttributeError, TypeError):
            return None

    def __getstate__(self) -> dict[str, Any]:
        """The bytes stay here: they may name a class of this `__main__`, which a worker cannot import."""
        return {name: value for name, value in dict(vars(self)).items() if name != "_pickled"}

    def _doubts(self, rows: Rows) -> list[Diagnostic]:
        doubts = []
        if rows.weights is not None and self.weight_argument is None:
            message = f"{self.name} takes no sample_weight, so the weights enter its score but not its fit."
            doubts.append(Diagnostic("unweighted-fit", message))
        if any(type(part).__name__ == "FrozenEstimator" for part in estimators.parts(self.estimator)):
            message = f"{self.name} holds a frozen estimator. If that was fitted on these rows, its score is too good."
            doubts.append(Diagnostic("frozen-estimator", message))
        return doubts

    def _refuse_missing_responses(self, metrics: Sequence[Metric]) -> None:
        if estimators.settles_when_fitted(self.estimator):
            return
        has_probabilities = hasattr(self.estimator, "predict_proba")
        has_scores = has_probabilities or hasattr(self.estimator, "decision_function")
        for metric in metrics:
            if not {"probability": has_probabilities, "score": has_scores}.get(metric.response, True):
                raise FoldwiseError(
                    f"{metric.name} needs probabilities, but model {self.name!r} has no predict_proba. "
                    "Wrap it in CalibratedClassifierCV, or choose another metric."
                )

    def fit(self, data: Dataset, train: Array, seed: int) -> Any:
        """A fresh copy, fitted. Parts without a `random_state` get one from `seed`."""
        estimator, unseeded = pickle.loads(self._pickled) if self._pickled else copy.deepcopy(self._template)
        for offset, part in enumerate(unseeded):
            part.random_state = seed + offset
        params = data.fit_params(train)
        if self.weight_argument and data.rows.weights is not None:
            params[self.weight_argument] = data.rows.weights[train]
        estimator.fit(data.features(train, train, self.pairwise), risks.outcome_for(estimator, data.y)[train], **params)
        return estimator

    def test(self, fitted: Any, data: Dataset, train: Array, test: Array) -> Tested:
        X, rows = data.features(test, train, self.pairwise), data.rows
        weights = {} if rows.weights is None else {"sample_weight": rows.weights[test]}
        y = risks.outcome_for(fitted, data.y)[test]
        scores = {name: scorer(fitted, X, y, **weights) for name, scorer in self.scorers.items()}
        if "value" in rows.target.responses:
            responses = {"value": np.asarray(fitted.predict(X), dtype=np.float64).reshape(len(test))}
        elif isinstance(rows.target, Censored):
            responses = risks.risk_responses(*_final_step(fitted, X), self.metrics_at_horizons)
        else:
            responses = self._class_responses(*_final_step(fitted, X), rows.target)
        if not all(np.isfinite(values).all() for values in responses.values()):
            raise FoldwiseError("it predicted NaN or an infinite value")
        return Tested(responses, scores)

    def _class_responses(self, final: Any, X: Any, target: Target) -> dict[str, Array]:
        classes = np.asarray(target.classes)
        seen = _positions(getattr(final, "classes_", classes), classes)
        responses = {}
        if hasattr(final, "predict_proba"):
            probabilities = np.asarray(final.predict_proba(X), dtype=np.float64)
            responses["probability"] = _by_class(probabilities, seen, target, 0.0)
            if estimators.predicts_likeliest(final):
                responses["label"] = seen[probabilities.argmax(axis=1)]
        if "label" not in responses:
            responses["label"] = _positions(np.ravel(final.predict(X)), classes)
        wanted = "probability" not in responses or (self.wants_scores and len(classes) == 2)
        if wanted and hasattr(final, "decision_function"):
            scores = np.asarray(final.decision_function(X), dtype=np.float64)
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
            in_pairs = len(seen) > 2 and getattr(final, "decision_function_shape", None) == "ovo"
            if scores.shape[1] == len(seen) and not in_pairs:
                responses["score"] = _by_class(scores, seen, target, np.finfo(np.float64).min)
        return responses


def _final_step(fitted: Any, X: Any) -> tuple[Any, Any]:
    """The last estimator, and X as it gets it: transformed once, however many responses follow."""
    final = fitted.best_estimator_ if type(fitted).__name__.endswith("SearchCV") else fitted
    while type(final) is Pipeline:
        for _, step in final.steps[:-1]:
            X = X if step in (None, "passthrough") else step.transform(X)
        final = final.steps[-1][1]
    return final, X


def _positions(labels: Any, classes: Array) -> Array:
    labels = np.asarray(labels)
    positions = np.searchsorted(classes, labels.astype(classes.dtype) if labels.dtype == object else labels)
    positions = positions.clip(max=len(classes) - 1)
    if (classes[positions] != labels).any():
        raise FoldwiseError("it predicted a label that is not in y")
    return np.asarray(positions, np.min_scalar_type(-len(classes)))


def _by_class(columns: Array, seen: Array, target: Target, absent: float) -> Array:
    """A column for every class, also those that the training rows lacked; for two classes, the positive one."""
    full = np.full((len(columns), len(target.classes)), absent)
    full[:, seen] = columns
    return full[:, target.positive] if len(target.classes) == 2 else full
