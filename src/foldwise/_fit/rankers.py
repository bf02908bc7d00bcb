"""Learning to rank: telling a booster which rows make up each query, and taking scores from any model."""

from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._fit import boosters, routing
from foldwise._fit.estimators import last_step
from foldwise._fit.training import Training


def is_ranker(estimator: Any) -> bool:
    return any(kind.__name__.endswith("Ranker") for kind in type(last_step(estimator)).__mro__)


def takes_queries(estimator: Any) -> bool:
    return is_ranker(estimator) and boosters.library_of(last_step(estimator)) is not None


def by_query(training: Training) -> Training:
    """The boosters need the rows of a query next to each other."""
    if training.groups is None:
        raise FoldwiseError("A ranker needs each row's query. Pass the query ids as groups.")
    return training.take(np.argsort(training.groups, kind="stable"))


def _queries(training: Training) -> tuple[Array, Array, Array | None]:
    """Each row's query, and each query's size and weight."""
    assert training.groups is not None
    _, ids, sizes = np.unique(training.groups, return_inverse=True, return_counts=True)
    return ids, sizes, None if training.weights is None else np.bincount(ids, training.weights) / sizes


def query_arguments(estimator: Any, training: Training, stop: Training | None) -> dict[str, Any]:
    """For rows that `by_query` has sorted. XGBoost and CatBoost weigh queries, and LightGBM rows."""
    library, (ids, sizes, weights) = boosters.library_of(last_step(estimator)), _queries(training)
    arguments: dict[str, Any]
    if library == "lightgbm":
        arguments = {"group": sizes, "eval_group": stop and [_queries(stop)[1]]}
    elif library == "xgboost":
        arguments = {"qid": ids, "sample_weight": weights}
        if stop is not None:
            ids, _, weights = _queries(stop)
            arguments |= {"eval_qid": [ids], "sample_weight_eval_set": None if weights is None else [weights]}
    elif stop is None:
        arguments = {"group_id": ids, "sample_weight": None, "group_weight": None if weights is None else weights[ids]}
    else:
        raise FoldwiseError("A CatBoostRanker cannot be given a stopping set here. Leave validation_fraction out.")
    return {routing.argument_for(estimator, name) or name: values for name, values in arguments.items()}


def rank_scores(fitted: Any, X: Any) -> Array:
    """A classifier ranks by the grade that it expects, since its labels would nearly all tie."""
    if hasattr(fitted, "predict_proba"):
        return np.asarray(fitted.predict_proba(X) @ fitted.classes_, np.float64)
    method = "decision_function" if len(getattr(fitted, "classes_", ())) == 2 else "predict"
    return np.asarray(getattr(fitted, method, fitted.predict)(X), np.float64)
