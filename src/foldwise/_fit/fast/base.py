"""What a fast learner declares."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from foldwise._core.types import Array
from foldwise._fit.fast.matrix import Matrix
from foldwise._fit.fast.training import Training

Check: TypeAlias = Callable[[Any], bool]
# For each estimator in turn: the coefficients of `Matrix.design`, a line per fit, and which lines are sure.
Solutions: TypeAlias = Iterator[tuple[Array, Array]]


class Solver:
    """Refits estimators that differ only in their settings, such as a grid of penalties."""

    iterative = False  # whether the estimator's own fit can stop short of the optimum

    def __init__(self, estimators: Sequence[Any], matrix: Matrix, scaled: bool) -> None:
        self.estimators, self.matrix, self.scaled = estimators, matrix, scaled

    def solve(self, training: Training) -> Solutions:
        raise NotImplementedError


@dataclass(frozen=True)
class FastLearner:
    solver: type[Solver]
    settings: Mapping[str, Check]  # every parameter that is understood, with the values that are


def one_of(*values: Any) -> Check:
    return lambda value: any(type(value) is type(known) and value == known for known in values)


def between(low: float, high: float = math.inf) -> Check:
    """From `low` to `high`, both included, and finite."""
    return lambda value: isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high


def is_positive(value: Any) -> bool:
    return between(0)(value) and bool(value > 0)


def is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) > 0


def is_seed(value: Any) -> bool:
    return value is None or (isinstance(value, Integral) and 0 <= int(value) < 2**32)
