"""Which fold and repeat each row of a home-made table of scores belongs to."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, listing
from foldwise._load.reader.layouts.candidates import varying
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import (
    CONFUSION_COUNTS,
    column_for,
    is_bookkeeping,
    is_tuned,
    named_for,
    stated_columns,
)
from foldwise._load.reader.splits import Design, Split, names_a_fold, scheme_of, split_of
from foldwise._load.reader.table import SourceTable, loosely

_EDGE = re.compile(r"(train|test|val)(ing)?(start|end|from|until)(date)?")
_TEST_SIZE = re.compile(r"(n|num)(test|val|valid)(rows|samples)?|(test|val|valid|fold)(n|size|rows|samples)")
_ONE_PER_REPEAT = re.compile(r".*(seed|state|rep).*")
_PERIOD = re.compile(r"(test)?(year|quarter|month|week|day|date|period|origin|cutoff|window|backtest)(id|no|number)?")


@dataclass(frozen=True)
class FoldColumns:
    fold: str | None
    repeat: str | None


def _holds_fold_labels(table: SourceTable, column: str) -> bool:
    if table.is_numeric(column) or table[column].dtype.is_nested():
        return False
    labels = table.distinct(column)
    return 2 * sum(map(names_a_fold, labels)) > len(labels) > 1


def names_period(table: SourceTable, column: str) -> bool:
    return _PERIOD.fullmatch(table.keys[column]) is not None


def fold_columns(table: SourceTable, options: Options) -> FoldColumns:
    """By name, or else by labels such as "Fold 1"."""
    fold, repeat = column_for(table, "fold", options), column_for(table, "repeat", options)
    stated = stated_columns(table, options)
    free = [column for column in table.columns if column not in stated]
    fold = fold or next((column for column in free if _holds_fold_labels(table, column)), None)
    if not options.repeat:  # a constant seed or run number tells nothing apart
        repeats = [name for name in named_for(table, "repeat") if name in free and name != fold]
        repeat = next((name for name in repeats if table[name].n_unique() > 1), None)
    if fold and repeat and not options.repeat and table[repeat].n_unique() == table.frame.n_unique([fold, repeat]):
        one_to_one = table[repeat].n_unique() >= table[fold].n_unique()
        repeat = None if one_to_one else repeat  # a seed per fit
    return FoldColumns(fold, repeat)


def without_unlabelled_summary(table: SourceTable, columns: Sequence[str]) -> SourceTable:
    """A grid saved without its index still ends in the mean and the SD of the rows above."""
    values = np.column_stack([table.numbers(column) for column in columns])
    if len(values) < 4 or not np.isfinite(values).all() or np.abs(values).max() > 1e100:
        return table
    digits = max(len(np.format_float_positional(value).partition(".")[2]) for value in values[-2:].flat)
    rounding = 1.01 * 10.0 ** -min(digits, 9)

    def equals(row: int, statistic: np.ndarray) -> bool:
        return bool((np.abs(values[row] - statistic) <= rounding).all())

    folds, most = values[:-2], values[:-1]
    if equals(-2, folds.mean(axis=0)) and any(equals(-1, folds.std(axis=0, ddof=ddof)) for ddof in (0, 1)):
        count, what = 2, "two rows equal the mean and SD"
    elif equals(-1, most.mean(axis=0)) and np.prod(np.minimum(rounding / (most.std(axis=0) + rounding), 1)) < 1e-3:
        count, what = 1, "row equals the mean"
    else:
        return table
    if not np.ptp(values[:-count], axis=0).any():
        return table
    message = f"The last {what} of the rows above, and so no fold. If that is chance, add a column of fold labels."
    return table.where(np.arange(len(values)) < len(values) - count).noting(Diagnostic("summary-rows", message))


def guess_fold(table: SourceTable, free: Sequence[str], series: Sequence[object]) -> tuple[SourceTable, str | None]:
    """Without a column named for it: a lone counter, or a column with the same labels for each of `series`."""
    if tuned := [column for column in varying(table, free) if is_tuned(table, column)]:
        raise FoldwiseError(
            f"{table.name} has no column of folds, and its rows look like the means of different {tuned[0]!r}. "
            "Save the score of every fold, or name their column with fold=."
        )
    named = [column for column in free if column not in table.unnamed and not is_bookkeeping(table, column)]
    counters, count = [column for column in named if table.counts_up(column)], max(Counter(series).values())
    if len(counters) > 1:
        raise FoldwiseError(
            f"{table.name}: the columns {listing(map(repr, counters))} count something. Name their roles with fold=, "
            "repeat= and model=."
        )
    shared = [column for column in named if count < table.height or names_period(table, column)]
    if fold := next((column for column in counters + shared if table[column].n_unique() == count > 1), None):
        message = f"The column {fold!r} is taken to name the folds. Confirm it, or name another, with fold=."
        return table.noting(Diagnostic("assumed-columns", message)), fold
    indexes = [column for column in free if column in table.unnamed and table.counts_up(column)]
    if fold := next((column for column in indexes if table[column].n_unique() <= count), None):
        return table, fold
    if 1 < count < table.height:
        message = "No column names the folds, so every model is taken to list them in one order. Pass fold=."
        table = table.noting(Diagnostic("assumed-row-order", message))
    return table, None


def check_fold_labels(table: SourceTable, column: str) -> None:
    """A row called "final" among numbered folds must not count as one more."""
    if table.is_numeric(column):
        return
    labels = table.distinct(column)
    shapes = {label: re.sub(r"[\d\W_]", "", loosely(label)) for label in labels if re.search(r"\d", label)}
    usual, count = next(iter(Counter(shapes.values()).most_common(1)), ("", 0))
    if 2 * count > len(labels) > count and usual in ("", "fold", "split", "cv", "foldrep", "repfold", "repeatfold"):
        odd = next(label for label in labels if shapes.get(label) != usual)
        row = (table[column].cast(str) == odd).arg_true()[0]
        raise FoldwiseError(f"{table.place(row, column)}: {odd!r} is not like the other folds. Correct or remove it.")


def splits_of(table: SourceTable, found: FoldColumns, series: Sequence[object]) -> list[Split]:
    """Without any label, the rows of each of `series` are the folds in order."""
    if found.fold:
        check_fold_labels(table, found.fold)
        repeats = table.labels(found.repeat) if found.repeat else [None] * table.height
        return list(map(split_of, table.labels(found.fold), repeats))
    repeat_labels = table.labels(found.repeat) if found.repeat else [""] * table.height
    keys, seen, splits = list(zip(series, repeat_labels, strict=True)), Counter[object](), []
    if found.repeat and len(set(keys)) == len(keys):
        return list(map(split_of, repeat_labels))
    for key in keys:
        seen[key] += 1
        splits.append(split_of(str(seen[key]), key[1]))
    if len(set(seen.values())) > 1:
        raise FoldwiseError(
            f"{table.name} has no column of folds, and its models have different numbers of rows. Add one, or name "
            "it with fold=."
        )
    return splits


def folds_in_title(title: str) -> int | None:
    found = re.search(r"\b(\d{1,4})[ -]?folds?\b", title, re.IGNORECASE)
    return (found and int(found[1])) or None


def _test_sizes(table: SourceTable, splits: Sequence[Split]) -> dict[Split, int] | None:
    counts = [table.find(name) for name in CONFUSION_COUNTS]
    stated = [column for column, name in table.keys.items() if _TEST_SIZE.fullmatch(name)]
    columns = [column for column in (stated[:1] or (counts if all(counts) else [])) if column]
    if not columns or not all(table.is_whole(column) and not table[column].has_nulls() for column in columns):
        return None
    sizes = np.sum([table.numbers(column) for column in columns], axis=0).astype(int).tolist()
    by_split: dict[Split, int] = {}
    for row, (split, size) in enumerate(zip(splits, sizes, strict=True)):
        if by_split.setdefault(split, size) != size:
            raise FoldwiseError(
                f"{table.place(row)}: this fold tests {size} rows, but {by_split[split]} for an earlier model, so "
                f"the models cannot be paired. Score them on the same folds, or pass drop={columns[0]!r}."
            )
    return by_split


def _holds_dates(table: SourceTable, column: str) -> bool:
    return not table[column].dtype.is_nested() and re.match(r"\d{4}[-/]\d", str(table[column][0])) is not None


def follows_time(table: SourceTable, fold: str | None) -> bool:
    """By the name of the fold column, or by columns such as "train end". A `window` beside a fold is a setting."""
    has_origin = (origin := table.find("cutoff", "origin", "cutoffdate")) and _holds_dates(table, origin)
    return bool(has_origin or (fold and names_period(table, fold))) or any(map(_EDGE.fullmatch, table.keys.values()))


def design_of(table: SourceTable, found: FoldColumns, splits: Sequence[Split]) -> Design:
    count = len(set(splits))
    if follows_time(table, found.fold):
        scheme = "forward"
    elif found.fold is None:
        is_means = found.repeat and not splits[0][0] and _ONE_PER_REPEAT.fullmatch(table.keys[found.repeat])
        scheme = "repeat-means" if is_means else "splits"
    else:
        labels = table.distinct(found.fold)
        says_fold = "fold" in f"{found.fold} {labels[0]}".lower()
        scheme = scheme_of(labels) if says_fold or scheme_of(labels) != "folds" else "splits"
    folds = folds_in_title(table.title)
    return Design(scheme, folds if folds and count % folds == 0 else None, test_sizes=_test_sizes(table, splits))
