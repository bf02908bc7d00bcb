"""Nested CV (Bates, Hastie and Tibshirani 2024): CV's own error, estimated by a CV inside each fold."""

import math

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, unknown
from foldwise._core.plan import Role
from foldwise._core.types import Array
from foldwise._core.view import View
from foldwise._inference.method import Limits, Method, symmetric


class _Sums:
    """Per split: the weight, the mean, and the scatter of its units about any centre."""

    def __init__(self, view: View) -> None:
        plan, rows, weights = view.plan, view.run.rows, view.run.cell_weights
        assert rows is not None
        self.centre = float(view.values[: plan.cell_start[1]].mean())  # keeps the squares small
        split: Array = plan.cell_split
        totals: Array = view.values - self.centre
        totals = totals if weights is None else totals * weights
        if rows.groups is not None:
            pairs, unit = np.unique(split * rows.count + plan.at_cells(rows.groups), return_inverse=True)
            split, totals, weights = (
                pairs // rows.count,
                np.bincount(unit, totals),
                1.0 * np.bincount(unit, weights),
            )

        def by_split(values: Array | None) -> Array:
            return np.bincount(split, values, plan.n_splits)

        self.total, self._squares = by_split(totals), by_split(totals * totals)
        if weights is None:
            assert plan.test_sizes is not None
            self.units = self.weight = self._weight_squares = plan.test_sizes.astype(float)
            self._cross = self.total
        else:
            self.units, self.weight = by_split(1.0 * (weights > 0)), by_split(weights)
            self._cross, self._weight_squares = by_split(weights * totals), by_split(weights * weights)

    def mean(self, splits: Array) -> float:
        return float(self.total[splits].sum() / self.weight[splits].sum())

    def scatter(self, splits: Array, around: Array | float) -> Array:
        scatter: Array = (
            self._squares[splits] - 2 * around * self._cross[splits] + around**2 * self._weight_squares[splits]
        )
        return np.maximum(scatter, 0)


def _error_of_cv(view: View, sums: _Sums) -> float:
    """The mean squared gap between inner CV and the outer fold, less the outer fold's own noise."""
    plan = view.plan
    inner = np.flatnonzero(plan.role == Role.INNER)
    main = np.flatnonzero(plan.role == Role.MAIN)
    outer = plan.split_start[main[np.searchsorted(plan.repeat[main], plan.repeat[inner])]] + plan.outer_fold[inner]
    units = sums.units[outer]
    if units.min() < 2:
        raise FoldwiseError("Nested CV needs at least two rows or groups in every fold. Use fewer folds.")
    inside = np.bincount(plan.split_draw, sums.total)[inner] / np.bincount(plan.split_draw, sums.weight)[inner]
    outside = sums.total[outer] / sums.weight[outer]
    noise = sums.scatter(outer, outside) / sums.weight[outer] ** 2 * units / (units - 1)
    return max(0.0, float(np.mean((inside - outside) ** 2 - noise)))


def _clip_note(inflation: float, folds: int) -> tuple[Diagnostic, ...]:
    if 1 < inflation < math.sqrt(folds):
        return ()
    limit = "lower limit, the plain SE" if inflation <= 1 else f"upper limit, sqrt({folds}) times the plain SE"
    message = f"The standard error of nested CV sits on its {limit}, so nesting told little. Add repeats."
    return (Diagnostic("se-clipped", message),)


def _nested(view: View, level: float, *, variant: str = "mlr3inferr", bias: bool = True) -> Limits:
    """`variant="authors"` follows the nestedcv package; `bias=False` leaves out the correction."""
    if variant not in ("mlr3inferr", "authors"):
        raise unknown("variant", variant, ["mlr3inferr", "authors"])
    plan, rows, sums, authors = view.plan, view.run.rows, _Sums(view), variant == "authors"
    assert rows is not None
    folds, role = int(plan.folds[0]), plan.role[plan.split_draw]
    inner, extra = role == Role.INNER, role == Role.EXTRA
    count = rows.n_units
    if rows.weights is not None:
        count = int(sums.units[:folds].sum())
    inside, outside = sums.mean(inner), sums.mean(role == Role.MAIN)

    units = sums.units[inner].sum()
    sd = math.sqrt(sums.scatter(inner, inside).sum() / (units - 1)) * units / sums.weight[inner].sum()
    plain_se = sd / math.sqrt(count)
    trained = (count * (folds - 1) // folds) / count if authors else (folds - 1) / folds
    inflation = math.sqrt(trained * _error_of_cv(view, sums)) / plain_se if plain_se else 1.0
    notes = _clip_note(inflation, folds)
    inflation = min(max(inflation, 1), math.sqrt(folds))

    plain_cv = sums.mean(extra) if authors and extra.any() else outside
    if authors and bias and not extra.any():
        message = "The authors estimate the bias from extra plain runs; the outer folds stood in. See plain_runs."
        notes += (Diagnostic("no-plain-runs", message),)
    shift = (1 + ((folds - 2) / folds) ** (1.5 if authors else 1)) * (inside - plain_cv) if bias else 0.0
    estimate = sums.centre + (inside - shift if bias or authors else outside)
    limits = symmetric(estimate, (inflation * plain_se) ** 2, level)
    return limits.noting(*notes, inflation=inflation, bias=shift, inner_mean=sums.centre + inside, inner_sd=sd)


NESTED = Method(
    id="nested",
    basis="nested cross-validation",
    compute=_nested,
    target="refit",
    heuristic=True,
    caveat="its variance estimate is noisy with few repeats, and its bias correction extrapolates",
    source="Bates, Hastie and Tibshirani (2024)",
    evidence="losses",
    suits=lambda plan: plan.traits.inner_folds,
    design="nested CV",
    remedy="cv=fw.designs.nested(5, 25)",
    all_draws=True,
)
