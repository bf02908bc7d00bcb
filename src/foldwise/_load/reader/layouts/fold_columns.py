"""Tables with a column per fold, and a model or a metric in each row. H2O's summary is one."""

import re
from collections.abc import Sequence

from foldwise._core.errors import FoldwiseError
from foldwise._load.reader.layouts.candidates import labels_and_settings, model_names, varying
from foldwise._load.reader.layouts.fold_labels import folds_in_title
from foldwise._load.reader.layouts.fold_rows import metric_of_title
from foldwise._load.reader.metric_names import metric_in
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import (
    column_for,
    is_bookkeeping,
    model_columns,
    names_metrics,
    without_costs_and_training,
)
from foldwise._load.reader.scores import Column, Scores, gather
from foldwise._load.reader.splits import Design, Split, split_of
from foldwise._load.reader.table import SourceTable, words

_FOLD = re.compile(
    r"(?P<before>.*?)(?<![a-z])(?P<label>((repeat|rep|run|r)[\W_]*\d+[\W_]*)?(fold|split|cv)[\W_]*\d+"
    r"([\W_]*(repeat|rep)[\W_]*\d+)?)(?P<after>.*)",
    re.IGNORECASE,
)
_COUNTED = re.compile(r"(?P<before>)(?P<label>[fk]?\d+)(?P<after>)", re.IGNORECASE)
_SUMMARY_WORDS = {"mean", "average", "avg", "median", "min", "max", "overall", "total"}


def _fold_names(table: SourceTable) -> dict[str, re.Match[str]]:
    """The columns named like "Fold 1" or "cv_1_valid", or else numbered from 0 or 1."""
    found = {column: match for column in table.columns if (match := _FOLD.fullmatch(column))}
    held_out = {column: match for column, match in found.items() if not is_bookkeeping(table, column)}
    if len({match["label"].lower() for match in held_out.values()}) > 1:
        return held_out
    counted = {column: match for column in table.columns if (match := _COUNTED.fullmatch(column))}
    numbers = sorted(int(column.lstrip("fFkK")[:9]) for column in counted)
    counts_up = (
        len(numbers) > 2 and numbers[0] in (0, 1) and numbers == list(range(numbers[0], numbers[-1] + 1)[:20_000])
    )
    return counted if counts_up else {}


def recognizes(table: SourceTable, options: Options) -> bool:
    fold = column_for(table, "fold", options)
    return bool(_fold_names(table)) and not (fold and table[fold].n_unique() > 1)


def is_h2o(table: SourceTable, options: Options) -> bool:
    return table.find("cv1valid") is not None


def _models(table: SourceTable, options: Options, others: Sequence[str], series: Sequence[object]) -> list[str]:
    """As few columns as tell the rows apart."""
    columns = model_columns(table, options)
    spare = [name for name in others if name not in columns and not set(words(name)) & _SUMMARY_WORDS]
    spare = [
        name for name in varying(table, spare) if not (is_bookkeeping(table, name) and table[name].dtype.is_float())
    ]
    for column in sorted(spare, key=lambda name: (table.holds_numbers(name), name in table.unnamed)):
        names = model_names(table, *labels_and_settings(table, columns))
        if options.model or len(set(zip(names, series, strict=True))) == table.height:
            break
        columns = [*columns, column]
    return model_names(table, *labels_and_settings(table, columns))


def read(table: SourceTable, options: Options) -> Scores:
    folds, repeat = _fold_names(table), column_for(table, "repeat", options)
    others = [column for column in table.columns if column not in (*folds, repeat)]
    by_metric = column_for(table, "metric", options) or next((c for c in others if names_metrics(table, c)), None)
    others = [column for column in others if column != by_metric]
    table = without_costs_and_training(table, by_metric)
    metrics = table.labels(by_metric) if by_metric else [metric_of_title(table, *others)] * table.height
    repeats = table.labels(repeat) if repeat and table[repeat].n_unique() > 1 else [None] * table.height
    models = _models(table, options, others, list(zip(metrics, repeats, strict=True)))
    values: dict[str, dict[str, dict[Split, float]]] = {}
    for column, match in folds.items():
        own = metric_in(f"{match['before']} {match['after']}".strip(" _.-"))
        splits = [split_of(match["label"], label) for label in repeats]
        gathered = gather(table, splits, [Column(column, own.written if own else metrics, models)])
        for metric, by_model in gathered.items():
            for model, scores in by_model.items():
                known = values.setdefault(metric, {}).setdefault(model, {})
                if known.keys() & scores.keys():
                    raise FoldwiseError(f"{table.name}: column {column!r} repeats a fold. Leave it out with drop=.")
                known |= scores
    says_fold = any(re.search("fold|cv", match["label"], re.IGNORECASE) for match in folds.values())
    stated = folds_in_title(table.title)
    fits = stated is not None and len(folds) % stated == 0
    return Scores(table, values, Design("folds" if says_fold else "splits", stated if fits else None))
