"""Solving many small systems at once, and knowing which answers to trust."""

from contextlib import suppress
from functools import cache

import numpy as np

from foldwise._engine.fast.matrix import Matrix
from foldwise._types import Array

# A downdated Gram matrix errs by a rounding of the total's diagonal. With no eigenvalue below this
# share of it, predictions keep nine digits.
_LEAST_EIGENVALUE = 1e-7
_DIRECTIONS = 3


def rounding_floor(matrix: Matrix) -> Array:
    return _LEAST_EIGENVALUE * matrix.total.diagonal()[matrix.fitted]


def with_diagonal(matrices: Array, added: Array) -> Array:
    """A copy with `added` on the end of each diagonal, so that an intercept gets none."""
    result = matrices.copy()
    np.einsum("...ii->...i", result)[..., -added.shape[-1] :] += added
    return result


@cache
def _directions(size: int) -> Array:
    return np.random.default_rng(0).normal(size=(size, _DIRECTIONS))


def solve_above(matrices: Array, sides: Array, floor: Array) -> tuple[Array, Array]:
    """Each system's solution, and whether its matrix exceeds diag(`floor`) in every direction.

    That is estimated by solving for a few fixed random sides too, which a small eigenvalue blows up.
    """
    root = np.sqrt(floor)[..., None]
    wanted = np.empty((*sides.shape, 1 + _DIRECTIONS))
    wanted[..., 0], wanted[..., 1:] = sides, root * _directions(sides.shape[1])
    try:
        solved = np.linalg.solve(matrices, wanted)
    except np.linalg.LinAlgError:
        solved = np.full_like(wanted, np.nan)
        for line, matrix in enumerate(matrices):
            with suppress(np.linalg.LinAlgError):
                solved[line] = np.linalg.solve(matrix, wanted[line])
    growth = root * solved[..., 1:]
    return solved[..., 0], np.einsum("fij,fij->f", growth, growth) < _DIRECTIONS


def is_above(matrices: Array, floor: Array) -> Array:
    return solve_above(matrices, np.zeros(matrices.shape[:2]), floor)[1]
