"""X and y as one well-scaled matrix, from which every refit is computed."""

from functools import partial

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.gram import Grams, table_of, weighted_gram
from foldwise._linear.systems import LEAST_EIGENVALUE

_LARGEST_OFFSET = 4e9  # of a mean, in standard deviations; beyond it the estimator's own rounding shows


class Declined(Exception):
    """Why a model gets no exact refits."""


class Matrix(Grams):
    """`values` is [1, X, y] with columns of unit size, centred for a model with an intercept.

    Columns that are then zero throughout are left out, since their coefficients are zero.
    """

    def __init__(self, X: Array, y: Array, weights: Array | None, intercept: bool, blocks: Array) -> None:
        """`blocks` deals the rows into one set of folds."""
        self.intercept, self.y = intercept, y
        rows, self.columns_given = X.shape
        centre = np.r_[0, np.ones(rows) @ X / rows, y.mean()] if intercept else np.zeros(X.shape[1] + 2)
        values = table_of(X, y, centre)
        spread = np.sqrt(np.einsum("ij,ij->j", values, values) / rows)
        kept = self._varying(values, centre, spread)
        self.values: Array = values if kept.all() else values.compress(kept, axis=1)
        self.values *= 1 / spread[kept]
        self.x_centre, self.x_spread = centre[kept][1:-1], spread[kept][1:-1]
        self.y_centre, self.y_spread = centre[-1], spread[-1]
        self.fitted = slice(0 if intercept else 1, self.values.shape[1] - 1)  # the columns that have a coefficient
        self.design = self.values[:, self.fitted]
        super().__init__(partial(self.values.take, axis=0), rows, weights)
        self.add_up(blocks, self.values.shape[1])
        self.floor = LEAST_EIGENVALUE * self.total.diagonal()[self.fitted]

    def _varying(self, values: Array, centre: Array, spread: Array) -> Array:
        if not np.isfinite(spread).all():
            raise Declined("X has missing or infinite values")
        kept = np.ones(len(spread), bool)
        for column in np.flatnonzero(spread <= np.abs(centre) / _LARGEST_OFFSET):
            if np.ptp(values[:, column]) or (not self.intercept and values[0, column]):
                raise Declined("a column varies too little beside its mean")
            kept[column] = False
        if not kept[-1] or kept.sum() < 3:
            raise Declined("y or all of X is constant")
        if spread[kept].min() < 1e-50 or spread.max() > 1e50:
            raise Declined("a column is extremely large or small")
        return kept

    def _products(self, rows: Array) -> Array:
        """With weights, two more lines hold the plain sums and sums of squares, which a scaler goes by."""
        if self.weights is None:
            return super()._products(rows)
        part = self.table(rows)
        return np.vstack([weighted_gram(part, self.weights[rows]), part.sum(axis=0), np.einsum("ij,ij->j", part, part)])
