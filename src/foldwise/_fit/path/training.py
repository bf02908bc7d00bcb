"""One training set, ready to be solved at any penalties. Each is centred and scaled by its own rows alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from foldwise._core.types import Array
from foldwise._fit.path.problem import Problem

# A variance this far below the mean square of a nearly centred column is rounding: the column is constant.
_CONSTANT = 1e-12


@dataclass(frozen=True)
class Solution:
    """Coefficients on the scale of X, a row for each penalty. Columns that are not in `used` have zeros."""

    intercepts: Array
    used: Array
    slopes: Array
    converged: Array

    def take(self, penalties: slice) -> "Solution":
        return Solution(self.intercepts[penalties], self.used, self.slopes[penalties], self.converged[penalties])

    def linear(self, X: Any) -> Array:
        """A row for each row of X and a column for each penalty."""
        linear: Array = (X if len(self.used) == X.shape[1] else X[:, self.used]) @ self.slopes.T
        linear += self.intercepts
        return linear

    def coefficients(self, penalty: int, columns: int) -> Array:
        """The intercept, then one for every column."""
        coefficients = np.zeros(columns + 1)
        coefficients[0], coefficients[self.used + 1] = self.intercepts[penalty], self.slopes[penalty]
        return coefficients


class Training:
    """A subclass passes on the moments of its columns, and works on columns that are multiplied by `shrink`."""

    def __init__(self, problem: Problem, means: Array, squares: Array, y_spread: float) -> None:
        variances = variances_of(means, squares)
        self.shrink = (variances > 0).astype(np.float64)  # a constant column becomes zero
        if problem.standardize:
            np.divide(1, np.sqrt(variances), out=self.shrink, where=variances > 0)
        self.l1_ratio = problem.l1_ratio
        # glmnet scales a gaussian y to unit spread, which leaves this factor on the ridge part.
        self.l2_ratio = (1 - problem.l1_ratio) / (y_spread or 1.0)

    def steepest_slope(self) -> float:
        """The l1 penalty at which the first column enters."""
        raise NotImplementedError

    def solve(self, lambdas: Array, tolerance: float, start: Array | None = None) -> Solution:
        """`start` is laid out as `Solution.coefficients` gives it."""
        raise NotImplementedError

    def explained(self, solution: Solution) -> Array:
        """For each penalty, the share of the null deviance that the fit removes."""
        raise NotImplementedError

    def _scaled(self, slopes: Array, used: Array | slice = slice(None)) -> Array:
        shrink = self.shrink[used]
        return np.asarray(np.divide(slopes, shrink, out=np.zeros_like(slopes), where=shrink > 0))


def variances_of(means: Array, squares: Array) -> Array:
    """From means and mean squares about a point near the mean. Exactly 0 for a constant."""
    variances = squares - means**2
    return np.where(variances > _CONSTANT * squares, variances, 0.0)


def origin_of(X: Any, weights: Array) -> Array:
    """A point to subtract from X so that moments lose no digits. It is 0 for a column that is mostly zero."""
    means: Array = weights @ X / weights.sum()
    if sparse.issparse(X):
        means[2 * means**2 <= weights @ X.power(2) / weights.sum()] = 0
    return means


def moved(X: Any, origin: Array) -> Any:
    """A copy of X less `origin`, sparse if X is."""
    if sparse.issparse(X):
        return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(origin[None])
    return X - origin
