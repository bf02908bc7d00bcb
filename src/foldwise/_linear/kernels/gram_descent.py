"""The elastic net from a Gram matrix, by coordinate descent. Throughout, a slope is moment - gram @ beta."""

import math

from foldwise._core.types import Array
from foldwise._linear.kernels import compiled

_MOST_SWEEPS = 2000
_ROUNDING = 1e-15
_SOLVE_OVERHEAD = 60_000  # in multiplications: the calls from Python that an exact solve takes


@compiled
def sweep_lines(
    grams: Array,
    which: Array,
    path: Array,
    slopes: Array,
    l1: Array,
    l2: Array,
    factors: Array,
    lower: Array,
    upper: Array,
    reaches: Array,
    moment: Array,
    y_variance: float,
    least_variance: float,
    tolerance: float,
    first: int,
) -> int:
    """Solve the lines from `first` on, and return the first for which an exact solve would be quicker.

    `descend` explains the arguments.
    """
    size = len(factors)
    negligible = 1e-4 * tolerance * tolerance * least_variance / (size + 1)
    for k in range(first, len(l1)):
        gram = which[k]
        if k > first and len(reaches):
            for j in range(size):
                path[k, j] = path[k - 1, j] + reaches[k] * (path[k - 1, j] - path[k - 2, j])
                slopes[k, j] = slopes[k - 1, j] + reaches[k] * (slopes[k - 1, j] - slopes[k - 2, j])
        previous, sweeps = 0.0, 0
        while True:
            energy, variance, active = 0.0, y_variance, 0.0
            for j in range(size):
                beta, slope, threshold = path[k, j], slopes[k, j], l1[k] * factors[j]
                if (beta == 0 and abs(slope) <= threshold) or grams[gram, j, j] <= 0:
                    continue
                curvature = grams[gram, j, j]
                pull = slope + curvature * beta
                value = pull - threshold if pull > threshold else pull + threshold if pull < -threshold else 0.0
                value /= curvature + l2[k] * factors[j]
                value = lower[j] if value < lower[j] else upper[j] if value > upper[j] else value
                change = value - beta
                gain = curvature * change * change
                variance -= beta * (moment[j] + slope)
                active += value != 0
                must_land = value == 0 or value == lower[j] or value == upper[j]
                if change and (must_land or not (gain <= negligible or abs(change) <= _ROUNDING * abs(value))):
                    energy += gain
                    path[k, j] = value
                    for i in range(size):
                        slopes[k, i] -= change * grams[gram, j, i]
            step, sweeps = math.sqrt(energy), sweeps + 1
            rate = step / previous if previous else 0.9
            rate = rate if rate < 0.99 else 0.99
            # The steps still to come form a geometric series.
            enough = tolerance * math.sqrt(variance if variance > least_variance else least_variance) * (1 - rate)
            if step <= enough:
                break
            sweeps_per_solve = 3 + (_SOLVE_OVERHEAD + active**3 / 20) / ((active + 1) * (size + 60))
            if sweeps == _MOST_SWEEPS or (previous and not step * rate**sweeps_per_solve <= enough):
                return k
            previous = step
    return len(l1)
