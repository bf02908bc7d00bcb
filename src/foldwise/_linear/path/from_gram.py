"""Gaussian training sets from Gram matrices, which folds share: a training set is the total less its fold."""

from typing import Any

import numpy as np
from scipy import sparse

from foldwise._core.types import Array
from foldwise._linear.gram import Grams, table_of
from foldwise._linear.path.problem import Problem
from foldwise._linear.path.training import NO_PENALTY, Solution, TrainingSet, origin_of, variances_of
from foldwise._linear.quadratic import Quadratic

_LEAST_KEPT = 1e-4  # of a column's sum of squares; with less, the fold is summed about its own origin


def _variances(gram: Array) -> Array:
    return variances_of(gram[0] / gram[0, 0], gram.diagonal() / gram[0, 0])


class FromGram(TrainingSet):
    """`gram` is that of [1, X, y] less `origin`."""

    def __init__(self, problem: Problem, gram: Array, origin: Array) -> None:
        super().__init__(problem, origin, _variances(gram))
        self.quadratic = Quadratic(gram[:-1, :-1], gram[-1, :-1], self.shrink)
        self.quadratic.gram /= gram[0, 0]
        self.quadratic.moment *= (self.y_variance > 0) / gram[0, 0]
        self.quadratic.level += origin[-1]

    def _solve(self, l1: Array, l2: Array, start: Array | None, tolerance: float) -> tuple[Array, Array, Array]:
        start = None if start is None else start[0]
        path, converged = self.quadratic.solve(l1, l2, start, tolerance, self.y_variance, self.terms)
        return np.arange(path.shape[1]), path[:, None], converged

    def _entry(self) -> tuple[Array, Array]:
        own, _ = self.quadratic.solve(NO_PENALTY, NO_PENALTY, terms=self.terms.unpenalised_only())
        return own, self.quadratic.moment - own[:, 1:] @ self.quadratic.gram

    def explained(self, solution: Solution) -> Array:
        slopes = self._own(solution.intercepts, solution.slopes, solution.used)[:, 0, 1:]
        removed = ((2 * self.quadratic.moment - slopes @ self.quadratic.gram) * slopes).sum(axis=1)
        return np.asarray(removed / self.y_variance)


class GramSets:
    """Makes the training sets of a problem. `blocks` deals the rows into a first set of folds."""

    def __init__(self, problem: Problem, blocks: Array) -> None:
        self.problem = problem
        self.grams, self.origin = self._about(slice(None))
        self.grams.add_up(blocks, len(self.origin))
        self.whole = FromGram(problem, self.grams.total, self.origin)
        self.needs_digits = np.append(True, _variances(self.grams.total)[1:] > 0)

    def of(self, rows: Array) -> TrainingSet:
        weighty, gram = self.problem.training_rows(rows), self.grams.by_subtraction(rows)
        if gram is not None and self.grams.keeps(_LEAST_KEPT, gram)[self.needs_digits].all():
            return FromGram(self.problem, gram, self.origin)
        grams, origin = self._about(weighty)
        return FromGram(self.problem, grams.of(weighty), origin)

    def _about(self, rows: Array | slice) -> tuple[Grams, Array]:
        """The table's Gram matrices about the centre of some rows, and that centre."""
        X, y, weights = self.problem.X, self.problem.y - self.problem.offset, self.problem.weights
        origin = origin_of(X[rows], y[rows], weights[rows])

        def table(some: Array) -> Any:
            """Made when it is needed: unlike the refits, the path never holds a second X."""
            return table_of(self.problem.features(some), y[some], origin)

        if sparse.issparse(X):
            return Grams(table, len(y), weights, rows_at_once=len(y)), origin
        return Grams(table, len(y), None if (weights == 1).all() else weights), origin
