"""What a path is fitted to, and how exactly."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.types import Array
from foldwise._linear.families import COX, GAUSSIAN, Family
from foldwise._linear.gram import FEW_COLUMNS
from foldwise._linear.penalty import Terms

_SMALL_CELLS = 10_000


@dataclass(frozen=True, kw_only=True)
class Problem:
    X: Any  # an array of floats, or a CSR array
    y: Array  # binomial: 1 for the positive class; multinomial: a column of flags for each class; Cox: event and time
    weights: Array
    offset: Array
    family: Family
    l1_ratio: float
    standardize: bool
    terms: Terms  # the limits are on the scale of X

    def features(self, rows: Array | slice) -> Any:
        """Those rows of X. `take` is twice as quick as an index, but would first copy an X of another layout."""
        is_plain = isinstance(rows, np.ndarray) and isinstance(self.X, np.ndarray) and self.X.flags.c_contiguous
        return self.X.take(rows, axis=0) if is_plain else self.X[rows]

    def training_rows(self, rows: Array) -> Array:
        """Those of `rows` that have a say in a fit. For a Cox model they are put in time order."""
        kept = rows if self.weights.all() else rows[self.weights[rows] > 0]
        if not len(kept):
            raise FoldwiseError("Every training row has a weight of zero. Give some a positive weight.")
        return kept[np.argsort(self.y["time"][kept], kind="stable")] if self.family is COX else kept

    @property
    def tolerance(self) -> float:
        """The error allowed in a fold's linear predictor. For a gaussian y it is relative to the residuals."""
        rows, columns = self.X.shape
        if rows * columns <= _SMALL_CELLS or (self.family is GAUSSIAN and columns <= FEW_COLUMNS):
            return 1e-9  # here more digits cost next to nothing
        if 2 * columns > rows:
            return 1e-7  # the training rows hardly show an error that the test rows do
        if self.family is GAUSSIAN:
            return 1e-4
        if self.family.power == 1:
            return 1e-5 / math.sqrt(max(1.0, self.y.mean()))  # large counts have little noise to hide an error in
        return 1e-5
