"""Doubts about the columns of a data table. Each is a heuristic on values, where a name only tips the scale."""

import re

import numpy as np
import polars as pl

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import listing
from foldwise._core.types import Array
from foldwise._load.reader.table import whole, words

_FEWEST_ROWS = 20  # among fewer, measurements may all differ and lie close by chance
_ID_DIGITS = 7
_MOST_OUTCOMES = 4  # censored, the event, and competing events
_ID = re.compile(r"(?i:(?<![a-z])(id|[ug]uid|identifier))(?![a-z])|[a-z]I[Dd]$")
_EVENT = re.compile(r"(?i)event|status|cens|death|dead|died")
_DURATION = re.compile(r"follow|duration|surv|tenure|\bfu ?time|\b(time|days|weeks|months|years) (to|until)\b")


def _is_id(cells: pl.Series) -> bool:
    """Text that mostly differs, or whole numbers that all differ and either count up or are equally long."""
    cells = whole(cells.drop_nulls())
    if len(cells) < _FEWEST_ROWS or not (cells.dtype == pl.String or cells.dtype.is_integer()):
        return False
    if _ID.search(cells.name) and cells.n_unique() >= max(_FEWEST_ROWS, len(cells) / 20):
        return True
    if cells.dtype == pl.String:
        return cells.n_unique() > max(_FEWEST_ROWS - 1, 0.8 * len(cells))
    least, most = int(cells.to_numpy().min()), int(cells.to_numpy().max())
    are_equally_long = least > 0 and len(str(least)) == len(str(most)) >= _ID_DIGITS
    return (most - least < 1.5 * len(cells) or are_equally_long) and cells.n_unique() == len(cells)


def id_columns(features: pl.DataFrame) -> tuple[Diagnostic, ...]:
    return tuple(
        Diagnostic(
            "id-column",
            f"The feature {cells.name!r} looks like an id. Ids often follow the order in which the data were "
            "gathered, and so flatter a model. If it is one, leave it out with --drop"
            + ("." if cells.n_unique() == len(cells) else ", or keep its rows together with --groups."),
        )
        for cells in features.get_columns()
        if _is_id(cells)
    )


def empty_cells(features: pl.DataFrame) -> tuple[Diagnostic, ...]:
    gaps = [cells for cells in features.get_columns() if cells.has_nulls()]
    if not gaps:
        return ()
    counts = listing(f"{cells.name!r} ({cells.null_count():,})" for cells in gaps)
    message = (
        f"Of {features.height:,} rows, some have empty or NA features: {counts}. The ready models fill in a number "
        "with the training rows' median and mark it, and make missing text a category; your own get the gaps."
    )
    return (Diagnostic("missing-features", message),)


def _are_durations(values: Array, target: pl.Series) -> bool:
    """They start near 0, and follow the outcome, or thin out, or lie in no order and on no regular grid."""
    if not 0 <= values.min() <= values.max() / 4 or not np.ptp(values):
        return False
    chance = len(values) ** -0.5
    ranks, is_first = pl.Series(values).rank().to_numpy(), (target == target.min()).to_numpy()
    follows_outcome = abs(np.corrcoef(ranks, is_first)[0, 1]) > max(0.3, 4 * chance)
    thins_out = (values.mean() - values.min()) / np.ptp(values) < 0.5 - max(0.1, chance)
    steps, counts = np.diff(values), np.unique(values, return_counts=True)[1]
    is_unordered = min((steps < 0).mean(), (steps > 0).mean()) > 0.3
    is_grid = not (values % 1).any() and len(counts) > 0.95 * np.ptp(values) and counts.var() < 2 * counts.mean()
    return bool(follows_outcome or thins_out or ((is_unordered or _EVENT.search(target.name)) and not is_grid))


def follow_up_as_time(time: pl.Series, target: pl.Series) -> tuple[Diagnostic, ...]:
    if not time.dtype.is_numeric() or not 1 < target.n_unique() <= _MOST_OUTCOMES or len(time) < _FEWEST_ROWS:
        return ()
    values = time.cast(pl.Float64).to_numpy()
    if not (_DURATION.search(" ".join(words(time.name))) or _are_durations(values, target)):
        return ()
    message = (
        f"--time {time.name} orders the rows as a calendar would, but its values look like durations. If it is the "
        f"follow-up until an event or censoring, the outcome is a survival time: use --target {time.name} "
        f"--event {target.name}, and no --time."
    )
    return (Diagnostic("follow-up-as-time", message),)
