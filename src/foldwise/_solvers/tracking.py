"""Following a binomial or Poisson path by undamped Newton steps that reuse a Hessian while it serves.

This is quick where each penalty lies close to the last. Where steps do not shrink it gives up, and the
damped method of `newton` takes over.
"""

import math

import numpy as np

from foldwise._solvers.compiled import compiled
from foldwise._solvers.families import LARGEST_EXPONENT
from foldwise._solvers.gram_descent import descend, extrapolation
from foldwise._types import Array

_MOST_STEPS = 12
_LOG_TWO = math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@compiled
def track(
    columns: Array,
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

    The first of `columns` is the intercept's.
    """
    size, rows = columns.shape
    beta, slope, before = np.empty(size), np.empty(size), np.empty(size)
    residuals, curvatures, hessian = np.empty(rows), np.empty(rows), np.empty((size, size))
    # A pass over the rows is worth a Hessian of about ten columns, so more columns put up with a staler one.
    slowest = 0.02 + 0.2 * size / (size + 200)
    rate = 1.0  # by which the steps shrink
    for k in range(first, len(l1)):
        _guess(path, k, k if k == first else k - 1, extrapolation(l1, l2, k), beta)
        previous, solved = 0.0, False
        rate *= 1.2  # until it is measured again, take the Hessian to age
        for _ in range(_MOST_STEPS):
            np.dot(beta, columns, residuals)
            _respond(y, weights, offset, binomial, residuals, curvatures)
            np.dot(columns, residuals, slope)
            if rate > slowest:
                _weighted_gram(columns, curvatures, hessian)
                rate, previous = slowest / 2, 0.0
            enough = tolerance * math.sqrt(hessian[0, 0])
            for j in range(size):
                before[j] = beta[j]
            if not descend(hessian, beta, slope, l1[k], l2[k], enough, np.int64(1)):
                return k
            step = _distance(hessian, beta, before)
            if previous:
                rate = step / previous
            solved = rate < 0.5 and step * (rate + step / math.sqrt(hessian[0, 0])) < enough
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
def _exp(x: float) -> float:
    """Good to 1e-14, and unlike the library's it can be vectorised."""
    x = LARGEST_EXPONENT if x > LARGEST_EXPONENT else -LARGEST_EXPONENT if x < -LARGEST_EXPONENT else x
    twos = np.rint(x * (1 / _LOG_TWO))
    rest, series = x - twos * _LOG_TWO, 0.0
    for term in _TAYLOR:
        series = series * rest + term
    return series * float(np.int64((np.int32(twos) + 1023) << 52).view(np.float64))


@compiled
def _respond(y: Array, weights: Array, offset: Array, binomial: bool, linear: Array, curvatures: Array) -> None:
    """Overwrite `linear` with the weighted residuals."""
    for i in range(len(y)):
        odds = _exp(linear[i] + offset[i])
        shrink = 1 / (1 + odds) if binomial else 1.0
        mean = odds * shrink
        linear[i] = weights[i] * (y[i] - mean)
        curvatures[i] = weights[i] * mean * shrink


@compiled
def _weighted_gram(columns: Array, curvatures: Array, gram: Array) -> None:
    size, rows = columns.shape
    weighted = np.empty((size, rows))
    for j in range(size):
        for i in range(rows):
            weighted[j, i] = columns[j, i] * curvatures[i]
    np.dot(weighted, columns.T, gram)


@compiled
def _distance(gram: Array, a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        if a[j] != b[j]:
            inner = 0.0
            for i in range(len(a)):
                inner += gram[j, i] * (a[i] - b[i])
            total += inner * (a[j] - b[j])
    return math.sqrt(abs(total))
