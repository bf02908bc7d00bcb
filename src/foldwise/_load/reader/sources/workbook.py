"""Excel workbooks. Formulas are read as the values that were last saved."""

import re
import zipfile
import zlib
from typing import IO

import fastexcel
import numpy as np
import polars as pl

from foldwise._core.errors import FoldwiseError
from foldwise._load.limits import MOST_SHEET_CELLS, MOST_WORKBOOK_BYTES, check_limit
from foldwise._load.reader.options import Options
from foldwise._load.reader.sources.heading import TOP_ROWS, find_heading
from foldwise._load.reader.sources.tidy import choose_sheet, tidy
from foldwise._load.reader.table import SourceTable

OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_REMEDY = "Save the table alone, as CSV or Parquet."
_DAMAGE = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def _extent(sheet: IO[bytes]) -> int:
    """Rows times columns up to the farthest cell, which is what the Excel engine allocates."""
    rows, letters, tail = 0, {b"A"}, b""
    while chunk := sheet.read(2**22):
        cells = re.findall(rb"""\sr=["']([A-Z]{1,8})(\d{1,12})["'][^<>/]*>""", tail + chunk)
        rows = max(rows, max((int(row) for _, row in cells), default=0))
        letters.update(column for column, _ in cells)
        tail = chunk[-200:]
    last = max(letters, key=lambda column: (len(column), column))
    return rows * int(sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last))))


def _check_size(stream: IO[bytes], name: str) -> None:
    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise FoldwiseError(f"{name} is an archive, but no .xlsx workbook or saved run. {_REMEDY}")
        unpacked = sum(member.file_size for member in archive.infolist())
        check_limit(name, unpacked, MOST_WORKBOOK_BYTES, "bytes when unpacked", _REMEDY)
        for member in archive.namelist():
            with archive.open(member) as sheet:
                check_limit(name, _extent(sheet), MOST_SHEET_CELLS, "cells up to a sheet's last one", _REMEDY)


def _sheet(book: fastexcel.ExcelReader, position: int, name: str, options: Options) -> SourceTable:
    texts, numbers = (
        book.load_sheet(position, header_row=None, skip_rows=0, dtypes=kind).to_polars() for kind in ("string", "float")
    )
    heading = find_heading([[(cell or "").strip() for cell in row] for row in texts.head(TOP_ROWS).rows()], name)

    def exact(text: pl.Series, number: pl.Series) -> pl.Series:
        """As text the engine rounds a number to nine decimals."""
        is_rounded = (text.cast(pl.Float64, strict=False).is_not_null() & (number % 1 != 0)).fill_null(False)
        return number.cast(pl.String).zip_with(is_rounded, text)

    cells = pl.DataFrame(list(map(exact, texts.get_columns(), numbers.get_columns())))[heading.start :]
    return tidy(cells, heading, np.arange(heading.start, texts.height) + 1, name, options)


def table_of_workbook(stream: IO[bytes], name: str, options: Options) -> SourceTable:
    try:
        stream.seek(0)
        if stream.read(len(OLD_WORKBOOK)) != OLD_WORKBOOK:
            _check_size(stream, name)
        stream.seek(0)
        book = fastexcel.read_excel(stream.read())
        return choose_sheet(book.sheet_names, lambda position: _sheet(book, position, name, options), name, options)
    except FoldwiseError:
        raise
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise FoldwiseError(f"{name} is not a whole workbook ({cause}). Copy it again, or save it anew.") from error
