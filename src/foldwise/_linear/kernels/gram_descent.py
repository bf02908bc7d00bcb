"""The elastic net from a Gram matrix, by coordinate descent. Throughout, a slope is moment - gram @ beta."""

import math

from foldwise._core.types import Array
from foldwise._linear.kernels import compiled

_MOST_SWEEPS = 2000
_ROUNDING = 1e-15
_SOLVE_OVERHEAD = 60_000  # in multiplications: the calls from Python that an exact solve takes


@compiled
def sweep_lines(
    gram: Array,
    path: Array,
    slopes: Array,
    penalties: Array,
    terms: Array,
    onward: Array,
    y_variance: float,
    least_variance: float,
    tolerance: float,
    started: int,
    first: int,
    end: int,
) -> int:
    """Solve the lines from `first` to `end`, but return at one for which an exact solve would be quicker.

    Line `started` holds its own start, and later ones get theirs by `onward`, from `descent.extrapolations`.
    `penalties` holds l1 and l2, `terms` is as `descent.packed` gives it, and `descent.Precision` explains the rest.
    """
    size = len(gram)
    negligible = 1e-4 * tolerance * tolerance * least_variance / (size + 1)
    for k in range(first, end):
        l1, l2 = penalties[0, k], penalties[1, k]
        for back in range(3 if k > started else 0):
            for j in range(size if onward[k, back] else 0):
                path[k, j] += onward[k, back] * path[k - 1 - back, j]
                slopes[k, j] += onward[k, back] * slopes[k - 1 - back, j]
        previous, sweeps = 0.0, 0
        while True:
            energy, variance, active = 0.0, y_variance, 0.0
            for j in range(size):
                beta, slope, threshold = path[k, j], slopes[k, j], l1 * terms[0, j]
                if (beta == 0 and abs(slope) <= threshold) or gram[j, j] <= 0:
                    continue
                curvature, lower, upper = gram[j, j], terms[1, j], terms[2, j]
                pull = slope + curvature * beta
                value = pull - threshold if pull > threshold else pull + threshold if pull < -threshold else 0.0
                value /= curvature + l2 * terms[0, j]
                value = lower if value < lower else upper if value > upper else value
                change = value - beta
                gain = curvature * change * change
                variance -= beta * (terms[3, j] + slope)
                active += value != 0
                must_land = not (value and lower < value < upper)
                if change and (must_land or not (gain <= negligible or abs(change) <= _ROUNDING * abs(value))):
                    energy += gain
                    path[k, j] = value
                    for i in range(size):
                        slopes[k, i] -= change * gram[j, i]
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
    return end
