"""Penalised weighted least squares by coordinate descent on the columns, where a Gram matrix would be too large."""

import math
from typing import Any

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.kernels import compiled, unsigned
from foldwise._linear.penalty import Penalty, Terms

_MOST_ROUNDS = 2000
_SWEEPS_PER_ROUND = 8


def descend_columns(
    columns: Any, curvatures: Array, residuals: Array, start: Array, penalty: Penalty, terms: Terms, tolerance: float
) -> tuple[Array, bool]:
    """The optimum of the quadratic that has these weighted `residuals` at `start`, and whether it was reached.

    `columns` is a CSR matrix with a row for each coefficient. The first is the intercept's, which is solved
    along with every other, as if the columns were centred.
    """
    total, layout = curvatures.sum(), (columns.data, columns.indices, columns.indptr)
    means, spreads = np.zeros(len(start)), np.zeros(len(start))
    _measure(*layout, curvatures, total, means, spreads)
    beta, residuals = start.copy(), residuals.copy()
    trail, converged = np.empty((_SWEEPS_PER_ROUND + 1, len(beta))), False
    for _ in range(_MOST_ROUNDS):
        _sweeps(*layout, curvatures, residuals, means, spreads, beta, *penalty, *terms, trail)
        steps = np.diff(trail, axis=0)
        products = (steps * spreads) @ steps.T
        if converged := bool(products[-1, -1] <= tolerance**2):
            break
        # Anderson's extrapolation: the mix of the last sweeps whose steps cancel best.
        mix = np.linalg.solve(products + 1e-12 * products.trace() * np.eye(len(steps)), np.ones(len(steps)))
        leap = mix @ trail[1:] / mix.sum()
        leap[1:] *= leap[1:] * beta[1:] > 0
        leap = leap.clip(terms.lower, terms.upper)
        change = (leap - beta) @ columns
        centred = change - curvatures @ change / total
        gain = centred @ (residuals - curvatures * centred / 2)
        if gain > penalty.of(leap, terms.factors) - penalty.of(beta, terms.factors):
            beta, residuals = leap, residuals - curvatures * change
    beta[0] += residuals.sum() / total
    return beta, converged


@compiled
def _measure(
    values: Array, rows: Array, starts: Array, curvatures: Array, total: float, means: Array, spreads: Array
) -> None:
    """The weighted mean and centred sum of squares of each column but the intercept's."""
    for j in range(1, len(means)):
        first = second = 0.0
        for at in range(unsigned(starts[j]), unsigned(starts[j + 1])):
            weighted = values[at] * curvatures[unsigned(rows[at])]
            first += weighted
            second += weighted * values[at]
        means[j], spreads[j] = first / total, second - first * first / total


@compiled
def _sweeps(
    values: Array,
    rows: Array,
    starts: Array,
    curvatures: Array,
    residuals: Array,
    means: Array,
    spreads: Array,
    beta: Array,
    l1: float,
    l2: float,
    factors: Array,
    lower: Array,
    upper: Array,
    trail: Array,
) -> None:
    """Record `beta` in `trail` before and after each sweep. Only the first and the last look at zeros."""
    total = 0.0
    for i in range(len(residuals)):
        total += residuals[i]
    for sweep in range(len(trail)):
        for j in range(len(beta)):
            if sweep and spreads[j] > 0 and (beta[j] != 0 or sweep == 1 or sweep == len(trail) - 1):
                pull = spreads[j] * beta[j] - means[j] * total
                for at in range(unsigned(starts[j]), unsigned(starts[j + 1])):
                    pull += values[at] * residuals[unsigned(rows[at])]
                excess = abs(pull) - l1 * factors[j]
                value = math.copysign(excess, pull) / (spreads[j] + l2 * factors[j]) if excess > 0 else 0.0
                value = lower[j] if value < lower[j] else upper[j] if value > upper[j] else value
                change = value - beta[j]
                if change:
                    beta[j] = value
                    for at in range(unsigned(starts[j]), unsigned(starts[j + 1])):
                        fall = change * values[at] * curvatures[unsigned(rows[at])]
                        residuals[unsigned(rows[at])] -= fall
                        total -= fall
            trail[sweep, j] = beta[j]
