"""One penalised fit from slopes alone, for a Cox or multinomial model whose Hessian is too large."""

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.path.objective import Objective
from foldwise._linear.penalty import Penalty

_MOST_STEPS = 10_000
_FORGETTING = 0.98  # of the steepest curvature that was met


def proximal_gradient(objective: Objective, penalty: Penalty, start: Array, tolerance: float) -> tuple[Array, bool]:
    """Beck and Teboulle's accelerated steps, scaled by the Hessian's diagonal and restarted when they turn uphill."""
    factors, lower, upper = objective.terms
    curvatures = objective.response.curvatures(objective.linear(start))
    diagonal = objective.with_blocks(lambda block: block * block).along_columns(curvatures)
    diagonal[diagonal <= 0] = 1.0  # a column of zeros has no slope either
    l1, l2, enough = penalty.l1 * factors, penalty.l2 * factors, tolerance**2 * curvatures.sum()
    beta = point = start
    slope, steepness, run = objective.slopes(start), 2.0, 0
    for _ in range(_MOST_STEPS):
        stiffness = steepness * diagonal
        pull = slope + stiffness * point
        goal = ((pull - pull.clip(-l1, l1)) / (stiffness + l2)).clip(lower, upper)
        force = stiffness * (goal - point)
        if steepness * force @ (goal - point) <= enough:
            return goal, True
        run = run + 1 if force @ (goal - beta) > 0 else 0
        onward = goal + run / (run + 3) * (goal - beta)
        step, next_slope = onward - point, objective.slopes(onward)
        met = np.sqrt(np.square(slope - next_slope) @ (1 / diagonal) / (np.square(step) @ diagonal))
        if met > 2 * steepness:  # the step overshot, so take a shorter one
            steepness, beta, run = 2 * steepness, point, 0
        else:
            steepness, beta, point, slope = max(_FORGETTING * steepness, met), goal, onward, next_slope
    return beta, False
