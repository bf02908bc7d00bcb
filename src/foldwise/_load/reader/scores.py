"""Fold scores as a layout finds them, and the run that they make."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, listing
from foldwise._core.run import Evidence, Run
from foldwise._core.types import Array
from foldwise._load.limits import MOST_FOLD_SCORES, check_limit, check_models
from foldwise._load.reader.file_metric import spellings_of, state_metrics
from foldwise._load.reader.metric_names import built_in_name, metric_in
from foldwise._load.reader.options import Options
from foldwise._load.reader.splits import Design, Split, all_splits, name_split, plan_of_splits
from foldwise._load.reader.table import SourceTable, loosely

PER_ROW_OPTIONS = ("row", "target", "predictions", "groups", "time", "sample_weight", "pos_label", "classes")
_AS_INFINITE = 1e150  # its square is the last that a float holds
_FEWER = "Keep fewer models or metrics; if these are values per row, name the id column with row=."


@dataclass(frozen=True)
class Scores:
    table: SourceTable
    values: Mapping[str, Mapping[str, Mapping[Split, float]]]  # by metric, then model
    design: Design = field(default_factory=Design)
    labelled: bool = True  # whether the splits have labels, and not only positions
    is_utility: bool = False  # higher is always better, as in scikit-learn
    meanings: Mapping[str, str | None] = field(default_factory=dict)  # see `state_metrics`
    simplicity: Sequence[str] = ()  # the models, simplest first, where that is known

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(model for by_model in self.values.values() for model in by_model))

    @property
    def splits(self) -> set[Split]:
        return {split for by_model in self.values.values() for scores in by_model.values() for split in scores}


@dataclass(frozen=True)
class Column:
    """A column of scores. Its metric and its model are given once for all rows, or for each."""

    name: str
    metric: str | Sequence[str]
    model: str | Sequence[str]


def gather(
    table: SourceTable, splits: Sequence[Split], columns: Sequence[Column]
) -> dict[str, dict[str, dict[Split, float]]]:
    """Sort the cells by metric, model and split, of which each may come once."""
    check_limit(table.name, table.height * len(columns), MOST_FOLD_SCORES, "fold scores", _FEWER)
    values: dict[str, dict[str, dict[Split, float]]] = {}
    for column in columns:
        metrics, models = (
            [key] * table.height if isinstance(key, str) else key for key in (column.metric, column.model)
        )
        cells = zip(metrics, models, splits, table.numbers(column.name).tolist(), strict=True)
        for row, (metric, model, split, value) in enumerate(cells):
            scores = values.setdefault(metric, {}).setdefault(model, {})
            if split in scores:
                raise FoldwiseError(
                    f"{table.place(row)}: a duplicate {metric} of {model!r} for {name_split(split)}. Remove it, or "
                    "add or name the column that tells the rows apart with model=, repeat= or row=."
                )
            scores[split] = value
    return values


def one_spelling(names: list[str], splits: Sequence[Split]) -> list[str]:
    """Names that differ only by a slip of typing are one model, unless both have a score for some split."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name in names:
        spellings[loosely(name)][name] += 1
    merged = [spellings[loosely(name)].most_common(1)[0][0] for name in names]
    same = len(set(zip(merged, splits, strict=True))) == len(set(zip(names, splits, strict=True)))
    return merged if same else names


def _is_negated_loss(metric: str, by_model: Mapping[str, Mapping[Split, float]]) -> bool:
    found = metric_in(metric)
    is_loss = found is not None and found.built_in is not None and found.higher_is_better is False
    return is_loss and any(score < 0 for scores in by_model.values() for score in scores.values())


def join_scores(parts: Sequence[Scores], names: Sequence[Mapping[str, str]]) -> Scores:
    """One file's scores beside another's, under the new `names` of their models."""
    first = parts[0]
    values: dict[str, dict[str, Mapping[Split, float]]] = {}
    spellings: dict[str, str] = {}
    for part, renamed in zip(parts, names, strict=True):
        _check_paired(first, part)
        for metric, by_model in part.values.items():
            meant = built_in_name(part.meanings.get(metric) or metric).casefold()
            joined = values.setdefault(spellings.setdefault(meant, metric), {})
            sign = -1 if joined and _is_negated_loss(metric, by_model) != _is_negated_loss(metric, joined) else 1
            for model, scores in by_model.items():
                joined[renamed[model]] = {split: sign * score for split, score in scores.items()}
    count = sum(map(len, names))
    shared = {metric: by_model for metric, by_model in values.items() if len(by_model) == count}
    if not shared:
        raise FoldwiseError(f"No metric of {listing(values)} is in every file. Save the same metric for each model.")
    return replace(first, values=shared, simplicity=(), is_utility=all(part.is_utility for part in parts))


