"""The id, fold, seed, group and weight columns of a home-made table with a line per tested row."""

import numpy as np
import polars as pl

from foldwise._core.inputs import encode_in_natural_order
from foldwise._load.reader.builder.splits import scheme_of, split_of
from foldwise._load.reader.layouts.fold_labels import check_fold_labels, follows_time
from foldwise._load.reader.layouts.r_predictions import see_partition
from foldwise._load.reader.names import column_for, named_for, take
from foldwise._load.reader.proposal import AmbiguityError, Proposal
from foldwise._load.reader.table import words

FEWEST_ROWS = 20  # without ids, fewer lines to a fold are more likely repeats or duplicates
_PERHAPS = {"weight": "sample_weight", "exposure": "sample_weight", "time": "time", "date": "time", "timestamp": "time"}
_GLANCE = 200  # rows that tell two partitions apart


def _keys(proposal: Proposal, *roles: str) -> list[str]:
    found = (column_for(proposal, role) for role in ("model", *roles))
    return list(dict.fromkeys([*proposal.having("model", "setting"), *filter(None, found)]))


def rows_per_split(proposal: Proposal) -> float:
    """How many lines a model has in a fold, judged by the top of a long table."""
    keys, top = _keys(proposal, "fold", "repeat", "seed", "metric"), proposal.table.frame.head(200_000)
    return top.height / (top.n_unique(keys) if keys else 1)


def row_column(proposal: Proposal) -> str | None:
    """By its name; a name such as customer_id counts only if it tells the rows apart."""
    if found := column_for(proposal, "row"):
        return found
    table, within = proposal.table, _keys(proposal, "repeat", "seed")
    free = set(proposal.free) - {*within, column_for(proposal, "fold")}
    named = [name for name in table.columns if words(name)[-1:] == ["id"]] + named_for(table, "groups")
    usable = (name for name in named if name in free and not table[name].dtype.is_float())
    return next((name for name in usable if table.frame.n_unique([*within, name]) == table.height), None)


