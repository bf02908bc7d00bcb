"""Solving many small positive definite systems at once, and knowing which answers to trust."""

from contextlib import suppress

import numpy as np
from scipy.linalg import solve_triangular

from foldwise._core.types import Array

# A training set's Gram matrix errs by a rounding of the total's diagonal. With no eigenvalue below this
# share of it, predictions keep nine digits.
LEAST_EIGENVALUE = 1e-7


def with_diagonal(matrices: Array, added: Array) -> Array:
    """A copy with `added` on the end of each diagonal, so that an intercept gets none."""
    result = matrices.copy()
    np.einsum("...ii->...i", result)[..., -added.shape[-1] :] += added
    return result


def _cholesky(matrices: Array) -> Array:
    """NaN for a matrix that is not positive definite. Only the lower triangles are read."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        factors = np.full_like(matrices, np.nan)
        for line, matrix in enumerate(matrices):
            with suppress(np.linalg.LinAlgError):
                factors[line] = np.linalg.cholesky(matrix)
        return factors


def is_above(matrices: Array, floor: Array) -> Array:
    """Whether each matrix exceeds diag(`floor`) in every direction."""
    above: Array = np.isfinite(_cholesky(with_diagonal(matrices, -floor))[:, -1, -1])
    return above


def log_volumes(matrices: Array) -> Array:
    """The log determinant of each matrix, scaled to a unit diagonal. The lower, the more collinear."""
    diagonals = matrices.diagonal(axis1=1, axis2=2)
    pivots = _cholesky(with_diagonal(matrices, LEAST_EIGENVALUE * diagonals)).diagonal(axis1=1, axis2=2)
    volumes: Array = np.log(pivots**2 / diagonals).sum(axis=1)
    return volumes


def solve_above(matrices: Array, sides: Array, floor: Array) -> tuple[Array, Array]:
    """Each system's solution, and `is_above`."""
    count, size = sides.shape
    # numpy has no batched triangular solve, but a line that borders the matrix comes out half solved.
    bordered = np.empty((count, size + 1, size + 1))
    bordered[:, :size, :size], bordered[:, size, :size], bordered[:, size, size] = matrices, sides, 1e200
    factors = _cholesky(bordered)
    # No eigenvalue of a matrix with a unit diagonal is below its determinant over e. That often settles it.
    diagonals = matrices.diagonal(axis1=1, axis2=2)
    determinants = (factors.diagonal(axis1=1, axis2=2)[:, :size] ** 2 / diagonals).prod(axis=1)
    above = determinants > np.e * (floor / diagonals).max(axis=1)
    if len(unsettled := np.flatnonzero(~above & (determinants >= 0))):
        above[unsettled] = is_above(matrices[unsettled], np.broadcast_to(floor, sides.shape)[unsettled])
    return _substitute_back(factors[:, :size, :size], factors[:, size, :size].copy()), above


def _substitute_back(factors: Array, solutions: Array) -> Array:
    """Loops over the systems or over the unknowns, whichever are fewer."""
    count, size = solutions.shape
    if count < size:
        for line, factor in enumerate(factors):
            solutions[line] = solve_triangular(factor.T, solutions[line], check_finite=False)
        return solutions
    for column in reversed(range(size)):
        later = slice(column + 1, size)
        solutions[:, column] -= np.vecdot(factors[:, later, column], solutions[:, later])
        solutions[:, column] /= factors[:, column, column]
    return solutions
