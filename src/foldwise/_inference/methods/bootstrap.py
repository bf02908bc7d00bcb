"""Harrell's optimism correction and the .632+ rule. They are estimates; the interval around them is foldwise's own."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.errors import FoldwiseError
from foldwise._core.plan import Role
from foldwise._core.types import Array
from foldwise._core.view import ModelView, View, weighted_mean
from foldwise._inference.allowances import allow_for_imbalance, allow_for_tail
from foldwise._inference.method import Limits, Method
from foldwise._inference.resampled import no_information, resampled
from foldwise._inference.shapes import is_positive_loss, shaped
from foldwise._inference.tuning import BOOTSTRAP_BIAS, MEMORISES, MEMORISES_GAP


class _RowValues(View):
    """Given values for the rows of a view that tests each once."""

    def __init__(self, view: View, values: Array) -> None:
        super().__init__(view.run, view.metric)
        self._view, self._values = view, values

    @property
    def parts(self) -> tuple[ModelView, ...]:
        return self._view.parts

    @property
    def values(self) -> Array:
        return self._values


def _left_out_rows(view: View, centre: float) -> View:
    """The rows' out-of-bag values, moved so that their mean is `centre`."""
    whole = view.on(view.run.take_draws(view.plan.role == Role.APPARENT))
    first, *other = (resampled(part).by_row for part in view.parts)
    values = first - sum(other)
    mean = weighted_mean(values, whole.run.cell_weights)
    scales = centre > 0 and is_positive_loss(_RowValues(whole, values))
    return _RowValues(whole, values * centre / mean if scales else values + centre - mean)


def _memorises(view: ModelView, consequence: str) -> Diagnostic | None:
    """For a learner that is smooth in its rows, Harrell's estimate and the plain .632 rule agree to first order."""
    scores, units = resampled(view), _left_out_rows(view, resampled(view).corrected).units
    se = math.sqrt(units.spread / units.count)
    if abs(scores.point_632 - scores.corrected) <= MEMORISES * se or abs(scores.gap) <= MEMORISES_GAP * se:
        return None
    message = (
        f"{view.model} memorises: it does far better on its training rows than on rows left out. {consequence} "
        "Use cross-validation (the default cv)."
    )
    return Diagnostic("memorises", message)


def _limits(view: View, level: float, by_model: Sequence[dict[str, float]], consequence: str) -> Limits:
    """`by_model` holds each model's estimate and details."""
    first, *other = by_model
    details = {name: value - sum(each[name] for each in other) for name, value in first.items()}
    rows = _left_out_rows(view, estimate := details.pop("estimate"))
    own, *rival = map(resampled, view.parts)
    optimisms, gap = own.optimisms - sum(each.optimisms for each in rival), own.gap - sum(each.gap for each in rival)
    units, by_resample, draws = rows.units, float(optimisms.var(ddof=1)), len(optimisms)
    variance = max(units.spread / units.count, by_resample) + by_resample / draws + (BOOTSTRAP_BIAS * gap) ** 2
    limits = allow_for_imbalance(rows, shaped(rows, units, variance, level), variance, level)
    limits = allow_for_tail(rows, limits, level) if limits.se else limits
    doubts = [doubt for part in view.parts if (doubt := _memorises(part, consequence))]
    return replace(limits, estimate=estimate).noting(*doubts, **details)


def _optimism(view: View, level: float) -> Limits:
    by_model = [
        {"estimate": scores.corrected, "apparent": scores.apparent, "optimism": float(scores.optimisms.mean())}
        for scores in map(resampled, view.parts)
    ]
    consequence = "The correction scores it partly on rows that it has seen, so the result is too good."
    return _limits(view, level, by_model, consequence)


def _by_632_plus(view: ModelView) -> dict[str, float]:
    scores, metric = resampled(view), view.metric
    chance = no_information(view)
    if not math.isfinite(chance):
        raise FoldwiseError(f"{metric.name} is undefined for predictions without information. Use method 'optimism'.")
    gap, room = scores.gap, chance - scores.apparent
    worse = np.sign(room) if metric.higher_is_better is None else -1 if metric.higher_is_better else 1
    overfit = min(1.0, gap / room) if worse * gap > 0 and worse * room > 0 else 0.0
    return {
        "estimate": scores.point_632 + overfit * room * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit),
        "apparent": scores.apparent,
        "out_of_bag": scores.out_of_bag,
        "no_information": chance,
        "relative_overfit": overfit,
    }


def _632_plus(view: View, level: float) -> Limits:
    consequence = "The .632+ rule makes up for only some of that, so the result may be too good."
    return _limits(view, level, [_by_632_plus(part) for part in view.parts], consequence)


OPTIMISM = Method(
    id="optimism",
    basis="the apparent performance less its optimism, the mean amount by which a model fitted to a resample did "
    "better on that resample than on the original data, with a variance from the resamples and the rows left out",
    compute=_optimism,
    target="refit",
    heuristic=True,
    caveat="it is too good for learners that memorise their rows, and its interval is not part of the published method",
    source="foldwise, after Harrell, Lee and Mark (1996)",
    evidence="rows",
    suits=lambda plan: plan.traits.bootstrap,
    design="bootstrap resamples",
    remedy="cv=fw.designs.bootstrap(200)",
    all_draws=True,
)
POINT_632_PLUS = replace(
    OPTIMISM,
    id="632_plus",
    basis="the .632+ rule, which weighs the apparent and the out-of-bag performance by the degree of overfitting, "
    "with a variance from the resamples and the rows left out",
    compute=_632_plus,
    evidence="predictions",
    caveat="it can be too good for learners that memorise their rows, and its interval is not part of the published "
    "method",
    source="foldwise, after Efron and Tibshirani (1997)",
)
