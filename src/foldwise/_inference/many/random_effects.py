"""A random-effects mean of estimates with known variances: REML, with Hartung and Knapp's standard error."""

import math
from dataclasses import dataclass

import numpy as np

from foldwise._core.types import Array


@dataclass(frozen=True)
class RandomEffects:
    mean: float
    se: float
    tau2: float
    i2: float
    unseen_tau2: (
        float  # what could go unnoticed: the upper 95% limit of tau2 where it is 0, up to half a centre's noise
    )
    weights: Array  # they add up to 1


def reml(values: Array, variances: Array) -> float:
    """The variance between the true values. The likelihood can have two peaks, so a grid finds the higher."""
    from scipy.optimize import brentq  # slow to import

    unit = float(values.var() + variances.mean())
    values, variances = (values - values.mean()) / math.sqrt(unit), variances / unit

    def slope(tau2: float) -> float:
        weights = 1 / (variances + tau2)
        residuals = values - weights @ values / weights.sum()
        return float(weights**2 @ residuals**2 - weights.sum() + weights @ weights / weights.sum())

    grid = np.concatenate([[0], np.geomspace(variances.min() / 100, 4 * len(values), 48)])
    weights = 1 / (variances + grid[:, None])
    totals = weights.sum(axis=1)
    squares = (weights * (values - (weights @ values / totals)[:, None]) ** 2).sum(axis=1)
    peak = int((np.log(weights).sum(axis=1) - np.log(totals) - squares).argmax())
    low, high = grid[max(peak - 1, 0)], grid[min(peak + 1, len(grid) - 1)]
    return unit * float(brentq(slope, low, high, xtol=1e-15) if slope(low) > 0 > slope(high) else grid[peak])


def random_effects(values: Array, variances: Array) -> RandomEffects:
    count, tau2 = len(values), reml(values, variances)
    weights = 1 / (variances + tau2)
    mean = float(weights @ values / weights.sum())
    # Estimates that agree by luck must not give a shorter interval than their own variances allow.
    scatter = max(1.0, float(weights @ (values - mean) ** 2) / (count - 1))
    least = float(variances.min())
    precisions = least / variances
    typical = least * (count - 1) * precisions.sum() / (2 * precisions[1:] @ np.cumsum(precisions)[:-1])
    return RandomEffects(
        mean=mean,
        se=math.sqrt(scatter / weights.sum()),
        tau2=tau2,
        i2=float(tau2 / (tau2 + typical)),
        unseen_tau2=float(typical) * min(0.5, 1.645 * math.sqrt(2 / (count - 1))),
        weights=weights / weights.sum(),
    )
