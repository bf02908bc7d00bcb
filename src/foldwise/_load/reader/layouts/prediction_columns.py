"""Which columns of a home-made table of predictions belong to one model, and to which of its classes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from foldwise._load.reader.builder.lines import finite_numbers
from foldwise._load.reader.layouts.score_columns import correlation, sampled
from foldwise._load.reader.table import SourceTable, words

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


def _parts(column: str) -> list[str]:
    return re.split(r"[\s_.]+", column)


def stem(column: str) -> str:
    """A column's name less the words that only say that it is a prediction."""
    return "_".join(part for part in _parts(column) if not set(words(part)) <= PREDICTION_WORDS | _FILLERS)


def _class_in(column: str, classes: Sequence[str]) -> tuple[str, str] | None:
    """The rest of a name that holds a class, and the class. Of several, the longest, and then the last."""
    found = []
    for label in classes:
        if label.strip() and label.split()[0].casefold() in column.casefold():
            apart = r"(?<!\d)" if label[0].isdigit() else r"(?:(?<![^\W_])|(?<=[a-z])(?=[A-Z]))"
            spelled = r"[\W_]*".join(map(re.escape, label.split()))
            found += [(match, label) for match in re.finditer(rf"{apart}(?i:{spelled})(?![^\W_])", column)]
    if not found:
        return None
    match, label = max(found, key=lambda entry: (len(entry[1]), entry[0].end()))
    sides = (side.strip(" _.-()[]=") for side in (column[: match.start()], column[match.end() :]))
    return "_".join(filter(None, sides)), label


def names_a_class(table: SourceTable, column: str, classes: Sequence[str]) -> bool:
    named = [label for label in classes if not label.isdigit()]
    return is_share(table, column) and _class_in(column, named) is not None


def is_share(table: SourceTable, column: str) -> bool:
    return table.is_numeric(column) and bool(table[column].is_between(0, 1).all())


def holds_labels(table: SourceTable, column: str, classes: Sequence[str]) -> bool:
    return (
        table[column].n_unique() <= len(classes) + 1
        and bool(set(table.distinct(column)) & set(classes))
        and (set(table.distinct(column)) <= set(classes) or not table.is_numeric(column))
    )


def _named_for_classes(table: SourceTable, columns: Sequence[str], classes: Sequence[str]) -> dict[str, dict[str, str]]:
    """By the rest of their names, and then by class."""
    sets: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        if table.holds_numbers(column) and (found := _class_in(column, classes)):
            sets[found[0]][found[1]] = column
    return sets


def _add_up(table: SourceTable, columns: Sequence[str]) -> bool:
    return bool(np.abs(np.sum([finite_numbers(table, column) for column in columns], axis=0) - 1).max() < 0.02)


def _are_one_model(table: SourceTable, columns: Sequence[str]) -> bool:
    """Whether columns that are named for all the classes are that. Two models would move together."""
    if _add_up(table, columns):
        return True
    if len(columns) > 2:
        return not all(map(table.is_whole, columns))
    return correlation(*(sampled(table, name) for name in columns)) < -0.5


def _is_lone_class(table: SourceTable, rest: str, label: str, column: str) -> bool:
    """A number is a class in prob_0 and xgb_prob_class_0, but not in prob_seed0 or m0_prob."""
    says_class = not label.isdigit() or {*words(column.rpartition(label)[0])[-1:]} <= PREDICTION_WORDS | _FILLERS
    return bool(says_class and re.search(r"(?i)prob|(?<![a-z])p$", rest) and is_share(table, column))


def _outside(sets: dict[str, dict[str, str]], columns: Sequence[str]) -> list[str]:
    taken = {column for by_class in sets.values() for column in by_class.values()}
    return [column for column in columns if column not in taken]


def _by_class(table: SourceTable, columns: Sequence[str], classes: Sequence[str]) -> dict[str, dict[str, str]]:
    """The sets of columns that hold a probability or a score per class, by what their names share."""
    if len(classes) < 2:
        return {}
    sets = {
        rest: by_class
        for rest, by_class in _named_for_classes(table, columns, classes).items()
        if len(by_class) == len(classes) and _are_one_model(table, list(by_class.values()))
    }
    shares = [name for name in _outside(sets, columns) if is_share(table, name) and not table.is_whole(name)]
    while len(shares) >= len(classes):  # neighbours that add up to 1, whatever they are called
        first, count = shares[: len(classes)], 1
        if _add_up(table, first):
            parts = list(map(_parts, first))
            start, count = "_".join(part for part in parts[0] if all(part in each for each in parts)), len(first)
            sets[first[0] if start in sets else start] = dict(zip(classes, first, strict=True))
        shares = shares[count:]
    if len(classes) == 2:
        for rest, by_class in _named_for_classes(table, _outside(sets, columns), classes).items():
            (label, column), *others = by_class.items()
            if not others and _is_lone_class(table, rest, label, column):
                sets[rest] = by_class
    return sets


def models_among(table: SourceTable, columns: Sequence[str], classes: Sequence[str]) -> dict[str, ModelColumns]:
    sets = _by_class(table, columns, classes)
    singles = _outside(sets, columns)
    labels = [column for column in singles if holds_labels(table, column, classes)]
    models = {start: ModelColumns(by_class=by_class) for start, by_class in sets.items()}
    models |= {column: ModelColumns(single=column) for column in singles}
    for column in labels:
        twins = [name for name, model in models.items() if name not in labels and stem(name) == stem(column)]
        if len(twins) == 1 and models[twins[0]].label is None:
            models[twins[0]].label = column
            del models[column]
    if len(models) == 1 and not stem(next(iter(models))):
        return {"model": next(iter(models.values()))}
    names = [name if model.single and not model.label else stem(name) or name for name, model in models.items()]
    return dict(zip(names, models.values(), strict=True)) if len(set(names)) == len(names) else models
