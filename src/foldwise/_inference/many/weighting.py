"""The scale on which centres are pooled, and the variances that weigh them.

The usual weights rest on each centre's own variance. But a centre that was lucky has both a small loss and a small
variance, so it counts for too much, and that bias does not shrink with more centres. Variances that follow from a
centre's size alone are free of it. docs/many-places.md says when each is used.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from foldwise._core.types import Array
from foldwise._inference.many.random_effects import RandomEffects, random_effects

_MOST_SHIFT = 0.4  # standard errors. A larger bias would cost two points of coverage.
_LEAST_SE = 0.75  # of that by size. Below it, a centre that looks precise by luck carries the mean.
_MOST_STEPS, _SETTLED = 100, 1e-5


@dataclass(frozen=True)
class Scale:
    name: Literal["identity", "log", "logit"]
    forth: Callable[[Array], Array]
    back: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # of `back`, given its result. The variance of a count is proportional to it.


IDENTITY = Scale("identity", np.asarray, np.asarray, np.ones_like)
LOG = Scale("log", np.log, np.exp, np.asarray)
LOGIT = Scale("logit", special.logit, special.expit, lambda share: share * (1 - share))


@dataclass(frozen=True)
class Estimates:
    """One entry per centre. On the logit scale the values run from 0 to 1."""

    values: Array
    variances: Array  # NaN where a centre shows none
    sizes: Array
    are_trials: bool  # whether the sizes count trials, which tells the variance even where no error was seen

    def dispersion(self, scale: Scale) -> float:
        """A variance times its size, over the slope of the scale: the same in every centre, but for luck."""
        known = np.isfinite(self.variances)
        sizes = self.sizes[known]
        expected = float(scale.slope(self.values[known]) @ sizes)
        found = float(self.variances[known] @ sizes**2) / expected if expected > 0 else float(self.are_trials)
        return max(found, 0.5) if self.are_trials else found


def _by_size(estimates: Estimates, scale: Scale) -> RandomEffects:
    """On a curved scale this is penalized quasi-likelihood (Breslow and Clayton 1993), which needs no centre to err."""
    values, trials = estimates.values, estimates.sizes / estimates.dispersion(scale)
    if scale is IDENTITY:
        return random_effects(values, 1 / trials)
    overall = float(values @ trials / trials.sum())
    if not scale.slope(np.array(overall)) > 1e-15:  # no error anywhere: half a one, shared among all
        overall += (0.5 if overall < 0.5 else -0.5) / (trials.sum() + 1)
        values = np.full(len(values), overall)
    fitted = scale.forth((values * trials + overall) / (trials + 1))
    for _ in range(_MOST_STEPS):
        means = scale.back(fitted)
        slopes = scale.slope(means)
        working, variances = fitted + (values - means) / slopes, 1 / (trials * slopes)
        fit = random_effects(working, variances)
        step = fit.mean + fit.tau2 / (fit.tau2 + variances) * (working - fit.mean) - fitted
        if np.abs(step).max() < _SETTLED:
            break
        fitted = fitted + step.clip(-1, 1)
    return fit


def weighed(estimates: Estimates, scale: Scale) -> tuple[RandomEffects, Literal["variance", "size"]]:
    """The usual summary, unless that by size shows it to be biased or too sure."""
    by_size, slopes = _by_size(estimates, scale), scale.slope(estimates.values)
    if (estimates.variances > 1e-12 * np.nanmax(estimates.variances)).all() and (slopes > 1e-12).all():
        usual = random_effects(scale.forth(estimates.values), estimates.variances / slopes**2)
        if abs(usual.mean - by_size.mean) <= _MOST_SHIFT * by_size.se and usual.se >= _LEAST_SE * by_size.se:
            return usual, "variance"
    return by_size, "size"
