"""Binary LogisticRegression: every fold starts at the fit to all rows, and borrows its Hessian."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy.linalg import eigh

from foldwise._core.types import Array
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
from foldwise._fit.fast.matrix import Matrix
from foldwise._fit.fast.newton import Penalty, curvature, newton
from foldwise._fit.fast.solve import is_above, with_diagonal
from foldwise._fit.fast.training import Training

_TOLERANCE = 1e-7  # of the coefficients, on columns of unit size
_SINGLE_TOLERANCE = 1e-6
_MOST_PASSES = 40
_FASTEST_RATE = 0.2  # that is believed: a slower direction may hide behind a fast one
_SLOWEST_RATE = 0.75  # a fit whose steps shrink more slowly than this goes over to Newton's method
_LEAST_CURVATURE = 1e-4  # along a flatter direction a small step would not prove a small error
_CACHED_NUMBERS = 2**16


def _penalty(estimator: Any) -> Penalty:
    """`penalty` overrides `l1_ratio` in the versions of scikit-learn that have it."""
    kind = getattr(estimator, "penalty", "deprecated")
    strength = 0.0 if kind is None else 1 / estimator.C
    ratio = {"l1": 1.0, "l2": 0.0}.get(kind, estimator.l1_ratio or 0.0)
    return Penalty(strength * ratio, strength * (1 - ratio))


class _Anchor:
    """The fit to all rows, and the inverse of its Hessian for any share of those rows."""

    def __init__(self, matrix: Matrix, weights: Array, coefficients: Array, ridge: Array) -> None:
        hessian = curvature(matrix.design, weights, matrix.design @ coefficients)
        self.coefficients, self.weight = coefficients, weights.sum()
        self._from_data, self._basis = eigh(hessian, with_diagonal(hessian, ridge), check_finite=False)

    def steps(self, gradients: Array, weights: Array) -> Array:
        curvatures = 1 + (weights[:, None] / self.weight - 1) * self._from_data
        steps: Array = (gradients @ self._basis / curvatures) @ self._basis.T
        return steps


def _expected(design: Array, weights: Array, coefficients: Array) -> Array:
    """For each fit, the weighted sum of each column times the probability."""
    sums, negated = np.zeros_like(coefficients), -coefficients.astype(design.dtype)
    rows = max(256, _CACHED_NUMBERS // len(coefficients))
    for start in range(0, len(design), rows):
        part = design[start : start + rows]
        odds = negated @ part.T
        np.exp(odds, out=odds)
        odds += 1
        sums += np.divide(weights[:, start : start + rows], odds, out=odds) @ part
    return sums


class _Logistic(Solver):
    iterative = True

    def __init__(self, estimators: Sequence[Any], matrix: Matrix, scaled: bool) -> None:
        super().__init__(estimators, matrix, scaled)
        self._penalties = [_penalty(estimator) for estimator in estimators]
        self._single = matrix.design.astype(np.float32)
        self._anchors: dict[Penalty, _Anchor] = {}
        weights = np.ones(len(matrix.y)) if matrix.weights is None else matrix.weights
        units = np.ones_like(matrix.x_spread) if scaled else matrix.x_spread
        start = np.zeros(matrix.design.shape[1])
        for penalty in sorted(set(self._penalties), key=lambda penalty: (-penalty.l1, -penalty.l2)):
            if (found := newton(matrix, weights, units, penalty, start)) is not None:
                start = found
                self._anchors[penalty] = _Anchor(matrix, weights, found, penalty.l2 / units**2)

    def solve(self, training: Training) -> Solutions:
        units, sound = training.units(self.scaled), training.is_sound(self.scaled)
        for penalty in self._penalties:
            coefficients, sure = np.zeros((len(sound), self.matrix.design.shape[1])), np.zeros_like(sound)
            if anchor := self._anchors.get(penalty):
                coefficients[:] = anchor.coefficients
                if not penalty.l1:
                    sure = self._descend_together(training, anchor, penalty.l2 / units**2, coefficients)
                for line in np.flatnonzero(sound & ~sure).tolist():
                    found = newton(self.matrix, training.row_weights(line), units[line], penalty, anchor.coefficients)
                    if found is not None:
                        coefficients[line], sure[line] = found, True
            yield coefficients, sure

    def _descend_together(self, training: Training, anchor: _Anchor, ridge: Array, coefficients: Array) -> Array:
        """Moves `coefficients` to their optima, and says which arrived."""
        matrix, grams, fitted = self.matrix, training.grams, self.matrix.fitted
        observed = matrix.y_spread * grams[:, fitted, -1] + matrix.y_centre * grams[:, fitted, 0]
        floor = _LEAST_CURVATURE * matrix.total.diagonal()[fitted]
        curved = np.flatnonzero(is_above(with_diagonal(grams[:, fitted, fitted], ridge), floor))

        def descend(design: Array, tolerance: float) -> Array:
            moving, before = curved, None
            arrived = np.zeros(len(grams), bool)
            weights = training.row_weights(moving, design.dtype)
            for _ in range(_MOST_PASSES):
                if not len(moving):
                    break
                weights = weights if len(weights) == len(moving) else training.row_weights(moving, design.dtype)
                current = coefficients[moving]
                gradients = _expected(design, weights, current) - observed[moving]
                gradients[:, -ridge.shape[1] :] += ridge[moving] * current[:, -ridge.shape[1] :]
                steps = anchor.steps(gradients, grams[moving, 0, 0])
                coefficients[moving] = current - steps
                length = np.sqrt(np.einsum("ij,ij->i", steps, steps))
                rate = _SLOWEST_RATE if before is None else np.maximum(length / before, _FASTEST_RATE)
                arrived[moving] = length * rate < tolerance * (1 - rate)  # the steps to come form a geometric series
                goes_on = ~arrived[moving] & (rate <= _SLOWEST_RATE)
                moving, before = moving[goes_on], length[goes_on]
            return arrived

        descend(self._single, _SINGLE_TOLERANCE)  # twice as fast, and only a start for the exact passes
        return descend(matrix.design, _TOLERANCE)


LOGISTIC = FastLearner(
    _Logistic,
    {
        "penalty": one_of("deprecated", "l2", "l1", "elasticnet", None),
        "C": lambda value: isinstance(value, Real) and float(value) > 0,
        "l1_ratio": lambda value: value is None or between(0, 1)(value),
        "dual": one_of(False),
        "tol": between(0),
        "fit_intercept": is_flag,
        "intercept_scaling": is_positive,
        "class_weight": one_of(None),
        "random_state": is_seed,
        "solver": one_of("lbfgs", "newton-cg", "newton-cholesky", "sag", "saga"),  # liblinear penalises the intercept
        "max_iter": is_count,
        "multi_class": one_of("deprecated"),
        "verbose": one_of(0, False),
        "warm_start": is_flag,
        "n_jobs": lambda value: value is None or isinstance(value, int),
    },
)
