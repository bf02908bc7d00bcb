"""Whether a learner's fits settle as the data grow."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from foldwise._core.metrics.base import Metric
from foldwise._results.base import FoldwiseResult, hidden

StabilityVerdict: TypeAlias = Literal["stable", "unstable", "undecided"]


@dataclass(frozen=True, kw_only=True, repr=False)
class Stability(FoldwiseResult):
    """Whether a learner's fits settle as the data grow. Standard errors describe draws from this data set alone.

    Attributes
    ----------
    model, metric, verdict
        The names of the model and the loss, and "stable", "unstable" or "undecided".
    sizes, mean_loss
        The numbers of rows that were tried, and for scale the fold models' loss at each.
    distance, distance_se
        At each size, the mean absolute gap between a fold model's loss and a reference fit's.
    slope, slope_se
        Of log distance on log size: near -0.5 for a regular parametric model, and near 0 for one that never
        settles. None where a distance is zero.
    """

    model: str
    metric: str
    verdict: StabilityVerdict
    sizes: tuple[int, ...]
    distance: tuple[float, ...]
    distance_se: tuple[float, ...]
    mean_loss: tuple[float, ...]
    slope: float | None
    slope_se: float | None
    _metric: Metric = hidden()

    def _records(self) -> list[dict[str, Any]]:
        lines = zip(self.sizes, self.distance, self.distance_se, self.mean_loss, strict=True)
        names = ("size", "distance", "distance_se", "mean_loss")
        return [{"model": self.model, "metric": self.metric, **dict(zip(names, line, strict=True))} for line in lines]
