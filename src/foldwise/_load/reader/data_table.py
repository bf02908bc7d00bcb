"""The data table that `evaluate` and `path` fit models to."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from foldwise._core.errors import FoldwiseError
from foldwise._load.reader.options import Options
from foldwise._load.reader.sources.files import open_file
from foldwise._load.reader.table import SourceTable, blanked, is_missing, reads_as_number

_ISO_DATE = r"^\d{4}[-/]\d\d[-/]\d\d"
_OTHER_DATE = r"^(\d{1,2}[./-]\d{1,2}[./-](\d\d|\d{4})|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4})( [\d:]+)?$"
_WITH_UNIT = r"^([$€£]\s?-?[\d.,]+|-?[\d.,]+\s?[^\d\s.,+-]\S{0,5})$"
_FEW_CATEGORIES = 12
_AS_TEXT = "If the column holds categories, pass it to --categorical."


def _dates(table: SourceTable, column: str) -> pl.Series:
    cells = blanked(table[column], is_missing(table[column])).str.replace_all("/", "-")
    try:
        if (cells.str.len_chars() == len("2024-01-31")).all():
            dates = cells.str.to_date("%Y-%m-%d", strict=False)
        else:
            dates = cells.str.to_datetime(time_zone="UTC", strict=False).dt.replace_time_zone(None)
    except pl.exceptions.ComputeError:  # no cell is a date
        dates = cells.clear(len(cells))
    if (odd := dates.is_null() & cells.is_not_null()).any():
        row = odd.arg_true()[0]
        raise FoldwiseError(f"{table.place(row, column)}: {cells[row]!r} is no date like 2024-01-31. Correct it.")
    return dates


def _checked(table: SourceTable, column: str) -> pl.Series:
    """A column of text that is meant to hold numbers or dates would pass for categories without a word."""
    cells = table[column]
    if cells.dtype != pl.String:
        return cells
    filled = cells.filter(~is_missing(cells))
    if 2 * filled.str.contains(_ISO_DATE).sum() > len(filled):
        return _dates(table, column)
    strays = (~reads_as_number(filled)).sum()
    if strays <= max(1, len(filled) // 10) and 2 * strays < len(filled):
        raise table.not_numbers(column, f"Correct that cell. {_AS_TEXT}")
    place = table.place((~is_missing(cells)).arg_max() or 0, column)
    if len(filled) and filled.str.contains(_OTHER_DATE).all():
        raise FoldwiseError(f"{place}: write dates such as {filled[0]!r} year first, as 2024-01-31. {_AS_TEXT}")
    one_unit = filled.str.replace_all(r"[-\d.,\s]", "").n_unique() == 1
    if one_unit and filled.str.contains(_WITH_UNIT).all() and filled.n_unique() > _FEW_CATEGORIES:
        raise FoldwiseError(f"{place}: {filled[0]!r} is not a number. Move the unit to the header. {_AS_TEXT}")
    return cells


def open_data_table(path: str, options: Options) -> SourceTable:
    table = open_file(path, options)
    if not isinstance(table, SourceTable):
        raise FoldwiseError(f"{path} is a saved run, which holds no features. Give a table, or use summarize.")
    return table


def index_columns(table: SourceTable) -> list[str]:
    """Unnamed columns of row labels, as pandas and R write them. Without a header there are none."""
    if len(table.unnamed) == len(table.columns):
        return []
    return [column for column in table.unnamed if column == table.columns[0] or table[column].is_unique().all()]


def refuse_infinite(table: SourceTable, features: Collection[str]) -> None:
    for name in features:
        if table[name].dtype.is_float() and (infinite := table[name].is_infinite()).any():
            raise FoldwiseError(
                f"{table.place(infinite.arg_true()[0], name)}: the value is infinite. Correct it, or empty the cell."
            )


def typed_columns(table: SourceTable, categories: Collection[str], ids: str | None) -> SourceTable:
    """Numbers, dates and text, with null for a missing cell. `categories` become text, and `ids` may be anything."""
    table = replace(table, frame=table.frame.cast({pl.Categorical: pl.String}))
    columns = [
        table[name].cast(pl.String) if name in categories else table[name] if name == ids else _checked(table, name)
        for name in table.columns
    ]
    typed = replace(table, frame=pl.DataFrame(columns))
    texts = [name for name in typed.columns if typed[name].dtype == pl.String and name not in (*categories, ids)]
    mixed = [
        f"Column {name!r} mixes numbers and text, and is read as categories."
        for name in texts
        if typed.holds_numbers(name)
    ]
    slips = [f"{slip} They count as two categories." for name in texts if (slip := typed.slip(name))]
    return replace(typed, remarks=(*typed.remarks, *mixed, *slips))
