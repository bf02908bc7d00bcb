"""Habits of home-made tables that hide their plain shape: merged cells, lists in cells and untested rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.words import counted
from foldwise._load.reader.metric_names import metric_in
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import column_for, is_bookkeeping
from foldwise._load.reader.table import SourceTable, words


def _filled_down(table: SourceTable, column: str) -> SourceTable:
    """A label that stands once above each of several blocks of one size, as in a merged cell."""
    if not table[column].has_nulls():
        return table
    starts = np.flatnonzero(table[column].is_not_null().to_numpy())
    if not len(starts) or starts[0] or np.ptp(np.diff(starts, append=table.height)):
        return table
    filled = replace(table, frame=table.frame.with_columns(table[column].forward_fill()))
    return filled.remarking(f"An empty cell of {column!r} repeats the one above.")


def _lists_in(cells: pl.Series) -> pl.Series | None:
    """Lists of three or more numbers, all equally long, also where Python or numpy printed them."""
    if cells.dtype == pl.String and cells.str.contains(r"(?s)^(array\()?\[.*\]\)?$").all():
        cells = cells.str.replace_all(r"np\.float\d+|array", "").str.extract_all(r"[^\s,\[\]()]+")
        cells = cells.cast(pl.List(pl.Float64), strict=False)
    if not isinstance(cells.dtype, pl.List) or not cells.dtype.inner.is_numeric() or cells.has_nulls():
        return None
    lengths = cells.list.len()
    return cells if lengths.n_unique() == 1 and lengths[0] > 2 else None


def _with_a_row_per_fold(table: SourceTable) -> SourceTable:
    named = [name for name in table.columns if metric_in(name) or {"score", "scores"} & set(words(name))]
    lists = [
        cells for name in named if not is_bookkeeping(table, name) and (cells := _lists_in(table[name])) is not None
    ]
    if len(lengths := {len(cells[0]) for cells in lists}) != 1:
        return table
    frame = table.frame.with_columns(lists).explode([cells.name for cells in lists])
    return replace(table, frame=frame, lines=np.repeat(table.lines, lengths.pop()))


def _tested(table: SourceTable, fold: str) -> SourceTable:
    if not table.is_numeric(fold) or table[fold].min() != -1 or table[fold].max() == -1:
        return table
    untested = table[fold] == -1
    message = (
        f"Left out as never tested: {counted(int(untested.sum()), 'row')} with {fold} -1. If that is a fold like "
        "the others, number the folds from 0."
    )
    return table.where(~untested.fill_null(False)).noting(Diagnostic("untested-rows", message))


def in_plain_shape(table: SourceTable, options: Options) -> SourceTable:
    named = [column_for(table, role, options) for role in ("dataset", "model", "metric", "repeat", "fold")]
    for column in filter(None, [*named, *(name for name in table.columns[:1] if name in table.unnamed)]):
        table = _filled_down(table, column)
    fold = column_for(table, "fold", options)
    return _with_a_row_per_fold(table) if fold is None else _tested(table, fold)
