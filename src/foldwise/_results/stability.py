"""Whether a learner's fits settle as the data grow."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from foldwise._core.display import Block, Text, TextTable, number
from foldwise._core.metrics.base import Metric
from foldwise._results.base import Result, hidden

StabilityVerdict: TypeAlias = Literal["stable", "unstable", "undecided"]


@dataclass(frozen=True, kw_only=True, repr=False)
class Stability(Result):
    """For each of `sizes`, the mean absolute `distance` between a fold model's loss and a reference fit's.

    `slope` is that of log distance on log size: near -0.5 for a regular parametric model, and near 0 for
    one that never settles. The standard errors describe the random draws from this data set alone.
    """

    model: str
    metric: str
    verdict: StabilityVerdict
    sizes: tuple[int, ...]
    distance: tuple[float, ...]
    distance_se: tuple[float, ...]
    mean_loss: tuple[float, ...]  # of the fold models, for scale
    slope: float | None  # None where a distance is zero
    slope_se: float | None
    _metric: Metric = hidden()

    def _records(self) -> list[dict[str, Any]]:
        lines = zip(self.sizes, self.distance, self.distance_se, self.mean_loss, strict=True)
        names = ("size", "distance", "distance_se", "mean_loss")
        return [{"model": self.model, "metric": self.metric, **dict(zip(names, line, strict=True))} for line in lines]

    def _body(self) -> list[Block]:
        answer = {
            "stable": f"The fits of {self.model} settle as the data grow.",
            "unstable": f"The fits of {self.model} settle slowly or not at all over these sizes.",
            "undecided": f"Cannot tell whether the fits of {self.model} settle. Try a wider range of sizes.",
        }[self.verdict]
        lines = [
            [
                f"{line['size']:,}",
                number(line["distance"], 3),
                number(line["distance_se"], 2),
                number(line["mean_loss"]),
            ]
            for line in self._records()
        ]
        slope = f"Slope of log distance on log size: {number(self.slope, 2)} (SE {number(self.slope_se, 1)})."
        return [
            Text(answer, "answer"),
            TextTable(["rows", "distance", "its SE", self.metric], lines, text_columns=0),
            *([] if self.slope is None else [Text(f"{slope} A linear model has about -0.5; 0 is no settling.")]),
            Text(
                f"Distance: the mean absolute gap in {self._metric.label} between a fold model and a reference "
                "fit trained on other rows, on rows that neither has seen.",
                "note",
            ),
            Text("This is a diagnostic, not a proof: it shows nothing beyond these sizes.", "note"),
        ]
