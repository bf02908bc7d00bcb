"""Newton's method for one penalised fit of any family, from any start."""

from collections.abc import Callable
from typing import Protocol

from foldwise._core.types import Array

_MOST_STEPS = 60
_MOST_HALVINGS = 60


class Likelihood(Protocol):
    """Each takes the linear predictor."""

    def deviance(self, linear: Array) -> Array: ...

    def residuals(self, linear: Array) -> Array: ...

    def curvatures(self, linear: Array) -> Array: ...


def damped_newton(
    predictor: Callable[[Array], Array],
    response: Likelihood,
    beta: Array,
    *,
    penalty: Callable[[Array], float],
    optimum: Callable[[Array, Array, Array], tuple[Array, bool]],
    is_last: Callable[[Array, Array, Array], bool],
) -> tuple[Array, bool]:
    """Minimise deviance / 2 + penalty(beta), and say whether that worked. `predictor` is linear in beta.

    `optimum(beta, curvatures, residuals)` solves the penalised quadratic at `beta` and says whether it could. The
    step there is halved until the objective falls, unless `is_last(step, change of the predictor, curvatures)`.
    """

    def objective(beta: Array, linear: Array) -> float:
        return float(response.deviance(linear)) / 2 + penalty(beta)

    linear = predictor(beta)
    value = objective(beta, linear)
    for _ in range(_MOST_STEPS):
        if not (curvatures := response.curvatures(linear)).any():
            break
        goal, solved = optimum(beta, curvatures, response.residuals(linear))
        step = goal - beta
        change = predictor(step)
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
