"""Finding the columns that say which fold, repeat and training seed a line belongs to, and what the splits are."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from foldwise._core.errors import FoldwiseError, listing
from foldwise._core.types import Array
from foldwise._load.reader.builder.keys import labels_of, series_of, splits_of
from foldwise._load.reader.builder.splits import names_a_fold, scheme_of
from foldwise._load.reader.layouts.keys import varying
from foldwise._load.reader.names import CONFUSION_COUNTS, column_for, is_bookkeeping, is_tuned, named_for
from foldwise._load.reader.proposal import Proposal
from foldwise._load.reader.table import SourceTable, loosely

_EDGE = re.compile(r"(train|test|val)(ing)?(start|end|from|until)(date)?")
_TEST_SIZE = re.compile(r"(n|num)(test|val|valid)(rows|samples)?|(test|val|valid|fold)(n|size|rows|samples)")
_ONE_PER_REPEAT = re.compile(r".*(seed|state|rep).*")
_MOST_CHANCE = {5: 0.5, 10: 0.5, 4: 1e-3, 9: 1e-3}  # of a coincidence, by the folds left: 5 and 10 are usual
_PERIOD = re.compile(r"(test)?(year|quarter|month|week|day|date|period|origin|cutoff|window|backtest)(id|no|number)?")


def _holds_fold_labels(table: SourceTable, column: str) -> bool:
    if table.is_numeric(column) or table[column].dtype.is_nested():
        return False
    labels = table.distinct(column)
    return 2 * sum(map(names_a_fold, labels)) > len(labels) > 1


def names_period(table: SourceTable, column: str) -> bool:
    return _PERIOD.fullmatch(table.keys[column]) is not None


def fold_column(proposal: Proposal) -> str | None:
    """By name, or else by labels such as "Fold 1"."""
    labelled = (column for column in proposal.free if _holds_fold_labels(proposal.table, column))
    return column_for(proposal, "fold") or next(labelled, None)


def _is_fixed_by(table: SourceTable, column: str, keys: Sequence[str]) -> bool:
    """Whether lines that agree in `keys` agree in `column`. A sample of a long table usually refutes it."""
    frames = (table.frame.gather_every(table.height // 10_000 + 1), table.frame)
    return all(frame.n_unique(list({*keys, column})) == (frame.n_unique(keys) if keys else 1) for frame in frames)


def take_repeats(proposal: Proposal) -> None:
    """A plain "seed" reshuffles the folds, unless another column does. A seed per fit tells nothing apart."""
    table, free = proposal.table, proposal.free
    named = {role: [name for name in named_for(table, role) if name in free] for role in ("repeat", "seed")}
    for role, columns in named.items():
        for column in (name for name in columns if name not in proposal.roles):
            known = list(dict.fromkeys(filter(None, map(proposal.one, ("fold", "repeat")))))
            is_per_fit = bool(known) and _is_fixed_by(table, known[0], [column]) and table[known[0]].n_unique() > 1
            if not (is_per_fit or _is_fixed_by(table, column, known[-1:] if role == "seed" else [])):
                proposal.give(column, role, "name")
    proposal.ignore([*named["repeat"], *named["seed"]], "values")


def take_splits(proposal: Proposal) -> None:
    fold = fold_column(proposal)
    proposal.give(fold, "fold", "name" if fold == column_for(proposal, "fold") else "values")
    take_repeats(proposal)


def _rounding(values: Array) -> float:
    return float(10.0 ** -min(max(len(np.format_float_positional(it).partition(".")[2]) for it in values.flat), 9))


def is_rounded(values: Array, exact: Array) -> bool:
    return bool((np.abs(values - exact) <= 1.01 * _rounding(values)).all())


def leave_out_summary(proposal: Proposal, columns: Sequence[str]) -> None:
    """A sheet may end in the mean, or the mean and the SD, of the rows above, without a word."""
    table, fold = proposal.table, proposal.one("fold")
    values = np.column_stack([table.numbers(column) for column in columns])
    if len(values) < 4 or not np.isfinite(values).all() or np.abs(values).max() > 1e100:
        return
    folds, most, rounding = values[:-2], values[:-1], 1.01 * _rounding(values[-2:])
    is_blank = fold is not None and table[fold][-1] is None

    def equals(row: int, statistic: Array, slack: float = rounding) -> bool:
        return bool((np.abs(values[row] - statistic) <= slack).all())

    chance = np.prod(np.minimum(rounding / (most.std(axis=0) + rounding), 1))
    if equals(-2, folds.mean(axis=0)) and any(equals(-1, folds.std(axis=0, ddof=ddof)) for ddof in (0, 1)):
        count, what = 2, "two rows equal the mean and SD"
    elif (is_blank and equals(-1, most.mean(axis=0), 1.01 * max(_rounding(most), _rounding(values[-1])))) or (
        equals(-1, most.mean(axis=0)) and chance < _MOST_CHANCE.get(len(most), 0.02)
    ):
        count, what = 1, "row equals the mean"
    else:
        return
    if np.ptp(values[:-count], axis=0).any():
        proposal.table = table.where(np.arange(len(values)) < len(values) - count)
        message = f"The last {what} of the rows above, and so no fold. If that is chance, add a column of fold labels."
        proposal.doubt("summary-rows", message)


def guess_fold(proposal: Proposal) -> None:
    """Without a column named for it: a lone counter, or a column with the same labels for each model."""
    table, free = proposal.table, proposal.free
    if tuned := [column for column in varying(table, free) if is_tuned(table, column)]:
        raise FoldwiseError(
            f"{table.name} has no column of folds, and its rows look like the means of different {tuned[0]!r}. "
            "Save the score of every fold, or name their column with fold=."
        )
    named = [column for column in free if column not in table.unnamed and not is_bookkeeping(table, column)]
    counters, count = list(filter(table.counts_up, named)), max(Counter(series_of(proposal)).values())
    if len(counters) > 1:
        raise FoldwiseError(
            f"{table.name}: the columns {listing(map(repr, counters))} count something. Name their roles with fold=, "
            "repeat= and model=."
        )
    shared = [column for column in named if count < table.height or names_period(table, column)]
    indexes = [column for column in free if column in table.unnamed and table.counts_up(column)]
    if fold := next((column for column in counters + shared if table[column].n_unique() == count > 1), None):
        message = f"The column {fold!r} is taken to name the folds. Confirm it, or name another, with fold=."
        proposal.doubt("assumed-columns", message)
    elif not (fold := next((column for column in indexes if table[column].n_unique() <= count), None)) and (
        1 < count < table.height
    ):
        message = "No column names the folds, so every model is taken to list them in one order. Pass fold=."
        proposal.doubt("assumed-row-order", message)
    proposal.give(fold, "fold", "values")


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


def folds_in_title(title: str) -> int | None:
    found = re.search(r"\b(\d{1,4})[ -]?folds?\b", title, re.IGNORECASE)
    return (found and int(found[1])) or None


def take_test_sizes(proposal: Proposal) -> None:
    """A column of sizes, or the four confusion counts, which add up to them."""
    table = proposal.table
    counts = [column for column in proposal.free if table.keys[column] in CONFUSION_COUNTS]
    columns = [column for column in proposal.free if _TEST_SIZE.fullmatch(table.keys[column])][:1]
    columns = columns or (counts if len(counts) == len(CONFUSION_COUNTS) else [])
    if all(table.is_whole(column) and not table[column].has_nulls() for column in columns):
        for column in columns:
            proposal.give(column, "test_size", "name")


def _holds_dates(table: SourceTable, column: str) -> bool:
    return not table[column].dtype.is_nested() and re.match(r"\d{4}[-/]\d", str(table[column][0])) is not None


def follows_time(table: SourceTable, fold: str | None) -> bool:
    """By the name of the fold column, or by columns such as "train end". A `window` beside a fold is a setting."""
    has_origin = (origin := table.find("cutoff", "origin", "cutoffdate")) and _holds_dates(table, origin)
    return bool(has_origin or (fold and names_period(table, fold))) or any(map(_EDGE.fullmatch, table.keys.values()))


def settle_scheme(proposal: Proposal) -> None:
    """For a table with a line per split."""
    table, fold, repeat = proposal.table, proposal.one("fold"), proposal.one("repeat")
    if fold:
        check_fold_labels(table, fold)
    splits, counts = (
        set(splits_of(proposal)),
        Counter(zip(series_of(proposal), labels_of(proposal, "repeat"), strict=True)),
    )
    if not fold and len(set(counts.values())) > 1:
        raise FoldwiseError(
            f"{table.name} has no column of folds, and its models have different numbers of rows. Add one, or name "
            "it with fold=."
        )
    if (
        len(splits) == 1
        and len({series[::2] for series in series_of(proposal)}) > 1
        and not proposal.one("seed")
        and not proposal.options.scheme
    ):
        raise FoldwiseError(
            f"{table.name} has one value per model, and a mean alone says nothing of its uncertainty. Save the score "
            "of every fold or, better, each row's prediction. If the rows are folds, pass fold=."
        )
    if follows_time(table, fold):
        proposal.scheme = "forward"
    elif len(splits) == 1 and (seed := proposal.one("seed")):
        proposal.scheme = "test-set"
        if proposal.options.scheme is None:
            message = (
                f"There is one score for each {seed!r}, so the lines are taken to be training seeds on one test set, "
                "and no folds. Confirm it with scheme='test-set'."
            )
            proposal.doubt("assumed-folds", message)
    elif fold is None:
        is_means = repeat and not min(splits)[0] and _ONE_PER_REPEAT.fullmatch(table.keys[repeat])
        proposal.scheme = "repeat-means" if is_means else "splits"
    else:
        labels = table.distinct(fold)
        says_fold = fold != "(fold)" and "fold" in f"{fold} {labels[0]}".lower()
        proposal.scheme = scheme_of(labels) if says_fold or scheme_of(labels) != "folds" else "splits"
    folds = folds_in_title(table.title)
    proposal.folds = folds if folds and len(splits) % folds == 0 else None
