"""Finding a column that alone gives the target away. It is a heuristic, and looks at values, never at names."""

from collections.abc import Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import listing
from foldwise._core.types import Array

_SAMPLED_ROWS = 5000
_MOST_CLASSES = 10
_TIED_IN_CATEGORIES = 0.75
_FEWEST_CHANGES = 15  # between neighbours in a random order; with fewer, chance could sort the target
# The share of the target's disorder that a telltale leaves. A series is close to its own lag, so it must leave less.
_LEFT_OF_CLASSES, _LEFT_OF_NUMBERS, _LEFT_OF_A_SERIES = 0.05, 1e-3, 1e-6


def _neighbours(column: Any) -> tuple[Array, Array]:
    """Pairs of rows that are next to each other in the column's order. Empty cells too can tell the target."""
    values = column.to_numpy()
    values = values if values.dtype.kind in "biufmM" else values.astype(str)
    order = np.argsort(values, kind="stable")
    tied = values[order[:-1]] == values[order[1:]]
    are_categories = values.dtype.kind in "iuU" and tied.mean() > _TIED_IN_CATEGORIES  # their order means nothing
    return (order[:-1][tied], order[1:][tied]) if are_categories else (order[:-1], order[1:])


def telltale_columns(X: Any, y: Array, groups: Array | None, is_timed: bool) -> tuple[Diagnostic, ...]:
    """Sorted by such a column, neighbouring rows have almost the same target."""
    frame = nw.from_native(X, eager_only=True, pass_through=True) if hasattr(X, "columns") else None
    if not isinstance(frame, nw.DataFrame) or y.dtype.names:
        return ()
    rows = np.random.default_rng(0).permutation(len(y))  # so that ties do not keep the order of a sorted file
    if groups is not None:  # a group's rows may share both their features and their target
        rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])]
    rows = rows[:_SAMPLED_ROWS]
    _, ranks, counts = np.unique(y[rows], return_inverse=True, return_counts=True)
    are_classes = y.dtype.kind not in "iuf" or len(counts) <= _MOST_CLASSES

    def disorder(first: Array, second: Array) -> float:
        steps = (ranks[first] - ranks[second]).astype(float)
        return float(np.count_nonzero(steps) if are_classes else steps @ steps)

    best = np.argsort(ranks)
    least, changes = disorder(best[:-1], best[1:]), len(rows) - counts @ counts / len(rows)
    excess = (changes if are_classes else 2 * len(rows) * ranks.var()) - least
    if min(changes, excess) < _FEWEST_CHANGES:
        return ()
    left = _LEFT_OF_CLASSES if are_classes else _LEFT_OF_A_SERIES if is_timed else _LEFT_OF_NUMBERS
    columns = frame[rows].iter_columns()
    found = [repr(column.name) for column in columns if disorder(*_neighbours(column)) - least <= left * excess]
    if not found:
        return ()
    message = (
        f"The column {found[0]} alone gives the target away" + (f", as does {listing(found[1:])}" * (len(found) > 1))
    ) + ". If it would not be known when predicting, the scores are too good: leave it out (--drop)."
    return (Diagnostic("telltale-column", message),)


def sees_every_column(estimators: Iterable[Any]) -> bool:
    """Whether one of them does. A column that a pipeline leaves out does no harm."""

    def selects(part: Any) -> bool:
        return hasattr(part, "transformers") or getattr(part, "columns", None) is not None

    wholes = ([each, *getattr(each, "get_params", dict)().values()] for each in estimators)
    return not all(any(map(selects, parts)) for parts in wholes)
