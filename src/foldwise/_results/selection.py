"""The outcome of a choice among candidates."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from foldwise._core.display import Block, Text, TextTable, counted, number, percent, to_precision
from foldwise._core.errors import FoldwiseError, listing
from foldwise._core.metrics.base import Metric
from foldwise._core.run import Run
from foldwise._core.types import Estimand
from foldwise._results.base import Result, flat, hidden
from foldwise._results.interval import Interval, p_in_words, target_in_words

_MOST_SHOWN = 15


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """`p_value` tests that it is the best, allowing for all the others. `duplicates` were merged into it."""

    model: str
    estimate: float
    naive_se: float | None
    p_value: float
    in_set: bool
    duplicates: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class BoundScale:
    """What Hoeffding's bound depends on, apart from the number of rows."""

    span: float
    miss: float  # the chance allowed to each candidate
    rows_per_test_row: float  # K, for K folds


@dataclass(frozen=True, kw_only=True, repr=False)
class Selection(Result):
    """The winner `best`, and the `confidence_set` of candidates that cannot be ruled out, best first.

    `estimate` is the winner's raw score; `corrected_estimate` and `interval` allow for its having been picked.
    """

    metric: str
    best: str
    confidence_set: tuple[str, ...]  # with the duplicates of its members
    estimate: float
    corrected_estimate: float | None  # None from fold scores alone
    interval: Interval | None  # None if the winner's scores do not vary
    one_se: str | None
    one_se_paired: str | None
    excess_risk_bound: float | None
    no_bound_reason: str | None
    epsilon: float | None = None
    rows_for_epsilon: int | None = None
    level: float
    method: str
    adjustment: Literal["bootstrap", "holm"]  # how the set allows for many candidates
    target: Estimand
    heuristic: bool
    candidates: tuple[Candidate, ...]  # best first
    not_ranked: tuple[str, ...]
    _run: Run = hidden()
    _metric: Metric = hidden()
    _simplicity: tuple[str, ...] | None = hidden()  # the candidates, simplest first
    _scale: BoundScale | None = hidden()

    def rows_needed(self, epsilon: float) -> int:
        """The rows in all that bring Hoeffding's `excess_risk_bound` below `epsilon`, with the same design."""
        if not isinstance(epsilon, Real) or not 1e-100 < epsilon < math.inf:
            raise FoldwiseError(f"epsilon must be a number above zero, in the metric's own units; got {epsilon!r}.")
        if self._scale is None:
            raise FoldwiseError(f"No number of rows gives an excess risk bound: {self.no_bound_reason}.")
        per_fold = 2 * math.log(2 / self._scale.miss) * (self._scale.span / epsilon) ** 2
        return math.floor(per_fold * self._scale.rows_per_test_row) + 1

    def _records(self) -> list[dict[str, Any]]:
        shared = {"metric": self.metric, "method": self.method, "target": self.target, "level": self.level}
        return [
            {"model": item.model, "best": item.model == self.best, **shared, **flat(item, self.diagnostics)}
            | {"duplicates": "; ".join(item.duplicates)}
            for item in self.candidates
        ]

    def _winner(self) -> list[Block]:
        interval, count = self.interval, len(self.candidates)
        subject = f"{self.best} scored best of {count:,} candidates" if count > 1 else self.best
        subject += f", {self._metric.describe()}"
        if interval is None:
            return [Text(f"{subject}: {number(self.estimate)}", "answer")]
        values = [self.estimate, self.corrected_estimate or 0.0, interval.low, interval.high]
        raw, corrected, low, high = to_precision(values, interval.high - interval.low)
        limits = f"{percent(self.level)} interval {low} to {high}"
        if count == 1:
            return [Text(f"{subject}: {raw}, {limits}", "answer")]
        fair = f"With its luck removed: {corrected}, {limits}"
        if self.corrected_estimate is None:
            fair = f"Allowing for its having been picked: {limits}"
        return [Text(f"{subject}: {raw}", "answer"), Text(fair, "answer")]

    def _set(self) -> list[Block]:
        members = [item.model for item in self.candidates if item.in_set]
        if len(members) == 1:
            return [Text(f"Every other ranked candidate is ruled out as the best, at {percent(self.level)}.", "answer")]
        words = f"{len(members)} of {len(self.candidates)} cannot be ruled out as the best, at {percent(self.level)}"
        return [Text(f"{words}. That does not show that they are equal.", "answer")]

    def _table(self) -> list[Block]:
        def line(item: Candidate) -> list[str]:
            name = f"{item.model} (+{counted(len(item.duplicates), 'duplicate')})" if item.duplicates else item.model
            status = "winner" if item.model == self.best else "could be best" if item.in_set else "ruled out"
            return [name, status, number(item.estimate), number(item.naive_se, 2), p_in_words(item.p_value)]

        shown, rest = self.candidates[:_MOST_SHOWN], self.candidates[_MOST_SHOWN:]
        table = TextTable(["candidate", "status", self.metric, "naive SE", "p"], [line(item) for item in shown], 2)
        more = f"And {len(rest):,} more, of which {sum(item.in_set for item in rest):,} could be best: see to_frame()."
        notes = [more] if rest else []
        if self._run.plan.n_repeats > 1:
            notes.append("The naive SE is that of one repeat, averaged over the repeats. It gives no interval.")
        return [table, *(Text(note, "note") for note in notes)]

    def _one_se(self) -> list[Block]:
        rules = {"of the winner's score": self.one_se, "of its difference from the winner": self.one_se_paired}
        return [Text(f"Simplest within one naive SE {rule}: {name}") for rule, name in rules.items() if name]

    def _bound(self) -> list[Block]:
        if self.excess_risk_bound is None or self._scale is None:
            return [Text(f"No excess risk bound: {self.no_bound_reason}.", "note")]
        words = (
            f"Excess risk bound: with probability {percent(self.level)} or more, the winner is within "
            f"{number(self.excess_risk_bound, 3)} of the best. It bounds the fold-trained models, not the refit."
        )
        if self.excess_risk_bound >= self._scale.span:
            words += f" It is vacuous: no two losses differ by more than {self._scale.span:g}."
        if self.rows_for_epsilon is not None:
            words += f" To bring it below {self.epsilon:g} takes {counted(self.rows_for_epsilon, 'row')} (Hoeffding)."
        return [Text(words)]

    def _body(self) -> list[Block]:
        adjustment = {"bootstrap": "a multiplier bootstrap", "holm": "Holm's adjustment over all pairs"}
        status = "a heuristic" if self.heuristic else "not a heuristic"
        return [
            *self._winner(),
            *([*self._set(), *self._table()] if len(self.candidates) > 1 else []),
            *([Text(f"Not ranked: {listing(self.not_ranked)}.")] if self.not_ranked else []),
            *self._one_se(),
            *self._bound(),
            Text(f"About: {target_in_words(self.target, self._run, several=True)} (target: {self.target})."),
            Text(
                f"Method: {self.method} with {adjustment[self.adjustment]}, {status}; "
                "it assumes that the candidates were fixed before any score was seen."
            ),
            Text(f"Design: {self._run.describe(self._metric)}."),
        ]
