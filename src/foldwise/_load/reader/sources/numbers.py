"""Numbers as people write them, and the identifiers that only look like numbers."""

import re
from dataclasses import replace

import polars as pl

from foldwise._load.reader.options import Options
from foldwise._load.reader.table import SourceTable, blanked, is_missing, key

_GROUPED = {",": r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$", ".": r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$"}
PERCENT_UNIT = r"\s*[(\[]?(in )?%[)\]]?"


def stated_ids(options: Options) -> set[str]:
    """The keys of the columns that the user says identify something."""
    return {key(name) for name in (options.groups, options.row, options.by, *options.model) if isinstance(name, str)}


def _cast(cells: pl.Series) -> pl.Series | None:
    for kind in (pl.Int64, pl.Float64):
        if (numbers := cells.cast(kind, strict=False)).null_count() == cells.null_count():
            return numbers
    return None


def _merges(cells: pl.Series, numbers: pl.Series) -> bool:
    """Whether cells that differ, as 1.1 and 1.10 do, are one number. 3.0 is 3."""
    return numbers.n_unique() < cells.str.replace(r"\.0+$", "").n_unique()


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """None for text, and for ids: digits that are too many for an integer, or padded. Month 07 is a number."""
    numbers = _cast(cells)
    if numbers is None or numbers.dtype.is_float():
        is_long = numbers is not None and (numbers.abs() > 2**53).any() and cells.str.contains(r"^\d+$").all()
        return None if is_long else numbers
    padded = cells.filter(cells.str.starts_with("0") & (cells.str.len_bytes() > 1))
    are_ids = len(padded) and ((padded.str.len_bytes() > 2).any() or _merges(cells, numbers))
    return None if are_ids else numbers


def has_decimal_commas(top: pl.DataFrame) -> bool:
    texts = [cells for cells in top.get_columns() if cells.dtype == pl.String]
    return bool(texts) and bool(pl.concat(texts).str.contains(r"^[-+]?[\d.]*\d,\d+%?$").any())


def _decimal_mark(frame: pl.DataFrame, written: dict[str, pl.Series]) -> str | None:
    """The mark that the table shows beyond doubt; 1,234 shows none."""
    for mark, other in (",.", ".,"):
        for cells in written.values():
            if (cells.str.contains(rf"[{mark}]\d*([eE][-+]?\d+)?$") & ~cells.str.contains(_GROUPED[mark])).any():
                return mark
            if cells.str.contains(rf"[{other}]\d{{3}}[{other}]").any():
                return mark
    floats = (cells for cells in frame.get_columns() if cells.dtype.is_float())
    return "." if any(((cells % 1 > 0) & cells.is_finite()).any() for cells in floats) else None


def _written_numbers(cells: pl.Series) -> pl.Series | None:
    """The cells of a column of numbers, less any % sign; None for a column of text."""
    text = blanked(cells, is_missing(cells)).str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    if text.drop_nulls().str.ends_with("%").all():
        text = text.str.strip_suffix("%").str.strip_chars()
    text = text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-${1}${2}")  # as accountants write a minus
    text = text.str.replace_all(r"(\d)[ '](\d{3})\b", "${1}${2}")
    return text if _cast(text.str.replace_all("[.,]", "")) is not None else None


def _parsed(text: pl.Series, mark: str | None) -> pl.Series | None:
    if mark is not None:
        other = "." if mark == "," else ","
        if (text.str.contains(_GROUPED[other]) | ~text.str.contains(other, literal=True)).all():
            text = text.str.replace_all(other, "", literal=True)
        text = text.str.replace(mark, ".", literal=True)
    return plain_numbers(text)


def with_numbers(table: SourceTable, options: Options) -> SourceTable:
    texts = [cells for cells in table.frame.get_columns() if cells.dtype == pl.String]
    written = {cells.name: text for cells in texts if (text := _written_numbers(cells)) is not None}
    mark = options.decimal or _decimal_mark(table.frame, written)
    columns = {cells.name: cells for cells in table.frame.get_columns()}
    for name, text in written.items():
        numbers = _parsed(text, mark)
        if numbers is not None and not (key(name) in stated_ids(options) and _merges(text, numbers)):
            if columns[name].str.ends_with("%").any():  # the header's % sign is then spent too
                plain = re.sub(PERCENT_UNIT, "", name)
                numbers = (numbers / 100).alias(plain if plain and plain not in columns else name)
            columns[name] = numbers
    cleared = (cells.fill_nan(None) if cells.dtype.is_float() else cells for cells in columns.values())
    return replace(table, frame=pl.DataFrame(list(cleared)))
