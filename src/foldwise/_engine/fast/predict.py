"""From each fit's coefficients to the responses of every cell."""

import numpy as np

from foldwise._engine.fast.matrix import Matrix
from foldwise._engine.fits import Fits
from foldwise._plan import Plan
from foldwise._rows import Rows
from foldwise._types import Array

_FEW_FOLDS = 24  # up to here one product of all rows with all fits is quicker than picking the pairs out
_SPLITS_AT_ONCE = 100
_CACHED_NUMBERS = 2**16


def linear_predictor(design: Array, coefficients: Array, plan: Plan, fits: Fits) -> Array:
    """Per cell: its row of `design` times the coefficients of the fit that tests it."""
    folds, rows = int(plan.folds.max()), len(design)
    step = max(1, min(_SPLITS_AT_ONCE // folds, 64 * _CACHED_NUMBERS // rows))
    cells = np.empty(plan.n_cells)
    for start in range(0, plan.n_draws, step):
        stop = min(start + step, plan.n_draws)
        used, line = np.unique(fits.of_split[plan.split_start[start] : plan.split_start[stop]], return_inverse=True)
        some, offsets = coefficients[used], plan.split_start[start:stop, None] - plan.split_start[start]
        width = max(64, _CACHED_NUMBERS // (len(used) if folds <= _FEW_FOLDS else step * design.shape[1]))
        values = np.empty((stop - start, rows))
        for at in range(0, rows, width):
            part = design[at : at + width]
            # A row that a draw does not test gets any line, and is dropped below.
            lines = line.take(offsets + plan.layout[start:stop, at : at + width], mode="clip")
            if folds <= _FEW_FOLDS:
                values[:, at : at + width] = (some @ part.T).take(lines * len(part) + np.arange(len(part)))
            else:
                values[:, at : at + width] = np.einsum("dij,ij->di", some[lines], part)
        tested = cells[plan.cell_start[start] : plan.cell_start[stop]]
        tested[:] = values.ravel() if len(tested) == values.size else values[plan.tested[start:stop]]
    return cells


def in_units_of_y(predictor: Array, matrix: Matrix) -> Array:
    predictor *= matrix.y_spread
    predictor += matrix.y_centre
    return predictor


def class_responses(scores: Array, rows: Rows, wants_scores: bool) -> dict[str, Array]:
    """Those that `Learner.test` gets from a binary LogisticRegression. `scores` are about the second class."""
    with np.errstate(over="ignore"):
        probability = 1 / (1 + np.exp(-scores))
    responses = {"probability": probability if rows.positive else 1 - probability, "label": (scores > 0).view(np.int8)}
    if wants_scores:
        responses["score"] = scores if rows.positive else -scores
    return responses
