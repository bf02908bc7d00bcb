"""The optimum of a quadratic with an L1 penalty, on the columns of the matrix."""

import numpy as np

from foldwise._core.types import Array
from foldwise._fit.fast.solve import is_above, with_diagonal

_TIE = 1e-6  # a slope this near the penalty may belong to a nonzero coefficient


def sparse_optima(
    gram: Array, moment: Array, units: Array, l1: Array, l2: Array, floor: Array, start: Array | None = None
) -> tuple[Array, Array]:
    """Minimise b'Gb / 2 - moment'b + l1 |b / units|_1 + l2 |b / units|^2 / 2 for each penalty, largest first.

    A coefficient beyond those of `units` comes first, and is a free intercept. Returns a line of
    coefficients per penalty, and whether each is the one and only optimum.
    """
    from foldwise._linear.gram_descent import solve_gram  # numba takes half a second to load

    intercept = len(moment) > len(units)
    if intercept:
        means, level = gram[0, 1:] / gram[0, 0], moment[0] / gram[0, 0]
        gram, moment, floor = gram[1:, 1:] - np.outer(means, gram[0, 1:]), moment[1:] - means * moment[0], floor[1:]
    gram, moment, floor = gram * np.outer(units, units), moment * units, floor * units**2
    path, sure = solve_gram(gram, moment, l1, l2, start=None if start is None else start[-len(units) :] / units)
    if len(l1) == 1 or not is_above(gram[None], floor)[0]:  # else one check serves the whole grid
        in_play = (path != 0) | (np.abs(moment - path @ gram) >= (1 - _TIE) * l1[:, None])
        for line in np.flatnonzero(in_play.any(axis=1)):
            columns = np.flatnonzero(in_play[line])
            system = with_diagonal(gram[np.ix_(columns, columns)], np.full(len(columns), l2[line]))
            sure[line] &= is_above(system[None], floor[columns])[0]
    path *= units
    return np.column_stack([level - path @ means, path]) if intercept else path, sure