def _retrains(proposal: Proposal, column: str) -> bool:
    """Whether the predictions change with `column` while the folds stay: training seeds, whatever it is called."""
    frame, row, fold = proposal.table.frame, proposal.one("row"), proposal.one("fold")
    is_named = column in named_for(proposal.table, "seed")
    if fold is None:
        is_plain = column in named_for(proposal.table, "repeat")
        return proposal.options.scheme == "test-set" or (is_named and not is_plain)
    keys = proposal.having("model", "setting", "repeat")
    if row is None:
        order = pl.struct(proposal.having("fold", "target")).head(_GLANCE).hash().alias("(order)")
        orders = frame.group_by([*keys, column]).agg(order) if is_named else None
        return orders is not None and orders.n_unique([*keys, "(order)"]) == orders.n_unique(keys or pl.lit(1))
    some = frame.filter(frame[row].is_in(frame[row].gather_every(frame.height // _GLANCE + 1).implode()))
    count, values = some.n_unique([*keys, row]), [it for it in (*proposal.free, *proposal.chosen) if it != column]
    varies = is_named or some.n_unique([*keys, row, *values]) > count
    return varies and some.n_unique([*keys, row, fold]) == count < some.height


def _take_repeats(proposal: Proposal) -> None:
    table, fold = proposal.table, proposal.one("fold")
    for column in dict.fromkeys([*named_for(table, "repeat"), *named_for(table, "seed")]):
        if column not in proposal.free:
            continue
        top = table.frame.head(200_000)
        # A seed for each fit, or for each repeat that another column names, tells no lines apart.
        is_per_fit = fold and top.n_unique([column, fold]) == top[column].n_unique() >= top[fold].n_unique() > 1
        repeat = proposal.one("repeat")
        is_copy = repeat and table.frame.n_unique([column, repeat]) == table[repeat].n_unique()
        if (is_per_fit and column in named_for(table, "seed")) or is_copy or table[column].n_unique() == 1:
            proposal.ignore([column], "values")
        elif _retrains(proposal, column):
            proposal.give(column, "seed", "values" if fold else "name")
        else:
            proposal.give(column, "repeat", "name")


def _take_groups(proposal: Proposal) -> dict[str, str]:
    """Returns the column that may hold groups, if it is not taken for them."""
    table, groups, fold = proposal.table, column_for(proposal, "groups"), proposal.one("fold")
    if groups is None or proposal.one("groups"):
        return {}
    keys = [groups, *proposal.having("repeat")]
    if table.keys[groups].startswith("group") and not (
        fold and table.frame.n_unique([*keys, fold]) == table.frame.n_unique(keys)
    ):
        return {groups: "groups"}
    proposal.give(groups, "groups", "name")
    proposal.remark(f"Rows that share a {groups!r} count as one unit.")
    return {}


def _see_repeats(proposal: Proposal) -> None:
    """Folds that are numbered on through the repeats show themselves: each block has the same rows or truths."""
    table, fold, known = proposal.table, proposal.one("fold"), proposal.one("row") or proposal.one("target")
    if not (fold and known) or proposal.having("repeat", "inner_fold") or table[fold].has_nulls():
        return
    if proposal.scheme != "folds" or proposal.options.given("folds", "repeats", "scheme", "test_fraction", "series"):
        return
    if split_of(str(table[fold][0]))[0] or not 4 <= table[fold].n_unique() <= min(table.height / 3, 10_000):
        return
    sums = table.frame.group_by(fold).agg((pl.col(known).hash() % 2**31).sum().alias("(sum)"))
    labels, codes = encode_in_natural_order(sums[fold].to_list(), "fold")
    by_fold, count = sums["(sum)"].to_numpy()[np.argsort(codes)], len(labels)
    fitting = (k for k in range(2, count) if count % k == 0 and not np.ptp(by_fold.reshape(-1, k).sum(axis=1)))
    if (folds := next(fitting, None)) is None or not np.ptp(by_fold):
        return
    if proposal.one("row") or table[known].n_unique() > FEWEST_ROWS:
        proposal.derive("repeat", table[fold].replace_strict(labels.tolist(), np.arange(count) // folds + 1))
        proposal.remark(f"Every {folds} folds hold the same values of {known!r}, and so make a repeat.")
    elif count > 10:
        readings = {f"they are repeats of {folds} folds": {"folds": folds}, "each row comes once": {"folds": count}}
        raise AmbiguityError(f"{table.name}: every {folds} of its {count} folds hold the same {known!r}.", readings)


def take_row_roles(proposal: Proposal) -> None:
    """With a word on the columns that change the result, or could."""
    table = proposal.table
    take(proposal, "model", "sample_weight", *(() if proposal.one("cutoff") else ("fold",)))
    if not (proposal.one("fold") or proposal.one("cutoff")):
        proposal.give(table.find("iteration"), "fold", "name")
    proposal.give(None if proposal.one("series") else row_column(proposal), "row", "name")
    proposal.give(table.find("innerfold"), "inner_fold", "name")
    _take_repeats(proposal)
    doubtful = {column: _PERHAPS[name] for column, name in table.keys.items() if name in _PERHAPS}
    for column, role in (doubtful | _take_groups(proposal)).items():
        if column in proposal.free and not proposal.one(role):
            message = (
                f"The column {column!r} is not used. Pass it as {role}= if that is what it holds, or else to drop=."
            )
            proposal.doubt("unused-column", message)
        proposal.ignore({column} - {*proposal.chosen}, "name")
    named = [name for role in ("row", "groups", "fold", "repeat", "seed") for name in named_for(table, role)]
    proposal.ignore([name for name in (*named, *table.unnamed) if name not in proposal.chosen], "name")
    if fold := proposal.one("fold"):
        check_fold_labels(table, fold)
        proposal.scheme = "forward" if follows_time(table, fold) else scheme_of([str(table[fold][0])])
        see_partition(proposal)
    elif proposal.one("seed") and not (proposal.options.scheme or proposal.one("repeat") or proposal.one("cutoff")):
        proposal.scheme = "test-set"
        message = "There are training seeds and no folds, so this is taken to be one test set. Confirm it with scheme=."
        proposal.doubt("assumed-folds", message)
    _see_repeats(proposal)
