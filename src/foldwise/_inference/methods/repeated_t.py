"""foldwise's own interval from the fold scores of repeated K-fold CV, when no rows were kept."""

import math
from dataclasses import replace

from foldwise._core.diagnostics import Diagnostic
from foldwise._core.types import Array
from foldwise._core.view import View
from foldwise._inference import tuning
from foldwise._inference.method import Limits, Method, quantile, symmetric
from foldwise._inference.methods.covariance import COVARIANCE
from foldwise._inference.shapes import log_limits, wilson


def _as_proportion(view: View, plain: Limits, level: float) -> Limits:
    least, most = view.metric.bounds
    share, span = (plain.estimate - least) / (most - least), most - least
    spread, sizes = share * (1 - share), view.plan.test_sizes
    trials = spread * (span / plain.se) ** 2 if spread > 0 and plain.se > 0 else math.inf
    if view.metric.zero_one and sizes is not None:  # stratified folds hide the luck of the class shares
        trials = min(trials, float(sizes.sum()) / view.plan.n_repeats)
    if math.isinf(trials):
        return plain
    low, high = wilson(share, trials, quantile(level, plain.df))
    middle = share if spread > 0 else (low + high) / 2
    se = span * math.sqrt(middle * (1 - middle) / trials)
    return replace(plain, se=se, low=least + span * low, high=least + span * high)


def _as_positive(plain: Limits, losses: Array, level: float) -> tuple[float, float]:
    """Half the excess of a repeat's worst fold stands in for the worst row."""
    mean = float(losses.mean())
    step = (float(losses.max(axis=1).mean()) - mean) / (2 * losses.shape[1])
    return log_limits(mean, plain.se, step, quantile(level, plain.df))


def _shaped(view: View, plain: Limits, scores: Array, level: float) -> Limits:
    metric = view.metric
    if view.is_difference:
        return plain
    if metric.zero_one or metric.trials is not None:
        return _as_proportion(view, plain, level)
    if metric.higher_is_better is False and scores.min() >= 0 and plain.se > 0:
        low, high = _as_positive(plain, scores, level)
        return replace(plain, low=low, high=high)
    if metric.built_in and metric.name == "r2" and plain.estimate < 1:
        low, high = _as_positive(plain, 1 - scores, level)
        return replace(plain, low=1 - high, high=1 - low)
    return plain


def _repeated_t(view: View, level: float) -> Limits:
    """The variance within repeats shows that of the rows; the one between them, how unstable the fits are."""
    scores = view.scores.reshape(view.plan.n_repeats, -1)
    repeats, folds = scores.shape
    within, between = scores.var(axis=1, ddof=1).mean(), scores.mean(axis=1).var(ddof=1)
    variance = tuning.WITHIN_REPEATS * within / folds + tuning.BETWEEN_REPEATS * between * folds
    df = 1 / (1 / tuning.MOST_DF + 1 / (repeats * (folds - 1)))
    limits = _shaped(view, symmetric(float(scores.mean()), float(variance), level, df), scores, level)
    remedy = "Use method 'auto'." if view.has_rows else "Save each row's out-of-fold prediction or loss instead."
    message = (
        "Fold scores alone give an interval that is usually wider than needed, and yet too short with "
        f"outliers or a rare class, which they hide. {remedy}"
    )
    return limits.noting(Diagnostic("scores-only", message))


REPEATED_T = Method(
    id="repeated_t",
    basis="a t statistic from the variance of the fold scores within and between repeats",
    compute=_repeated_t,
    target="refit",
    heuristic=True,
    caveat=COVARIANCE.caveat,
    source="foldwise",
    evidence="every score",
    suits=lambda plan: plan.traits.partitions and plan.n_repeats > 1 and plan.folds.min() == plan.folds.max(),
    design="the score of every fold in two or more repeats of K-fold CV",
    remedy="cv=fw.designs.kfold(5, repeats=10)",
)
