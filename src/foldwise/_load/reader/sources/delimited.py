"""CSV and its kin. polars parses every file, and the same checks hold at every size."""

import io
import re
from dataclasses import replace
from typing import IO, Any

import numpy as np
import polars as pl

from foldwise._core.errors import FoldwiseError
from foldwise._load.limits import MOST_TABLE_CELLS, check_columns, check_limit
from foldwise._load.reader.options import Options
from foldwise._load.reader.sources.heading import TOP_ROWS, Heading, find_heading, is_number
from foldwise._load.reader.sources.numbers import plain_numbers, stated_ids
from foldwise._load.reader.sources.tidy import tidy
from foldwise._load.reader.table import SourceTable, key

_SNIFFED_CHARACTERS = 20_000
_RIVALS = ";\t| "  # of the comma
_QUOTED = r'"(?:[^"]++|"")*+"'
_DECIMAL_COMMA = re.compile(r"-?\d+,(\d{1,2}|\d{4,})")
_COMMA_AS_POINT = {",": ".", ".": "?"}  # beside decimal commas, a point is no plain number
_CUT_SHORT = "If the file was cut short, copy it again"


def separator_of(text: str) -> str:
    sample = "\n".join(text[:_SNIFFED_CHARACTERS].splitlines()[:TOP_ROWS])
    if not set(_RIVALS) & set(sample):
        return ","
    import clevercsv  # slow to import

    dialect = clevercsv.Detector().detect(sample, delimiters=[",", *_RIVALS], method="consistency")
    return str(dialect.delimiter) if dialect and dialect.delimiter else ","


def in_standard_form(text: str, separator: str) -> str:
    """As polars needs it: no old Mac line ends, no padding, and quotation marks only around whole cells."""
    text = re.sub(r"\r(?!\n)", "\n", text)
    if separator == " ":
        text = re.sub(rf"(?m)({_QUOTED})|^[ \t]+|[ \t]++(?=\r?$)|(?<= ) +", r"\1", text)
    if '"' not in text:
        return text
    ends = re.escape(separator) + r"\r\n"
    padded_or_bare = rf'(?<![^{ends}]) *+(?:({_QUOTED})(?: *(?![^{ends}]))|([^"{ends}]++"[^{ends}]*))'
    return re.sub(padded_or_bare, lambda cell: cell[1] or '"' + cell[2].replace('"', '""') + '"', text)


def _scan(source: IO[bytes] | bytes, separator: str, types: list[Any], **dialect: Any) -> pl.LazyFrame:
    schema = {str(position): kind for position, kind in enumerate(types)}
    return pl.scan_csv(source, has_header=False, separator=separator, schema=schema, **dialect)


def _cells(content: bytes, separator: str, width: int) -> pl.DataFrame:
    """Each row, cut or filled to `width`. polars takes the width from the first row, so a full one goes before."""
    full = (separator * width + "\n").encode()
    scan = _scan(full + content, separator, [pl.String] * (width + 1), truncate_ragged_lines=True)
    return scan.drop(str(width)).collect(engine="streaming")[1:]


def _shape(content: bytes, separator: str) -> pl.DataFrame:
    """Each row's last `line`, its `cells`, and how many are `used`: polars reads a lacking cell as an empty one."""
    text, quotes = pl.col("0"), pl.col("0").str.count_matches('"', literal=True)
    lines = (
        _scan(b"x\n" + content, "\0", [pl.String], quote_char=None, truncate_ragged_lines=True).fill_null("").slice(1)
    )
    if b'"' in content:
        opened = pl.when((quotes.cum_sum() - quotes) % 2 == 1).then('"_' + text).otherwise(text)
        outside = opened.str.replace_all('""', "", literal=True).str.replace_all(r'"[^"]*("|$)', "_")
        lines = lines.select(outside.alias("0"), is_open=quotes.cum_sum() % 2 == 1)
    else:
        lines = lines.with_columns(is_open=False)
    filled = text.str.strip_chars_end(separator + " \t\r")
    counted = lines.select(
        "is_open",
        marks=text.str.count_matches(separator, literal=True),
        used=filled.str.count_matches(separator, literal=True) + (filled != ""),
        is_comment=text.str.contains(r"^\s*(#|```)"),
    ).with_row_index("line", 1)
    counts = counted.collect(engine="streaming")
    rows = counts.with_columns(cells=pl.col("marks").cum_sum()).filter(~pl.col("is_open"))
    rows = rows.with_columns(pl.col("cells") - pl.col("cells").shift(fill_value=0) + 1)
    return rows.select("line", "cells", "is_comment", used=pl.col("used") + pl.col("cells") - 1 - pl.col("marks"))


