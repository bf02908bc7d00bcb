"""X as a matrix with a column for each coefficient. A data frame's text and categories become columns of 0 and 1."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from foldwise._core.errors import FoldwiseError, FoldwiseWarning, listing
from foldwise._core.inputs import as_array, encode, finite
from foldwise._core.types import Array
from foldwise._linear.gram import FEW_COLUMNS

_LARGEST_VALUE = 1e140  # a sum of squares must stay finite
_MOST_TEXTS = 1000
_FEW_TEXTS = 20


@dataclass(frozen=True)
class Features:
    """The columns of the X that a path was fitted to."""

    width: int
    names: tuple[str, ...] | None = None  # of a data frame
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by name, all that were seen

    def _kept(self, name: str) -> tuple[str, ...]:
        """Of two categories one column says all; of more, none is the baseline that the others are shrunk to."""
        return self.categories[name][len(self.categories[name]) == 2 :]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.names or tuple(f"x{column}" for column in range(self.width))

    @cached_property
    def terms(self) -> dict[str, int]:
        """The name of each coefficient, and the position of the column that it comes from."""
        terms = [
            (term, position)
            for position, name in enumerate(self.columns)
            for term in ([f"{name}={each}" for each in self._kept(name)] if name in self.categories else [name])
        ]
        if len(dict(terms)) < len(terms):
            raise FoldwiseError("A column has the name that a category of another gets, as in colour=red. Rename it.")
        return dict(terms)

    @property
    def count(self) -> int:
        """Of the coefficients."""
        return len(self.terms) if self.categories else self.width

    def matrix(self, X: Any) -> Any:
        """Two data frames are matched by name. Any other X must have a column for each coefficient."""
        if self.names is not None and is_frame(X):
            given = _series_of(X)
            if odd := sorted(set(given) ^ set(self.names)):
                raise FoldwiseError(f"X and the fitted path differ in the columns {listing(odd)}. Give the same.")
            return self._encoded(given, {name: _labelled(given[name], name) for name in self.categories})
        features, matrix = read_features(X)
        if features.categories or features.width != self.count:
            raise FoldwiseError(
                f"X has {features.width:,} columns, but the path was fitted on {self.count:,} numeric ones. "
                "Give the same."
            )
        return matrix

    def _encoded(self, given: Mapping[str, Any], labelled: Mapping[str, tuple[list[str], Array]]) -> Any:
        parts: list[Any] = [
            self._dummies(name, *labelled[name]) if name in labelled else _numbers(given[name], name)
            for name in self.columns
        ]
        if sum(map(len, self.categories.values())) > FEW_COLUMNS:
            return _checked(sparse.hstack([sparse.csr_array(part) for part in parts], "csr"), tuple(self.terms))
        dense = [part.toarray() if sparse.issparse(part) else part for part in parts]
        return _checked(np.ascontiguousarray(np.vstack([part.T for part in dense]).T), tuple(self.terms))

    def _dummies(self, name: str, labels: list[str], codes: Array) -> Any:
        if unseen := sorted(set(labels) - set(self.categories[name])):
            message = f"Column {name!r} holds categories that the fit never saw, and they add nothing to a prediction"
            warnings.warn(f"{message}: {listing(map(repr, unseen), 5)}.", FoldwiseWarning, stacklevel=2)
        place = {category: position for position, category in enumerate(self._kept(name))}
        columns = np.array([place.get(label, -1) for label in labels])[codes]
        rows = np.flatnonzero(columns >= 0)
        return sparse.csr_array((np.ones(len(rows)), (rows, columns[rows])), (len(codes), len(place)))


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def read_features(X: Any) -> tuple[Features, Any]:
    """The columns, and a matrix of finite floats. A dense one is not copied unless it must be."""
    if not is_frame(X):
        matrix = _checked(sparse.csr_array(X, dtype=np.float64, copy=True) if sparse.issparse(X) else as_array(X, "X"))
        return Features(matrix.shape[1]), matrix
    given = _series_of(X)
    labelled = {name: _labelled(series, name) for name, series in given.items() if _has_categories(series)}
    for name, (labels, codes) in labelled.items():
        if given[name].dtype == nw.String and len(labels) > min(_MOST_TEXTS, max(_FEW_TEXTS, len(codes) // 2)):
            raise FoldwiseError(
                f"Column {name!r} holds {len(labels):,} different texts in {len(codes):,} rows, too many for "
                "categories. If they are ids, drop it or give it as the groups; if numbers, correct those that are not."
            )
    features = Features(len(given), tuple(given), {name: tuple(labels) for name, (labels, _) in labelled.items()})
    return features, features._encoded(given, labelled)


def _series_of(X: Any) -> dict[str, Any]:
    _check_shape(X.shape)
    if len(set(names := [str(name) for name in getattr(X, "column_names", X.columns)])) < len(names):
        raise FoldwiseError("Two columns of X have the same name. Give each its own.")
    return dict(zip(names, nw.from_native(X, eager_only=True).iter_columns(), strict=True))


def _has_categories(series: Any) -> bool:
    return series.dtype in (nw.String, nw.Categorical, nw.Enum)


def _labelled(series: Any, name: str) -> tuple[list[str], Array]:
    """The categories as text, and each row's position among them."""
    labels, codes = encode(series.to_numpy(), f"Column {name!r} of X")
    return [str(label) for label in labels.tolist()], codes


