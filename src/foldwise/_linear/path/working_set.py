"""A path over many columns: solve a few penalties on the likely columns, then check the rest in one product."""

from collections.abc import Iterator

import numpy as np

from foldwise._core.types import Array
from foldwise._linear.path.columns import MOST_CELLS_MADE_DENSE, solve_columns
from foldwise._linear.path.objective import Objective
from foldwise._linear.penalty import Terms

_PENALTIES_AT_ONCE = 10
_FEWEST_CANDIDATES = 100


def solve_path(
    objective: Objective, l1: Array, l2: Array, start: Array, tolerance: float
) -> tuple[Array, Array, Array]:
    """As `solve_columns`, but first returns the coefficients that were used. The others are zero throughout."""
    if len(start) <= _FEWEST_CANDIDATES or not l1.all():
        solve = _wide_ridge if not l1.any() and _can_rotate(objective) else solve_columns
        return np.arange(len(start)), *solve(objective, l1, l2, start, tolerance)
    pieces = list(_pieces(objective, l1, l2, start, tolerance))
    used = np.unique(np.concatenate([working for working, _, _ in pieces]))
    path, k = np.zeros((len(l1), len(used))), 0
    for working, piece, _ in pieces:
        path[k : k + len(piece), np.searchsorted(used, working)] = piece
        k += len(piece)
    return used, path, np.concatenate([converged for _, _, converged in pieces])


def _can_rotate(objective: Objective) -> bool:
    width, rows = objective.blocks[0].shape
    penalised = objective.terms.take(objective.terms.factors > 0)
    is_affordable = not objective.is_sparse or width * rows <= MOST_CELLS_MADE_DENSE
    return len(penalised.factors) > rows * len(objective.blocks) and is_affordable and not penalised.has_limits


def _wide_ridge(objective: Objective, l1: Array, l2: Array, start: Array, tolerance: float) -> tuple[Array, Array]:
    """A ridge fit does not change under rotation, so it needs no more penalised columns than there are rows."""
    columns = objective.blocks[0].toarray() if objective.is_sparse else objective.blocks[0]
    terms, starts = objective.terms.take(slice(len(columns))), start.reshape(-1, len(columns))
    free, roots = terms.factors == 0, np.sqrt(terms.factors[terms.factors > 0])
    rotation, lengths, directions = np.linalg.svd(columns[~free] / roots[:, None], full_matrices=False)
    kept = lengths > 1e-12 * lengths[0]
    rotation, few = rotation[:, kept], np.vstack([columns[free], lengths[kept, None] * directions[kept]])
    few_terms = Terms(*map(np.append, terms.take(free), Terms.plain(rotation.shape[1])))
    start = np.hstack([starts[:, free], starts[:, ~free] * roots @ rotation]).ravel()
    rotated, converged = solve_columns(Objective.of(few, objective.response, few_terms), l1, l2, start, tolerance)
    own, turned = np.split(rotated.reshape(-1, len(few)), [np.count_nonzero(free)], axis=1)
    path = np.empty((len(own), len(columns)))
    path[:, free], path[:, ~free] = own, turned @ rotation.T / roots
    return path.reshape(len(l2), -1), converged


def _pieces(
    objective: Objective, l1: Array, l2: Array, start: Array, tolerance: float
) -> Iterator[tuple[Array, Array, Array]]:
    beta, k, at_once, is_free = start.copy(), 0, _PENALTIES_AT_ONCE, objective.terms.factors == 0
    urgency, required = np.abs(objective.pulls(objective.slopes(beta))), is_free | (beta != 0)
    while k < len(l1):
        working = _working_set(required, urgency)
        if len(working) == len(beta):
            yield working, *solve_columns(objective, l1[k:], l2[k:], beta, tolerance)
            return
        some, part = slice(k, k + at_once), objective.take(working)
        piece, converged = solve_columns(part, l1[some], l2[some], beta[working], tolerance)
        # A column belongs in the model where its slope, as a share of its l1 penalty, passes 1.
        residuals = objective.response.residuals(part.linear(piece))
        shares = objective.pulls(objective.along_columns((residuals.T / l1[some]).T))
        urgency = np.abs(2 * shares[-1] - shares[0])  # where the shares are heading
        shares[:, working] = 0
        missed = np.abs(shares, out=shares).max(axis=1) > 1 + tolerance
        good = int(missed.argmax()) if missed.any() else len(piece)
        beta[working] = piece[min(good, len(piece) - 1)]
        if good:
            yield working, piece[:good], converged[:good]
            required = is_free | (beta != 0)
        else:  # the set only grows until a penalty is solved, so that this ends
            required[working] = True
        if good < len(piece):
            required[shares[good].argmax()] = True
        k, at_once = k + good, min(good + 1 + (good == at_once), _PENALTIES_AT_ONCE)  # lines after a miss are wasted


def _working_set(required: Array, urgency: Array) -> Array:
    """The required coefficients, and the most urgent others."""
    count = int(np.count_nonzero(required))
    size = count + max(_FEWEST_CANDIDATES, count // 2)
    if size >= len(required):
        return np.arange(len(required))
    return np.sort(np.argpartition(np.where(required, np.inf, urgency), -size)[-size:])
