"""tune's `collect_metrics`, summarized or not, and `collect_predictions`."""

import re
from dataclasses import replace

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, listing
from foldwise._load.reader.layouts.candidates import model_names, need, varying
from foldwise._load.reader.layouts.stacked import tool_predictions
from foldwise._load.reader.lines import Lines
from foldwise._load.reader.moments import Moments
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import stated_columns
from foldwise._load.reader.scores import Column, Scores, gather
from foldwise._load.reader.splits import Design, scheme_of, split_of
from foldwise._load.reader.table import SourceTable

_PROBABILITY = re.compile(r"\.pred_(?!class$)(.+)", re.IGNORECASE)


def _dotted(table: SourceTable, name: str) -> str | None:
    return next((column for column in table.columns if column.lower() == name), None)


def recognizes(table: SourceTable, options: Options) -> bool:
    has_predictions = any(column.lower().startswith(".pred") for column in table.columns)
    is_tidy = _dotted(table, ".metric") or (has_predictions and _dotted(table, ".row"))
    return bool(is_tidy) and not options.given("fold", "repeat", "predictions", "values")


def _model_columns(table: SourceTable, options: Options) -> list[str]:
    if options.model:
        return [table.column(name) for name in options.model]
    workflow, config = table.find("wflowid") or table.find("model"), _dotted(table, ".config")
    if workflow and config and table.frame.n_unique([workflow, config]) == table[workflow].n_unique():
        return [workflow]
    return [column for column in (workflow, config) if column]


def _splits(table: SourceTable) -> tuple[SourceTable, str | None, str | None]:
    """With repeats, id is the repeat and id2 the fold."""
    first, second = table.find("id"), table.find("id2")
    if first is not None:
        table = table.where(np.array(table.labels(first)) != "Apparent")
    return (table, second, first) if second else (table, first, None)


def _truth(table: SourceTable, options: Options, used: set[str | None], probabilities: dict[str, str]) -> str:
    """It keeps the user's name. Unlike a tuning parameter, it has one value for each `.row`."""
    if options.target:
        return table.column(options.target)
    row = need(table, "row")
    others = varying(table, [name for name in table.columns if name not in used and not name.startswith(".")])
    fixed = [name for name in others if table.frame.n_unique([row, name]) == table[row].n_unique()]
    if probabilities:
        classes = {name.casefold() for name in probabilities}
        fixed = [name for name in fixed if {label.casefold() for label in table.distinct(name)} <= classes]
    if len(fixed) != 1:
        raise FoldwiseError(f"{table.name}: name the column of true values with target=: {listing(fixed or others)}.")
    return fixed[0]


def _predictions(table: SourceTable, options: Options) -> Lines:
    table, fold, repeat = _splits(table)
    labels = _model_columns(table, options)
    probabilities = {match[1]: column for column in table.columns if (match := _PROBABILITY.fullmatch(column))}
    used = {fold, repeat, *labels, *table.unnamed, *stated_columns(table, options)}
    roles = {"target": _truth(table, options, used, probabilities), "row": _dotted(table, ".row")}
    guess = _dotted(table, ".pred_class") or _dotted(table, ".pred")
    found = tool_predictions(
        table, options, roles | {"fold": fold, "repeat": repeat}, (labels, ()), guess, probabilities
    )
    spellings = {"mn_log_loss": "log_loss", "sens": "sensitivity", "spec": "specificity", "f_meas": "f1"}
    return replace(found, spellings=spellings | ({"brier_class": "brier"} if len(probabilities) == 2 else {}))


def _summary(table: SourceTable, models: list[str], metrics: list[str]) -> Moments:
    means, counts, errors = (table.numbers(need(table, name)) for name in ("mean", "n", "stderr"))
    splits = int(table.filled(need(table, "n")).max())  # type: ignore[arg-type]
    if (counts < splits).any():
        message = f"{models[counts.argmin()]!r} has fewer than {splits} scores of some metric, which is left out."
        table = table.noting(Diagnostic("missing-scores", message))
    values: dict[str, dict[str, tuple[float, float]]] = {}
    for row in np.flatnonzero(counts == splits).tolist():
        pairs = values.setdefault(metrics[row], {})
        if models[row] in pairs:
            raise FoldwiseError(f"{table.place(row)}: a duplicate {metrics[row]} of {models[row]!r}. Pass model=.")
        pairs[models[row]] = float(means[row]), float(errors[row] * abs(splits) ** 0.5)
    return Moments(table, values, splits=splits, ddof=1)


def read(table: SourceTable, options: Options) -> Scores | Moments | Lines:
    if _dotted(table, ".metric") is None:
        return _predictions(table, options)
    table, fold, repeat = _splits(table)
    models, metrics = model_names(table, _model_columns(table, options)), table.labels(need(table, "metric"))
    if fold is None and table.find("stderr"):
        return _summary(table, models, metrics)
    folds = table.labels(fold or need(table, "id"))
    splits = list(map(split_of, folds, table.labels(repeat) if repeat else [None] * table.height))
    values = gather(table, splits, [Column(need(table, "estimate"), metrics, models)])
    estimator, scheme = _dotted(table, ".estimator"), scheme_of(folds)
    # For several classes yardstick's Brier score is half of ours.
    meanings = {"brier_class": None} if estimator and "multiclass" in table.distinct(estimator) else {}
    return Scores(table, values, Design("kfold" if scheme == "folds" else scheme), meanings=meanings)
