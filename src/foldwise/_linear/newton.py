"""Newton's method for one penalised fit of any family, from any start."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from foldwise._core.types import Array

_MOST_STEPS = 60
_MOST_HALVINGS = 60


class Likelihood(Protocol):
    """Each takes the linear predictor."""

    def deviance(self, linear: Array) -> Array: ...

    def residuals(self, linear: Array) -> Array: ...

    def curvatures(self, linear: Array) -> Array: ...


class Penalty(NamedTuple):
    l1: float
    l2: float

    def of(self, slopes: Array) -> float:
        return float(self.l1 * np.abs(slopes).sum() + self.l2 * slopes @ slopes / 2)


def damped_newton(
    columns: Any,
    response: Likelihood,
    beta: Array,
    *,
    penalty: Callable[[Array], float],
    optimum: Callable[[Array, Array, Array], tuple[Array, bool]],
    is_last: Callable[[Array, Array, Array], bool],
) -> tuple[Array, bool]:
    """Minimise deviance / 2 + penalty(beta), and say whether that worked. `columns` has a row for each coefficient.

    `optimum(beta, curvatures, residuals)` solves the penalised quadratic at `beta` and says whether it could. The
    step there is halved until the objective falls, unless `is_last(step, change of the predictor, curvatures)`.
    """

    def objective(beta: Array, linear: Array) -> float:
        return float(response.deviance(linear)) / 2 + penalty(beta)

    linear = beta @ columns
    value = objective(beta, linear)
    for _ in range(_MOST_STEPS):
        if not (curvatures := response.curvatures(linear)).any():
            break
        goal, solved = optimum(beta, curvatures, response.residuals(linear))
        step = goal - beta
        change = step @ columns
        if is_last(step, change, curvatures):
            return goal, solved
        for halvings in range(_MOST_HALVINGS):
            share = 0.5**halvings
            if (trial := objective(beta + share * step, linear + share * change)) <= value * (1 + 1e-10):
                break
        else:
            break
        beta, linear, value = beta + share * step, linear + share * change, trial
        if not solved:
            break
    return beta, False
