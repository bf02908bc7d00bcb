"""Learners of the lab for a censored y, whose times are all different. They predict the risk by `HORIZON`."""

from dataclasses import dataclass

import numpy as np

from foldwise._core.types import Array
from foldwise._lab.learners import Linear, Rules
from foldwise._lab.trees import Trees

HORIZON = 1.0
_NEWTON_STEPS = 30
_CONVERGED = 1e-3


@dataclass(frozen=True)
class _Risks:
    log_hazards: Linear  # cumulative, to the horizon

    def predict(self, X: Array) -> Array:
        return np.asarray(-np.expm1(-np.exp(self.log_hazards.predict(X))))


@dataclass(frozen=True)
class Cox:
    """Cox's model with `penalty` times half the squared slopes. It takes a competing event for censoring."""

    penalty: float = 0.01

    def fit(self, X: Array, y: Array, trains: Array, rng: np.random.Generator) -> Rules:
        order = np.argsort(-y["time"])  # so that those at risk are a running sum
        X, y, weights = X[order], y[order], trains[:, order].astype(float)
        events = np.flatnonzero(y["event"] == 1)
        counts, slopes = weights[:, events], np.zeros((len(trains), X.shape[1]))
        squares = (X[:, :, None] * X[:, None, :]).reshape(len(X), -1)

        def hazards() -> tuple[Array, Array]:
            relative = weights * np.exp(slopes @ X.T)
            return relative, np.maximum(relative.cumsum(axis=1)[:, events], 1e-100)

        for _ in range(_NEWTON_STEPS):
            relative, at_risk = hazards()
            jumps = np.zeros(weights.shape)
            jumps[:, events] = counts / at_risk
            expected = relative * jumps[:, ::-1].cumsum(axis=1)[:, ::-1]
            means = (relative[:, None] * X.T).cumsum(axis=2)[..., events] / at_risk[:, None]
            hessians = (expected @ squares).reshape(-1, *2 * X.shape[1:]) - (means * counts[:, None]) @ means.mT
            gradients = counts @ X[events] - expected @ X - self.penalty * slopes
            step = np.linalg.solve(hessians + self.penalty * np.eye(X.shape[1]), gradients[..., None])[..., 0]
            slopes += step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)  # a full step can overshoot
            if np.abs(step).max() < _CONVERGED:
                break
        return _Risks(Linear(slopes, np.log((counts / hazards()[1]) @ (y["time"][events] <= HORIZON))))


@dataclass(frozen=True)
class Forest:
    """Subsampled trees for the event by the horizon, grown on the rows that were not censored before it."""

    def fit(self, X: Array, y: Array, trains: Array, rng: np.random.Generator) -> Rules:
        is_early = y["time"] <= HORIZON
        known = ~is_early | (y["event"] > 0)
        cases = (is_early & (y["event"] == 1)).astype(float)
        return Trees(voters=12, share=0.4).fit(X[known], cases[known], trains[:, known], rng)
