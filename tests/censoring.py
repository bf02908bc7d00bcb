"""Censored data for tests."""

import numpy as np

import foldwise as fw


def cohort(n=200, seed=0, competing=0.0, grid=None):
    """Features, the outcome, and each row's true hazard. Times are rounded up to a multiple of `grid`."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    hazard = 0.15 * np.exp(X @ [0.8, -0.5, 0])
    ends = np.stack([rng.uniform(0, 15, n), rng.exponential(1 / hazard), rng.exponential(1 / (competing or 1e-9), n)])
    time = ends.min(axis=0)
    return X, fw.survival(time if grid is None else np.ceil(time / grid) * grid, ends.argmin(axis=0)), hazard


def risk_by(horizon, hazard, competing=0.0):
    return hazard / (hazard + competing) * -np.expm1(-horizon * (hazard + competing))
