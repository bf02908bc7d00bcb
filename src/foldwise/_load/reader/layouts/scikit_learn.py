"""A search's `cv_results_`, and the output of `cross_validate`."""

import ast
import re
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import candidate_names
from foldwise._load.limits import check_models
from foldwise._load.reader.builder.keys import labels_of, model_names, series_of, splits_of
from foldwise._load.reader.layouts.fold_labels import take_repeats
from foldwise._load.reader.layouts.keys import settings_among, transposed
from foldwise._load.reader.names import take
from foldwise._load.reader.proposal import Proposal
from foldwise._load.reader.table import SourceTable

_SPLIT = re.compile(r"split(\d{1,6})[ _]test[ _](.+)", re.IGNORECASE)
_MEAN = re.compile(r"mean[ _]test[ _](.+)", re.IGNORECASE)
_TEST = re.compile(r"test[ _](.+)", re.IGNORECASE)
_PARAMETER = re.compile(r"param[ _](.+)", re.IGNORECASE)
_FEATURE_COUNT = re.compile(r"(n_features)")


def _matches(table: SourceTable, pattern: re.Pattern[str]) -> dict[str, re.Match[str]]:
    return {column: found for column in table.columns if (found := pattern.fullmatch(column))}


def _field_names(table: SourceTable) -> str | None:
    """The column of field names, if the results were saved transposed."""
    ends = (table.columns[0], table.columns[-1])
    texts = (column for column in ends if table[column].dtype == pl.String)
    return next((column for column in texts if table[column].str.contains(r"(?i)^split0_test_").any()), None)


def is_search(proposal: Proposal) -> bool:
    table = proposal.table
    has_moments = _matches(table, _MEAN) and any(name.startswith("stdtest") for name in table.keys.values())
    return bool(_matches(table, _SPLIT) or has_moments or _field_names(table))


