"""Data in, a cross-validated elastic-net path out."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from joblib import Parallel, delayed

from foldwise._core import designs
from foldwise._core.diagnostics import Diagnostic, distinct
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_jobs, check_seed, freeze
from foldwise._core.metrics.base import Metric
from foldwise._core.plan import Plan
from foldwise._core.provenance import provenance
from foldwise._core.rows import Rows
from foldwise._core.run import Evidence, Run
from foldwise._core.types import Array
from foldwise._core.view import with_metrics_checked
from foldwise._fit.data import check_data
from foldwise._fit.duplicates import duplicated_rows
from foldwise._fit.fits import fits_of, one_thread
from foldwise._fit.folds import make_plan
from foldwise._fit.path.curve import curve_of
from foldwise._fit.path.final import FinalModel
from foldwise._fit.path.inputs import (
    check_family,
    check_features,
    check_lambdas,
    check_problem,
    check_target,
    column_names,
)
from foldwise._fit.scorers import choose_metrics
from foldwise._inference.checks.design import doubts_about_run
from foldwise._linear.families import BINOMIAL, Family
from foldwise._linear.path.grid import automatic_path, training_sets
from foldwise._linear.path.problem import Problem
from foldwise._linear.path.training import TrainingSet
from foldwise._results.path import ElasticNetPath

_ROWS_AT_ONCE = 512


def elastic_net_path(
    X: Any,
    y: Any,
    *,
    family: Literal["gaussian", "binomial", "poisson"] = "gaussian",
    l1_ratio: float = 1.0,
    lambdas: Any = None,
    standardize: bool = True,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    metric: Any = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> ElasticNetPath:
    """Cross-validate the lasso, ridge or elastic net over a grid of penalties, as `cv.glmnet` does.

    Each fit minimises deviance / (2n) + lambda * (l1_ratio * |b|_1 + (1 - l1_ratio) * |b|^2 / (2s)), where
    s is the SD of a gaussian y and otherwise 1. The intercept is free. With `standardize`, b belongs to
    columns of unit variance. Means and scales come from each fit's own training rows.

    X is an array, a sparse matrix or a data frame of numbers. For "binomial", y holds two labels, and the one
    that sorts last is modelled. `offset` is added to the linear predictor: for counts, give log(exposure).
    `sample_weight` weights fits and scores, and `groups` are kept whole. `lambdas` defaults to glmnet's
    grid, `cv` to one run of 10 folds, and `metric` to the family's deviance (for "gaussian", mse). `n_jobs`
    threads share the folds and change no number.

    The curve estimates the risk of the fold models at each penalty. Its best value is optimistic, because
    it was chosen for being the best, and `naive_se` treats the folds as independent. `select(path.run)`
    allows for both. The coefficients are shrunk and selected, so they come without standard errors.

    >>> import foldwise as fw
    >>> from sklearn.datasets import load_diabetes
    >>> path = fw.elastic_net_path(*load_diabetes(return_X_y=True))
    >>> path.lambda_1se > path.lambda_min, path.coefficients("1se").shape
    (True, (11,))
    """
    check_jobs(n_jobs)
    likelihood, seed = check_family(family), check_seed(random_state)
    grid = None if lambdas is None else check_lambdas(lambdas)
    with one_thread("blas"):  # rounding must not depend on the number of threads
        matrix = check_features(X)
        y = check_target(y, likelihood, matrix.shape[0])
        data = check_data(matrix, y, classify=likelihood is BINOMIAL, groups=groups, sample_weight=sample_weight)
        problem = check_problem(matrix, data.rows, likelihood, offset, l1_ratio, standardize)
        metrics = _metrics(metric, likelihood, data.rows)
        plan, plan_doubts = make_plan(cv, matrix, data.y, data.rows, seed, default=designs.kfold(10))

        whole, training = training_sets(problem, plan.layout[0])
        grid, solution = (
            automatic_path(problem, whole) if grid is None else (grid, whole.solve(grid, problem.tolerance))
        )
        predictions, converged = _out_of_fold(problem, training, plan, grid, n_jobs)

        names, kind = _model_names(grid), "probability" if likelihood is BINOMIAL else "value"
        settings = {"family": family, "l1_ratio": problem.l1_ratio, "standardize": problem.standardize}
        run = Run(
            plan=plan,
            rows=data.rows,
            metrics=metrics,
            evidence={name: Evidence(responses={kind: predictions[:, k]}) for k, name in enumerate(names)},
            diagnostics=distinct(
                _unconverged(grid, converged & solution.converged), plan_doubts, duplicated_rows(data)
            ),
            simplicity=tuple(names),
            provenance=provenance(
                "elastic_net_path", "numba", random_state=seed, **settings, lambdas=grid.tolist(), simplicity=names
            ),
        )
        if not all(found.built_in for found in metrics):
            run = with_metrics_checked(run)
        curve = curve_of(run, predictions, grid)
    nonzero = np.count_nonzero(solution.slopes, axis=1)
    freeze([grid, predictions, curve.mean, curve.naive_se, nonzero])
    final = FinalModel(
        whole=whole,
        lambdas=grid,
        solution=solution,
        family=likelihood,
        names=column_names(X),
        has_offset=offset is not None,
    )
    return ElasticNetPath(
        family=family,
        l1_ratio=problem.l1_ratio,
        metric=metrics[0].name,
        lambdas=grid,
        mean=curve.mean,
        naive_se=curve.naive_se,
        nonzero=nonzero,
        lambda_min=float(grid[curve.best]),
        lambda_1se=float(grid[curve.within_one_se]),
        diagnostics=distinct(doubts_about_run(run), curve.diagnostics),
        _run=run,
        _final=final,
    )


def _metrics(metric: Any, family: Family, rows: Rows) -> tuple[Metric, ...]:
    metrics = choose_metrics(family.metric if metric is None or str(metric) == "deviance" else metric, rows)
    for found in metrics:
        if found.scorer is not None:
            raise FoldwiseError(
                f"The scorer {found.name} needs a fitted estimator for each penalty, which a path does not make. "
                "Use a built-in metric, or a loss function(y, prediction) with one value per row."
            )
    if metrics[0].higher_is_better is None:
        raise FoldwiseError(
            f"{metrics[0].name} has no better end, so it cannot choose a penalty. Put {family.metric} first."
        )
    return metrics


def _model_names(lambdas: Array) -> list[str]:
    """With as many digits as tell the penalties apart."""
    attempts = ([f"lambda={value:.{digits}g}" for value in lambdas] for digits in range(4, 18))
    return next(names for names in attempts if len(set(names)) == len(names))


def _out_of_fold(
    problem: Problem, training: Callable[[Array], TrainingSet], plan: Plan, lambdas: Array, n_jobs: int | None
) -> tuple[Array, Array]:
    """Predictions with a row for each cell and a column for each penalty, and where every fit converged."""
    tolerance = problem.tolerance
    predictions, has_offset = np.empty((plan.n_cells, len(lambdas))), problem.offset.any()

    def fit(splits: tuple[int, int]) -> Array:
        try:
            solution = training(plan.train_rows(splits[0])).solve(lambdas, tolerance)
        except FoldwiseError as error:
            raise FoldwiseError(f"Cannot fit {plan.name_split(splits[0])}. {error}") from error
        for split in set(splits):
            rows, cells = plan.test_rows(split), plan.split_cells[split]
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = slice(start, start + _ROWS_AT_ONCE)
                linear = solution.linear(problem.X[rows[some]])
                if has_offset:
                    linear += problem.offset[rows[some], None]
                predictions[cells[some]] = problem.family.mean(linear)
        return solution.converged

    fits = fits_of(plan, 0)
    served = zip(fits.split.tolist(), fits.twin.tolist(), strict=True)
    converged = Parallel(n_jobs, require="sharedmem")(delayed(fit)(splits) for splits in served)
    return predictions, np.logical_and.reduce(converged)


def _unconverged(lambdas: Array, converged: Array) -> list[Diagnostic]:
    if converged.all():
        return []
    message = (
        f"The solver did not converge at {np.count_nonzero(~converged)} of {len(lambdas)} penalties, the largest "
        f"{lambdas[~converged][0]:g}, so their scores are unreliable. Use larger penalties: with too small a one, "
        "separable classes have no finite fit."
    )
    return [Diagnostic("not-converged", message)]
