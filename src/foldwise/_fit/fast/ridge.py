"""Ridge, from the normal equations."""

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
from foldwise._fit.fast.solve import rounding_floor, solve_above, with_diagonal
from foldwise._fit.fast.training import Training

_WORST_KERNEL = 1e7  # a condition number


class _Ridge(Solver):
    def solve(self, training: Training) -> Solutions:
        grams, fitted = training.grams, self.matrix.fitted
        squared_units = training.units(self.scaled) ** 2
        trace = (grams.diagonal(axis1=1, axis2=2)[:, 1:-1] * squared_units).sum(axis=1)
        # With more columns than rows the estimator solves a kernel system, which can round worse than this one.
        tall = training.sizes >= self.matrix.columns_given
        for estimator in self.estimators:
            systems = with_diagonal(grams[:, fitted, fitted], estimator.alpha / squared_units)
            coefficients, sure = solve_above(systems, grams[:, fitted, -1], rounding_floor(self.matrix))
            yield coefficients, sure & (tall | (trace < _WORST_KERNEL * estimator.alpha))


RIDGE = FastLearner(
    _Ridge,
    {
        "alpha": is_positive,
        "fit_intercept": is_flag,
        "copy_X": is_flag,
        "max_iter": lambda value: value is None or is_count(value),
        "tol": between(0),
        "solver": one_of("auto", "cholesky", "svd"),
        "positive": one_of(False),
        "random_state": is_seed,
    },
)
