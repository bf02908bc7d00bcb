"""The three likelihoods, as functions of the linear predictor `eta`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, xlogy

from foldwise._core.types import Array

LARGEST_EXPONENT = 300.0  # keeps a mean, and its square, finite and above zero


@dataclass(frozen=True)
class Family:
    name: str
    mean: Callable[[Array], Array]
    variance: Callable[[Array], Array]  # of a mean
    deviance: Callable[[Array, Array], Array]  # of each y and eta


def _same(eta: Array) -> Array:
    return eta


def _exp(eta: Array) -> Array:
    return np.asarray(np.exp(eta.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)))


def _binomial_variance(mean: Array) -> Array:
    return np.asarray(mean * (1 - mean))


def _gaussian_deviance(y: Array, eta: Array) -> Array:
    return np.asarray(np.square(y - eta))


def _binomial_deviance(y: Array, eta: Array) -> Array:
    against = (1 - 2 * y) * eta
    return np.asarray(2 * (against.clip(0) + np.log1p(np.exp(-np.abs(against)))))


def _poisson_deviance(y: Array, eta: Array) -> Array:
    return np.asarray(2 * (xlogy(y, y) - y * eta - y + _exp(eta)))


GAUSSIAN = Family("gaussian", _same, np.ones_like, _gaussian_deviance)
BINOMIAL = Family("binomial", expit, _binomial_variance, _binomial_deviance)
POISSON = Family("poisson", _exp, _same, _poisson_deviance)
FAMILIES = {family.name: family for family in (GAUSSIAN, BINOMIAL, POISSON)}


@dataclass(frozen=True)
class Response:
    """What a linear predictor is fitted to. The weights are above zero and add up to 1."""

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
