"""Following a path by undamped Newton steps that reuse a Hessian while it serves.

This is quick where each penalty lies close to the last. Where steps do not shrink it gives up, and the damped method
of `newton` takes over.
"""

from typing import Any

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.descent import MOST_SOLVES, extrapolations, packed
from foldwise._linear.likelihoods import Binomial, Tweedie
from foldwise._linear.path.objective import Objective

_SLOWEST = 0.15  # a rate by which the steps shrink; beyond it the Hessian is taken afresh
_MOST_LINES_AHEAD = 5
_MOST_COMPILED_CELLS = 2**18  # with more, BLAS makes up for the calls from Python


def _compiled_likelihood(objective: Objective) -> tuple[Array, Array, bool]:
    """The first arguments of `take_steps`. They are empty where it must ask for the slopes."""
    response = objective.response
    is_binomial, is_poisson = isinstance(response, Binomial), isinstance(response, Tweedie) and response.power == 1
    if objective.is_sparse or objective.size * objective.rows > _MOST_COMPILED_CELLS or not (is_binomial or is_poisson):
        return np.empty((0, 0)), np.empty((0, 0)), False
    rows = np.zeros((5, objective.rows))
    rows[0], rows[1], rows[2] = response.y, response.weights, response.eta(rows[2])
    return np.ascontiguousarray(objective.blocks[0]), rows, is_binomial


def track(objective: Objective, l1: Array, l2: Array, tolerance: float, path: Array) -> int:
    """Fill `path`, starting from its first line; the others hold zeros. Returns how many lines were solved."""
    from foldwise._linear.kernels import active_set, steps

    slopes, points, state = np.zeros(path.shape), np.zeros((3, objective.size)), np.array([1.0, 0.0, 0.0])
    points[0], likelihood, terms = objective.peaks, _compiled_likelihood(objective), packed(objective.terms)
    shared: tuple[Any, ...] = (
        points,
        path,
        slopes,
        np.array([l1, l2]),
        terms,
        extrapolations(l1, l2, 2),
        state,
        tolerance,
        _SLOWEST,
    )
    hessian, curvature = np.empty((0, 0)), 0.0
    exact, need, line, solves = active_set.ActiveSet(terms), steps.NEEDS_HESSIAN, 0, 0
    while need not in (steps.FINISHED, steps.LOST):
        if need == steps.NEEDS_HESSIAN:
            points[1], state[1:] = path[line], 0
            if line > 1 and state[0] == 1:  # taken a little ahead, a Hessian serves nearly twice as long
                points[1], state[2] = _ahead(path[line], path[line - 1], hessian, curvature, objective.peaks)
            hessian, curvature = objective.hessian(points[1])
        lacks_slope = need != steps.NEEDS_EXACT_SOLVE
        if not curvature > 0 or solves > MOST_SOLVES:
            break
        if not (lacks_slope or exact.solve(hessian, path[line], slopes[line], l1[line], l2[line])):
            break
        if lacks_slope and not len(likelihood[0]):
            points[2], slopes[line], lacks_slope = path[line], objective.slopes(path[line]), False
        need, reached = steps.take_steps(line, lacks_slope, hessian, curvature, *likelihood, *shared)
        line, solves = reached, solves + 1 if reached == line else 0
    return line


def _ahead(beta: Array, earlier: Array, hessian: Array, curvature: float, peaks: Array) -> tuple[Array, float]:
    """A point that the path is heading for, and how far its Hessian is from that of `beta`, as `take_steps` judges."""
    step = beta - earlier
    change = max(np.sqrt(abs(step @ hessian @ step) / curvature) / 2, np.abs(step * peaks).max() / 4)
    lines = min(_MOST_LINES_AHEAD, 0.7 * _SLOWEST / (change + 1e-12))
    return beta + lines * step, lines * change
