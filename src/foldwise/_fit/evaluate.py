"""Models and data in, a Run out."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from foldwise._core.designs import Design
from foldwise._core.diagnostics import Diagnostic, distinct
from foldwise._core.errors import FoldwiseError, FoldwiseWarning, unknown
from foldwise._core.inputs import check_jobs, check_seed, outcomes
from foldwise._core.provenance import provenance
from foldwise._core.run import Run
from foldwise._core.view import with_metrics_checked
from foldwise._fit.checkpoint import Checkpoint
from foldwise._fit.data import check_data
from foldwise._fit.duplicates import duplicated_rows
from foldwise._fit.fast.refit import Route, refit_fast
from foldwise._fit.fits import Caught, Work, one_thread
from foldwise._fit.folds import make_plan
from foldwise._fit.learner import BaseLearner
from foldwise._fit.libraries import library_versions
from foldwise._fit.naming import are_classifiers, are_rankers, learner_for, name_models
from foldwise._fit.outcome import Outcome
from foldwise._fit.replay import is_fitted_search, replay
from foldwise._fit.schedule import run_fits
from foldwise._fit.scorers import aliases_of, choose_metrics
from foldwise._fit.telltales import sees_every_column, telltale_columns
from foldwise._inference.stopping import until_settled

_CHEAPER = (
    "This will take over a minute. cv=fw.designs.adaptive() or, for many candidates, fw.designs.race() needs far fewer "
    "fits (on the command line, --design adaptive or --design race)."
)


def evaluate(
    models: Any,
    X: Any,
    y: Any,
    *,
    metric: Any = None,
    cv: Any = None,
    groups: Any = None,
    time: Any = None,
    series: Any = None,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    fast: bool = True,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    pos_label: Any = None,
    exposure: Any = None,
    on_failure: Literal["raise", "drop"] = "raise",
) -> Run:
    """Cross-validate models on shared folds, and keep their out-of-fold predictions.

    Parameters
    ----------
    models : estimator, Model, function, list or dict
        One, several, or several by name. A function is `fit_predict(X_train, y_train, X_test)`, and may also declare
        `sample_weight`, `groups` or `random_state`. A lone search that is already fitted is replayed candidate by
        candidate, with its own folds and scoring unless `cv` or `metric` is given.
    X : array of any rank, sparse matrix, data frame or list
        The features.
    y : array-like
        Numbers, class labels, a `survival` outcome, grades of relevance for rankers, or a column per output.
    metric : str, Metric, callable, list or dict, optional
        By default mse, accuracy, or with `exposure` poisson_deviance. Any other that the predictions allow can be
        asked for later.
    cv : int, Design, splitter or list of (train, test), optional
        By default 10 repeats of 5 folds, stratified for classifiers. `designs.adaptive` and `race` take fewer fits.
    groups : array-like, optional
        An id for each row. Rows that share one, such as a patient's, count as one unit.
    time : array-like, optional
        Numbers or dates that order the rows. They lead to forward windows.
    series : array-like, optional
        Beside `time`: the series of each row, such as a shop or a product. Windows cut all series at the same
        times, and intervals are about these series at new times.
    sample_weight : array-like, optional
        Weights the fit of the final model, as given, and the score.
    params : dict, optional
        Arguments for `fit`. Those with a value per row are cut to the training rows.
    random_state : int or None
        Seeds the folds and every estimator that has no seed.
    n_jobs : int, optional
        Workers; -1 for every core. It changes no number. Inside `joblib.parallel_config(backend="dask")` the fits run
        on the cluster.
    fast : bool
        Linear and logistic models share work between folds, exactly. False fits each fold with the estimator itself;
        `run.provenance["fits"]` says which happened.
    checkpoint : path, optional
        A folder that keeps finished fits, so that the same call resumes after a crash.
    progress : bool, optional
        By default a bar appears on a terminal or in a notebook, once the work is long.
    pos_label : optional
        The positive class. By default, of two, the one that sorts last.
    exposure : array-like, optional
        For counts: the model is fitted to y / exposure, with exposure as weight.
    on_failure : {"raise", "drop"}
        "drop" leaves out a model whose fit fails anywhere, and records why.

    Returns
    -------
    Run

    Examples
    --------
    >>> import foldwise as fw
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import RidgeCV
    >>> fw.interval(fw.evaluate(RidgeCV(), *load_diabetes(return_X_y=True))).method
    'covariance'
    """
    _check_settings(on_failure, n_jobs, fast)
    if checkpoint is not None and random_state is None:
        raise FoldwiseError("With random_state=None no later call could resume the checkpoint. Give it a number.")
    seed, truth, doubts = check_seed(random_state), outcomes(y), []
    if is_fitted_search(models):
        search = replay(models, truth, seed)
        doubts += search.doubts(own_folds=cv is None)
        models, cv, metric = search.models, search.cv if cv is None else cv, metric or search.metric
        pos_label = search.pos_label if pos_label is None else pos_label
    named = name_models(models)
    told = True if pos_label is not None else False if exposure is not None else None
    ranks = are_rankers(named, metric)
    data = check_data(
        X,
        y,
        classify=not ranks and are_classifiers(named, truth, metric, told),
        ranks=ranks,
        groups=groups,
        time=time,
        series=series,
        sample_weight=sample_weight,
        exposure=exposure,
        pos_label=pos_label,
        params=params,
    )
    metrics = choose_metrics(metric, data.rows)
    plan, plan_doubts = make_plan(cv, data.X, data.y, data.rows, seed)
    if ranks and plan.traits.bootstrap:
        raise FoldwiseError("A resample draws a query twice, and NDCG cannot tell the copies apart. Use folds.")
    data = replace(data, is_ordered=plan.traits.ordered)
    learners = [learner_for(name, model, metrics, data) for name, model in named.items()]
    work = Work(learners, data, plan, seed)
    store = None if checkpoint is None else Checkpoint(checkpoint, work, metrics)
    results = [Outcome(plan, len(work.fits)) for _ in learners]
    by_name, stopping = dict(zip(named, results, strict=True)), cv._stopping if isinstance(cv, Design) else None
    fit = partial(
        run_fits, work, results, store, n_jobs=n_jobs, progress=progress, stop_on_failure=on_failure == "raise"
    )

    def run_of(repeats: int, models: Sequence[str]) -> Run:
        """The first draws of these models, fitted as far as they are not yet."""
        part = plan if repeats == plan.n_draws else plan.take(np.arange(plan.n_draws) < repeats)
        fits = np.flatnonzero(work.fits.split < part.n_splits).tolist()
        chosen = {at: learner for at, learner in enumerate(learners) if learner.name in models}
        fit(dict.fromkeys(chosen, fits), hint=_CHEAPER if cv is None and time is None else None)
        _raise_failure({name: by_name[name] for name in models}, on_failure)
        evidence = {
            each.name: results[at].evidence(each, part) for at, each in chosen.items() if not results[at].failure
        }
        return with_metrics_checked(Run(plan=part, rows=data.rows, metrics=metrics, evidence=evidence))

    with one_thread("blas"):  # its rounding depends on the number of threads, and workers have one each
        routes = refit_fast(work, results) if fast else [Route(reason="fast=False was given")] * len(learners)
        run = run_of(plan.n_draws, list(named)) if stopping is None else until_settled(stopping, list(named), run_of)
    failures, fits = _failures(by_name), {}
    for learner, outcome, route in zip(learners, results, routes, strict=True):
        if learner.name not in failures:
            doubts += [*learner.diagnostics, *_pass_on_warnings(learner.name, outcome.warnings)]
            splits = work.fits.split[work.fits.split < run.shared_by(learner.name).plan.n_splits]
            fits[learner.name] = _record(learner, len(splits)) | route.record() | outcome.choices(splits)
    doubts += [Diagnostic("failed-fit", f"{why} The model is left out.") for why in failures.values()]
    if truth.ndim == 1 and sees_every_column(learner.estimator for learner in learners if learner.columns is None):
        doubts += telltale_columns(data.X, truth, data.rows.groups, time is not None)
    made = provenance("evaluate", "scikit-learn", random_state=seed, fits=fits, columns=_named_columns(X, y))
    made["versions"] |= library_versions(module for learner in learners for module in learner.modules())
    return replace(
        run,
        metric_aliases=aliases_of(metric, data.rows),
        diagnostics=distinct(doubts, plan_doubts, run.diagnostics, duplicated_rows(data)),
        failures=failures,
        provenance=made,
    )


def _named_columns(X: Any, y: Any) -> dict[str, str]:
    """For the report, where the inputs have names."""
    features = getattr(X, "column_names", getattr(X, "columns", ()))
    target = getattr(y, "name", None)
    return dict.fromkeys(map(str, features), "feature") | ({str(target): "target"} if target else {})


def _record(learner: BaseLearner, fits: int) -> dict[str, Any]:
    columns = learner.columns if isinstance(learner.columns, tuple | None) else (learner.columns,)
    own = {"columns": columns and list(columns), "validation_fraction": learner.validation_fraction}
    return {"estimator": learner.describe(), "fits": fits} | {key: each for key, each in own.items() if each}


def _check_settings(on_failure: str, n_jobs: object, fast: object) -> None:
    if on_failure not in ("raise", "drop"):
        raise unknown("on_failure", on_failure, ["raise", "drop"])
    check_jobs(n_jobs)
    if fast not in (True, False):
        raise FoldwiseError(f"fast is True or False; got {fast!r}.")


def _raise_failure(outcomes: Mapping[str, Outcome], on_failure: str) -> None:
    failed = {name: outcome.failure for name, outcome in outcomes.items() if outcome.failure}
    if failed and (on_failure == "raise" or len(failed) == len(outcomes)):
        first = next(iter(failed.values()))
        remedy = "Mend the model or the data" + (", or use on_failure='drop'." if on_failure == "raise" else ".")
        raise FoldwiseError(f"{first.message} {remedy}") from first.cause


def _failures(outcomes: Mapping[str, Outcome]) -> dict[str, str]:
    """Why each model that is left out failed. A model is never scored on the folds that it survived."""
    failed = {name: outcome.failure for name, outcome in outcomes.items() if outcome.failure}
    for failure in failed.values():
        warnings.warn(f"{failure.message} The model is left out.", FoldwiseWarning, stacklevel=3)
    return {name: failure.message for name, failure in failed.items()}


def _pass_on_warnings(model: str, raised: list[Caught]) -> list[Diagnostic]:
    """Each kind of warning once, not once per fit."""
    caught: dict[tuple[type[Warning], str], str] = {}
    for category, message in raised:
        caught.setdefault((category, message[:30]), message)
    for (category, _), message in caught.items():
        warnings.warn_explicit(message, category, f"<model {model!r}>", 0)
    if not any(issubclass(category, ConvergenceWarning) for category, _ in caught):
        return []
    message = f"Some fits of {model} stopped before they converged. Raise max_iter, or scale the features."
    return [Diagnostic("not-converged", message)]
