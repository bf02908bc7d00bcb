"""The model on all the rows, at any penalty."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError, FoldwiseWarning, listing
from foldwise._core.inputs import numbers
from foldwise._core.types import Array
from foldwise._fit.path.inputs import check_features, column_names
from foldwise._linear.families import Family
from foldwise._linear.path.training import Solution, TrainingSet

_TOLERANCE = 1e-10


@dataclass(frozen=True, kw_only=True)
class FinalModel:
    whole: TrainingSet
    lambdas: Array
    solution: Solution  # at `lambdas`
    family: Family
    names: tuple[str, ...] | None  # of a data frame's columns
    has_offset: bool
    _solved: dict[float, Array] = field(default_factory=dict)

    def coefficients(self, penalty: float) -> Array:
        """Solved afresh from the nearest larger penalty of the grid, so nothing is interpolated."""
        if penalty not in self._solved:
            width = len(self.whole.shrink)
            start = self.solution.coefficients(max(0, int(np.count_nonzero(self.lambdas >= penalty)) - 1), width)
            exact = self.whole.solve(np.array([penalty]), _TOLERANCE, start)
            if not exact.converged[0]:
                message = f"The fit at penalty {penalty:g} did not converge, so its coefficients are unreliable."
                warnings.warn(f"{message} Use a larger penalty.", FoldwiseWarning, stacklevel=3)
            self._solved[penalty] = exact.coefficients(0, width)
        return self._solved[penalty].copy()

    def predict(self, X: Any, penalty: float, offset: Any) -> Array:
        if self.has_offset and offset is None:
            raise FoldwiseError("The path was fitted with an offset, so predict needs one too. Pass offset=.")
        if offset is not None and not self.has_offset:
            raise FoldwiseError("The path was fitted without an offset. Leave it out, or fit with offset= too.")
        matrix, coefficients = check_features(X), self.coefficients(penalty)
        linear = matrix @ coefficients[1:][self._positions(column_names(X), matrix.shape[1])] + coefficients[0]
        return self.family.mean(linear if offset is None else linear + numbers(offset, "offset", len(linear)))

    def _positions(self, names: tuple[str, ...] | None, width: int) -> Array:
        """Where each given column stood in the fit. Two data frames are matched by name."""
        if names is None or self.names is None:
            if width != (fitted := len(self.whole.shrink)):
                raise FoldwiseError(f"X has {width:,} columns, but the path was fitted on {fitted:,}. Give the same.")
            return np.arange(width)
        if odd := sorted(set(names) ^ set(self.names)):
            raise FoldwiseError(f"X and the fitted path differ in the columns {listing(odd)}. Give the same columns.")
        position = {name: index for index, name in enumerate(self.names)}
        return np.array([position[name] for name in names])
