"""Text files: telling delimited text, Markdown tables and JSON apart, and reading the last two."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import IO

import chardet
import numpy as np
import polars as pl

from foldwise._core.errors import FoldwiseError
from foldwise._load.limits import MOST_JSON_BYTES, MOST_NESTING, check_columns, check_limit
from foldwise._load.reader.options import Options
from foldwise._load.reader.sources.delimited import in_standard_form, separator_of, table_of_delimited
from foldwise._load.reader.sources.heading import TOP_ROWS, find_heading
from foldwise._load.reader.sources.objects import table_of_object
from foldwise._load.reader.sources.tidy import choose_sheet, tidy
from foldwise._load.reader.table import SourceTable

HEAD_BYTES = 4 * 2**20  # what kind of text a file holds is told from this much
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_MARKDOWN_RULE = re.compile(r"(?=.*\|)(?=.*--)[ \t|:-]+")
_AROUND_JSON = re.compile(r"(?m)^[ \t]*(```\w*\r?|//.*)$")  # a code fence or a comment
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*([-\[\]{"]|[\d.eE+-]+\s*,))')
_FORMATS = "Give a CSV, Excel, Parquet, JSON or Markdown table, or a saved run."

Rows = list[tuple[int, list[str]]]  # each with the number of its line


def _decode(content: bytes, name: str, options: Options, is_whole: bool) -> tuple[str, str]:
    """The text and its encoding. The head of a file may end within a character."""
    encoding = options.encoding or chardet.detect(content, max_bytes=2**40, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise FoldwiseError(f"{name} is binary, or text in an encoding that needs encoding=. {_FORMATS}")
    try:
        b"\n\n\n\n".decode(encoding, "ignore")  # refuses codecs that give no text, such as hex
        return codecs.getincrementaldecoder(encoding)().decode(content, is_whole).removeprefix("\ufeff"), encoding
    except (LookupError, ValueError) as error:
        raise FoldwiseError(f"{name} cannot be read as {encoding} ({error}). Name the right encoding=.") from error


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
        title, rows = tables[position]
        heading = find_heading([cells for _, cells in rows[:TOP_ROWS]], name)
        body, width = rows[heading.start :], len(heading.names)
        check_columns(name, width)
        for line, cells in body:
            if any(cells[width:]) or any(heading.names[len(cells) :]):
                raise FoldwiseError(f"{name}, row {line}: {len(cells)} cell(s) under a header of {width}. Mend it.")
        schema = dict.fromkeys(map(str, range(width)), pl.String)
        frame = pl.DataFrame([(cells + [""] * width)[:width] for _, cells in body], schema, orient="row")
        heading = replace(heading, title=f"{title} {heading.title}".strip())
        return tidy(frame, heading, np.array([line for line, _ in body]), name, options)

    return choose_sheet(titles, table_at, name, options)


def _json(text: str, name: str, options: Options) -> SourceTable:
    try:
        lines = [line for line in text.split("\n") if line.strip()]
        is_json_lines = len(lines) > 1 and all(line.startswith("{") and line.rstrip().endswith("}") for line in lines)
        content = json.loads(f"[{','.join(lines)}]" if is_json_lines else text)
        return table_of_object(content, name, options)
    except RecursionError as error:
        raise FoldwiseError(f"{name} is nested too deeply; the limit is {MOST_NESTING} levels. Flatten it.") from error
    except FoldwiseError:
        raise
    except ValueError as error:
        raise FoldwiseError(f"{name} is not whole JSON ({error}). Mend it, or copy it again.") from error


def table_of_text(stream: IO[bytes], name: str, options: Options) -> SourceTable:
    size = stream.seek(0, io.SEEK_END)

    def decoded(most: int) -> tuple[str, str]:
        stream.seek(0)
        return _decode(stream.read(most), name, options, is_whole=most >= size)

    head, encoding = decoded(HEAD_BYTES)
    if size > HEAD_BYTES:
        head = head[: max(head.rfind("\n"), head.rfind("\r")) + 1].removesuffix("\r") or head
    if "\0" in head:
        raise FoldwiseError(f"{name} is binary: it holds NUL bytes. {_FORMATS}")
    if _JSON_START.match(_AROUND_JSON.sub("", head[:10_000])):
        check_limit(name, size, MOST_JSON_BYTES, "bytes of JSON", "Save it as CSV or Parquet.")
        table = _json(_AROUND_JSON.sub("", decoded(size)[0]), name, options)
    elif "--" in head and any(_MARKDOWN_RULE.fullmatch(line) for line in head.splitlines()):
        table = _markdown(decoded(size)[0], name, options)
    else:
        separator = options.separator or separator_of(head)
        standard = in_standard_form(head, separator)
        if size <= HEAD_BYTES:
            stream = io.BytesIO(standard.encode())
        elif standard != head or encoding.lower() not in ("ascii", "utf-8", "utf-8-sig"):
            stream = io.BytesIO(in_standard_form(decoded(size)[0], separator).encode())
        table = table_of_delimited(stream, standard, separator, name, options)
    return table.remarking("The text is read as Windows-1252.") if encoding in ("cp1252", "Windows-1252") else table
