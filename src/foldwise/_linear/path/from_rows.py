"""Training sets that keep their rows: any family but the gaussian, and that with too many columns for a Gram matrix."""

import numpy as np
from scipy import sparse

from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._linear.families import BINOMIAL, COX, GAUSSIAN
from foldwise._linear.gram import table_of
from foldwise._linear.likelihoods import Tweedie
from foldwise._linear.path.columns import solve_columns
from foldwise._linear.path.objective import Objective
from foldwise._linear.path.problem import Problem
from foldwise._linear.path.training import NO_PENALTY, Solution, TrainingSet, origin_of, variances_of
from foldwise._linear.path.working_set import solve_path

_LINES_AT_ONCE = 10


class FromRows(TrainingSet):
    def __init__(self, problem: Problem, rows: Array) -> None:
        rows, family = problem.training_rows(rows), problem.family
        X, y, weights = problem.features(rows), problem.y[rows], problem.weights[rows]
        if not family.has_fit(y):
            raise FoldwiseError(family.no_fit)
        weights /= weights.sum()
        response = family.response(y, weights, problem.offset[rows])
        target = response.y if family is GAUSSIAN else np.zeros(len(rows))
        origin = origin_of(X, target, weights)
        table = table_of(X, target, origin, "F").T
        squares = table.power(2) @ weights if sparse.issparse(X) else np.einsum("ji,ji,i->j", table, table, weights)
        super().__init__(problem, origin, variances_of(table @ weights, squares))
        columns, factors = table[:-1], np.append(1, self.shrink)
        if sparse.issparse(X):
            columns.data *= factors[columns.indices]
            columns = columns.tocsr()
        else:
            columns *= factors[:, None]
        # A Cox model has no use for an intercept, so it is held at zero.
        self.objective = Objective.of(columns, response, self.terms.after_intercept(0.0 if family is COX else np.inf))
        self.null = np.outer(response.intercept(), np.arange(len(factors)) == 0).ravel()
        if family is BINOMIAL and response.offset is not None:
            self.null = self._unpenalised_fit(np.zeros(1, np.intp))

    def _unpenalised_fit(self, chosen: Array) -> Array:
        beta, part = self.null.copy(), self.objective.take(chosen)
        beta[chosen] = solve_columns(part, NO_PENALTY, NO_PENALTY, beta[chosen], 1e-12)[0][0]
        return beta

    def _solve(self, l1: Array, l2: Array, start: Array | None, tolerance: float) -> tuple[Array, Array, Array]:
        start = (
            self.null if start is None else start.ravel().clip(self.objective.terms.lower, self.objective.terms.upper)
        )
        used, path, converged = solve_path(self.objective, l1, l2, start, tolerance)
        if (outputs := len(self.objective.blocks)) == 1:
            return used, path[:, None], converged
        output, column = np.divmod(used, len(self.shrink) + 1)
        used, place = np.unique(column, return_inverse=True)
        by_class = np.zeros((len(path), outputs, len(used)))
        by_class[:, output, place] = path
        return used, by_class, converged

    def _entry(self) -> tuple[Array, Array]:
        free, outputs = np.flatnonzero(self.objective.terms.factors == 0), len(self.objective.blocks)
        beta = self._unpenalised_fit(free) if len(free) > outputs else self.null
        slopes = self.objective.slopes(beta).reshape(outputs, -1)[:, 1:]
        response = self.objective.response
        is_constant = isinstance(response, Tweedie) and response.offset is None and not np.ptp(response.y)
        return beta.reshape(outputs, -1), slopes * (self.y_variance > 0 and not is_constant)  # else they are rounding

    def explained(self, solution: Solution) -> Array:
        objective, own = self.objective, self._own(solution.intercepts, solution.slopes, solution.used)
        chosen = np.add.outer(np.arange(own.shape[1]) * (len(self.shrink) + 1), np.append(0, solution.used + 1))
        part = objective if chosen.size == objective.size else objective.take(chosen.ravel())
        pieces = np.array_split(own.reshape(len(own), -1), -(-len(own) // _LINES_AT_ONCE))
        deviances = np.concatenate([objective.response.deviance(part.linear(piece)) for piece in pieces])
        return np.asarray(1 - deviances / objective.response.deviance(objective.linear(self.null)))
