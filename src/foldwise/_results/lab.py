"""What the lab's studies found. Shares are fractions of the replicates; an `_error` is a Monte Carlo SE."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from foldwise._core.display import Block, Text, TextTable, counted, number, percent
from foldwise._core.types import Estimand
from foldwise._results.base import Result, plain

_SLACK = 0.02  # coverage this far below the level is still called adequate


def _share(value: float | None) -> str:
    return "-" if value is None else f"{100 * value:.1f}"


def _ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Study(Result):
    study: str
    replicates: int
    random_state: int


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """One method in one scenario. A replicate in which it gave no interval counts as a miss."""

    scenario: str
    method: str  # as it was asked for
    chosen: str  # the id behind `auto`
    target: Estimand  # what the method claims to cover
    design: str
    fits: int  # per model and replicate
    refit: float  # the coverage of each target
    fold_models: float
    procedure: float
    refit_error: float
    fold_models_error: float
    procedure_error: float
    truth_below: float  # misses of the refit's risk, by side
    truth_above: float
    refused: float
    median_width: float
    width: float | None  # over that of the oracle interval
    type_one_error: float | None  # for two models that tie
    power: float | None  # for two that differ: how often the better one is named
    flagged: float  # how often any diagnostic fired
    misses_flagged: float | None  # the same among the misses
    fired: Mapping[str, float]  # by code


@dataclass(frozen=True, kw_only=True, repr=False)
class CoverageStudy(Study):
    level: float
    rows: tuple[Coverage, ...]

    def _records(self) -> list[dict[str, Any]]:
        return [{key: value for key, value in plain(row).items() if key != "fired"} for row in self.rows]

    def _verdict(self, method: str) -> Text:
        rows, enough = [row for row in self.rows if row.method == method], self.level - _SLACK
        worst = min(rows, key=lambda row: row.refit)
        widths = [row.width for row in rows if row.width is not None]
        width = f", at {geometric_mean(widths):.2f} times the oracle's width" if widths else ""
        if len(rows) == 1:
            return Text(f"{method} covered the refit's risk in {worst.refit:.1%} of samples{width}.", "answer")
        count = sum(row.refit >= enough - 1e-9 for row in rows)
        return Text(
            f"{method} covered the refit's risk {percent(enough)} of the time or more in {count} of {len(rows)} "
            f"scenarios{width}. The worst: {worst.refit:.1%}, in {worst.scenario}.",
            "answer",
        )

    def _body(self) -> list[Block]:
        header = ["scenario", "method", "fits", "refit", "±", "fold models", "procedure", "below", "above"]
        lines = [
            [
                row.scenario,
                row.method,
                str(row.fits),
                *map(_share, (row.refit, row.refit_error, row.fold_models, row.procedure)),
                *map(_share, (row.truth_below, row.truth_above)),
                _ratio(row.width),
                *map(_share, (row.type_one_error, row.power, row.flagged)),
            ]
            for row in self.rows
        ]
        return [
            *map(self._verdict, dict.fromkeys(row.method for row in self.rows)),
            TextTable([*header, "width", "type I", "power", "flagged"], lines, 2),
            Text(
                f"Percent of {counted(self.replicates, 'sample')} in which the {percent(self.level)} interval held "
                "each target; ± is the Monte Carlo standard error. Below and above: where the refit's risk lay when "
                "it was missed. Width: the median over that of an oracle who knows the errors' distribution; scenarios "
                "are averaged geometrically. Flagged: a diagnostic fired.",
                "note",
            ),
        ]


@dataclass(frozen=True, kw_only=True)
class SelectionOutcome:
    """`select` in one scenario. The best candidate is the one whose refit has the least risk."""

    scenario: str
    method: str
    candidates: int
    holds_best: float  # how often the confidence set held it
    holds_best_error: float
    set_size: float
    bias: float  # the winner's score less its refit's risk
    corrected_bias: float | None
    covers_winner: float  # how often the winner's interval held its refit's risk


@dataclass(frozen=True, kw_only=True, repr=False)
class SelectionStudy(Study):
    level: float
    rows: tuple[SelectionOutcome, ...]

    def _records(self) -> list[dict[str, Any]]:
        return list(map(plain, self.rows))

    def _body(self) -> list[Block]:
        header = ["scenario", "method", "candidates", "holds best", "±", "set size", "bias", "corrected", "covers"]
        lines = [
            [
                *(row.scenario, row.method, str(row.candidates)),
                *(_share(row.holds_best), _share(row.holds_best_error), f"{row.set_size:.1f}"),
                *(number(row.bias, 2), number(row.corrected_bias, 2), _share(row.covers_winner)),
            ]
            for row in self.rows
        ]
        least = min(row.holds_best for row in self.rows)
        return [
            Text(f"The {percent(self.level)} set held the best candidate {least:.1%} of the time or more.", "answer"),
            TextTable(header, lines, 2),
            Text(
                f"Over {counted(self.replicates, 'sample')}; ± is the Monte Carlo standard error. Bias: the winner's "
                "score less the risk of its refit, before and after correction. Covers: the percent of samples in "
                "which the winner's interval held that risk.",
                "note",
            ),
        ]


@dataclass(frozen=True, kw_only=True)
class Dependence:
    """The moments of one run's fold losses, over fresh samples."""

    scenario: str
    folds: int
    variance: float  # of one fold's loss
    covariance: float  # between two folds' losses
    covariance_error: float
    variance_of_mean: float
    identity: float  # variance / folds + covariance * (folds - 1) / folds
    naive_se: float  # root mean square of SD / sqrt(folds)
    true_se: float
    # One entry per number of repeats.
    repeats: tuple[int, ...]
    repeat_se: tuple[float, ...]
    real_error: tuple[float, ...]  # root mean square of the score less the refit's risk


