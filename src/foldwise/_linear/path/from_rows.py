"""Training sets that keep their rows: any family but the gaussian, and that with too many columns for a Gram matrix."""

import numpy as np
from scipy import sparse

from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._linear.families import GAUSSIAN, Response
from foldwise._linear.gram import table_of
from foldwise._linear.newton import Penalty
from foldwise._linear.path.columns import solve_one
from foldwise._linear.path.problem import Problem
from foldwise._linear.path.training import Solution, TrainingSet, origin_of, variances_of
from foldwise._linear.path.working_set import solve_path


class FromRows(TrainingSet):
    def __init__(self, problem: Problem, rows: Array) -> None:
        rows = problem.weighty(rows)
        X, y, weights = problem.X[rows], problem.y[rows], problem.weights[rows]
        if not problem.family.has_fit(y):
            raise FoldwiseError(problem.family.no_fit)
        weights /= weights.sum()
        self.response = Response(problem.family, y, weights, problem.offset[rows])
        target = y - self.response.offset
        origin = origin_of(X, target, weights)
        table = table_of(X, target, origin, "F").T
        squares = table.power(2) @ weights if sparse.issparse(X) else np.einsum("ji,ji,i->j", table, table, weights)
        super().__init__(problem, origin, variances_of(table @ weights, squares))
        self.columns, factors = table[:-1], np.append(1, self.shrink)
        if sparse.issparse(X):
            self.columns.data *= factors[self.columns.indices]
            self.columns = self.columns.tocsr()
        else:
            self.columns *= factors[:, None]
        self.null_intercept = _null_intercept(self.response)

    def _solve(self, l1: Array, l2: Array, start: Array | None, tolerance: float) -> tuple[Array, Array, Array]:
        start = np.append(self.null_intercept, np.zeros(len(self.shrink))) if start is None else start
        return solve_path(self.columns, self.response, l1, l2, start, tolerance)

    def steepest_slope(self) -> float:
        residuals = self.response.residuals(self.null_intercept)
        return float(np.abs(self.columns @ residuals)[1:].max()) if self.y_variance else 0.0

    def explained(self, solution: Solution) -> Array:
        columns, fits = self.columns[solution.used + 1], self._own(solution.intercepts, solution.slopes, solution.used)
        deviances = [self.response.deviance(slopes @ columns + at) for at, slopes in zip(*fits, strict=True)]
        return np.asarray(1 - np.array(deviances) / self.response.deviance(self.null_intercept))


def _null_intercept(response: Response) -> Array:
    guess = np.array([response.family.intercept(response.y, response.weights, response.offset)])
    if response.family is GAUSSIAN or not response.offset.any():
        return guess
    return solve_one(np.ones((1, len(response.y))), response, Penalty(0.0, 0.0), guess, 1e-12)[0]