def _top(head: str, separator: str, name: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    lines = io.BytesIO(head.encode()).readlines()[: 10 * TOP_ROWS]
    shape = _shape(b"".join(lines), separator).head(TOP_ROWS)
    ends, counts = shape["line"].to_list(), shape["cells"].to_list()
    check_columns(name, max(counts, default=0))
    rows = _cells(b"".join(lines[: max(ends, default=0)]), separator, max(counts, default=1)).rows()
    return [[(cell or "").strip() for cell in row[:count]] for row, count in zip(rows, counts, strict=True)], ends


def _heading(top: list[list[str]], name: str) -> Heading:
    heading = find_heading(top, name)
    below = [cells for cells in top[heading.start :] if any(cells)]
    if heading.names[0] == "#" and all(len(cells) == len(heading.names) - 1 for cells in below):  # numpy's savetxt
        return replace(heading, names=heading.names[1:])
    # R's write.table gives the row names no header.
    has_row_names = all(len(cells) == len(heading.names) + 1 and cells[-1] for cells in below)
    if below and has_row_names and len({cells[0] for cells in below}) == len(below):
        return replace(heading, names=["", *heading.names])
    return heading


def _checked_shape(content: bytes, heading: Heading, separator: str, name: str) -> pl.DataFrame:
    """The `line` of each row below the header, and whether it `counts`. A row of the wrong length is refused."""
    shape, width = _shape(content, separator), len(heading.names)
    if content.count(b'"') % 2:
        line = shape["line"][-1] + 1 if shape.height else 1
        raise FoldwiseError(
            f"{name}, row {line}: a quotation is left open. {_CUT_SHORT}; else mend the quotation marks."
        )
    needed = max((index + 1 for index, text in enumerate(heading.names) if text), default=width)
    cells, used = pl.col("cells"), pl.col("used")
    is_footnote = (cells == 1) & pl.when((used == 0) | (cells > 1)).then(used == 0).forward_fill().fill_null(False)
    rows = shape[heading.start :].with_columns(counts=(used > 1) | ((used == 1) & ~pl.col("is_comment")))
    for line, count in rows.filter("counts", (used > width) | ((cells < needed) & ~is_footnote))[:1, :2].rows():
        raise FoldwiseError(
            f"{name}, row {line}: {count} cell(s) under a header of {width}. {_CUT_SHORT}; else mend that row, or "
            f"pass separator= if it is not {separator!r}."
        )
    check_limit(name, rows.height * width, MOST_TABLE_CELLS, "cells", "Split it.")
    return rows


def _promised_type(top: list[str], is_id: bool, commas: bool) -> Any:
    cells = pl.Series([cell for cell in top if cell not in ("", "NA")], dtype=pl.String)
    numbers = plain_numbers(cells.str.replace_many(_COMMA_AS_POINT) if commas else cells)
    if numbers is None:
        return pl.String if commas and cells.str.contains(r"^[-+\d.,]+$").all() else pl.Categorical
    return pl.String if is_id and numbers.dtype.is_float() else numbers.dtype


def _as_promised(
    stream: IO[bytes], skip: int, top: list[list[str]], names: list[str], separator: str, options: Options
) -> tuple[pl.DataFrame | None, Options]:
    """A long file in the types of its `top` rows, as text would fill the memory. None if a later cell is otherwise."""
    columns = [[row[at] for row in top if at < len(row)] for at in range(len(names))]
    shown = "," if any(_DECIMAL_COMMA.fullmatch(cell) for row in top for cell in row) else None
    commas = (options.decimal or shown) == ","
    ids = [key(name) in stated_ids(options) for name in names]
    types = [_promised_type(cells, is_id, commas) for cells, is_id in zip(columns, ids, strict=True)]
    digits = pl.col([str(at) for at, kind in enumerate(types) if kind == pl.Int64])
    is_padded = pl.any_horizontal(pl.lit(False), digits.str.starts_with("0") & (digits.str.len_bytes() > 1))
    fractions = pl.col([str(at) for at, kind in enumerate(types) if commas and kind == pl.Float64])
    read_as = [pl.String if kind == pl.Int64 or (commas and kind == pl.Float64) else kind for kind in types]
    numbers = [digits.cast(pl.Int64), fractions.str.replace_many(_COMMA_AS_POINT).cast(pl.Float64)]
    try:
        stream.seek(0)
        scan = _scan(stream, separator, read_as, skip_lines=skip, null_values="NA")
        frame = scan.with_columns(numbers, is_padded=is_padded).collect(engine="streaming")
    except (pl.exceptions.PolarsError, OSError):
        return None, options
    if frame.drop_in_place("is_padded").any():
        return None, options
    return frame, replace(options, decimal=",") if commas else options


def _may_end_in_a_quotation(stream: IO[bytes]) -> bool:
    """polars takes the last byte of an open one for its closing mark, and can crash on half a character."""
    stream.seek(max(0, stream.seek(0, io.SEEK_END) - _SNIFFED_CHARACTERS))
    return stream.read().rpartition(b"\n")[2].count(b'"') % 2 == 1


def _table(stream: IO[bytes], head: str, separator: str, name: str, options: Options) -> SourceTable:
    top, ends = _top(head, separator, name)
    filled = [at for at, cells in enumerate(top) if any(cells)]
    if len(filled) == 1 and all(map(is_number, top[filled[0]])):  # scores typed on one line
        scores = top[filled[0]]
        return tidy(pl.DataFrame({"0": scores}), Heading([""]), np.full(len(scores), ends[filled[0]]), name, options)
    heading = _heading(top, name)
    body, width = top[heading.start :], len(heading.names)
    are_halves = all(re.fullmatch(r"(-?\d+,\d+)?", ",".join(cells)) for cells in body)
    if options.separator is None and separator == "," and not any(heading.names) and are_halves:
        raise FoldwiseError(
            f"{name} is one column with decimal commas, or two without a header. Pass separator=';' for the first, "
            "or add a header."
        )
    frame, skip = None, ends[heading.start - 1] if heading.start else 0
    if stream.seek(0, io.SEEK_END) > len(head.encode()) and not _may_end_in_a_quotation(stream):
        frame, options = _as_promised(stream, skip, body, heading.names, separator, options)
    if frame is not None and not frame[:, -1].has_nulls():  # then no row is short
        return tidy(frame, heading, np.arange(skip + 1, skip + 1 + frame.height, dtype=np.uint32), name, options)
    stream.seek(0)
    content = stream.read()
    rows = _checked_shape(content, heading, separator, name)
    frame = _cells(content, separator, width)[heading.start :] if frame is None else frame
    return tidy(frame.filter(rows["counts"]), heading, rows.filter("counts")["line"].to_numpy(), name, options)


def table_of_delimited(stream: IO[bytes], head: str, separator: str, name: str, options: Options) -> SourceTable:
    """`stream` holds UTF-8 in standard form, and starts with `head`."""
    try:
        return _table(stream, head, separator, name, options)
    except pl.exceptions.PolarsError as error:
        raise FoldwiseError(
            f"{name} cannot be read to its end: {str(error).splitlines()[0][:200]}. Mend the quotation marks, or "
            "pass encoding= if the text is not UTF-8."
        ) from error