def _numbers(series: Any, name: str) -> Array:
    if not (series.dtype.is_numeric() or series.dtype in (nw.Boolean, nw.Object, nw.Unknown)):
        raise FoldwiseError(f"Column {name!r} of X holds {series.dtype} values. Turn them into numbers, or drop it.")
    try:
        return np.asarray(series.cast(nw.Float64).to_numpy())[:, None]
    except (TypeError, ValueError) as error:
        raise FoldwiseError(
            f"Column {name!r} of X must hold numbers only, or text only ({error}). Correct that entry."
        ) from error


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or 0 in shape:
        raise FoldwiseError(
            f"X must be a table with at least one row and one column; got shape {shape}. "
            "For a single feature, pass X.reshape(-1, 1)."
        )


def refuse_huge(values: Array, name: str) -> None:
    if (largest := float(max(values.max(initial=0), -values.min(initial=0)))) > _LARGEST_VALUE:
        raise FoldwiseError(f"{name} holds a value of size {largest:g}, too large to square. Rescale it.")


def _checked(matrix: Any, names: tuple[str, ...] | None = None) -> Any:
    _check_shape(matrix.shape)
    if matrix.dtype.kind == "c":
        raise FoldwiseError("X holds complex numbers. Give their real and imaginary parts as columns.")
    if sparse.issparse(matrix):
        matrix.sum_duplicates()
    elif matrix.dtype not in (np.float32, np.float64):
        matrix = finite(matrix, "X")
    values = matrix.data if sparse.issparse(matrix) else matrix.ravel("K")
    with np.errstate(all="ignore"):
        if values @ values < np.float64(_LARGEST_VALUE**2):  # one quick pass clears nearly every X
            return matrix
    if not np.isfinite(values).all():
        _refuse_missing(matrix, names)
    refuse_huge(values, "X")
    return matrix


def _refuse_missing(matrix: Any, names: tuple[str, ...] | None) -> None:
    if sparse.issparse(matrix):
        rows, columns = (place[~np.isfinite(matrix.data)] for place in matrix.tocoo().coords)
    else:
        rows, columns = np.nonzero(~np.isfinite(matrix))
    raise FoldwiseError(
        f"X has {len(rows):,} missing (NaN) or infinite value(s), the first in row {rows[0]} (counting from 0) of "
        f"column {repr(names[columns[0]]) if names else columns[0]}. Fill them in or remove those rows."
    )
