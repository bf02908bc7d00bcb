"""Finding the header among the first rows of a sheet, below any title."""

import re
from dataclasses import dataclass
from statistics import median_low

from foldwise._core.errors import FoldwiseError

TOP_ROWS = 200
_INDEXES = ("fold", "split", "repeat")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*%?(\s*(±|\+/-|\().*)?")
_LIST = re.compile(r"\[[-+\d.,eE\s]+\]")


@dataclass(frozen=True)
class Heading:
    names: list[str]  # "" where a column has none
    start: int = 0  # the first row of data
    title: str = ""


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _numbers(row: list[str]) -> list[bool]:
    return [is_number(cell) or _LIST.fullmatch(cell) is not None for cell in row]


def _is_data(row: list[str], below: list[str]) -> bool:
    """Whether the first row is no header: it has numbers where the next has, and they do not count 0, 1, 2."""
    numbers = list(filter(is_number, row))
    counts = [[str(first + step) for step in range(len(numbers))] for first in (0, 1)]
    numbers_columns = numbers == counts[0] or (len(numbers) > 1 and numbers == counts[1])
    return bool(numbers) and not numbers_columns and _numbers(row) == _numbers(below)


def _under_groups(groups: list[str], names: list[str]) -> list[str]:
    """Two header rows as one. A group's name, as in a merged cell, holds until the next."""
    joined, group = [], ""
    for above, name in zip(groups + [""] * len(names), names, strict=False):
        group = above or group
        joined.append(f"{group} {name}".strip() if name and names.count(name) > 1 else name or above)
    return joined


def _repeats_names(row: list[str]) -> bool:
    return len({cell for cell in row if cell}) < _filled(row)


def _header_row(rows: list[list[str]], used: list[int]) -> int:
    usual = median_low(_filled(rows[index]) for index in used[len(used) // 2 :])
    wide = [i for i in used if 2 * _filled(rows[i]) > usual or (2 * _filled(rows[i]) == usual and not rows[i][0])]
    data = next((i for i in wide[1:] if _filled(rows[i]) >= usual and any(_numbers(rows[i]))), None)
    if data is None:
        return max(wide[:10], key=lambda index: min(_filled(rows[index]), usual))
    wordy = [i for i in wide if i < data and not any(_numbers(rows[i]))]
    # A first row of data may lack its numbers, so of two equal rows the later must be clearly the header.
    best = (wordy or wide)[0]
    for index in wordy[1:]:
        gain = _filled(rows[index]) - _filled(rows[best])
        starts_anew = index > best + 1 and not any(rows[index - 1])
        if (
            (gain > 0 and all(rows[best][:1]))
            or gain > 1
            or (gain >= 0 and (starts_anew or _repeats_names(rows[best])))
        ):
            best = index
    return best


def find_heading(rows: list[list[str]], source: str) -> Heading:
    used = [index for index, row in enumerate(rows) if any(row)]
    if not used:
        raise FoldwiseError(f"{source} is empty. Check the step that wrote it.")
    at = _header_row(rows, used)
    names, above = rows[at], [rows[index] for index in used if index < at]
    below = next((index for index in used if index > at), None)
    start = at + 1
    if _is_data(names, names if below is None else rows[below]):
        names, start = [""] * len(names), at
    elif above and _repeats_names(names) and _filled(above[-1]) > 1:
        names = _under_groups(above.pop(), names)
    if below is not None and start > at and not any(_numbers(rows[below])):
        pairs = list(zip(names, rows[below], strict=False))
        fits = all(not (name and under) or under.lower() in _INDEXES for name, under in pairs)
        if fits and _filled(names) > 1 and rows[at] != names:
            names, start = [under or name for name, under in pairs], below + 1  # pandas names its index there
    return Heading(names, start, " ".join(cell for row in above for cell in row if cell))
