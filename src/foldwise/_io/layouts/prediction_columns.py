"""Which columns of a home-made table of predictions belong to one model, and to which of its classes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from foldwise._io.layouts.stacked import finite_numbers
from foldwise._io.table import Table, words

PREDICTION_WORDS = {
    *("pred", "preds", "predict", "predicted", "prediction", "predictions", "ypred", "yhat", "hat", "oof", "forecast"),
    *("prob", "probs", "proba", "probas", "probability", "probabilities", "yprob", "p", "score", "yscore", "response"),
}
_FILLERS = {"y", "class", "label", "value"}


@dataclass
class ModelColumns:
    """The columns of one model."""

    single: str | None = None  # a number, a label, or the positive class's probability
    by_class: dict[str, str] = field(default_factory=dict)
    label: str | None = None  # beside probabilities

    @property
    def is_by_position(self) -> bool:
        return any(_class_in(column, [label]) is None for label, column in self.by_class.items())


def says_prediction(column: str) -> bool:
    return bool(set(words(column)) & PREDICTION_WORDS)


def _stem(column: str) -> str:
    """A column's name less the words that only say that it is a prediction."""
    parts = re.split(r"[\s_.]+", column)
    return "_".join(part for part in parts if not set(words(part)) <= PREDICTION_WORDS | _FILLERS)


def _class_in(column: str, classes: Sequence[str]) -> tuple[str, str] | None:
    """The rest of a name that ends in a class, and the class."""
    name = column.rstrip(")]")
    for label in sorted(classes, key=len, reverse=True):
        rest = name[: -len(label)]
        is_apart = not rest[-1:].isalnum() or (label[0].isdigit() and rest[-1].isalpha())
        if name.casefold().endswith(label.casefold()) and is_apart:
            return rest.rstrip(" _.-([="), label
    return None


def is_share(table: Table, column: str) -> bool:
    return table.is_numeric(column) and bool(table[column].is_between(0, 1).all())


def holds_labels(table: Table, column: str, classes: Sequence[str]) -> bool:
    return (
        table[column].n_unique() <= len(classes) + 1
        and bool(set(table.distinct(column)) & set(classes))
        and (set(table.distinct(column)) <= set(classes) or not table.is_numeric(column))
    )


def _ending_in(table: Table, columns: Sequence[str], classes: Sequence[str]) -> dict[str, dict[str, str]]:
    """By the start of their names, and then by class."""
    sets: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        if table.holds_numbers(column) and (found := _class_in(column, classes)):
            sets[found[0]][found[1]] = column
    return sets


def _share_out(table: Table, columns: Sequence[str]) -> bool:
    """Whether they add up to 1, or are two scores that mirror each other. Two models would move together."""
    values = np.array([finite_numbers(table, column) for column in columns])
    if np.abs(values.sum(axis=0) - 1).max() < 0.02:
        return True
    return len(values) == 2 and bool(np.ptp(values, axis=1).all() and np.corrcoef(values)[0, 1] < -0.5)


def _is_lone_class(table: Table, start: str, label: str, column: str) -> bool:
    """A number is a class in prob_0 and xgb_prob_class_0, but not in prob_seed0."""
    says_class = not label.isdigit() or {*words(start)[-1:]} <= PREDICTION_WORDS | _FILLERS
    return bool(says_class and re.search(r"(?i)prob|(?<![a-z])p$", start) and is_share(table, column))


def _by_class(table: Table, columns: Sequence[str], classes: Sequence[str]) -> dict[str, dict[str, str]]:
    """By the start of their names, the sets of columns that hold a probability or a score per class."""
    sets = {}
    for start, by_class in _ending_in(table, columns, classes).items():
        if len(by_class) == len(classes) > 1:
            if len(classes) > 2 or _share_out(table, list(by_class.values())):
                sets[start] = by_class
        elif len(classes) == 2 and _is_lone_class(table, start, *next(iter(by_class.items()))):
            sets[start] = by_class
    for first in (0, 1):  # numbered by position, whatever the classes are called
        numbers = [str(first + at) for at in range(len(classes))]
        for start, by_number in _ending_in(table, columns, numbers).items():
            is_whole = len(by_number) == len(classes) > max(1, len(sets.get(start, ())))
            if is_whole and _share_out(table, list(by_number.values())):
                sets[start] = {label: by_number[number] for label, number in zip(classes, numbers, strict=True)}
    return sets


def models_among(table: Table, columns: Sequence[str], classes: Sequence[str]) -> dict[str, ModelColumns]:
    sets = _by_class(table, columns, classes)
    in_sets = {column for by_class in sets.values() for column in by_class.values()}
    singles = [column for column in columns if column not in in_sets]
    labels = [column for column in singles if holds_labels(table, column, classes)]
    models = {start: ModelColumns(by_class=by_class) for start, by_class in sets.items()}
    models |= {column: ModelColumns(single=column) for column in singles}
    for column in labels:
        twins = [name for name, model in models.items() if name not in labels and _stem(name) == _stem(column)]
        if len(twins) == 1 and models[twins[0]].label is None:
            models[twins[0]].label = column
            del models[column]
    if len(models) == 1 and not _stem(next(iter(models))):
        return {"model": next(iter(models.values()))}
    names = [name if model.single and not model.label else _stem(name) or name for name, model in models.items()]
    return dict(zip(names, models.values(), strict=True)) if len(set(names)) == len(names) else models
