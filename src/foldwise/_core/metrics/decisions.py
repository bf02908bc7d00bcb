"""Net benefit (Vickers and Elkin 2006): what is gained by treating the rows whose risk reaches a threshold."""

import numpy as np

from foldwise._core.metrics.base import Sample
from foldwise._core.metrics.calibration import outcome_and_risk
from foldwise._core.types import Array


def net_benefit(threshold: float, sample: Sample) -> Array:
    """A treated event gains 1, and any other treated row costs the odds of the threshold."""
    outcome, risk = outcome_and_risk(sample, "Net benefit")
    return np.where(risk >= threshold, np.where(outcome, 1.0, -threshold / (1 - threshold)), 0.0)
