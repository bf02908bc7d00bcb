"""Measurements, and counts per unit of exposure."""

from foldwise._core.targets.base import Target


class Numbers(Target):
    id = "numbers"


class Rates(Target):
    """y is a count over its exposure, and the weights include the exposure."""

    id = "rates"
    usual_metrics = ("poisson_deviance", "mse")
    weight_noun = "exposure"
