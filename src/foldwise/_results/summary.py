"""The summary of a run: descriptions of the fold scores, with an interval beside them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError, unknown
from foldwise._core.metrics.base import Metric
from foldwise._core.run import Run
from foldwise._results.base import FoldwiseResult, flat, hidden
from foldwise._results.interval import Interval


@dataclass(frozen=True, kw_only=True)
class FoldStructure:
    """How the rows were split. What is unknown is None.

    Attributes
    ----------
    kind
        The kind of design, such as "kfold", "holdout" or "forward".
    folds, repeats, splits
        The folds of one repeat, the repeats, and the splits in all.
    rows, groups, weighted
        The numbers of rows and of groups, and whether the rows had weights.
    train_size, train_fraction
        The mean number of rows in a training set, and its share of all rows.
    train_overlap, overlap_fraction
        The mean number of rows that two training sets of one repeat share, and its share of one of them.
    stopped, dropped
        As on the run.
    """

    kind: str
    folds: int | None
    repeats: int
    splits: int
    rows: int | None
    groups: int | None
    weighted: bool
    train_size: float | None
    train_overlap: float | None
    train_fraction: float | None
    overlap_fraction: float | None
    stopped: str | None = None
    dropped: Mapping[str, int] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class SummaryRow:
    """One metric of one model. What is undefined is None.

    Attributes
    ----------
    model, metric, higher_is_better
        Their names, and the metric's direction.
    mean, pooled
        The plain mean of the fold scores, and the metric over all tested rows at once.
    fold_sd, naive_se, corrected_se
        The spread of the fold scores; the error of `mean` if folds were independent; and that error with Nadeau
        and Bengio's heuristic allowance for shared training rows.
    repeat_sd, repeat_se
        How far reshuffling the same rows moves the mean of one repeat, and that of all.
    fold_scores, n_scores, partial
        The scores, their number, and whether some folds have none, so that `mean` is of the others.
    interval
        The only confidence interval here.
    """

    model: str
    metric: str
    higher_is_better: bool | None
    mean: float | None
    pooled: float | None
    fold_sd: float | None
    naive_se: float | None
    corrected_se: float | None
    repeat_sd: float | None
    repeat_se: float | None
    n_scores: int
    partial: bool
    interval: Interval | None
    fold_scores: tuple[float | None, ...]

    def se_at(self, correlation: float) -> float:
        """The standard error of `mean` if any two fold scores had the same correlation.

        Parameters
        ----------
        correlation : float
            Below 1. It may be negative.
        """
        if self.fold_sd is None:
            raise FoldwiseError(f"{self.model!r} has no fold SD to scale. Give the scores of two or more folds.")
        least = -1 / (self.n_scores - 1)
        if not least <= correlation < 1:
            raise FoldwiseError(
                f"{self.n_scores} scores cannot all have correlation {correlation!r}. "
                f"Give a value from {least:.4g} up to, but not including, 1."
            )
        return self.fold_sd * math.sqrt(max(0.0, 1 / self.n_scores + correlation / (1 - correlation)))


@dataclass(frozen=True, kw_only=True)
class SubgroupRow:
    """One metric of one model on the rows of one subgroup, from the fits on all of them.

    Attributes
    ----------
    subgroup, model, metric, n_rows
        Their names, and the number of rows in the subgroup.
    estimate, interval, diagnostics
        The metric and its `Interval`, each None where there is none, and the doubts about them.
    """

    subgroup: str
    model: str
    metric: str
    n_rows: int
    estimate: float | None
    interval: Interval | None
    diagnostics: tuple[Diagnostic, ...]


@dataclass(frozen=True, kw_only=True, repr=False)
class Summary(FoldwiseResult):
    """Each model's fold scores, described, with an interval beside them.

    `summary[model]` is the row of the main metric, and `summary[model, metric]` that of another.

    Attributes
    ----------
    level, design
        The confidence level of the intervals, and the `FoldStructure`.
    rows, subgroups
        A `SummaryRow` per model and metric, and with `by` a `SubgroupRow` for each of those in each subgroup.
    """

    level: float
    design: FoldStructure
    rows: tuple[SummaryRow, ...]
    subgroups: tuple[SubgroupRow, ...] = ()
    _run: Run = hidden()
    _metrics: tuple[Metric, ...] = hidden()

    def __iter__(self) -> Iterator[str]:
        return iter(self._run.models)

    def __len__(self) -> int:
        return len(self._run.models)

    def __getitem__(self, key: str | tuple[str, str]) -> SummaryRow:
        name, metric = key if isinstance(key, tuple) else (key, self._metrics[0].name)
        model = self._run.find_model(name)
        rows = {row.metric: row for row in self.rows if row.model == model}
        metric = metric if metric in rows else self._run.find_metric(metric).name
        if metric not in rows:
            raise unknown("metric", metric, rows)
        return rows[metric]

    def _records(self) -> list[dict[str, Any]]:
        def record(row: SummaryRow | SubgroupRow) -> dict[str, Any]:
            names = ("estimate", "low", "high", "level", "method", "target")
            limits = {name: getattr(row.interval, name, getattr(row, name, None)) for name in names}
            values = flat(row, self.diagnostics if row.interval is None else row.interval.diagnostics)
            values.pop("interval", None)
            return values | limits

        return [*map(record, self.rows), *map(record, self.subgroups)]
