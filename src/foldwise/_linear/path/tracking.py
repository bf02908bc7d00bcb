"""Following a path by undamped Newton steps, a stretch of penalties at a time.

A stretch takes one new Hessian, at its far end, and those on the way are interpolated. The slopes at all its penalties
come from two matrix products. Where steps do not shrink this gives up, and the damped method of `newton` takes over.
"""

from typing import NamedTuple

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.descent import Precision, descend, follow
from foldwise._linear.path.objective import Objective

_MOST_PASSES = 12
_FIRST_LENGTH = 0.3  # of a stretch, as a root mean square change of the predictor
_WANTED_RATE = 0.04  # by which the steps shrink
_BOLDEST = 0.4  # a longer step may overshoot
_GUESS_TOLERANCE = 1e-4
_FEWEST_LINES = 12
_MOST_PREDICTORS = 2**19  # numbers held at once
_MOST_IN_HESSIANS = 2**19


class _Point(NamedTuple):
    beta: Array
    slope: Array
    hessian: Array
    curvature: float  # the total over the rows


def _point_at(objective: Objective, beta: Array) -> _Point:
    return _Point(beta, objective.slopes(beta), *objective.hessian(beta))


def track(objective: Objective, l1: Array, l2: Array, tolerance: float, path: Array, first: int) -> int:
    """Fill `path` from line `first` on, starting from what that line holds. Returns the first line left unsolved."""
    most = max(_FEWEST_LINES, _MOST_PREDICTORS // (objective.rows * len(objective.blocks)))
    here, length, count, line = _point_at(objective, path[first]), _FIRST_LENGTH, _FEWEST_LINES, first
    while line < len(l1) and here.curvature > 0:
        ahead = slice(line, line + count)
        precision = Precision(_GUESS_TOLERANCE, here.curvature)
        guesses, slopes, _ = follow(
            here.hessian, here.beta, here.slope, l1[ahead], l2[ahead], objective.terms, precision
        )
        distances = _distances(guesses - here.beta, here.slope - slopes, here.curvature)
        count = max(1, int(np.searchsorted(np.maximum.accumulate(distances), 1.2 * length)))
        if not distances[0] < 2 * _BOLDEST:
            break
        ahead, guesses, distances = slice(line, line + count), guesses[:count], distances[:count]
        solved, rate, end = _settle(objective, here, guesses, distances, l1[ahead], l2[ahead], tolerance)
        path[line : line + solved], line = guesses[:solved], line + solved
        if solved == count:
            here = end
        elif solved:
            here = _point_at(objective, path[line - 1])
        elif count == 1:
            break
        # The rate grows with about the square of the length.
        length = min(length * min(max(_WANTED_RATE / (rate + 1e-9), 0.3), 1.7) ** 0.5, 2 * _BOLDEST)
        pace = (distances[-1] - distances[-2] if count > 1 else distances[0]) + 1e-9
        count = int(min(1 + 1.2 * length / abs(pace), most)) if solved else 1
    return line


def _distances(steps: Array, falls: Array, curvature: float) -> Array:
    """The root mean square change of the predictor. `falls` are the products of the steps with the Hessian."""
    return np.asarray(np.sqrt(np.abs(np.vecdot(steps, falls)) / curvature))


def _staleness(objective: Objective, steps: Array, distances: Array) -> Array:
    """A heuristic for the relative change of the Hessian along each step: it follows that of the predictor.

    A rare category moves its own rows far and the average little, so each column's peak counts too.
    """
    return np.asarray(np.maximum(distances / 2, np.abs(steps * objective.peaks).max(axis=1) / 4))


def _settle(
    objective: Objective, here: _Point, path: Array, distances: Array, l1: Array, l2: Array, tolerance: float
) -> tuple[int, float, _Point]:
    """Bring the guesses in `path` to their optima. Returns how many of the first arrived, the rate, and the last."""
    count, whole_way = len(path), path[-1] - here.beta
    hessian, curvature = objective.hessian(path[-1])
    which = np.arange(count) * min(count, max(2, _MOST_IN_HESSIANS // hessian.size)) // count
    shares = np.bincount(which, distances) / np.bincount(which) / (distances[-1] or 1.0)
    hessians = np.multiply.outer(shares, hessian - here.hessian)
    hessians += here.hessian
    shares = shares[which]
    # An interpolated Hessian errs where the path leaves the straight line, and by its own bend along that line.
    aside = path - here.beta - np.outer(shares, whole_way)
    rates = _staleness(objective, aside, _distances(aside, aside @ hessian, curvature))
    rates += shares * (1 - shares) * 2 * _staleness(objective, whole_way[None], distances[-1:]) ** 2
    done, end, previous, slowest, last_slope = 0, count, None, 0.0, here.slope
    precision = Precision(tolerance, curvature)
    for _ in range(_MOST_PASSES):
        some = slice(done, end)
        before, steepness = path[some].copy(), objective.slopes(path[some])
        slopes = steepness.copy()
        converged = descend(hessians, which[some], path[some], slopes, l1[some], l2[some], objective.terms, precision)
        steps = path[some] - before
        lengths = _distances(steps, steepness - slopes, curvature)
        own_rates = _staleness(objective, steps, lengths)
        if previous is not None:
            rates = lengths / (previous + tolerance)
            slowest = max(slowest, rates.max())
        sound = converged & (own_rates < _BOLDEST) & (rates < 0.5 if previous is not None else True)
        arrived = sound & (rates < 0.5) & (lengths * (rates + 2 * own_rates) < tolerance)
        first_open, first_lost = _leading(arrived), _leading(sound)
        previous, last_slope = lengths[first_open:first_lost], slopes[-1]
        done, end = done + first_open, done + first_lost
        if done == end:
            break
    return done, slowest if done == count else 1.0, _Point(path[-1], last_slope, hessian, curvature)


def _leading(flags: Array) -> int:
    """How many are true before the first that is not."""
    first = int(flags.argmin())
    return len(flags) if flags[first] else first
