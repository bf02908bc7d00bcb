"""Penalised quadratics, a line for each penalty: coordinate descent, with an exact solve wherever that is quicker."""

from typing import NamedTuple

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.penalty import Terms

MOST_SOLVES = 300


class Precision(NamedTuple):
    """The error allowed in the fitted values is `tolerance` times the root of a variance.

    That is `least_variance`, or the variance of the residuals if it is larger and `moment` and `y_variance` tell it.
    """

    tolerance: float
    least_variance: float
    moment: Array | None = None
    y_variance: float = -np.inf


def packed(terms: Terms, moment: Array | None = None) -> Array:
    """As the kernels take them: each array that is passed adds to the time of a call, and to that of compiling."""
    return np.array([*terms, np.zeros(len(terms.factors)) if moment is None else moment])


def extrapolations(l1: Array, l2: Array, degree: int = 1) -> Array:
    """For each line, the weights of the three before it in a guess. Across a wide gap the guess is the last line."""
    steps, weights = np.diff(l1 + l2), np.zeros((len(l1), 3))
    weights[:, 0] = 1
    is_near = (steps[1:] < 0) & (steps[1:] > 1.01 * steps[:-1])
    reach = np.divide(steps[1:], steps[:-1], out=np.zeros(len(is_near)), where=is_near)
    weights[2:, 0], weights[2:, 1] = 1 + reach, -reach
    if degree == 2:  # add the miss of the last straight guess, scaled as a parabola scales it
        bend = reach[1:] * (reach[1:] + 1) * reach[:-1] / (reach[:-1] + 1)
        weights[3:, 0] += bend
        weights[3:, 1:] -= bend[:, None] * np.column_stack([1 + reach[:-1], -reach[:-1]])
    return weights


def follow(
    gram: Array, beta: Array, slope: Array, l1: Array, l2: Array, terms: Terms, precision: Precision
) -> tuple[Array, Array]:
    """The coefficients, and which lines converged. The first starts at `beta`, and each other from those before."""
    from foldwise._linear.kernels import active_set, gram_descent  # numba takes half a second to load

    path, slopes = np.zeros((2, len(l1), len(beta)))
    path[0], slopes[0] = beta, slope
    tolerance, least_variance, moment, y_variance = precision
    each, onward = packed(terms, moment), extrapolations(l1, l2)
    arguments = (gram, path, slopes, np.array([l1, l2], float), each, onward, y_variance, least_variance, tolerance)
    converged, exact = np.ones(len(l1), bool), active_set.ActiveSet(each)
    started = line = solves = 0
    while (slow := gram_descent.sweep_lines(*arguments, started, line, len(l1))) < len(l1):
        started, line, solves = slow, slow, solves + 1 if slow == started else 1
        if solves > MOST_SOLVES or not exact.solve(gram, path[line], slopes[line], l1[line], l2[line]):
            converged[line], onward[line + 1 : line + 3], line = False, (1, 0, 0), line + 1
    return path, converged
