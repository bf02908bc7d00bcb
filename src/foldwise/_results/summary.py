"""The summary of a run: descriptions of the fold scores, with an interval beside them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.display import Block, Text, TextTable, number, percent
from foldwise._core.errors import FoldwiseError, unknown
from foldwise._core.metrics.base import Metric
from foldwise._core.run import Run
from foldwise._results.base import Result, flat, hidden
from foldwise._results.interval import Interval


@dataclass(frozen=True, kw_only=True)
class FoldStructure:
    """How the rows were split. Sizes are mean numbers of rows, and None where unknown."""

    kind: str
    folds: int | None
    repeats: int
    splits: int
    rows: int | None
    groups: int | None
    weighted: bool
    train_size: float | None
    train_overlap: float | None  # rows that two training sets of one repeat share
    train_fraction: float | None  # of all rows
    overlap_fraction: float | None  # of one training set


@dataclass(frozen=True, kw_only=True)
class SummaryRow:
    """One metric of one model. Only `interval` is a confidence interval. What is undefined is None."""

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
    partial: bool  # some folds have no score, so the mean is of the others
    interval: Interval | None
    fold_scores: tuple[float | None, ...]

    def se_at(self, correlation: float) -> float:
        """The standard error of `mean` if any two fold scores had this correlation, which may be negative."""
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
    """One metric of one model on the rows of one subgroup, from the fits on all of them."""

    subgroup: str
    model: str
    metric: str
    n_rows: int
    estimate: float | None
    interval: Interval | None
    diagnostics: tuple[Diagnostic, ...]


_MEANINGS = {
    "mean": ("fold mean", "the plain mean of the fold scores."),
    "pooled": ("pooled", "the metric over all tested rows at once, so larger folds count for more."),
    "fold_sd": (
        "fold SD",
        "the spread of the fold scores (divisor: count - 1), not the error of their mean.",
    ),
    "naive_se": (
        "naive SE",
        "fold SD / sqrt(count), as if folds were independent. They are not: it gives no confidence interval.",
    ),
    "corrected_se": ("corrected SE", "Nadeau and Bengio's heuristic allowance for the shared training rows."),
    "repeat_sd": ("repeat SD", "how far reshuffling these same rows moves the mean."),
    "repeat_se": (
        "repeat SE",
        "repeat SD / sqrt(repeats). It falls to 0 with more repeats, which add no data.",
    ),
}


def _limits(interval: Interval | None) -> list[str]:
    if interval is None:
        return ["-", "-"]
    estimate, low, high = interval._rounded()
    return [estimate, f"{low} to {high}"]


@dataclass(frozen=True, kw_only=True, repr=False)
class Summary(Result):
    """`summary[model]` is the row of the main metric, and `summary[model, metric]` that of another."""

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

    def _intervals(self, metric: Metric) -> list[Block]:
        rows = [row for row in self.rows if row.metric == metric.name]
        header = ["estimate", f"{percent(self.level)} interval"]
        blocks: list[Block] = [Text(f"{metric.describe()}: {self._run.describe(metric)}", "answer")]
        if any(row.interval for row in rows):
            blocks.append(TextTable(["model", *header], [[row.model, *_limits(row.interval)] for row in rows]))
        lines = [
            [row.model, row.subgroup, f"{row.n_rows:,}"]
            + (_limits(row.interval) if row.interval else [number(row.estimate), "-"])
            for row in self.subgroups
            if row.metric == metric.name
        ]
        return [*blocks, TextTable(["model", "subgroup", "rows", *header], lines, 2)] if lines else blocks

    def _about(self) -> list[Block]:
        intervals = {row.interval.method: row.interval for row in self.rows if row.interval}
        blocks = [block for interval in intervals.values() for block in interval._about(len(self) > 1)]
        pooled = any(row.interval and row.interval.estimate != row.mean for row in self.rows)
        if intervals and not self._run.plan.traits.hides_folds:
            centre = "the pooled value" if pooled else "the fold mean"
            if pooled and any(metric.per_fold for metric in self._metrics):
                centre += "; for AUC, the mean of the folds weighted by size"
            blocks.append(Text(f"The estimate is {centre}.", "note"))
        return blocks

    def _descriptions(self) -> list[Block]:
        shown = [name for name in _MEANINGS if any(getattr(row, name) is not None for row in self.rows)]
        keys = ["model", "metric"] if len(self._metrics) > 1 else ["model"]
        lines = [
            [row.model + (" (partial)" if row.partial else ""), row.metric][: len(keys)]
            + [number(getattr(row, name)) for name in shown]
            for row in self.rows
        ]
        return [
            TextTable([*keys, *(_MEANINGS[name][0] for name in shown)], lines, len(keys)),
            *(Text(": ".join(_MEANINGS[name]), "note") for name in shown),
        ]

    def _overlap(self) -> list[Block]:
        design, row = self.design, self.rows[0]
        if design.train_fraction is None:
            return []
        rows = "" if design.train_size is None else f" ({number(design.train_size)})"
        words = f"Each fit trains on {design.train_fraction:.0%} of the rows{rows}"
        if design.overlap_fraction is not None:
            shared = "" if design.train_overlap is None else f" ({number(design.train_overlap)})"
            words += f" and shares {design.overlap_fraction:.0%} of them{shared} with each other fold's fit"
        blocks: list[Block] = [Text(f"{words}.", "note")]
        if row.fold_sd and not row.partial:
            correlations = (-0.5 / (row.n_scores - 1), 0, 0.2, 0.5)
            ses = ", ".join(f"{number(row.se_at(rho), 3)} at {rho:.2g}" for rho in correlations)
            blocks.append(Text(f"SE of {row.model}'s fold mean by the correlation between folds: {ses}.", "note"))
        return blocks

    def _body(self) -> list[Block]:
        intervals = [block for metric in self._metrics for block in self._intervals(metric)]
        return [*intervals, *self._run.understood(), *self._about(), *self._descriptions(), *self._overlap()]
