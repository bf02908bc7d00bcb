"""Dates as people write them. A column is read only if it can mean one thing."""

from dataclasses import replace

import polars as pl

from foldwise._core.errors import FoldwiseError
from foldwise._load.reader.table import SourceTable, blanked, is_missing

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_PART = rf"(?:\d{{1,4}}|{_MONTH})"
_MOMENT = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?<day>{_PART}(?:(?:st|nd|rd|th)?[-/., ]+{_PART}){{1,2}}|\d\d{_MONTH}\d{{4}})"
    r"(?:(?:t|,? +)(?<hour>[01]?\d|2[0-3])(?::(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))?)? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?$"
)
_SHAPES = {  # for each order: what the day looks like once spaces part its numbers, and its format
    "year-first": {
        r"\d{4} \d+ \d+": "%Y %m %d",
        r"\d{4} [a-z]+ \d+": "%Y %b %d",
        r"\d\d \d\d \d\d": "%y %m %d",
    },
    "day-first": {
        r"\d\d? \d+ \d{4}": "%d %m %Y",
        r"\d\d? \d+ \d\d": "%d %m %y",
        r"\d\d? [a-z]+ \d{4}": "%d %b %Y",
        r"\d\d? [a-z]+ \d\d": "%d %b %y",
    },
    "month-first": {
        r"\d\d? \d+ \d{4}": "%m %d %Y",
        r"\d\d? \d+ \d\d": "%m %d %y",
        r"[a-z]+ \d+ \d{4}": "%b %d %Y",
    },
}


def _parts(labels: pl.Series) -> pl.DataFrame:
    parts = labels.str.to_lowercase().str.extract_groups(_MOMENT).struct.unnest()
    day = pl.col("day").str.replace_all(r"(\d)(st|nd|rd|th)", "$1").str.replace_all(r"([a-z]{3})[a-z]*", " $1 ")
    return parts.with_columns(day.str.replace_all(r"[-/., ]+", " ").str.strip_chars())


def _days(day: pl.Series, order: str) -> pl.Series:
    """Null where a cell is no date. One that shows its own order, as 2024-01-31 and 1 Jan 2024 do, needs no other."""
    day = day.str.replace(r"^(\d{4} \w+)$", "$1 1").str.replace(r"^(\w+) (\d{4})$", "$2 $1 1")  # a month's first
    plain = {
        shape: form for forms in _SHAPES.values() for shape, form in forms.items() if "%b" in form or "%Y " in form
    }
    return pl.select(
        pl.coalesce(
            blanked(day, ~day.str.contains(f"^{shape}$")).str.to_date(form, strict=False)
            for shape, form in (plain | _SHAPES[order]).items()
        )
    ).to_series()


def _with_clock(days: pl.Series, parts: pl.DataFrame) -> pl.Series:
    """In UTC, where a cell names its zone."""
    if not parts["hour"].count():
        return days
    hour, minute, second, zone_hour, zone_minute = (
        parts[name].cast(pl.Float64).fill_null(0) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    hour = hour.zip_with(parts["half"].is_null(), hour % 12 + 12 * parts["half"].eq_missing("pm").cast(pl.Int8))
    zone = (60 * zone_hour + zone_minute) * (1 - 2 * parts["sign"].eq_missing("-").cast(pl.Int8))
    microseconds = (1e6 * (60 * (60 * hour + minute - zone) + second)).round().cast(pl.Int64)
    return days.cast(pl.Datetime("us")) + microseconds.cast(pl.Duration("us"))


def _likely(readings: dict[str, pl.Series], labels: pl.Series) -> dict[str, pl.Series]:
    """Nobody writes the month first with dots, and 31/01/24 has its year first only if that draws the days closer."""
    spans = {order: (days - days.min()).max() for order, days in readings.items()}
    if "year-first" in spans and any(span <= spans["year-first"] for o, span in spans.items() if o != "year-first"):  # type: ignore[operator]
        del readings["year-first"]
    if "day-first" in readings and labels.str.contains(r"^\d+\.").all():
        readings.pop("month-first", None)
    return readings


def looks_like_dates(cells: pl.Series) -> bool:
    """Whether most of its first cells have a day, a month and a year."""
    if cells.dtype not in (pl.String, pl.Categorical):
        return False
    top = cells.head(1000).cast(pl.String)
    top = top.filter(~is_missing(top))
    is_day = r"^(\d{4} \w{1,3} \d\d?|\w{1,3} \w{1,3} (\d\d|\d{4}))$"
    return 2 * _parts(top)["day"].str.contains(is_day).sum() > len(top)


def as_dates(table: SourceTable, column: str, order: str | None, remedy: str = "") -> pl.Series:
    """A column of text as dates. `order` is the option that settles 01/02/2024."""
    cells = table[column].cast(pl.String)
    labels = cells.unique(maintain_order=True)
    labels = labels.filter(~is_missing(labels))
    parts = _parts(labels)
    readings = {each: _days(parts["day"], each) for each in ([order] if order else _SHAPES)}

    def cell(at: int) -> str:
        return f"{table.place((cells == labels[at]).arg_true()[0], column)}: {labels[at][:60]!r}"

    if not (fitting := {each: days for each, days in readings.items() if not days.has_nulls()}):
        stray = min(readings.values(), key=pl.Series.null_count).is_null().arg_true()[0]
        raise FoldwiseError(
            f"{cell(stray)} is no date like the others. Correct it, or write dates as 2024-01-31. {remedy}".strip()
        )
    first, *others = (likely := _likely(fitting, labels)).values()
    if differing := [differs.arg_true()[0] for days in others if (differs := days != first).any()]:
        meanings = (f"pass dates={each!r} for {days[differing[0]]:%d %B %Y}" for each, days in likely.items())
        raise FoldwiseError(
            f"{cell(differing[0])} is ambiguous, as are the other dates: {', or '.join(meanings)}. {remedy}".strip()
        )
    dates = _with_clock(first, parts)
    return cells.replace_strict(labels, dates, default=None, return_dtype=dates.dtype)


def in_time(table: SourceTable, column: str, order: str | None) -> SourceTable:
    """With `column`, which orders the rows, as numbers or dates."""
    if table[column].dtype not in (pl.String, pl.Categorical):
        return table
    text = table[column].cast(pl.String)
    moments = text.cast(pl.Int64) if text.str.contains(r"^\d{1,18}$").all() else as_dates(table, column, order)
    return replace(table, frame=table.frame.with_columns(moments))
