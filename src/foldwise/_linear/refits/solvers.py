"""Least squares, ridge and the elastic net from Gram matrices, and one pass over the folds for all the models."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from foldwise._core.plan import Plan
from foldwise._core.types import Array
from foldwise._linear.quadratic import unique_optima
from foldwise._linear.refits.batches import TrainingBatch, training_batches
from foldwise._linear.refits.matrix import Matrix
from foldwise._linear.systems import log_volumes, solve_above, with_diagonal

# For each model in turn: the coefficients of `Matrix.design`, a line per fit, and which lines are sure.
Solutions: TypeAlias = Iterator[tuple[Array, Array]]

_MARGIN = 100
_WORST_KERNEL = 1e7  # a condition number


class Solver(ABC):
    """Refits models that differ only in a parameter, such as a grid of penalties."""

    iterative = False  # whether the usual way to fit them can stop short of the optimum
    fits_at_once = 8  # the fewest that it is quick with

    def __init__(self, parameters: Sequence[Any], matrix: Matrix, scaled: bool) -> None:
        self.parameters, self.matrix, self.scaled = parameters, matrix, scaled

    @abstractmethod
    def solve(self, batch: TrainingBatch) -> Solutions: ...


class LeastSquares(Solver):
    """The parameter is a cutoff: a fit is unsure if a singular value may lie below that share of the largest."""

    def solve(self, batch: TrainingBatch) -> Solutions:
        squared_units, trace = batch.units(self.scaled) ** 2, batch.trace(self.scaled)[:, None]
        for cutoff in self.parameters:
            floor = np.tile(self.matrix.floor, (len(trace), 1))
            floor[:, -squared_units.shape[1] :] += _MARGIN * cutoff**2 * trace / squared_units
            yield solve_above(batch.products, batch.moments, floor)


class Ridge(Solver):
    """The parameter is the penalty beside the summed squares."""

    def solve(self, batch: TrainingBatch) -> Solutions:
        squared_units, trace = batch.units(self.scaled) ** 2, batch.trace(self.scaled)
        # With more columns than rows the usual fit solves a kernel system, which can round worse than this one.
        tall = batch.sizes >= self.matrix.columns_given
        for alpha in self.parameters:
            systems = with_diagonal(batch.products, alpha / squared_units)
            coefficients, sure = solve_above(systems, batch.moments, self.matrix.floor)
            yield coefficients, sure & (tall | (trace < _WORST_KERNEL * alpha))


class ElasticNet(Solver):
    """The parameter is the penalty beside half the mean square, and the share of it that is l1."""

    iterative = True

    def solve(self, batch: TrainingBatch) -> Solutions:
        alpha, ratio = np.array(self.parameters, float).T
        order, units = np.lexsort((-alpha, ratio)), batch.units(self.scaled)
        l1, l2 = (alpha * ratio / self.matrix.y_spread)[order], (alpha * (1 - ratio))[order]
        coefficients = np.zeros((len(order), *batch.moments.shape))
        sure = np.zeros(coefficients.shape[:2], bool)
        for line in np.flatnonzero(batch.is_sound(self.scaled)):
            weight = batch.grams[line, 0, 0]
            coefficients[order, line], sure[order, line] = unique_optima(
                batch.products[line], batch.moments[line], units[line], weight * l1, weight * l2, self.matrix.floor
            )
        return zip(coefficients, sure, strict=True)


@dataclass(frozen=True)
class LinearModel:
    solver: type[Solver]
    parameter: Any
    scaled: bool  # whether each training set's columns are divided by their SDs
    intercept: bool


@dataclass(frozen=True)
class Refits:
    coefficients: Array  # a line per fit
    sure: Array
    volumes: Array | None  # of each training set's columns, if the solver is iterative


def refit(matrix: Matrix, plan: Plan, splits: Array, models: Mapping[int, LinearModel]) -> dict[int, Refits]:
    """Every model on the training set of each of `splits`."""
    alike: dict[tuple[type[Solver], bool], list[int]] = {}
    for key, model in models.items():
        alike.setdefault((model.solver, model.scaled), []).append(key)
    solvers = [kind([models[key].parameter for key in keys], matrix, scaled) for (kind, scaled), keys in alike.items()]
    shape, volumes = (len(splits), matrix.design.shape[1]), np.zeros(len(splits))
    refits = {
        key: Refits(np.zeros(shape), np.zeros(len(splits), bool), volumes if model.solver.iterative else None)
        for key, model in models.items()
    }
    for fits, batch in training_batches(matrix, plan, splits, max(solver.fits_at_once for solver in solvers)):
        if any(solver.iterative for solver in solvers):
            volumes[fits] = log_volumes(batch.products)
        for solver, keys in zip(solvers, alike.values(), strict=True):
            sound = batch.is_sound(solver.scaled)
            for key, (coefficients, sure) in zip(keys, solver.solve(batch), strict=True):
                refits[key].sure[fits] = sure = sure & sound & np.isfinite(coefficients).all(axis=1)
                refits[key].coefficients[fits[sure]] = coefficients[sure]
    return refits
