"""A Cholesky factor R'R, held in the upper triangle, that tolerates singular matrices and can lose a variable.

LAPACK, which `systems` uses, does neither.
"""

import math

from foldwise._core.types import Array
from foldwise._linear.kernels import compiled, unsigned

# Share of its diagonal that is added to each pivot. A singular direction then gives a long step, not a failure.
_JITTER = 1e-12


@compiled
def factorise(matrix: Array) -> None:
    size = len(matrix)
    for i in range(size):
        least = _JITTER * matrix[i, i]
        for k in range(0, i - 3, 4):  # four rows at a time spare three in four stores
            a, b, c, d = matrix[k, i], matrix[k + 1, i], matrix[k + 2, i], matrix[k + 3, i]
            for j in range(unsigned(i), unsigned(size)):
                matrix[i, j] -= a * matrix[k, j] + b * matrix[k + 1, j] + c * matrix[k + 2, j] + d * matrix[k + 3, j]
        for k in range(i - i % 4, i):
            a = matrix[k, i]
            for j in range(unsigned(i), unsigned(size)):
                matrix[i, j] -= a * matrix[k, j]
        matrix[i, i] = abs(matrix[i, i]) + least
        scale = 1 / math.sqrt(matrix[i, i])
        for j in range(unsigned(i), unsigned(size)):
            matrix[i, j] *= scale


@compiled
def solve(factor: Array, vector: Array) -> None:
    """Overwrite `vector` with the solution."""
    size = len(vector)
    for i in range(size):
        value = vector[i] = vector[i] / factor[i, i]
        for j in range(unsigned(i + 1), unsigned(size)):
            vector[j] -= value * factor[i, j]
    for i in range(size - 1, -1, -1):
        known = 0.0
        for j in range(unsigned(i + 1), unsigned(size)):
            known += factor[i, j] * vector[j]
        vector[i] = (vector[i] - known) / factor[i, i]


@compiled
def remove(factor: Array, gone: int) -> None:
    """Cut variable `gone` loose from the others, by rotating its row into those below."""
    size = len(factor)
    for i in range(gone):
        factor[i, gone] = 0.0
    for i in range(gone + 1, size):
        length = math.sqrt(factor[i, i] * factor[i, i] + factor[gone, i] * factor[gone, i])
        cosine, sine = factor[i, i] / length, factor[gone, i] / length
        for j in range(unsigned(i), unsigned(size)):
            kept, spare = factor[i, j], factor[gone, j]
            factor[i, j] = cosine * kept + sine * spare
            factor[gone, j] = cosine * spare - sine * kept
        factor[gone, i] = 0.0
