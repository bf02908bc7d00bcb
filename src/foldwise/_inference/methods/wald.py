"""Normal intervals from the row losses, for the models that were fitted."""

import math

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, unknown
from foldwise._core.types import Array
from foldwise._core.view import View
from foldwise._inference.method import Limits, Method, symmetric

_FEW_ERRORS = 5


def _within_folds(view: View, ddof: int) -> float:
    """The mean over folds of the variance between the fold's units."""
    plan, rows, weights = view.plan, view.run.rows, view.run.cell_weights
    assert rows is not None
    groups = None if rows.groups is None else plan.at_cells(rows.groups)
    weights = np.ones(plan.n_cells) if weights is None else weights
    unit_weight = weights.sum() / (plan.n_repeats * view.units.count)
    variances = []
    for split, cells in enumerate(plan.split_cells):
        cells = cells[weights[cells] > 0]
        values, shares = view.values[cells], weights[cells] / unit_weight
        sums: Array = shares * (values - shares @ values / shares.sum()) if len(cells) else values
        if groups is not None:
            sums = np.bincount(np.unique(groups[cells], return_inverse=True)[1], sums)
        if len(sums) <= ddof:
            raise FoldwiseError(
                f"The variance within {plan.name_split(split)} is undefined: it tests fewer than two "
                "rows or groups. Use variance='all_pairs'."
            )
        variances.append(sums @ sums / (len(sums) - ddof))
    return float(np.mean(variances))


def _normal(view: View, spread: float, level: float) -> Limits:
    count = view.units.count
    limits = symmetric(view.mean, spread / count, level, count - 1 if view.run.has_groups else math.inf)
    if not view.is_zero_one:
        return limits
    nonzero = np.count_nonzero(view.values)
    rare = min(nonzero, view.plan.n_cells - nonzero) / view.plan.n_repeats
    if rare >= _FEW_ERRORS:
        return limits
    message = f"The normal interval of {view.name} rests on {rare:.3g} rows that differ from the rest, too few for it."
    return limits.noting(Diagnostic("few-errors", f"{message} Use method 'inflated'."))


def _wald(view: View, level: float, *, variance: str = "all_pairs") -> Limits:
    """Repeats do not raise the number of rows: their variances are averaged."""
    if variance not in ("all_pairs", "within_fold"):
        raise unknown("variance", variance, ["all_pairs", "within_fold"])
    count = view.units.count
    if view.metric.per_fold:  # LeDell's interval, for rows or for groups
        return symmetric(float(view.scores.mean()), _within_folds(view, 0) / count, level)
    if variance == "all_pairs":
        spread = view.units.spread * (1 if view.run.has_groups else (count - 1) / count)
    elif view.plan.traits.hides_folds:
        raise FoldwiseError("variance='within_fold' needs the folds. Pass fold=, or use variance='all_pairs'.")
    else:
        spread = _within_folds(view, 1)
    return _normal(view, spread, level)


def _holdout(view: View, level: float) -> Limits:
    return _normal(view, view.units.spread, level)


WALD = Method(
    id="wald",
    basis="the normal approximation to the mean out-of-fold loss",
    compute=_wald,
    target="fold_models",
    heuristic=False,
    caveat="it holds in large samples for stable learners, and is too short for the refit",
    source="Bayle et al. (2020); for AUC, LeDell et al. (2015); with groups, Liang and Zeger (1986)",
    evidence="rows",
    suits=lambda plan: plan.traits.tests_every_row,
    design="K-fold CV",
    remedy="cv=10",
)
HOLDOUT = Method(
    id="holdout",
    basis="the normal approximation on the test set",
    compute=_holdout,
    target="fold_models",
    heuristic=False,
    caveat="it holds for a large test set, and describes the one model fitted to the training part",
    source="the central limit theorem",
    evidence="rows",
    suits=lambda plan: plan.traits.one_test_set or (plan.traits.hides_folds and plan.n_repeats == 1),
    design="one test set",
    remedy="cv=fw.designs.holdout(0.2)",
)
