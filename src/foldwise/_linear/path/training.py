"""One training set, ready to be solved at any penalties. Each is centred and scaled by its own rows alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from foldwise._core.types import Array
from foldwise._linear.families import GAUSSIAN
from foldwise._linear.path.problem import Problem
from foldwise._linear.penalty import Terms

# A variance this far below the mean square of a nearly centred column is rounding: the column is constant.
_CONSTANT = 1e-12
_NEARLY = 1 - 1e-14
NO_PENALTY = np.zeros(1)


@dataclass(frozen=True)
class Solution:
    """Coefficients on the scale of X, by penalty and by linear predictor. Columns that are not in `used` have zeros.

    Only a multinomial model has several linear predictors, one for each class.
    """

    intercepts: Array
    used: Array
    slopes: Array
    converged: Array

    def take(self, penalties: slice) -> "Solution":
        return Solution(self.intercepts[penalties], self.used, self.slopes[penalties], self.converged[penalties])

    def linear(self, X: Any) -> Array:
        """By row of X, by penalty and, if there are several, by linear predictor."""
        slopes = self.slopes.reshape(self.intercepts.size, -1)
        linear: Array = (X if len(self.used) == X.shape[1] else X[:, self.used]) @ slopes.T
        linear += self.intercepts.ravel()
        return linear if self.intercepts.shape[1] == 1 else linear.reshape(-1, *self.intercepts.shape)

    def coefficients(self, penalty: int, columns: int) -> Array:
        """For each linear predictor the intercept, then one for every column."""
        coefficients = np.zeros((self.intercepts.shape[1], columns + 1))
        coefficients[:, 0], coefficients[:, self.used + 1] = self.intercepts[penalty], self.slopes[penalty]
        return coefficients


class TrainingSet(ABC):
    """A subclass works on its own columns: ones, then X less `origin` and times `shrink`."""

    def __init__(self, problem: Problem, origin: Array, variances: Array) -> None:
        """Both arrays are about [1, X, y less the offset]."""
        self.y_variance = float(variances[-1]) if problem.family is GAUSSIAN else 1.0
        self.origin, variances, self.given = origin[1:-1], variances[1:-1], problem.terms
        factors, lower, upper = problem.terms
        takes_part = (variances > 0) & (lower < upper)  # any other column becomes zero
        self.shrink = takes_part.astype(np.float64)
        if problem.standardize:
            np.divide(1, np.sqrt(variances), out=self.shrink, where=takes_part)
        self.terms = Terms.plain(len(factors))._replace(factors=factors)
        np.divide(lower, self.shrink, out=self.terms.lower, where=takes_part)
        np.divide(upper, self.shrink, out=self.terms.upper, where=takes_part)
        self.l1_ratio = problem.l1_ratio
        # glmnet scales a gaussian y to unit spread, which leaves this factor on the ridge part.
        self.l2_ratio = (1 - problem.l1_ratio) / (self.y_variance**0.5 or 1.0)

    def solve(self, lambdas: Array, tolerance: float, start: Array | None = None) -> Solution:
        """`start` is laid out as `Solution.coefficients` gives it."""
        start = None if start is None else self._own(start[:, 0], start[:, 1:], slice(None))
        used, path, converged = self._solve(lambdas * self.l1_ratio, lambdas * self.l2_ratio, start, tolerance)
        return Solution(*self._as_given(path, used[1:] - 1), converged)

    def entry(self) -> tuple[float, Array]:
        """The l1 penalty at which the first penalised column enters, and the fit until then, as a start."""
        own, slopes = self._entry()
        factors = self.terms.factors
        steepest = np.divide(np.abs(slopes), factors, out=np.zeros(slopes.shape), where=factors > 0).max()
        intercepts, _, slopes = self._as_given(own, np.arange(len(factors)))
        return float(steepest), np.column_stack([intercepts, slopes])

    def _as_given(self, own: Array, used: Array) -> tuple[Array, Array, Array]:
        slopes = own[..., 1:] * self.shrink[used]
        if self.given.has_limits:  # a coefficient on its limit is so exactly, however the scales round
            _, lower, upper = self.given.take(used)
            slopes = np.where(slopes <= lower * _NEARLY, lower, np.where(slopes >= upper * _NEARLY, upper, slopes))
        return own[..., 0] - slopes @ self.origin[used], used, slopes

    def _own(self, intercepts: Array, slopes: Array, used: Array | slice) -> Array:
        """From coefficients of X to those of the own columns."""
        shrink = self.shrink[used]
        scaled = np.divide(slopes, shrink, out=np.zeros_like(slopes), where=shrink > 0)
        return np.concatenate([(intercepts + slopes @ self.origin[used])[..., None], scaled], axis=-1)

    @abstractmethod
    def _solve(self, l1: Array, l2: Array, start: Array | None, tolerance: float) -> tuple[Array, Array, Array]:
        """The own columns that were used, their coefficients as in a Solution, and which penalties converged."""

    @abstractmethod
    def _entry(self) -> tuple[Array, Array]:
        """For each linear predictor: the fit of the unpenalised columns alone, and there the slopes along X."""

    @abstractmethod
    def explained(self, solution: Solution) -> Array:
        """For each penalty, the share of the null deviance that the fit removes."""


def variances_of(means: Array, squares: Array) -> Array:
    """From means and mean squares about a point near the mean. Exactly 0 for a constant."""
    variances = squares - means**2
    return np.where(variances > _CONSTANT * squares, variances, 0.0)


def origin_of(X: Any, y: Array, weights: Array) -> Array:
    """A point to subtract from [1, X, y] so that moments lose no digits. It is 0 for a column that is mostly zero."""
    means = weights @ X / weights.sum()
    if sparse.issparse(X):
        means[2 * means**2 <= weights @ X.power(2) / weights.sum()] = 0
    return np.concatenate([[0], means, [weights @ y / weights.sum()]])
