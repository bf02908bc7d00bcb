"""Making as many fits as can be made exactly without the estimator. The rest stay pending for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise._core.types import Array
from foldwise._fit.fast.matrix import Declined, Matrix
from foldwise._fit.fast.predict import class_responses, in_units_of_y, linear_predictor, near_ties
from foldwise._fit.fast.probe import hardest_fits, probe
from foldwise._fit.fast.solve import log_volumes
from foldwise._fit.fast.table import Family, recognise
from foldwise._fit.fast.training import training_sets
from foldwise._fit.fits import Work
from foldwise._fit.outcome import Outcome


@dataclass(frozen=True)
class Route:
    """Which path a model took."""

    reason: str | None = None  # for the general path
    refitted: int = 0  # on the fast path: the fits that were left to the estimator

    def record(self) -> dict[str, Any]:
        if self.reason is None:
            return {"path": "fast", "refitted": self.refitted}
        return {"path": "general", "reason": self.reason}


@dataclass(frozen=True)
class _Solved:
    coefficients: Array  # a line per fit
    sure: Array
    volumes: Array | None  # of each training set's columns, for an iterative estimator


def refit_fast(work: Work, outcomes: Sequence[Outcome]) -> list[Route]:
    routes = {}
    by_intercept: dict[bool, dict[Family, dict[int, Any]]] = {}
    for model, learner in enumerate(work.learners):
        try:
            family, estimator = recognise(learner, work.data)
            by_intercept.setdefault(family.intercept, {}).setdefault(family, {})[model] = estimator
        except Declined as reason:
            routes[model] = Route(str(reason))
    for intercept, families in by_intercept.items():
        routes |= _refit(work, outcomes, families, intercept)
    return [routes[model] for model in range(len(outcomes))]


def _refit(
    work: Work, outcomes: Sequence[Outcome], families: dict[Family, dict[int, Any]], intercept: bool
) -> dict[int, Route]:
    try:
        with np.errstate(all="ignore"):  # whatever is not finite fails a guard
            matrix = Matrix(work.data, intercept)
            solutions = _solve(work, matrix, families)
    except Declined as reason:
        return {model: Route(str(reason)) for members in families.values() for model in members}
    routes = {}
    for model, solved in solutions.items():
        try:
            routes[model] = _accept(work, model, matrix, solved, outcomes[model])
        except Declined as reason:
            routes[model] = Route(str(reason))
    return routes


def _solve(work: Work, matrix: Matrix, families: dict[Family, dict[int, Any]]) -> dict[int, _Solved]:
    """One pass over the training sets serves every model."""
    solvers = {
        family: family.solver(list(members.values()), matrix, family.scaled) for family, members in families.items()
    }
    shape = (len(work.fits), matrix.design.shape[1])
    iterative = any(family.solver.iterative for family in families)
    volumes = np.zeros(shape[0])
    solutions = {
        model: _Solved(np.zeros(shape), np.zeros(shape[0], bool), volumes if family.solver.iterative else None)
        for family, members in families.items()
        for model in members
    }
    for training in training_sets(matrix, work.plan, work.fits):
        if iterative:
            volumes[training.fits] = log_volumes(training.grams[:, matrix.fitted, matrix.fitted])
        for family, solver in solvers.items():
            sound = training.is_sound(family.scaled)
            for model, (coefficients, sure) in zip(families[family], solver.solve(training), strict=True):
                sure = sure & sound & np.isfinite(coefficients).all(axis=1)
                solutions[model].coefficients[training.fits[sure]] = coefficients[sure]
                solutions[model].sure[training.fits] = sure
    return solutions


def _accept(work: Work, model: int, matrix: Matrix, solved: _Solved, outcome: Outcome) -> Route:
    learner, rows = work.learners[model], work.data.rows
    if not solved.sure.any():
        raise Declined("no fold has one well-determined optimum")
    if solved.volumes is not None:
        for fit in hardest_fits(solved.coefficients, solved.volumes, solved.sure):
            outcome.warn(probe(work, learner, matrix, fit, solved.coefficients[fit]), fit)
    predictor = linear_predictor(matrix.design, solved.coefficients, work.plan, work.fits)
    outcome.pending = ~solved.sure
    if not rows.target.classes:
        outcome.responses = {"value": in_units_of_y(predictor, matrix)}
    else:
        outcome.responses = class_responses(predictor, rows, learner.wants_scores)
        outcome.pending |= near_ties(predictor, solved.coefficients, work.plan, work.fits)
    return Route(refitted=int(outcome.pending.sum()))
