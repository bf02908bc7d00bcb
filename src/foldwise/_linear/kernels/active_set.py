"""The exact optimum over the coefficients that lie neither at zero nor at a limit."""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf

from foldwise._core.types import Array
from foldwise._linear.kernels import compiled, inner, unsigned

# Shares of itself that are added to the diagonal. A singular direction then gives a long step, not a failure.
_JITTERS = (1e-12, 1e-9, 1e-6)


class ActiveSet:
    """Holds the room that its solves share, and the last factor. `terms` are as `descent.packed` gives them."""

    def __init__(self, terms: Array) -> None:
        size = terms.shape[1]
        self.terms, self.active = terms, np.empty(size, np.uint64)
        self.matrix, self.vectors = np.empty(size * size), np.empty((5, size))
        self.gram, self.l2, self.size = self.matrix, 0.0, 0  # whose factor `matrix` holds, for use once more

    def solve(self, gram: Array, beta: Array, slope: Array, l1: float, l2: float) -> bool:
        """Move `beta` and `slope` there, or say that this failed. A coefficient that meets an edge stays on it."""
        held = self.size if gram is self.gram and l2 == self.l2 else 0
        self.gram, self.l2, self.size = gram, l2, 0
        for jitter in _JITTERS:
            room = (self.active, self.matrix, self.vectors)
            size, is_factored = _gather(gram, beta, slope, l1, l2, self.terms, jitter, held, *room)
            factor, held = self.matrix[: size * size].reshape(size, size), 0
            if is_factored or not dpotrf(factor.T, lower=1, clean=0, overwrite_a=1)[1]:
                self.size = size if _advance(factor, self.vectors, self.active, gram, beta, slope) else 0
                return True
        return False


@compiled
def _gather(
    gram: Array,
    beta: Array,
    slope: Array,
    l1: float,
    l2: float,
    terms: Array,
    jitter: float,
    held: int,
    active: Array,
    matrix: Array,
    vectors: Array,
) -> tuple[int, bool]:
    """Lay out the upper triangle of the system, and in `vectors` the values, their pulls, and their two edges.

    Returns its size, and whether `matrix` was left as it is: the factor of the same `held` coefficients.
    """
    size, is_same = 0, True
    for j in range(len(beta)):
        threshold = l1 * terms[0, j]
        if (beta[j] != 0 or threshold == 0) and terms[1, j] < beta[j] < terms[2, j] and gram[j, j] > 0:
            is_same &= active[size] == j
            active[size], vectors[0, size] = j, beta[j]
            vectors[1, size] = slope[j] - l2 * terms[0, j] * beta[j] - math.copysign(threshold, beta[j])
            vectors[2, size] = 0.0 if threshold > 0 and beta[j] > 0 else terms[1, j]
            vectors[3, size] = 0.0 if threshold > 0 and beta[j] < 0 else terms[2, j]
            size += 1
    if not size or (is_same and size == held):
        return size, True
    for a in range(size):
        j = active[a]
        for b in range(unsigned(a), unsigned(size)):
            matrix[unsigned(a * size) + b] = gram[j, active[b]]
        matrix[a * size + a] = (gram[j, j] + l2 * terms[0, j]) * (1 + jitter)
    return size, False


@compiled
def _advance(factor: Array, vectors: Array, active: Array, gram: Array, beta: Array, slope: Array) -> bool:
    """Take Newton steps, each as far as the first edge, and say whether none was met, which leaves `factor` whole.

    It holds R of R'R in its upper triangle.
    """
    size, is_whole = len(factor), True
    while True:
        for a in range(size):
            vectors[4, a] = vectors[1, a]
        for a in range(size):
            value = vectors[4, a] = vectors[4, a] / factor[a, a]
            for b in range(unsigned(a + 1), unsigned(size)):
                vectors[4, b] -= value * factor[a, b]
        share, stopped, edge = 1.0, size, 0.0
        for a in range(size - 1, -1, -1):
            known = 0.0
            for b in range(unsigned(a + 1), unsigned(size)):
                known += factor[a, b] * vectors[4, b]
            step = vectors[4, a] = (vectors[4, a] - known) / factor[a, a]
            ahead = vectors[3, a] if step > 0 else vectors[2, a]
            if share * abs(step) > abs(ahead - vectors[0, a]):
                share, stopped, edge = abs((ahead - vectors[0, a]) / step), a, ahead
        for a in range(size):
            vectors[0, a] += share * vectors[4, a]
            vectors[1, a] *= 1 - share
        if stopped == size:
            break
        vectors[0, stopped], vectors[1, stopped], is_whole = edge, 0.0, False
        _remove(factor, stopped)
    for a in range(size):
        j = active[a]
        change, beta[j] = vectors[0, a] - beta[j], vectors[0, a]
        for i in range(len(slope)):
            slope[i] -= change * gram[j, i]
    return is_whole


@inner
def _remove(factor: Array, gone: int) -> None:
    """Cut a variable loose from the others, by rotating its row into those below."""
    size = len(factor)
    for a in range(gone):
        factor[a, gone] = 0.0
    for a in range(gone + 1, size):
        length = math.sqrt(factor[a, a] * factor[a, a] + factor[gone, a] * factor[gone, a])
        cosine, sine = factor[a, a] / length, factor[gone, a] / length
        for b in range(unsigned(a), unsigned(size)):
            kept, spare = factor[a, b], factor[gone, b]
            factor[a, b] = cosine * kept + sine * spare
            factor[gone, b] = cosine * spare - sine * kept
        factor[gone, a] = 0.0
