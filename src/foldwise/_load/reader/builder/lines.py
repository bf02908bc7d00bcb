"""Predictions or losses per row by model, and how the lines of several models are paired."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._load.limits import check_models
from foldwise._load.reader.builder.keys import Training, model_columns, model_names, name_of, seeds_of
from foldwise._load.reader.options import ONE_COLUMN
from foldwise._load.reader.proposal import Proposal
from foldwise._load.reader.table import SourceTable, whole

ROW_VALUES = ("prediction", "probability", "confidence", "predicted_class", "loss")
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
    proposal: Proposal
    parts: Mapping[Training, Part]
    loss: str | None  # the name of the loss; None for predictions
    classes: tuple[Any, ...] | None
    positive: Any

    @property
    def trainings(self) -> list[Training]:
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


def finite_numbers(table: SourceTable, column: str) -> Array:
    cells = table.filled(column)
    if not table.is_numeric(column) and {label.lower() for label in table.distinct(column)} <= {"true", "false"}:
        return (cells.cast(pl.String).str.to_lowercase() == "true").cast(pl.Float64).to_numpy()
    return table.numbers(column)


def _predicted(table: SourceTable, column: str) -> Array:
    """Numbers or class labels."""
    table.check_classes(column)
    return to_numpy(table.filled(column))


def _as_in_truth(proposal: Proposal, names: Sequence[str]) -> tuple[Any, ...]:
    """Classes as the truth spells them. Some may never occur in it."""
    seen = whole(proposal.table.filled(proposal.one("target") or "")).unique()
    labels = {str(label).casefold(): label for label in seen.to_list()}
    if seen.dtype.is_integer():
        labels |= {name: int(name) for name in names if name.isdecimal()}
    return tuple(name if name in labels.values() else labels.get(name.casefold(), name) for name in names)


def _facts(proposal: Proposal) -> pl.DataFrame:
    table = proposal.table
    columns = {role: it for role in (*ONE_COLUMN, "inner_fold") if role != "seed" and (it := proposal.one(role))}
    if "sample_weight" in columns:
        table.numbers(columns["sample_weight"])
    if "target" in columns:
        table.check_classes(columns["target"])
    facts = [whole(table.filled(column)).alias(role) for role, column in columns.items()]
    return pl.DataFrame(facts or [pl.Series("position", np.arange(table.height))])


def _rows_by_training(proposal: Proposal) -> Iterator[tuple[Training, Array | slice]]:
    table, columns = proposal.table, [*model_columns(proposal), *proposal.having("seed")]
    if not columns:
        yield ("", ""), slice(None)
        return
    for column in proposal.having("model"):
        table.filled(column)
    keys = pl.DataFrame([table[column].alias(str(at)) for at, column in enumerate(columns)])
    groups = keys.with_row_index("row").group_by(keys.columns, maintain_order=True).agg("row")["row"]
    check_models(table.name, len(groups))
    firsts = groups.list.first().to_numpy()
    heads = replace(table, frame=table.frame[firsts], lines=table.lines[firsts])
    names = model_names(proposal, heads) if model_columns(proposal) else [""] * len(groups)
    for name, seed, rows in zip(names, seeds_of(proposal, heads), groups, strict=True):
        yield (name, seed), slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows.to_numpy()


def _responses(proposal: Proposal, columns: Sequence[str]) -> tuple[Array, Array | None]:
    """The values in the columns of one model, and the classes that it predicted."""
    table, classes = proposal.table, proposal.classes
    by_role = {proposal.roles[column].name: column for column in columns}
    guess = _predicted(table, by_role["predicted_class"]) if "predicted_class" in by_role else None
    if "probability" in by_role:
        known = {label: finite_numbers(table, it) for it in columns if (label := proposal.roles[it].label) is not None}
        return np.column_stack([known[it] if it in known else 1 - next(iter(known.values())) for it in classes]), guess
    if "confidence" in by_role:
        sure = table.numbers(by_role["confidence"])[:, None]
        return np.where(np.array(table.labels(by_role["predicted_class"]))[:, None] == classes, sure, 1 - sure), guess
    if "loss" in by_role:
        return finite_numbers(table, by_role["loss"]), None
    return (_predicted if classes else finite_numbers)(table, by_role["prediction"]), guess


def gather_lines(proposal: Proposal) -> Lines:
    """Cut the table into its models, which columns or lines or both tell apart."""
    table, facts, cuts = proposal.table, _facts(proposal), list(_rows_by_training(proposal))
    columns: dict[Training, list[str]] = {}
    for column in proposal.having(*ROW_VALUES):
        columns.setdefault((proposal.roles[column].model or "model", proposal.roles[column].seed or ""), []).append(
            column
        )
    parts: dict[Training, Part] = {}
    for (model, seed), own in columns.items():
        values, guess = _responses(proposal, own)
        for (label, line_seed), rows in cuts:
            name = (label if len(columns) == 1 else f"{label} {model}") if label else model
            if (training := (name, seed or line_seed)) in parts:
                raise FoldwiseError(f"{table.name}: two models are called {name!r}. Give each a name of its own.")
            own_facts = facts[rows] if len(cuts) > 1 else facts
            parts[training] = Part(table.name, own_facts, values[rows], None if guess is None else guess[rows])
    loss = next((proposal.roles[column].metric for column in proposal.having("loss")), None)
    has_classes = proposal.options.classes is not None or any(part.values.ndim == 2 for part in parts.values())
    classes = _as_in_truth(proposal, proposal.classes) if has_classes and proposal.classes else None
    positive = None if proposal.positive is None else _as_in_truth(proposal, [proposal.positive])[0]
    return Lines(proposal, parts, loss, classes, positive)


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
    if "time" in facts and ("cutoff" in facts or ("series" in facts and "row" not in facts)):
        return [role for role in ("series", "time", "cutoff", "repeat", "fold") if role in facts]
    if "row" not in facts:
        return []
    keys = [role for role in ("repeat", "row", "inner_fold") if role in facts]
    return [*keys, "fold"] if "fold" in facts and facts.n_unique(keys) < facts.height else keys


def _order(first: Part, other: Part, keys: list[str], names: tuple[str, str]) -> Array | slice:
    """The lines of `other` in the order of those of `first`. Raises ValueError with the reason."""
    ours, theirs = first.facts, other.facts
    if not keys:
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
    parts = {name_of(training): part for training, part in found.parts.items()}
    (leader, first), *_ = parts.items()
    stacked = any(part.facts is not first.facts for part in parts.values())
    paired, keys = {}, _keys(first.facts) if stacked else []
    for model, part in parts.items():
        names = (repr(leader), repr(model)) if part.source == first.source else (first.source, part.source)
        try:
            paired[model] = _paired(first, part, keys, names)
        except ValueError as error:
            where = f"{part.source}: c" if part.source == first.source else "C"
            raise FoldwiseError(
                f"{where}annot pair {names[0]} with {names[1]}: {error}. Score every model on the same rows and "
                "folds, and name the id column with row=."
            ) from error
    repeated = "repeat" in first.facts and first.facts["repeat"].n_unique() > 1
    if keys or "row" in first.facts or not (stacked or repeated):
        return paired, ()
    message = "No column holds row ids, so every model and repeat is taken to list the rows in one order. Pass row=."
    return paired, (Diagnostic("assumed-row-order", message),)


def join_lines(parts: Sequence[Lines], names: Sequence[Mapping[str, str]]) -> Lines:
    """One file's lines beside another's, under the new `names` of their models."""
    first = parts[0]
    joined = {}
    for found, renamed in zip(parts, names, strict=True):
        pairing = f"Cannot pair {first.proposal.table.name} with {found.proposal.table.name}"
        if not _keys(next(iter(found.parts.values())).facts.head(1)):
            raise FoldwiseError(
                f"{found.proposal.table.name} has no id column, and files are never joined by position. Add one, "
                "or name it with row=."
            )
        if found.loss != first.loss:
            held = " and the other ".join(each.loss or "predictions" for each in (first, found))
            raise FoldwiseError(f"{pairing}: one holds {held}. Save the same for each model.")
        if found.positive != first.positive:
            raise FoldwiseError(f"{pairing}: their positive classes differ. Name one with pos_label=.")
        for (model, seed), part in found.parts.items():
            if part.values.ndim == 2 and first.classes is not None and found.classes != first.classes:
                if set(found.classes or ()) != set(first.classes):
                    raise FoldwiseError(f"{pairing}: their classes differ. Give both a column for every class.")
                part = replace(part, values=part.values[:, list(map((found.classes or ()).index, first.classes))])
            joined[renamed[model], seed] = part
    return replace(first, parts=joined, classes=next((found.classes for found in parts if found.classes), None))