def _check_paired(first: Scores, other: Scores) -> None:
    a, b = first.table.name, other.table.name
    if not other.labelled:
        raise FoldwiseError(f"{b} has no fold column, and files are never joined by position. Add one.")
    if unmatched := sorted(first.splits ^ other.splits):
        has, lacks = (a, b) if unmatched[0] in first.splits else (b, a)
        raise FoldwiseError(
            f"Cannot pair {a} with {b}: {name_split(unmatched[0])} is in {has} but not in {lacks}. "
            "Score every model on the same folds, under the same labels."
        )
    sizes = first.design.test_sizes, other.design.test_sizes
    if sizes[0] and sizes[1] and (uneven := [split for split in sizes[0] if sizes[0][split] != sizes[1].get(split)]):
        raise FoldwiseError(
            f"Cannot pair {a} with {b}: {name_split(uneven[0])} tests {sizes[0][uneven[0]]} rows in one and "
            f"{sizes[1].get(uneven[0])} in the other. Score every model on the same folds."
        )


def _doubts(evidence: Mapping[str, Evidence]) -> list[Diagnostic]:
    doubts = []
    gaps = [
        f"{model!r} ({listing(metrics, 3)})"
        for model, entry in evidence.items()
        if (metrics := [metric for metric, scores in entry.scores.items() if np.isnan(scores).any()])
    ]
    if gaps:
        message = f"Some scores are missing or infinite, as when a fit fails: {listing(gaps, 5)}. Rerun those folds."
        doubts.append(Diagnostic("missing-scores", message))
    alike = defaultdict(list)
    for model, entry in evidence.items():
        scores = np.concatenate(list(entry.scores.values()))
        if np.isfinite(scores).all():
            alike[scores.tobytes()].append(repr(model))
    if ties := [listing(models, 3).replace("', '", "' = '") for models in alike.values() if len(models) > 1]:
        message = f"Some models tie in every fold and may be one model entered twice: {listing(ties, 3)}."
        doubts.append(Diagnostic("duplicate-models", message))
    return doubts


def _aligned(scores: Mapping[Split, float], splits: Sequence[Split]) -> Array:
    array = np.array([scores.get(split, np.nan) for split in splits])
    return np.where(np.abs(array) < _AS_INFINITE, array, np.nan)


def run_of_scores(found: Scores, options: Options) -> Run:
    source, models = found.table.name, found.models
    options.refuse((*PER_ROW_OPTIONS, "ddof"), source, "a score per fold")
    check_models(source, len(models))
    splits = all_splits(found.splits, source, fill_gaps=found.design.scheme == "folds")
    check_limit(source, len(models) * len(splits) * len(found.values), MOST_FOLD_SCORES, "fold scores", _FEWER)
    try:
        plan, assumed = plan_of_splits(splits, found.design, options)
    except FoldwiseError as error:
        raise FoldwiseError(f"{source}: {error}") from error
    values = {
        name: {model: _aligned(by_model.get(model, {}), splits) for model in models}
        for name, by_model in found.values.items()
    }
    stated = state_metrics(values, options, source, found.meanings, found.is_utility)
    evidence = {
        model: Evidence(scores={it.metric.name: it.factor * values[name][model] + 0.0 for name, it in stated.items()})
        for model in models
    }
    return Run(
        plan=plan,
        rows=None,
        metrics=tuple(entry.metric for entry in stated.values()),
        evidence=evidence,
        diagnostics=(*assumed, *(note for entry in stated.values() for note in entry.notes), *_doubts(evidence)),
        metric_aliases=spellings_of(stated),
        simplicity=tuple(found.simplicity or ()),
    )
