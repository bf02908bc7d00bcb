"""Gram matrices: the weighted products of a table's columns, over all its rows or those of a training set."""

from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import Any, Literal

import numpy as np
from scipy import sparse

from foldwise._core.types import Array

_ROWS_AT_ONCE = 1024
_MOST_BLOCKS = 100
_MOST_NUMBERS_KEPT = 2**23
FEW_COLUMNS = 200  # up to here a Gram matrix is cheap, even with fewer rows than columns


def table_of(X: Any, y: Array, origin: Array, order: Literal["C", "F"] = "C") -> Any:
    """[1, X, y] less `origin`, sparse if X is. Centring first keeps products exact where a mean dwarfs a spread."""
    if sparse.issparse(X):
        ones = sparse.csr_array(np.ones((len(y), 1)))
        return sparse.hstack([ones, X, sparse.csr_array(y[:, None])], "csr") - ones @ sparse.csr_array(origin[None])
    table = np.empty((len(y), len(origin)), order=order)
    table[:, 0], table[:, -1] = 1, y - origin[-1]
    np.subtract(X, origin[1:-1], out=table[:, 1:-1])
    return table


def _in_parts(products: Callable[[slice], Array], count: int, step: int = _ROWS_AT_ONCE) -> Array:
    """The sum over runs of rows that stay in cache."""
    if count <= 2 * step:
        return products(slice(None))
    return reduce(iadd, (products(slice(start, start + step)) for start in range(0, count, step)))


def weighted_gram(table: Any, weights: Array) -> Array:
    root = np.sqrt(weights)[:, None]
    if sparse.issparse(table):
        rooted = table.multiply(root).tocsr()
        return np.asarray((rooted.T @ rooted).toarray())
    return _in_parts(lambda some: (part := table[some] * root[some]).T @ part, len(table))


class Grams:
    """Those of a `table_of`, of which `table` gives any rows."""

    def __init__(
        self, table: Callable[[Array], Any], count: int, weights: Array | None, rows_at_once: int = _ROWS_AT_ONCE
    ) -> None:
        self.table, self.count, self.weights, self.rows_at_once = table, count, weights, rows_at_once
        self._known: dict[bytes, Array] = {}

    def of(self, rows: Array) -> Array:
        if self._known and (known := self._known.get(rows.tobytes())) is not None:
            return known
        return _in_parts(lambda some: self._products(rows[some]), len(rows), self.rows_at_once)

    def _products(self, rows: Array) -> Array:
        part = self.table(rows)
        return part.T @ part if self.weights is None else weighted_gram(part, self.weights[rows])

    def add_up(self, blocks: Array, width: int) -> None:
        """Find `total`. Memory allowing, it is the sum of the matrices of one set of folds, which then serve again."""
        labels = np.unique(blocks)
        if len(labels) > _MOST_BLOCKS or len(labels) * width**2 > _MOST_NUMBERS_KEPT:
            self.total = self.of(np.arange(self.count))
        else:
            parts = (np.flatnonzero(blocks == label) for label in labels)
            self._known = {part.tobytes(): self.of(part) for part in parts}
            self.total = reduce(np.add, self._known.values())

    def by_subtraction(self, train: Array) -> Array | None:
        """The total less the rows that are left out; None where those are the most, or a row trains twice."""
        times = np.bincount(train, minlength=self.count)
        if 2 * len(train) < self.count or times.max() > 1:
            return None
        return np.asarray(self.total - self.of(np.flatnonzero(times == 0)))

    def keeps(self, share: float, grams: Array, centred: bool = True) -> Array:
        """Whether each column keeps `share` of the total's sum of squares, and so its digits after a subtraction."""
        squares = grams.diagonal(axis1=-2, axis2=-1).copy()
        if centred:
            with np.errstate(all="ignore"):  # without any weight, nothing is kept
                squares[..., 1:] -= grams[..., 0, 1:] ** 2 / squares[..., :1]
        return np.asarray(squares > share * self.total.diagonal())
