"""Choosing columns of X, whatever holds it."""

from numbers import Integral
from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError, unknown

Columns = int | tuple[int, ...]  # positions; a lone one gives a flat column


def _width(X: Any) -> int:
    shape = X.shape if hasattr(X, "shape") else (len(X), *np.shape(X[0]))
    if len(shape) < 2:
        raise FoldwiseError("X has no columns to choose from. Give a table, or leave columns out.")
    return int(shape[1])


def _labels(X: Any) -> list[Any]:
    return list(getattr(X, "column_names", getattr(X, "columns", ())))


def column_names(X: Any) -> list[str]:
    """Without names, their positions."""
    if not hasattr(X, "shape") and not (isinstance(X, list | tuple) and X):
        raise FoldwiseError(f"X must be an array, sparse matrix, data frame or list of rows; got {type(X).__name__}.")
    return list(map(str, _labels(X) or range(_width(X))))


def _position(column: Any, names: list[Any], width: int) -> int:
    if names.count(column) > 1:
        raise FoldwiseError(f"X has several columns named {column!r}. Rename them, or give positions.")
    if column in names:
        return names.index(column)
    if isinstance(column, Integral) and not any(isinstance(name, Integral) for name in names):
        if not -width <= int(column) < width:
            raise FoldwiseError(f"X has {width} columns, so none at position {column}. Count from 0.")
        return int(column) % width
    if not names:
        raise FoldwiseError(f"X has no column names, so no {column!r}. Give positions, or a data frame.")
    raise unknown("column", column, list(map(str, names)))


def find_columns(X: Any, columns: Any) -> tuple[int, ...]:
    """The positions of names, positions, a mask or a slice."""
    width, names = _width(X), _labels(X)
    if isinstance(columns, slice):
        ends = (columns.start, columns.stop)
        if any(isinstance(end, str) for end in ends):  # as in pandas, with the last name included
            first, last = (None if end is None else _position(end, names, width) for end in ends)
            columns = slice(first, None if last is None else last + 1, columns.step)
        found = list(range(width)[columns])
    else:
        given = list(columns) if np.iterable(columns) and not isinstance(columns, str) else [columns]
        if given and all(isinstance(each, bool | np.bool_) for each in given):
            if len(given) != width:
                raise FoldwiseError(f"columns is a mask of {len(given)} for {width} columns. Give a flag for each.")
            found = np.flatnonzero(given).tolist()
        else:
            found = [_position(column, names, width) for column in given]
    if not found or len(set(found)) < len(found):
        raise FoldwiseError("columns must name one column or more, each once. For all of them, leave it out.")
    return tuple(sorted(found) if isinstance(columns, set | frozenset) else found)


def take_columns(X: Any, columns: Columns | None) -> Any:
    if columns is None:
        return X
    chosen = columns if isinstance(columns, int) else list(columns)
    if isinstance(X, list | tuple):
        return [row[chosen] if isinstance(chosen, int) else [row[at] for at in chosen] for row in X]
    if hasattr(X, "column_names"):  # Arrow
        return X.column(chosen).to_numpy() if isinstance(chosen, int) else X.select(chosen)
    return getattr(X, "iloc", X)[:, chosen]
