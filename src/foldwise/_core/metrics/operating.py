"""Points on the precision-recall curve, whose threshold the data choose.

That choice adds variance through the slope of the curve, which is taken over the range that noise leaves open.
"""

import math

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.metrics.base import Influence, Sample, undefined
from foldwise._core.metrics.ranking import Ladder
from foldwise._core.types import Array

_REACH = 2.0  # standard errors on each side
_ROUNDING = 1e-12


class _Cuts:
    """Each distinct score as a threshold, lowest first."""

    def __init__(self, sample: Sample) -> None:
        if sample.positive is None:
            raise FoldwiseError("A precision-recall curve is about one class. With several, choose it with pos_label.")
        self.ladder = Ladder(sample, sample.positive)
        self.hits: Array = np.cumsum(self.ladder.positives[::-1])[::-1]
        self.called: Array = self.hits + np.cumsum(self.ladder.negatives[::-1])[::-1]
        self.is_defined = bool(self.hits[0] > 0 and self.ladder.negatives.any())
        self.rows = sample.effective_rows(np.ones(len(sample.y), bool))

    def lowest_with(self, precision: float, slack: float = 0.0) -> int | None:
        """The lowest cut whose precision, raised by `slack` standard errors, reaches `precision`."""
        noise = np.sqrt(precision * (1 - precision) * self.called / self.rows)
        reaches = (self.hits + slack * noise >= (precision - _ROUNDING) * self.called) & (self.called > 0)
        return int(reaches.argmax()) if reaches.any() else None

    def highest_with(self, recall: float) -> int:
        return int(np.flatnonzero(self.hits >= np.clip(recall, 2 * _ROUNDING, 1) * self.hits[0] * (1 - _ROUNDING))[-1])

    def recall(self, cut: int | None) -> float:
        return 0.0 if cut is None else float(self.hits[cut] / self.hits[0])

    def calls(self, cut: int | None) -> Array:
        return np.arange(len(self.hits)) >= (len(self.hits) if cut is None else cut)

    def open_recalls(self, precision: float) -> tuple[float, float]:
        """The least and the most recall that the noise in the precision allows."""
        return self.recall(self.lowest_with(precision, -_REACH)), self.recall(self.lowest_with(precision, _REACH))


def recall_at_precision(precision: float, sample: Sample) -> Influence:
    """The highest recall of any threshold with at least this precision; 0 if there is none."""
    cuts = _Cuts(sample)
    if not cuts.is_defined:
        return undefined(sample)
    cut = cuts.lowest_with(precision)
    recall, calls = cuts.recall(cut), cuts.calls(cut)
    influence = cuts.ladder.per_row((calls - recall) / cuts.hits[0], np.zeros(len(calls)))
    least, most = cuts.open_recalls(precision)
    if cut is None:
        cut = cuts.lowest_with(precision, _REACH)
    if cut is not None:
        calls, seen = cuts.calls(cut), cuts.hits[cut] / cuts.called[cut]
        slope = (most - least) / (2 * _REACH) * math.sqrt(cuts.rows / (precision * (1 - precision) * cuts.called[cut]))
        influence += slope * cuts.ladder.per_row(calls * (1 - seen), calls * -seen)
    return recall, influence


def recall_trials(precision: float, sample: Sample, recall: float) -> float:
    """The positive rows, and so few that Wilson's interval spans the recalls that noise leaves open."""
    cuts = _Cuts(sample)
    spanned = [
        _REACH**2 * edge * (1 - edge) / (edge - recall) ** 2
        for edge in np.clip(cuts.open_recalls(precision), 0.01, 0.99)
        if abs(edge - recall) > 0.01
    ]
    return float(min([sample.effective_rows(sample.y == sample.positive), *spanned]))


def precision_at_recall(recall: float, sample: Sample) -> Influence:
    """The precision of the highest threshold with at least this recall."""
    cuts = _Cuts(sample)
    if not cuts.is_defined:
        return undefined(sample)
    cut = cuts.highest_with(recall)
    precision, calls = float(cuts.hits[cut] / cuts.called[cut]), cuts.calls(cut)
    reach = _REACH * math.sqrt(recall * (1 - recall) / (cuts.rows * cuts.hits[0]))
    low, high = cuts.highest_with(recall + reach), cuts.highest_with(recall - reach)
    gained = cuts.hits[low] - cuts.hits[high]
    calls_per_hit = (cuts.called[low] - cuts.called[high]) / gained if gained > 0 else 1 / precision
    shift = (1 - precision * calls_per_hit) * (calls - cuts.recall(cut))
    return precision, cuts.ladder.per_row(calls * (1 - precision) - shift, calls * -precision) / cuts.called[cut]


def precision_trials(recall: float, sample: Sample, _precision: float) -> float:
    cuts = _Cuts(sample)
    return float(cuts.rows * cuts.called[cuts.highest_with(recall)])
