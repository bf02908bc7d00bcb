"""Gaussian training sets from sums of products, which folds share: a training set is the total less its fold."""

import math
from functools import reduce

import numpy as np
from scipy import sparse

from foldwise._core.types import Array
from foldwise._fit.path.problem import Problem
from foldwise._fit.path.training import Solution, Training, moved, origin_of, variances_of
from foldwise._linear.gram_descent import solve_gram

_ROWS_AT_ONCE = 1024
_MOST_SUMS_KEPT = 2**23
# A column that keeps less of its sum of squares than this would lose too many digits to the subtraction.
_LEAST_KEPT = 1e-4


class FromMoments(Training):
    """`sums` are the weighted products of [X, y, 1], with X and y taken from `origin`."""

    def __init__(self, problem: Problem, sums: Array, origin: Array) -> None:
        means, squares = sums[-1, :-1] / sums[-1, -1], sums.diagonal()[:-1] / sums[-1, -1]
        self.y_variance = float(variances_of(means, squares)[-1])
        super().__init__(problem, means[:-1], squares[:-1], math.sqrt(self.y_variance))
        self.centre = origin + means
        factors = np.append(self.shrink, self.y_variance > 0)
        products = sums[:-1, :-1] / sums[-1, -1]
        products -= np.outer(means, means)
        products *= np.outer(factors, factors)
        self.gram, self.moment = products[:-1, :-1].copy(), products[-1, :-1].copy()

    def steepest_slope(self) -> float:
        return float(np.abs(self.moment).max())

    def solve(self, lambdas: Array, tolerance: float, start: Array | None = None) -> Solution:
        l1, l2 = lambdas * self.l1_ratio, lambdas * self.l2_ratio
        start = None if start is None else self._scaled(start[1:])
        slopes, converged = solve_gram(
            self.gram, self.moment, l1, l2, tolerance=tolerance, start=start, y_variance=self.y_variance
        )
        slopes *= self.shrink
        return Solution(self.centre[-1] - slopes @ self.centre[:-1], np.arange(len(self.shrink)), slopes, converged)

    def explained(self, solution: Solution) -> Array:
        slopes = self._scaled(solution.slopes)
        return np.asarray(((2 * self.moment - slopes @ self.gram) * slopes).sum(axis=1) / self.y_variance)


class Moments:
    """`blocks` deals the rows into a first set of folds, whose sums make up the total and then serve again."""

    def __init__(self, problem: Problem, blocks: Array) -> None:
        self.problem, self.target = problem, problem.y - problem.offset
        self.rows = problem.weighty(np.arange(len(self.target)))
        self.origin = self._origin(slice(None))
        labels = np.unique(blocks := blocks[self.rows])
        is_affordable = len(labels) * len(self.origin) ** 2 <= _MOST_SUMS_KEPT
        parts = [self.rows[blocks == label] for label in labels] if is_affordable else [self.rows]
        self.known = {part.tobytes(): self._sums(part, self.origin) for part in parts}
        self.total: Array = reduce(np.add, self.known.values())

    def whole(self) -> Training:
        return FromMoments(self.problem, self.total, self.origin)

    def training(self, rows: Array) -> Training:
        rows = self.problem.weighty(rows)
        copies = np.bincount(rows, minlength=len(self.target))[self.rows]
        if copies.max() == 1 and 2 * len(rows) > len(self.rows):
            left_out = self.rows[copies == 0]
            known = self.known.get(left_out.tobytes())
            sums = self.total - (self._sums(left_out, self.origin) if known is None else known)
            if self._keeps_its_digits(sums):
                return FromMoments(self.problem, sums, self.origin)
        origin = self._origin(rows)
        return FromMoments(self.problem, self._sums(rows, origin), origin)

    def _keeps_its_digits(self, sums: Array) -> bool:
        if sums[-1, -1] < _LEAST_KEPT * self.total[-1, -1]:
            return False
        varies = variances_of(self.total[-1] / self.total[-1, -1], self.total.diagonal() / self.total[-1, -1]) > 0
        kept = sums.diagonal() - sums[-1] ** 2 / sums[-1, -1]
        return bool((kept >= _LEAST_KEPT * self.total.diagonal())[varies].all())

    def _origin(self, rows: Array | slice) -> Array:
        X, weights = self.problem.X[rows], self.problem.weights[rows]
        return np.append(origin_of(X, weights), origin_of(self.target[rows], weights))

    def _sums(self, rows: Array, origin: Array) -> Array:
        X, root = self.problem.X, np.sqrt(self.problem.weights[rows])[:, None]
        last = np.column_stack([self.target[rows] - origin[-1], np.ones(len(rows))])
        if sparse.issparse(X):
            table = sparse.hstack([moved(X[rows], origin[:-1]), last], "csr").multiply(root).tocsr()
            return np.asarray((table.T @ table).toarray())
        sums, is_weighted = np.zeros((len(origin) + 1, len(origin) + 1)), (root != 1).any()
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            table = np.empty((len(rows[some]), len(sums)))
            np.subtract(X[rows[some]], origin[:-1], out=table[:, :-2])
            table[:, -2:] = last[some]
            if is_weighted:
                table *= root[some]
            sums += table.T @ table
        return sums
