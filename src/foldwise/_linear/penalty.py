"""The elastic-net penalty, and what it asks of each coefficient."""

from typing import NamedTuple

import numpy as np

from foldwise._core.types import Array


class Penalty(NamedTuple):
    l1: float
    l2: float

    def of(self, coefficients: Array, factors: Array | float = 1.0) -> float:
        sizes = np.abs(coefficients)
        return float(sizes * factors @ (self.l1 + self.l2 / 2 * sizes))


class Terms(NamedTuple):
    """For each coefficient: the factor of its penalty, and its limits, between which zero lies."""

    factors: Array
    lower: Array
    upper: Array

    @classmethod
    def plain(cls, count: int) -> "Terms":
        return cls(np.ones(count), np.full(count, -np.inf), np.full(count, np.inf))

    @property
    def has_limits(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    def take(self, chosen: Array | slice) -> "Terms":
        return Terms(*(part[chosen] for part in self))

    def after_intercept(self, reach: float = np.inf) -> "Terms":
        """With a first coefficient that has no penalty."""
        return Terms(*(np.append(first, part) for first, part in zip((0.0, -reach, reach), self, strict=True)))

    def unpenalised_only(self) -> "Terms":
        """The others are held at zero, as an endless penalty would hold them."""
        is_free = self.factors == 0
        return Terms(self.factors, np.where(is_free, self.lower, 0.0), np.where(is_free, self.upper, 0.0))
