"""How well predicted amounts sort the rows, as actuaries measure it."""

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.metrics.base import Influence, Sample, undefined


def gini(sample: Sample) -> Influence:
    """Twice the area between the diagonal and the Lorenz curve of y against weight, in the order of the predictions.

    Tied predictions give one straight stretch of the curve.
    """
    y, shares = sample.y, sample.shares
    if y.min() < 0:
        raise FoldwiseError(f"gini needs targets of zero or more, but one is {y.min():g}. Use another metric.")
    if not (mean := shares @ y):
        return undefined(sample)
    rung = np.unique(sample.predicted, return_inverse=True)[1]
    weight, amount = np.bincount(rung, shares), np.bincount(rung, shares * y) / mean
    weight_below, amount_above = np.cumsum(weight) - weight / 2, 1 - np.cumsum(amount) + amount / 2
    area = float(amount @ weight_below)
    return 2 * area - 1, 2 * (y / mean * (weight_below[rung] - area) + amount_above[rung] - area)
