"""Undoing censoring by inverse probability weights, and the influence of having estimated them."""

import numpy as np

from foldwise._core.metrics.base import Sample
from foldwise._core.types import Array


class FollowUp:
    """The Kaplan-Meier curve G of staying uncensored. At a tied time, events of any kind leave the risk set first."""

    def __init__(self, sample: Sample) -> None:
        self.event, self.time, self.shares = sample.y["event"], sample.y["time"], sample.shares
        self.times, self.step = np.unique(self.time, return_inverse=True)
        self.censored = np.bincount(self.step, self.shares * (self.event == 0))
        self.at_risk = np.cumsum(np.bincount(self.step, self.shares)[::-1])[::-1]
        later = np.append(self.at_risk[1:], 0)
        exposed = later + self.censored
        # Entry k is G just before the k-th time; the last is G after them all.
        self.uncensored = np.append(
            1, np.cumprod(np.divide(later, exposed, out=np.ones(len(later)), where=exposed > 0))
        )

    def inverse_before(self, steps: Array) -> Array:
        """1 / G just before these places in `times`. G is 0 only where no row with weight is left."""
        chance = self.uncensored[steps]
        inverse: Array = np.divide(1, chance, out=np.zeros(len(chance)), where=chance > 0)
        return inverse

    def steps_to(self, horizon: float) -> int:
        return int(np.searchsorted(self.times, horizon, side="right"))

    def reaches(self, horizon: float) -> bool:
        """Whether the state at the horizon is known of some rows that stand for all the censored ones."""
        return bool(self.uncensored[self.steps_to(horizon)] > 0)

    def cases(self, horizon: float) -> Array:
        cases: Array = (self.event == 1) & (self.time <= horizon)
        return cases

    def weights(self, horizon: float) -> Array:
        """For how many rows each stands at the horizon: 0 if it was censored by then."""
        known = (self.event > 0) | (self.time > horizon)
        weights: Array = known * self.inverse_before(np.minimum(self.step, self.steps_to(horizon)))
        return weights

    def influence(self, terms: Array, horizon: float) -> Array:
        """The influence on the mean of `terms`, each a row's weight times something, with the part that acts through G.

        This is the martingale form of Blanche, Dartigues and Jacqmin-Gadda (2013), as riskRegression computes it.
        """
        later = np.append(np.cumsum(np.bincount(self.step, self.shares * terms)[:0:-1])[::-1], 0)
        at_risk = np.where(self.at_risk > 0, self.at_risk, 1)
        handed_on = later * (self.times <= horizon) / at_risk
        expected = np.cumsum(handed_on * self.censored / at_risk)
        influence: Array = terms - self.shares @ terms + (self.event == 0) * handed_on[self.step] - expected[self.step]
        return influence

    def incidence(self, horizon: float) -> tuple[float, Array]:
        """The risk of the event by the horizon, and its influence: Aalen-Johansen, or 1 - Kaplan-Meier."""
        terms = self.weights(horizon) * self.cases(horizon)
        return float(self.shares @ terms), self.influence(terms, horizon)
