"""Predictions or losses per row as a layout finds them, and how the lines of several models are paired."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._load.limits import check_models
from foldwise._load.reader.options import Options
from foldwise._load.reader.table import SourceTable, whole

_WORDS = {"target": "truth", "groups": "group", "sample_weight": "weight", "by": "subgroup"}


@dataclass(frozen=True)
class Part:
    """One model's lines."""

    source: str
    facts: pl.DataFrame  # a column per role: row, fold, repeat, target, groups and so on
    values: Array  # losses or predictions; a matrix has a column per class
    labels: Array | None = None  # the predicted classes, where they come beside probabilities


@dataclass(frozen=True)
class Lines:
    table: SourceTable
    parts: Mapping[str, Part]  # by model
    loss: str | None = None  # the name of the loss; None for predictions
    classes: tuple[Any, ...] | None = None
    positive: Any = None
    scheme: str = "folds"
    spellings: Mapping[str, str] = field(default_factory=dict)  # the tool's names of built-in metrics

    @property
    def models(self) -> list[str]:
        return list(self.parts)


def to_numpy(column: pl.Series) -> Array:
    """Text becomes numpy's own, without a Python object per cell."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column.to_numpy()
    coded = column.cast(pl.Categorical)
    labels = coded.unique()
    codes = labels.to_physical().to_numpy()
    position = np.zeros(codes.max() + 1, np.intp)
    position[codes] = np.arange(len(codes))
    return np.asarray(np.take(labels.to_list(), position[coded.to_physical().to_numpy()]))


def facts_of(table: SourceTable, roles: Mapping[str, str | None], options: Options) -> pl.DataFrame:
    """The columns of `roles`, and those that the user names, under the names of their roles."""
    stated = {role: getattr(options, role) for role in options.given("groups", "time", "sample_weight", "by")}
    columns = {**roles, **{role: table.column(name) for role, name in stated.items()}}
    if weights := columns.get("sample_weight"):
        table.numbers(weights)
    facts = [whole(table.filled(column)).alias(role) for role, column in columns.items() if column is not None]
    return pl.DataFrame(facts or [pl.Series("position", np.arange(table.height))])


def rows_by_model(table: SourceTable, columns: Sequence[str]) -> Iterator[tuple[int, Array | slice]]:
    """The first row and all the rows of each combination of `columns`."""
    if not columns:
        yield 0, slice(None)
        return
    keys = pl.DataFrame([table[column].alias(str(at)) for at, column in enumerate(columns)])
    groups = keys.with_row_index("row").group_by(keys.columns, maintain_order=True).agg("row")
    check_models(table.name, groups.height)
    for rows in groups["row"]:
        first, last = rows[0], rows[-1]
        yield first, slice(first, last + 1) if last - first + 1 == len(rows) else rows.to_numpy()


def _comparable(a: pl.Series, b: pl.Series) -> tuple[pl.Series, pl.Series]:
    if a.dtype == b.dtype:
        return a, b
    kind = pl.Float64 if a.dtype.is_numeric() and b.dtype.is_numeric() else pl.String
    return a.cast(kind), b.cast(kind)


def _name_line(facts: pl.DataFrame, line: int) -> str:
    if "row" not in facts:
        return f"the row at position {line + 1}"
    return f"row {facts['row'][line]!r}" + (f" of repeat {facts['repeat'][line]}" if "repeat" in facts else "")


def _keys(facts: pl.DataFrame) -> list[str]:
    """The roles that identify a line. The fold is one only where a row comes again without a repeat."""
    keys = [role for role in ("repeat", "row", "inner_fold") if role in facts]
    return [*keys, "fold"] if "row" in facts and "fold" in facts and facts.n_unique(keys) < facts.height else keys


def _order(first: Part, other: Part, keys: list[str], names: tuple[str, str]) -> Array | slice:
    """The lines of `other` in the order of those of `first`. Raises ValueError with the reason."""
    ours, theirs = first.facts, other.facts
    if "row" not in keys:
        if ours.height != theirs.height:
            raise ValueError(f"one has {ours.height:,} rows and the other {theirs.height:,}")
        return slice(None)
    left, right = map(pl.DataFrame, zip(*(_comparable(ours[role], theirs[role]) for role in keys), strict=True))
    order = left.join(right.with_row_index("line"), on=keys, maintain_order="left", how="left")["line"]
    if len(order) == left.height == right.height and not order.has_nulls() and np.bincount(order).max() == 1:
        return order.to_numpy()
    for has, keyed, lacks, (a, b) in ((ours, left, right, names), (theirs, right, left, names[::-1])):
        if (twice := keyed.is_duplicated()).any():
            raise ValueError(f"{_name_line(has, twice.arg_true()[0])} is a duplicate in {a}")
        if (alone := keyed.with_row_index("line").join(lacks, on=keys, how="anti")["line"]).len():
            raise ValueError(f"{_name_line(has, alone.sort()[0])} is in {a} but not in {b} ({len(alone):,} in all)")
    raise ValueError("their rows differ")


def _same_partition(ours: pl.DataFrame, theirs: pl.Series) -> bool:
    """Folds may be numbered from 0 in one file and from 1 in the other."""
    folds = ours.select(role for role in ("repeat", "fold") if role in ours)
    return folds.n_unique() == folds.with_columns(other=theirs).n_unique() == folds.with_columns(fold=theirs).n_unique()


def _paired(first: Part, other: Part, keys: list[str], names: tuple[str, str]) -> Part:
    ours = first.facts
    if ours is other.facts or ours.equals(other.facts):
        return replace(other, facts=ours)
    if lone := sorted(set(ours.columns) ^ set(other.facts.columns)):
        raise ValueError(f"only one has a column for the {_WORDS.get(lone[0], lone[0])}")
    order = _order(first, other, keys, names)
    theirs = other.facts[order]
    for role in [role for role in ours.columns if role != "position"]:
        a, b = _comparable(ours[role], theirs[role])
        differs = (a - b).abs() > 1e-9 * a.abs() if a.dtype.is_float() else a != b
        if differs.any() and not (role == "fold" and _same_partition(ours, theirs[role])):
            line = differs.arg_true()[0]
            what = _WORDS.get(role, role)
            raise ValueError(f"{_name_line(ours, line)} has {what} {a[line]!r} in one and {b[line]!r} in the other")
    return Part(other.source, ours, other.values[order], None if other.labels is None else other.labels[order])


def pair(found: Lines) -> tuple[dict[str, Part], tuple[Diagnostic, ...]]:
    """Every model's lines in the order of the first's, matched by id."""
    (leader, first), *_ = found.parts.items()
    paired, keys = {}, _keys(first.facts)
    for model, part in found.parts.items():
        names = (repr(leader), repr(model)) if part.source == first.source else (first.source, part.source)
        try:
            paired[model] = _paired(first, part, keys, names)
        except ValueError as error:
            where = f"{part.source}: c" if part.source == first.source else "C"
            raise FoldwiseError(
                f"{where}annot pair {names[0]} with {names[1]}: {error}. Score every model on the same rows and "
                "folds, and name the id column with row=."
            ) from error
    stacked = any(part.facts is not first.facts for part in found.parts.values())
    repeated = "repeat" in first.facts and first.facts["repeat"].n_unique() > 1
    if "row" in first.facts or not (stacked or repeated):
        return paired, ()
    message = "No column holds row ids, so every model and repeat is taken to list the rows in one order. Pass row=."
    return paired, (Diagnostic("assumed-row-order", message),)


def join_lines(parts: Sequence[Lines], names: Sequence[Mapping[str, str]]) -> Lines:
    """One file's lines beside another's, under the new `names` of their models."""
    first = parts[0]
    joined = {}
    for found, renamed in zip(parts, names, strict=True):
        pairing = f"Cannot pair {first.table.name} with {found.table.name}"
        if any("row" not in part.facts for part in found.parts.values()):
            raise FoldwiseError(
                f"{found.table.name} has no id column, and files are never joined by position. Add one, or name "
                "it with row=."
            )
        if found.loss != first.loss:
            held = " and the other ".join(each.loss or "predictions" for each in (first, found))
            raise FoldwiseError(f"{pairing}: one holds {held}. Save the same for each model.")
        if found.positive != first.positive:
            raise FoldwiseError(f"{pairing}: their positive classes differ. Name one with pos_label=.")
        for model, part in found.parts.items():
            if part.values.ndim == 2 and first.classes is not None and found.classes != first.classes:
                if set(found.classes or ()) != set(first.classes):
                    raise FoldwiseError(f"{pairing}: their classes differ. Give both a column for every class.")
                part = replace(part, values=part.values[:, list(map((found.classes or ()).index, first.classes))])
            joined[renamed[model]] = part
    return replace(first, parts=joined, classes=next((found.classes for found in parts if found.classes), None))
