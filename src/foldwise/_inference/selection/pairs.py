"""The variance of every paired difference at once.

The variances of the recommended methods are quadratic forms, so all pairs follow from a few matrix
products. Candidates enter as differences from the winner, which keeps near ties with it precise.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldwise._core.types import Array
from foldwise._core.view import Units, View
from foldwise._inference.methods.covariance import lost_to_folds
from foldwise._inference.methods.time_order import time_blocks
from foldwise._inference.selection.candidates import ROUNDING, Candidates
from foldwise._inference.shapes import shaped
from foldwise._inference.tuning import BLOCK_INFLATION, DIFFERENCE_INFLATION, ZERO_ONE_INFLATION

QUADRATIC_METHODS = ("covariance", "inflated", "blocks", "holdout", "test_set")
_CANCELLED = 1e-12  # a difference this small beside its terms has lost its digits


@dataclass(frozen=True)
class Pairs:
    variances: Array  # (candidates, candidates), of the mean difference; NaN where it needs a closer look
    covariance: Array  # between the candidates, of a unit's value averaged over the repeats
    units: int


def between(products: Array) -> Array:
    """From the products of vectors to the squared length of each difference."""
    own = np.diag(products)
    return squared_distances(own[:, None] + own, products)


def squared_distances(sums_of_squares: Array, products: Array) -> Array:
    squares: Array = sums_of_squares - 2 * products
    return np.where(squares > _CANCELLED * sums_of_squares, squares, 0.0)


def _deviations(candidates: Candidates, units_of: Callable[[View], Units]) -> Array:
    """(repeats, candidates, units)"""
    repeats, count = units_of(candidates.difference(0, 0)).deviations.shape
    deviations = np.empty((repeats, len(candidates.views), count))
    for index in range(len(candidates.views)):
        deviations[:, index] = units_of(candidates.difference(index, candidates.winner)).deviations
    return deviations


def _spread(deviations: Array) -> tuple[Array, Array]:
    """The products summed over the repeats, and the covariance between units averaged over them."""
    repeats, _, count = deviations.shape
    products, totals = np.sum([repeat @ repeat.T for repeat in deviations], axis=0), deviations.sum(axis=2)
    return products, (products - totals.T @ totals / count) / (repeats * (count - 1))


def _fold_moves(view: View) -> Array:
    """What reshuffling adds to each fold's total."""
    plan, cells = view.plan, view.deviations
    moves: Array = np.bincount(plan.cell_split, (cells - cells.mean(axis=0)).ravel()) / cells.shape[1]
    return moves


def _excess(candidates: Candidates, by_unit: Array, count: int) -> Array:
    plan = candidates.views[0].plan
    moves = count * np.array(
        [_fold_moves(candidates.difference(a, candidates.winner)) for a in range(len(candidates.views))]
    )
    excess: Array = np.maximum(between(moves @ moves.T) - between(by_unit), 0)
    return excess * float(plan.folds.mean()) / (count * (plan.n_repeats - 1))


def _widened(candidates: Candidates, variances: Array, units: Units, zero_one: Array) -> Array:
    """As `shaped` widens a difference: by a factor, and by a term that keeps it open if the two never disagreed."""

    def shaped_variance(candidate: int, variance: float) -> float:
        return shaped(candidates.difference(candidate, candidate), units, variance, 0.95).se ** 2

    own = [shaped_variance(candidate, 0.0) for candidate in range(len(candidates.views))]
    opening = np.where(zero_one[:, None] == zero_one, np.maximum.outer(own, own), 0.0)
    return (shaped_variance(0, 1.0) - own[0]) * variances + opening


def all_pairs(candidates: Candidates) -> Pairs:
    """For the methods in `QUADRATIC_METHODS`."""
    method, run = candidates.method.id, candidates.views[0].run
    units_of = time_blocks if method == "blocks" else lambda view: view.units
    deviations = _deviations(candidates, units_of)
    repeats, _, count = deviations.shape
    products, spread = _spread(deviations)
    averaged = deviations.mean(axis=0) if repeats > 1 else deviations[0]
    averaged_products = averaged @ averaged.T if repeats > 1 else products
    zero_one = np.array([view.is_zero_one for view in candidates.views])
    variances = between(spread) / count
    if method == "covariance":
        variances += _excess(candidates, products - repeats * averaged_products, count) / count
        variances *= lost_to_folds(candidates.views[0])
    elif method == "inflated":
        variances *= np.where(np.outer(zero_one, zero_one), ZERO_ONE_INFLATION, DIFFERENCE_INFLATION)
    elif method == "blocks":
        if run.has_groups:
            by_group = _deviations(candidates, lambda view: view.units)
            variances = np.maximum(variances, between(_spread(by_group)[1]) / by_group.shape[2])
        variances *= BLOCK_INFLATION
    if method != "holdout":
        variances = _widened(candidates, variances, units_of(candidates.difference(0, 0)), zero_one)
    # A difference that is constant up to rounding has no variance to speak of.
    rounding = (ROUNDING * np.maximum.outer(candidates.magnitudes, candidates.magnitudes)) ** 2
    return Pairs(np.where(variances > rounding, variances, np.nan), averaged_products / count, count)
