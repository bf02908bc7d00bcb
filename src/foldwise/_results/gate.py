"""Whether a new model may replace an old one."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from foldwise._core.display import Block, Text, counted, number
from foldwise._core.types import Estimand
from foldwise._results.base import Result, flat
from foldwise._results.interval import Comparison

GateVerdict: TypeAlias = Literal["pass", "fail", "undecided"]


@dataclass(frozen=True, kw_only=True, repr=False)
class Gate(Result):
    """The `verdict` on `new` against `old`, read from the `comparison` new - old. It is true only on a pass.

    When undecided, `rows_needed` rows in all, or `growth_needed` times as many as now, would settle it
    if the difference stayed as estimated.
    """

    verdict: GateVerdict
    new: str
    old: str
    metric: str
    margin: float
    level: float
    method: str
    target: Estimand
    rows_needed: int | None
    growth_needed: float | None
    comparison: Comparison

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def _records(self) -> list[dict[str, Any]]:
        limits = {name: getattr(self.comparison, name) for name in ("estimate", "low", "high")}
        return [{"verdict": self.verdict, **limits, **flat(self, self.diagnostics)}]

    def _verdict_in_words(self) -> str:
        by = f" by more than {self.margin:g}" if self.margin else ""
        return {
            "pass": f"Pass: {self.new} is shown to be no worse than {self.old}{by}.",
            "fail": f"Fail: {self.new} is shown to be worse than {self.old}{by}.",
            "undecided": f"Cannot tell whether {self.new} is worse than {self.old}{by}.",
        }[self.verdict]

    def _outlook(self) -> list[Block]:
        if self.verdict != "undecided":
            return []
        if self.growth_needed is None:
            return [Text("No number of rows can be named that would settle it.")]
        rows = f"{number(math.ceil(10 * self.growth_needed) / 10, 2)} times as many rows"
        if self.rows_needed is not None:
            rows = f"{counted(self.rows_needed, 'row')} in all"
        return [Text(f"If the difference stayed as estimated, roughly {rows} would settle it.")]

    def _body(self) -> list[Block]:
        comparison = self.comparison
        return [
            Text(self._verdict_in_words(), "answer"),
            Text(comparison._sentence(f"{self.new} - {self.old}", signed=True)),
            *self._outlook(),
            *comparison._about(several=True),
            comparison._design(),
        ]
