"""Home-made out-of-fold predictions: the truth, and a column for each model or class."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise._diagnostics import Diagnostic
from foldwise._errors import FoldwiseError, listing
from foldwise._io.layouts.candidates import labels_and_settings
from foldwise._io.layouts.row_roles import FEWEST_ROWS, free_columns, row_roles, rows_per_split, scheme_of_rows
from foldwise._io.layouts.stacked import classes_of, finite_numbers, parts_by_model, predicted
from foldwise._io.lines import Lines, facts_of
from foldwise._io.metric_names import metric_in
from foldwise._io.options import Options
from foldwise._io.roles import column_for, is_bookkeeping, model_columns
from foldwise._io.table import Table, whole, words
from foldwise._types import Array

_PREDICTION_WORDS = {
    *("pred", "preds", "predict", "predicted", "prediction", "predictions", "ypred", "yhat", "hat", "oof", "forecast"),
    *("prob", "probs", "proba", "probas", "probability", "probabilities", "yprob", "p", "score", "yscore", "response"),
}
_VAGUE = {"p", "score", "oof"}
_FILLERS = {"y", "class", "label", "value"}
_NO_MODELS = {"residual", "residuals", "resid", "correct", "error", "err", "loss"}
_SORTS_LAST_AS_EVENT = {"1", "yes", "y", "true", "t", "pos", "positive"}
_MOST_CLASSES = 1000


@dataclass
class _Model:
    """The columns of one model."""

    single: str | None = None  # a number, a label, or the positive class's probability
    by_class: dict[str, str] = field(default_factory=dict)
    label: str | None = None  # beside probabilities


def says_prediction(column: str) -> bool:
    return bool(set(words(column)) & _PREDICTION_WORDS)


def recognizes(table: Table, options: Options) -> bool:
    if options.target or options.predictions:
        return True
    if options.values:
        return False
    truth = column_for(table, "target", options)
    others = [name for name in table.columns if name != truth and not metric_in(name)]
    if truth is None:  # `read` then asks for it
        is_named = any(set(words(name)) & _PREDICTION_WORDS - _VAGUE for name in others)
        return is_named and rows_per_split(table, options) >= FEWEST_ROWS
    if any(map(says_prediction, others)):
        return True
    if any(set(words(name)) & _NO_MODELS for name in others) or len(others) < len(table.columns) - 1:
        return _has_other_fractions(table, others) and rows_per_split(table, options) >= FEWEST_ROWS
    return True


def _has_other_fractions(table: Table, columns: Sequence[str]) -> bool:
    """A table of fold scores may have a column that names the target, and one of losses may keep the truth."""
    plain = (name for name in columns if not (is_bookkeeping(table, name) or set(words(name)) & _NO_MODELS))
    return any(table[name].dtype.is_float() and not table.is_whole(name) for name in plain)


def _stem(column: str) -> str:
    """A column's name less the words that only say that it is a prediction."""
    parts = re.split(r"[\s_.]+", column)
    return "_".join(part for part in parts if not set(words(part)) <= _PREDICTION_WORDS | _FILLERS)


def _class_in(column: str, classes: Sequence[str]) -> tuple[str, str] | None:
    """The rest of a name that ends in a class, and the class."""
    name = column.rstrip(")]")
    for label in sorted(classes, key=len, reverse=True):
        rest = name[: -len(label)]
        is_apart = not rest[-1:].isalnum() or (label[0].isdigit() and rest[-1].isalpha())
        if name.casefold().endswith(label.casefold()) and is_apart:
            return rest.rstrip(" _.-([="), label
    return None


def _is_share(table: Table, column: str) -> bool:
    return table.is_numeric(column) and bool(table[column].is_between(0, 1).all())


def _holds_labels(table: Table, column: str, classes: Sequence[str]) -> bool:
    return (
        table[column].n_unique() <= len(classes) + 1
        and bool(set(table.distinct(column)) & set(classes))
        and (set(table.distinct(column)) <= set(classes) or not table.is_numeric(column))
    )


def _candidates(table: Table, options: Options, free: list[str], classes: Sequence[str]) -> list[str]:
    if options.predictions:
        return [table.column(name) for name in options.predictions]
    usable = [
        name
        for name in free
        if table.is_numeric(name) or table.holds_numbers(name) or _holds_labels(table, name, classes)
    ]
    usable = [name for name in usable if not (set(words(name)) & _NO_MODELS or is_bookkeeping(table, name))]
    named = [name for name in usable if says_prediction(name) or name in classes]
    if not named and len(classes) == 2:
        named = [name for name in usable if _is_share(table, name) and not table.is_whole(name)]
        named = named and [name for name in usable if _is_share(table, name) or not table.is_numeric(name)]
    return named or [name for name in usable if table[name].count()]


