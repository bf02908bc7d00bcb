"""How much worse than the best candidate can the winner be? At most twice the largest error."""

from dataclasses import dataclass
from typing import Any

from foldwise._core.diagnostics import Diagnostic
from foldwise._inference.methods.bounds import (
    bernstein_radius,
    doubts_about_folds,
    hoeffding_radius,
    obstacle,
    stated_range,
)
from foldwise._inference.selection.candidates import Candidates
from foldwise._results.selection import BoundScale


@dataclass(frozen=True, kw_only=True)
class Guarantee:
    bound: float | None = None
    reason: str | None = None  # why there is none
    scale: BoundScale | None = None
    diagnostics: tuple[Diagnostic, ...] = ()


def guarantee(candidates: Candidates, loss_range: Any, miss: float) -> Guarantee:
    """`miss` is the chance allowed to each candidate."""
    views, best = candidates.views, candidates.views[candidates.winner]
    limits = [stated_range(view, loss_range) for view in views][candidates.winner]
    if reason := next(filter(None, (obstacle(view, limits) for view in views)), None):
        return Guarantee(reason=reason)
    plan, rows = best.plan, best.run.rows
    assert limits is not None and plan.test_sizes is not None
    span, radius = limits[1] - limits[0], hoeffding_radius(best, limits[1] - limits[0], miss)
    if candidates.method.id == "bernstein":
        radius = max(bernstein_radius(view, span, miss) for view in views)
    # The proof ranks by pooled loss. Fold scores rank by their plain mean, whose winner can be another.
    lag = candidates.sign * best.pooled - min(candidates.sign * view.pooled for view in views)
    ratio = plan.test_to_train or 0.0
    per_test_row = rows.count / float(plan.test_sizes.mean()) if rows else 1 + 1 / ratio
    return Guarantee(
        bound=2 * radius + lag,
        scale=BoundScale(span=span, miss=miss, rows_per_test_row=per_test_row),
        diagnostics=doubts_about_folds(plan),
    )
