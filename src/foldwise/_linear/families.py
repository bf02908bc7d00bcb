"""The likelihoods, as functions of the linear predictor `eta`. The path needs nothing of a family but its entry."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp, xlogy

from foldwise._core.types import Array

LARGEST_EXPONENT = 300.0  # keeps a mean, and its square, finite and above zero


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    metric: str  # its deviance, among the metrics
    mean: Callable[[Array], Array]
    variance: Callable[[Array], Array]  # of a mean
    deviance: Callable[[Array, Array], Array]  # of each y and eta
    intercept: Callable[[Array, Array, Array], float]  # of y, weights and offset; with an offset, a start will do
    stalls: Callable[[Array], Array]  # glmnet's rule for where the share of deviance explained has stopped growing
    has_fit: Callable[[Array], bool] = lambda y: True  # whether this y has a finite intercept
    no_fit: str = ""  # what to say otherwise

    def __reduce__(self) -> str:
        """Pickled by its name in this module, since families are compared by identity."""
        return self.name.upper()


def _exp(eta: Array) -> Array:
    return np.asarray(np.exp(eta.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)))


def _softplus(eta: Array) -> Array:
    return np.asarray(eta.clip(0) + np.log1p(np.exp(-np.abs(eta))))


GAUSSIAN = Family(
    name="gaussian",
    metric="mse",
    mean=lambda eta: eta,
    variance=np.ones_like,
    deviance=lambda y, eta: np.square(y - eta),
    intercept=lambda y, weights, offset: y @ weights - offset @ weights,
    stalls=lambda explained: explained - np.roll(explained, 1) < 1e-5 * explained,
)
BINOMIAL = Family(
    name="binomial",
    metric="binomial_deviance",
    mean=expit,
    variance=lambda mean: mean * (1 - mean),
    deviance=lambda y, eta: 2 * _softplus((1 - 2 * y) * eta),
    intercept=lambda y, weights, offset: logit(y @ weights) - offset @ weights,
    stalls=lambda explained: explained - np.roll(explained, 1) < 1e-5,
    has_fit=lambda y: y.min() < y.max(),
    no_fit="The training rows hold one class only. Give at least two weighted rows of each class.",
)
POISSON = Family(
    name="poisson",
    metric="poisson_deviance",
    mean=_exp,
    variance=lambda mean: mean,
    deviance=lambda y, eta: 2 * (xlogy(y, y) - y * eta - y + _exp(eta)),
    intercept=lambda y, weights, offset: math.log(y @ weights) - logsumexp(offset, b=weights),
    stalls=lambda explained: explained - np.roll(explained, 4) < 1e-4 * explained,
    has_fit=lambda y: bool(y.any()),
    no_fit="Every count in the training rows is zero. Give more rows with events.",
)
FAMILIES = {family.name: family for family in (GAUSSIAN, BINOMIAL, POISSON)}


@dataclass(frozen=True)
class Response:
    """What a linear predictor is fitted to. The path's weights are above zero and add up to 1."""

    family: Family
    y: Array
    weights: Array
    offset: Array

    def deviance(self, linear: Array) -> Array:
        return np.asarray(self.family.deviance(self.y, linear + self.offset) @ self.weights)

    def residuals(self, linear: Array) -> Array:
        """Weighted, so that their product with a column is the slope of the likelihood along it."""
        return np.asarray(self.weights * (self.y - self.family.mean(linear + self.offset)))

    def curvatures(self, linear: Array) -> Array:
        return np.asarray(self.weights * self.family.variance(self.family.mean(linear + self.offset)))
