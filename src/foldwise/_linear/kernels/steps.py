"""The inner loop of `path.tracking`: Newton steps with a Hessian that is given."""

import math

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.kernels import compiled, inner
from foldwise._linear.kernels.gram_descent import sweep_lines
from foldwise._linear.likelihoods import LARGEST_EXPONENT

# Why the loop returns.
FINISHED, LOST, NEEDS_SLOPE, NEEDS_HESSIAN, NEEDS_EXACT_SOLVE = range(5)

_MOST_STEPS = 12
_BOLDEST = 0.4  # a longer step may overshoot
_GUESS_TOLERANCE = 1e-4
_LOG_TWO = math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@compiled
def take_steps(
    line: int,
    lacks_slope: bool,
    gram: Array,
    curvature: float,
    columns: Array,
    rows: Array,
    binomial: bool,
    points: Array,
    path: Array,
    slopes: Array,
    penalties: Array,
    terms: Array,
    onward: Array,
    state: Array,
    tolerance: float,
    slowest: float,
) -> tuple[int, int]:
    """Go on from `line` until the caller is needed. Returns the reason, and the line that was reached.

    `points` holds the peak of each column, the point of the Hessian, and the last point whose slope was found.
    `state` holds the steps taken on this line, the length of the last, and the rate by which they shrink.
    With `columns`, the slopes of a binomial or Poisson likelihood are found here. `rows` then holds its y, weights and
    offset, and two lines of zeros to work in.
    """
    started = line
    while line < len(path):
        if lacks_slope:
            _slope(columns, rows, binomial, points, path, slopes, line)
        steps, enough = state[0], tolerance if state[0] else _GUESS_TOLERANCE
        end = sweep_lines(
            gram, path, slopes, penalties, terms, onward, -np.inf, curvature, enough, started, line, line + 1
        )
        if end == line:
            return NEEDS_EXACT_SOLVE, line
        started, lacks_slope = line, False
        length, change = _distance(gram, points, path, line, 2 if steps else 1, curvature)
        if not steps:
            state[2] = change
        elif not change < _BOLDEST or steps > _MOST_STEPS:
            return LOST, line
        else:
            state[2] = length / state[1] if state[1] else state[2]
            state[1] = length
            if state[2] < 0.5 and length * (state[2] + 2 * change) < tolerance:
                line, state[0], state[1] = line + 1, 0.0, 0.0
                continue
        state[0] += 1
        if state[2] > slowest:
            return NEEDS_HESSIAN, line
        if not len(columns):
            return NEEDS_SLOPE, line
        lacks_slope = True
    return FINISHED, line


@inner
def _distance(gram: Array, points: Array, path: Array, line: int, point: int, curvature: float) -> tuple[float, float]:
    """That of the predictors as a root mean square, and a heuristic for the relative change of the Hessian.

    It follows that of the predictor. A rare category moves its own rows far and the average little, so peaks count too.
    """
    square = change = 0.0
    for j in range(len(gram)):
        apart, fall = path[line, j] - points[point, j], 0.0
        if apart:
            for i in range(len(gram)):
                fall += gram[j, i] * (path[line, i] - points[point, i])
            square += apart * fall
            if abs(apart) * points[0, j] / 4 > change:
                change = abs(apart) * points[0, j] / 4
    length = math.sqrt(abs(square) / curvature)
    return length, change if change > length / 2 else length / 2


@inner
def _slope(columns: Array, rows: Array, binomial: bool, points: Array, path: Array, slopes: Array, line: int) -> None:
    """As `Objective.slopes`. Its exponential is good to 1e-13, and unlike the library's it can be vectorised."""
    size, count = columns.shape
    for j in range(size):
        coefficient = points[2, j] = path[line, j]
        for i in range(count if coefficient else 0):
            rows[3, i] += coefficient * columns[j, i]
    for i in range(count):
        eta = rows[2, i] + rows[3, i]
        eta = LARGEST_EXPONENT if eta > LARGEST_EXPONENT else -LARGEST_EXPONENT if eta < -LARGEST_EXPONENT else eta
        twos = np.rint(eta * (1 / _LOG_TWO))
        rest, odds = eta - twos * _LOG_TWO, 0.0
        for term in _TAYLOR:
            odds = odds * rest + term
        odds *= np.int64((np.int32(twos) + 1023) << 52).view(np.float64)
        rows[4, i], rows[3, i] = rows[1, i] * (rows[0, i] - (odds / (1 + odds) if binomial else odds)), 0.0
    for j in range(size):
        total = 0.0
        for i in range(count):
            total += columns[j, i] * rows[4, i]
        slopes[line, j] = total
