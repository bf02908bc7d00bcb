"""A search's `cv_results_`, and the output of `cross_validate`."""

import ast
import re
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import candidate_names
from foldwise._load.limits import check_models
from foldwise._load.reader.layouts.candidates import labels_and_settings, model_names, settings_among
from foldwise._load.reader.moments import Moments
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import column_for, model_columns
from foldwise._load.reader.scores import Column, Scores, gather, one_spelling
from foldwise._load.reader.sources.heading import Heading
from foldwise._load.reader.sources.tidy import tidy
from foldwise._load.reader.splits import Design, split_of
from foldwise._load.reader.table import SourceTable

_SPLIT = re.compile(r"split(\d{1,6})[ _]test[ _](.+)", re.IGNORECASE)
_MEAN = re.compile(r"mean[ _]test[ _](.+)", re.IGNORECASE)
_TEST = re.compile(r"test[ _](.+)", re.IGNORECASE)
_PARAMETER = re.compile(r"param[ _](.+)", re.IGNORECASE)


def _matches(table: SourceTable, pattern: re.Pattern[str]) -> dict[str, re.Match[str]]:
    return {column: found for column in table.columns if (found := pattern.fullmatch(column))}


def _field_names(table: SourceTable) -> str | None:
    """The column of field names, if the results were saved transposed."""
    ends = (table.columns[0], table.columns[-1])
    texts = (column for column in ends if table[column].dtype == pl.String)
    return next((column for column in texts if table[column].str.contains(r"(?i)^split0_test_").any()), None)


def is_search(table: SourceTable, options: Options) -> bool:
    has_moments = _matches(table, _MEAN) and any(name.startswith("stdtest") for name in table.keys.values())
    return bool(_matches(table, _SPLIT) or has_moments or _field_names(table))


def _upright(table: SourceTable, options: Options) -> SourceTable:
    fields = _field_names(table)
    if fields is None:
        return table
    cells = table.without([fields]).frame.cast(pl.String).transpose()
    lines = np.arange(cells.height) + 1
    return tidy(cells, Heading(table.texts(fields)), lines, f"{table.name} (transposed)", options)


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


def _candidates(table: SourceTable, options: Options) -> list[str]:
    check_models(table.name, table.height)
    params = table.find("params")
    parsed: list[Any] = [_settings(text) for text in table.texts(params)] if params else [None]
    if None in parsed:
        columns = {found[1]: table.texts(column) for column, found in _matches(table, _PARAMETER).items()}
        columns = columns or ({"params": table.texts(params)} if params else {})
        parsed = [{name: texts[row] for name, texts in columns.items() if texts[row]} for row in range(table.height)]
    settings = [entry or {} for entry in parsed]
    if labels := model_columns(table, options):
        names = model_names(table, *labels_and_settings(table, labels))
        shared = Counter(names)
        joined = zip(names, (candidate_names([entry])[0] for entry in settings), strict=True)
        unique = [name if shared[name] == 1 else f"{name} {setting}" for name, setting in joined]
        return [name.removeprefix("=") for name in candidate_names({"": name} for name in unique)]
    return candidate_names(settings)


def _last_round(table: SourceTable) -> SourceTable:
    rounds = table.find("iter")
    if rounds is None or table.find("nresources") is None or table[rounds].n_unique() == 1:
        return table
    last = np.nanmax(table.numbers(rounds))
    message = (
        f"The rounds of a halving search use different resources and cannot be compared, so only the last (iter "
        f"{last:g}) is read. For another, pass where= on the column {rounds!r}."
    )
    return table.where(table.numbers(rounds) == last).noting(Diagnostic("halving-round", message))


def _metric(name: str) -> str:
    return name.lower() if name.isupper() or name.istitle() else name


def read_search(table: SourceTable, options: Options) -> Scores | Moments:
    table = _last_round(_upright(table, options))
    models, splits = _candidates(table, options), _matches(table, _SPLIT)
    if not splits:
        pairs = {
            _metric(found[1]): zip(
                table.numbers(column).tolist(),
                table.numbers(table.column(f"std_test_{found[1]}")).tolist(),
                strict=True,
            )
            for column, found in _matches(table, _MEAN).items()
        }
        moments = {metric: dict(zip(models, values, strict=True)) for metric, values in pairs.items()}
        return Moments(table, moments, ddof=0, is_utility=True)
    numbers = {int(found[1]) for found in splits.values()}
    if absent := set(range(max(numbers))) - numbers:
        raise FoldwiseError(f"{table.name} lacks the columns of split{min(absent)}. Save all of cv_results_.")
    values: dict[str, dict[str, dict[tuple[str, str], float]]] = {}
    for column, found in splits.items():
        by_model = values.setdefault(_metric(found[2]), {})
        for model, score in zip(models, table.numbers(column).tolist(), strict=True):
            by_model.setdefault(model, {})["", str(int(found[1]))] = score
    return Scores(table, values, Design("splits"), is_utility=True)


def is_cross_validate(table: SourceTable, options: Options) -> bool:
    is_timed = table.find("fittime") and table.find("scoretime")
    is_scored = table.find("testscore") or any(name.startswith("testneg") for name in table.keys.values())
    return bool(_matches(table, _TEST) and (is_timed or is_scored)) and not options.values


def _labels_blocks(table: SourceTable, column: str) -> bool:
    """Whether each of its few values stands for one run of rows."""
    cells = table[column]
    return not cells.dtype.is_nested() and 1 < cells.n_unique() == cells.rle_id().n_unique() <= table.height / 2


def read_cross_validate(table: SourceTable, options: Options) -> Scores:
    """Stacked tables have the model and the fold in unnamed columns, or in pandas' level_0 and level_1."""
    tests = _matches(table, _TEST)
    indexes = [column for column, name in table.keys.items() if name in ("", "level0", "level1", "index")]
    fold, repeat = column_for(table, "fold", options), column_for(table, "repeat", options)
    shared = [name for name in table.columns if name not in (*tests, fold, repeat) and _labels_blocks(table, name)]
    labels = model_columns(table, options) or [name for name in indexes + shared if not table.is_numeric(name)][:1]
    models = model_names(table, *labels_and_settings(table, labels))
    repeats = table.labels(repeat) if repeat else [None] * table.height
    # An index that restarts holds the folds. One that runs on does not, but the rows are in fold order.
    counters = [column for column in indexes if table.counts_up(column) and table[column].n_unique() < table.height]
    fold = fold or next(reversed(counters), None)
    seen: Counter[object] = Counter()
    folds = table.labels(fold) if fold else []
    for series in zip(models, repeats, strict=True) if not fold else ():
        folds.append(str(seen[series]))
        seen[series] += 1
    splits = list(map(split_of, folds, repeats))
    others = [column for column in table.columns if column not in (*tests, *labels, fold, repeat)]
    models = (
        model_names(table, labels[:1], labels[1:] + settings_among(table, others, models, splits)) if fold else models
    )
    if not fold and len(set(seen.values())) > 1:
        raise FoldwiseError(f"{table.name}: the models have different numbers of rows. Add a column of folds.")
    if len(set(splits)) == 1 and len(set(models)) > 1:
        raise FoldwiseError(f"{table.name} has one row per model, so only means. Save the score of every fold.")
    models = one_spelling(models, splits)
    columns = [Column(column, _metric(found[1]), models) for column, found in tests.items()]
    return Scores(table, gather(table, splits, columns), Design("splits"), is_utility=True)
