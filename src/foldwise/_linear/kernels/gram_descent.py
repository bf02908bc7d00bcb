"""The elastic net from a Gram matrix: coordinate descent, with an exact solve wherever that is quicker.

Throughout, `slope` is moment - gram @ beta, and the first `free` coefficients carry no penalty.
"""

import math

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.kernels import cholesky, compiled, typed

_MOST_SWEEPS = 20_000
_MOST_SOLVES = 300
_ROUNDING = 1e-15


@compiled
def follow(
    gram: Array,
    moment: Array,
    beta: Array,
    slope: Array,
    l1: Array,
    l2: Array,
    tolerance: float,
    y_variance: float,
    least_variance: float,
    path: Array,
    converged: Array,
) -> None:
    """Fill in `path` and `converged`, starting from `beta`. `Quadratic.solve` explains the rest."""
    size = len(beta)
    earlier_slope, variance = np.empty(size), y_variance + least_variance
    for k in range(len(l1)):
        reach = extrapolation(l1, l2, k)
        for j in range(size):
            change = reach * (slope[j] - earlier_slope[j]) if reach else 0.0
            earlier_slope[j] = slope[j]
            slope[j] += change
        for j in range(size if reach else 0):
            beta[j] += reach * (path[k - 1, j] - path[k - 2, j])
            if beta[j] != 0 and beta[j] * path[k - 1, j] <= 0:
                _move(gram, beta, slope, j, 0.0)
        assumed = math.inf
        while variance < assumed / 4:  # once more whenever the residuals turn out much smaller
            converged[k] = descend(gram, beta, slope, l1[k], l2[k], tolerance * math.sqrt(variance), typed(0))
            assumed, variance = variance, y_variance
            for j in range(size):
                path[k, j] = beta[j]
                variance -= beta[j] * (moment[j] + slope[j])
            variance = variance if variance > least_variance else least_variance


@compiled
def extrapolation(l1: Array, l2: Array, k: int) -> float:
    """How many times its last step the path goes on to reach penalty `k`; 0 where a line is a poor guess."""
    if k < 2:
        return 0.0
    reach: float = (l1[k] + l2[k] - l1[k - 1] - l2[k - 1]) / (l1[k - 1] + l2[k - 1] - l1[k - 2] - l2[k - 2])
    return reach if 0 < reach < 1.01 else 0.0


@compiled
def descend(gram: Array, beta: Array, slope: Array, l1: float, l2: float, tolerance: float, free: int) -> bool:
    """Bring `beta` and `slope` to the optimum in place, and say whether that worked."""
    previous, solves, waited = 0.0, 0, 0
    for _ in range(_MOST_SWEEPS):
        step, active = _sweep(gram, beta, slope, l1, l2, tolerance, free)
        rate = step / previous if previous else 0.9
        rate = rate if rate < 0.99 else 0.99
        if step <= tolerance * (1 - rate):  # the steps still to come form a geometric series
            return True
        if not step < math.inf:
            break
        previous = step
        waited += 1
        sweeps_per_solve = 4 + active * active / (6 * len(beta))
        if waited > 2 and step * rate**sweeps_per_solve > tolerance * (1 - rate):
            if solves == _MOST_SOLVES:
                break
            _solve_active(gram, beta, slope, l1, l2, free)
            previous, solves, waited = 0.0, solves + 1, 0
    return False


@compiled
def _move(gram: Array, beta: Array, slope: Array, j: int, value: float) -> None:
    change = value - beta[j]
    beta[j] = value
    for i in range(len(slope)):
        slope[i] -= change * gram[j, i]


@compiled
def _sweep(
    gram: Array, beta: Array, slope: Array, l1: float, l2: float, tolerance: float, free: int
) -> tuple[float, int]:
    """Update each coefficient once. Returns the length of the step and the number of nonzero coefficients."""
    energy, active = 0.0, 0
    negligible = 1e-4 * tolerance * tolerance / len(beta)
    for j in range(len(beta)):
        if (beta[j] == 0 and j >= free and abs(slope[j]) <= l1) or gram[j, j] <= 0:
            continue
        pull = slope[j] + gram[j, j] * beta[j]
        if j < free:
            value = pull / gram[j, j]
        else:
            value = math.copysign(abs(pull) - l1, pull) / (gram[j, j] + l2) if abs(pull) > l1 else 0.0
        change = value - beta[j]
        gain = gram[j, j] * change * change
        if value == 0 or not (gain <= negligible or abs(change) <= _ROUNDING * abs(value)):
            energy += gain
            _move(gram, beta, slope, j, value)
        active += value != 0
    return math.sqrt(energy), active


@compiled
def _solve_active(gram: Array, beta: Array, slope: Array, l1: float, l2: float, free: int) -> None:
    """Go to the optimum over the nonzero coefficients. One that would change sign stops at zero and stays there."""
    active, size = np.empty(len(beta), np.int64), 0
    for j in range(len(beta)):
        if (beta[j] != 0 or j < free) and gram[j, j] > 0:
            active[size] = j
            size += 1
    factor = np.empty((size, size))
    values, pull, step = np.empty(size), np.empty(size), np.empty(size)
    for a in range(size):
        j = active[a]
        for b in range(a, size):
            factor[a, b] = gram[j, active[b]]
        values[a], pull[a] = beta[j], slope[j]
        if j >= free:
            factor[a, a] += l2
            pull[a] -= l2 * beta[j] + math.copysign(l1, beta[j])
    cholesky.factorise(factor)
    while _advance(factor, values, pull, step, free if l1 > 0 else size):
        pass
    for a in range(size):
        _move(gram, beta, slope, active[a], values[a])


@compiled
def _advance(factor: Array, values: Array, pull: Array, step: Array, free: int) -> bool:
    """Take the Newton step as far as the first change of sign, and say whether there was one."""
    for a in range(len(values)):
        step[a] = pull[a]
    cholesky.solve(factor, step)
    share, first = 1.0, len(values)
    for a in range(free, len(values)):
        if values[a] * (values[a] + share * step[a]) < 0:
            share, first = -values[a] / step[a], a
    for a in range(len(values)):
        values[a] += share * step[a]
        pull[a] *= 1 - share
    if first < len(values):
        values[first] = pull[first] = 0.0
        cholesky.remove(factor, first)
    return first < len(values)