def _setting(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("np.") and len(node.args) == 1:
        node = node.args[0]  # np.float64(0.1)
    return node.value if isinstance(node, ast.Constant) else ast.unparse(node)


def _settings(text: str) -> dict[str, Any] | None:
    """The dict in a `params` cell. It is parsed, never run."""
    try:
        tree = ast.parse(text[:10_000].replace("\\", "\\\\"), mode="eval").body
        if isinstance(tree, ast.Dict):
            return {_setting(name): _setting(value) for name, value in zip(tree.keys, tree.values, strict=True) if name}
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    return None


def _name_candidates(proposal: Proposal) -> None:
    table = proposal.table
    check_models(table.name, table.height)
    params, columns = table.find("params"), _matches(table, _PARAMETER)
    if not (params or columns) and (counts := _matches(table, _FEATURE_COUNT)):  # RFECV
        columns, sizes = counts, table.numbers(next(iter(counts)))
        proposal.simplicity = candidate_names({"n_features": int(size)} for size in np.sort(sizes[sizes > 0]))
    parsed: list[Any] = [_settings(text) for text in table.texts(params)] if params else [None]
    if None in parsed:
        texts = {found[1]: table.texts(column) for column, found in columns.items()}
        texts = texts or ({"params": table.texts(params)} if params else {})
        parsed = [{name: cells[row] for name, cells in texts.items() if cells[row]} for row in range(table.height)]
    settings = [entry or {} for entry in parsed]
    take(proposal, "model")
    if proposal.having("model", "setting"):
        labels = model_names(proposal)
        shared = Counter(labels)
        joined = zip(labels, (candidate_names([entry])[0] for entry in settings), strict=True)
        unique = [name if shared[name] == 1 else f"{name} {setting}" for name, setting in joined]
        names = [name.removeprefix("=") for name in candidate_names({"": name} for name in unique)]
    else:
        names = candidate_names(settings)
    for column in (params, *columns):
        proposal.give(column, "setting", "layout")
    proposal.derive("model", names)


def _keep_last_round(proposal: Proposal) -> None:
    table, rounds = proposal.table, proposal.table.find("iter")
    if rounds is None or table.find("nresources") is None or table[rounds].n_unique() == 1:
        return
    last = np.nanmax(table.numbers(rounds))
    proposal.table = table.where(table.numbers(rounds) == last)
    proposal.give(rounds, "filter", "layout")
    message = (
        f"The rounds of a halving search use different resources and cannot be compared, so only the last (iter "
        f"{last:g}) is read. For another, pass where= on the column {rounds!r}."
    )
    proposal.doubt("halving-round", message)


def _metric(name: str) -> str:
    return name.lower() if name.isupper() or name.istitle() else name


def propose_search(proposal: Proposal) -> None:
    if header := _field_names(proposal.table):
        proposal.turn(transposed(proposal, header), header, "candidate")
    _keep_last_round(proposal)
    _name_candidates(proposal)
    table, splits = proposal.table, _matches(proposal.table, _SPLIT)
    proposal.scheme, proposal.maximizes, proposal.zero_on_failure = "splits", True, True
    numbers = {int(found[1]) for found in splits.values()}
    if absent := set(range(max(numbers, default=0))) - numbers:
        raise FoldwiseError(f"{table.name} lacks the columns of split{min(absent)}. Save all of cv_results_.")
    for column, found in splits.items():
        proposal.give(column, "score", "layout", metric=_metric(found[2]), fold=str(int(found[1])))
    for column, found in () if splits else _matches(table, _MEAN).items():
        proposal.give(column, "mean", "layout", metric=_metric(found[1]))
        proposal.give(table.column(f"std_test_{found[1]}"), "sd", "layout", metric=_metric(found[1]))
        proposal.ddof = 0


def is_cross_validate(proposal: Proposal) -> bool:
    table = proposal.table
    is_timed = table.find("fittime") and table.find("scoretime")
    is_scored = table.find("testscore") or any(name.startswith("testneg") for name in table.keys.values())
    return bool(_matches(table, _TEST) and (is_timed or is_scored)) and not proposal.chosen


def _labels_blocks(table: SourceTable, column: str) -> bool:
    """Whether each of its few values stands for one run of rows."""
    cells = table[column]
    return not cells.dtype.is_nested() and 1 < cells.n_unique() == cells.rle_id().n_unique() <= table.height / 2


def propose_cross_validate(proposal: Proposal) -> None:
    """Stacked tables have the model and the fold in unnamed columns, or in pandas' level_0 and level_1."""
    table = proposal.table
    proposal.scheme, proposal.maximizes, proposal.zero_on_failure = "splits", True, True
    for column, found in _matches(table, _TEST).items():
        proposal.give(column, "score", "layout", metric=_metric(found[1]))
    take(proposal, "fold", "model")
    indexes = [column for column in proposal.free if table.keys[column] in ("", "level0", "level1", "index")]
    # An index that restarts holds the folds. One that runs on does not, but the rows are in fold order.
    counters = [column for column in indexes if table.counts_up(column) and table[column].n_unique() < table.height]
    proposal.give(next(reversed(counters), None), "fold", "values")
    take_repeats(proposal)
    if not proposal.having("model", "setting"):
        shared = [name for name in proposal.free if _labels_blocks(table, name)]
        proposal.give_models([name for name in indexes + shared if not table.is_numeric(name)][:1], "values")
    if not proposal.one("fold"):
        seen, folds = Counter[object](), []
        for series in zip(series_of(proposal), labels_of(proposal, "repeat"), strict=True):
            folds.append(seen[series])
            seen[series] += 1
        if len(set(seen.values())) > 1:
            raise FoldwiseError(f"{table.name}: the models have different numbers of rows. Add a column of folds.")
        proposal.derive("fold", folds)
    proposal.give_models(settings_among(proposal, proposal.free), "values")
    if len(set(splits_of(proposal))) == 1 and len(set(model_names(proposal))) > 1:
        raise FoldwiseError(f"{table.name} has one row per model, so only means. Save the score of every fold.")
