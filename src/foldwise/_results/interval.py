"""An interval for one model, and comparisons of two."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from foldwise._core.display import Block, Text, TextTable, number, percent, to_precision
from foldwise._core.errors import unknown
from foldwise._core.metrics.base import Metric
from foldwise._core.run import Run
from foldwise._core.types import Estimand
from foldwise._results.base import Result, hidden

Verdict: TypeAlias = Literal["better", "worse", "equivalent", "undecided"]


def target_in_words(target: Estimand, run: Run, several: bool = False) -> str:
    """What an interval is about."""
    subject = "each model" if several else "the model"
    grouped = run.has_groups
    fresh = "later rows" if run.is_timed else "rows of new groups" if grouped else "new rows"
    return {
        "refit": f"{subject} refitted on all the data, scored on {fresh} like these",
        "fold_models": f"the models fitted during the run, not a refit, scored on {fresh} like these",
        "procedure": f"the average over training sets of this size, not any one fit of {subject}",
    }[target]


def p_in_words(p_value: float) -> str:
    return "< 0.0001" if p_value < 1e-4 else f"{p_value:.2g}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Estimate(Result):
    """The fields that `Interval` and `Comparison` share."""

    metric: str
    estimate: float
    low: float
    high: float
    standard_error: float
    level: float
    method: str
    target: Estimand
    heuristic: bool
    weighted: bool
    degrees_of_freedom: float | None  # None for a normal quantile
    details: Mapping[str, float] = field(default_factory=dict, hash=False)  # particular to the method
    _run: Run = hidden()
    _metric: Metric = hidden()
    _caveat: str = hidden()

    def _rounded(self, signed: bool = False) -> list[str]:
        return to_precision([self.estimate, self.low, self.high], self.high - self.low, signed)

    def _sentence(self, subject: str, signed: bool = False) -> str:
        estimate, low, high = self._rounded(signed)
        return f"{subject}, {self._metric.describe()}: {estimate}, {percent(self.level)} interval {low} to {high}"

    def _about(self, several: bool = False) -> list[Block]:
        status = "a heuristic" if self.heuristic else "not a heuristic"
        return [
            Text(f"About: {target_in_words(self.target, self._run, several)} (target: {self.target})."),
            Text(f"Method: {self.method}, {status}; {self._caveat}."),
        ]

    def _design(self) -> Text:
        return Text(f"Design: {self._run.describe(self._metric)}.")


@dataclass(frozen=True, kw_only=True, repr=False)
class Interval(Estimate):
    """How good one model is: `estimate`, with `low` and `high` at `level`, for `target` by `method`."""

    model: str

    def _body(self) -> list[Block]:
        return [Text(self._sentence(self.model), "answer"), *self._about(), self._design()]


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Estimate):
    """The difference `a` - `b`, with a two-sided `p_value` and a `verdict` on `a` against `b`."""

    a: str
    b: str
    statistic: float | None
    p_value: float
    verdict: Verdict
    margin: float | None = None
    adjusted_p_value: float | None = None  # Holm's, from `compare_all`

    def _verdict_in_words(self) -> str:
        if self.verdict == "equivalent":
            return f"They are equivalent: the whole interval lies within the margin of {self.margin:g}."
        if self.verdict == "undecided":
            if self.low > 0 or self.high < 0:
                return "They differ, but this does not show which is better."
            return "Cannot tell them apart, which does not show that they are equal."
        words = f"{self.a} is {self.verdict} than {self.b}"
        if not self.margin:
            return f"{words}."
        if min(abs(self.low), abs(self.high)) > self.margin:
            return f"{words}, by more than the margin of {self.margin:g}."
        return f"{words}, though perhaps by less than the margin of {self.margin:g}."

    def _answer(self) -> list[Block]:
        sentence = self._sentence(f"{self.a} - {self.b}", signed=True)
        p_value = p_in_words(self.p_value)
        return [
            Text(f"{sentence} (p {p_value if p_value[0] == '<' else f'= {p_value}'})", "answer"),
            Text(self._verdict_in_words(), "answer"),
        ]

    def _body(self) -> list[Block]:
        return [*self._answer(), *self._about(several=True), self._design()]


@dataclass(frozen=True, kw_only=True, repr=False)
class BayesianComparison(Comparison):
    """From `bayesian_t`: adds the probabilities that `a` is worse, within `margin`, or better."""

    p_worse: float
    p_equivalent: float
    p_better: float

    def _answer(self) -> list[Block]:
        within = f", within the margin {self.p_equivalent:.3f}" if self.margin else ""
        words = f"Probability that {self.a} is worse {self.p_worse:.3f}{within}, better {self.p_better:.3f}."
        return [*super()._answer(), Text(words)]


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparisons(Result):
    """One `Comparison` per pair. Iterate over it, or index it by position or as `result[a, b]`."""

    metric: str
    method: str
    target: Estimand
    level: float
    comparisons: tuple[Comparison, ...]

    def __iter__(self) -> Iterator[Comparison]:
        return iter(self.comparisons)

    def __len__(self) -> int:
        return len(self.comparisons)

    def __getitem__(self, key: int | tuple[str, str]) -> Comparison:
        if not isinstance(key, tuple):
            return self.comparisons[key]
        for comparison in self:
            if (comparison.a, comparison.b) == key:
                return comparison
        raise unknown("pair", ", ".join(key), (f"{item.a}, {item.b}" for item in self))

    def _records(self) -> list[dict[str, Any]]:
        return [record for comparison in self for record in comparison._records()]

    def _body(self) -> list[Block]:
        def line(item: Comparison) -> list[str]:
            estimate, low, high = item._rounded(signed=True)
            adjusted = number(None) if item.adjusted_p_value is None else p_in_words(item.adjusted_p_value)
            return [
                item.a,
                item.b,
                item.verdict,
                estimate,
                f"{low} to {high}",
                p_in_words(item.p_value),
                adjusted,
            ]

        first = self.comparisons[0]
        apart = sum((item.adjusted_p_value or 0) < 1 - self.level for item in self)
        header = ["a", "b", "a is", "a - b", f"{percent(self.level)} interval", "p", "Holm p"]
        return [
            Text(
                f"{first._metric.describe()}: {apart} of {len(self)} pairs differ after Holm's adjustment.",
                "answer",
            ),
            TextTable(header, [line(item) for item in self], text_columns=3),
            Text(
                "Each interval and verdict is for its pair alone. Holm p allows for looking at all pairs.",
                "note",
            ),
            *first._about(several=True),
            first._design(),
        ]