def _by_class(table: Table, columns: Sequence[str], classes: Sequence[str]) -> dict[str, dict[str, str]]:
    """By the start of their names, the sets of columns that hold a probability per class."""
    sets: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        if table.holds_numbers(column) and (found := _class_in(column, classes)):
            sets[found[0]][found[1]] = column
    whole = {}
    for start, by_class in sets.items():
        if len(by_class) == len(classes) > 1:
            sums = np.sum([finite_numbers(table, column) for column in by_class.values()], axis=0)
            if np.abs(sums - 1).max() < 0.02 or len(classes) > 2 or "prob" in start.lower():
                whole[start] = by_class
        elif len(classes) == 2 and re.search(r"(?i)prob|(?<![a-z])p$", start) and _is_share(table, *by_class.values()):
            whole[start] = by_class
    return whole


def _models(table: Table, columns: Sequence[str], classes: Sequence[str]) -> dict[str, _Model]:
    sets = _by_class(table, columns, classes)
    in_sets = {column for by_class in sets.values() for column in by_class.values()}
    singles = [column for column in columns if column not in in_sets]
    labels = [column for column in singles if _holds_labels(table, column, classes)]
    models = {start: _Model(by_class=by_class) for start, by_class in sets.items()}
    models |= {column: _Model(single=column) for column in singles}
    for column in labels:
        twins = [name for name, model in models.items() if name not in labels and _stem(name) == _stem(column)]
        if len(twins) == 1 and models[twins[0]].label is None:
            models[twins[0]].label = column
            del models[column]
    if len(models) == 1 and not _stem(next(iter(models))):
        return {"model": next(iter(models.values()))}
    names = [name if model.single and not model.label else _stem(name) or name for name, model in models.items()]
    return dict(zip(names, models.values(), strict=True)) if len(set(names)) == len(names) else models


def _values(table: Table, model: _Model, classes: Sequence[str]) -> Array:
    if model.single is not None:
        return predicted(table, model.single) if classes else finite_numbers(table, model.single)
    known = {label: finite_numbers(table, column) for label, column in model.by_class.items()}
    return np.column_stack([known[label] if label in known else 1 - next(iter(known.values())) for label in classes])


def _positive(table: Table, truth: str, models: dict[str, _Model], classes: Sequence[str]) -> tuple[Table, Any]:
    """The class that a lone probability column is named for, or else None for the one that sorts last."""
    named = {next(iter(model.by_class)) for model in models.values() if len(model.by_class) == 1}
    if len(named) == 1:
        return table, classes_of(table, truth, list(named))[0]
    unclear = len(classes) == 2 and classes[-1].casefold() not in _SORTS_LAST_AS_EVENT
    if unclear and any(model.single and not _holds_labels(table, model.single, classes) for model in models.values()):
        message = f"The predictions are taken to be about class {classes[-1]!r}, which sorts last. Pass pos_label=."
        table = table.noting(Diagnostic("assumed-positive", message))
    return table, None


def _classes(table: Table, truth: str, options: Options) -> list[str]:
    """As text, in order; none for a measurement."""
    if options.classes is not None:
        return [str(label) for label in options.classes]
    cells = whole(table.filled(truth)).unique()
    if cells.dtype.is_float() or (cells.dtype.is_numeric() and len(cells) > _MOST_CLASSES):
        return []
    return [str(label) for label in sorted(cells.to_list())]


def read(table: Table, options: Options) -> Lines:
    truth = column_for(table, "target", options)
    if truth is None:
        raise FoldwiseError(f"{table.name}: name the column of true values with target=: {listing(table.columns)}.")
    table.check_classes(truth)
    table, roles = row_roles(table, options)
    roles["target"] = truth
    free, classes = free_columns(table, options, roles), _classes(table, truth, options)
    columns = _candidates(table, options, free, classes)
    if not columns:
        raise FoldwiseError(f"{table.name} has no column of predictions beside {truth!r}. Name it with predictions=.")
    if unused := [name for name in free if name not in columns]:
        table = table.remarking(f"Not read as predictions: {listing(unused, 8)}.")
    if not (roles["fold"] or options.predictions or any(map(says_prediction, columns))):
        message = f"The columns {listing(columns, 5)} are taken to be predictions. Confirm it with predictions=."
        table = table.noting(Diagnostic("assumed-columns", message))
    models = _models(table, columns, classes)
    table, positive = (table, None) if options.pos_label is not None else _positive(table, truth, models, classes)
    facts, keys = facts_of(table, roles, options), labels_and_settings(table, model_columns(table, options))
    parts = {}
    for name, model in models.items():
        guess = predicted(table, model.label) if model.label else None
        for own, part in parts_by_model(table, facts, *keys, _values(table, model, classes), guess).items():
            parts[name if not any(keys) else own if len(models) == 1 else f"{own} {name}"] = part
    has_matrix = any(model.by_class for model in models.values())
    return Lines(
        table.remarking(f"The truth is {truth!r}."),
        parts,
        classes=classes_of(table, truth, classes) if has_matrix or options.classes is not None else None,
        positive=positive,
        scheme=scheme_of_rows(table, roles["fold"]),
    )
