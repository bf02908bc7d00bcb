"""The options that say how a table was saved."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter


def _option(text: str) -> Parameter:
    return Parameter(help=text, group="File format")


@dataclass(frozen=True, kw_only=True)
class FileFormat:
    sheet: Annotated[str | None, _option("The sheet of a workbook, or table of a Markdown file: name or number.")] = (
        None
    )
    encoding: Annotated[str | None, _option("Such as cp1251. UTF-8, UTF-16 and Windows-1252 need none.")] = None
    separator: Annotated[str | None, _option("The character between cells, or the word tab.")] = None
    decimal: Annotated[Literal[".", ","] | None, _option("The decimal mark, where 1,234 leaves it open.")] = None
    dates: Annotated[
        Literal["day-first", "month-first", "year-first"] | None, _option("The order, where 01/02/2024 leaves it open.")
    ] = None
