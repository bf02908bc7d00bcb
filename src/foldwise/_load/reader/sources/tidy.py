"""From cells as people save them to columns of numbers and text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, listing, unknown
from foldwise._core.types import Array
from foldwise._load.limits import check_columns
from foldwise._load.reader.options import Options
from foldwise._load.reader.sources.dates import in_time, looks_like_dates
from foldwise._load.reader.sources.heading import Heading
from foldwise._load.reader.sources.numbers import has_decimal_commas, plain_numbers, stated_ids, with_numbers
from foldwise._load.reader.table import SourceTable, blanked, key, reads_as_number

_NO_NAME = re.compile(r"(unnamed: \d+(_level_\d+)?|\.\.\.\d+|__index_level_\d+__)?", re.IGNORECASE)
_UNIT = re.compile(r"[-%]|[(\[][^\W\d][^,]{0,15}[)\]]|[(\[][-%°$€£].?[)\]]")
_MEAN = r"mean|average|avg|moyenne|media|média|mittelwert|mittel"
_SPREAD = r"std|sd|stdev|stddev|std\.? ?dev|standard deviation|total|sum"
_OTHER = r"median|min|max|minimum|maximum|se|sem|standard error|var|variance|overall|all|pooled|oof|count|\d\d%"
_SUMMARY_ROW = rf"(?i)^(cv |fold |grand )?({_MEAN}|{_SPREAD}|{_OTHER})\b"
_FOLD_LABEL = r"(?i)^((fold|split|cv|run|rep|resample|iteration|trial|window)\D{0,5})?\d+(\.0)?(\D{1,8}\d+)?$"


def _named(frame: pl.DataFrame, heading: Heading, lines: Array, source: str) -> SourceTable:
    names, unnamed, kept = [], [], []
    for position, (text, cells) in enumerate(zip(heading.names, frame.get_columns(), strict=True), 1):
        name = " ".join(unicodedata.normalize("NFC", text).split())
        if _NO_NAME.fullmatch(name):
            if not cells.count() or (cells.dtype == pl.String and not cells.str.len_bytes().sum()):
                continue
            name = f"column {position}"
            unnamed.append(name)
        names.append(name)
        kept.append(cells.alias(name))
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise FoldwiseError(f"{source} has two columns called {twice[0]!r}. Give each a name of its own.")
    return SourceTable(source, pl.DataFrame(kept), lines, heading.title, tuple(unnamed))


def _cleaned(cells: pl.Series) -> pl.Series:
    """Text without spaces around it, and null for none."""
    cells = cells.str.strip_chars().str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
    return blanked(cells, cells.is_in(["", "NA"]))


def _prepared(cells: pl.Series, keep_text: bool) -> pl.Series:
    """Numbers that are written plainly, and clean text. A long column of clean labels stays compact."""
    if isinstance(cells.dtype, pl.Categorical | pl.Enum):
        labels = cells.unique().drop_nulls().cast(pl.String)
        odd = reads_as_number(labels) | labels.str.contains(_SUMMARY_ROW)
        if len(cells) > 100_000 and _cleaned(labels).equals(labels) and not odd.any():
            return cells
        cells = cells.cast(pl.String)
    if isinstance(cells.dtype, pl.Decimal) and not cells.dtype.scale:  # as databases hold long ids
        cells = cells.cast(pl.String)
    if cells.dtype == pl.String:
        numbers = None if keep_text else plain_numbers(cells)
        return _cleaned(cells) if numbers is None else numbers
    if cells.dtype in (pl.Null, pl.Decimal, pl.Float32):
        return cells.cast(pl.Float64)
    return cells


def _beside_the_rest(table: SourceTable, row: int) -> Iterator[tuple[float, float, Array]]:
    """For each column of numbers: the row's value, its rounding, and the values above it."""
    for column in filter(table.holds_numbers, table.columns):
        text = table[column].head(row + 1).cast(pl.String).str.replace(",", ".").str.extract(r"^([-+.\deE]+)")
        values = text.cast(pl.Float64, strict=False).fill_nan(None)
        rest = values.head(row).drop_nulls().to_numpy()
        if values[row] is not None and len(rest) > 1 and np.isfinite(rest).all():
            yield values[row], 10.0 ** -len(text[row].partition(".")[2]), rest


def _averages_the_rest(table: SourceTable, row: int) -> bool:
    columns = _beside_the_rest(table, row)
    return any(abs(rest.mean() - own) <= max(step, 1e-6 * abs(own)) < np.ptp(rest) for own, step, rest in columns)


def _is_like_the_rest(table: SourceTable, row: int) -> bool:
    """A spread or a total has another size than the values that it sums up."""
    alike = [rest.min() / 1.5 <= own <= 1.5 * rest.max() for own, _, rest in _beside_the_rest(table, row)]
    return bool(alike) and all(alike)


