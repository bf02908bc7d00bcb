"""Following a binomial or Poisson path by undamped Newton steps that reuse a Hessian while it serves.

This is quick where each penalty lies close to the last. Where steps do not shrink it gives up, and the
damped method of `newton` takes over.
"""

import math

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.kernels import compiled, typed
from foldwise._linear.kernels.gram_descent import descend, extrapolation
from foldwise._linear.kernels.likelihood import hessian_at, slope_at

_MOST_STEPS = 12
_SLOWEST = 0.1  # a staler Hessian is taken afresh
_BOLDEST = 0.4  # a longer step may overshoot


@compiled
def track(
    columns: Array,
    peaks: Array,
    y: Array,
    weights: Array,
    offset: Array,
    binomial: bool,
    l1: Array,
    l2: Array,
    tolerance: float,
    path: Array,
    first: int,
) -> int:
    """Fill `path` from row `first` on, starting from what that row holds. Returns the first row left unsolved.

    The first of `columns` is the intercept's, and `peaks` holds the largest size in each.
    """
    size, rows = columns.shape
    beta, slope, before, anchor = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    curvatures, hessian = np.empty(rows), np.empty((size, size))
    for k in range(first, len(l1)):
        _guess(path, k, k if k == first else k - 1, extrapolation(l1, l2, k), beta)
        rate = 1.0 if k == first else _staleness(hessian, peaks, beta, anchor)  # by which the steps shrink
        previous, solved = 0.0, False
        for _ in range(_MOST_STEPS):
            slope_at(columns, y, weights, offset, binomial, beta, slope, curvatures)
            for j in range(size):
                before[j] = beta[j]
            if rate > _SLOWEST:
                hessian_at(columns, curvatures, hessian)
                for j in range(size):
                    anchor[j] = beta[j]
                rate = previous = 0.0
            if not descend(hessian, beta, slope, l1[k], l2[k], tolerance * math.sqrt(hessian[0, 0]), typed(1)):
                return k
            step, own_rate = _distance(hessian, beta, before), _staleness(hessian, peaks, beta, before)
            if not own_rate < _BOLDEST:
                return k
            if previous:
                rate = step / previous
            solved = rate < 0.5 and step * (rate + 2 * own_rate) < tolerance
            if solved:
                break
            previous = step
        if not solved:
            return k
        for j in range(size):
            path[k, j] = beta[j]
    return len(l1)


@compiled
def _guess(path: Array, k: int, last: int, reach: float, beta: Array) -> None:
    for j in range(len(beta)):
        beta[j] = path[last, j]
        if reach and last < k:
            beta[j] += reach * (path[k - 1, j] - path[k - 2, j])
            if j and beta[j] * path[last, j] <= 0:
                beta[j] = 0.0


@compiled
def _staleness(hessian: Array, peaks: Array, a: Array, b: Array) -> float:
    """A heuristic for the relative change of the Hessian from `a` to `b`: it follows that of the predictor.

    A rare category moves its own rows far and the average little, so each column's peak counts too.
    """
    change = _distance(hessian, a, b) / 2
    for j in range(len(a)):
        own = abs(a[j] - b[j]) * peaks[j] / 4
        if own > change:
            change = own
    return change


@compiled
def _distance(gram: Array, a: Array, b: Array) -> float:
    """Between two linear predictors, as a weighted root mean square."""
    total = 0.0
    for j in range(len(a)):
        if a[j] != b[j]:
            inner = 0.0
            for i in range(len(a)):
                inner += gram[j, i] * (a[i] - b[i])
            total += inner * (a[j] - b[j])
    return math.sqrt(abs(total) / gram[0, 0])
