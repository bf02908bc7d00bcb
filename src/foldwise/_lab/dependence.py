"""The dependence study: the real variance of a CV score, beside what its folds and repeats suggest."""

from collections.abc import Sequence

import numpy as np

from foldwise._core.designs import kfold
from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._core.view import view_of
from foldwise._lab.replicates import Replicates, monte_carlo_error
from foldwise._lab.trial import Scenario, Trial, contrast
from foldwise._results.lab import DependenceStudy, DependenceStudyRow

_FOLDS = 5
_REPEATS = (2, 5, 10, 20, 50)


def _measure(scenario: Scenario, trial: Trial) -> tuple[float, Array]:
    if scenario.timed:
        raise FoldwiseError(f"{scenario.name} is a time series, which has no repeated folds. Name another scenario.")
    refit = contrast(trial.refit)
    run = trial.cross_validate(kfold(_FOLDS, repeats=_REPEATS[-1]))[0]
    return refit, view_of(run, run.metrics[0], *run.models).scores.reshape(-1, _FOLDS)


def _root_mean(squares: Array) -> float:
    return float(np.sqrt(squares.mean()))


def _dependence(name: str, refit: Array, scores: Array) -> DependenceStudyRow:
    """`scores` is (replicates, repeats, folds). Every repeat is one more draw of a single run."""
    means = scores.mean(axis=2)
    centred = scores - scores.mean()
    squares = (centred**2).sum(axis=2)
    products = ((centred.sum(axis=2) ** 2 - squares) / (_FOLDS * (_FOLDS - 1))).mean(axis=1)
    variance, covariance = float(squares.mean()) / _FOLDS, float(products.mean())
    return DependenceStudyRow(
        scenario=name,
        folds=_FOLDS,
        variance=variance,
        covariance=covariance,
        covariance_error=monte_carlo_error(products),
        variance_of_mean=float(means.var()),
        identity=(variance + covariance * (_FOLDS - 1)) / _FOLDS,
        naive_se=_root_mean(scores.var(axis=2, ddof=1) / _FOLDS),
        true_se=float(means.std()),
        repeats=_REPEATS,
        repeat_se=tuple(_root_mean(means[:, :count].var(axis=1, ddof=1) / count) for count in _REPEATS),
        real_error=tuple(_root_mean((means[:, :count].mean(axis=1) - refit) ** 2) for count in _REPEATS),
    )


def dependence_study(scenarios: Sequence[Scenario], replicates: Replicates) -> DependenceStudy:
    rows = tuple(
        _dependence(scenario.name, *map(np.array, zip(*measured, strict=True)))
        for scenario, measured in zip(scenarios, replicates.of(_measure, scenarios), strict=True)
    )
    return DependenceStudy(rows=rows, **replicates.fields("dependence"))
