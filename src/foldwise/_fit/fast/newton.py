"""One penalised logistic fit, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from foldwise._core.types import Array
from foldwise._fit.fast.matrix import Matrix
from foldwise._fit.fast.solve import rounding_floor, solve_above, with_diagonal
from foldwise._fit.fast.sparse_optimum import sparse_optima

_MOST_STEPS = 60
_LAST_STEP = 1e-6  # the error after a step is about its square
_SAFE_STEP = 1e-3  # below this the objective's rounding could hide a gain
_SELF_CORRECTING = 0.01  # each step mends the last one's rounding, so a flatter Hessian will do
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Penalty:
    """On the coefficients of the features as the estimator gets them, beside the summed log loss."""

    l1: float
    l2: float


def curvature(design: Array, weights: Array, scores: Array) -> Array:
    """The Hessian of the summed log loss."""
    root = np.sqrt(weights) / (2 * np.cosh(scores / 2))
    hessian = np.zeros((design.shape[1],) * 2)
    for start in range(0, len(design), _ROWS_AT_ONCE):
        part = design[start : start + _ROWS_AT_ONCE] * root[start : start + _ROWS_AT_ONCE, None]
        hessian += part.T @ part
    return hessian


def newton(matrix: Matrix, weights: Array, units: Array, penalty: Penalty, start: Array) -> Array | None:
    """The optimum; None if it is not unique or lies at infinity, as with separable classes."""
    design, y, floor = matrix.design, matrix.y, _SELF_CORRECTING * rounding_floor(matrix)

    def objective(coefficients: Array, scores: Array) -> float:
        sizes = np.abs(coefficients[-len(units) :] / units)
        losses = np.log1p(np.exp(-np.abs(scores))) + np.maximum(scores, 0) - y * scores
        return float(weights @ losses + penalty.l1 * sizes.sum() + penalty.l2 * (sizes @ sizes) / 2)

    coefficients, scores = start, design @ start
    value = objective(coefficients, scores)
    for _ in range(_MOST_STEPS):
        hessian = curvature(design, weights, scores)
        moment = hessian @ coefficients + (weights * (y - 1 / (1 + np.exp(-scores)))) @ design
        if penalty.l1:
            l1, l2 = np.array([[penalty.l1], [penalty.l2]])
            goal, sure = sparse_optima(hessian, moment, units, l1, l2, floor, coefficients)
        else:
            goal, sure = solve_above(with_diagonal(hessian[None], penalty.l2 / units**2), moment[None], floor)
        step = goal[0] - coefficients
        if not (sure[0] and np.isfinite(step).all()):
            return None
        if np.linalg.norm(step) < _LAST_STEP:
            return np.asarray(goal[0])
        while True:
            scores = design @ (coefficients + step)
            reached = objective(coefficients + step, scores)
            if reached <= value or np.linalg.norm(step) < _SAFE_STEP:
                break
            step /= 2
        coefficients, value = coefficients + step, reached
    return None
