"""A path over many columns: solve a few penalties on the likely columns, then check the rest in one product."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from foldwise._core.types import Array
from foldwise._linear.families import Response
from foldwise._linear.path.columns import solve_columns

LARGEST_GRAM = 2500
_MOST_CELLS_MADE_DENSE = 2**19
_PENALTIES_AT_ONCE = 10
_FEWEST_CANDIDATES = 100


def solve_path(
    columns: Any, response: Response, l1: Array, l2: Array, start: Array, tolerance: float
) -> tuple[Array, Array, Array]:
    """As `solve_columns`, but first returns the columns that were used. The others have zeros throughout."""
    if len(start) <= _FEWEST_CANDIDATES or not l1.all():
        used, block = np.arange(len(start)), _in_best_form(columns) if sparse.issparse(columns) else columns
        if not l1.any() and not sparse.issparse(block) and len(start) > block.shape[1]:
            return used, *_wide_ridge(block, response, l2, start, tolerance)
        return used, *solve_columns(_in_best_form(block), response, l1, l2, start, tolerance)
    pieces = list(_pieces(columns, response, l1, l2, start, tolerance))
    used = np.unique(np.concatenate([working for working, _, _ in pieces]))
    path, k = np.zeros((len(l1), len(used))), 0
    for working, piece, _ in pieces:
        path[k : k + len(piece), np.searchsorted(used, working)] = piece
        k += len(piece)
    return used, path, np.concatenate([converged for _, _, converged in pieces])


def _wide_ridge(columns: Array, response: Response, l2: Array, start: Array, tolerance: float) -> tuple[Array, Array]:
    """A ridge fit does not change under rotation, so it needs no more columns than there are rows."""
    rotation, lengths, directions = np.linalg.svd(columns[1:], full_matrices=False)
    kept = lengths > 1e-12 * lengths[0]
    rotation, few = rotation[:, kept], np.vstack([columns[0], lengths[kept, None] * directions[kept]])
    start = np.append(start[0], start[1:] @ rotation)
    path, converged = solve_columns(_in_best_form(few), response, np.zeros(len(l2)), l2, start, tolerance)
    return np.column_stack([path[:, 0], path[:, 1:] @ rotation.T]), converged


def _in_best_form(columns: Any) -> Any:
    size, rows = columns.shape
    if sparse.issparse(columns):
        is_small = size <= LARGEST_GRAM and size * rows <= _MOST_CELLS_MADE_DENSE
        return columns.toarray() if is_small else columns
    return columns if size <= LARGEST_GRAM else sparse.csr_array(columns)


def _pieces(
    columns: Any, response: Response, l1: Array, l2: Array, start: Array, tolerance: float
) -> Iterator[tuple[Array, Array, Array]]:
    beta, k = start.copy(), 0
    urgency = np.abs(columns @ response.residuals(beta @ columns))
    required = beta != 0
    while k < len(l1):
        working = _working_set(required, urgency)
        some = slice(k, None if len(working) == len(beta) else k + _PENALTIES_AT_ONCE)
        block = _in_best_form(columns[working])
        piece, converged = solve_columns(block, response, l1[some], l2[some], beta[working], tolerance)
        if len(working) == len(beta):
            yield working, piece, converged
            return
        # A column belongs in the model where its slope, as a share of the l1 penalty, passes 1.
        shares = (response.residuals(piece @ block) / l1[some, None]) @ columns.T
        urgency = np.abs(2 * shares[-1] - shares[0])  # where the shares are heading
        shares[:, working] = 0
        missed = np.abs(shares, out=shares).max(axis=1) > 1 + tolerance
        good = int(missed.argmax()) if missed.any() else len(piece)
        beta[working] = piece[min(good, len(piece) - 1)]
        if good:
            yield working, piece[:good], converged[:good]
            required = beta != 0
        else:  # the set only grows until a penalty is solved, so that this ends
            required[working] = True
        if good < len(piece):
            required[shares[good].argmax()] = True
        k += good


def _working_set(required: Array, urgency: Array) -> Array:
    """The intercept, the required columns, and the most urgent others."""
    count = int(np.count_nonzero(required))
    size = count + max(_FEWEST_CANDIDATES, count // 2)
    if size >= len(required):
        return np.arange(len(required))
    rank = np.where(required, np.inf, urgency)
    rank[0] = np.inf
    return np.sort(np.argpartition(rank, -size)[-size:])
