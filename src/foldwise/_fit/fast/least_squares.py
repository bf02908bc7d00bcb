"""LinearRegression, from the normal equations."""

from numbers import Integral

import numpy as np

from foldwise._fit.fast.base import FastLearner, Solutions, Solver, between, is_flag, one_of
from foldwise._fit.fast.solve import rounding_floor, solve_above
from foldwise._fit.fast.training import Training

_LEAST_CUTOFF = 1e-6
_MARGIN = 100


class _LeastSquares(Solver):
    def solve(self, training: Training) -> Solutions:
        grams, fitted = training.grams, self.matrix.fitted
        squared_units = training.units(self.scaled) ** 2
        trace = (grams.diagonal(axis1=1, axis2=2)[:, 1:-1] * squared_units).sum(axis=1, keepdims=True)
        for estimator in self.estimators:
            # The estimator drops singular values below `tol` times the largest, in the features' own units.
            cutoff = max(getattr(estimator, "tol", 0), _LEAST_CUTOFF)
            floor = np.tile(rounding_floor(self.matrix), (len(grams), 1))
            floor[:, -squared_units.shape[1] :] += _MARGIN * cutoff**2 * trace / squared_units
            yield solve_above(grams[:, fitted, fitted], grams[:, fitted, -1], floor)


LEAST_SQUARES = FastLearner(
    _LeastSquares,
    {
        "fit_intercept": is_flag,
        "copy_X": is_flag,
        "tol": between(0),
        "n_jobs": lambda value: value is None or isinstance(value, Integral),
        "positive": one_of(False),
    },
)
