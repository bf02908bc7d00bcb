"""The families of the path, which needs nothing of one but its entry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from foldwise._core.metrics.base import written
from foldwise._core.types import Array
from foldwise._linear.cox import PartialLikelihood
from foldwise._linear.likelihoods import (
    Binomial,
    Gaussian,
    Multinomial,
    Response,
    Tweedie,
    bounded_exp,
    logistic,
    softmax,
)


def _gain(explained: Array, steps: int = 1) -> Array:
    return np.asarray(explained - np.roll(explained, steps))


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    metric: str  # the name of its deviance
    response: Callable[[Array, Array, Array], Response]  # of y, weights and offset
    mean: Callable[[Array], Array] = bounded_exp  # what is predicted, from the linear predictor
    # glmnet's rule for where the share of deviance explained has stopped growing.
    stalls: Callable[[Array], Array] = lambda explained: _gain(explained) < 1e-5
    has_fit: Callable[[Array], Any] = lambda y: True  # whether this y has a finite intercept
    no_fit: str = ""  # what to say otherwise
    power: float | None = None  # of the mean in the variance, for a log link

    def __reduce__(self) -> Any:
        """Pickled by its name in this module, since families are compared by identity."""
        return self.name.upper() if self.name in FAMILIES else (tweedie, (self.power,))


def tweedie(power: float) -> Family:
    return Family(
        name="tweedie",
        metric=f"tweedie_deviance@{written(power)}",
        response=partial(Tweedie, power),
        has_fit=np.any,
        no_fit="Every y in the training rows is zero. Give more rows with a y above zero.",
        power=power,
    )


GAUSSIAN = Family(
    name="gaussian",
    metric="mse",
    response=Gaussian,
    mean=lambda eta: eta,
    stalls=lambda explained: _gain(explained) < 1e-5 * explained,
)
BINOMIAL = Family(
    name="binomial",
    metric="binomial_deviance",
    response=Binomial,
    mean=logistic,
    has_fit=np.ptp,
    no_fit="The training rows hold one class only. Give at least two weighted rows of each class.",
)
POISSON = Family(
    name="poisson",
    metric="poisson_deviance",
    response=partial(Tweedie, 1.0),
    stalls=lambda explained: _gain(explained, 4) < 1e-4 * explained,
    has_fit=np.any,
    no_fit="Every count in the training rows is zero. Give more rows with events.",
    power=1.0,
)
GAMMA = Family(name="gamma", metric="gamma_deviance", response=partial(Tweedie, 2.0), power=2.0)
MULTINOMIAL = Family(
    name="multinomial",
    metric="multinomial_deviance",
    response=lambda y, weights, offset: Multinomial(np.ascontiguousarray(y.T, np.float64), weights),
    mean=softmax,
    has_fit=lambda y: y.any(axis=0).all(),
    no_fit="The training rows lack a class. Merge the rarest classes, or use folds that leave each some weighted rows.",
)
COX = Family(
    name="cox",
    metric="cox_deviance",
    response=lambda y, weights, offset: PartialLikelihood(y["time"], y["event"] == 1, weights, offset),
    mean=lambda eta: eta,
    stalls=lambda explained: _gain(explained, 4) < 1e-3 * explained,
    has_fit=lambda y: (y["event"] == 1).any(),
    no_fit="The training rows hold no event. Give more rows with events.",
)
FAMILIES = {family.name: family for family in (GAUSSIAN, BINOMIAL, POISSON, GAMMA, MULTINOMIAL, COX)}
