"""The elastic net of any family on a given set of columns: through Hessians where they pay, and else without."""

import math

import numpy as np
from scipy import sparse

from foldwise._core.types import Array
from foldwise._linear.descent import Precision, extrapolations, follow
from foldwise._linear.gram import weighted_gram
from foldwise._linear.likelihoods import Binomial, Gaussian, Tweedie
from foldwise._linear.newton import damped_newton
from foldwise._linear.path.objective import Objective
from foldwise._linear.path.proximal import proximal_gradient
from foldwise._linear.path.tracking import track
from foldwise._linear.penalty import Penalty
from foldwise._linear.quadratic import Quadratic

LARGEST_GRAM = 2500
MOST_CELLS_MADE_DENSE = 2**19
_DENSE_ENOUGH = 0.1
_SWEEPS_PER_HESSIAN_SWEEP = 4  # a Hessian may have this many times the entries of the sparse columns
_TOLERANCES_WITHOUT_HESSIAN = (1e-7, 1e-5)  # with no exact solve to finish, each digit costs many sweeps


def solve_columns(objective: Objective, l1: Array, l2: Array, start: Array, tolerance: float) -> tuple[Array, Array]:
    """Minimise deviance / 2 + l1 |b|_1 + l2 |b|^2 / 2 for each pair of penalties, the largest first.

    Returns the coefficients, a line for each penalty, and whether each line converged.
    """
    objective, has_hessian = _in_best_form(objective)
    if not has_hessian:
        return _without_hessian(objective, l1, l2, start, float(np.clip(100 * tolerance, *_TOLERANCES_WITHOUT_HESSIAN)))
    if isinstance(objective.response, Gaussian):
        return _least_squares(objective, l1, l2, start, tolerance)
    path, converged = np.zeros((len(l1), len(start))), np.ones(len(l1), bool)
    path[0], k = start, 0
    while k < len(l1) and (k := k + track(objective, l1[k:], l2[k:], tolerance, path[k:])) < len(l1):
        guess = path[k - 1] if k else start
        path[k : k + 2], converged[k] = _newton(objective, Penalty(l1[k], l2[k]), guess, tolerance)
        k += 1
    return path, converged


def _in_best_form(objective: Objective) -> tuple[Objective, bool]:
    """Dense or sparse, and whether to use its Hessian."""
    size, cells = objective.size, objective.size * objective.rows
    if size > LARGEST_GRAM:
        return objective.with_blocks(sparse.csr_array) if _has_free_rows(objective) else objective, False
    if not objective.is_sparse:
        return objective, True
    entries = sum(block.nnz for block in objective.blocks)
    if cells <= max(MOST_CELLS_MADE_DENSE, entries / _DENSE_ENOUGH):
        return objective.with_blocks(lambda block: block.toarray()), True
    return objective, size**2 <= _SWEEPS_PER_HESSIAN_SWEEP * entries


def _has_free_rows(objective: Objective) -> bool:
    """Whether the likelihood is a sum over the entries of the linear predictor, as descent on the columns needs."""
    return isinstance(objective.response, Gaussian | Binomial | Tweedie)


def _least_squares(objective: Objective, l1: Array, l2: Array, start: Array, tolerance: float) -> tuple[Array, Array]:
    (columns,), weights, level = objective.blocks, objective.response.weights, objective.response.intercept()[0]
    target = objective.response.y - level
    quadratic = Quadratic(weighted_gram(columns.T, weights), columns @ (weights * target), np.ones(len(start) - 1))
    quadratic.level += level
    return quadratic.solve(l1, l2, start, tolerance, target**2 @ weights, objective.terms.take(slice(1, None)))


def _without_hessian(objective: Objective, l1: Array, l2: Array, start: Array, tolerance: float) -> tuple[Array, Array]:
    path, converged = np.tile(start, (len(l1), 1)), np.ones(len(l1), bool)
    for k, reach in enumerate(-extrapolations(l1, l2)[:, 1]):
        guess, penalty = path[max(k - 1, 0)], Penalty(l1[k], l2[k])
        if reach:
            onward = (guess + reach * (guess - path[k - 2])).clip(objective.terms.lower, objective.terms.upper)
            guess = np.where(onward * guess > 0, onward, 0.0)
        if _has_free_rows(objective):
            path[k], converged[k] = _newton(objective, penalty, guess, tolerance, by_column=True)
        else:
            path[k], converged[k] = proximal_gradient(objective, penalty, guess, tolerance)
    return path, converged


def _newton(
    objective: Objective, penalty: Penalty, start: Array, tolerance: float, by_column: bool = False
) -> tuple[Array, bool]:
    response, terms = objective.response, objective.terms
    if is_gaussian := isinstance(response, Gaussian):  # here the predictor has the units of y
        tolerance *= float(np.std(response.y))
    l1, l2 = np.array(penalty)[:, None]

    def optimum(beta: Array, curvatures: Array, residuals: Array) -> tuple[Array, bool]:
        if by_column:
            from foldwise._linear.kernels.column_descent import descend_columns

            enough = tolerance * math.sqrt(curvatures.sum())
            return descend_columns(objective.blocks[0], curvatures, residuals, beta, penalty, terms, enough)
        (hessian, curvature), slope = objective.hessian(beta), objective.along_columns(residuals)
        goal, converged = follow(hessian, beta, slope, l1, l2, terms, Precision(tolerance, curvature))
        return goal[0], bool(converged[0])

    def is_last(_: Array, change: Array, curvatures: Array) -> bool:
        """A Newton step leaves an error of about its square."""
        return is_gaussian or bool((curvatures * change**2).sum() <= curvatures.sum() * tolerance / 100)

    return damped_newton(
        objective.linear,
        response,
        start,
        penalty=lambda beta: penalty.of(beta, terms.factors),
        optimum=optimum,
        is_last=is_last,
    )
