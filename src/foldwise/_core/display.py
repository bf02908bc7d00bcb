"""What a result shows, as text and tables that a terminal or a notebook can render."""

import html
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class Text:
    """A sentence or two. An answer comes first, a note explains, a doubt is a diagnostic."""

    text: str
    role: Literal["answer", "plain", "note", "doubt"] = "plain"


@dataclass(frozen=True)
class TextTable:
    """Formatted cells. The first `text_columns` are names; the others align as numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1


Block: TypeAlias = Text | TextTable

_DIRECTION_OVERRIDES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def inert(text: str) -> str:
    """Spell out control characters, so that a user's name cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(character) in _DIRECTION_OVERRIDES
        else character
        for character in text
    )


def number(value: float | None, digits: int = 4) -> str:
    """A number to `digits` significant digits; a dash where there is none."""
    if value is None:
        return "-"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def to_precision(values: Sequence[float], width: float, signed: bool = False) -> list[str]:
    """Numbers rounded to the two digits of half of `width` that an interval supports."""
    sign = "+" if signed else ""
    if not 0 < width < math.inf:
        return [f"{value:{sign}.4g}" for value in values]
    decimals = 1 - math.floor(math.log10(width / 2))
    if not -9 <= decimals <= 9:
        digits = min(15, max(2, decimals + math.ceil(math.log10(max(width, *map(abs, values))))))
        return [f"{value:{sign}.{digits}g}" for value in values]
    return [f"{round(value, decimals) + 0.0:{sign},.{max(decimals, 0)}f}" for value in values]


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _columns_taken(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.combining(character) > 0 for character in text)


def _table_lines(table: TextTable) -> list[str]:
    rows = [[inert(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(_columns_taken, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, column: int) -> str:
        gap = " " * (widths[column] - _columns_taken(cell))
        return cell + gap if column < table.text_columns else gap + cell

    return ["  " + "  ".join(padded(cell, column) for column, cell in enumerate(row)).rstrip() for row in rows]


def as_text(blocks: Sequence[Block]) -> str:
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, TextTable):
            lines += [*([""] if lines and lines[-1] else []), *_table_lines(block), ""]
        else:
            lines.append(("! " if block.role == "doubt" else "") + inert(block.text))
    return "\n".join(lines).rstrip()


def _escaped(text: str) -> str:
    return html.escape(inert(text))


def _table_html(table: TextTable) -> str:
    def row_html(cells: Sequence[str], tag: str) -> str:
        sides = ["left" if column < table.text_columns else "right" for column in range(len(cells))]
        pairs = zip(sides, cells, strict=True)
        return "".join(f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>' for side, cell in pairs)

    body = "".join(f"<tr>{row_html(row, 'td')}</tr>" for row in table.rows)
    return (
        f'<div class="table" style="overflow-x:auto"><table><thead><tr>{row_html(table.header, "th")}</tr>'
        f"</thead><tbody>{body}</tbody></table></div>"
    )


_TEXT_HTML = {
    "answer": '<p class="answer"><strong>{}</strong></p>',
    "plain": "<p>{}</p>",
    "note": '<p class="note"><small>{}</small></p>',
    "doubt": '<p class="doubt" style="border-left:4px solid #e69f00;padding-left:.6em">{}</p>',
}


def as_html(blocks: Sequence[Block]) -> str:
    parts = (
        _table_html(block) if isinstance(block, TextTable) else _TEXT_HTML[block.role].format(_escaped(block.text))
        for block in blocks
    )
    # The two ignore classes stop notebooks from reading "$" in a name as mathematics.
    return f'<div class="foldwise tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Displayed:
    """Gives a class its terminal and notebook forms from one list of blocks."""

    def _blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())
