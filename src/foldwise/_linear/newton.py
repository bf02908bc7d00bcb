"""The elastic net of any family on a given set of columns.

`columns` holds a row for each coefficient, the first of them all ones for the intercept. A dense one is
solved through its Gram matrix, and a sparse one column by column.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from foldwise._core.types import Array
from foldwise._linear.column_descent import descend_columns, penalty
from foldwise._linear.families import BINOMIAL, GAUSSIAN, Response
from foldwise._linear.gram_descent import descend, extrapolation, solve_gram
from foldwise._linear.tracking import track

_MOST_STEPS = 60
_MOST_HALVINGS = 60
_TOLERANCES_BY_COLUMN = (1e-7, 1e-5)  # with no exact solve to finish, each digit costs many sweeps


def solve_columns(
    columns: Any, response: Response, l1: Array, l2: Array, start: Array, tolerance: float
) -> tuple[Array, Array]:
    """Minimise deviance / 2 + l1 |b|_1 + l2 |b|^2 / 2 for each pair of penalties, the largest first.

    Returns the coefficients, a row for each penalty, and whether each row converged.
    """
    is_dense = not sparse.issparse(columns)
    if is_dense and response.family is GAUSSIAN:
        return _least_squares(columns, response, l1, l2, start, tolerance)
    path, converged = np.tile(start, (len(l1), 1)), np.ones(len(l1), bool)
    k = 0
    while k < len(l1):
        if is_dense:
            rows = (response.y, response.weights, response.offset)
            k = track(columns, *rows, response.family is BINOMIAL, l1, l2, tolerance, path, k)
        if k < len(l1):
            guess = path[max(k - 1, 0)]
            if not is_dense and (reach := extrapolation(l1, l2, k)):
                onward = guess + reach * (guess - path[k - 2])
                guess = np.where(onward * guess > 0, onward, 0.0)
            path[k : k + 2], converged[k] = damped_newton(columns, response, l1[k], l2[k], guess, tolerance)
            k += 1
    return path, converged


def _least_squares(
    columns: Array, response: Response, l1: Array, l2: Array, start: Array, tolerance: float
) -> tuple[Array, Array]:
    target, root = response.y - response.offset, np.sqrt(response.weights)
    means, level = columns[1:] @ response.weights, target @ response.weights
    centred = columns[1:] - means[:, None]
    centred *= root
    target = root * (target - level)
    slopes, converged = solve_gram(
        centred @ centred.T, centred @ target, l1, l2, tolerance=tolerance, start=start[1:], y_variance=target @ target
    )
    return np.column_stack([level - slopes @ means, slopes]), converged


def damped_newton(
    columns: Any, response: Response, l1: float, l2: float, beta: Array, tolerance: float
) -> tuple[Array, bool]:
    """One penalty, from any start: each step is halved until the objective falls."""

    def objective(beta: Array, linear: Array) -> float:
        return float(response.deviance(linear)) / 2 + penalty(beta, l1, l2)

    if sparse.issparse(columns):
        tolerance = float(np.clip(100 * tolerance, *_TOLERANCES_BY_COLUMN))
    if response.family is GAUSSIAN:  # here the predictor has the units of y
        tolerance *= float(np.std(response.y - response.offset))
    linear = beta @ columns
    value = objective(beta, linear)
    for _ in range(_MOST_STEPS):
        curvatures = response.curvatures(linear)
        if not (total := curvatures.sum()):
            break
        enough = tolerance * math.sqrt(total)
        optimum, solved = _quadratic_optimum(columns, curvatures, response.residuals(linear), beta, l1, l2, enough)
        step = optimum - beta
        change = step @ columns
        # A Newton step leaves an error of about its square.
        if response.family is GAUSSIAN or curvatures @ change**2 <= total * tolerance / 100:
            return optimum, solved
        for halvings in range(_MOST_HALVINGS):
            share = 0.5**halvings
            if (trial := objective(beta + share * step, linear + share * change)) <= value * (1 + 1e-10):
                break
        else:
            break
        beta, linear, value = beta + share * step, linear + share * change, trial
        if not solved:
            break
    return beta, False


def _quadratic_optimum(
    columns: Any, curvatures: Array, residuals: Array, beta: Array, l1: float, l2: float, tolerance: float
) -> tuple[Array, bool]:
    if sparse.issparse(columns):
        return descend_columns(columns, curvatures, residuals, beta, l1, l2, tolerance)
    rooted, optimum = columns * np.sqrt(curvatures), beta.copy()
    return optimum, descend(rooted @ rooted.T, optimum, columns @ residuals, l1, l2, tolerance, 1)
