"""Training sets that keep their rows: binomial, Poisson, and gaussian with too many columns for one Gram matrix."""

import math

import numpy as np
from scipy import sparse
from scipy.special import logit, logsumexp

from foldwise._core.types import Array
from foldwise._fit.path.problem import Problem
from foldwise._fit.path.training import Solution, Training, moved, origin_of, variances_of
from foldwise._linear.families import GAUSSIAN, POISSON, Response
from foldwise._linear.newton import damped_newton
from foldwise._linear.working_set import solve_path


class FromRows(Training):
    def __init__(self, problem: Problem, rows: Array) -> None:
        rows = problem.weighty(rows)
        self.response = response = problem.response(rows)
        X = problem.X[rows]
        self.origin = origin_of(X, response.weights)
        if sparse.issparse(X):
            columns = sparse.vstack([np.ones((1, len(rows))), moved(X, self.origin).T], "csr")
            squares = columns.power(2) @ response.weights
        else:
            columns = np.empty((X.shape[1] + 1, len(rows)))
            columns[0] = 1
            np.subtract(X.T, self.origin[:, None], out=columns[1:])
            squares = np.einsum("ji,ji,i->j", columns, columns, response.weights)
        super().__init__(problem, (columns @ response.weights)[1:], squares[1:], _spread(response))
        if sparse.issparse(X):
            columns.data *= np.repeat(np.append(1, self.shrink), np.diff(columns.indptr))
        else:
            columns[1:] *= self.shrink[:, None]
        self.columns, self.null_intercept = columns, _null_intercept(response)

    def steepest_slope(self) -> float:
        residuals = self.response.residuals(np.array(self.null_intercept))
        return float(np.abs(self.columns @ residuals)[1:].max()) if _spread(self.response) else 0.0

    def solve(self, lambdas: Array, tolerance: float, start: Array | None = None) -> Solution:
        if start is None:
            start = np.append(self.null_intercept, np.zeros(len(self.shrink)))
        else:
            start = np.append(start[0] + start[1:] @ self.origin, self._scaled(start[1:]))
        l1, l2 = lambdas * self.l1_ratio, lambdas * self.l2_ratio
        used, path, converged = solve_path(self.columns, self.response, l1, l2, start, tolerance)
        used = used[1:] - 1
        slopes = path[:, 1:] * self.shrink[used]
        return Solution(path[:, 0] - slopes @ self.origin[used], used, slopes, converged)

    def explained(self, solution: Solution) -> Array:
        intercepts = solution.intercepts + solution.slopes @ self.origin[solution.used]
        columns, slopes = self.columns[solution.used + 1], self._scaled(solution.slopes, solution.used)
        deviances = [self.response.deviance(row @ columns + at) for row, at in zip(slopes, intercepts, strict=True)]
        return np.asarray(1 - np.array(deviances) / self.response.deviance(np.array(self.null_intercept)))


def _spread(response: Response) -> float:
    if response.family is not GAUSSIAN:
        return 1.0
    target = response.y - response.offset
    target -= target @ response.weights
    return math.sqrt(variances_of(target @ response.weights, target**2 @ response.weights))


def _null_intercept(response: Response) -> float:
    mean, shift = response.y @ response.weights, response.offset @ response.weights
    if response.family is GAUSSIAN:
        return float(mean - shift)
    if response.family is POISSON:
        return float(math.log(mean) - logsumexp(response.offset, b=response.weights))
    guess = np.array([logit(mean) - shift])
    if response.offset.any():
        guess = damped_newton(np.ones((1, len(response.y))), response, 0.0, 0.0, guess, 1e-12)[0]
    return float(guess[0])
