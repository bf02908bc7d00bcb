"""Finding rows that are copies of each other, which put test rows into training sets."""

from itertools import pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.types import Array
from foldwise._fit.data import Dataset

_NOTABLE_SHARE = 0.02
_SAMPLED_ROWS = 2000


def _column_codes(values: Any) -> Array:
    array = np.asarray(values)
    if array.dtype.kind in "biuf":
        return array
    seen: dict[str, int] = {}
    return np.array([seen.setdefault(str(value), len(seen)) for value in array.tolist()])


def _in_full(row: Any) -> str:
    """The text of a large array leaves its middle out, so unequal images would look alike."""
    return str(hash(str(row.tolist())) if hasattr(row, "tolist") else row)


def _as_numbers(X: Any) -> Array:
    """A matrix in which two rows are equal where those of X are."""
    if sparse.issparse(X):
        return np.asarray(X @ np.random.default_rng(0).normal(size=(X.shape[1], 1)))
    frame = nw.from_native(X, eager_only=True, pass_through=True) if hasattr(X, "columns") else X
    if isinstance(frame, nw.DataFrame):
        return np.column_stack([_column_codes(column.to_numpy()) for column in frame.iter_columns()])
    if hasattr(X, "detach"):  # a tensor
        X = X.detach().cpu().numpy()
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return np.asarray(X).reshape(len(X), -1)
    return _column_codes(np.array(list(map(_in_full, X)), object))[:, None]


def _fingerprints(matrix: Array, y: Array) -> Array:
    """A random projection of each row. Unlike BLAS, einsum rounds equal rows equally."""
    direction = np.random.default_rng(0).normal(size=matrix.shape[1])
    projected: Array = np.einsum("ij,j->i", matrix, direction) + y
    if np.isfinite(projected).all():
        return projected
    return _fingerprints(np.nan_to_num(matrix, nan=np.pi, posinf=np.pi**2, neginf=-np.pi).clip(-1e150, 1e150), y)


def _chance_of_a_match(X: Any, y: Array) -> float:
    """That two distinct rows are equal, if columns were independent. Coarse columns match by chance."""
    if sparse.issparse(X):
        X = X.tocsc()
        columns = [X.data[start:stop] for start, stop in pairwise(X.indptr.tolist()) if stop > start]
    else:
        columns = list(X.T)
    chance, count = 1.0, len(y)
    for column in [*columns, y]:
        counts = np.append(np.unique(column, return_counts=True)[1], count - len(column))  # the zeros not stored
        chance *= (counts @ (counts - 1.0) + 1) / (count * (count - 1) + 1)
    return chance


def _first_copies(fingerprints: Array, matrix: Array, y: Array) -> Array:
    """For each row, the first row that equals it."""
    _, first, inverse = np.unique(fingerprints, return_index=True, return_inverse=True)
    original = first[inverse]
    copies = np.flatnonzero(original != np.arange(len(original)))
    ours, theirs = matrix[copies], matrix[original[copies]]
    same = ((ours == theirs) | (ours != ours)).all(axis=1) & (y[copies] == y[original[copies]])
    original[copies[~same]] = copies[~same]  # a huge column can drown the others
    return original


def duplicated_rows(data: Dataset) -> tuple[Diagnostic, ...]:
    assert data.rows.y is not None
    y, groups, count = data.rows.target.as_numbers(data.rows.y), data.rows.groups, data.rows.count
    matrix = _as_numbers(data.X)
    fingerprints = _fingerprints(matrix, y)
    if np.count_nonzero(np.diff(np.sort(fingerprints)) == 0) < _NOTABLE_SHARE * count:
        return ()
    original = _first_copies(fingerprints, matrix, y)
    positions = np.arange(count)
    copies = np.count_nonzero(original != positions if groups is None else groups[original] != groups)
    if copies < max(2, _NOTABLE_SHARE * count):
        return ()
    originals = np.flatnonzero(original == positions)[:_SAMPLED_ROWS]
    sampled = (data.X if sparse.issparse(data.X) else matrix)[originals]
    if count**2 / 2 * _chance_of_a_match(sampled, y[originals]) > 0.05 * copies:
        return ()
    message = (
        f"{copies:,} of {count:,} rows are copies of other rows. If they record the same case, a model is tested on "
        "what it trained on and scores too well. Remove them, or give copies one id in groups=."
    )
    return (Diagnostic("duplicated-rows", message),)
