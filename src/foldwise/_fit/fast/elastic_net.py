"""Lasso and ElasticNet, by coordinate descent on each training set's Gram matrix."""

import numpy as np

from foldwise._fit.fast.base import (
    FastLearner,
    Solutions,
    Solver,
    between,
    is_count,
    is_flag,
    is_positive,
    is_seed,
    one_of,
)
from foldwise._fit.fast.solve import rounding_floor
from foldwise._fit.fast.sparse_optimum import sparse_optima
from foldwise._fit.fast.training import Training


class _ElasticNet(Solver):
    iterative = True

    def solve(self, training: Training) -> Solutions:
        matrix, fitted, grams = self.matrix, self.matrix.fitted, training.grams
        alpha, ratio = np.array([(estimator.alpha, estimator.l1_ratio) for estimator in self.estimators], float).T
        order = np.lexsort((-alpha, ratio))
        l1, l2 = (alpha * ratio / matrix.y_spread)[order], (alpha * (1 - ratio))[order]
        units, floor = training.units(self.scaled), rounding_floor(matrix)
        coefficients = np.zeros((len(order), len(grams), len(floor)))
        sure = np.zeros((len(order), len(grams)), bool)
        for line in np.flatnonzero(training.is_sound(self.scaled)):
            gram = grams[line]
            weight = gram[0, 0]  # the estimator penalises the mean loss, not the sum
            coefficients[order, line], sure[order, line] = sparse_optima(
                gram[fitted, fitted], gram[fitted, -1], units[line], weight * l1, weight * l2, floor
            )
        return zip(coefficients, sure, strict=True)


ELASTIC_NET = FastLearner(
    _ElasticNet,
    {
        "alpha": is_positive,
        "l1_ratio": between(0, 1),
        "fit_intercept": is_flag,
        "precompute": is_flag,
        "max_iter": is_count,
        "copy_X": is_flag,
        "tol": between(0),
        "warm_start": is_flag,
        "positive": one_of(False),
        "random_state": is_seed,
        "selection": one_of("cyclic", "random"),
    },
)
