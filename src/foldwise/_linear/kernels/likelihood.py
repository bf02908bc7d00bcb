"""The slope and the Hessian of a binomial or Poisson likelihood, in blocks of rows that stay in cache.

These repeat `Response` and `weighted_gram`, which the compiled loop of `tracking` cannot call.
"""

import math

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.families import LARGEST_EXPONENT
from foldwise._linear.kernels import compiled, unsigned

_BLOCK = 1024
_LOG_TWO = math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@compiled
def slope_at(
    columns: Array,
    y: Array,
    weights: Array,
    offset: Array,
    binomial: bool,
    beta: Array,
    slope: Array,
    curvatures: Array,
) -> None:
    """Fill in the `slope` along each column, and each row's weight in the Hessian."""
    size, rows = columns.shape
    work = np.empty(rows)  # the linear predictor, and then the weighted residuals
    for j in range(size):
        slope[j] = 0.0
    for start in range(0, rows, _BLOCK):
        low, high = unsigned(start), unsigned(start + _BLOCK if start + _BLOCK < rows else rows)
        for i in range(low, high):
            work[i] = offset[i]
        for j in range(size):
            coefficient = beta[j]
            if coefficient:
                for i in range(low, high):
                    work[i] += coefficient * columns[j, i]
        for i in range(low, high):
            odds = _exp(work[i])
            shrink = 1 / (1 + odds) if binomial else 1.0
            work[i] = weights[i] * (y[i] - odds * shrink)
            curvatures[i] = weights[i] * odds * shrink * shrink
        for j in range(size):
            total = 0.0
            for i in range(low, high):
                total += columns[j, i] * work[i]
            slope[j] += total


@compiled
def _exp(x: float) -> float:
    """Good to 1e-13, and unlike the library's it can be vectorised."""
    x = LARGEST_EXPONENT if x > LARGEST_EXPONENT else -LARGEST_EXPONENT if x < -LARGEST_EXPONENT else x
    twos = np.rint(x * (1 / _LOG_TWO))
    rest, series = x - twos * _LOG_TWO, 0.0
    for term in _TAYLOR:
        series = series * rest + term
    return series * float(np.int64((np.int32(twos) + 1023) << 52).view(np.float64))


@compiled
def hessian_at(columns: Array, curvatures: Array, hessian: Array) -> None:
    size, rows = columns.shape
    part = np.empty((size, size))
    for start in range(0, rows, _BLOCK):
        count = _BLOCK if start + _BLOCK < rows else rows - start
        roots, rooted = np.empty(count), np.empty((size, count))
        for i in range(count):
            roots[i] = math.sqrt(curvatures[unsigned(start + i)])
        for j in range(size):
            for i in range(count):
                rooted[j, i] = columns[j, unsigned(start + i)] * roots[i]
        np.dot(rooted, rooted.T, part)
        for j in range(size):
            for i in range(size):
                hessian[j, i] = hessian[j, i] + part[j, i] if start else part[j, i]
