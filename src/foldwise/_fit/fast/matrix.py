"""The user's X and y as one well-scaled matrix, from which every fast refit is computed."""

import re
from functools import cached_property
from typing import Any

import numpy as np

from foldwise._core.types import Array
from foldwise._fit.data import Dataset

_EXACT_TYPES = re.compile(r"float64|u?int\d+|bool(ean)?", re.IGNORECASE)  # scikit-learn fits these in float64
_MOST_COLUMNS = 1000
_FEW_COLUMNS = 200  # up to here a Gram matrix is cheap, even with fewer rows than columns
_LARGEST_OFFSET = 4e9  # of a mean, in standard deviations; beyond it the estimator's own rounding shows
_ROWS_AT_ONCE = 1024


class Declined(Exception):
    """Why a model takes the general path."""


def _numeric(X: Any) -> Array:
    library = type(X).__module__.partition(".")[0]
    if type(X) in (np.ndarray, np.memmap, list):
        try:
            X = np.asarray(X)
        except ValueError as error:
            raise Declined("X is not a table of numbers") from error
        types = [X.dtype]
    elif library in ("pandas", "polars") and type(X).__name__ == "DataFrame":
        types, names = list(X.dtypes), list(X.columns)
        if len(set(names)) < len(names) or len({type(name) is str for name in names}) > 1:
            raise Declined("X has repeated or mixed column names")
    else:
        raise Declined(f"X is a {type(X).__name__}")
    if other := next((str(kind) for kind in types if not _EXACT_TYPES.fullmatch(str(kind))), None):
        raise Declined(f"X holds {other}")
    if len(X.shape) != 2 or not X.shape[1]:
        raise Declined("X is not a table of numbers")
    if X.shape[1] > min(_MOST_COLUMNS, max(_FEW_COLUMNS, X.shape[0])):
        raise Declined("X has too many columns to gain from shared work")
    try:
        return np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise Declined("X has missing or infinite values") from error


class Matrix:
    """`values` is [1, X, y] with columns of unit size, centred for a model with an intercept.

    Centring first is what keeps sums of squares exact when a column's mean dwarfs its spread. Columns
    that are then zero throughout are left out, since their coefficients are zero.
    """

    def __init__(self, data: Dataset, intercept: bool) -> None:
        X, y = _numeric(data.X), data.rows.y
        assert y is not None
        self.intercept, self.weights, self.y = intercept, data.rows.weights, y
        rows, self.columns_given = X.shape
        centre = np.r_[0, np.ones(rows) @ X / rows, y.mean()] if intercept else np.zeros(X.shape[1] + 2)
        values = np.empty((rows, len(centre)))
        squares = np.zeros(len(centre))
        for start in range(0, rows, _ROWS_AT_ONCE):
            cut = slice(start, start + _ROWS_AT_ONCE)
            part = values[cut]
            part[:, 0], part[:, 1:-1], part[:, -1] = 1, X[cut], y[cut]
            part -= centre
            squares += np.einsum("ij,ij->j", part, part)
        spread = np.sqrt(squares / rows)
        kept = self._varying(values, centre, spread)
        self.values: Array = values if kept.all() else values.compress(kept, axis=1)
        self.values *= 1 / spread[kept]
        self.x_centre, self.x_spread = centre[kept][1:-1], spread[kept][1:-1]
        self.y_centre, self.y_spread = centre[-1], spread[-1]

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

    @property
    def design(self) -> Array:
        """The columns that have a coefficient."""
        return self.values[:, self.fitted]

    @property
    def fitted(self) -> slice:
        return slice(0 if self.intercept else 1, self.values.shape[1] - 1)

    @property
    def moment_shape(self) -> tuple[int, int]:
        width = self.values.shape[1]
        return (width if self.weights is None else width + 2), width

    def moments(self, rows: Array) -> Array:
        """The weighted Gram matrix of some rows. With weights, two more lines hold plain sums and sums of squares."""
        if len(rows) > 2 * _ROWS_AT_ONCE:
            total = np.zeros(self.moment_shape)
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                total += self.moments(rows[start : start + _ROWS_AT_ONCE])
            return total
        part = self.values.take(rows, axis=0)
        if self.weights is None:
            return part.T @ part
        plain = part.sum(axis=0), np.einsum("ij,ij->j", part, part)
        part *= np.sqrt(self.weights[rows])[:, None]
        return np.vstack([part.T @ part, *plain])

    @cached_property
    def total(self) -> Array:
        return self.values.T @ self.values if self.weights is None else self.moments(np.arange(len(self.values)))
