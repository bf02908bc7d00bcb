"""What one centre or data set brings to a pooled summary."""

import math
from contextlib import suppress
from dataclasses import dataclass

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.metrics.base import effective_size
from foldwise._core.view import DifferenceView, ModelView, View
from foldwise._inference.compare import comparison
from foldwise._inference.interval import CheckedRun
from foldwise._inference.methods import METHODS
from foldwise._results.interval import Comparison, Interval


@dataclass(frozen=True, kw_only=True)
class Centre:
    view: View
    estimate: float
    answer: Interval | Comparison | None
    diagnostics: tuple[Diagnostic, ...]

    @property
    def n_rows(self) -> int | None:
        return self.view.run.rows.count if self.view.run.rows else None

    @property
    def variance(self) -> float:
        """That of its own interval."""
        return self.answer.standard_error**2 if self.answer else math.nan

    @property
    def row_variance(self) -> float:
        """What its rows alone explain. The noise of the fits is shared by all the centres of one run."""
        view = self.view
        if view.run.is_timed or not view.has_units:
            return self.variance
        if view.plan.n_splits == 1 and not view.run.has_groups and view.metric.name == "roc_auc":
            with suppress(FoldwiseError):
                return METHODS["delong"].compute(view, 0.95).se ** 2
        try:
            return float(view.units.averaged.var(ddof=1)) / view.units.count
        except FoldwiseError:
            return math.nan

    @property
    def has_trials(self) -> bool:
        return self.view.has_rows and (self.view.is_zero_one or self.view.metric.trials is not None)

    def size(self, shares: list[float]) -> float:
        """The rows that it is worth, or the trials behind a proportion if its models' values were `shares`."""
        view, weights = self.view, self.view.run.cell_weights
        if not view.has_rows:
            return math.nan
        if view.metric.trials is not None:
            return max(1.0, min(part.trials(share) for part, share in zip(view.parts, shares, strict=True)))
        return (view.plan.n_cells if weights is None else effective_size(weights)) / view.plan.n_repeats


def answer_of(checked: CheckedRun, view: View) -> Interval | Comparison:
    if isinstance(view, DifferenceView):
        return comparison(checked, view.a, view.b, "auto", None, {})
    assert isinstance(view, ModelView)
    return checked.interval(view)


def centre_of(checked: CheckedRun, view: View) -> Centre:
    """A centre without spread, such as one without events, still counts: leaving it out would bias the mean."""
    try:
        answer = answer_of(checked, view)
    except FoldwiseError as error:
        if not view.has_rows or not math.isfinite(view.mean):
            raise
        doubt = Diagnostic("no-interval", f"{error} Its estimate still counts towards the mean.")
        return Centre(view=view, estimate=view.mean, answer=None, diagnostics=(*checked.doubts, doubt))
    return Centre(view=view, estimate=answer.estimate, answer=answer, diagnostics=answer.diagnostics)
