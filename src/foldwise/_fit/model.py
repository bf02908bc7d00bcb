"""`Model`: an estimator with its own columns, fit parameters and stopping set; and one fit of any estimator."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_fraction
from foldwise._core.rows import check_time
from foldwise._fit import boosters, estimators, rankers, routing, stopping
from foldwise._fit.columns import Columns, find_columns, take_columns
from foldwise._fit.data import indexable
from foldwise._fit.training import Training


def fit_in_place(estimator: Any, training: Training, validation_fraction: float | None, seed: int | None) -> None:
    stop, takes_queries = None, rankers.takes_queries(estimator)
    if takes_queries:
        training = rankers.by_query(training)
    if validation_fraction is not None:
        stopping.switch_on(estimator, validation_fraction)
        if not stopping.draws_its_own(estimator):
            training, stop = training.set_aside(validation_fraction, seed)
    if training.groups is not None or training.time is not None:
        routing.inform_splitters(estimator, training.groups, training.time)
    if stop is not None:
        estimator, training, stop = stopping.past_transformers(estimator, training, stop)
    params = dict(training.params)
    with nullcontext() if training.weights is None else routing.routing_weights(estimator):
        per_row = {"sample_weight": training.weights, "row_groups": training.groups, "row_time": training.time}
        for name, values in per_row.items():
            if values is not None and (argument := routing.argument_for(estimator, name)):
                params[argument] = values
        if stop is not None:
            params |= stopping.stopping_arguments(estimator, stop, params)
        if takes_queries:
            params |= rankers.query_arguments(estimator, training, stop)
        estimator.fit(training.X, training.y, **params)


def _inner_has(method: str) -> Any:
    return available_if(lambda model: hasattr(getattr(model, "estimator_", model.estimator), method))


class Model(BaseEstimator):  # type: ignore[misc]
    """A model with its own columns, fit parameters and early stopping. It goes wherever an estimator goes.

    Parameters
    ----------
    estimator : estimator or function
        Such as a booster, a Pipeline that ends in one, or `fit_predict(X_train, y_train, X_test)`.
    columns : list, optional
        The columns of X that it sees: names, positions, a mask or a slice.
    params : dict, optional
        Arguments for its `fit`. Those with a value per row are cut to the training rows. In a Pipeline, a name
        without `step__` is for the last step.
    validation_fraction : float, optional
        The share of each training set that is set aside to stop early on: whole groups, or with times the latest
        rows. A booster that has no patience of its own stops after 20 rounds without a gain.

    Examples
    --------
    >>> import foldwise as fw
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> fw.evaluate({"all": Ridge(), "two": fw.Model(Ridge(), columns=[2, 8])}, X, y).models
    ('all', 'two')
    """

    __metadata_request__fit = {"sample_weight": True, "row_groups": True, "row_time": True}  # noqa: RUF012

    def __init__(
        self,
        estimator: Any,
        *,
        columns: Any = None,
        params: Mapping[str, Any] | None = None,
        validation_fraction: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.columns = columns
        self.params = params
        self.validation_fraction = validation_fraction

    def __sklearn_clone__(self) -> Self:
        own = self.get_params(deep=False) | {"estimator": estimators.fresh(self.estimator)}
        return type(self)(**own)

    def __sklearn_tags__(self) -> Any:
        return estimators.tags_of(self.estimator) or super().__sklearn_tags__()

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, row_groups: Any = None, row_time: Any = None, **params: Any
    ) -> Self:
        """Fit a copy of the estimator, which is then `estimator_`.

        Parameters
        ----------
        X, y, sample_weight
            As for any estimator.
        row_groups, row_time : array-like, optional
            What `evaluate` calls groups and time. They shape the stopping set.
        **params
            Further arguments for the estimator's `fit`.
        """
        if estimators.is_function(self.estimator):
            raise FoldwiseError("A function fits and predicts in one call, so it has no fit. Pass it to evaluate.")
        X, y, estimator = indexable(X), np.asarray(y), estimators.fresh(self.estimator)
        params = own_params(self) | params
        check_stopping(self, params, row_groups is not None or row_time is not None)
        self._columns = own_columns(self, X)
        training = Training(
            X=take_columns(X, self._columns),
            y=y,
            weights=None if sample_weight is None else np.asarray(sample_weight),
            groups=None if row_groups is None else np.asarray(row_groups),
            time=None if row_time is None else check_time(row_time, len(y)),
            params=params,
        )
        if is_classifier(self) and y.ndim == 1:
            training = replace(training, strata=np.unique(y, return_inverse=True)[1])
        for booster in filter(boosters.library_of, estimators.parts(estimator)):
            boosters.settle(booster)
        fit_in_place(estimator, training, self.validation_fraction, seed=0)
        self.estimator_ = estimator
        return self

    def _answer(self, method: str, X: Any, *more: Any, **options: Any) -> Any:
        return getattr(self.estimator_, method)(take_columns(indexable(X), self._columns), *more, **options)

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    def predict(self, X: Any) -> Any:
        """The fitted estimator's predictions."""
        return self._answer("predict", X)

    @_inner_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The fitted estimator's probabilities."""
        return self._answer("predict_proba", X)

    @_inner_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The fitted estimator's scores."""
        return self._answer("decision_function", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """The fitted estimator's own score."""
        return self._answer("score", X, y, **({} if sample_weight is None else {"sample_weight": sample_weight}))


def choices_of(fitted: Any) -> dict[str, Any]:
    """What a fit settled by itself: the rounds that early stopping left, and a search's parameters."""
    if isinstance(fitted, Pipeline | Model):
        return choices_of(fitted.estimator_ if isinstance(fitted, Model) else fitted.steps[-1][1])
    if estimators.is_search(fitted):
        chosen = {name: _plain(value) for name, value in getattr(fitted, "best_params_", {}).items()}
        return choices_of(getattr(fitted, "best_estimator_", None)) | {"best_params": chosen}
    return {} if (rounds := stopping.rounds_used(fitted)) is None else {"rounds": rounds}


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    is_plain = isinstance(value, str | int | None) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else estimators.describe(value)


def own_columns(model: Model, X: Any) -> Columns | None:
    if model.columns is None:
        return None
    if estimators.is_pairwise(model.estimator):
        raise FoldwiseError("Its X is a precomputed kernel, whose columns are rows. Leave columns out.")
    found = find_columns(X, model.columns)
    return found[0] if len(found) == 1 and estimators.takes_texts(model.estimator) else found


def own_params(model: Model) -> dict[str, Any]:
    """Under the names that the estimator's `fit` takes."""
    if not isinstance(model.params, Mapping | None):
        raise FoldwiseError(f"params takes a dict of arguments for fit; got {type(model.params).__name__}.")
    prefix, step = "", model.estimator
    while isinstance(step, Pipeline) and not routing.is_on():
        prefix, step = f"{prefix}{step.steps[-1][0]}__", step[-1]
    return {name if "__" in name else prefix + name: value for name, value in (model.params or {}).items()}


def check_stopping(model: Model, params: Mapping[str, Any], has_groups_or_time: bool) -> None:
    if model.validation_fraction is None:
        return
    check_fraction(model.validation_fraction, "validation_fraction", 0.2)
    if estimators.is_function(model.estimator):
        raise FoldwiseError(
            "A function cannot be told to stop early. Leave validation_fraction out, and set rows of X_train aside "
            "in the function."
        )
    stopping.check_can_stop(model.estimator, params, has_groups_or_time)
