"""A likelihood as a function of coefficients, with what the penalty asks of each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from foldwise._core.types import Array
from foldwise._linear.likelihoods import Response
from foldwise._linear.penalty import Terms

_SMALL_PRODUCT = 10**6  # multiplications; up to here OpenBLAS does not copy its operands, and is twice as quick


def _products(columns: Any, values: Array) -> Array:
    if values.ndim == 1 or not isinstance(columns, np.ndarray):
        return np.asarray(columns @ values.T).T
    by_row, step = np.ascontiguousarray(values.T), max(64, _SMALL_PRODUCT // values.size)
    products = np.empty((len(values), len(columns)))
    for start in range(0, len(columns), step):
        products[:, start : start + step] = (columns[start : start + step] @ by_row).T
    return products


@dataclass(frozen=True)
class Objective:
    """There is a block for each linear predictor: one, or one for each class.

    A block is dense or CSR. It has a row for each of its coefficients, the first of them all ones for the intercept.
    """

    blocks: tuple[Any, ...]
    response: Response
    terms: Terms

    @classmethod
    def of(cls, columns: Any, response: Response, terms: Terms) -> "Objective":
        """Every linear predictor has the same columns."""
        count = len(response.y) if response.y.ndim == 2 else 1
        return cls((columns,) * count, response, Terms(*(np.tile(part, count) for part in terms)))

    @property
    def size(self) -> int:
        return len(self.terms.factors)

    @property
    def rows(self) -> int:
        return len(self.response.weights)

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.blocks[0]))

    @cached_property
    def _spans(self) -> list[slice]:
        edges = np.cumsum([0, *(block.shape[0] for block in self.blocks)]).tolist()
        return [slice(start, end) for start, end in pairwise(edges)]

    @cached_property
    def peaks(self) -> Array:
        """The largest size in each column."""
        if self.is_sparse:
            return np.concatenate([abs(block).max(axis=1).toarray().ravel() for block in self.blocks])
        return np.concatenate([np.maximum(block.max(axis=1), -block.min(axis=1)) for block in self.blocks])

    @cached_property
    def _inverse_factors(self) -> Array:
        return np.asarray(np.divide(1, self.terms.factors, out=np.zeros(self.size), where=self.terms.factors > 0))

    def take(self, chosen: Array) -> "Objective":
        """`chosen` is sorted, and holds the intercepts."""
        places = [chosen[(span.start <= chosen) & (chosen < span.stop)] - span.start for span in self._spans]
        blocks = tuple(block[some] for block, some in zip(self.blocks, places, strict=True))
        return Objective(blocks, self.response, self.terms.take(chosen))

    def with_blocks(self, convert: Callable[[Any], Any]) -> "Objective":
        return replace(self, blocks=tuple(map(convert, self.blocks)))

    def linear(self, beta: Array) -> Array:
        if len(self.blocks) == 1:
            return np.asarray(beta @ self.blocks[0])
        linear = np.empty((*beta.shape[:-1], len(self.blocks), self.rows))
        for own, span in enumerate(self._spans):
            linear[..., own, :] = beta[..., span] @ self.blocks[own]
        return linear

    def along_columns(self, values: Array) -> Array:
        """The products of the columns with values that are laid out as a linear predictor is."""
        if len(self.blocks) == 1:
            return _products(self.blocks[0], values)
        return np.concatenate([_products(block, values[..., own, :]) for own, block in enumerate(self.blocks)], axis=-1)

    def slopes(self, beta: Array) -> Array:
        return self.along_columns(self.response.residuals(self.linear(beta)))

    def pulls(self, slopes: Array) -> Array:
        """The slopes over their penalty factors, in place. It is 0 without a penalty, or where a limit bars the way."""
        _, lower, upper = self.terms
        slopes *= self._inverse_factors
        if not (lower.all() and upper.all()):
            slopes.clip(np.where(lower < 0, -np.inf, 0), np.where(upper > 0, np.inf, 0), out=slopes)
        return slopes

    def hessian(self, beta: Array) -> tuple[Array, float]:
        """Also the total curvature of the rows, by which a change of the predictor is averaged."""
        linear = self.linear(beta)
        curvatures = self.response.curvatures(linear)
        columns = self.blocks[0] if len(self.blocks) == 1 else self.blocks
        return np.ascontiguousarray(self.response.hessian(columns, linear, curvatures)), float(curvatures.sum())
