"""The elastic net of any family on a given set of columns.

`columns` holds a row for each coefficient, the first of them all ones for the intercept. A dense one is
solved through its Gram matrix, and a sparse one column by column.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from foldwise._core.types import Array
from foldwise._linear.families import BINOMIAL, GAUSSIAN, POISSON, Response
from foldwise._linear.gram import weighted_gram
from foldwise._linear.kernels.column_descent import descend_columns
from foldwise._linear.kernels.gram_descent import descend, extrapolation
from foldwise._linear.kernels.tracking import track
from foldwise._linear.newton import Penalty, damped_newton
from foldwise._linear.quadratic import Quadratic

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
        if is_dense and response.family in (BINOMIAL, POISSON):  # those that are compiled
            peaks = np.maximum(columns.max(axis=1), -columns.min(axis=1))
            rows = (response.y, response.weights, response.offset)
            k = track(columns, peaks, *rows, response.family is BINOMIAL, l1, l2, tolerance, path, k)
        if k < len(l1):
            guess = path[max(k - 1, 0)]
            if not is_dense and (reach := extrapolation(l1, l2, k)):
                onward = guess + reach * (guess - path[k - 2])
                guess = np.where(onward * guess > 0, onward, 0.0)
            path[k : k + 2], converged[k] = solve_one(columns, response, Penalty(l1[k], l2[k]), guess, tolerance)
            k += 1
    return path, converged


def _least_squares(
    columns: Array, response: Response, l1: Array, l2: Array, start: Array, tolerance: float
) -> tuple[Array, Array]:
    target, weights = response.y - response.offset, response.weights
    target -= (level := target @ weights)
    quadratic = Quadratic(weighted_gram(columns.T, weights), columns @ (weights * target), np.ones(len(start) - 1))
    quadratic.level += level
    return quadratic.solve(l1, l2, start, tolerance, target**2 @ weights)


def solve_one(columns: Any, response: Response, penalty: Penalty, start: Array, tolerance: float) -> tuple[Array, bool]:
    if sparse.issparse(columns):
        tolerance = float(np.clip(100 * tolerance, *_TOLERANCES_BY_COLUMN))
    if response.family is GAUSSIAN:  # here the predictor has the units of y
        tolerance *= float(np.std(response.y - response.offset))

    def optimum(beta: Array, curvatures: Array, residuals: Array) -> tuple[Array, bool]:
        enough, beta = tolerance * math.sqrt(curvatures.sum()), beta.copy()
        if sparse.issparse(columns):
            return descend_columns(columns, curvatures, residuals, beta, penalty, enough)
        return beta, descend(weighted_gram(columns.T, curvatures), beta, columns @ residuals, *penalty, enough, 1)

    def is_last(_: Array, change: Array, curvatures: Array) -> bool:
        """A Newton step leaves an error of about its square."""
        return response.family is GAUSSIAN or curvatures @ change**2 <= curvatures.sum() * tolerance / 100

    return damped_newton(
        columns, response, start, penalty=lambda b: penalty.of(b[1:]), optimum=optimum, is_last=is_last
    )
