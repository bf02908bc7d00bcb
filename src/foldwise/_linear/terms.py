"""A flexible least-squares fit: forward selection among columns, their curves and their products.

It is fitted and used on the same rows. Its callers lose power if it takes too many terms, but validity if it takes
too few, so it errs towards too many.
"""

import math

import numpy as np
from scipy import linalg

from foldwise._core.types import Array

_KNOTS = np.linspace(0, 1, 13)[1:-1]
_MOST_CURVED, _MOST_CELLS, _MOST_TERMS = 30, 3e7, 60
_STRAIGHT_PRICE = 2.0  # Akaike's, in residual variances
_SPENT = 1e-9  # the share of a sum of squares that is rounding error


def standardised(columns: Array) -> Array:
    """Without those that are constant."""
    varying = columns[:, np.ptp(columns, axis=0) > 0]
    centred = varying - varying.mean(axis=0)
    centred /= np.abs(centred).max(axis=0)  # so that squares cannot overflow
    scaled: Array = centred / centred.std(axis=0)
    return scaled


def _most_related(columns: Array, outcomes: Array) -> Array:
    """As many as there is room to curve. Squares show a relation that has no slope."""
    most = _MOST_CURVED
    while most > 3 and len(columns) * most * (2 * len(_KNOTS) + 2 + most / 2) > _MOST_CELLS:
        most -= 1
    if columns.shape[1] <= most:
        return columns
    both = standardised(np.column_stack([outcomes, outcomes**2]))
    squares = columns**2 - 1
    squares /= np.maximum(squares.std(axis=0), _SPENT)
    strength = np.maximum(*(np.abs(part.T @ both).max(axis=1) for part in (columns, squares)))
    return columns[:, np.argsort(-strength)[:most]]


def _curves(columns: Array) -> Array:
    first, second = np.triu_indices(columns.shape[1])
    terms = [columns[:, first] * columns[:, second], columns**3]
    for column in columns.T:
        beyond = column[:, None] - np.unique(np.quantile(column, _KNOTS, method="lower"))
        terms += [beyond.clip(min=0), beyond > 0]
    return np.column_stack(terms)


def _residual(terms: Array, prices: Array, outcome: Array) -> Array:
    """`terms` has lines of length 1. Each step takes the one whose gain is largest for its price."""
    count, total = len(outcome), float(outcome @ outcome)
    basis, unexplained = np.empty((0, count)), np.ones(len(terms))
    for taken in range(min(_MOST_TERMS, count // 4)):
        left = float(outcome @ outcome)
        worth = (terms @ outcome) ** 2 / np.where(unexplained > _SPENT, unexplained, np.inf) / prices
        if left <= _SPENT * total or worth.max() <= left / (count - taken):
            break
        new = terms[worth.argmax()]
        new = new - (basis @ new) @ basis
        new /= np.linalg.norm(new)
        basis, outcome = np.vstack([basis, new]), outcome - (new @ outcome) * new
        unexplained -= (terms @ new) ** 2
    return outcome


def unexplained_by(columns: Array, outcomes: Array, weights: Array | None = None, kept: Array | None = None) -> Array:
    """The residuals of each column of `outcomes`. `kept` are columns that the fit always takes."""
    roots = np.ones(len(outcomes)) if weights is None else np.sqrt(weights / weights.max())
    always = np.column_stack([np.ones(len(outcomes)), *([] if kept is None else [standardised(kept)])])
    basis, left = linalg.orth(always * roots[:, None], rcond=_SPENT).T, outcomes * roots[:, None]
    left = left - basis.T @ (basis @ left)
    if (straight := standardised(columns)).shape[1] and left.any():
        terms = np.vstack([straight.T, _curves(_most_related(straight, outcomes)).T])
        terms *= roots
        terms -= (terms @ basis.T) @ basis
        lengths = np.sqrt(np.einsum("ij,ij->i", terms, terms))
        terms /= np.where(lengths > math.sqrt(_SPENT), lengths, np.inf)[:, None]
        prices = np.full(len(terms), _STRAIGHT_PRICE + math.log(len(terms)))
        if straight.shape[1] <= len(outcomes) / 4:  # among more, chance alone would fill the fit
            prices[: straight.shape[1]] = _STRAIGHT_PRICE
        left = np.column_stack([_residual(terms, prices, outcome) for outcome in left.T])
    residuals: Array = np.divide(left, roots[:, None], out=np.zeros(left.shape), where=roots[:, None] > 0)
    return residuals
