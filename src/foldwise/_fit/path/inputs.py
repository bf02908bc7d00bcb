"""What `elastic_net_path` is given, checked once at the door."""

from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from foldwise._core.errors import FoldwiseError, listing, unknown
from foldwise._core.inputs import as_array, encode, finite, numbers, vector
from foldwise._core.rows import Rows
from foldwise._core.types import Array
from foldwise._linear.families import BINOMIAL, FAMILIES, POISSON, Family
from foldwise._linear.path.problem import Problem

_LARGEST_VALUE = 1e140  # a sum of squares must stay finite

_NO_COX = (
    "elastic_net_path has no Cox family, so it takes no censored outcome. Give evaluate a dict of scikit-survival's "
    "CoxnetSurvivalAnalysis, one for each penalty, and choose among them with select."
)


def check_family(name: Any) -> Family:
    if name == "cox":
        raise FoldwiseError(_NO_COX)
    if not isinstance(name, str) or name not in FAMILIES:
        raise unknown("family", name, FAMILIES)
    return FAMILIES[name]


def check_target(y: Any, family: Family, count: int) -> Array:
    """Refuse the wrong kind of y here, where the remedy is another family."""
    values = vector(y, "y", count)
    if values.dtype.names:
        raise FoldwiseError(_NO_COX)
    if family is BINOMIAL and len(labels := encode(values, "y")[0]) > 2:
        raise FoldwiseError(
            f"The binomial family needs two classes, but y holds {len(labels):,}: {listing(labels, 5)}. "
            "Recode y as one class against the rest, or choose another family."
        )
    if family is not BINOMIAL and isinstance(values[0], str):
        raise FoldwiseError(
            f"The {family.name} family needs numbers, but y holds text such as {str(values[0])!r}. "
            "For two classes, use family='binomial'."
        )
    return values


def check_problem(X: Any, rows: Rows, family: Family, offset: Any, l1_ratio: Any, standardize: Any) -> Problem:
    assert rows.y is not None
    if not isinstance(l1_ratio, Real) or not 0 <= float(l1_ratio) <= 1:
        raise FoldwiseError(f"l1_ratio must be a number from 0 (ridge) to 1 (lasso); got {l1_ratio!r}.")
    if not isinstance(standardize, bool | np.bool_):
        raise FoldwiseError(f"standardize must be True or False; got {standardize!r}.")
    if family is POISSON and rows.y.min() < 0:
        raise FoldwiseError(
            f"The poisson family needs counts, but y is negative at position {rows.y.argmin()} (counting from 0): "
            f"{rows.y.min():g}. Correct it, or use the gaussian family."
        )
    _refuse_huge(rows.y, "y")
    return Problem(
        X=X,
        y=(rows.y == rows.target.positive).astype(np.float64) if rows.target.classes else rows.y,
        weights=np.ones(rows.count) if rows.weights is None else rows.weights / rows.weights.max(),
        offset=np.zeros(rows.count) if offset is None else numbers(offset, "offset", rows.count),
        family=family,
        l1_ratio=float(l1_ratio),
        standardize=bool(standardize),
    )


def check_lambdas(lambdas: Any) -> Array:
    """Each value once, the largest first."""
    given = np.atleast_1d(as_array(lambdas, "lambdas"))
    if not given.size:
        raise FoldwiseError("lambdas is empty. Give at least one penalty, or leave it out for an automatic grid.")
    grid = np.unique(finite(vector(given, "lambdas"), "lambdas"))
    if grid[0] < 0:
        raise FoldwiseError(f"lambdas holds the negative penalty {grid[0]:g}. Give values of zero or more.")
    return grid[::-1].copy()


def _refuse_huge(values: Array, name: str) -> None:
    if (largest := float(max(values.max(initial=0), -values.min(initial=0)))) > _LARGEST_VALUE:
        raise FoldwiseError(f"{name} holds a value of size {largest:g}, too large to square. Rescale it.")


def column_names(X: Any) -> tuple[str, ...] | None:
    return tuple(str(name) for name in getattr(X, "column_names", X.columns)) if hasattr(X, "columns") else None


def _frame_values(X: Any) -> Array:
    if len(set(names := column_names(X) or ())) < len(names):
        raise FoldwiseError("Two columns of X have the same name. Give each its own.")
    frame = nw.from_native(X, eager_only=True)
    for name, kind in frame.schema.items():
        if not (kind.is_numeric() or kind in (nw.Boolean, nw.Object, nw.Unknown)):
            raise FoldwiseError(
                f"Column {name!r} of X holds {kind} values, not numbers. Encode it, as OneHotEncoder does, or drop it."
            )
    try:
        return np.asarray(frame.select(nw.all().cast(nw.Float64)).to_numpy())
    except (TypeError, ValueError) as error:
        raise FoldwiseError(f"X must hold numbers only ({error}). Correct that entry.") from error


def check_features(X: Any) -> Any:
    """A matrix of finite floats. A dense one is not copied unless it must be."""
    if sparse.issparse(X):
        matrix = sparse.csr_array(X, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
    else:
        matrix = _frame_values(X) if hasattr(X, "columns") else as_array(X, "X")
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise FoldwiseError(
            f"X must be a table with at least one row and one column; got shape {matrix.shape}. "
            "For a single feature, pass X.reshape(-1, 1)."
        )
    if matrix.dtype.kind == "c":
        raise FoldwiseError("X holds complex numbers. Give their real and imaginary parts as columns.")
    if matrix.dtype not in (np.float32, np.float64):
        matrix = finite(matrix, "X")
    values = matrix.data if sparse.issparse(matrix) else matrix.ravel("K")
    with np.errstate(all="ignore"):
        if values @ values < np.float64(_LARGEST_VALUE**2):  # one quick pass clears nearly every X
            return matrix
    if not np.isfinite(values).all():
        _refuse_missing(matrix, column_names(X))
    _refuse_huge(values, "X")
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
