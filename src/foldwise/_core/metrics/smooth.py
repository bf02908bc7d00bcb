"""The smooth calibration curve, and the ICI: its mean distance from the predictions."""

from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from foldwise._core.metrics.base import Influence, Sample, undefined
from foldwise._core.metrics.calibration import outcome_and_risk
from foldwise._core.types import Array

SMOOTHER = "a logistic regression on a restricted cubic spline of the predicted log odds, with 4 knots"
_KNOTS = (0.05, 0.35, 0.65, 0.95)  # Harrell's quantiles
_EDGE = 1e-5  # a forest's exact 0s and 1s would otherwise steer the tails
_MOST_STEPS, _MOST_HALVINGS = 100, 30
_SETTLED = 1e-11
_FLAT = 1e-12  # a direction with this share of the information is left out


def _log_odds(risk: Array) -> Array:
    log_odds: Array = logit(np.clip(risk, _EDGE, 1 - _EDGE))
    return log_odds


def spline_terms(x: Array, knots: Array) -> Array:
    """A line per term: 1, x, and for each knot beyond two a cubic that is straight outside the knots."""
    terms = [np.ones(len(x)), x]
    if len(knots) > 2:
        cubes = [past * past * past for past in (np.maximum(x - knot, 0) for knot in knots)]
        slopes = [(cube - cubes[-1]) / (knots[-1] - knot) for cube, knot in zip(cubes[:-1], knots[:-1], strict=True)]
        terms += [(slope - slopes[-1]) / (knots[-1] - knots[0]) for slope in slopes[:-1]]
    return np.stack(terms)


class Curve:
    """The fit to one sample. The knots are taken as fixed, and weights do not move them."""

    def __init__(self, sample: Sample) -> None:
        self.outcome, self.risk = outcome_and_risk(sample)
        self.shares = sample.shares
        log_odds = _log_odds(self.risk)
        self.knots = np.unique(np.quantile(log_odds[self.shares > 0], _KNOTS))
        self.terms = spline_terms(log_odds, self.knots)
        self.coefficients = self._fit()
        self.fitted: Array = expit(self.coefficients @ self.terms)

    def _deviance(self, coefficients: Array) -> float:
        log_odds = coefficients @ self.terms
        return float(self.shares @ (np.logaddexp(0, log_odds) - self.outcome * log_odds))

    def _inverse(self, fitted: Array) -> Array:
        information = (self.terms * (self.shares * fitted * (1 - fitted))) @ self.terms.T
        return np.linalg.pinv(information, _FLAT, hermitian=True)

    def _fit(self) -> Array:
        """Newton's method. Where a stretch holds one class only the coefficients run off, but the curve settles."""
        coefficients = np.zeros(len(self.terms))
        deviance, before = self._deviance(coefficients), np.full(len(self.risk), np.inf)
        for _ in range(_MOST_STEPS):
            fitted = expit(coefficients @ self.terms)
            if self.shares @ np.abs(fitted - before) < _SETTLED:
                break
            step = self._inverse(fitted) @ (self.terms @ (self.shares * (self.outcome - fitted)))
            for _ in range(_MOST_HALVINGS):
                if (tried := self._deviance(coefficients + step)) <= deviance + 1e-14:
                    coefficients, deviance = coefficients + step, tried
                    break
                step /= 2
            before = fitted
        return coefficients

    @cached_property
    def inverse(self) -> Array:
        return self._inverse(self.fitted)

    def influence(self, gradient: Array) -> Array:
        """On a function of the coefficients that has this gradient."""
        influence: Array = (gradient @ self.inverse @ self.terms) * (self.outcome - self.fitted)
        return influence

    def _point(self, risk: float) -> tuple[Array, float]:
        terms = spline_terms(_log_odds(np.array([risk])), self.knots)[:, 0]
        return terms, float(expit(self.coefficients @ terms))

    def at(self, risk: float) -> Influence:
        """The observed rate among rows that were given this risk."""
        terms, rate = self._point(risk)
        return rate, self.influence(rate * (1 - rate) * terms)

    def trials_at(self, risk: float) -> float:
        """The rows that the rate rests on, by the leverage of that point. It holds even where no event was seen."""
        terms = self._point(risk)[0]
        spread = np.linalg.pinv((self.terms * self.shares) @ self.terms.T, _FLAT, hermitian=True)
        return float(1 / (self.shares @ self.shares * (terms @ spread @ terms)))


def ici(sample: Sample) -> Influence:
    """The integrated calibration index (Austin and Steyerberg 2019)."""
    if np.ptp(1 * outcome_and_risk(sample)[0][sample.shares > 0]) == 0:
        return undefined(sample)
    curve = Curve(sample)
    gaps = curve.fitted - curve.risk
    value = float(curve.shares @ np.abs(gaps))
    gradient = curve.terms @ (curve.shares * np.sign(gaps) * curve.fitted * (1 - curve.fitted))
    return value, np.abs(gaps) - value + curve.influence(gradient)
