"""How good is a model over many centres, and what should a new one expect?"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._core.diagnostics import Diagnostic, distinct
from foldwise._core.errors import FoldwiseError
from foldwise._core.inputs import check_level
from foldwise._core.run import Run
from foldwise._core.types import Array
from foldwise._core.view import View
from foldwise._core.words import counted
from foldwise._inference.checks.design import leaves_groups_out
from foldwise._inference.compare import gain_of, verdict_of
from foldwise._inference.many.centres import Centre
from foldwise._inference.many.data_sets import named_runs, quoted, shared_readings
from foldwise._inference.many.gather import Gathered, of_centres, of_data_sets
from foldwise._inference.many.random_effects import RandomEffects
from foldwise._inference.many.weighting import IDENTITY, LOG, LOGIT, Estimates, Scale, weighed
from foldwise._inference.method import Limits, quantile, symmetric
from foldwise._inference.subgroups import labels_of_groups
from foldwise._results.interval import ByLabel
from foldwise._results.pooled import Pooled, Seen

_FEW_CENTRES = 5
_FEW_ROWS = 10
_OTHER_SCALE = 100  # standard errors this many times apart are not in the same units


def _scale_of(views: Sequence[View]) -> tuple[Scale, float, float]:
    """The scale, with the origin and the unit that put a bounded metric between 0 and 1."""
    metric = views[0].metric
    if views[0].is_difference:
        return IDENTITY, 0, 1
    if all(view.is_zero_one for view in views):
        return LOGIT, 0, 1
    if metric.trials is not None:
        return LOGIT, metric.bounds[0], metric.bounds[1] - metric.bounds[0]
    return LOG if metric.shape == "ratio" else IDENTITY, 0, 1


def _sizes(centres: Sequence[Centre]) -> Array:
    """All alike, unless every one is known."""
    metric, shares = centres[0].view.metric, []
    if metric.trials is not None and all(centre.has_trials for centre in centres):
        means = np.mean([[part.mean for part in centre.view.parts] for centre in centres], axis=0)
        shares = ((means - metric.bounds[0]) / (metric.bounds[1] - metric.bounds[0])).clip(0, 1).tolist()
    if not all(centre.view.has_rows for centre in centres):
        return np.ones(len(centres))
    return np.array([centre.size(shares) for centre in centres])


def _prediction(fit: RandomEffects, level: float) -> Limits:
    """After Higgins, Thompson and Spiegelhalter (2009). Centres that agree by luck do not show that all do."""
    df = len(fit.weights) - 2
    if df < 1:
        return Limits(estimate=fit.mean, se=math.inf, low=-math.inf, high=math.inf)
    return symmetric(fit.mean, max(fit.tau2, fit.unseen_tau2) + fit.se**2, level, df)


def _skewed(limits: Limits, level: float) -> Limits:
    """A loss without a ceiling has a long upper tail over centres too, so its limits are those of a log-normal."""
    if limits.estimate <= 0 or math.isinf(limits.se):
        return limits
    variance = math.log1p((limits.se / limits.estimate) ** 2)
    reach = min(50.0, quantile(level, limits.df) * math.sqrt(variance))
    return replace(limits, high=max(limits.high, limits.estimate * math.exp(reach)))


def _doubts(gathered: Gathered, scale: Scale) -> Iterator[Diagnostic]:
    centres, noun = gathered.centres, gathered.noun
    for reason in dict.fromkeys(gathered.left_out.values()):
        names = [name for name, own in gathered.left_out.items() if own == reason]
        yield Diagnostic("left-out", f"The mean leaves out {counted(len(names), noun)}: {quoted(names)}. {reason}")
    if len(centres) < _FEW_CENTRES:
        message = f"{counted(len(centres), noun)} say little about how much others would vary, so τ² is rough."
        yield Diagnostic("few-centres", f"{message} It takes {_FEW_CENTRES} or more.")
    if tiny := [name for name, centre in centres.items() if (centre.n_rows or _FEW_ROWS) < _FEW_ROWS]:
        yield Diagnostic("small-subgroup", f"Fewer than {_FEW_ROWS} rows stand behind {quoted(tiny)}: rough numbers.")
    sizes = [
        abs(part.pooled if part.has_rows else part.score_moments[0])
        for c in centres.values()
        for part in c.view.parts[:1]
    ]
    metric = next(iter(centres.values())).view.metric
    if scale is IDENTITY and metric.bounds == (0, math.inf) and max(sizes) > _OTHER_SCALE * min(sizes) > 0:
        message = f"The {metric.name} runs from {min(sizes):.3g} to {max(sizes):.3g}, as if in different units."
        yield Diagnostic(
            "different-scales", f"{message} The largest rule the mean. Use rank, or a metric without units."
        )


def _difference(centres: Sequence[Centre], mean: Limits) -> dict[str, Any]:
    if not centres[0].view.is_difference:
        return {"other": None, "p_value": None, "verdict": None}
    gains, test = {gain_of(centre.view) for centre in centres}, mean.tested_at(mean.estimate).test
    assert test is not None
    verdict = verdict_of(mean, gains.pop() if len(gains) == 1 else 0, None)
    return {"other": centres[0].view.parts[1].model, "p_value": test[1], "verdict": verdict}


def _pooled(gathered: Gathered, level: float) -> Pooled:
    centres = list(gathered.centres.values())
    if len(centres) < 2:
        lost = "".join(f" {name!r} is left out: {reason}" for name, reason in list(gathered.left_out.items())[:3])
        raise FoldwiseError(f"Pooling needs two or more {gathered.noun}s with a value.{lost} For one, use interval.")
    view = centres[0].view
    scale, origin, unit = _scale_of([centre.view for centre in centres])
    values, variances = (
        (np.array([centre.estimate for centre in centres]) - origin) / unit,
        gathered.variances / unit**2,
    )
    if view.is_difference and not np.nansum(variances) > 0:  # the models never disagree
        variances = np.array([centre.variance for centre in centres])
    estimates = Estimates(values, variances, _sizes(centres), scale is LOGIT and all(c.has_trials for c in centres))
    if not np.isfinite(variances).any() or not 0 < estimates.dispersion(scale) < math.inf:
        raise FoldwiseError(
            f"No {gathered.noun} shows any spread in the {view.metric.name} of {view.name!r}, to weigh it by. "
            f"Check that each {gathered.noun} has several independent rows, and that the values are no placeholder."
        )
    fit, weighting = weighed(estimates, scale)
    least_se = gathered.least_se / unit / float(scale.slope(scale.back(np.array(fit.mean))))
    fit = replace(fit, se=max(fit.se, least_se))
    mean, new = symmetric(fit.mean, fit.se**2, level, len(centres) - 1), _prediction(fit, level)
    least, most = view.metric.bounds
    if view.is_difference:
        least, most = least - most, most - least
    elif (
        scale is IDENTITY
        and math.isinf(most)
        and (least == 0 or all(c.view.has_rows and c.view.is_mean and c.view.values.min() >= 0 for c in centres))
    ):
        mean, new, least = _skewed(mean, level), _skewed(new, level), 0
    with np.errstate(over="ignore"):
        shown = origin + unit * scale.back(np.array([fit.mean, mean.low, mean.high, new.low, new.high]))
    estimate, low, high, new_low, new_high = shown.clip(least, most).tolist()
    if scale is not IDENTITY and np.ptp(values) < 1e-12:  # as when no centre has an error
        estimate = centres[0].estimate
    return Pooled(
        model=view.parts[0].model,
        metric=view.metric.name,
        estimate=estimate,
        low=min(low, estimate),
        high=max(high, estimate),
        level=level,
        prediction_low=min(new_low, estimate),
        prediction_high=max(new_high, estimate),
        scale=scale.name,
        standard_error=fit.se,
        tau2=fit.tau2,
        i2=fit.i2,
        target="centres" if gathered.noun == "centre" else "data_sets",
        weighting=weighting,
        weights=dict(zip(gathered.centres, fit.weights.tolist(), strict=True)),
        parts=ByLabel({name: centre.answer for name, centre in gathered.centres.items() if centre.answer}),
        left_out=gathered.left_out,
        diagnostics=distinct(_doubts(gathered, scale), gathered.diagnostics),
        _seen={name: Seen(centre.estimate, centre.n_rows) for name, centre in gathered.centres.items()},
        _were_seen=gathered.were_seen,
        _readings=shared_readings(gathered.runs),
        _metric=view.metric,
        _runs=gathered.runs,
        **_difference(centres, mean),
    )


def pool(
    source: Run | Mapping[Any, Run],
    model: str | None = None,
    other: str | None = None,
    *,
    by: Any = None,
    metric: Any = None,
    level: float = 0.95,
) -> Pooled:
    """A random-effects summary over centres or data sets, with a prediction interval for a new one.

    The variance between centres is estimated by REML, and the interval is Hartung and Knapp's. AUC, concordance and
    proportions are pooled on the logit scale, and observed / expected on the log scale. It assumes that the centres
    are a random draw, and that their true values are about normal on that scale.

    Parameters
    ----------
    source : Run, or dict of Runs
        One run over all the centres, or a run for each centre or data set, by name.
    model : str, optional
        May be left out if there is only one.
    other : str, optional
        Pool the difference `model` - `other`.
    by : array-like, optional
        For one run, the centre of each row. By default its groups, if it leaves one group out at a time.
    metric : str or Metric, optional
        By default the main one.
    level : float
        That of the confidence and prediction intervals.

    Returns
    -------
    Pooled

    Examples
    --------
    >>> import foldwise as fw
    >>> scores = {"a": [8, 10, 9, 13, 10], "b": [12, 14, 13, 17, 14], "c": [10, 12, 11, 15, 12]}
    >>> round(fw.pool({name: fw.from_scores(folds) for name, folds in scores.items()}).estimate, 1)
    12.0
    """
    level = check_level(level)
    if isinstance(source, Run):
        if by is None and not leaves_groups_out(source):
            raise FoldwiseError("Say which centre each row is from. Pass by=, or give a dict with a run per centre.")
        by = labels_of_groups(source) if by is None else by
        return _pooled(of_centres(source, by, model, other, metric, level), level)
    if not isinstance(source, Mapping):
        raise FoldwiseError(f"Cannot pool a {type(source).__name__}. Give a Run with by=, or a dict of Runs by name.")
    if by is not None:
        raise FoldwiseError("by= names the centres within one run, but each of these runs is one. Leave it out.")
    return _pooled(of_data_sets(named_runs(source), model, other, metric, level), level)