@dataclass(frozen=True, kw_only=True, repr=False)
class DependenceStudy(Study):
    rows: tuple[Dependence, ...]

    def _records(self) -> list[dict[str, Any]]:
        return [
            plain(row) | {"repeats": repeats, "repeat_se": se, "real_error": error}
            for row in self.rows
            for repeats, se, error in zip(row.repeats, row.repeat_se, row.real_error, strict=True)
        ]

    def _body(self) -> list[Block]:
        moments = ["variance", "covariance", "covariance_error", "variance_of_mean", "identity", "naive_se", "true_se"]
        ratios = ", ".join(f"{row.true_se / row.naive_se:.2f} in {row.scenario}" for row in self.rows)
        return [
            Text(f"The real standard error over the naive one: {ratios}.", "answer"),
            _table(self.rows, ["scenario", "folds", *moments], 1),
            Text("The variance of the mean is variance / K + covariance (K - 1) / K: that is the identity.", "note"),
            Text("More repeats shrink the standard error between repeats, and leave the real error."),
            _table(self._records(), ["scenario", "repeats", "repeat_se", "real_error"], 1),
            Text(f"Over {counted(self.replicates, 'sample')}; ± is the Monte Carlo standard error.", "note"),
        ]


@dataclass(frozen=True, kw_only=True)
class Consistency:
    """One model at one sample size: means over the replicates."""

    model: str
    n_rows: int
    bias: float  # the score less T
    bias_error: float
    instability: float  # W: the mean distance of the fold models' losses from those of a fixed rule
    fold_models: float  # T
    refit: float


@dataclass(frozen=True, kw_only=True)
class Choice:
    """Choosing the best score among all the models, at one sample size."""

    n_rows: int
    largest_error: float  # the mean of Delta, the largest distance of a score from its T
    excess: float  # the mean of the winner's T less the least T
    within_bound: float  # how often the excess was at most 2 Delta


@dataclass(frozen=True, kw_only=True, repr=False)
class ConsistencyStudy(Study):
    rows: tuple[Consistency, ...]
    choices: tuple[Choice, ...]

    def _records(self) -> list[dict[str, Any]]:
        choices = {choice.n_rows: plain(choice) for choice in self.choices}
        return [plain(row) | choices[row.n_rows] for row in self.rows]

    def _body(self) -> list[Block]:
        first, last = self.choices[0], self.choices[-1]
        held = min(choice.within_bound for choice in self.choices)
        return [
            Text(
                f"The largest error of a score went from {number(first.largest_error, 2)} at {first.n_rows:,} rows to "
                f"{number(last.largest_error, 2)} at {last.n_rows:,}. The winner's excess risk was within twice "
                f"that error in {percent(held)} of samples.",
                "answer",
            ),
            _table(self.rows, ["model", "n_rows", "bias", "bias_error", "instability", "fold_models", "refit"], 1),
            _table(self.choices, ["n_rows", "largest_error", "excess", "within_bound"], 0),
            Text(
                f"Means over {counted(self.replicates, 'sample')}; ± is the Monte Carlo standard error. Bias: the "
                "score less the risk of the fold models. Instability: how far their losses lie from those of the "
                "best fixed rule on the same features. It falls only for a learner that settles.",
                "note",
            ),
        ]


def _table(rows: Sequence[Any], names: Sequence[str], text_columns: int) -> TextTable:
    def cell(value: Any) -> str:
        return number(value, 3) if isinstance(value, float) else str(value)

    errors = ("covariance_error", "bias_error")
    header = ["±" if name in errors else name.replace("_se", " SE").replace("_", " ") for name in names]
    return TextTable(header, [[cell(record[name]) for name in names] for record in map(plain, rows)], text_columns)
