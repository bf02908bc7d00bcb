"""What the layouts with a line per tested row share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._load.reader.layouts.candidates import model_names
from foldwise._load.reader.lines import Lines, Part, facts_of, rows_by_model, to_numpy
from foldwise._load.reader.options import Options
from foldwise._load.reader.splits import scheme_of
from foldwise._load.reader.table import SourceTable, whole


def finite_numbers(table: SourceTable, column: str) -> Array:
    cells = table.filled(column)
    if not table.is_numeric(column) and {label.lower() for label in table.distinct(column)} <= {"true", "false"}:
        return (cells.cast(pl.String).str.to_lowercase() == "true").cast(pl.Float64).to_numpy()
    return table.numbers(column)


def predicted(table: SourceTable, column: str) -> Array:
    """Numbers or class labels."""
    table.check_classes(column)
    return to_numpy(table.filled(column))


def classes_of(table: SourceTable, truth: str, names: Sequence[str]) -> tuple[Any, ...]:
    """The classes that columns are named for, as the truth spells them. Some may never occur in it."""
    seen = whole(table.filled(truth)).unique()
    labels = {str(label).casefold(): label for label in seen.to_list()}
    if seen.dtype.is_integer():
        labels |= {name: int(name) for name in names if name.isdecimal()}
    return tuple(name if name in labels.values() else labels.get(name.casefold(), name) for name in names)


def parts_by_model(
    table: SourceTable,
    facts: pl.DataFrame,
    labels: Sequence[str],
    settings: Sequence[str],
    values: Array,
    guess: Array | None,
) -> dict[str, Part]:
    """Cut the lines of a long table into its models."""
    for column in labels:
        table.filled(column)
    parts = {}
    for first, rows in rows_by_model(table, [*labels, *settings]):
        one_row = replace(table, frame=table.frame[first], lines=table.lines[first : first + 1])
        name = model_names(one_row, labels, settings)[0]
        if name in parts:
            raise FoldwiseError(f"{table.place(first)}: two models are called {name!r}. Give each a name of its own.")
        own = facts[rows] if labels or settings else facts
        parts[name] = Part(table.name, own, values[rows], None if guess is None else guess[rows])
    return parts


def tool_predictions(
    table: SourceTable,
    options: Options,
    roles: Mapping[str, str | None],
    models: tuple[Sequence[str], Sequence[str]],
    guess: str | None,
    probabilities: Mapping[str, str],
) -> Lines:
    """As R's tools write them: a prediction, and a probability for each class. The first class is the event."""
    truth, fold = roles["target"], roles["fold"]
    assert truth is not None
    table.check_classes(truth)
    facts, labels = facts_of(table, roles, options), predicted(table, guess) if guess else None
    classes = classes_of(table, truth, list(probabilities)) or None
    if classes:
        matrix = np.column_stack([finite_numbers(table, column) for column in probabilities.values()])
        parts = parts_by_model(table, facts, *models, matrix, labels)
    elif labels is not None:
        parts = parts_by_model(table, facts, *models, labels, None)
    else:
        raise FoldwiseError(f"{table.name} has no column of predictions. Save the whole table.")
    levels = classes or (() if table.is_numeric(truth) else sorted(table[truth].unique().to_list()))
    scheme = scheme_of(table.distinct(fold)) if fold else "folds"
    return Lines(table, parts, classes=classes, positive=levels[0] if len(levels) == 2 else None, scheme=scheme)
