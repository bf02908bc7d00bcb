"""Penalised quadratics, a line for each penalty: coordinate descent, with an exact solve wherever that is quicker."""

from typing import NamedTuple

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.penalty import Terms

_MOST_SOLVES = 300
_OWN_STARTS = np.empty(0)


class Precision(NamedTuple):
    """The error allowed in the fitted values is `tolerance` times the root of a variance.

    That is `least_variance`, or the variance of the residuals if it is larger and `moment` and `y_variance` tell it.
    """

    tolerance: float
    least_variance: float
    moment: Array | None = None
    y_variance: float = -np.inf


def extrapolations(l1: Array, l2: Array) -> Array:
    """How many times its last step the path goes on to reach each penalty; 0 where a line is a poor guess."""
    reaches, total = np.zeros(len(l1)), l1 + l2
    steps = total[1:] - total[:-1]
    is_near = (steps[1:] < 0) & (steps[1:] > 1.01 * steps[:-1])
    np.divide(steps[1:], steps[:-1], out=reaches[2:], where=is_near)
    return reaches


def follow(
    gram: Array, beta: Array, slope: Array, l1: Array, l2: Array, terms: Terms, precision: Precision
) -> tuple[Array, Array, Array]:
    """The coefficients, their slopes, and which lines converged. Each line starts from those before it."""
    path, slopes = np.zeros((2, len(l1), len(beta)))
    path[0], slopes[0] = beta, slope
    which = np.zeros(len(l1), np.intp)
    return path, slopes, descend(gram[None], which, path, slopes, l1, l2, terms, precision, extrapolations(l1, l2))


def descend(
    grams: Array,
    which: Array,
    path: Array,
    slopes: Array,
    l1: Array,
    l2: Array,
    terms: Terms,
    precision: Precision,
    reaches: Array = _OWN_STARTS,
) -> Array:
    """Bring each line of `path` and `slopes` to its optimum in place, and say for which that worked.

    Line k belongs to `grams[which[k]]`. With `reaches`, only the first line needs to hold a start.
    """
    from foldwise._linear.kernels import active_set, gram_descent  # numba takes half a second to load

    tolerance, least_variance, moment, y_variance = precision
    moment = terms.factors if moment is None else moment  # any will do beside an endless y_variance
    arguments = (grams, which, path, slopes, l1, l2, *terms, reaches, moment, y_variance, least_variance, tolerance)
    converged, exact = np.ones(len(l1), bool), None
    line = solves = 0
    while (slow := gram_descent.sweep_lines(*arguments, line)) < len(l1):
        exact = exact or active_set.ActiveSet(terms)
        line, solves = slow, solves + 1 if slow == line else 1
        if solves > _MOST_SOLVES or not exact.solve(grams[which[line]], path[line], slopes[line], l1[line], l2[line]):
            converged[line], line, solves = False, line + 1, 0
            if len(reaches) and line < len(l1):
                path[line], slopes[line] = path[line - 1], slopes[line - 1]
    return converged