def _summary_rows(table: SourceTable, column: str) -> pl.Series:
    """Among fold numbers any summary word marks one. Among names, "mean" may be a baseline model."""
    cells = table[column]
    marks = cells.str.contains(_SUMMARY_ROW).fill_null(False)
    others = cells.filter(~marks).drop_nulls()
    if not marks.any() or not len(others):
        return marks & False
    numbered = others.str.contains(_FOLD_LABEL).all() and others.str.replace_all(r"[\d.]", "").n_unique() == 1
    at_end = (marks & cells.is_unique().fill_null(False)).cast(pl.Int8).cum_min(reverse=True).cast(pl.Boolean)
    names_folds = re.search("fold|split|resample|window", column, re.IGNORECASE) or column in table.unnamed
    if numbered or not at_end.any():
        return marks if numbered and names_folds else at_end
    first = at_end.arg_true()[0]
    is_mean = re.fullmatch(f"(?i)({_MEAN})( ?[±(+/].*|[.:])?", cells[first])
    is_spread = re.fullmatch(f"(?i)({_SPREAD})[.:]?", cells[first])
    return at_end & bool(
        (is_spread and not _is_like_the_rest(table, first)) or (is_mean and _averages_the_rest(table, first))
    )


def _without_asides(table: SourceTable) -> SourceTable:
    """Without blank rows, repeated headers, units, summary rows and footnotes."""
    frame = table.frame
    if all(cells.has_nulls() for cells in frame.get_columns()):
        table = table.where(frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
    if frame.width > 1 and set(frame.dtypes) == {pl.String}:
        named = [table[column] == column for column in table.columns if column not in table.unnamed]
        table = table.where(~pl.select(pl.all_horizontal(named)).to_series().fill_null(False)) if named else table
    if table.height > 1 and frame.width > 1 and _starts_with_units(table):
        table = table.where(np.arange(table.height) > 0).remarking("The row of units below the header is left out.")
    while table.height > 1 and frame.width > 1 and _ends_in_footnote(table):
        table = table.where(np.arange(table.height) < table.height - 1)
    for column in table.columns:
        if table[column].dtype == pl.String and (marks := _summary_rows(table, column)).any():
            labels = listing(table[column].filter(marks).unique(maintain_order=True), 4)
            table = table.where(~marks).remarking(f"Summary rows ({labels}) are left out.")
    return table


def _starts_with_units(table: SourceTable) -> bool:
    """Nothing but cells such as (mg), [s] and -."""
    return all(cell is None or _UNIT.fullmatch(str(cell)) for cell in table.frame.row(0))


def _ends_in_footnote(table: SourceTable) -> bool:
    """A lone piece of text, with a blank row somewhere between it and the last fuller row."""
    filled = [cell for cell in table.frame.row(-1) if cell is not None]
    if len(filled) != 1 or not isinstance(filled[0], str):
        return False
    tail = table.frame.tail(20).rows()
    fuller = [back for back, row in enumerate(reversed(tail)) if sum(cell is not None for cell in row) > 1]
    return bool(fuller) and bool(table.lines[-1] - table.lines[-1 - fuller[0]] > fuller[0])


def tidy(frame: pl.DataFrame, heading: Heading, lines: Array, source: str, options: Options) -> SourceTable:
    """`frame` holds the cells below `heading`, as text or with the types that their format gave them."""
    check_columns(source, frame.width)
    table = _named(frame, heading, lines, source)
    if table.height:
        # Where commas mark decimals, 1.234 may mean a thousand, so no number is taken as plain.
        commas = options.decimal == "," or has_decimal_commas(table.frame.head(1000))
        columns = table.frame.get_columns()
        waiting = {name for name in table.columns if commas or key(name) in stated_ids(options)}
        prepared = [_prepared(cells, cells.name in waiting) for cells in columns]
        table = _without_asides(replace(table, frame=pl.DataFrame(prepared)))
    if not table.height:
        raise FoldwiseError(f"{source} has no rows below its header. Check the step that wrote it.")
    return _with_dates(with_numbers(table, options), options)


def _with_dates(table: SourceTable, options: Options) -> SourceTable:
    """Days such as 31/01/2024 would not sort as text. Only the column of `time` must be read."""
    for column, name in table.keys.items():
        if isinstance(options.time, str) and name == key(options.time):
            table = in_time(table, column, options.dates)
        elif name not in stated_ids(options) and _holds_local_dates(table[column]):
            with suppress(FoldwiseError):
                table = in_time(table, column, options.dates)
    return table


def _holds_local_dates(cells: pl.Series) -> bool:
    """Days with a full year, in any form but 2024-01-31."""
    has_year = re.search(r"\b(19|20)\d\d\b(?!-\d\d-\d\d)", str(cells[0])) is not None
    return has_year and looks_like_dates(cells)


def choose_sheet(
    titles: list[str], table_at: Callable[[int], SourceTable], source: str, options: Options
) -> SourceTable:
    """The sheet or Markdown table that the user names, or else the first with numbers."""
    if options.sheet is not None:
        numbered = {str(number): number - 1 for number in range(1, len(titles) + 1)}
        positions = numbered | {title: position for position, title in enumerate(titles)}
        if str(options.sheet) not in positions:
            raise unknown("sheet", options.sheet, titles)
        return table_at(positions[str(options.sheet)])
    tables, errors = {}, []
    for position in range(len(titles)):
        try:
            tables[position] = table_at(position)
        except FoldwiseError as error:
            errors.append(error)
    if not tables:
        raise errors[0] if errors else FoldwiseError(f"{source} holds no table. Check the step that wrote it.")
    numeric = [at for at, table in tables.items() if table.height > 1 and any(map(table.holds_numbers, table.columns))]
    first, *others = numeric or list(tables)[:1]
    if not others:
        return tables[first]
    message = (
        f"{source} has several tables, and {titles[first]!r} was read. For {listing(repr(titles[at]) for at in others)}"
        ", pass sheet= with its name or number."
    )
    return tables[first].noting(Diagnostic("assumed-sheet", message))
