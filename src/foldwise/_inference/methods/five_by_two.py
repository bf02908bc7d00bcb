"""The 5x2 tests. They have little power and speak about training on half the rows."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from foldwise._core.view import View
from foldwise._inference.method import Limits, Method, quantile, symmetric


def _within_repeats(view: View) -> float:
    return float(view.scores.reshape(5, 2).var(axis=1, ddof=1).mean())


def _t(view: View, level: float) -> Limits:
    """Dietterich's statistic has only the first split's difference on top, so that is the estimate."""
    limits = symmetric(float(view.scores[0]), _within_repeats(view), level, 5)
    return limits.noting(mean_difference=float(view.scores.mean()))


def _f(view: View, level: float) -> Limits:
    """The interval holds the differences that the test would not reject.

    Repeats that disagree can make it reject all of them, so it is never shorter than a naive t interval.
    """
    within, mean = _within_repeats(view), float(view.scores.mean())
    if within == 0:
        return symmetric(mean, 0, level)
    statistic = float(np.mean(view.scores**2)) / within
    scatter = float(view.scores.var())
    reach = math.sqrt(max(0.0, float(special.fdtri(10, 5, level)) * within - scatter))
    half = max(reach, quantile(level, 9) * math.sqrt(scatter / 9))
    test = (statistic, float(special.fdtrc(10, 5, statistic)))
    return Limits(estimate=mean, se=math.sqrt(within), low=mean - half, high=mean + half, df=5, test=test)


FIVE_BY_TWO_T = Method(
    id="5x2_t",
    basis="the 5x2 cross-validated t test",
    compute=_t,
    target="procedure",
    heuristic=True,
    caveat="its estimate is the first split's difference alone, and it is about half the rows",
    source="Dietterich (1998)",
    evidence="scores",
    suits=lambda plan: plan.traits.partitions and plan.folds.tolist() == [2] * 5,
    design="5 repeats of 2 folds",
    remedy="cv=fw.designs.five_by_two()",
    paired_only=True,
)
FIVE_BY_TWO_F = replace(
    FIVE_BY_TWO_T,
    id="5x2_f",
    basis="the combined 5x2 cross-validated F test",
    compute=_f,
    caveat="it has little power, and it is about half the rows",
    source="Alpaydin (1999)",
)
