"""Text files: CSV and its kin, Markdown tables and JSON."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from typing import IO, Any

import charset_normalizer
import clevercsv
import numpy as np
import polars as pl

from foldwise._core.errors import FoldwiseError
from foldwise._load.limits import MOST_JSON_BYTES, check_columns, check_limit
from foldwise._load.reader.options import Options
from foldwise._load.reader.sources.heading import TOP_ROWS, Heading, find_heading, is_number
from foldwise._load.reader.sources.objects import table_of_object
from foldwise._load.reader.sources.tidy import choose_sheet, tidy
from foldwise._load.reader.table import SourceTable

HEAD_BYTES = 4 * 2**20  # of a longer file only this much is looked at in Python; polars reads the rest
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SNIFFED_CHARACTERS = 20_000
_MARKDOWN_RULE = re.compile(r"(?=.*\|)(?=.*--)[ \t|:-]+")
_DECIMAL_COMMA = re.compile(r"-?\d+,(\d{1,2}|\d{4,})")
_FORMATS = "Give a CSV, Excel, Parquet, JSON or Markdown table, or a saved run."

Rows = list[tuple[int, list[str]]]  # each with the number of its line


def _decode(content: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    """The text and its encoding."""
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff"), encoding
        except (LookupError, ValueError) as error:
            raise FoldwiseError(f"{name} cannot be read as {encoding} ({error}). Pass another encoding=.") from error
    # Tables are not prose, so the library's test of how messy the text looks is all but turned off.
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, steps=1, chunk_size=4, threshold=9).best()
    if match is None:
        raise FoldwiseError(f"{name} is binary, or text in an encoding that needs encoding=. {_FORMATS}")
    return str(match), match.encoding


def _separator(text: str) -> str:
    sample = "\n".join(text[:_SNIFFED_CHARACTERS].splitlines()[:TOP_ROWS])
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|", " "], method="consistency")
    return str(dialect.delimiter) if dialect and dialect.delimiter else ","


def _delimited_rows(text: str, separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            check_columns(name, len(cells))
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise FoldwiseError(
            f"{name}, row {reader.line_num}: {error}. Mend the quotation marks; if the file was cut short, "
            "copy it again."
        ) from error


def _heading(rows: Rows, name: str) -> Heading:
    top = [cells for _, cells in rows[:TOP_ROWS]]
    heading = find_heading(top, name)
    below = [cells for cells in top[heading.start :] if any(cells)]
    if heading.names[0] == "#" and all(len(cells) == len(heading.names) - 1 for cells in below):  # numpy's savetxt
        return replace(heading, names=heading.names[1:])
    # R's write.table gives the row names no header.
    has_row_names = all(len(cells) == len(heading.names) + 1 and cells[-1] for cells in below)
    if below and has_row_names:
        is_index = len({cells[0] for cells in below}) == len(below)
        return replace(heading, names=["", *heading.names]) if is_index else heading
    return heading


def _are_halves(rows: Rows) -> bool:
    return all(re.fullmatch(r"(-?\d+,\d+)?", ",".join(cells)) for _, cells in rows)


def _table_of_rows(rows: Rows, name: str, options: Options, separator: str) -> SourceTable:
    filled = [(line, cells) for line, cells in rows if any(cells)]
    if len(filled) == 1 and all(map(is_number, filled[0][1])):  # scores typed on one line
        rows = [(filled[0][0], [cell]) for cell in filled[0][1]]
    heading = _heading(rows, name)
    width = len(heading.names)
    if options.separator is None and separator == "," and not any(heading.names) and _are_halves(rows[heading.start :]):
        raise FoldwiseError(
            f"{name} is one column with decimal commas, or two without a header. Pass separator=';' for the first, "
            "or add a header."
        )
    needed = max((index + 1 for index, text in enumerate(heading.names) if text), default=width)
    body, after_blank = [], False
    for line, cells in rows[heading.start :]:
        is_aside = sum(map(bool, cells)) == 1 and cells[0].startswith(("#", "```"))
        if any(cells) and not is_aside:
            is_footnote = after_blank and len(cells) == 1
            if any(cells[width:]) or (len(cells) < needed and not is_footnote):
                raise FoldwiseError(
                    f"{name}, row {line}: {len(cells)} cell(s) under a header of {width}. If the file was cut short, "
                    f"copy it again; else mend that row, or pass separator= if it is not {separator!r}."
                )
            body.append((line, (cells + [""] * width)[:width]))
        after_blank = not any(cells) or (after_blank and len(cells) == 1)
    frame = pl.DataFrame([cells for _, cells in body], dict.fromkeys(map(str, range(width)), pl.String), orient="row")
    return tidy(frame, heading, np.array([line for line, _ in body]), name, options)


def _large_table(stream: IO[bytes], head: str, name: str, options: Options, separator: str) -> SourceTable:
    rows = list(islice(_delimited_rows(head, separator, name), TOP_ROWS))
    heading = _heading(rows, name)
    skipped = rows[heading.start - 1][0] if heading.start else 0
    width = len(heading.names)
    top = [[cells[at] for _, cells in rows[heading.start :] if at < len(cells)] for at in range(width)]
    commas = options.decimal == "," or any(_DECIMAL_COMMA.fullmatch(cell) for cells in top for cell in cells)

    def read(types: list[type[pl.DataType]]) -> pl.DataFrame:
        stream.seek(0)
        layout: dict[str, Any] = {"has_header": False, "separator": separator, "skip_lines": skipped}
        schema = {str(position): kind for position, kind in enumerate(types)}
        scan = pl.scan_csv(stream, schema=schema, null_values="NA", decimal_comma=commas and separator != ",", **layout)
        return scan.collect(engine="streaming")

    try:
        try:
            frame = read([_likely_type(cells, commas, separator) for cells in top])
        except pl.exceptions.ComputeError:  # some cell is not what the first rows promised
            frame = read([pl.String] * width)
    except pl.exceptions.PolarsError as error:
        raise FoldwiseError(
            f"{name} cannot be read to its end: {str(error).splitlines()[0]}. Check that every row has "
            f"{width} cells, and pass encoding= if the text is not UTF-8."
        ) from error
    return tidy(frame, heading, np.arange(skipped + 1, skipped + 1 + frame.height, dtype=np.uint32), name, options)


def _likely_type(cells: list[str], commas: bool, separator: str) -> type[pl.DataType]:
    """Reading numbers as numbers takes far less time and memory than reading them as text."""
    column = pl.Series([cell for cell in cells if cell not in ("", "NA")], dtype=pl.String)
    if commas:
        if separator == "," or column.str.contains(".", literal=True).any():
            return pl.String
        column = column.str.replace(",", ".")
    numeric = (kind for kind in (pl.Int64, pl.Float64) if not column.cast(kind, strict=False).has_nulls())
    return next(numeric, pl.Categorical)


def _markdown_tables(lines: list[str]) -> Iterator[tuple[str, Rows]]:
    """Each table with the last heading or sentence above it."""
    title = ""
    for is_table, group in groupby(enumerate(lines, 1), lambda entry: "|" in entry[1]):
        block = list(group)
        if not is_table:
            headings = [line for _, line in block if line.startswith("#")]
            sentences = [line for _, line in block if line.strip() and not line.startswith(("#", "```"))]
            title = " ".join(line.strip("#* ") for line in headings[-1:] + sentences[-1:])
        elif any(_MARKDOWN_RULE.fullmatch(line) for _, line in block):
            yield title, [(at, _markdown_cells(line)) for at, line in block if not _MARKDOWN_RULE.fullmatch(line)]


def _markdown_cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))
    return [re.sub(r"\\([|_*])", r"\1", re.sub(r"\*\*|`", "", cell)).strip() for cell in cells]


def _markdown(text: str, name: str, options: Options) -> SourceTable:
    tables = list(_markdown_tables(text.splitlines()))
    titles = [title or f"table {number}" for number, (title, _) in enumerate(tables, 1)]

    def table_at(position: int) -> SourceTable:
        table = _table_of_rows(tables[position][1], name, options, "|")
        return replace(table, title=f"{tables[position][0]} {table.title}".strip())

    return choose_sheet(titles, table_at, name, options)


def _json(text: str, name: str, options: Options) -> SourceTable:
    try:
        lines = [line for line in text.split("\n") if line.strip()]
        is_json_lines = len(lines) > 1 and all(line.startswith("{") and line.rstrip().endswith("}") for line in lines)
        content = json.loads(f"[{','.join(lines)}]" if is_json_lines else text)
    except (ValueError, RecursionError) as error:
        raise FoldwiseError(f"{name} is not whole JSON ({error}). Mend it, or copy it again.") from error
    return table_of_object(content, name, options)


def table_of_text(stream: IO[bytes], name: str, options: Options) -> SourceTable:
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    head = stream.read(HEAD_BYTES)
    is_large = size > HEAD_BYTES
    if is_large:
        head = head[: head.rfind(b"\n")] if b"\n" in head else head
    text, encoding = _decode(head, name, options.encoding)
    if "\0" in text:
        raise FoldwiseError(f"{name} is binary: it holds NUL bytes. {_FORMATS}")
    is_json = re.match(r'\s*(\{\s*["}]|\[\s*([-\[\]{"]|[\d.eE+-]+\s*,))', text) is not None
    if is_json:
        check_limit(name, size, MOST_JSON_BYTES, "bytes of JSON", "Save it as CSV or Parquet.")
    is_utf8 = encoding.lower().replace("-", "_") in ("utf_8", "utf8")
    if is_large and (is_json or not is_utf8):
        stream.seek(0)
        everything = _decode(stream.read(), name, encoding)[0]
        text, stream = everything if is_json else text, io.BytesIO(everything.encode())
    if is_json:
        table = _json(text, name, options)
    elif is_large:
        table = _large_table(stream, text, name, options, options.separator or _separator(text))
    elif any(_MARKDOWN_RULE.fullmatch(line) for line in text.splitlines()):
        table = _markdown(text, name, options)
    else:
        separator = options.separator or _separator(text)
        table = _table_of_rows(list(_delimited_rows(text, separator, name)), name, options, separator)
    return table.remarking("The text is read as Windows-1252.") if encoding == "cp1252" else table
