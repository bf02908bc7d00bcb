"""Home-made out-of-fold predictions: the truth, and a column for each model or class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, listing
from foldwise._core.types import Array
from foldwise._load.reader.layouts.candidates import labels_and_settings
from foldwise._load.reader.layouts.prediction_columns import (
    PREDICTION_WORDS,
    ModelColumns,
    correlation,
    holds_labels,
    is_share,
    models_among,
    names_a_class,
    says_prediction,
    stem,
)
from foldwise._load.reader.layouts.row_roles import FEWEST_ROWS, free_columns, row_roles, rows_per_split, scheme_of_rows
from foldwise._load.reader.layouts.stacked import classes_of, finite_numbers, parts_by_model, predicted
from foldwise._load.reader.lines import Lines, facts_of
from foldwise._load.reader.metric_names import metric_in
from foldwise._load.reader.options import Options
from foldwise._load.reader.roles import column_for, is_bookkeeping, model_columns
from foldwise._load.reader.table import SourceTable, whole, words

_VAGUE = {"p", "score", "oof"}
_NO_MODELS = {"residual", "residuals", "resid", "correct", "error", "err", "loss"}
_SORTS_LAST_AS_EVENT = {"1", "yes", "y", "true", "t", "pos", "positive"}
_MOST_CLASSES = 1000


def recognizes(table: SourceTable, options: Options) -> bool:
    if options.target or options.predictions:
        return True
    if options.values:
        return False
    truth = column_for(table, "target", options)
    others = [name for name in table.columns if name != truth and not metric_in(name)]
    if truth is None:  # `read` then asks for it
        is_named = any(set(words(name)) & PREDICTION_WORDS - _VAGUE for name in others)
        return is_named and rows_per_split(table, options) >= FEWEST_ROWS
    if any(map(says_prediction, others)):
        return True
    if any(set(words(name)) & _NO_MODELS for name in others) or len(others) < len(table.columns) - 1:
        return _has_other_fractions(table, others) and rows_per_split(table, options) >= FEWEST_ROWS
    return True


def _has_other_fractions(table: SourceTable, columns: Sequence[str]) -> bool:
    """A table of fold scores may have a column that names the target, and one of losses may keep the truth."""
    plain = (name for name in columns if not (is_bookkeeping(table, name) or set(words(name)) & _NO_MODELS))
    return any(table[name].dtype.is_float() and not table.is_whole(name) for name in plain)


def _usable(table: SourceTable, free: list[str], classes: Sequence[str]) -> list[str]:
    return [
        name
        for name in free
        if (table.is_numeric(name) or table.holds_numbers(name) or holds_labels(table, name, classes))
        and (not (set(words(name)) & _NO_MODELS or is_bookkeeping(table, name)) or names_a_class(table, name, classes))
    ]


def _candidates(table: SourceTable, usable: list[str], classes: Sequence[str]) -> list[str]:
    named = [name for name in usable if says_prediction(name) or name in classes]
    if not named and len(classes) == 2:
        named = [name for name in usable if is_share(table, name) and not table.is_whole(name)]
        named = named and [name for name in usable if is_share(table, name) or not table.is_numeric(name)]
    return named or [name for name in usable if table[name].count()]


def _may_mix_with_features(table: SourceTable, columns: Sequence[str], usable: Sequence[str]) -> bool:
    """Whether a feature such as credit_score may be among `columns`, or a model left out of them."""
    stems = {stem(name) for name in columns if set(words(name)) & PREDICTION_WORDS - {"score"}}
    clear = [name for name in columns if stem(name) in {"", *stems}]
    if not clear:
        numeric = filter(table.is_numeric, columns)
        return len(columns) < len(usable) or len(set(map(table.is_whole, numeric))) > 1
    others = [name for name in usable if name not in columns and table[name].dtype.is_float()]
    numeric_clear = [name for name in clear if table.is_numeric(name)][:1]
    return len(clear) < len(columns) or any(correlation(table, a, b) > 0.5 for a in others for b in numeric_clear)


def _prediction_columns(
    table: SourceTable, options: Options, roles: dict[str, str | None], classes: Sequence[str]
) -> tuple[SourceTable, list[str]]:
    free, truth = free_columns(table, options, roles), roles["target"] or ""
    usable = _usable(table, free, classes)
    columns = [table.column(name) for name in options.predictions] or _candidates(table, usable, classes)
    if not columns:
        raise FoldwiseError(f"{table.name} has no column of predictions beside {truth!r}. Name it with predictions=.")
    if unused := [name for name in free if name not in columns]:
        table = table.remarking(f"Not read as predictions: {listing(unused, 8)}.")
    is_bare = not (roles["fold"] or any(map(says_prediction, columns)))
    if not options.predictions and (is_bare or _may_mix_with_features(table, columns, usable)):
        message = f"The columns {listing(columns, 5)} are taken to be predictions. Confirm it with predictions=."
        table = table.noting(Diagnostic("assumed-columns", message))
    predicted_columns = [stem(name) for name in columns if stem(name) in unused]
    if predicted_columns and not options.target:
        message = f"The truth is taken to be {truth!r}, not {predicted_columns[0]!r}. Confirm it with target=."
        table = table.noting(Diagnostic("assumed-columns", message))
    return table, columns


def _as_by_class(table: SourceTable, model: ModelColumns, classes: Sequence[str]) -> Array | None:
    """From the probability of whichever class was predicted, as PyCaret gives it."""
    if model.single is None or model.label is None or len(classes) != 2 or not is_share(table, model.single):
        return None
    sure, says_last = table.numbers(model.single), np.array(table.labels(model.label)) == classes[-1]
    if sure.min() < 0.5 or says_last.all() or not says_last.any():
        return None
    sides = sure[says_last], sure[~says_last]
    if max(side.min() for side in sides) > min(side.max() for side in sides):  # a threshold divides them
        return None
    return np.where(says_last[:, None] == [False, True], sure[:, None], 1 - sure[:, None])


def _values(table: SourceTable, model: ModelColumns, classes: Sequence[str]) -> Array:
    if (matrix := _as_by_class(table, model, classes)) is not None:
        return matrix
    if model.single is not None:
        return predicted(table, model.single) if classes else finite_numbers(table, model.single)
    known = {label: finite_numbers(table, column) for label, column in model.by_class.items()}
    return np.column_stack([known[label] if label in known else 1 - next(iter(known.values())) for label in classes])


def _positive(
    table: SourceTable, truth: str, models: dict[str, ModelColumns], classes: Sequence[str]
) -> tuple[SourceTable, Any]:
    """The class that a lone probability column is named for, or else None for the one that sorts last."""
    named = {next(iter(model.by_class)) for model in models.values() if len(model.by_class) == 1}
    if len(named) == 1:
        return table, classes_of(table, truth, list(named))[0]
    unclear = len(classes) == 2 and classes[-1].casefold() not in _SORTS_LAST_AS_EVENT
    if unclear and any(model.single and not holds_labels(table, model.single, classes) for model in models.values()):
        message = f"The predictions are taken to be about class {classes[-1]!r}, which sorts last. Pass pos_label=."
        table = table.noting(Diagnostic("assumed-positive", message))
    return table, None


def _classes(table: SourceTable, truth: str, options: Options) -> list[str]:
    """As text, in order; none for a measurement."""
    if options.classes is not None:
        return [str(label) for label in options.classes]
    cells = whole(table.filled(truth)).unique()
    if cells.dtype.is_float() or (cells.dtype.is_numeric() and len(cells) > _MOST_CLASSES):
        return []
    return [str(label) for label in sorted(cells.to_list())]


def read(table: SourceTable, options: Options) -> Lines:
    truth = column_for(table, "target", options)
    if truth is None:
        raise FoldwiseError(f"{table.name}: name the column of true values with target=: {listing(table.columns)}.")
    table.check_classes(truth)
    table, roles = row_roles(table, options)
    roles["target"] = truth
    classes = _classes(table, truth, options)
    table, columns = _prediction_columns(table, options, roles, classes)
    models = models_among(table, columns, classes)
    if options.classes is None and (unnamed := [model.by_class for model in models.values() if model.is_by_position]):
        pairs = listing((f"{column} for {label}" for label, column in unnamed[0].items()), 4)
        message = f"The columns are taken to follow the classes in order: {pairs}. Confirm it with classes=."
        table = table.noting(Diagnostic("assumed-columns", message))
    table, positive = (table, None) if options.pos_label is not None else _positive(table, truth, models, classes)
    facts, keys = facts_of(table, roles, options), labels_and_settings(table, model_columns(table, options))
    parts = {}
    for name, model in models.items():
        guess = predicted(table, model.label) if model.label else None
        values = _values(table, model, classes)
        if model.single and values.ndim == 2:
            table = table.remarking(f"{model.single!r} is the probability of the predicted class.")
        for own, part in parts_by_model(table, facts, *keys, values, guess).items():
            parts[name if not any(keys) else own if len(models) == 1 else f"{own} {name}"] = part
    has_matrix = any(part.values.ndim == 2 for part in parts.values())
    return Lines(
        table.remarking(f"The truth is {truth!r}."),
        parts,
        classes=classes_of(table, truth, classes) if has_matrix or options.classes is not None else None,
        positive=positive,
        scheme=scheme_of_rows(table, roles["fold"]),
    )
