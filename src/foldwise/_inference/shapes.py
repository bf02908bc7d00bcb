"""From a mean and its variance to limits that respect the kind of metric.

A symmetric interval misses skewed losses on one side and closes up when no errors were seen.
docs/methods.md gives the formulas.
"""

import math
from dataclasses import replace

import numpy as np

from foldwise._core.metrics.base import effective_size
from foldwise._core.types import Array
from foldwise._core.view import Units, View
from foldwise._inference import tuning
from foldwise._inference.method import Limits, quantile, symmetric

_LARGEST_LOG_RATIO = 50.0  # keeps a hopeless interval finite


def tail_df(deviations: Array) -> float:
    """The degrees of freedom of a variance estimate, which heavy tails cut down."""
    count, largest = len(deviations), float(np.abs(deviations).max())
    if largest == 0:
        return count - 1
    squares = (deviations / largest) ** 2
    kurtosis = count * float(squares @ squares) / float(squares.sum()) ** 2
    return min(count - 1, 2 * count / (kurtosis - (count - 3) / (count - 1)))


def wilson(share: float, trials: float, multiple: float) -> tuple[float, float]:
    pull = multiple**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return min(share, centre - half), max(share, centre + half)


def _as_share(view: View, value: float) -> float:
    least, most = (0, 1) if view.is_zero_one else view.metric.bounds
    return min(1.0, max(0.0, (value - least) / (most - least)))


def proportion(view: View, units: Units, variance: float, level: float) -> Limits:
    """Wilson's interval, on as many trials as give this variance, and no more than the metric has."""
    least, most = (0, 1) if view.is_zero_one else view.metric.bounds
    share, span = _as_share(view, units.mean), most - least
    spread = share * (1 - share)
    varies = spread > 1e-14 and variance > 1e-24
    trials = spread * span**2 / variance if varies else units.size
    if not view.is_zero_one:
        trials = min(trials, view.parts[0].trials(share))
    elif (weights := view.run.cell_weights) is not None:  # the heaviest rows may all be right by luck
        trials = min(trials, effective_size(weights) / view.plan.n_repeats)
    low, high = wilson(share, trials, quantile(level, units.df))
    if not varies:  # no spread was seen: report the one that the interval implies
        middle = (low + high) / 2
        spread = spread if spread > 1e-14 else middle * (1 - middle)
    se = span * math.sqrt(spread / trials)
    return Limits(estimate=units.mean, se=se, low=least + span * low, high=least + span * high, df=units.df)


def log_limits(mean: float, se: float, step: float, multiple: float) -> tuple[float, float]:
    """For a positive mean. The upper limit allows for one more unit that would raise it by `step`."""
    rise = multiple * math.hypot(se, step) / (mean + step)
    return mean * math.exp(-multiple * se / mean), (mean + step) * math.exp(min(rise, _LARGEST_LOG_RATIO))


def log_scale(mean: float, deviations: Array, variance: float, level: float, most_df: float = math.inf) -> Limits:
    """The log limits, with a further unit as bad as the worst seen."""
    df, se = min(most_df, tail_df(deviations)), math.sqrt(variance)
    low, high = log_limits(mean, se, max(0.0, float(deviations.max())) / len(deviations), quantile(level, df))
    return Limits(estimate=mean, se=se, low=low, high=high, df=df)


def _unexplained(units: Units, variance: float, level: float) -> Limits:
    """R² or the scaled Brier score through its distance from 1, which is a ratio of two mean squares."""
    ratio = log_scale(1 - units.mean, -units.averaged, variance, level, units.df)
    return replace(ratio, estimate=units.mean, low=1 - ratio.high, high=1 - ratio.low)


def _distance(units: Units, variance: float, level: float) -> Limits:
    """Noise adds to a distance in squares, so the lower limit takes that much away."""
    limits = symmetric(units.mean, variance, level, min(units.df, tail_df(units.averaged)))
    return replace(limits, low=math.sqrt(max(0.0, max(0.0, limits.low) ** 2 - tuning.DISTANCE_NOISE * variance)))


def _rows_worth(view: View) -> float:
    if view.metric.needs == "rank":  # a query is scored as a whole
        return view.units.size
    width, weights = view.deviations.shape[1], view.run.cell_weights
    return width if weights is None else effective_size(weights[:width])


def _bounded(view: View, units: Units, variance: float, level: float) -> Limits:
    """Wilson's idea for any bounded mean: each limit has the variance that rows at that bound would give it."""
    multiple, rows = quantile(level, units.df), _rows_worth(view)
    pull, square = multiple**2 / rows, multiple**2 * variance

    def reach(room: float) -> float:
        lean = square / room - pull * room if room > 0 else math.inf
        return 0.0 if math.isinf(lean) else (math.sqrt(lean**2 + 4 * (1 + pull) * square) - lean) / (2 * (1 + pull))

    least, most = view.metric.bounds
    low, high = units.mean - reach(units.mean - least), units.mean + reach(most - units.mean)
    se = math.sqrt(variance) if variance > 1e-24 else (high - low) / (2 * multiple)
    return Limits(estimate=units.mean, se=se, low=low, high=high, df=units.df)


def _difference(view: View, units: Units, variance: float, level: float) -> Limits:
    # One more disagreement keeps the interval open when the models never disagreed.
    if view.is_zero_one:
        trials = units.count if view.run.cell_weights is None else units.size
        return symmetric(units.mean, variance + 1 / trials**2, level, units.df)
    if view.metric.shape == "bounded":
        variance += (max(map(abs, view.metric.bounds)) / _rows_worth(view)) ** 2
    if view.metric.trials is not None:
        span = view.metric.bounds[1] - view.metric.bounds[0]
        trials = min(part.trials(_as_share(view, part.mean)) for part in view.parts)
        variance += (span / trials) ** 2
    return symmetric(units.mean, variance, level, min(units.df, tail_df(units.averaged)))


def is_positive_loss(view: View) -> bool:
    """Whether the interval is taken on the log scale."""
    plain_mean = view.is_mean and not view.is_difference and not view.is_zero_one and view.metric.shape is None
    return plain_mean and view.mean > 0 and view.values.min() >= 0


def _small_sample_factor(view: View) -> float:
    """Influence values are a first-order account, and understate the variance of a small sample.

    Two-class AUC and the differences of bounded metrics have floors of their own.
    """
    metric = view.metric
    if (
        metric.influence is None
        or (sample := view.parts[0].trainings[0].sample) is None
        or (view.is_difference and metric.trials is not None)
    ):
        return 1.0
    if metric.per_fold and sample.positive is not None:
        return 1.0
    return 1 + tuning.SMALL_SAMPLE / len(view.deviations[0])


def shaped(view: View, units: Units, variance: float, level: float) -> Limits:
    variance *= _small_sample_factor(view)
    if view.is_difference:
        return _difference(view, units, variance, level)
    if view.is_zero_one or view.metric.trials is not None:
        return proportion(view, units, variance, level)
    shape = view.metric.shape
    if is_positive_loss(view) or (shape == "ratio" and units.mean > 0):
        return log_scale(units.mean, units.averaged, variance, level, units.df)
    if shape == "unexplained" and units.mean < 1:
        return _unexplained(units, variance, level)
    if shape == "distance":
        return _distance(units, variance, level)
    if shape == "bounded":
        return _bounded(view, units, variance, level)
    return symmetric(units.mean, variance, level, min(units.df, tail_df(units.averaged)))
