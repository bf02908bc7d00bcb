"""One penalised fit from values and slopes alone, for a Cox or multinomial model whose Hessian is too large."""

import math

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.path.objective import Objective
from foldwise._linear.penalty import Penalty

_MOST_STEPS = 5000
_SLACK = 10  # the rounding of the objective can end the search a little before the tolerance does


def quasi_newton(objective: Objective, penalty: Penalty, start: Array, tolerance: float) -> tuple[Array, bool]:
    """Each coefficient is split into its positive and negative parts, in which the l1 penalty is smooth."""
    from scipy.optimize import Bounds, minimize

    response, (factors, lower, upper) = objective.response, objective.terms
    curvatures = response.curvatures(objective.linear(start))
    diagonal = objective.with_blocks(lambda block: block * block).along_columns(curvatures) + penalty.l2 * factors
    # In these units the objective, over the total curvature, has about a unit Hessian.
    total, count = curvatures.sum(), len(start)
    units = np.sqrt(np.divide(total, diagonal, out=np.ones(count), where=diagonal > 0))

    def value_and_gradient(parts: Array) -> tuple[float, Array]:
        beta, sizes = (parts[:count] - parts[count:]) * units, (parts[:count] + parts[count:]) * units
        linear = objective.linear(beta)
        value = response.deviance(linear) / 2 + factors @ (penalty.l1 * sizes + penalty.l2 / 2 * beta**2)
        rise = penalty.l2 * factors * beta - objective.along_columns(response.residuals(linear))
        return value / total, (np.outer([1, -1], rise * units) + penalty.l1 * factors * units).ravel() / total

    reach = np.append(upper / units, -lower / units)
    found = minimize(
        value_and_gradient,
        np.append(start / units, -start / units).clip(0, reach),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, reach),
        options={"gtol": tolerance, "ftol": 0, "maxiter": _MOST_STEPS, "maxfun": 2 * _MOST_STEPS},
    )
    remaining = np.abs((found.x - found.jac).clip(0, reach) - found.x).max()
    return (found.x[:count] - found.x[count:]) * units, math.isfinite(found.fun) and remaining <= _SLACK * tolerance
