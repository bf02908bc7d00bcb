"""Calibration in one number: observed over expected, and Cox's regressions on the predicted log odds."""

import numpy as np

from foldwise._core.errors import FoldwiseError
from foldwise._core.metrics.base import Influence, Sample, undefined
from foldwise._core.metrics.losses import SMALLEST_PROBABILITY
from foldwise._core.types import Array

_MOST_STEPS = 200
_SETTLED = 1e-9
_LONGEST_STEP = 4.0  # in log odds; Newton's method overshoots from far away


def outcome_and_risk(sample: Sample, what: str = "Calibration") -> tuple[Array, Array]:
    if sample.positive is None:
        raise FoldwiseError(f"{what} is about one class. With several, choose it with pos_label.")
    return sample.y == sample.positive, sample.about(sample.positive)


def observed_expected(sample: Sample) -> Influence:
    """The events seen over the events predicted. Above 1, risks are understated."""
    outcome, risk = outcome_and_risk(sample)
    if not (expected := float(sample.shares @ risk)):
        return undefined(sample)
    ratio = float(sample.shares @ outcome) / expected
    return ratio, (outcome - ratio * risk) / expected


def _outcome_and_log_odds(sample: Sample) -> tuple[Array, Array]:
    outcome, risk = outcome_and_risk(sample)
    probability = np.clip(risk, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
    return outcome, np.log(probability / (1 - probability))


def _last_coefficient(sample: Sample, outcome: Array, offset: Array, terms: Array) -> Influence:
    """Fit the logistic regression on `terms` (one per line), starting from perfect calibration."""
    shares, coefficients = sample.shares, np.zeros(len(terms))
    reach = np.sqrt((terms * terms) @ shares)
    for _ in range(_MOST_STEPS):
        fitted = np.tanh((offset + coefficients @ terms) / 2) / 2 + 0.5
        residual = outcome - fitted
        information = (terms * (shares * fitted * (1 - fitted))) @ terms.T
        if np.linalg.det(information) <= 0:
            break
        inverse = np.linalg.inv(information)
        step = inverse @ (terms @ (shares * residual))
        length = np.abs(step) @ reach
        coefficients += step / max(1, length / _LONGEST_STEP)
        if length < _SETTLED:
            return float(coefficients[-1]), (inverse[-1] @ terms) * residual
    return undefined(sample)


def slope(sample: Sample) -> Influence:
    """1 is ideal; below 1, the probabilities are too extreme."""
    outcome, log_odds = _outcome_and_log_odds(sample)
    events, others = np.compress(outcome, log_odds), np.compress(~outcome, log_odds)
    if not (len(events) and len(others)) or events.min() >= others.max() or events.max() <= others.min():
        return undefined(sample)  # separated classes have no finite slope
    excess, influence = _last_coefficient(sample, outcome, log_odds, np.stack([np.ones(len(outcome)), log_odds]))
    return 1 + excess, influence


def intercept(sample: Sample) -> Influence:
    """Calibration in the large, with the slope held at 1. 0 is ideal; above 0, risks are understated."""
    outcome, log_odds = _outcome_and_log_odds(sample)
    if outcome.all() or not outcome.any():
        return undefined(sample)
    return _last_coefficient(sample, outcome, log_odds, np.ones((1, len(outcome))))
